"""Resizing, sampling, pooling and reductions. All but sampling are separable, and take one pass for each axis."""

from collections.abc import Mapping

import numpy as np

from irkit.kernels import records
from irkit.kernels.records import FLOAT
from irkit.ops.definitions.activations import SoftMax
from irkit.ops.definitions.casting import Convert
from irkit.ops.definitions.gathering import Gather
from irkit.ops.definitions.interpolate import Interpolate
from irkit.ops.definitions.normalization import LRN
from irkit.ops.definitions.pooling import AdaptiveAvgPool, AvgPool, Pool
from irkit.ops.definitions.reductions import Reduction
from irkit.ops.definitions.sampling import GridSample
from irkit.ops.definitions.sorting import TopK
from irkit.ops.shape_checks import require_room
from irkit.runtime.graph import Node
from irkit.runtime.native.graph.nodes import MapNode
from irkit.runtime.native.lower.context import Lowering
from irkit.runtime.native.lower.kernel_sets import MAXIMA, SUMS, lines, maps
from irkit.runtime.native.lower.lines import along_axis
from irkit.runtime.native.lower.table import lowers
from irkit.runtime.native.lower.widening import look_up, widening_kernels
from irkit.runtime.native.tile_ops.blends import BlendOp
from irkit.runtime.native.tile_ops.sampling import SampleOp
from irkit.runtime.native.views import View, channels_last, new_view

Table = tuple[np.ndarray, np.ndarray | None]
"""The indices of each output place's taps, and their weights; without weights, the largest tap is taken."""
_FEWEST_CHANNELS = 4
_LONG_ROW = 32
_MOST_TAPS = 1024
"""A longer sum is done in blocks, to keep its precision."""
_LARGEST_TABLE = 1 << 24


def blended(lowering: Lowering, x: View, tables: Mapping[int, Table], name: str, row_major: bool = False) -> View:
    """`row_major` asks for that layout, where it is cheaper to change to it before the tensor has grown."""
    if x.rank > 2 and x.order[-1] in tables and 1 not in tables and x.shape[1] >= _FEWEST_CHANNELS:
        x = lowering.contiguous(x, 1)
    x = lowering.contiguous(x, x.order[-1])
    # The inner axes make short runs, so they are done while the map is at its smallest.
    shrinking = [axis for axis in x.order if axis in tables and len(tables[axis][0]) <= x.shape[axis]]
    growing = [axis for axis in reversed(x.order) if axis in tables and axis not in shrinking]
    for axis in shrinking + growing:
        indices, weights = tables[axis]
        if (
            row_major
            and [axis] == growing[-1:]
            and axis < x.rank - 1
            and x.shape[-1] >= _LONG_ROW
            and not x.is_contiguous_along(x.rank - 1)
        ):
            x = lowering.copied(x)
        is_same = indices.shape == (x.shape[axis], 1) and (indices[:, 0] == np.arange(len(indices))).all()
        if not (is_same and (weights is None or (weights == 1).all())):
            shape = (*x.shape[:axis], len(indices), *x.shape[axis + 1 :])
            require_room(shape, FLOAT, "Its partly resampled input")
            x = lowering.add(
                BlendOp(
                    inputs=[x],
                    outputs=[new_view(shape, x.order)],
                    axis=axis,
                    indices=indices,
                    weights=weights,
                    name=name,
                )
            )
    return x


def _leads_to_output(lowering: Lowering, node: Node) -> bool:
    """Whether only ops that take any layout lie between the node and an output, or an op across its channels."""
    ref, graph = node.outputs[0], lowering.graph
    while graph.readers[ref]:
        later = graph.readers[ref][0]
        if isinstance(later.op, (SoftMax, TopK)):
            return graph.shape(node)[1 % len(graph.shape(node))] < _LONG_ROW
        if len(later.inputs) > 1 or not (isinstance(later, MapNode) or isinstance(later.op, Convert)):
            return False
        ref = later.outputs[0]
    return True


@lowers("Interpolate", uses=SUMS)
def interpolate(lowering: Lowering, node: Node, op: Interpolate) -> View | None:
    facts = lowering.graph.operands(node)
    return blended(lowering, lowering.view(node.inputs[0]), op.taps(*facts), "resize", _leads_to_output(lowering, node))


@lowers("GridSample", uses=[(records.Sample, None)])
def grid_sample(lowering: Lowering, node: Node, op: GridSample) -> View | None:
    if op.mode != "bilinear" or op.padding_mode == "reflection" or lowering.graph.operands(node)[1].dtype != FLOAT:
        return None
    x, grid = map(lowering.view, node.inputs)
    return lowering.add(
        SampleOp(
            inputs=[lowering.contiguous(x, 1), grid],
            outputs=[new_view(lowering.graph.shape(node), channels_last(x.rank))],
            aligns_corners=op.align_corners,
            repeats_border=op.padding_mode == "border",
        )
    )


