"""Ops that only move values. Most become another view of the same memory."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from irkit.kernels.records import ARENA_SLOT
from irkit.runtime.graph import Node
from irkit.runtime.native.lower.context import Lowering, rule
from irkit.runtime.native.lower.kernel_sets import MAXIMA
from irkit.runtime.native.lower.resampling import blended
from irkit.runtime.native.tile_ops.copies import CopyOp
from irkit.runtime.native.views import View, new_view


@rule("Reshape", "Squeeze", "Unsqueeze", any_type=True)
def reshape(lowering: Lowering, node: Node, _: Any) -> View:
    return lowering.reshaped(lowering.view(node.inputs[0]), lowering.shape(node))


@rule("Transpose", any_type=True)
def transpose(lowering: Lowering, node: Node, op: Any) -> View:
    return lowering.view(node.inputs[0]).transposed(op.order(*lowering.operands(node)))


@rule("StridedSlice", "Slice", any_type=True)
def slice_(lowering: Lowering, node: Node, op: Any) -> View:
    slices, shape = op.selection(*lowering.operands(node))
    return lowering.reshaped(lowering.view(node.inputs[0]).sliced(slices), shape)


@rule("Split", "VariadicSplit", any_type=True)
def split(lowering: Lowering, node: Node, op: Any) -> list[View]:
    axis, lengths = op.parts(*lowering.operands(node))
    x = lowering.view(node.inputs[0])
    return [x.part(axis, start, length) for start, length in zip(accumulate(lengths, initial=0), lengths, strict=False)]


@rule("Concat")
def concat(lowering: Lowering, node: Node, op: Any) -> View:
    return joined(lowering, [lowering.view(ref) for ref in node.inputs], op.axis % len(lowering.shape(node)))


def joined(lowering: Lowering, parts: Sequence[View], axis: int) -> View:
    """Where it can, each part is made in its place in the whole, and so is never copied."""
    lead = max(parts, key=lambda view: (not view.buffer.is_input and bool(view.makers), view.size))
    whole = new_view((*lead.shape[:axis], sum(part.shape[axis] for part in parts), *lead.shape[axis + 1 :]), lead.order)
    lowering.made.append(whole)
    start = 0
    for part in parts:
        if not can_move(part, whole):
            place = new_view(part.shape, whole.order)
            place.strides = whole.strides  # the copy must be planned for where it will lie
            part = lowering.copy_into(part, place)
        part.move_to(whole.buffer, whole.strides, start * whole.strides[axis])
        whole.members.append((part, axis, start))
        whole.makers += part.makers
        start += part.shape[axis]
    whole.is_private = False  # views of its members would keep the old buffer if it moved
    return whole


def can_move(view: View, home: View) -> bool:
    """Kernels were chosen for the view's innermost axis, and for those of its members."""
    if not view.is_private or view.buffer.slot != ARENA_SLOT:
        return False
    pending = [view]
    while pending:
        each = pending.pop()
        if each.size > 1 and home.strides[each.order[-1]] != each.strides[each.order[-1]]:
            return False
        pending += [member for member, _, _ in each.members]
    return True


def _rearranged(lowering: Lowering, node: Node, split: Sequence[int], order: Sequence[int]) -> View:
    view = lowering.reshaped(lowering.view(node.inputs[0]), tuple(split))
    return lowering.reshaped(view.transposed(order), lowering.shape(node))


@rule("ShuffleChannels", any_type=True)
def shuffle(lowering: Lowering, node: Node, op: Any) -> View:
    shape = lowering.shape(node)
    axis = op.axis % len(shape)
    order = [*range(axis), axis + 1, axis, *range(axis + 2, len(shape) + 1)]
    return _rearranged(lowering, node, (*shape[:axis], op.group, shape[axis] // op.group, *shape[axis + 1 :]), order)


@rule("SpaceToDepth", "DepthToSpace", any_type=True)
def depth_and_space(lowering: Lowering, node: Node, op: Any) -> View:
    before, after = lowering.facts[node.inputs[0]].shape, lowering.shape(node)
    deep, wide = (after, before) if op.type == "SpaceToDepth" else (before, after)
    split = [*wide[:2], *(each for size in deep[2:] for each in (size, op.block_size))]
    order = op.depth_order(len(deep) - 2)
    if op.type == "SpaceToDepth":
        return _rearranged(lowering, node, split, order)
    return _rearranged(lowering, node, [split[axis] for axis in order], np.argsort(order).tolist())


@rule("Broadcast", any_type=True)
def broadcast(lowering: Lowering, node: Node, op: Any) -> View | None:
    facts, shape = lowering.operands(node), lowering.shape(node)
    if not all(each.has_value for each in facts[1:]):
        return None
    aligned = op.aligned(facts[0], len(shape), *facts[2:])
    x = lowering.reshaped(lowering.view(node.inputs[0]), (1,) * (len(shape) - len(aligned)) + aligned)
    return x.broadcast(shape)


@rule("Tile", any_type=True)
def tile(lowering: Lowering, node: Node, _: Any) -> View:
    x, shape = lowering.view(node.inputs[0]), lowering.shape(node)
    sizes = (1,) * (len(shape) - x.rank) + x.shape
    spread = lowering.reshaped(x, tuple(each for size in sizes for each in (1, size)))
    repeated = spread.broadcast(
        tuple(each for size, total in zip(sizes, shape, strict=True) for each in (total // size, size))
    )
    return lowering.reshaped(repeated, shape)


@rule("Pad", uses=MAXIMA)
def pad(lowering: Lowering, node: Node, op: Any) -> View | None:
    facts, x, shape = lowering.operands(node), lowering.view(node.inputs[0]), lowering.shape(node)
    befores, afters = op.pads(*facts[:3])
    if op.mode != "constant":
        edges = enumerate(zip(x.shape, befores, afters, strict=True))
        sources = {axis: op.sources(np.arange(-a, size + b), size) for axis, (size, a, b) in edges if a or b}
        return blended(lowering, x, {axis: (each[:, None], None) for axis, each in sources.items()}, "pad")
    if any(each.value.any() for each in facts[3:]):
        return None
    return lowering.add(CopyOp(inputs=[x], output=new_view(shape, x.order), shift=befores))
