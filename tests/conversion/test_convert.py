import numpy as np
import pytest

import irkit
from irkit.ops.base import Fact
from tests.cli.conftest import cli  # noqa: F401
from tests.conversion.models import SHAPE, Graph, data, legacy_chain, legacy_conv, run, types
from tests.conversion.old_engines import run_on
from tests.judge import assert_case, case_inputs, cases
from tests.support import needs_corpus, needs_oracles

# ruff: noqa: F811


def todays_model():
    """Ops of opsets 8 to 14, a shape subgraph, and a tensor whose name is not its layer's."""
    g = Graph()
    window = {"kernel": (3, 3), "strides": (2, 2), "pads_begin": (1, 1), "pads_end": (1, 1), "dilations": (1, 1)}
    pooled = g.add("MaxPool", g.conv(g.x, "conv"), opset=14, name="pool", rounding_type="ceil_torch", **window)
    size = g.add("Gather", g.add("ShapeOf", g.x, opset=3, output_type="i64"), g.const([-2, -1]), g.const(0), opset=8)
    resize = {"mode": "linear_onnx", "shape_calculation_mode": "sizes", "coordinate_transformation_mode": "half_pixel"}
    large = g.add("Interpolate", pooled, size, g.const([2, 3]), opset=11, output=Fact(SHAPE, "f4"), **resize)
    scale, bias = g.const([1.0, 2, 3, 4]), g.const([0.0, 1, 0, 1])
    normal = g.add("GroupNormalization", large, scale, bias, name="norm", num_groups=2, epsilon=1e-5)
    scores = g.add("SoftMax", g.add("HSwish", normal), opset=8, name="softmax", axis=-3)
    g.model.port(scores).names = ("scores",)
    return g.ending(scores)


def on_openvino(model, feed, folder):
    peer = pytest.importorskip("tests.ops.peer")
    model.save(path := folder / "peer.xml")
    compiled = peer.core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1})
    results = compiled([feed[each.name] for each in model.inputs])
    return {name: results[port] for port in compiled.outputs for name in port.names}


@pytest.mark.parametrize("case", cases("layers"))
def test_legacy_layers_as_v11_give_the_old_numbers_on_openvino(case, tmp_path):
    model = irkit.convert(case.parent / "model.xml", ir_version=11)
    given = case_inputs(case.parent)
    feed = {each.name: given[each.name].astype(each.dtype) for each in model.inputs}
    assert_case(case.parent, on_openvino(model, feed, tmp_path))


@pytest.mark.parametrize(
    ("release", "version", "opset"),
    [
        ("2020.3", 10, 2),
        ("2020.4", 10, 3),
        ("2021.2", 10, 5),
        ("2021.4.2", 10, 7),
        ("2022.1", 11, 8),
        ("2022.3", 11, 10),
    ],
)
def test_downgrading_keeps_names_and_numbers(release, version, opset, tmp_path):
    model, feed = todays_model(), {"x": data()}
    downgraded = irkit.convert(model, release=release)
    assert downgraded.ir_version == version and max(layer.opset for layer in downgraded.layers) <= opset
    assert {"x", "conv", "pool", "norm", "softmax"} <= {layer.name for layer in downgraded.layers}
    assert "GroupNormalization" in types(model), "the original was changed"
    wanted = on_openvino(model, feed, tmp_path)["scores"]
    np.testing.assert_allclose(run(downgraded, feed)["scores"], wanted, atol=1e-5)


@needs_oracles
@needs_corpus
@pytest.mark.parametrize(("release", "engine"), [("2020.3", "2020.2"), ("2021.4", "2021.4"), ("2022.3", "2022.3")])
def test_old_engines_run_a_downgraded_model(release, engine, tmp_path):
    model, feed = todays_model(), {"x": data()}
    irkit.convert(model, release=release).save(path := tmp_path / "downgraded.xml")
    wanted = on_openvino(model, feed, tmp_path)["scores"]
    np.testing.assert_allclose(run_on(engine, path, feed)["softmax"], wanted, atol=1e-5)


def test_downgrading_refuses_every_layer_that_has_no_older_form():
    g = Graph()
    axes = g.const([3])
    model = g.ending(g.add("IRDFT", g.add("RDFT", g.x, axes, name="first"), axes, name="second"))
    with pytest.raises(irkit.IrkitError, match=r"2021\.4.*'first' \(RDFT.*'second'") as refusal:
        irkit.convert(model, release="2021.4")
    assert refusal.value.layer == "first"
    assert types(irkit.convert(model, release="2022.3")) == ["RDFT", "IRDFT"]