def _window_sums(places: np.ndarray, inside: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A tap outside its window reads one inside again. That changes no maximum, and in a sum they share a weight."""
    spare = np.take_along_axis(places, inside.argmax(1)[:, None], 1)
    indices = np.where(inside, places, spare)[:, inside.any(0)]
    repeats = indices == spare
    return indices, np.where(repeats, 1 / repeats.sum(1, keepdims=True), 1)


@lowers("MaxPool", uses=MAXIMA)
@lowers("AvgPool", uses=SUMS)
def pool(lowering: Lowering, node: Node, op: Pool) -> list[View] | None:
    x = lowering.view(node.inputs[0])
    geometry = op.geometry(*lowering.graph.operands(node))
    if any(lowering.graph.readers[ref] or ref in lowering.graph.outputs for ref in node.outputs[1:]):
        return None
    divisors = op.divisors(geometry) if isinstance(op, AvgPool) else None
    tables: dict[int, Table] = {}
    for index, (size, kernel, stride, gap, pad, _, count) in enumerate(zip(*geometry, strict=True)):
        if kernel * count > _LARGEST_TABLE or kernel > _MOST_TAPS:
            return None
        places = np.arange(count)[:, None] * stride + np.arange(kernel) * gap - pad
        inside = (places >= 0) & (places < size)
        if not inside.any(1).all():
            return None
        indices, weights = _window_sums(places, inside)
        tables[index + 2] = indices, None if divisors is None else weights / divisors[index][:, None]
    return [blended(lowering, x, tables, "max pool" if divisors is None else "average pool")]


@lowers("AdaptiveAvgPool", uses=SUMS)
def adaptive_pool(lowering: Lowering, node: Node, op: AdaptiveAvgPool) -> View | None:
    x, tables = lowering.view(node.inputs[0]), {}
    for axis, count in enumerate(lowering.graph.shape(node)[2:], 2):
        starts, ends = np.array([(part.start, part.stop) for part in op.bins(x.shape[axis], count)]).T[:, :, None]
        if (ends - starts).max() > _MOST_TAPS:
            return None
        places = starts + np.arange((ends - starts).max())
        indices, weights = _window_sums(places, places < ends)
        tables[axis] = indices, weights / (ends - starts)
    return blended(lowering, x, tables, "average pool")


@lowers("LRN", uses=SUMS + maps("multiply", "damp"))
def local_response(lowering: Lowering, node: Node, op: LRN) -> View | None:
    x, tables = lowering.view(node.inputs[0]), {}
    axes, reach = op.axes(*lowering.graph.operands(node)), (op.size - 1) // 2
    if op.bias <= 0 or op.alpha < 0 or op.size > _MOST_TAPS:
        return None
    for axis in axes:
        places = np.arange(x.shape[axis])[:, None] + np.arange(-reach, reach + 1)
        tables[axis] = _window_sums(places, (places >= 0) & (places < x.shape[axis]))
    if x.order[-1] in axes and x.rank - 1 not in axes:
        x = lowering.contiguous(x, x.rank - 1)
    total = blended(lowering, lowering.map("multiply", x, x), tables, "local sum")
    return lowering.map("damp", x, total, op.alpha / op.size ** len(axes), op.bias, -op.beta)


@lowers("ReduceSum", "ReduceMean", uses=SUMS + lines("sum"))
@lowers("ReduceMax", uses=MAXIMA + lines("max"))
def reduction(lowering: Lowering, node: Node, op: Reduction) -> View:
    x = lowering.view(node.inputs[0])
    axes = op.axes(*lowering.graph.operands(node))
    for axis in [each for each in x.order if each in axes and x.shape[each] > 1]:
        size = x.shape[axis]
        weight = {"ReduceSum": 1.0, "ReduceMean": 1 / size, "ReduceMax": None}[op.type]
        if axis == x.order[-1] or size > _MOST_TAPS:
            x = along_axis(lowering, "max" if weight is None else "sum", x, axis, weight or 0.0)
        else:
            table = np.arange(size)[None], None if weight is None else np.full((1, size), weight)
            x = blended(lowering, x, {axis: table}, "reduce")
    return lowering.reshaped(x, lowering.graph.shape(node))


@lowers("Gather", uses=lambda graph, node: MAXIMA + widening_kernels(graph, node))
def gather(lowering: Lowering, node: Node, op: Gather) -> View | None:
    """With constant indices: one place is a view, and a list of them a pass of one tap."""
    indices, facts = lowering.value(node.inputs[1]), lowering.graph.operands(node)
    if indices is None:
        return look_up(lowering, node)
    (axis, batch), x = op.axes(*facts), lowering.view(node.inputs[0])
    places = indices.astype(np.int64).reshape(-1, 1)
    if batch or places.min() < -x.shape[axis] or places.max() >= x.shape[axis]:
        return None
    places %= x.shape[axis]
    taken = (
        x.part(axis, int(places[0, 0]), 1)
        if len(places) == 1
        else blended(lowering, x, {axis: (places, None)}, "gather")
    )
    return lowering.reshaped(taken, lowering.graph.shape(node))
