"""`x[1:3, ::2] = y`, which exporters write as a scatter with an index for every element."""

import math
from collections.abc import Mapping

import numpy as np

from irkit.ir.model import Ref, Shape
from irkit.ops.base import Fact, Op
from irkit.ops.reference import run_op
from irkit.rewrite.modern.movement import as_gather
from irkit.rewrite.patch import Patch, only_if
from irkit.rewrite.table import equivalent

_SCATTERS = ("ScatterUpdate", "ScatterNDUpdate", "ScatterElementsUpdate", "SliceScatter")


@equivalent(*_SCATTERS)
def slice_assignment(g: Patch, op: Op, x: Ref, *operands: Ref) -> Ref:
    """Running the op on place numbers shows whether the updates fill a box: some places along each axis."""
    _only_copies(op)
    [updates] = [ref for position, ref in enumerate(operands, 1) if position not in op.index_operands]
    shape, count = g.static_shape(x), math.prod(g.static_shape(updates))
    numbers = np.arange(1, count + 1, dtype=np.int32).reshape(g.shape(updates))
    values = [g.fact(ref).value if at in op.index_operands else numbers for at, ref in enumerate(operands, 1)]
    written = run_op(op, [np.zeros(shape, np.int32), *values])[0]
    only_if(shape and count and np.array_equal(written[written > 0], numbers.ravel()))
    boxes = {each: _box(written.reshape(each)) for each in _views(g, op, x)}
    boxes = {each: box for each, box in boxes.items() if math.prod(map(len, box)) == count}
    only_if(boxes)
    view = min(boxes, key=sum)  # the one that needs the fewest indices
    partial = {axis: places for axis, places in enumerate(boxes[view]) if len(places) < view[axis]}
    updates = g.reshape(updates, [len(places) for places in boxes[view]])
    return g.reshape(_assigned(g, x, view, partial, updates), shape)


@equivalent(*_SCATTERS)
def scatter_as_gather(g: Patch, op: Op, *inputs: Ref) -> Ref:
    """The last resort, since it stores an index for every element."""
    _only_copies(op)
    return as_gather(g, op, *inputs)


def _only_copies(op: Op) -> None:
    only_if(op.layer.attributes.text("reduction", "none").lower() in ("none", "copy"))


def _views(g: Patch, op: Op, x: Ref) -> list[Shape]:
    """PyTorch's exporter flattens the tensor around the scatter, so the box may show only in a neighbour's shape."""
    readers = [reader for reader, _ in g.readers[Ref(op.layer.id)] if reader.outputs]
    near = [x, *g.model.layer(x.layer).sources[:1], *(Ref(reader.id) for reader in readers)]
    shapes = [g.shape(ref) for ref in near if g.fact(ref).is_static]
    return [each for each in shapes if each and math.prod(each) == math.prod(g.shape(x))]


def _box(written: np.ndarray) -> list[np.ndarray]:
    """Along each axis, the places at which anything is written."""
    axes = range(written.ndim)
    return [np.flatnonzero(written.any(axis=tuple(other for other in axes if other != axis))) for axis in axes]


def _assigned(g: Patch, x: Ref, shape: Shape, box: Mapping[int, np.ndarray], updates: Ref) -> Ref:
    """`box` holds only the axes that the updates do not fill."""
    if not box:
        return updates
    axis = min(box)
    places, size, inner = box[axis], shape[axis], {each: box[each] for each in box if each != axis}

    def taken(chosen: np.ndarray) -> Ref:
        return _taken(g, x, shape, chosen, axis)

    if inner:
        part = taken(places)
        updates = _assigned(g, part, g.shape(part), inner, updates)
    if _is_run(places):
        sides = np.arange(places[0]), np.arange(places[-1] + 1, size)
        head, tail = ([taken(side)] if len(side) else [] for side in sides)
        return g.concat([*head, updates, *tail], axis)
    order = np.arange(size)
    order[places] = size + np.arange(len(places))
    return g.gather(g.concat([taken(np.arange(size)), updates], axis), order, axis)


def _is_run(places: np.ndarray) -> bool:
    return bool(places[-1] - places[0] + 1 == len(places))


def _taken(g: Patch, x: Ref, shape: Shape, places: np.ndarray, axis: int) -> Ref:
    """A part of a tensor that is filled with one value, such as a new cost volume, is not stored in the file."""
    fact = g.fact(x)
    if fact.has_value and (fact.value == (fill := fact.value.flat[0])).all():
        sizes = [*shape[:axis], len(places), *shape[axis + 1 :]]
        made = g.add("Broadcast", g.const(fill, fact.dtype), sizes, mode="numpy", output=Fact(sizes, fact.dtype))
        g.facts[made] = Fact(sizes, fact.dtype, np.broadcast_to(fill, sizes))
        return made
    x = g.reshape(x, shape)
    return g.slice(x, axis, int(places[0]), int(places[-1]) + 1) if _is_run(places) else g.gather(x, places, axis)
