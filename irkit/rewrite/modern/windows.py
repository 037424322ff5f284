"""Pooling, convolutions and resizing."""

import math
from functools import reduce
from typing import Any

import numpy as np

from irkit.ir.model import Ref
from irkit.ops.base import Op
from irkit.ops.definitions.convolutions import ConvolutionBackpropData, Filter
from irkit.ops.definitions.interpolate import Interpolate, Taps
from irkit.ops.definitions.pooling import AdaptivePool, AvgPool, Pool
from irkit.ops.shape_checks import per_channel
from irkit.rewrite.patch import Inapplicable, Patch, only_if
from irkit.rewrite.table import equivalent, older

_LATER_POOL_ATTRIBUTES = ("dilations", "index_element_type", "axis")
_LARGEST_MATRIX = 1 << 22
_MOST_GROUPS = 64


@older("MaxPool", "AvgPool")
def pool_1(g: Patch, op: Pool, x: Ref) -> list[Ref]:
    only_if(set(op.window.dilations) == {1} and op.window.rounding != "ceil_torch")
    return g.restate(op, 1, [x], outputs=1, without=_LATER_POOL_ATTRIBUTES)


@older("MaxPool")
def max_pool_8(g: Patch, op: Pool, x: Ref) -> list[Ref]:
    only_if(op.version > 8 and op.window.rounding != "ceil_torch")
    return g.restate(op, 8, [x])


@older("MaxPool", "AvgPool")
def pool_with_settled_pads(g: Patch, op: Pool, x: Ref) -> list[Ref] | Ref:
    """Explicit pads at the end express any kind of rounding."""
    g.static_shape(x)
    geometry = op.geometry(g.fact(x))
    pads: dict[str, Any] = {"pads_begin": geometry.pads_begin, "pads_end": geometry.pads_end}
    only_if(min(geometry.pads_end) >= 0, "it drops a whole window")
    if op.type == "MaxPool" and op.version > 8:
        return g.restate(op, 8, [x], rounding_type="floor", auto_pad="explicit", **pads)
    if not isinstance(op, AvgPool) or set(geometry.dilations) != {1}:
        raise Inapplicable
    settled = {"rounding_type": "floor", "auto_pad": "explicit", "exclude-pad": True, **pads}
    mean = g.restate(op, 1, [x], outputs=1, without=_LATER_POOL_ATTRIBUTES, **settled)[0]
    factor = _outer(op.divisors(geometry, inside_only=True)) / _outer(op.divisors(geometry))
    return mean if (factor == 1).all() else g.add("Multiply", mean, factor)


def _outer(per_axis: list[np.ndarray]) -> np.ndarray:
    return reduce(np.multiply.outer, per_axis)[None, None]


@equivalent("MaxPool", "AvgPool")
def pool_by_taps(g: Patch, op: Pool, x: Ref) -> Ref:
    """Combines shifted copies, one axis at a time. That covers dilation."""
    g.static_shape(x)
    geometry, averages = op.geometry(g.fact(x)), isinstance(op, AvgPool)
    only_if(g.is_float(x) and set(geometry.dilations) != {1})
    end = [max(each, 0) for each in geometry.pads_end]
    if any(geometry.pads_begin) or any(end):
        fill = 0 if averages else float(np.finfo(g.dtype(x)).min)
        x = g.add("Pad", x, [0, 0, *geometry.pads_begin], [0, 0, *end], fill, pad_mode="constant")
    for axis, (_, taps, stride, gap, _, _, places) in enumerate(zip(*geometry, strict=True), 2):
        parts = [g.slice(x, axis, tap * gap, tap * gap + (places - 1) * stride + 1, stride) for tap in range(taps)]
        x = reduce(lambda a, b: g.add("Add" if averages else "Maximum", a, b), parts)
    return g.add("Multiply", x, 1 / _outer(op.divisors(geometry))) if isinstance(op, AvgPool) else x


