import math
import pickle
import tracemalloc

import numpy as np
import pytest

import irkit
from tests.diagnosis.models import chain, finish, overflowing, ramp, start, times, underflowing
from tests.support import SAMPLES

HALF_ULP = 2.0**-11


def by_name(found):
    return {layer.name: layer for layer in found.layers}


def remedy(found, kind):
    [only] = [each for each in found.remedies if each.kind == kind]
    return only


def half(values):
    return np.asarray(values, np.float16).astype(np.float32)


@pytest.mark.parametrize("backend", ["numba", "reference"])
def test_errors_are_those_of_the_definition(backend):
    x, first, second = ramp(), np.float32(1.7), np.float32(0.3)
    found = irkit.compare(chain({"a": first, "b": second}), x, precision="fp16", backend=backend)

    exact = x * first * second
    free = half(half(half(x) * half(first)) * half(second))
    own = half(x * first * half(second))
    assert [layer.name for layer in found.layers] == ["x", "a", "b"]
    assert by_name(found)["b"].error == pytest.approx(np.abs(free - exact).max() / exact.max(), rel=1e-3)
    assert by_name(found)["b"].own_error == pytest.approx(np.abs(own - exact).max() / exact.max(), rel=1e-3)
    assert by_name(found)["b"].inherited_error == by_name(found)["a"].error
    assert (found.ok, found.first_overflow, found.first_underflow, found.remedies) == (True, None, None, [])
    assert found.verdict.startswith("FP16 agrees with FP32 on this input")


def test_overflow_is_blamed_on_the_layer_that_makes_it():
    found = irkit.compare(overflowing(), ramp(), precision="fp16")

    assert (found.ok, found.first_overflow, found.first_underflow) == (False, "big", None)
    assert [layer.name for layer in found.layers if layer.overflow] == ["big"]
    assert by_name(found)["back"].error == math.inf
    assert by_name(found)["back"].own_error <= 2 * HALF_ULP
    assert "FP16 differs from FP32" in found.verdict
    assert "3e+05" in found.verdict


def test_underflow_is_blamed_on_the_layer_that_makes_it():
    found = irkit.compare(underflowing(), ramp(), precision="fp16")

    assert (found.ok, found.first_overflow, found.first_underflow) == (False, None, "tiny")
    assert by_name(found)["out"].error == 1
    assert by_name(found)["out"].own_error <= HALF_ULP


@pytest.mark.parametrize(
    ("factors", "x", "overflow", "underflow"),
    [
        ({"a": 1e-3}, ramp() * 1e6, "x", None),
        ({"a": 1e3}, ramp() * 1e-9, None, "x"),
        ({"weighty": 1e6}, ramp() * 1e-3, "weighty", None),
        ({"slight": 1e-8}, ramp() * 5e4, None, "slight"),
        ({"edge": 65504}, ramp(), None, None),
        ({"zero": 0}, ramp(), None, None),
    ],
)
def test_inputs_and_weights_leave_the_range_too(factors, x, overflow, underflow):
    found = irkit.compare(chain(factors), x)
    assert (found.first_overflow, found.first_underflow) == (overflow, underflow)
    assert found.ok == (overflow is None and underflow is None)


def test_a_few_tiny_values_are_an_underflow_only_if_a_reader_magnifies_them():
    def model(last_factors):
        builder, x = start()
        uneven = times(builder, x, np.reshape([1, 1, 1, 2.0**-12], (1, 4, 1, 1)), "calm")
        uneven = times(builder, uneven, np.reshape([1e-3, 1e-3, 1e-3, 2.0**-14], (1, 4, 1, 1)), "uneven")
        moved = builder.add("Relu", uneven, name="relu")
        return finish(builder, times(builder, moved, np.reshape(last_factors, (1, 4, 1, 1)), "last"))

    assert irkit.compare(model([1, 1, 1, 1]), ramp()).first_underflow is None
    assert irkit.compare(model([1, 1, 1, 60000]), ramp()).first_underflow == "uneven"


def test_an_overflow_that_never_reaches_the_output_is_named_but_passes():
    builder, x = start()
    big = times(builder, times(builder, x, 1000, "calm"), 1000, "big")
    found = irkit.compare(finish(builder, builder.add("Clamp", big, min=0, max=6, name="clamp")), ramp())
    assert (found.ok, found.first_overflow) == (True, "big")
    assert "'big' overflows" in found.verdict


def test_infinities_that_fp32_has_too_are_no_overflow():
    x = ramp()
    x[0, 0, 0, :2] = -np.inf, np.nan
    found = irkit.compare(chain({"a": 2}), x)
    assert (found.ok, found.first_overflow) == (True, None)


def cancelling():
    builder, x = start()
    raised = builder.add("Add", times(builder, x, 2, "calm"), builder.const(np.float32(2048)), name="raise")
    return finish(builder, builder.add("Subtract", raised, builder.const(np.float32(2048)), name="lower"))


def test_cancellation_is_named_and_the_cut_moves_above_its_cause():
    found = irkit.compare(cancelling(), ramp())
    assert (found.ok, found.first_overflow, found.first_underflow) == (False, None, None)
    assert "'lower' magnifies" in found.verdict
    assert [each.outputs for each in found.remedies] == [("calm",)]


def test_tolerance_is_relative_to_each_tensor_and_can_be_set():
    assert irkit.compare(chain({"large": 30000}), ramp()).ok
    assert not irkit.compare(chain({"a": 1.7}), ramp(), rtol=1e-6).ok
    assert irkit.compare(chain({"a": 1.7}), ramp(), rtol=0, atol=0.01).ok


