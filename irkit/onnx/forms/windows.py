"""Convolutions and pooling."""

import math
from typing import Any, NamedTuple

import numpy as np

from irkit.ir.model import Shape
from irkit.onnx.graph import Operand, Value
from irkit.onnx.translation import form, refuse
from irkit.ops.base import Undetermined
from irkit.ops.definitions import blocks, convolutions, pooling
from irkit.ops.shape_checks import sizes, static_shape
from irkit.ops.windows import Geometry, Window


class Pads(NamedTuple):
    """Spatial pads with which rounding down gives the layer's output size."""

    written: Shape | None
    """All the begins, then all the ends. None if they depend on a dynamic size."""
    vector: Value
    """The same for every axis, as Pad takes them."""

    def fit_attribute(self, limit: float = math.inf) -> bool:
        return self.written is not None and 0 <= min(self.written) <= max(self.written) < limit


def _pads(x: Operand, begin: Shape, end: Shape) -> Pads:
    return Pads((*begin, *end), x.graph.vector(0, 0, begin, 0, 0, end))


def window_pads(x: Operand, window: Window, geometry: Geometry) -> Pads:
    if -1 not in geometry.input:
        return _pads(x, geometry.pads_begin, geometry.pads_end)
    strides = np.array(geometry.strides)
    spans = (np.array(geometry.kernel) - 1) * geometry.dilations + 1
    if not window.auto_pad.startswith("same"):
        overhang = 0 if window.rounding == "floor" else strides - 1
        end = np.add(window.pads_end, overhang)
        if window.rounding == "ceil_torch":  # no window may start beyond the input
            end = np.minimum(end, spans - 1)
        return _pads(x, window.pads_begin, tuple(end.tolist()))
    if (strides == 1).all():
        any_size = window.geometry((1,) * len(strides), geometry.kernel)
        return _pads(x, any_size.pads_begin, any_size.pads_end)
    total = ((spans - 1) - (x.sizes(2) - 1) % strides).maximum(0)
    begin = total / 2 if window.auto_pad == "same_upper" else total - total / 2
    return Pads(None, x.graph.vector(0, 0, begin, 0, 0, total - begin))


def _slid(type: str, x: Value, *others: Value, pads: Pads, fill: float, limit: float, **attributes: Any) -> Value:
    """A window op. Pads that its attribute cannot hold are made by a Pad before it."""
    if pads.fit_attribute(limit):
        return x.then(type, *others, pads=pads.written, **attributes)
    return x.pad(pads.vector, fill).then(type, *others, **attributes)


def _merged_groups(op: convolutions.Filter, weights: Operand) -> tuple[Value, int]:
    """ONNX keeps the groups within the first axis of the weights."""
    groups, each, *rest = op.grouped_shape(static_shape(weights))
    return weights.reshape(groups * each, rest) if op.grouped else weights, groups


@form("Convolution", "GroupConvolution", "BinaryConvolution")
def convolution(op: convolutions.Convolution, x: Operand, weights: Operand) -> Value:
    geometry = op.geometry(x, weights)
    filters, groups = _merged_groups(op, weights)
    data, filters = x.cast(np.float32), filters.cast(np.float32)
    if isinstance(op, convolutions.BinaryConvolution):
        data, filters = data.like(1).where(data > 0, -1), data.like(op.signs(weights.value))
    return _slid(
        "Conv",
        data,
        filters,
        pads=window_pads(x, op.window, geometry),
        fill=op.pad_value,
        limit=0 if op.pad_value else math.inf,
        kernel_shape=geometry.kernel,
        strides=geometry.strides,
        dilations=geometry.dilations,
        group=groups,
    )


@form("ConvolutionBackpropData", "GroupConvolutionBackpropData")
def transposed_convolution(
    op: convolutions.ConvolutionBackpropData, x: Operand, weights: Operand, size: Operand | None = None
) -> Value:
    filters, groups = _merged_groups(op, weights)
    window = op.window

    def spread(pads: Shape | None = None) -> Value:
        steps: dict[str, Any] = {"strides": window.strides, "dilations": window.dilations}
        return x.cast(np.float32).then("ConvTranspose", filters.cast(np.float32), group=groups, pads=pads, **steps)

    if size is None:
        begin, end = window.pads_begin, tuple(np.subtract(window.pads_end, op.output_padding).tolist())
    elif size.has_value and -1 not in x.shape[2:]:
        geometry = op.geometry(x, weights, size)
        begin, end = geometry.pads_begin, geometry.pads_end
    else:
        return _cropped_to(op, spread(), size)
    inner = np.maximum(begin + end, 0)
    found, rest = spread(tuple(inner.tolist())), (inner - (begin + end)).tolist()
    return found.pad(_pads(x, rest[: len(begin)], rest[len(begin) :]).vector) if any(rest) else found


