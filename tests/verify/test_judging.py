"""Attempts at false proofs and false alarms. Each goes through both an edit's verification and `compare`."""

import numpy as np
import pytest

import irkit
from irkit.ops.builder import Builder
from irkit.surgery.batching import verify_reshape
from irkit.verify.differences import difference
from irkit.verify.proof import verify
from irkit.verify.rows import pair_detections
from irkit.verify.tolerances import ROUNDED, Tolerance
from tests.diagnosis.models import finish, start, times
from tests.support import CORPUS, needs_corpus
from tests.verify.models import KEPT, dense_detector, head_values, sorted_detector, suppressing_detector


def run(model, x, precision="fp32"):
    return dict(irkit.run(model, x, precision, backend="reference"))


def agrees(model, x, outputs):
    proof = verify(model, lambda _: outputs, {"x": x}, tolerance=ROUNDED)
    comparison = irkit.compare(model, x, against=outputs, backend="reference")
    assert [each.error for each in proof.differences] == [each.error for each in comparison.outputs]
    assert proof.ok == comparison.ok
    return proof.ok


def changed(model, x, place, change):
    [(name, y)] = run(model, x).items()
    y[place] = change(y[place])
    return {name: y}


@pytest.mark.parametrize("ending", ["joined", "transposed", "flat", "scaled"])
@pytest.mark.parametrize("factor", [0, 0.9])
def test_pixels_do_not_hide_scores(ending, factor):
    model, x = dense_detector(ending), head_values()
    assert agrees(model, x, run(model, x, "fp16"))
    assert not agrees(model, x, changed(model, x, ..., lambda y: np.where(y < 1, factor * y, y)))


@pytest.mark.parametrize("ending", ["joined", "scaled"])
def test_either_model_may_be_the_one_without_scores(ending):
    sound, x = dense_detector(ending), head_values()
    builder, same = start(x.shape)
    mute = finish(builder, times(builder, builder.add("Sigmoid", same), [640] * 4 + [0] * 50, "y"))
    assert not irkit.compare(sound, x, against=mute, rtol=ROUNDED).ok
    assert not irkit.compare(mute, x, against=sound, rtol=ROUNDED).ok


def test_faint_scores_count_too():
    model, x = dense_detector(), head_values()
    x[..., 4:] -= 8
    assert agrees(model, x, run(model, x, "fp16"))
    assert not agrees(model, x, changed(model, x, np.s_[..., 4:], np.zeros_like))


@pytest.mark.parametrize("joined", [False, True])
@pytest.mark.parametrize("last", ["Relu", "Tanh"])
def test_a_channel_near_zero_raises_no_alarm(joined, last):
    builder, x = start((1, 4, 8, 8))
    shifts = builder.const(np.reshape([0, 0, 0, 1.0], (1, 4, 1, 1)), np.float32)
    y = builder.add(last, builder.add("Subtract", x, shifts))
    if joined:
        y = builder.add("Concat", *builder.add_many("Split", y, builder.const(1), num_splits=4), axis=1)
    model, values = finish(builder, y), np.random.default_rng(0).uniform(0.999, 1.001, (1, 4, 8, 8))
    assert agrees(model, values, run(model, values, "fp16"))


@pytest.mark.parametrize("make", [sorted_detector, suppressing_detector])
def test_rows_pair_in_any_order(make):
    assert agrees(make(), head_values(), changed(make(), head_values(), 0, lambda rows: rows[::-1]))


@pytest.mark.parametrize("make", [sorted_detector, suppressing_detector])
@pytest.mark.parametrize("row", [0, 4, -1])
@pytest.mark.parametrize(
    "change",
    [
        lambda row: row + np.array([40, 0, 0, 0, 0, 0]),
        lambda row: row * np.array([1, 1, 1, 1, 0.8, 1]),
        lambda row: row + np.array([0, 0, 0, 0, 0, 1]),
        np.zeros_like,
        lambda row: row * np.nan,
    ],
    ids=["shifted box", "lower score", "next class", "zeros", "NaN"],
)
def test_one_changed_row_fails(make, row, change):
    assert not agrees(make(), head_values(), changed(make(), head_values(), (0, row), change))


