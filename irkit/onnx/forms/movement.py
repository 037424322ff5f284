"""Ops that join, split, slice, pad and reorder tensors."""

import math

import numpy as np

from irkit.onnx.forms.elementwise import widened
from irkit.onnx.forms.shapes import along
from irkit.onnx.graph import LAST, Operand, Value
from irkit.onnx.translation import form
from irkit.ops.base import Op, Undetermined
from irkit.ops.definitions import blocks, movement, slicing
from irkit.ops.shape_checks import integer, integers, normal_axes, normal_axis, size_of, static_shape


@form("Transpose")
def transpose(op: movement.Transpose, x: Operand, order: Operand) -> Value:
    return x.transpose(*op.order(x, order))


@form("Concat")
def concat(op: movement.Concat, *parts: Operand) -> Value:
    return parts[0].graph.concat(parts, op.axis)


@form("Split")
def split(op: movement.Split, x: Operand, axis: Operand) -> list[Value]:
    return x.graph.node("Split", [x], [x.type] * op.count, axis=op.parts(x, axis)[0], num_outputs=op.count)


@form("VariadicSplit")
def variadic_split(op: Op, x: Operand, axis: Operand, lengths: Operand) -> list[Value]:
    chosen, given = normal_axis(integer(axis, "axis"), x.rank), x.graph.vector(lengths)
    rest = x.size(chosen) - given.maximum(0).reduce("Sum", [0])
    count = math.prod(static_shape(lengths))
    return x.graph.node("Split", [x, given.where(given >= 0, rest)], [x.type] * count, axis=chosen)


@form("Tile")
def tile(op: Op, x: Operand, repeats: Operand) -> Value:
    count = math.prod(static_shape(repeats))
    counts = x.graph.vector([1] * (x.rank - count), repeats).maximum(0)
    return x.unsqueeze(*range(count - x.rank)).then("Tile", counts)


@form("Pad")
def pad(op: movement.Pad, x: Operand, begin: Operand, end: Operand, fill: Operand | None = None) -> Value:
    pads = x.graph.vector(begin, end)
    if op.mode == "constant":
        return widened(x).pad(pads, 0 if fill is None else fill.reshape())
    known = pads.constant() if pads.constant else None
    if op.mode != "symmetric" and known is not None and known.min(initial=0) >= 0:
        return widened(x).then("Pad", pads, mode=op.mode)
    found: Value = x
    for axis in range(x.rank):  # ONNX has no symmetric mode, and crops before it mirrors
        if known is None or known[axis] or known[x.rank + axis]:
            size, before, after = x.size(axis), pads.take(axis), pads.take(x.rank + axis)
            found = found.take(_mirrored(x.graph.arange(size + before + after) - before, size, op.mode), axis)
    return found


def _mirrored(places: Value, size: Value, mode: str) -> Value:
    if mode == "edge":
        return places.clip(0, size - 1)
    repeat = int(mode == "symmetric")
    return (-repeat - places).where(places < 0, places.where(places < size, size * 2 + (repeat - 2) - places))


@form("Roll")
def roll(op: Op, x: Operand, shift: Operand, axes: Operand) -> Value:
    found: Value = x
    for place, axis in enumerate(normal_axis(axis, x.rank) for axis in integers(axes, "axes")):
        amount = shift.reshape(-1).take(0 if size_of(shift.shape) == 1 else place)
        found = found.take((x.graph.arange(x.size(axis)) - amount) % x.size(axis), axis)
    return found


def flipped(x: Value, *axes: int) -> Value:
    return x.slice(axes, [-1] * len(axes), [-LAST] * len(axes), [-1] * len(axes)) if axes else x


@form("Reverse")
def reverse(op: movement.Reverse, x: Operand, axes: Operand) -> Value:
    return flipped(x, *op.axes(x, axes))


@form("ReverseSequence")
def reverse_sequence(op: movement.ReverseSequence, x: Operand, lengths: Operand) -> Value:
    batch, time = normal_axes((op.batch_axis, op.seq_axis), x.rank)
    ends, times = along(lengths.cast(np.int64), batch, x.rank), along(x.graph.arange(x.size(time)), time, x.rank)
    return x.take_along((ends - 1 - times).where(times < ends, times).expand(x.sizes()), time)