def test_dynamic_inputs_need_a_shape_for_v10_only():
    g = Graph((-1, 4))
    model = g.ending(g.add("SoftMax", g.x, opset=8, axis=-1))
    with pytest.raises(irkit.IrkitError, match=r"'x'.*--input_shape"):
        irkit.convert(model, release="2021.4")
    assert irkit.convert(model, release="2022.1").inputs[0].shape == (-1, 4)


def test_v10_states_the_largest_size_of_what_depends_on_data():
    g = Graph((2, 3))
    places = g.add("NonZero", g.x, output=Fact((2, -1), np.int64))
    model = g.ending(g.add("Transpose", places, g.const([1, 0])))
    downgraded = irkit.convert(model, ir_version=10)
    assert downgraded.outputs[0].shape == (6, 2)
    assert run(downgraded, [[0, 1, 0], [0, 0, 1]])[0].tolist() == [[0, 1], [1, 2]]


def test_an_fp16_graph_is_widened_rather_than_given_rounded_constants():
    g = Graph()
    half = g.parameter("half", (3,), np.float16)
    model = g.ending(g.add("HSigmoid", half))
    found = run(irkit.convert(model, release="2020.3"), {"half": [-1, 0.5, 2]})[0]
    np.testing.assert_allclose(found, np.array([2, 3.5, 5]) / 6, rtol=1e-6)


def test_an_identity_hands_its_names_on():
    g = Graph()
    inner = g.add("Identity", g.add("ReLU", g.x), name="inner")
    model = g.ending(g.add("Negative", inner), g.add("Identity", g.x, name="copy"))
    downgraded = irkit.convert(model, release="2021.4")
    assert [each.name for each in (*downgraded.inputs, *downgraded.outputs)] == ["x", "Negative", "copy"]
    found = irkit.run(downgraded, data(), outputs=["inner", "copy"], backend="reference")
    np.testing.assert_array_equal([found["inner"], found["copy"]], [np.maximum(data(), 0), data()])


@pytest.mark.parametrize("is_legacy", [True, False])
def test_precision_there_and_back(is_legacy, tmp_path):
    weights = np.random.default_rng(0).normal(size=(4, 4, 1, 1) if is_legacy else (4, 4, 3, 3))
    rounded = weights.astype(np.float32).astype(np.float16).astype(np.float32)

    def model_with(values):
        g = Graph()
        return legacy_chain(legacy_conv(values)) if is_legacy else g.ending(g.conv(g.x, "conv", values))

    half = irkit.convert(model_with(weights), precision="FP16")
    single = irkit.convert(half, precision="f32")
    for model, size in ((half, 2), (single, 4)):
        model.save(tmp_path / "m.xml")
        assert (tmp_path / "m.bin").stat().st_size == size * weights.size
        assert types(single) == ["Convolution"]
        np.testing.assert_array_equal(run(tmp_path / "m.xml", data())[0], run(model_with(rounded), data())[0])


def test_overflowing_weights_are_all_named():
    g, large = Graph(), np.full((4, 4, 3, 3), 7e4)
    modern = g.ending(g.conv(g.conv(g.conv(g.x, "one", large), "fine"), "two", -large))
    legacy = legacy_chain(legacy_conv(np.full(16, 7e4)), legacy_conv(), legacy_conv(np.full(16, -7e4)))
    for model, pattern in ((modern, r"'one' reaches 7e\+04, [^,]*'two'"), (legacy, r"'l1' reaches 7e\+04, [^,]*'l3'")):
        with pytest.raises(irkit.IrkitError, match=pattern):
            irkit.convert(model, precision="fp16")


def test_fp16_spares_scales_and_epsilons():
    g = Graph((1, 1, 1, 3000))
    third = g.const([1 / 3])  # rounded, it would give 999 columns
    small = g.add("Interpolate", g.x, third, g.const([3]), opset=11, mode="nearest", shape_calculation_mode="scales")
    half = irkit.convert(g.ending(g.add("Add", small, g.const(1e-12))), precision="fp16")
    np.testing.assert_array_equal(run(half, np.zeros((1, 1, 1, 3000)))[0], np.full((1, 1, 1, 1000), 1e-12, "f4"))


def test_a_legacy_file_for_an_older_release(sample):
    older = irkit.convert(sample, release="2018R4")
    assert older.ir_version == 3
    np.testing.assert_array_equal(run(older, x := 99 * data((1, 3, 128, 192)))[0], run(sample, x)[0])


