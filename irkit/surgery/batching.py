"""Verifies a reshape: a batch must give what its items give one by one."""

from collections.abc import Sequence

import numpy as np

from irkit.errors import ModelError
from irkit.ir.model import Model, Shape
from irkit.ops.shape_checks import agree
from irkit.verify.differences import detected_boxes, output_kind
from irkit.verify.proof import EXACT, Arrays, Verification, compare_outputs, inputs_for, run_model

_NUMBER_THEIR_IMAGES = ("proposal", "nonmaxsuppression")


def verify_reshape(
    before: Model, after: Model, inputs: Arrays | None = None, *, tolerance: float = EXACT
) -> Verification:
    """`inputs` are for `after`. At another size the numbers must change, so there it is only shown to run."""
    feed = inputs_for(after, inputs)
    actual = run_model(after, feed)
    count = _batch_growth(before, {name: array.shape for name, array in feed.items()})
    if count is None:
        return Verification.skipped("The model runs at the new size, but there are no numbers that it must keep.")
    try:
        items = [run_model(before, _item(before, feed, index)) for index in range(count)]
    except ModelError as error:
        return Verification.skipped(f"The repaired model runs, but the original does not: {error}")
    expected = {}
    for tensor in before.outputs:
        if before.layer(tensor.ref.layer).kind in _NUMBER_THEIR_IMAGES and count > 1:
            continue
        parts, shape = [item[tensor.name] for item in items], actual[tensor.name].shape
        is_boxes = output_kind(before, tensor.ref) == "detections"
        if (joined := _joined_boxes(parts, shape) if is_boxes else _joined(parts, shape)) is not None:
            expected[tensor.name] = joined
    return compare_outputs(before, expected, expected, actual, tolerance)


def _batch_growth(before: Model, shapes: dict[str, Shape]) -> int | None:
    """How many runs of the old model one of the new stands for, or None if more than the batch has changed."""
    counts = set()
    for tensor in before.inputs:
        old, new = tensor.shape, shapes[tensor.name]
        if len(old) != len(new) or agree(old, new):  # only an input of any rank can take another
            continue
        # A first axis above 1 may well be time, whose steps are not independent.
        if old[1:] != new[1:] or old[0] != 1:
            return None
        counts.add(new[0])
    return None if len(counts) > 1 else max(counts, default=1)


def _item(before: Model, feed: Arrays, index: int) -> Arrays:
    found = dict(feed)
    for tensor in before.inputs:
        if tensor.shape and 0 < (size := tensor.shape[0]) < len(feed[tensor.name]):
            found[tensor.name] = feed[tensor.name][index * size : (index + 1) * size]
    return found


def _joined(parts: Sequence[np.ndarray], shape: Shape) -> np.ndarray | None:
    """Along the axis that has grown. An output that has not, such as a sum over the batch, cannot be compared."""
    grown = [axis for axis, (old, new) in enumerate(zip(parts[0].shape, shape, strict=False)) if old != new]
    if not grown:
        return parts[0] if len(parts) == 1 else None
    return np.concatenate(parts, grown[0])


def _joined_boxes(parts: Sequence[np.ndarray], shape: Shape) -> np.ndarray | None:
    if len(parts) == 1:
        return parts[0]
    tables = [detected_boxes(part).copy() for part in parts]
    for index, table in enumerate(tables):
        table[:, 0] = index
    rows = np.concatenate([*tables, np.full((1, 7), -1)])
    return np.resize(rows, shape) if np.prod(shape) == parts[0].size * len(parts) else None
