"""Convolutions and matrix products."""

import math
from typing import Any

import numpy as np

from irkit.kernels import records
from irkit.kernels.library import Kernel
from irkit.ops.windows import Geometry
from irkit.runtime.graph import Graph, Node
from irkit.runtime.native.lower.context import Lowering, rule
from irkit.runtime.native.lower.kernel_sets import PRODUCTS, lines, maps
from irkit.runtime.native.lower.lines import along_axis
from irkit.runtime.native.tile_ops.convolutions import ConvolutionOp, DepthwiseOp, spatial_axes
from irkit.runtime.native.tile_ops.copies import CopyOp
from irkit.runtime.native.tile_ops.folded import FoldedOp, folds_for
from irkit.runtime.native.tile_ops.linear import LinearOp, Panels, panels_for
from irkit.runtime.native.tile_ops.products import ProductOp
from irkit.runtime.native.tile_ops.winograd import WinogradOp
from irkit.runtime.native.views import View, channels_last, new_view

_MOST_PLANAR_CHANNELS = 4
"""An image is read in whatever layout it has: so few channels make no run worth a transpose."""
_MOST_PHASES = 4096
_WINOGRAD_POINTS = {3: (6, 4), 5: (6,)}
_MOST_WINOGRAD_DILATION = 32


def _convolution_kernels(graph: Graph, node: Node) -> list[Kernel]:
    kernels: list[Kernel] = (
        [*PRODUCTS, (records.Depthwise, None)] if node.op.type.startswith("Group") else list(PRODUCTS)
    )
    if node.inputs[1] in graph.constants and graph.constants[node.inputs[1]].ndim:
        size = graph.constants[node.inputs[1]].shape[-1]
        variants = [(points, points - size + 1) for points in _WINOGRAD_POINTS.get(size, ())]
        kernels += [(record, variant) for record in (records.WinogradIn, records.WinogradOut) for variant in variants]
    return kernels


@rule(
    "Convolution",
    "GroupConvolution",
    "ConvolutionBackpropData",
    "GroupConvolutionBackpropData",
    uses=_convolution_kernels,
)
def convolution(lowering: Lowering, node: Node, op: Any) -> View | None:
    source, transposed = lowering.value(node.inputs[1]), "Backprop" in op.type
    geometry = op.geometry(*lowering.operands(node))
    if source is None or (transposed and math.prod(geometry.strides) > _MOST_PHASES):
        return None  # the definition still multiplies on the kernels
    weights = source.reshape(op.grouped_shape(source.shape))
    weights = weights.swapaxes(1, 2) if transposed else weights
    return _filter(lowering, node, lowering.view(node.inputs[0]), source, weights, geometry, transposed)


@rule("BinaryConvolution", uses=PRODUCTS + maps("threshold"))
def binary_convolution(lowering: Lowering, node: Node, op: Any) -> View | None:
    """On signs less the pad value, padding is 0 again; a bias gives back what was taken."""
    bits = lowering.value(node.inputs[1])
    if bits is None:
        return None
    signs = op.signs(bits)
    x = lowering.map("threshold", lowering.view(node.inputs[0]), 0.0, -1 - op.pad_value, 1 - op.pad_value)
    bias = op.pad_value * signs.reshape(len(signs), -1).sum(1)
    return _filter(
        lowering, node, x, signs, signs[None], op.geometry(*lowering.operands(node)), False, exact_with_bias=bias
    )


def _filter(
    lowering: Lowering,
    node: Node,
    x: View,
    source: np.ndarray,
    weights: np.ndarray,
    geometry: Geometry,
    transposed: bool,
    exact_with_bias: np.ndarray | None = None,
) -> View:
    """`weights` are [groups, outputs, inputs, *kernel]. Sums of whole numbers stay exact only in the direct method."""
    groups, outputs, inputs = weights.shape[:3]
    depthwise = groups > 1 and outputs == inputs == 1
    if depthwise or x.shape[1] > _MOST_PLANAR_CHANNELS:
        x = lowering.contiguous(x, 1)
    output = new_view(lowering.shape(node), channels_last(x.rank))
    shared: dict[str, Any] = {"output": output, "store": lowering.settings.store, "source": source, "weights": weights}
    kind = DepthwiseOp if depthwise else ConvolutionOp
    direct = kind(inputs=[x], axes=spatial_axes(geometry, transposed), **shared)
    methods: list[LinearOp] = [direct]
    if isinstance(direct, ConvolutionOp):
        methods += [FoldedOp(inputs=[x], axes=direct.axes, fold=fold, **shared) for fold in folds_for(direct)]
    if not transposed and exact_with_bias is None and _suits_winograd(weights, geometry):
        for points in _WINOGRAD_POINTS[geometry.kernel[0]]:
            methods.append(
                WinogradOp(
                    inputs=[x], points=points, dilation=geometry.dilations[0], pads=geometry.pads_begin, **shared
                )
            )
    tile_op = lowering.settings.choose(methods) if len(methods) > 1 else methods[0]
    if exact_with_bias is not None:
        tile_op.tail.bias = exact_with_bias
    return _added(lowering, tile_op, lowering.rounds(node))


def _suits_winograd(weights: np.ndarray, geometry: Geometry) -> bool:
    return (
        len(weights) == 1
        and weights.shape[2] > _MOST_PLANAR_CHANNELS
        and geometry.kernel in [(size, size) for size in _WINOGRAD_POINTS]
        and geometry.strides == (1, 1)
        and geometry.dilations[0] == geometry.dilations[1] <= _MOST_WINOGRAD_DILATION
    )