@needs_oracles
@needs_corpus
@pytest.mark.parametrize(
    "name",
    ["convolution-const-inputs", "fullyconnected-const-inputs", "reshape-float-shape-input", "squeeze-axes-input"],
)
def test_2018_runs_what_was_written_for_it(name, tmp_path):
    from tests.support import CORPUS

    case = CORPUS / "layers" / name
    irkit.convert(case / "model.xml", release="2018R5", precision="fp32").save(path := tmp_path / "old.xml")
    with np.load(case / "expected.npz") as expected:
        for output, found in run_on("2018R5", path, case_inputs(case)).items():
            np.testing.assert_allclose(found.ravel(), expected[output].ravel(), atol=1e-4)


def quantised(output_range=(0.0, 2.0), levels=5):
    g = Graph((4,))
    bounds = [g.const(each) for each in (0.0, 2.0, *output_range)]
    return g, g.add("FakeQuantize", g.x, *bounds, name="quantiser", levels=levels)


def test_stripping_keeps_the_range_and_drops_the_levels():
    g, levels = quantised()
    stripped = irkit.convert(g.ending(levels), strip_quantization=True)
    assert run(stripped, [-1, 0.125, 1.375, 9])["quantiser"].tolist() == [0, 0.125, 1.375, 2]


def test_stripping_passes_through_the_bytes_of_a_qdq_pair():
    g, levels = quantised((0.0, 4.0))
    floats = g.add("Convert", g.add("Convert", levels, destination_type="u8"), destination_type="f32")
    stripped = irkit.convert(g.ending(g.add("Multiply", floats, g.const(0.5))), strip_quantization=True)
    assert run(stripped, [-1, 0.125, 1.375, 9])[0].tolist() == [0, 0.125, 1.375, 2]


def test_a_binary_network_cannot_be_stripped():
    g, levels = quantised(levels=2)
    with pytest.raises(irkit.IrkitError, match=r"'quantiser'.*threshold"):
        irkit.convert(g.ending(levels), strip_quantization=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ir_version": 9}, "10 or 11"),
        ({"ir_version": 5}, "cannot turn IR v11 into v5"),
        ({"release": "2019R3"}, "only legacy IR"),
        ({"release": "2021.4", "ir_version": 11}, "does not read IR v11"),
        ({"release": "2031"}, "no release '2031'"),
        ({"precision": "int8"}, "FP16 or FP32"),
    ],
)
def test_impossible_requests(options, message):
    with pytest.raises(irkit.IrkitError, match=message):
        irkit.convert(todays_model(), **options)


def test_command_verifies_and_does_not_overwrite(cli, sample):
    done = cli("convert", sample, "-o", "new.xml", "--json")
    assert (done.status, done.json["ir_version"], done.json["verification"]["method"]) == (0, 11, "run")
    assert cli("convert", sample, "--release", "2021.4", "-o", "new.xml").status == 2
    assert irkit.load("new.xml").ir_version == 11


def test_command_writes_nothing_when_fp16_changes_the_result(cli, tmp_path):
    g = Graph()
    nearly = g.add("Subtract", g.add("Multiply", g.x, g.const(1000.2)), g.add("Multiply", g.x, g.const(1000.0)))
    g.ending(nearly).save("model.xml")
    done = cli("convert", "model.xml", "--precision", "FP16", "-o", "half.xml")
    assert done.status == 1 and "Mismatch" in done.out and not (tmp_path / "half.xml").exists()


def test_command_says_that_stripping_is_not_exact(cli):
    g, levels = quantised()
    g.ending(levels).save("model.xml")
    done = cli("convert", "model.xml", "--strip-quantization", "-o", "float.xml")
    assert done.status == 0 and "not exact" in done.out and "FakeQuantize" not in types(irkit.load("float.xml"))


def test_command_exports_onnx(cli, sample):
    onnx = pytest.importorskip("onnx")
    assert cli("convert", sample, "-o", "model.onnx").status == 0
    assert [each.name for each in onnx.load("model.onnx").graph.output] == ["argmax"]


def test_a_static_model_has_no_shape_subgraph_for_the_releases_of_2022():
    assert "ShapeOf" not in types(irkit.convert(todays_model(), release="2022.3"))


def test_a_split_of_a_dynamic_shape_becomes_gathers_for_the_releases_of_2022():
    g = Graph((-1, -1))
    _, width = g.add_many("Split", g.add("ShapeOf", g.x), g.const(0), num_splits=2)
    model = g.ending(g.add("Multiply", g.x, g.add("Convert", width, destination_type="f32")))
    downgraded = irkit.convert(model, release="2022.3")
    assert "Split" not in types(downgraded)
    np.testing.assert_array_equal(run(downgraded, data((2, 3)))[0], data((2, 3)) * 3)
