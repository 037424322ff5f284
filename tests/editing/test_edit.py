"""Edited files on the vendor's engines, against what NumPy makes of the original's values."""

import re

import numpy as np
import pytest

import irkit
from tests.conversion.old_engines import run_on
from tests.support import SAMPLES, needs_corpus, needs_oracles
from tests.surgery.models import Net, assert_close, every_version, in_version, names, on_vendor_engine, random_feed, run

engines = pytest.mark.parametrize("version", [pytest.param(5, marks=needs_oracles), 10, 11])
RANDOM = np.random.default_rng(0)


def chain(version, precision="FP32"):
    net = Net((1, 3, 6, 8), precision)
    net.conv("last", net.add("ReLU", "relu", net.conv("first", net.data, 4, 3)), 5)
    return in_version(net.model, version)


def convolutions(model):
    return model.find(type="Convolution")


def last_layer_on(values):
    stored = chain(5).weights("last")
    return np.einsum("oi,nihw->nohw", stored["weights"][..., 0, 0], values) + stored["biases"][:, None, None]


def inner(name):
    return run(chain(5), random_feed(chain(5)), outputs=name)[0]


@pytest.fixture
def result(tmp_path):
    return lambda model: on_vendor_engine(model, random_feed(chain(5)), tmp_path)


@engines
def test_a_softmax_is_appended(version, result):
    edit = irkit.edit(chain(version))
    edit.set_outputs([edit.add("Softmax", edit["last"], axis=-3, name="prob"), "relu"])
    model, powers = edit.finish(), np.exp(inner("last"))
    assert (model.ir_version, names(model.outputs)) == (version, ["prob", "relu"])
    assert_close(result(model)["prob"], powers / powers.sum(1, keepdims=True))


@engines
def test_an_activation_is_swapped(version, result):
    edit = irkit.edit(chain(version))
    edit.replace(edit["relu"], edit.add("Clamp", edit["first"], min=-0.5, max=0.25))
    assert not edit.finish().find(type="ReLU")
    assert_close(result(edit.finish())["last"], last_layer_on(inner("first").clip(-0.5, 0.25)))


@engines
def test_a_nameless_layer_after_an_output_takes_its_name(version, result):
    edit, shift = irkit.edit(chain(version)), np.arange(5).reshape(5, 1, 1)
    scaled = edit.add("Power", "last", power=1, scale=2, shift=0) if version < 10 else edit.add("Multiply", "last", 2)
    edit.replace("last", edit.add("Eltwise" if version < 10 else "Add", scaled, shift))
    assert_close(result(edit.finish())["last"], inner("last") * 2 + shift)


@engines
def test_channels_are_pruned(version, result):
    model, keep = chain(version), [0, 3]
    first, last = convolutions(model)
    edit, stored = irkit.edit(model), model.weights(first)
    edit.set_weights(first, **{name: values[keep] for name, values in stored.items()})
    with pytest.raises(irkit.IrkitError, match=r"\[1,2,6,8\]"):
        edit.finish()
    if version >= 10:
        [bias] = model.consumers(first)
        edit.set_weights(bias, weights=model.weights(bias)["weights"][:, keep])
    edit.set_weights(last, weights=model.weights(last)["weights"][:, keep])
    assert_close(result(edit.finish())["last"], last_layer_on(inner("relu") * np.reshape([1, 0, 0, 1], (4, 1, 1))))


@engines
def test_a_window_is_added_and_changed(version, result):
    edit, window = irkit.edit(chain(version)), {"kernel": (2, 2), "strides": (2, 2), "name": "pool"}
    if version < 10:
        edit.set_outputs(edit.add("Pooling", "last", pool_method="avg", exclude_pad=True, **window))
    else:
        edit.set_outputs(edit.add("AvgPool", "last", exclude_pad=True, **window))
    edit.set("pool", kernel=(3, 2), strides=(3, 2))
    assert edit["pool"].shape == (1, 5, 2, 4)
    assert_close(result(edit.finish())["pool"], inner("last").reshape(1, 5, 2, 3, 4, 2).mean((3, 5)))