def _cropped_to(op: convolutions.ConvolutionBackpropData, full: Value, size: Operand) -> Value:
    excess = full.sizes(2) - size
    begin = excess.like(op.window.pads_begin)
    if op.window.auto_pad.startswith("same"):
        total = (excess + op.output_padding).maximum(0)
        begin = total - total / 2 if op.window.auto_pad == "same_upper" else total / 2
    return full.pad(full.graph.vector(0, 0, -begin, 0, 0, begin - excess))


@form("MaxPool")
def max_pool(op: pooling.MaxPool, x: Operand) -> list[Value]:
    geometry, data = op.geometry(x), x.cast(np.float32)
    if x.type.kind != "f" and x.type.itemsize > 2:
        raise refuse(f"a MaxPool on {x.type}")
    pads, limit = window_pads(x, op.window, geometry), min(geometry.kernel)
    window: dict[str, Any] = {"kernel_shape": op.kernel, "strides": geometry.strides, "dilations": geometry.dilations}
    lowest = float(np.finfo(np.float32).min if x.type.kind == "f" else np.iinfo(x.type).min)
    values = _slid("MaxPool", data, pads=pads, fill=lowest, limit=limit, **window)
    if not pads.fit_attribute(limit):
        return [values]
    _, indices = x.graph.node("MaxPool", [data], [data.type, np.int64], pads=pads.written, **window)
    return [values, indices % x.sizes(op.axis).reduce("Prod", [0]) if op.axis else indices]


@form("AvgPool")
def average_pool(op: pooling.AvgPool, x: Operand) -> Value:
    geometry, window = op.geometry(x), op.window
    if max(geometry.dilations) > 1:
        raise refuse("a dilated AvgPool")
    pads, limit = window_pads(x, window, geometry), min(geometry.kernel)
    counts_overhang = window.rounding != "floor" and any(window.pads_begin + window.pads_end)
    written = _pads(x, window.pads_begin, window.pads_end)
    written = pads if counts_overhang or window.auto_pad.startswith("same") else written
    steps: dict[str, Any] = {"kernel_shape": op.kernel, "strides": geometry.strides}
    skips_pads = op.exclude_pad or (written.written is not None and not any(written.written))
    if skips_pads and pads.fit_attribute(limit):
        return x.then("AveragePool", pads=pads.written, count_include_pad=False, **steps)
    mean = _slid("AveragePool", x, pads=pads, fill=0, limit=limit, count_include_pad=True, **steps)
    if not op.exclude_pad and pads.written == written.written:
        return mean
    # The share of each window that counts is the mean over a map of ones.
    counted = x.like(1).expand(1, 1, x.sizes(2))
    if op.exclude_pad:
        counted = counted.pad(pads.vector)
    else:
        counted = counted.pad(written.vector, 1).pad(pads.vector - written.vector)
    return mean / counted.then("AveragePool", **steps).maximum(1 / math.prod(op.kernel))


@form("AdaptiveAvgPool", "AdaptiveMaxPool")
def adaptive_pool(op: pooling.AdaptivePool, x: Operand, size: Operand) -> Value:
    found: Value = x
    how = "Mean" if op.type == "AdaptiveAvgPool" else "Max"
    for axis, count in enumerate(sizes(size, "output size"), 2):
        length = x.size(axis)
        bounds = [(length * place / count, (length * (place + 1) + count - 1) / count) for place in range(count)]
        found = x.graph.concat([found.slice(axis, *each).reduce(how, [axis]) for each in bounds], axis)
    return found


@form("ExtractImagePatches")
def image_patches(op: blocks.ExtractImagePatches, x: Operand) -> Value:
    if -1 in x.shape[2:]:
        raise Undetermined
    geometry = op.geometry(x)
    source = x.pad(window_pads(x, op.window, geometry).vector)
    taps = [
        zip(*((part.start, part.stop, part.step) for part in tap[2:]), strict=True)
        for tap in geometry.taps(geometry.output)
    ]
    return x.graph.concat([source.slice((2, 3), *bounds) for bounds in taps], 1)


@form("Col2Im")
def patches_to_map(op: blocks.Col2Im, x: Operand, size: Operand, kernel: Operand) -> Value:
    window, patches = op.window, x.cast(np.float32).unsqueeze(*range(3 - x.rank))
    steps: dict[str, Any] = {"strides": window.strides, "dilations": window.dilations}
    found = patches.then(
        "Col2Im", *map(x.graph.vector, (size, kernel)), pads=window.pads_begin + window.pads_end, **steps
    )
    return found.squeeze(*range(3 - x.rank))
