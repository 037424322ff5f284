"""`irkit.mend` on models with a planted fault."""

import numpy as np
import pytest

import irkit
from irkit.errors import InputError
from irkit.ir.precise import is_precise
from irkit.legacy.builder import LegacyBuilder
from tests.diagnosis.models import SHAPE, finish, overflowing, ramp, start, times, underflowing
from tests.legacy.building import OneLayer, run_on_old_engine
from tests.support import CORPUS, needs_corpus, needs_oracles

X = np.random.default_rng(0).normal(size=SHAPE).astype(np.float32)


def weights(*shape, size=1.0):
    return (size * np.random.default_rng(shape).normal(size=shape)).astype(np.float32)


def convolve(builder, x, size, bias=None):
    window = {"strides": [1, 1], "dilations": [1, 1], "pads_begin": [1, 1], "pads_end": [1, 1]}
    product = builder.add("Convolution", x, weights(4, 4, 3, 3, size=size), **window)
    return builder.add("Add", product, weights(1, 4, 1, 1, size=bias or size))


def convolutions(size, activation="ReLU", **attributes):
    builder, x = start()
    large = builder.add(activation, convolve(builder, convolve(builder, x, size), size, size**2), **attributes)
    window = {"kernel": [2, 2], "strides": [2, 2], "pads_begin": [0, 0], "pads_end": [0, 0], "exclude-pad": True}
    pooled = builder.add("AvgPool", builder.add("Concat", large, large, axis=2), **window)
    return finish(builder, convolve(builder, times(builder, pooled, 1 / size, "back"), 1 / size, 1))


def rms_norm(builder, x):
    mean = builder.reduce("ReduceMean", builder.add("Power", x, 2.0), [-1])
    return builder.add("Multiply", x, builder.add("Divide", 1.0, builder.add("Sqrt", builder.add("Add", mean, 1e-6))))


def layer_norm(builder, x):
    return builder.add("MVN", x, [-1], opset=6, eps=1e-5, eps_mode="inside_sqrt", normalize_variance=True)


def residual_stream(norm):
    builder, x = start()
    for size in (30, 300, 1000):
        hidden = builder.add("ReLU", builder.add("MatMul", norm(builder, x), weights(8, 16, size=size)))
        x = builder.add("Add", x, builder.add("MatMul", hidden, weights(16, 8, size=size)))
    return finish(builder, norm(builder, x))


def attention():
    builder, x = start()
    query, key, value = (builder.add("MatMul", x, weights(8, 8, size=size)) for size in (3e4, 3e-6, 3e4))
    mixed = builder.add("ScaledDotProductAttention", query, key, value)
    return finish(builder, layer_norm(builder, mixed))


def masked_softmax():
    """Zero times the lowest FP32 number is NaN once that number is FP16."""
    builder, x = start()
    hidden = builder.cast(builder.add("Greater", x, 1.0))
    return finish(
        builder, builder.add("SoftMax", builder.add("Add", x, times(builder, hidden, -3.4e38, "mask")), axis=3)
    )


def exponential():
    builder, x = start()
    powers = builder.add("Exp", times(builder, x, 5, "logits"), name="powers")
    return finish(builder, convolve(builder, builder.add("Log", builder.add("Add", powers, 1.0)), 1))


def cancellation():
    builder, x = start()
    raised = builder.add("Add", convolve(builder, x, 0.01), 1000.0, name="raised")
    return finish(builder, convolve(builder, builder.add("Subtract", raised, 1000.0, name="lowered"), 1))


def half_error(model, original, x):
    wanted = irkit.run(original, x, backend="reference")[0]
    with np.errstate(invalid="ignore"):
        error = np.abs(irkit.run(model, x, "fp16", backend="reference")[0] - wanted).max() / np.abs(wanted).max()
    return np.nan_to_num(error, nan=np.inf)


def marked(model):
    return [layer.name for layer in model.layers if is_precise(layer)]


CURABLE = {
    "overflow": overflowing,
    "underflow": underflowing,
    "large convolutions": lambda: convolutions(300),
    "faint convolutions": lambda: convolutions(1e-6),
    "swish": lambda: convolutions(300, "Swish"),
    "rms norm": lambda: residual_stream(rms_norm),
    "layer norm": lambda: residual_stream(layer_norm),
    "attention": attention,
    "mask": masked_softmax,
}


@pytest.mark.parametrize("name", CURABLE)
def test_scales_alone_cure_it_and_change_nothing_in_fp32(name):
    model = CURABLE[name]()
    made = irkit.mend(model, [X])
    assert half_error(model, model, X) > 0.03 and half_error(made, model, X) < 0.01
    assert not marked(made)
    np.testing.assert_array_equal(*(irkit.run(each, X, backend="reference")[0] for each in (model, made)))


@pytest.mark.parametrize("name", CURABLE)
def test_openvino_gives_what_it_gave(name, tmp_path):
    from tests.ops.peer import peer_outputs

    model = CURABLE[name]()
    model.save(tmp_path / "before.xml")
    irkit.mend(model, [X]).save(tmp_path / "after.xml")
    [wanted], [found] = (peer_outputs(tmp_path / each, [X]) for each in ("before.xml", "after.xml"))
    np.testing.assert_allclose(found, wanted, atol=1e-5 * np.abs(wanted).max())