@needs_oracles
@pytest.mark.parametrize("version", [2, 5, 7])
def test_legacy_layers_with_weights_are_added(version, result):
    model = chain(5)
    model.ir_version = version
    edit, filters, matrix = irkit.edit(model), RANDOM.normal(size=(2, 5, 1, 1)), RANDOM.normal(size=(3, 24))
    mixed = edit.add("Convolution", "last", filters, [1, 2], strides=(2, 2))
    edit.set_outputs(edit.add("FullyConnected", mixed, weights=matrix, biases=np.ones(3), name="dense"))
    wanted = np.einsum("oi,ihw->ohw", filters[..., 0, 0], inner("last")[0, :, ::2, ::2]) + np.reshape([1, 2], (2, 1, 1))
    assert_close(result(edit.finish())["dense"], wanted.reshape(1, 24) @ matrix.T + 1)


@needs_corpus
@needs_oracles
def test_the_defaults_are_written_out_for_old_readers(tmp_path):
    edit, matrix = irkit.edit(chain(10)), RANDOM.normal(size=(4, 4))
    pooled = edit.add(
        "MaxPool", edit.add("Convolution", "last", np.ones((1, 5, 1, 1)), strides=(1, 2)), kernel=(1, 1), strides=(2, 1)
    )
    edit.set_outputs(edit.add("MatMul", pooled, matrix, name="y"))
    edit.finish().save(path := tmp_path / "model.xml")
    wanted = inner("last").sum(1, keepdims=True)[..., ::2, ::2] @ matrix
    assert_close(run_on("2021.4", path, random_feed(chain(5)))["y"], wanted)
    assert edit.finish().find("y")[0].attributes == {"transpose_a": "false", "transpose_b": "false"}


def test_a_legacy_split_needs_its_shapes():
    edit = irkit.edit(chain(5))
    with pytest.raises(irkit.IrkitError, match="output_shapes"):
        edit.add("Split", "relu", axis=1)
    edit.set_outputs(edit.add("Split", "relu", axis=1, output_shapes=[(1, 1, 6, 8), (1, 3, 6, 8)]))
    np.testing.assert_array_equal(run(edit.finish(), random_feed(chain(5)))[1], inner("relu")[:, 1:])


def test_a_model_is_built_from_nothing(tmp_path):
    edit, matrix, x = irkit.edit(), RANDOM.normal(size=(10, 6)), RANDOM.normal(size=(2, 10)).astype(np.float32)
    product = edit.add("MatMul", edit.input("x", (None, 10), np.float32), matrix)
    smooth = edit.add("Gelu", product, approximation_mode="tanh")
    picked = edit.add("Gather", smooth, np.array([[0, -1], [2, 3]]), 1, batch_dims=1, name="picked")
    positive = edit.add("Select", edit.add("Greater", product, 0), product, 0, name="positive")
    edit.set_outputs([picked, positive, edit.add("Convert", positive, destination_type=np.int32, name="whole")])
    found, y = on_vendor_engine(edit.finish(), {"x": x}, tmp_path), x @ matrix
    gelu = y / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (y + 0.044715 * y**3)))
    assert_close(found["picked"], np.array([gelu[0, [0, -1]], gelu[1, [2, 3]]]), 1e-5)
    assert found["whole"].tolist() == y.clip(0).astype(int).tolist()


def test_shapes_that_depend_on_data_are_stated():
    edit = irkit.edit()
    x = edit.input("x", (4,))
    with pytest.raises(irkit.IrkitError, match="output_shapes"):
        edit.add("NonZero", x)
    edit.set_outputs(edit.add("NonZero", x, output_shapes=[(1, -1)]))
    assert run(edit.finish(), np.array([0, 2, 0, 1]))[0].tolist() == [[1, 3]]


