"""Ops that read or change a shape, and those that make a tensor from sizes."""

import numpy as np

from irkit.onnx.graph import Operand, Value
from irkit.onnx.translation import form
from irkit.ops.base import Op
from irkit.ops.definitions import shapes
from irkit.ops.shape_checks import axis_set, integers, normal_axes, normal_axis


def along(vector: Value, axis: int, rank: int) -> Value:
    """A vector, shaped to broadcast along one axis."""
    return vector.unsqueeze(*range(1, rank - axis))


@form("ShapeOf")
def shape_of(op: Op, x: Operand) -> Value:
    return x.sizes()


@form("Reshape")
def reshape(op: shapes.Reshape, x: Operand, target: Operand) -> Value:
    if x.is_static and target.has_value:
        shape = op.output_shape(x, target)
        return x.then("Reshape", x.graph.vector(shape), allowzero=True if 0 in shape else None)
    return x.then("Reshape", x.graph.vector(target), allowzero=None if op.special_zero else True)


@form("Squeeze")
def squeeze(op: shapes.Squeeze, x: Operand, axes: Operand | None = None) -> Value:
    if axes is None or axes.shape == (0,):
        return x.then("Squeeze")
    if not axes.has_value:
        return x.then("Squeeze", x.graph.vector(axes))
    op.output_shape(x, axes)  # refuses an axis that may or may not go
    return x.squeeze(*(axis for axis in axis_set(axes, max(x.rank, 1)) if x.rank and x.shape[axis] in (1, -1)))


@form("Unsqueeze")
def unsqueeze(op: Op, x: Operand, axes: Operand) -> Value:
    if axes.has_value:
        return x.unsqueeze(*sorted(set(integers(axes, "axes"))))
    return x.then("Unsqueeze", x.graph.vector(axes))


@form("Broadcast")
def broadcast(op: shapes.Broadcast, x: Operand, target: Operand, mapping: Operand | None = None) -> Value:
    rank = target.shape[0] if target.rank else 1
    if op.mode == "explicit" and mapping is not None:
        kept = normal_axes(integers(mapping, "axes mapping")[: x.rank], rank)
        return x.unsqueeze(*(axis for axis in range(rank) if axis not in kept)).expand(target)
    trailing = rank - op.axis - x.rank if op.mode == "pdpd" and op.axis >= 0 else 0
    return x.unsqueeze(*range(x.rank, x.rank + trailing)).expand(target)


@form("Range")
def range_(op: shapes.Range, start: Operand, stop: Operand, step: Operand) -> Value:
    dtype = np.float32 if (op.dtype or start.dtype).kind == "f" else np.int64
    first, end, gap = (each.cast(dtype).reshape() for each in (start, stop, step))
    return first.then("Range", end, gap)


@form("Eye")
def eye(op: Op, rows: Operand, columns: Operand, diagonal: Operand, batch: Operand | None = None) -> Value:
    row, column = (rows.graph.arange(each.reshape()) for each in (rows, columns))
    found = (row.unsqueeze(1) + diagonal.reshape()).equals(column)
    return found if batch is None else found.expand(batch, 1, 1)


@form("OneHot")
def one_hot(op: shapes.OneHot, indices: Operand, depth: Operand, on: Operand, off: Operand) -> Value:
    axis, count = normal_axis(op.axis, indices.rank + 1), depth.reshape()
    chosen = indices.cast(np.int64).unsqueeze(axis)
    if op.counts_from_end:
        chosen = chosen.where(chosen >= 0, chosen + count)
    return on.reshape().where(chosen.equals(along(on.graph.arange(count), axis, indices.rank + 1)), off.reshape())