def test_a_row_cannot_stand_for_two():
    model, x = sorted_detector(), head_values()
    assert not agrees(model, x, changed(model, x, 0, lambda rows: rows[[0, 0, *range(2, KEPT)]]))


def test_rows_stay_with_their_image():
    model, x = sorted_detector(batch=2), head_values(batch=2)
    assert agrees(model, x, changed(model, x, ..., lambda y: y[:, ::-1]))
    assert not agrees(model, x, changed(model, x, ..., lambda y: y[::-1]))


def test_outputs_that_share_an_order_move_together():
    model, x = sorted_detector(joined=False), head_values()
    outputs = run(model, x)
    assert agrees(model, x, {name: y[:, ::-1] for name, y in outputs.items()})
    for name, y in outputs.items():
        assert not agrees(model, x, {**outputs, name: y[:, ::-1]})


def test_rows_may_lie_along_any_axis_and_in_outputs_of_any_rank():
    model, x = sorted_detector(joined=False), head_values()
    builder, (boxes, _, classes) = Builder(model), (tensor.ref for tensor in model.outputs)
    turned = builder.add("Transpose", boxes, builder.const([0, 2, 1]), name="turned")
    model = irkit.cut(finish(builder, turned, builder.add("Squeeze", classes, name="flat")), outputs=["turned", "flat"])
    outputs = run(model, x)
    assert agrees(model, x, {name: y[..., ::-1] for name, y in outputs.items()})
    assert not agrees(model, x, {**outputs, "flat": outputs["flat"][::-1]})


def with_logit(anchor, logit):
    x = head_values()
    x[0, anchor, 4 + anchor] = logit
    return x


@pytest.mark.parametrize("joined", [True, False])
@pytest.mark.parametrize(("behind", "is_tie"), [(0.001, True), (2, False)])
def test_only_a_near_tie_may_cross_the_cut_off(joined, behind, is_tie):
    model, last = sorted_detector(joined), head_values()[0, KEPT - 1, 3 + KEPT]
    overtaken = run(model, with_logit(30, last + 0.001))
    assert agrees(model, with_logit(30, last - behind), overtaken) == is_tie


@pytest.mark.parametrize(("logit", "is_tie"), [(0.001, True), (1, False)])
def test_only_a_near_tie_may_fall_below_the_threshold(logit, is_tie):
    model = suppressing_detector()
    assert agrees(model, with_logit(30, logit), run(model, with_logit(30, -0.001))) == is_tie


def test_another_overlap_threshold_is_no_near_tie():
    found = irkit.compare(suppressing_detector(0.1), head_values(), "fp16", against=suppressing_detector(0.1, 0.1))
    assert not found.ok


def test_the_scores_under_an_empty_list_of_rows_are_compared():
    model = suppressing_detector(least_score=2)
    damaged = model.copy()
    next(layer for layer in damaged.layers if layer.type == "Sigmoid").type = "Tanh"
    assert verify(model, model.copy()).ok and not verify(model, damaged).ok


@pytest.mark.parametrize(("kept", "passes"), [([1], True), ([0, 1], False), ([], False)])
def test_of_two_tied_boxes_one_must_win(kept, passes):
    model, x = suppressing_detector(), head_values()
    x[0, 5:, 4:] = -8  # no score lies near the threshold
    x[0, 0, :4], x[0, 1, :4], x[0, 1, 5] = [-1, -1, 1, 1], [-1, -1, 1, 1], 1.999
    [(name, y)] = run(model, x).items()
    tied = np.stack([y[0, 0], y[0, 0] + [0, 0, 0, 0, 0, 1]])
    outputs = {name: np.concatenate([tied[kept], y[0, 1:]])[None].astype(np.float32)}
    assert agrees(model, x, outputs) == passes
    assert ("2 rows without a partner" in str(irkit.compare(model, x, against=outputs))) == passes


def test_a_batch_whose_later_items_are_wrong_is_explained():
    builder, x = start((1, 8))
    model = finish(builder, builder.add("Add", x, builder.add("Gather", x, builder.const([0]), builder.const(0))))
    proof = verify_reshape(model, irkit.reshape(model, {"x": (2, 8)}))
    assert not proof.ok and "one item only" in str(proof)


