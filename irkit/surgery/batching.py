"""Verifies a reshape: a batch must give what its items give one by one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from irkit.analysis.traits import traits_of
from irkit.errors import ModelError
from irkit.ir.bounds import Dimension
from irkit.ir.graph import all_layers
from irkit.ir.model import Model, Ref, Shape
from irkit.ops.definitions.random import Random
from irkit.ops.shape_checks import agree
from irkit.verify.differences import worst
from irkit.verify.proof import Arrays, Verification, compare_outputs, inputs_for, run_model
from irkit.verify.rows import detected_boxes
from irkit.verify.structure import Structure
from irkit.verify.tolerances import EXACT


def verify_reshape(
    before: Model, after: Model, inputs: Arrays | None = None, *, tolerance: float = EXACT
) -> Verification:
    """`inputs` are for `after`. At another size the numbers must change, so there it is only shown to run."""
    feed = inputs_for(after, inputs)
    actual = run_model(after, feed)
    count = _batch_growth(before, {name: array.shape for name, array in feed.items()})
    if count is None:
        return Verification.skipped(
            "The model runs at the new size. The original has no output of that size to compare."
        )
    if count > 1 and any(issubclass(traits_of(*each), Random) for each in all_layers(before)):
        return Verification.skipped("The model runs at the new size. It draws random numbers, so none were compared.")
    before = _unbounded(before)
    feeds = [_item(before, feed, index) for index in range(count)]
    try:
        items = [run_model(before, each) for each in feeds]
    except ModelError as error:
        return Verification.skipped(f"The repaired model runs. The original does not, so nothing was compared: {error}")
    shares = {
        tensor.name: parts
        for tensor in before.outputs
        if (parts := _shares(before, tensor.ref, actual[tensor.name], [item[tensor.name] for item in items]))
    }
    found = [
        compare_outputs(before, shares, item, {name: parts[index] for name, parts in shares.items()}, tolerance, fed)
        for index, (item, fed) in enumerate(zip(items, feeds, strict=True))
    ]
    by_output = zip(*(each.differences for each in found), strict=True)
    merged = tuple(replace(worst(items), near_ties=sum(each.near_ties for each in items)) for items in by_output)
    if found[0].ok and not all(each.ok for each in found):
        remark = "The first item of the batch is right, so the model was probably exported for one item only."
        return replace(found[0], differences=merged, remark=remark)
    return replace(found[0], differences=merged)


def _unbounded(model: Model) -> Model:
    """Its layers compute the same beyond the old bounds."""
    made = model.copy()
    for tensor in made.inputs:
        made.layer(tensor.ref.layer).state_bounds(tuple(map(Dimension.of, tensor.shape)))
    return made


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


def _shares(before: Model, ref: Ref, whole: np.ndarray, items: Sequence[np.ndarray]) -> list[np.ndarray] | None:
    """Each item's part of a batch's output. One that has not grown, such as a sum over the batch, has no parts."""
    if len(items) == 1:
        return [whole]
    if Structure(before).holds_detections(ref):
        has_room = whole.size == items[0].size * len(items)
        return [_boxes_of(whole, index, item.shape) for index, item in enumerate(items)] if has_room else None
    grown = [axis for axis, (old, new) in enumerate(zip(items[0].shape, whole.shape, strict=False)) if old != new]
    if not grown or traits_of(before, before.layer(ref.layer)).numbers_batch_items:
        return None
    return np.split(whole, np.cumsum([item.shape[grown[0]] for item in items[:-1]]), grown[0])


def _boxes_of(whole: np.ndarray, image: int, shape: Shape) -> np.ndarray:
    """As a run on that image alone would list them."""
    boxes = detected_boxes(whole)
    own = boxes[boxes[:, 0] == image]
    own[:, 0] = 0
    return np.resize(np.concatenate([own, np.full((1, 7), -1, own.dtype)]), shape)
