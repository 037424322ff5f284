import numpy as np
import pytest

import irkit
from irkit.ir.attributes import Attributes
from irkit.ir.model import Element, Model, find_element
from irkit.ops.builder import Builder
from tests.judge import assert_case, case_inputs
from tests.support import CORPUS, corpus_files, needs_corpus
from tests.surgery.models import SAMPLE, assert_close, branching, every_version, in_version, names, random_feed, run


def halves(model, tensor):
    tail = irkit.cut(model, inputs=[tensor])
    old_inputs = names(model.inputs)
    return irkit.cut(model, outputs=[name for name in names(tail.inputs) if name not in old_inputs]), tail


def run_in_halves(model, tensor, feed, folder):
    head, tail = halves(model, tensor)
    head.save(folder / "head.xml")
    tail.save(folder / "tail.xml")
    known = {**feed, **run(folder / "head.xml", {name: feed[name] for name in names(head.inputs)})}
    return run(folder / "tail.xml", {name: known[name] for name in names(tail.inputs)})


def inner_tensors(model):
    ends = {each.ref for each in model.outputs}
    layers = [layer for layer in model.layers if layer.inputs]
    return [f"{layer.name}:{ref.port}" for layer in layers for ref in layer.refs if ref not in ends]


@every_version
@pytest.mark.parametrize("precision", ["FP32", "FP16"])
def test_the_halves_of_any_cut_equal_the_whole(version, precision, tmp_path):
    model = in_version(branching(precision), version)
    feed = random_feed(model)
    whole = run(model, feed)
    for tensor in inner_tensors(model):
        found = run_in_halves(model, tensor, feed, tmp_path)
        for name in whole:
            np.testing.assert_array_equal(found[name], whole[name], tensor)


QUICK_MODELS = ("face-detection-retail-0004", "g", "landmarks", "license", "palm", "background", "mobilenetv2")


@pytest.mark.parametrize("path", [each for name in QUICK_MODELS for each in corpus_files(f"models/{name}*/model.xml")])
def test_published_models_cut_at_seeded_points_give_the_vendors_numbers(path, tmp_path):
    model, given = irkit.load(path), case_inputs(path.parent)
    feed = {name: given[name] for name in names(model.inputs)}
    for tensor in np.random.default_rng(0).choice(inner_tensors(model), 3, replace=False):
        assert_case(path.parent, run_in_halves(model, str(tensor), feed, tmp_path))


@every_version
def test_unused_layers_and_weights_are_gone(version, tmp_path):
    model = in_version(branching(), version)
    count = len(model.layers)
    irkit.cut(model, outputs=["relu"]).save(tmp_path / "cut.xml")
    made = irkit.load(tmp_path / "cut.xml")
    assert (made.ir_version, names(made.outputs)) == (version, ["relu"])
    assert not {"branch", "sum", "prob"} & set(names(made.layers))
    assert (tmp_path / "cut.bin").stat().st_size == 4 * (4 * 3 * 9 + 4)
    assert len(model.layers) == count


@every_version
@pytest.mark.parametrize(
    "name, inputs, kept",
    [("split", ["sum"], True), ("sum:0", ["sum"], False), ("sum", ["branch", "relu"], True), ("1:sum", ["relu"], True)],
)
def test_input_names_mean_what_they_do_to_model_optimizer(version, name, inputs, kept):
    made = irkit.cut(in_version(branching(), version), inputs=[name])
    assert names(made.inputs) == inputs
    assert (name.strip("01:") in [layer.name for layer in made.layers if not layer.is_input]) == kept


@every_version
def test_outputs_keep_their_order_and_names_even_where_they_feed_other_layers(version):
    model = in_version(branching(), version)
    feed, wanted = random_feed(model), ["right", "split:1", "relu", "0:relu"]
    made = irkit.cut(model, outputs=wanted)
    assert [name for name in names(made.outputs) if "inner" not in name] == ["right", "split.1", "relu", "stem"]
    for name, values in run(model, feed, outputs=["right", "split.1", "relu", "stem"]).items():
        np.testing.assert_array_equal(run(made, feed)[name], values)


@every_version
def test_an_input_that_is_still_needed_stays(version):
    made = irkit.cut(in_version(branching(), version), inputs=["branch:0"])
    assert names(made.inputs) == ["branch", "data"]


