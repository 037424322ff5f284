"""Softmax, normalisation and argmax."""

import math
from collections.abc import Sequence

from irkit.kernels.processor import processor
from irkit.ops.definitions.activations import SoftMax
from irkit.ops.definitions.normalization import MVN, GroupNormalization, NormalizeL2
from irkit.ops.definitions.sorting import TopK
from irkit.runtime.graph import Node
from irkit.runtime.native.lower.context import Lowering
from irkit.runtime.native.lower.kernel_sets import lines, maps
from irkit.runtime.native.lower.table import lowers
from irkit.runtime.native.tile_ops.lines import LineOp
from irkit.runtime.native.views import View, new_view

_SHORT_LINE = 4
"""In vectors. Shorter lines are laid side by side, since combining lanes would cost more than the op."""
_LARGEST_EXACT_INDEX = 2**24


def along_axis(lowering: Lowering, operation: str, x: View, axis: int, first: float = 0.0, second: float = 0.0) -> View:
    others = [each for each in x.order if each != axis and x.shape[each] > 1]
    run_axis: int | None = x.order[-1]
    if run_axis == axis or not others:
        is_short = (
            x.shape[axis] < _SHORT_LINE * processor().lanes and others and x.shape[others[-1]] >= processor().lanes
        )
        run_axis = axis if operation != "argmax" and not is_short else others[-1] if others else None
    if run_axis is not None:
        x = lowering.contiguous(x, run_axis)
    keeps = operation in ("softmax", "normalise")
    output = new_view([size if keeps or each != axis else 1 for each, size in enumerate(x.shape)], x.order)
    return lowering.add(
        LineOp(
            inputs=[x], outputs=[output], operation=operation, axis=axis, run_axis=run_axis, first=first, second=second
        )
    )


@lowers("SoftMax", uses=lines("softmax"))
def softmax(lowering: Lowering, node: Node, op: SoftMax) -> View:
    x = lowering.view(node.inputs[0])
    return along_axis(lowering, "softmax", x, op.axis % x.rank, -math.inf)


def _normalised(lowering: Lowering, x: View, axes: Sequence[int], inside: float, outside: float) -> View:
    """Over neighbouring axes, which are merged into one."""
    merged = (*x.shape[: axes[0]], math.prod(x.shape[axis] for axis in axes), *x.shape[axes[-1] + 1 :])
    made = along_axis(lowering, "normalise", lowering.reshaped(x, merged), axes[0], inside, outside)
    return lowering.reshaped(made, x.shape)


@lowers("MVN", uses=lines("normalise"))
def mean_and_variance(lowering: Lowering, node: Node, op: MVN) -> View | None:
    facts = lowering.graph.operands(node)
    if not op.normalize_variance or not all(each.has_value for each in facts[1:]):
        return None
    axes = op.axes(*facts)
    if not axes or axes[-1] - axes[0] >= len(axes):
        return None
    inside, outside = (op.eps, 0.0) if op.eps_inside else (0.0, op.eps)
    return _normalised(lowering, lowering.view(node.inputs[0]), axes, inside, outside)


@lowers("GroupNormalization", uses=lines("normalise") + maps("affine"))
def group_norm(lowering: Lowering, node: Node, op: GroupNormalization) -> View | None:
    x, scale, bias = lowering.view(node.inputs[0]), *map(lowering.value, node.inputs[1:])
    if scale is None or bias is None:
        return None
    groups = lowering.reshaped(x, (x.shape[0], op.groups, x.size // x.shape[0] // op.groups))
    normal = lowering.reshaped(_normalised(lowering, groups, [2], op.epsilon, 0.0), x.shape)
    return lowering.map("affine", normal, *(each.reshape(1, -1, *[1] * (x.rank - 2)) for each in (scale, bias)))


@lowers("NormalizeL2", uses=lines("sum") + maps("multiply", "add", "maximum", "divide", "sqrt"))
def unit_length(lowering: Lowering, node: Node, op: NormalizeL2) -> View | None:
    facts = lowering.graph.operands(node)
    if not facts[1].has_value or not (axes := op.axes(*facts)):
        return None
    x = lowering.view(node.inputs[0])
    total = lowering.map("multiply", x, x)
    for axis in axes:
        total = along_axis(lowering, "sum", total, axis, 1.0)
    guarded = lowering.map("add" if op.eps_mode == "add" else "maximum", total, op.eps)
    return lowering.map("divide", x, lowering.map("sqrt", guarded))


@lowers("TopK", uses=lines("argmax")[:1] + lines("max"))
def best_one(lowering: Lowering, node: Node, op: TopK) -> list[View] | None:
    x = lowering.view(node.inputs[0])
    axis = op.axis % x.rank
    if lowering.graph.shape(node)[axis] != 1 or op.mode != "max" or x.shape[axis] > _LARGEST_EXACT_INDEX:
        return None
    positions = along_axis(lowering, "argmax", x, axis)
    indices = lowering.copy_into(positions, new_view(positions.shape, positions.order, op.index_type))
    lowering.as_floats[indices] = positions
    return [along_axis(lowering, "max", x, axis), indices]