@form("Slice")
def slice_(op: Op, x: Value, start: Operand, stop: Operand, step: Operand, axes: Operand | None = None) -> Value:
    return x.slice(range(math.prod(static_shape(start))) if axes is None else axes, start, stop, step)


@form("SliceScatter")
def slice_scatter(op: Op, x: Operand, updates: Operand, *bounds: Operand) -> Value:
    places = x.graph.arange(x.then("Size", dtype=np.int64)).reshape(x.sizes())
    chosen = slice_(op, places, *bounds).reshape(-1)
    return x.reshape(-1).then("ScatterElements", chosen, x.like(updates).reshape(-1)).reshape(x.sizes())


@form("StridedSlice")
def strided_slice(
    op: slicing.StridedSlice, x: Operand, begin: Operand, end: Operand, strides: Operand | None = None
) -> Value:
    count = math.prod(static_shape(begin))
    steps = [1] * count if strides is None else integers(strides, "strides", count)
    spare = x.rank - len(set(range(count)) - op.new_axes - op.ellipsis)
    bounds: list[tuple[Value | int, ...]] = []
    shrunk: list[int] = []
    added: list[int] = []
    axis = 0
    for place, step in enumerate(steps):
        if place in op.ellipsis:
            axis += spare
        elif place in op.new_axes:
            added.append(axis - len(shrunk) + len(added))
        else:
            start = (0 if step > 0 or place in op.shrunk else -1) if place in op.open_begin else begin.take(place)
            if place in op.shrunk:
                after = x.graph.value(start, np.int64) + 1
                bounds.append((axis, start, after.where(~after.equals(0), LAST), 1))
                shrunk.append(axis)
            else:
                bounds.append(
                    (axis, start, (LAST if step > 0 else -LAST) if place in op.open_end else end.take(place), step)
                )
            axis += 1
    found = x.slice(*(x.graph.vector(*column) for column in zip(*bounds, strict=True))) if bounds else x
    return found.squeeze(*shrunk).unsqueeze(*added)


@form("ShuffleChannels")
def shuffle_channels(op: blocks.ShuffleChannels, x: Operand) -> Value:
    axis = normal_axis(op.axis, x.rank)
    return x.take(x.graph.arange(x.size(axis)).reshape(op.group, -1).transpose(1, 0).reshape(-1), axis)


@form("SpaceToDepth")
def space_to_depth(op: blocks.SpaceToDepth, x: Operand) -> Value:
    space = [x.size(axis) / op.block_size for axis in range(2, x.rank)]
    wide = x.reshape(0, 0, *(part for size in space for part in (size, op.block_size)))
    return wide.transpose(*op.depth_order(len(space))).reshape(0, -1, *space)


@form("DepthToSpace")
def depth_to_space(op: blocks.DepthToSpace, x: Operand) -> Value:
    space, order = [x.size(axis) for axis in range(2, x.rank)], op.depth_order(x.rank - 2)
    wide = [x.size(0), -1, *(part for size in space for part in (size, op.block_size))]
    deep = x.reshape(*(wide[axis] for axis in order))
    return deep.transpose(*np.argsort(order)).reshape(0, 0, *(size * op.block_size for size in space))


def _block_sizes(blocks: Operand) -> list[Value]:
    if blocks.shape[0] < 0:
        raise Undetermined
    return [blocks.cast(np.int64).take(axis) for axis in range(1, blocks.shape[0])]


@form("SpaceToBatch")
def space_to_batch(op: blocks.SpaceToBatch, x: Operand, block: Operand, begin: Operand, end: Operand) -> Value:
    factors, padded = _block_sizes(block), widened(x).pad(x.graph.vector(begin, end))
    space = [padded.size(axis) / factor for axis, factor in enumerate(factors, 1)]
    wide = padded.reshape(0, *(part for pair in zip(space, factors, strict=True) for part in pair))
    return wide.transpose(*op.batch_order(len(space))).reshape(-1, *space)


@form("BatchToSpace")
def batch_to_space(op: blocks.BatchToSpace, x: Operand, block: Operand, begin: Operand, end: Operand) -> Value:
    factors = _block_sizes(block)
    moved = x.reshape(*factors, -1, x.sizes(1)).transpose(*np.argsort(op.batch_order(len(factors))))
    whole = moved.reshape(0, *(x.size(axis) * factor for axis, factor in enumerate(factors, 1)))
    return widened(whole).pad(-x.graph.vector(begin, end))