def noisy_model(ending="alone", gain=3000):
    """A sigmoid of large sums that cancel, and perhaps the input beside it, which has no noise."""
    generator, (builder, x) = np.random.default_rng(0), start((64, 64))
    weights = generator.normal(size=(64, 64))
    sums = builder.add("MatMul", x, builder.const(gain * (weights - weights.mean(axis=0)), np.float32))
    noisy, quiet = builder.add("Sigmoid", sums), builder.add("Relu", x)
    outputs = {"alone": [noisy], "apart": [noisy, quiet]}.get(ending) or [builder.add("Concat", noisy, quiet, axis=1)]
    return finish(builder, *outputs), {"x": generator.uniform(1, 1.0001, (64, 64))}


@pytest.mark.parametrize(("gain", "passes"), [(3000, True), (1, False)])
def test_more_is_allowed_only_where_the_model_magnifies_its_own_rounding(gain, passes):
    model, feed = noisy_model(gain=gain)
    proof = verify(model, lambda _: changed(model, feed, ..., lambda y: y + 0.0005), feed)
    assert proof.ok == passes == ("Rounding alone moves" in str(proof))


@pytest.mark.parametrize("ending", ["apart", "joined"])
def test_noise_excuses_only_the_values_that_have_it(ending):
    model, feed = noisy_model(ending)
    assert not verify(model, lambda _: {name: y + 0.0005 for name, y in run(model, feed).items()}, feed).ok


def test_a_tolerance_that_was_asked_for_is_not_stretched():
    model, feed = noisy_model()
    assert not verify(model, lambda _: changed(model, feed, ..., lambda y: y + 0.0005), feed, tolerance=1e-4).ok


def test_a_difference_that_is_only_reported_must_still_be_finite():
    model, feed = noisy_model()
    assert not verify(model, lambda _: changed(model, feed, 0, lambda y: y * np.nan), feed, tolerance=np.inf).ok


@pytest.mark.parametrize(
    ("kind", "expected", "actual", "error"),
    [
        ("tensor", [1.0, -4.0], [2.0, -4.0], 0.25),
        ("tensor", [1.0, np.nan], [1.0, np.nan], 0),
        ("tensor", [1.0, 2.0], [1.0, np.nan], np.inf),
        ("tensor", [1.0], [1.0, 1.0], np.inf),
        ("labels", [2048.0, 1, 1, 1], [2049.0, 1, 1, 1], 0.25),
    ],
)
def test_differences_place_by_place(kind, expected, actual, error):
    assert difference("out", kind, np.array(expected), np.array(actual), Tolerance(0)).error == error


CAT, DOG, FAINT = [0, 1, 0.9, 10, 10, 40, 40], [0, 2, 0.8, 50, 50, 90, 100], [0, 2, 0.02, 0, 0, 9, 9]


@pytest.mark.parametrize(
    ("rows", "error"),
    [
        ([DOG, FAINT, CAT], 0),
        ([[*DOG[:6], 105], CAT], 0.05),
        ([CAT, [0, 2, 0.6, *DOG[3:]]], 0.2),
        ([CAT, [0, 3, *DOG[2:]]], np.inf),
        ([CAT], np.inf),
    ],
)
def test_detections_are_compared_as_boxes(rows, error):
    expected, actual = (np.array([*each, [-1, 0, 0, 0, 0, 0, 0]]) for each in ([CAT, DOG], rows))
    assert pair_detections(expected, actual, Tolerance(ROUNDED)).errors().max() == pytest.approx(error)


@needs_corpus
@pytest.mark.parametrize(("name", "scores"), [("yolov8n", np.s_[:, 4:]), ("yolov8n_nms", np.s_[..., 4])])
def test_the_vendors_detections_agree_until_their_scores_are_lost(name, scores):
    case = CORPUS / "vision" / name
    model, inputs = irkit.load(case / "model.xml"), np.load(case / "inputs.npz")
    y = np.load(case / "expected.npz")["output0"]
    assert verify(model, lambda _: {"output0": y}, inputs, tolerance=0.001).ok
    y[scores] = 0
    assert not verify(model, lambda _: {"output0": y}, inputs, tolerance=ROUNDED).ok