def test_a_new_constant_reshapes_what_follows():
    edit = irkit.edit()
    edit.set_outputs(edit.add("Relu", edit.add("Reshape", edit.input("x", (2, 6)), [3, 4], special_zero=False)))
    model = edit.finish()
    edit = irkit.edit(model)
    edit.set_weights(model.find(type="Const")[0], weights=[4, 3])
    assert edit.finish().outputs[0].shape == (4, 3)


def test_a_variable_is_added(tmp_path):
    edit = irkit.edit()
    total = edit.add("Add", edit.input("x", (1, 2)), edit.add("ReadValue", [[1.0, 2.0]], variable_id="sum"), name="y")
    with pytest.raises(irkit.IrkitError, match="variable_id"):
        edit.add("Assign", total)
    edit.add("Assign", total, variable_id="sum")
    edit.set_outputs(total)
    session, x = irkit.compile(edit.finish()).session(), np.ones((1, 2), np.float32)
    assert [session(x)["y"].tolist() for _ in range(2)] == [[[2, 3]], [[3, 4]]]
    assert on_vendor_engine(edit.finish(), {"x": x}, tmp_path)["y"].tolist() == [[2, 3]]


def test_sizes_become_integers_and_scales_floats(result):
    edit = irkit.edit(chain(11))
    doubled = edit.add("Interpolate", "last", [2, 2], [2, 3], mode="nearest", shape_calculation_mode="scales")
    edit.set_outputs(edit.add("Reshape", doubled, [10 / 2, -1], special_zero=False, name="flat"))
    assert_close(result(edit.finish())["flat"], inner("last").repeat(2, 2).repeat(2, 3).reshape(5, -1))
    assert edit.add("Range", 0.0, 1.0, 0.25, output_type="f32").shape == (4,)
    with pytest.raises(irkit.IrkitError, match=r"2\.5"):
        edit.add("Reshape", doubled, [2.5, -1])
    with pytest.raises(irkit.IrkitError, match="must hold integers"):
        edit.add("Gather", doubled, edit.input("rows", (2,)), 1)


def test_attributes_that_change_no_number_are_kept():
    edit = irkit.edit(chain(11))
    edit.set_outputs(edit.add("TopK", "last", 2, axis=1, mode="max", sort="value", stable=True, name="best"))
    [layer] = edit.finish().find("best")
    assert (layer.version, layer.attributes["stable"]) == ("opset11", "true")


@needs_oracles
def test_a_legacy_activation_is_added(result):
    edit = irkit.edit(chain(5))
    with pytest.raises(irkit.IrkitError, match="sigmoid"):
        edit.add("Activation", "last", type="pooling")
    edit.set_outputs(edit.add("Activation", "last", type="elu", alpha=2, name="y"))
    assert_close(result(edit.finish())["y"], np.where(inner("last") > 0, inner("last"), 2 * np.expm1(inner("last"))))


@needs_oracles
def test_the_indices_of_a_legacy_top_k_are_integers(result):
    model = chain(5)
    model.ir_version = 7
    edit = irkit.edit(model)
    values, indices = edit.add("TopK", "last", 2, axis=1, mode="max", sort="value", name="best")
    edit.set_outputs([values, indices])
    assert (values.dtype, indices.dtype) == (np.float32, np.int32)
    np.testing.assert_array_equal(result(edit.finish())["best.1"], np.argsort(-inner("last"), 1)[:, :2])