def test_a_shape_read_above_the_cut_becomes_a_constant():
    builder = Builder(Model(11))
    x = builder.parameter("x", (2, 3, 4))
    flat = builder.add("Reshape", builder.add("Exp", x), builder.const([-1]), special_zero=False, name="flat")
    shape = builder.add("ShapeOf", x)
    builder.result(builder.add("Reshape", flat, shape, special_zero=False, name="back", output=builder.fact(x)))
    made = irkit.cut(builder.model, inputs=["back"])
    assert names(made.inputs) == ["flat"]
    np.testing.assert_array_equal(run(made, np.arange(24))["back"], np.arange(24).reshape(2, 3, 4))


def test_a_whole_string_is_tried_as_a_name_first():
    model = branching()
    model.layers[2].name = "a,b:1"
    assert names(irkit.cut(model, outputs="a,b:1").outputs) == ["a,b:1"]
    assert names(irkit.cut(model, outputs="left,right").outputs) == ["left", "right"]


def test_halves_connect_where_a_layer_has_the_name_of_another_tensor(tmp_path):
    builder = Builder(Model(11))
    first = builder.add("Exp", builder.parameter("x", (3,)), name="first")
    builder.model.port(first).names = ("second",)
    builder.result(builder.add("Sin", builder.add("Negative", first, name="second"), name="last"))
    x = np.float32([1, 2, 3])
    assert_close(run_in_halves(builder.model, "last", {"x": x}, tmp_path)["last"], np.sin(-np.exp(x)))


def test_a_tensor_with_the_name_of_an_input_renames_no_layer():
    model = in_version(branching(), 11)
    next(layer for layer in model.layers if layer.name == "relu").outputs[0].names = ("data",)
    assert "relu" in names(irkit.cut(model, outputs=["sum"]).layers)


def annotated():
    def entry(name):
        return Element("layer", children=(Element("name", text=name), Element("min", text="0")))

    means = [Element("channel", Attributes.of(id=i), (Element("mean", Attributes.of(value=i + 1)),)) for i in range(3)]
    model = branching()
    statistics = Element("statistics", children=tuple(map(entry, names(model.layers))))
    model.extras = (Element("pre-process", children=tuple(means)), statistics)
    return model


def test_statistics_follow_the_layers():
    made = irkit.cut(annotated(), outputs=["relu", "sum"], inputs=["relu"])
    listed = [entry.find("name").text for entry in find_element(made.extras, "statistics").children]
    assert sorted(listed) == sorted(names(made.layers))


def test_the_recorded_mean_stays_with_its_input(tmp_path):
    model = annotated()
    feed = random_feed(model)
    assert find_element(irkit.cut(model, inputs=["relu"]).extras, "pre-process") is None
    # "branch" sorts before "data", so it would take the mean if nothing named the input.
    assert_close(run_in_halves(model, "branch:0", feed, tmp_path)["prob"], run(model, feed)["prob"])


def test_a_cut_mends_a_file_whose_faults_lie_beyond_it(tmp_path):
    text = SAMPLE.read_text()
    start = text.rindex("<layer ", 0, text.index('type="ArgMax"'))
    (tmp_path / "broken.xml").write_text(text[:start] + text[text.index("</layer>", start) + 8 :])
    assert not irkit.lint(tmp_path / "broken.xml").ok
    assert irkit.lint(irkit.cut(tmp_path / "broken.xml", outputs=["scores"])).ok


@pytest.mark.parametrize(
    "options, message",
    [
        ({}, "Name where to cut"),
        ({"outputs": ["rell"]}, "Nearest: 'relu'"),
        ({"outputs": ["split:2"]}, "no layer or tensor named 'split:2'"),
        ({"outputs": [3]}, "list of names"),
        ({"outputs": ["data"]}, "input and an output at once"),
        ({"outputs": ["relu"], "inputs": ["prob"]}, "No output depends on an input at 'prob'"),
    ],
)
def test_bad_cuts_are_refused(options, message):
    with pytest.raises(irkit.IrkitError, match=message):
        irkit.cut(branching(), **options)


@needs_corpus
def test_without_weights_the_xml_is_cut_and_keeps_its_offsets(tmp_path):
    model = irkit.load(CORPUS / "topologies/semantic-segmentation-adas-0001-v4-fp16.xml")
    irkit.cut(model, outputs=["Rectify/Mul_"]).save(tmp_path / "cut.xml")
    made = irkit.load(tmp_path / "cut.xml")
    assert not (tmp_path / "cut.bin").exists()
    assert names(made.layers) == names(model.layers)[:-1]
    for old, new in zip(model.layers, made.layers, strict=False):
        assert [blob.offset for blob in old.blobs.values()] == [blob.offset for blob in new.blobs.values()]
