"""Ops that only move values. Most become another view of the same memory."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from irkit.kernels.records import ARENA_SLOT
from irkit.ops.base import Op
from irkit.ops.definitions.blocks import DepthAndSpace, ShuffleChannels
from irkit.ops.definitions.movement import Concat, Pad, Roll, Splitting, Transpose
from irkit.ops.definitions.shapes import Broadcast
from irkit.ops.definitions.slicing import Slicing
from irkit.ops.shape_checks import replaced
from irkit.runtime.graph import Node
from irkit.runtime.native.lower.context import Lowering
from irkit.runtime.native.lower.kernel_sets import MAXIMA
from irkit.runtime.native.lower.resampling import blended
from irkit.runtime.native.lower.table import lowers
from irkit.runtime.native.tile_ops.copies import AppendOp, CopyOp
from irkit.runtime.native.views import View, new_view


@lowers("Reshape", "Squeeze", "Unsqueeze", any_type=True)
def reshape(lowering: Lowering, node: Node, _: Op) -> View:
    return lowering.reshaped(lowering.view(node.inputs[0]), lowering.graph.shape(node))


@lowers("Transpose", any_type=True)
def transpose(lowering: Lowering, node: Node, op: Transpose) -> View:
    return lowering.view(node.inputs[0]).transposed(op.order(*lowering.graph.operands(node)))


@lowers("StridedSlice", "Slice", any_type=True)
def slice_(lowering: Lowering, node: Node, op: Slicing) -> View:
    slices, shape = op.selection(*lowering.graph.operands(node))
    return lowering.reshaped(lowering.view(node.inputs[0]).sliced(slices), shape)


@lowers("Split", "VariadicSplit", any_type=True)
def split(lowering: Lowering, node: Node, op: Splitting) -> list[View]:
    axis, lengths = op.parts(*lowering.graph.operands(node))
    x = lowering.view(node.inputs[0])
    return [x.part(axis, start, length) for start, length in zip(accumulate(lengths, initial=0), lengths, strict=False)]


@lowers("Concat", any_type=True)
def concat(lowering: Lowering, node: Node, op: Concat) -> View | None:
    if len({fact.dtype for fact in lowering.graph.operands(node)}) > 1:
        return None
    parts, axis = [lowering.view(ref) for ref in node.inputs], op.axis % len(lowering.graph.shape(node))
    if (length := lowering.graph.caches.get(node.inputs[0])) is None:
        return joined(lowering, parts, axis)
    cache, new = parts
    lowering.add(AppendOp(inputs=[new], outputs=[cache.part(axis, length, new.shape[axis])], axis=axis, length=length))
    return cache


def joined(lowering: Lowering, parts: Sequence[View], axis: int) -> View:
    """Each part is copied into the whole. Most of these copies are dropped later, by making the part in its place."""
    lead = max(parts, key=lambda view: (view.buffer.slot == ARENA_SLOT, view.size))
    whole = new_view(replaced(lead.shape, axis, sum(part.shape[axis] for part in parts)), lead.order, lead.dtype)
    for part, start in zip(parts, accumulate((part.shape[axis] for part in parts), initial=0), strict=False):
        lowering.copy_into(part, whole.part(axis, start, part.shape[axis]))
    return whole


@lowers("Roll", any_type=True)
def roll(lowering: Lowering, node: Node, op: Roll) -> View:
    x, *operands = lowering.graph.operands(node)
    made = lowering.view(node.inputs[0])
    for axis, shift in op.shifts(x, *operands).items():
        rest = x.shape[axis] - shift
        made = joined(lowering, [made.part(axis, rest, shift), made.part(axis, 0, rest)], axis)
    return made


def _rearranged(lowering: Lowering, node: Node, split: Sequence[int], order: Sequence[int]) -> View:
    view = lowering.reshaped(lowering.view(node.inputs[0]), tuple(split))
    return lowering.reshaped(view.transposed(order), lowering.graph.shape(node))


@lowers("ShuffleChannels", any_type=True)
def shuffle(lowering: Lowering, node: Node, op: ShuffleChannels) -> View:
    shape = lowering.graph.shape(node)
    axis = op.axis % len(shape)
    order = [*range(axis), axis + 1, axis, *range(axis + 2, len(shape) + 1)]
    return _rearranged(lowering, node, (*shape[:axis], op.group, shape[axis] // op.group, *shape[axis + 1 :]), order)


@lowers("SpaceToDepth", "DepthToSpace", any_type=True)
def depth_and_space(lowering: Lowering, node: Node, op: DepthAndSpace) -> View:
    before, after = lowering.graph.facts[node.inputs[0]].shape, lowering.graph.shape(node)
    deep, wide = (after, before) if op.type == "SpaceToDepth" else (before, after)
    split = [*wide[:2], *(each for size in deep[2:] for each in (size, op.block_size))]
    order = op.depth_order(len(deep) - 2)
    if op.type == "SpaceToDepth":
        return _rearranged(lowering, node, split, order)
    return _rearranged(lowering, node, [split[axis] for axis in order], np.argsort(order).tolist())


@lowers("Broadcast", any_type=True)
def broadcast(lowering: Lowering, node: Node, op: Broadcast) -> View | None:
    facts, shape = lowering.graph.operands(node), lowering.graph.shape(node)
    if not all(each.has_value for each in facts[1:]):
        return None
    aligned = op.aligned(facts[0], len(shape), *facts[2:])
    return lowering.reshaped(lowering.view(node.inputs[0]), aligned).with_rank(len(shape)).broadcast(shape)


@lowers("Tile", any_type=True)
def tile(lowering: Lowering, node: Node, _: Op) -> View:
    x, shape = lowering.view(node.inputs[0]), lowering.graph.shape(node)
    sizes = (1,) * (len(shape) - x.rank) + x.shape
    spread = lowering.reshaped(x, tuple(each for size in sizes for each in (1, size)))
    repeated = spread.broadcast(
        tuple(each for size, total in zip(sizes, shape, strict=True) for each in (total // size, size))
    )
    return lowering.reshaped(repeated, shape)


@lowers("Pad", uses=MAXIMA)
def pad(lowering: Lowering, node: Node, op: Pad) -> View | None:
    facts, x, shape = lowering.graph.operands(node), lowering.view(node.inputs[0]), lowering.graph.shape(node)
    befores, afters = op.pads(*facts[:3])
    if op.mode != "constant":
        edges = enumerate(zip(x.shape, befores, afters, strict=True))
        sources = {axis: op.sources(np.arange(-a, size + b), size) for axis, (size, a, b) in edges if a or b}
        return blended(lowering, x, {axis: (each[:, None], None) for axis, each in sources.items()}, "pad")
    if any(each.value.any() for each in facts[3:]):
        return None
    return lowering.add(CopyOp(inputs=[x], outputs=[new_view(shape, x.order)], shift=befores))