@pytest.mark.parametrize("make", [overflowing, underflowing])
def test_the_offered_scale_works(make):
    scale = remedy(irkit.compare(make(), ramp()), "scale")
    scaled = irkit.run(make(), ramp() / scale.scale, precision="fp16")[0]
    np.testing.assert_allclose(scaled * scale.scale, irkit.run(make(), ramp())[0], rtol=0.03)
    assert "same factor" in scale.message


def test_a_scale_that_changes_the_answer_says_so():
    builder, x = start()
    big = times(builder, times(builder, x, 1000, "calm"), 1000, "big")
    model = finish(builder, builder.add("Add", times(builder, big, 1e-3, "back"), builder.const(500.0), name="out"))
    assert "only if the model was trained" in remedy(irkit.compare(model, ramp()), "scale").message


def test_the_offered_cut_covers_every_branch_and_works():
    builder, x = start()
    calm = times(builder, x, 300, "calm")
    side = times(builder, calm, 0.5, "side")
    spoilt = [times(builder, times(builder, calm, 1000, f"big{n}"), 1e-3, f"back{n}") for n in (1, 2)]
    model = finish(builder, builder.add("Add", builder.add("Add", *spoilt), side, name="sum"))

    outputs = remedy(irkit.compare(model, ramp()), "cut").outputs
    assert set(outputs) == {"calm", "side"}
    head = irkit.run(irkit.cut(model, outputs=outputs), ramp(), precision="fp16")
    tail = irkit.cut(model, inputs=[f"{name}:0" for name in outputs])
    np.testing.assert_allclose(irkit.run(tail, dict(head))[0], 750 * ramp(), rtol=2e-3)


def test_no_remedy_is_offered_if_none_works():
    found = irkit.compare(chain({"weighty": 1e6}), ramp() * 1e-3, rtol=1e-6)
    assert found.remedies == []
    assert "on the host" in found.verdict and "in FP32" not in found.verdict


def top_class(classes):
    builder, x = start((8, classes))
    _, indices = builder.add_many("TopK", x, builder.const(1), axis=1, mode="max", sort="value", name="top")
    return finish(builder, indices)


def test_labels_are_compared_as_labels():
    scores = np.zeros((8, 3000), np.float32)
    scores[:, 2049] = 1  # FP16 cannot hold this index
    assert irkit.compare(top_class(3000), scores).outputs[0].error == 0

    scores[:2, 2050] = 1.0001  # a tie in FP16, and one class away
    found = irkit.compare(top_class(3000), scores)
    assert (found.ok, found.outputs[0].kind, found.outputs[0].error) == (False, "labels", 0.25)
    assert "25% of the labels" in found.verdict


@pytest.mark.parametrize(("best", "is_rounded"), [(2047, False), (2050, False), (2049, True)])
def test_an_index_that_is_held_in_a_float_is_named(best, is_rounded):
    builder, x = start((1, 3000))
    _, indices = builder.add_many("TopK", x, builder.const(1), axis=1, mode="max", sort="value", name="top")
    held = builder.add("Convert", indices, destination_type="f32", name="held")
    model = finish(builder, builder.add("FloorMod", held, builder.const(np.float32(80)), name="class"))

    found = irkit.compare(model, np.eye(1, 3000, best))
    assert found.ok != is_rounded
    assert [layer.name for layer in found.layers if layer.rounds_index] == (["held"] if is_rounded else [])
    assert ("'held' holds an index in a float" in found.verdict and "2048" in found.verdict) == is_rounded


def test_a_legacy_model_is_reported_in_its_own_layers():
    model = irkit.load(SAMPLES / "segmenter.xml")
    x = np.random.default_rng(0).uniform(0, 255, model.inputs[0].shape)
    found = irkit.compare(model, x)
    assert [layer.name for layer in found.layers] == [layer.name for layer in model.layers]
    assert found.ok

    exact, rounded = (irkit.run(model, x, each, outputs=["scores"])[0] for each in ("fp32", "fp16"))
    assert by_name(found)["scores"].error == pytest.approx(np.abs(exact - rounded).max() / np.abs(exact).max(), rel=0.2)
    assert pickle.loads(pickle.dumps(found)) == found


def test_memory_does_not_grow_with_depth():
    def peak(depth):
        model, x = chain({f"layer{n}": 1.01 for n in range(depth)}, (1, 4, 256, 256)), ramp((1, 4, 256, 256))
        tracemalloc.start()
        irkit.compare(model, x, backend="reference")
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak / x.nbytes

    assert peak(40) < peak(4) + 1 < 10


@pytest.mark.parametrize(
    ("options", "message"),
    [({"precision": "fp32"}, "cannot differ"), ({"precision": "int8"}, "int8"), ({"rtol": -1}, "rtol")],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(irkit.IrkitError, match=message):
        irkit.compare(overflowing(), ramp(), **options)


def test_a_harmless_underflow_is_not_blamed_for_another_layers_fault():
    builder, x = start()
    faint = times(builder, times(builder, x, 1e-3, "calm"), 1e-6, "faint")
    big = times(builder, times(builder, x, 300, "raised"), 1000, "big")
    found = irkit.compare(finish(builder, builder.add("Add", faint, big, name="sum")), ramp())
    assert (found.first_underflow, found.first_overflow) == ("faint", "big")
    assert "'big' overflows" in found.verdict
    assert "faint" not in found.verdict


def test_a_scalar_model_gets_its_remedies():
    found = irkit.compare(chain({"calm": 3e4, "big": 30}, ()), 0.7)
    assert [each.kind for each in found.remedies] == ["mend", "scale", "cut"]