@equivalent("AdaptiveAvgPool", "AdaptiveMaxPool")
def adaptive_pool(g: Patch, op: AdaptivePool, x: Ref, size: Ref) -> Ref:
    averages = op.type == "AdaptiveAvgPool"
    reduction, counts = "ReduceMean" if averages else "ReduceMax", g.fact(size).value.tolist()
    if set(counts) == {1}:
        return g.reduce(reduction, x, range(2, g.rank(x)))
    sizes = g.static_shape(x)[2:]
    if all(whole % count == 0 for whole, count in zip(sizes, counts, strict=True)):
        kernel, none = [whole // count for whole, count in zip(sizes, counts, strict=True)], [0] * len(sizes)
        window: dict[str, Any] = {
            "kernel": kernel,
            "strides": kernel,
            "pads_begin": none,
            "pads_end": none,
            "rounding_type": "floor",
        }
        window.update({"exclude-pad": True} if averages else {})
        return g.add("AvgPool" if averages else "MaxPool", x, opset=1, **window)
    for axis, (whole, count) in enumerate(zip(sizes, counts, strict=True), 2):
        bins = list(op.bins(whole, count))
        if averages:  # Myriad cannot align the many small poolings that means of slices would become
            x = _matrix_product(g, x, axis, _means(bins))
        else:
            x = g.concat([g.reduce(reduction, g.slice(x, axis, each.start, each.stop), [axis]) for each in bins], axis)
    return x


def _means(bins: list[slice]) -> Taps:
    starts, stops = np.array([(each.start, each.stop) for each in bins]).T[..., None]
    places = starts + np.arange((stops - starts).max())
    return Taps(np.minimum(places, stops - 1), (places < stops) / (stops - starts))


@equivalent("Convolution", "GroupConvolution", "ConvolutionBackpropData", "GroupConvolutionBackpropData")
def one_axis_as_two(g: Patch, op: Filter, x: Ref, weights: Ref, *size: Ref) -> Ref:
    only_if(g.rank(x) == 3)
    batch, channels, length = g.static_shape(x)
    extra = [g.const([1, *g.fact(each).value]) for each in size]
    lists: dict[str, Any] = {"strides": (1, *op.window.strides), "dilations": (1, *op.window.dilations)}
    lists.update(pads_begin=(0, *op.window.pads_begin), pads_end=(0, *op.window.pads_end))
    if isinstance(op, ConvolutionBackpropData):
        lists["output_padding"] = (0, *op.output_padding)
    kernel = g.reshape(weights, (*g.shape(weights)[:-1], 1, g.shape(weights)[-1]))
    rows = g.reshape(x, (batch, channels, 1, length))
    made = g.add(op.type, rows, kernel, *extra, opset=1, auto_pad=op.window.auto_pad, **lists)
    return g.reshape(made, g.output(op).shape)


@equivalent("ConvolutionBackpropData", "GroupConvolutionBackpropData")
def dilation_as_zeros(g: Patch, op: Filter, x: Ref, weights: Ref, *size: Ref) -> list[Ref]:
    gaps, kernel = op.window.dilations, g.fact(weights).value
    only_if(set(gaps) != {1})
    spans = ((taps - 1) * gap + 1 for taps, gap in zip(kernel.shape[-len(gaps) :], gaps, strict=True))
    spread = np.zeros((*kernel.shape[: -len(gaps)], *spans), kernel.dtype)
    taps: tuple[Any, ...] = (..., *(slice(None, None, gap) for gap in gaps))
    spread[taps] = kernel
    return g.restate(op, 1, [x, g.const(spread, g.dtype(weights)), *size], dilations=[1] * len(gaps))


@equivalent("GroupConvolutionBackpropData")
def group_by_group(g: Patch, op: Filter, x: Ref, weights: Ref, *size: Ref) -> Ref:
    groups, *kernel = g.static_shape(weights)
    only_if(groups <= _MOST_GROUPS, f"it has {groups} groups")
    attributes: dict[str, Any] = op.layer.attributes

    def one(group: int) -> Ref:
        channels = g.slice(x, 1, group * kernel[0], (group + 1) * kernel[0])
        own = g.reshape(g.slice(weights, 0, group, group + 1), kernel)
        return g.add("ConvolutionBackpropData", channels, own, *size, **attributes)

    return g.concat([one(group) for group in range(groups)], 1)


@equivalent("DeformableConvolution")
def mask_of_ones(g: Patch, op: Op, x: Ref, offsets: Ref, weights: Ref, *mask: Ref) -> list[Ref]:
    """The NPU has only the form with a mask."""
    only_if(op.version == 8 and not mask)
    batch, pairs, *space = g.static_shape(offsets)
    return g.restate(op, 8, [x, offsets, weights, g.const(np.ones((batch, pairs // 2, *space)), g.dtype(x))])


@older("Interpolate")
def interpolate_4(g: Patch, op: Interpolate, x: Ref, target: Ref, *axes: Ref) -> list[Ref]:
    """Version 4 takes both sizes and scales. It ignores one of them, but some old plugins read it all the same."""
    only_if(op.version == 11 and not op.mode.endswith("pillow"), "it uses a filter of Pillow's")
    named = g.fact(axes[0]).value.tolist() if axes else range(g.rank(x))
    sizes, scales = [1] * len(named), [1.0] * len(named)
    if g.fact(target).has_value and g.fact(x).is_static:
        resizes = op.resizes(*map(g.fact, (x, target, *axes)))
        sizes, scales = [resizes[axis].output for axis in named], [float(resizes[axis].scale) for axis in named]
    operands = (g.const(sizes), target) if op.by_scales else (target, g.const(scales, np.float32))
    return g.restate(op, 4, [x, *operands, g.const([axis % g.rank(x) for axis in named])])


@older("Interpolate")
def interpolate_1(g: Patch, op: Interpolate, x: Ref, *operands: Ref) -> Ref:
    """Tries each form that old engines agree on, and takes the one that reads the same pixels."""
    only_if(op.version == 4 and len(g.static_shape(x)) == 4)
    wanted, size = op.taps(*map(g.fact, (x, *operands))), g.output(op).shape[2:]
    forms = [("linear", True), ("linear", False)]
    if all(new % old == 0 for new, old in zip(size, g.shape(x)[2:], strict=True)):
        forms.insert(0, ("nearest", False))
    for mode, aligned in forms:
        attributes: dict[str, Any] = {"axes": [2, 3], "mode": mode, "align_corners": int(aligned)}
        made = g.add("Interpolate", x, list(size), opset=1, antialias=0, **attributes, pads_begin=0, pads_end=0)
        trial = g.model.layer(made.layer)
        found = Interpolate(trial, 1, op.engine).taps(*map(g.fact, trial.sources))
        if found.keys() == wanted.keys() and all(
            np.allclose(_matrix(found[axis], g.shape(x)[axis]), _matrix(taps, g.shape(x)[axis]), 0, 1e-5)
            for axis, taps in wanted.items()
        ):
            return made
    return interpolate_by_taps(g, op, x, *operands)


def _matrix(taps: Taps, size: int) -> np.ndarray:
    """[input, output]."""
    only_if(size * len(taps.indices) <= _LARGEST_MATRIX, "its maps are too large")
    matrix = np.zeros((size, len(taps.indices)), np.float32)
    np.add.at(matrix, (taps.indices, np.arange(len(taps.indices))[:, None]), taps.weights)
    return matrix


@equivalent("Interpolate")
def interpolate_by_taps(g: Patch, op: Interpolate, x: Ref, *operands: Ref) -> Ref:
    """Every mode is linear in each axis: a weighted sum of a few Gathers, or a product with a matrix."""
    g.static_shape(x)
    for axis, taps in op.taps(*map(g.fact, (x, *operands))).items():
        if taps.weights.shape[1] == 1 and (taps.weights == 1).all():
            x = g.gather(x, taps.indices[:, 0], axis)
            continue
        only_if(g.is_float(x), "it blends integers")
        x = _gathered_sum(g, x, axis, taps) if taps.weights.shape[1] <= 4 else _matrix_product(g, x, axis, taps)
    return x


def _gathered_sum(g: Patch, x: Ref, axis: int, taps: Taps) -> Ref:
    terms = [
        g.add("Multiply", g.gather(x, indices, axis), per_channel(weights, g.rank(x), axis))
        for indices, weights in zip(taps.indices.T, taps.weights.T, strict=True)
    ]
    return reduce(lambda a, b: g.add("Add", a, b), terms)


def _matrix_product(g: Patch, x: Ref, axis: int, taps: Taps) -> Ref:
    order = list(range(g.rank(x)))
    order[axis], order[-1] = order[-1], order[axis]
    moved = g.transpose(x, order)
    *others, size = g.shape(moved)
    rows = g.reshape(moved, (math.prod(others), size))
    product = g.add("MatMul", rows, _matrix(taps, size), transpose_a=False, transpose_b=False)
    return g.transpose(g.reshape(product, (*others, len(taps.indices))), order)