def _added(lowering: Lowering, tile_op: LinearOp, rounds: bool) -> View:
    tile_op.tail.half = rounds
    if rounds:
        lowering.rounded.add(tile_op.output)
    return lowering.add(tile_op)


@rule("MatMul", uses=PRODUCTS)
def matrix_product(lowering: Lowering, node: Node, op: Any) -> View:
    left, right = lowering.view(node.inputs[0]), lowering.operand(node.inputs[1])
    if op.transpose_a and left.rank > 1:
        left = swapped(left)
    if op.transpose_b and len(right.shape) > 1:
        right = swapped(right) if isinstance(right, View) else right.swapaxes(-1, -2)
    if left.rank == 1:
        left = lowering.reshaped(left, (1, *left.shape))
    if len(right.shape) == 1:
        right = lowering.reshaped(right, (*right.shape, 1)) if isinstance(right, View) else right[:, None]
    made = product(lowering, left, right, lowering.value(node.inputs[1]), lowering.rounds(node))
    result = lowering.reshaped(made, lowering.shape(node))
    if lowering.rounds(node):
        lowering.rounded.add(result)
    return result


def swapped(view: View) -> View:
    return view.transposed([*range(view.rank - 2), view.rank - 1, view.rank - 2])


def product(
    lowering: Lowering, left: View, right: View | np.ndarray, source: np.ndarray | None = None, rounds: bool = False
) -> View:
    """As `np.matmul` on matrices. A constant `right` is a view of `source`."""
    rank = max(left.rank, len(right.shape))
    left = lowering.contiguous(lowering.reshaped(left, (1,) * (rank - left.rank) + left.shape), rank - 1)
    right_shape = (1,) * (rank - len(right.shape)) + right.shape
    output = new_view((*np.broadcast_shapes(left.shape[:-2], right_shape[:-2]), left.shape[-2], right_shape[-1]))
    tile_op = ProductOp(inputs=[left], output=output, channel_axis=rank - 1, store=lowering.settings.store)
    if isinstance(right, View):
        right = lowering.reshaped(right, right_shape)
        tile_op.inputs += [_packed(lowering, right, panels) for panels in panels_for(right_shape[-1])]
    else:
        tile_op.source, tile_op.weights = source, right.reshape(right_shape)
    return _added(lowering, tile_op, rounds)


def _packed(lowering: Lowering, right: View, panels: Panels) -> View:
    """[*batch, panel, depth, width]. Lanes beyond the last column are never stored, so they may hold anything."""
    *batch, depth, _ = right.shape
    *batch_strides, depth_step, column_step = right.strides
    packed = new_view((*batch, panels.count, depth, panels.width))
    full, rest = divmod(panels.end - panels.start, panels.width)
    for first, count, width in ((0, full, panels.width), (full, 1, rest)):
        if count and width:
            shape, start = (*batch, count, depth, width), panels.start + first * panels.width
            source = right.alias(
                shape, (*batch_strides, panels.width * column_step, depth_step, column_step), start * column_step
            )
            lowering.add(
                CopyOp(inputs=[source], output=packed.alias(shape, packed.strides, first * packed.strides[-3]))
            )
    return packed


@rule("ScaledDotProductAttention", uses=PRODUCTS + maps("multiply", "affine") + lines("softmax"))
def attention(lowering: Lowering, node: Node, op: Any) -> View | None:
    facts = lowering.operands(node)
    scale = facts[0].shape[-1] ** -0.5 if len(facts) < 5 else lowering.value(node.inputs[4])
    mask = (
        np.tri(facts[0].shape[-2], facts[1].shape[-2], dtype=bool)
        if op.causal
        else lowering.operand(node.inputs[3])
        if len(facts) > 3
        else None
    )
    if scale is None or len(facts) > 5:
        return None
    query, key, value = (lowering.view(ref) for ref in node.inputs[:3])
    scores = product(lowering, query, swapped(key))
    factor = float(np.ravel(scale)[0])
    if mask is None:
        scores = lowering.map("multiply", scores, factor)
    else:
        rank = max(scores.rank, len(mask.shape))
        scores, shape = (
            lowering.reshaped(scores, (1,) * (rank - scores.rank) + scores.shape),
            (1,) * (rank - len(mask.shape)) + mask.shape,
        )
        if isinstance(mask, np.ndarray):
            terms: View | np.ndarray = _mask_terms([mask])[0].reshape(shape)
        else:
            mask = (
                mask
                if mask.dtype.kind == "f"
                else lowering.on_host("numpy mask", _mask_terms, [mask], [new_view(mask.shape)])[0]
            )
            terms = lowering.reshaped(mask, shape)
        scores = lowering.map("affine", scores, factor, terms)
    # With these floors, a query that may see no key gives zeros.
    floors = (-math.inf, 0.0) if mask is None else (float(np.finfo(np.float32).min), 0.5)
    weights = along_axis(lowering, "softmax", scores, scores.rank - 1, *floors)
    return product(lowering, weights, value, rounds=lowering.rounds(node))


def _mask_terms(masks: list[np.ndarray]) -> list[np.ndarray]:
    (mask,) = masks
    return [np.where(mask, np.float32(0), np.float32(-np.inf)) if mask.dtype == bool else mask]