def test_there_is_room_for_larger_input_than_any_sample():
    model = convolutions(300)
    assert half_error(irkit.mend(model, [X / 100, X]), model, 10 * X) < 0.01


def test_a_sound_model_stays_as_it_is():
    model, notes = convolutions(1), []
    made = irkit.mend(model, [X], on_note=notes.append)
    assert [layer.name for layer in made.layers] == [layer.name for layer in model.layers]
    assert notes[0] == "Nothing needed mending."


def test_a_name_never_means_other_values():
    model = overflowing()
    assert irkit.compare(irkit.mend(model, [ramp()]), ramp(), against=model).layers[-1].error == 0
    assert "big" not in {layer.name for layer in irkit.mend(model, [ramp()]).layers}


def test_an_output_that_overflows_needs_only_its_last_step_in_fp32():
    builder, x = start()
    model = finish(builder, convolve(builder, convolve(builder, x, 300), 300))
    made = irkit.mend(model, [X])
    assert marked(made) == [model.outputs[0].name] and half_error(made, model, X) < 0.01


@pytest.mark.parametrize(("make", "needed"), [(exponential, {"powers"}), (cancellation, {"raised", "lowered"})])
def test_what_no_scale_cures_is_marked_and_the_heavy_layers_are_not(make, needed):
    model, notes = make(), []
    made = irkit.mend(model, [X], "myriad", on_note=notes.append)
    assert needed <= set(marked(made)) and not [name for name in marked(made) if "Convolution" in name]
    assert half_error(model, model, X) > 0.03 > half_error(made, model, X)
    assert "to the host" in " ".join(notes) and "GPU" not in " ".join(notes)
    wanted = irkit.run(model, X)[0]
    np.testing.assert_allclose(irkit.run(made, X, "fp16")[0], wanted, atol=0.03 * np.abs(wanted).max())


@pytest.mark.parametrize(("make", "is_offered"), [(cancellation, True), (exponential, False)])
def test_a_plan_that_is_split_for_rounding_alone_says_how_to_keep_it_whole(make, is_offered):
    plan = irkit.fit(make(), "OAK", samples=[X])
    assert len(plan.parts) > 1 and any("--rtol" in note for note in plan.notes) == is_offered
    assert (len(irkit.fit(make(), "OAK", samples=[X], rtol=10).parts) == 1) == is_offered


def test_openvino_reads_the_mark(tmp_path):
    from tests.ops.peer import core, ov

    made = irkit.mend(cancellation(), [X], "gpu")
    made.save(tmp_path / "marked.xml")
    ov.save_model(core().read_model(tmp_path / "marked.xml"), tmp_path / "again.xml", compress_to_fp16=False)
    assert marked(irkit.load(tmp_path / "again.xml")) == ["raised", "lowered"]  # it saves only attributes that it knows


@needs_oracles
def test_a_legacy_file_keeps_its_marks_and_the_old_engine_still_reads_it(tmp_path):
    path, feed = OneLayer("Power", [SHAPE], {"power": 3, "scale": 100, "shift": 0}).write(tmp_path)
    irkit.mend(path, [feed]).save(tmp_path / "marked.xml")
    assert "layer" in marked(irkit.convert(tmp_path / "marked.xml", ir_version=11))
    found = run_on_old_engine(tmp_path / "marked.xml", feed)["layer"]
    np.testing.assert_allclose(found, (100 * feed["in0"]) ** 3, rtol=1e-4)


@pytest.mark.parametrize("samples", [[], None, "photo.jpg"])
def test_samples_are_needed(samples):
    with pytest.raises(InputError, match="list of one or more inputs"):
        irkit.mend(overflowing(), samples)


@needs_corpus
@pytest.mark.parametrize("case", ["vision/overflow_conv", "faults/fp16-overflow-mid-graph"])
def test_the_corpus_models_run_wholly_in_fp16(case):
    feed, [wanted] = dict(np.load(CORPUS / case / "inputs.npz")), np.load(CORPUS / case / "expected.npz").values()
    made = irkit.mend(CORPUS / case / "model.xml", [feed])
    assert not marked(made)
    np.testing.assert_allclose(irkit.run(made, feed, "fp16")[0], wanted, atol=0.03 * np.abs(wanted).max())


@pytest.mark.parametrize("precision", ["FP32", "FP16"])
def test_a_legacy_model_is_mended_exactly_in_its_own_version(precision, tmp_path):
    faint_and_large = np.array([3e-7, 700, 900, 800] * 2)
    layer = OneLayer(
        "Convolution", [SHAPE], {"kernel": (1, 1), "output": 2}, {"weights": faint_and_large}, precision=precision
    )
    model = irkit.load(layer.write(tmp_path)[0])
    builder = LegacyBuilder(model)
    builder.like = model.outputs[0].ref
    builder.power(builder.like, scale=2**-8)
    made, only_faint = irkit.mend(model, [100 * X]), X * np.float32([1, 0, 0, 0])[:, None, None]
    assert made.is_legacy and not marked(made)
    assert half_error(model, model, 100 * X) > 0.03 > half_error(made, model, 100 * X)
    np.testing.assert_array_equal(*(irkit.run(each, only_faint, backend="reference")[0] for each in (model, made)))
