import numpy as np
import pytest

import irkit
from irkit.ops.base import Fact
from irkit.ops.inference import infer_model
from irkit.ops.shape_checks import agree
from tests.ops.building import floats, new_model
from tests.support import corpus_files


@pytest.mark.parametrize(
    "path", corpus_files("topologies/*-v1[01]-*.xml") + corpus_files("models/*-v1[01]-*/model.xml")
)
def test_inference_agrees_with_the_ports_of_published_files(path):
    model = irkit.load(path)
    facts = infer_model(model)
    refs = [ref for layer in model.layers for ref in layer.refs]
    assert [model.tensor_name(ref) for ref in refs if not agree(facts[ref].shape, model.port(ref).shape)] == []


@pytest.mark.parametrize("path", corpus_files("models/*-v1[01]-*/model.xml"))
def test_the_rules_alone_find_every_shape_of_a_static_model(path):
    model = irkit.load(path)
    written = {ref: model.port(ref).shape for layer in model.layers for ref in layer.refs}
    for layer in model.layers:
        for port in [] if layer.is_input or layer.is_constant else layer.outputs:
            port.shape = (-1,) * len(port.shape)
    shapes = {each.name: [64 if size < 0 else size for size in each.shape] for each in model.inputs}
    facts = infer_model(model, shapes)
    assert all(facts[ref].is_static and agree(facts[ref].shape, shape) for ref, shape in written.items())


def flattening():
    """Reshapes to [batch, -1], with the batch taken from a ShapeOf."""
    model, builder = new_model()
    x = builder.parameter("x", (2, 3, 4))
    batch = builder.add("Gather", builder.add("ShapeOf", x), builder.const([0]), builder.const(0))
    target = builder.add("Concat", batch, builder.const([-1]), axis=0)
    flat = builder.add("Reshape", x, target, special_zero=False, name="flat", output=Fact((2, 12), np.float32))
    return model, builder, flat


def test_a_shape_subgraph_folds_for_a_new_input_shape():
    model, _, flat = flattening()
    assert infer_model(model, {"x": (5, 3, 7)})[flat].shape == (5, 21)


def test_ports_stand_in_for_an_unknown_type_until_the_input_changes():
    model, builder, flat = flattening()
    mystery = builder.add("Mystery", flat, opset=1, output=Fact((2, 6), np.float16))
    after = builder.add("ReLU", mystery)
    assert (infer_model(model)[after].shape, infer_model(model)[after].dtype) == ((2, 6), np.float16)
    assert infer_model(model, {"x": (5, 3, 4)})[after].shape == (-1, -1)


def test_ports_stand_in_without_the_weights(tmp_path):
    model, _, flat = flattening()
    model.save(tmp_path / "model.xml")
    (tmp_path / "model.bin").unlink()
    assert infer_model(irkit.load(tmp_path / "model.xml"))[flat].shape == (2, 12)


def test_faults_are_raised_or_collected():
    model, builder, flat = flattening()
    for name in ("first", "second"):
        builder.add("Add", flat, builder.const(floats(5)), name=name, output=Fact((2, 12), np.float32))
    with pytest.raises(irkit.IrkitError, match=r"'first'.*\[2, 12\] and \[1, 5\]"):
        infer_model(model)
    blamed = []
    infer_model(model, on_error=lambda layer, error: blamed.append(layer.name))
    assert blamed == ["first", "second"]


def test_weights_are_read_only_when_asked_for(monkeypatch):
    model, builder = new_model()
    weights = builder.add("Convert", builder.const(floats(3, 4), np.float16), destination_type="f32")
    builder.add("MatMul", builder.parameter("x", (1, 3)), weights)
    read, constant = [], model.constant
    monkeypatch.setattr(model, "constant", lambda layer: read.append(layer) or constant(layer))
    facts = infer_model(model)
    assert not read
    np.testing.assert_array_equal(facts[weights].value, floats(3, 4).astype(np.float16))
    assert len(read) == 1


def test_a_long_chain_of_constants_folds_without_recursion():
    model, builder = new_model()
    total = one = builder.const(1)
    for position in range(2000):
        total = builder.add("Add", total, one, name=str(position))
    assert infer_model(model)[total].value == 2001


def test_no_rule_is_held_against_an_unknown_rank():
    model, builder = new_model()
    x = builder.parameter("x", ())
    builder.add("SoftMax", builder.add("ReLU", x), axis=1, output=Fact((), np.float32))
    with pytest.raises(irkit.IrkitError, match="axis 1"):
        infer_model(model)
    model.layer(x.layer).attributes["shape"] = "..."
    assert len(infer_model(model)) == 3


def test_a_result_that_feeds_a_layer_is_taken_by_its_port():
    model, builder, flat = flattening()
    odd = builder.add("Result", flat, opset=1, output=Fact((2, 12), np.float32))
    after = builder.add("ReLU", odd)
    assert infer_model(model)[after].shape == (2, 12)
