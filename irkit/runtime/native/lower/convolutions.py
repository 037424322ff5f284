"""Convolutions and matrix products."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from irkit.kernels import records
from irkit.kernels.library import Kernel
from irkit.ops.definitions.convolutions import BinaryConvolution, ConvolutionBackpropData, Filter
from irkit.ops.definitions.products import MatMul
from irkit.ops.windows import Geometry
from irkit.runtime.graph import Graph, Node
from irkit.runtime.native.graph.nodes import LinearNode, Tail
from irkit.runtime.native.lower.context import Lowering
from irkit.runtime.native.lower.integers import Operands, Padding, integer_kernels, quantised
from irkit.runtime.native.lower.kernel_sets import PRODUCTS, maps
from irkit.runtime.native.lower.table import lowers
from irkit.runtime.native.lower.widening import widening_kernels, widening_product
from irkit.runtime.native.tile_ops.convolutions import ConvolutionOp, DepthwiseOp, spatial_axes
from irkit.runtime.native.tile_ops.folded import FoldedOp, folds_for
from irkit.runtime.native.tile_ops.linear import Arranged, LinearOp, Panels, Weights, Words, panels_for, step_cost
from irkit.runtime.native.tile_ops.products import ProductOp
from irkit.runtime.native.tile_ops.winograd import WinogradOp, stays_exact
from irkit.runtime.native.views import View, channels_last, new_view

_MOST_PLANAR_CHANNELS = 4
"""An image is read in whatever layout it has: so few channels make no run worth a transpose."""
_WINOGRAD_POINTS = {3: (6, 4), 5: (6,)}
_MOST_WINOGRAD_DILATION = 32
_MOST_GROWN_WEIGHTS = 4 << 20
"""Large patches make quantised weights eight times their stored size. On a small map that gains too little."""


def _convolution_kernels(graph: Graph, node: Node) -> list[Kernel]:
    kernels: list[Kernel] = [*PRODUCTS, *(integers := integer_kernels(graph, node))]
    if isinstance(node.op, Filter) and node.op.grouped:
        kernels += [(records.Depthwise, 1), (records.NineTaps, None)]
    if node.inputs[1] in graph.constants and graph.constants[node.inputs[1]].ndim:
        size = graph.constants[node.inputs[1]].shape[-1]
        kinds = (False, True) if integers and size == 3 else (False,)
        variants = [(points, points - size + 1, kind) for points in _WINOGRAD_POINTS.get(size, ()) for kind in kinds]
        kernels += [(record, variant) for record in (records.WinogradIn, records.WinogradOut) for variant in variants]
    return kernels


@lowers(
    "Convolution",
    "GroupConvolution",
    "ConvolutionBackpropData",
    "GroupConvolutionBackpropData",
    uses=_convolution_kernels,
)
def convolution(lowering: Lowering, node: Node, op: Filter) -> View | None:
    if not isinstance(node, LinearNode):
        return None
    source = lowering.graph.constants[node.inputs[1]]
    weights = Arranged(
        source, op.grouped_shape(source.shape), (1, 2) if isinstance(op, ConvolutionBackpropData) else (0, 0)
    )
    return _filter(lowering, node, op, lowering.view(node.inputs[0]), weights)


@lowers("BinaryConvolution", uses=PRODUCTS + maps("threshold"))
def binary_convolution(lowering: Lowering, node: Node, op: BinaryConvolution) -> View | None:
    """On signs less the pad value, padding is 0 again; a bias gives back what was taken."""
    if not isinstance(node, LinearNode):
        return None
    signs = op.signs(lowering.graph.constants[node.inputs[1]])
    x = lowering.map("threshold", lowering.view(node.inputs[0]), 0.0, -1 - op.pad_value, 1 - op.pad_value)
    tail = replace(node.tail, bias=node.tail.bias + op.pad_value * signs.reshape(len(signs), -1).sum(1))
    return _filter(lowering, replace(node, tail=tail), op, x, Arranged(signs, (1, *signs.shape)))


def _residuals(lowering: Lowering, node: LinearNode) -> list[View]:
    return [lowering.view(ref) for ref in node.inputs[len(node.head.inputs) :]]


def _filter(lowering: Lowering, node: LinearNode, op: Filter, x: View, weights: Arranged) -> View:
    """`weights` are [groups, outputs, inputs, *kernel]."""
    geometry, transposed = op.geometry(*lowering.graph.operands(node.head)), isinstance(op, ConvolutionBackpropData)
    groups, outputs, inputs = weights.shape[:3]
    depthwise = groups > 1 and outputs == inputs == 1
    if depthwise or x.shape[1] > _MOST_PLANAR_CHANNELS:
        x = lowering.contiguous(x, 1)
    residuals, axes = (
        [lowering.contiguous(each, 1) for each in _residuals(lowering, node)],
        spatial_axes(geometry, transposed),
    )
    output = new_view(lowering.graph.shape(node), channels_last(x.rank))

    def shared(operands: Operands) -> dict[str, Any]:
        fields = {"tail": operands.tail, "weights": operands.weights, "store": lowering.settings.store}
        return {"inputs": [operands.data, *residuals], "outputs": [output], **fields}

    floats = shared(Operands(x, weights, node.tail))
    direct = (DepthwiseOp if depthwise else ConvolutionOp)(axes=axes, **floats)
    methods: list[LinearOp] = [direct]
    if isinstance(direct, ConvolutionOp):
        methods += [FoldedOp(axes=axes, fold=fold, **floats) for fold in folds_for(direct)]
    all_points = _WINOGRAD_POINTS[geometry.kernel[0]] if not transposed and _suits_winograd(weights, geometry) else ()
    winograd = partial(WinogradOp, dilation=geometry.dilations[0], pads=geometry.pads_begin)
    if not node.counts:  # Winograd's transforms round, so a count would no longer be a whole number
        methods += [winograd(points=points, **floats) for points in all_points]
    exact = None if transposed else quantised(lowering, node, groups * outputs, True)
    taps = tuple(len(axis.phases[0].taps) for axis in axes)
    padding = Padding(geometry if max(geometry.pads_begin + geometry.pads_end) > 0 else None, taps != geometry.kernel)
    if exact and depthwise:
        if found := exact.depthwise_operands(lowering, x, weights, padding):
            methods.append(DepthwiseOp(axes=axes, per_word=found.per_word, zones=found.zones, **shared(found)))
    elif exact:
        by_size = exact.operands(lowering, x, 1, weights, 2, padding)
        if by_size:
            quickest = by_size[max(by_size)]
            methods.append(ConvolutionOp(axes=axes, zones=quickest.zones, **shared(quickest)))
        if 2 in by_size and geometry.kernel[0] == 3 and not by_size[2].zones:
            room = max(_MOST_GROWN_WEIGHTS, output.nbytes)
            exact_points = [points for points in all_points if stays_exact(points, *exact.largest)]
            offered = [winograd(points=points, **shared(by_size[2])) for points in exact_points]
            methods += [each for each in offered if each.side == 2 or each.weight_bytes(output.shape) <= room]
    return lowering.add(lowering.settings.choose(methods) if len(methods) > 1 else direct)


def _suits_winograd(weights: Arranged, geometry: Geometry) -> bool:
    return (
        weights.shape[0] == 1
        and weights.shape[2] > _MOST_PLANAR_CHANNELS
        and geometry.kernel in [(size, size) for size in _WINOGRAD_POINTS]
        and geometry.strides == (1, 1)
        and geometry.dilations[0] == geometry.dilations[1] <= _MOST_WINOGRAD_DILATION
    )


@lowers("MatMul", uses=lambda graph, node: PRODUCTS + widening_kernels(graph, node) + integer_kernels(graph, node))
def matrix_product(lowering: Lowering, node: Node, op: MatMul) -> View:
    assert isinstance(node, LinearNode)
    left, residuals = lowering.view(node.inputs[0]), _residuals(lowering, node)
    if op.transpose_a and left.rank > 1:
        left = swapped(left)
    if left.rank == 1:
        left = lowering.reshaped(left, (1, *left.shape))
    right = _right_side(lowering, node, op)
    made = (
        _integer_product(lowering, node, op, left, right, residuals)
        or widening_product(lowering, node, op, left, residuals)
        or product(lowering, left, right, node.tail, residuals)
    )
    return lowering.reshaped(made, lowering.graph.shape(node))


def _integer_product(
    lowering: Lowering, node: LinearNode, op: MatMul, left: View, right: View | Arranged, residuals: Sequence[View]
) -> View | None:
    if isinstance(right, View) or node.channel_axis is None or len(right.shape) != 2:
        return None
    exact = quantised(lowering, node, right.shape[1], op.transpose_b)
    if exact is None:
        return None
    left = lowering.contiguous(left, left.rank - 1)
    right = replace(right, reshaped=(1,) * (left.rank - 2) + right.reshaped)
    quickest, *_ = exact.operands(lowering, left, left.rank - 1, right, left.rank - 2).values()
    if step_cost(quickest.weights) > quickest.per_word:  # the processor is quicker on floats
        return None
    return product(lowering, quickest.data, quickest.weights, quickest.tail, residuals)


def _right_side(lowering: Lowering, node: Node, op: MatMul) -> View | Arranged:
    right = lowering.operand(node.inputs[1])
    is_vector = len(right.shape) == 1
    shape, is_swapped = (*right.shape, 1) if is_vector else right.shape, op.transpose_b and not is_vector
    if isinstance(right, View):
        return swapped(right) if is_swapped else lowering.reshaped(right, shape)
    return Arranged(right, shape, (-1, -2) if is_swapped else (0, 0))


def swapped(view: View) -> View:
    return view.transposed([*range(view.rank - 2), view.rank - 1, view.rank - 2])


def product(
    lowering: Lowering,
    left: View,
    right: View | Weights,
    tail: Tail = Tail(),  # noqa: B008
    residuals: Sequence[View] = (),
) -> View:
    """As `np.matmul` on matrices."""
    rank = max(left.rank, len(right.shape))
    left = lowering.contiguous(left.with_rank(rank), rank - 1)
    right_shape = (1,) * (rank - len(right.shape)) + right.shape
    output = new_view((*np.broadcast_shapes(left.shape[:-2], right_shape[:-2]), left.shape[-2], right_shape[-1]))
    inputs = [left]
    weights: Weights | None = None
    if isinstance(right, View):
        inputs += [_packed(lowering, right.with_rank(rank), panels) for panels in panels_for(right_shape[-1])]
    elif isinstance(right, Words):
        weights = right
    else:
        a, b = (axis % len(right.shape) - len(right.shape) for axis in right.swapped)  # counted from the end
        weights = Arranged(right.source, right_shape[: rank - len(right.shape)] + right.reshaped, (a, b))
    inputs += [lowering.contiguous(each, rank - 1) for each in residuals]
    store = lowering.settings.store
    return lowering.add(
        ProductOp(
            inputs=inputs,
            outputs=[output],
            channel_axis=rank - 1,
            store=store,
            tail=tail,
            weights=weights,
        )
    )


def _packed(lowering: Lowering, right: View, panels: Panels) -> View:
    """[*batch, panel, depth, width]"""
    *batch_strides, depth_step, column_step = right.strides
    packed = new_view((*right.shape[:-2], panels.count, right.shape[-2], panels.width))
    strides = *batch_strides, panels.width * column_step, depth_step, column_step
    for column, part in panels.filled(packed):
        lowering.copy_into(right.alias(part.shape, strides, column * column_step), part)
    return packed