WRONG = {
    "operands": (lambda e, m: e.add("Concat", "first", "data", axis=2, name="bad"), r"'bad'.*\[1,4,6,8\].*\[1,3,6,8\]"),
    "type": (lambda e, m: e.add("Sigmod", "last"), "Nearest: 'Sigmoid'"),
    "attribute": (lambda e, m: e.add("Softmax", "last", axes=1), "Nearest: 'axis'"),
    "name": (lambda e, m: e.add("ReLU", "last", name="relu"), "already"),
    "foreign": (lambda e, m: e.add("ReLU", irkit.edit(m)["relu"]), "another edit"),
    "no array": (lambda e, m: e.add("ReLU", None), "Expected a tensor"),
    "stride": (lambda e, m: e.set(convolutions(m)[0], strides=(1, 1, 1)), r"\[1,3,6,8\]"),
    "weights": (lambda e, m: e.set_weights(convolutions(m)[1], weights=np.ones((4, 5, 1, 1))), r"\[4,5,1,1\]"),
    "weights' name": (lambda e, m: e.set_weights(convolutions(m)[1], weigths=1), "Nearest: 'weights'"),
    "replacement": (lambda e, m: e.replace("relu", "data"), r"\[1,3,6,8\]"),
    "shape": (lambda e, m: e.input("x", (1, 0)), "positive sizes"),
}


@every_version
@pytest.mark.parametrize("fault", WRONG)
def test_a_wrong_call_fails_and_changes_nothing(version, fault):
    model, (call, message) = chain(version), WRONG[fault]
    edit = irkit.edit(model)
    with pytest.raises(irkit.IrkitError, match=message):
        call(edit, model)
    assert sorted(names(edit.finish().layers)) == sorted(names(model.layers))
    np.testing.assert_array_equal(run(edit.finish(), random_feed(model))[0], run(model, random_feed(model))[0])


def test_weights_that_the_files_precision_cannot_hold_are_refused():
    with pytest.raises(irkit.IrkitError, match=r"'last'.*float16"):
        irkit.edit(chain(5, "FP16")).set_weights("last", biases=np.full(5, 1e6))


@pytest.mark.parametrize("version", [5, 11])
def test_unknown_layers_and_metadata_survive(version, tmp_path):
    chain(version).save(path := tmp_path / "model.xml")
    text = re.sub('type="Re[lL][uU]"', 'type="Mine" colour="red"', path.read_text())
    path.write_text(text.replace("</net>", '<meta_data><author value="me"/></meta_data></net>'))
    edit = irkit.edit(path)
    edit.replace("first", edit.add("Sigmoid", "first"))
    edit.set("relu", slope=2)
    with pytest.raises(irkit.IrkitError, match=r"'relu'.*cannot tell"):
        edit.replace("Sigmoid", "data")
    edit.finish().save(path)
    assert 'colour="red"' in path.read_text() and irkit.load(path).rt_info["author"] == "me"
    assert irkit.load(path).find(type="Mine")[0].attributes["slope"] == "2"


@engines
def test_a_model_is_joined_to_itself(version, tmp_path):
    net = Net((1, 3, 6, 8))
    net.conv("out", net.add("TanH", "squash", net.data), 3, 3)
    model, feed = in_version(net.model, version), random_feed(net.model)
    twice = irkit.join(model, model, connect={"out": "data"})
    assert (twice.ir_version, names(twice.inputs), names(twice.outputs)) == (version, ["data"], ["out"])
    assert len(set(names(twice.layers))) == len(twice.layers)
    assert_close(on_vendor_engine(twice, feed, tmp_path)["out"], run(model, run(model, feed)[0])[0])


def test_a_legacy_model_is_joined_to_a_modern_one(result):
    edit = irkit.edit()
    edit.set_outputs(edit.add("Negative", edit.input("x", (-1, 4, -1, -1)), name="y"))
    joined = irkit.join(chain(5), edit.finish(), {"relu": "x"})
    assert [(each.name, each.shape) for each in joined.outputs] == [("y", (1, 4, 6, 8)), ("last", (1, 5, 6, 8))]
    assert_close(result(joined)["y"], -inner("relu"))


def test_the_halves_of_a_cut_join_again():
    model = irkit.load(SAMPLES / "segmenter.xml")
    joined = irkit.join(irkit.cut(model, ["relu4"]), irkit.cut(model, inputs=["classify"]))
    assert names(joined.layers) == names(model.layers)
    with pytest.raises(irkit.IrkitError, match=r"\[1,1,128,192\].*\[1,3,128,192\]"):
        irkit.join(model, model)
