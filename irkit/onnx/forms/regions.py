"""Ops that read a map at places which come with the data."""

import math

import numpy as np

from irkit.onnx.forms.elementwise import round_half_away
from irkit.onnx.graph import Operand, Value
from irkit.onnx.translation import form, refuse
from irkit.ops.base import Fact
from irkit.ops.definitions import aligning, roi_pooling, sampling
from irkit.ops.shape_checks import static_shape


def _regions(regions: Operand) -> tuple[Value, Value, Value]:
    """Each region's image and corners, and whether it comes before the row of -1 that ends a Proposal's list."""
    live = regions.take(0, 1).equals(-1).cast(np.int64).then("CumSum", 0).equals(0)
    sound = regions.where(live.unsqueeze(1), 0)
    return sound.take(0, 1), sound.slice(1, 1, 5), live.unsqueeze(1, 2, 3)


def _columns(table: Value, count: int = 4) -> list[Value]:
    return [table.slice(1, column, column + 1) for column in range(count)]


def _sampled(maps: Value, images: Value, corners: Value, rows: int, columns: int) -> Value:
    """Bilinear samples on an even grid that includes the corners, which are in 0..1. Outside is 0."""
    x0, y0, x1, y1 = _columns(corners)
    height, width = maps.size(2), maps.size(3)
    pixels = maps.transpose(0, 2, 3, 1).reshape(-1, maps.size(1))
    terms = [
        pixels.take((images.cast(np.int64).unsqueeze(1, 2) * height + y.unsqueeze(2)) * width + x.unsqueeze(1))
        * (y_share.unsqueeze(2, 3) * x_share.unsqueeze(1, 3))
        for y, y_share in _linear_taps(y0, y1, rows, height)
        for x, x_share in _linear_taps(x0, x1, columns, width)
    ]
    return sum(terms[1:], terms[0]).transpose(0, 3, 1, 2)


def _linear_taps(first: Value, last: Value, count: int, size: Value) -> list[tuple[Value, Value]]:
    top, steps = first.like(size - 1), np.linspace(0, 1, count) if count > 1 else np.array([0.5])
    places = (first + (last - first) * steps).where(steps < 1, last) * top
    inside, places = first.like((places >= 0) & (places <= top)), places.clip(0, top)
    below, above = places.then("Floor"), places.then("Ceil")
    return [(below.cast(np.int64), (1 - (places - below)) * inside), (above.cast(np.int64), (places - below) * inside)]


@form("ROIPooling")
def region_pooling(op: roi_pooling.ROIPooling, features: Operand, regions: Operand) -> Value:
    images, corners, live = _regions(regions)
    if op.method == "bilinear":
        return _sampled(features, images, corners, *op.grid).where(live, 0)
    # MaxRoiPool finds the edges of its bins in floats, so it is given each bin as a region of its own.
    x0, y0, x1, y1 = _columns(round_half_away(corners * op.scale).cast(np.int64))
    (top, bottom), (left, right) = _bins(y0, y1, op.grid[0]), _bins(x0, x1, op.grid[1])
    parts = images.unsqueeze(1, 2), left.unsqueeze(1), top.unsqueeze(2), right.unsqueeze(1), bottom.unsqueeze(2)
    bins = features.graph.stack([images.like(part).expand(1, op.grid) for part in parts], 3).reshape(-1, 5)
    maxima = features.then("MaxRoiPool", bins, pooled_shape=(1, 1), spatial_scale=1.0)
    return maxima.reshape(-1, op.grid, features.size(1)).transpose(0, 3, 1, 2).where(live, 0)


def _bins(first: Value, last: Value, count: int) -> tuple[Value, Value]:
    """The first and the last pixel of each bin."""
    extent, places = (last - first + 1).maximum(1), np.arange(count)
    return first + extent * places / count, first + (extent * (places + 1) - 1) / count


@form("PSROIPooling")
def position_sensitive(op: roi_pooling.PSROIPooling, features: Operand, regions: Operand) -> Value:
    images, corners, live = _regions(regions)
    return (_averaged if op.averages else _interpolated)(op, features, images, corners).where(live, 0)


def _averaged(op: roi_pooling.PSROIPooling, features: Operand, images: Value, corners: Value) -> Value:
    """With running sums, a bin of any size takes four look-ups. In float32, their differences would be noise."""
    graph, grid = features.graph, op.grid
    x0, y0, x1, y1 = _columns((round_half_away(corners) + np.array([0, 0, 1, 1])) * op.scale)

    def edges(start: Value, end: Value, size: Value) -> tuple[Value, Value]:
        places = ((end - start).maximum(0.1) / grid * np.arange(grid + 1) + start).clip(0, size)
        return places.slice(1, 0, -1).then("Floor").cast(np.int64), places.slice(1, 1, grid + 1).then("Ceil").cast(
            np.int64
        )

    top, bottom = (each.unsqueeze(1, 3) for each in edges(y0, y1, features.size(2)))
    left, right = (each.unsqueeze(1, 2) for each in edges(x0, x1, features.size(3)))
    sums = features.pad(graph.vector(0, 0, 1, 1, 0, 0, 0, 0)).then("Cast", to=np.dtype(np.float64))
    sums = sums.then("CumSum", graph.value(2, np.int64)).then("CumSum", graph.value(3, np.int64)).reshape(-1)
    own = np.arange(op.depth * grid * grid).reshape(op.depth, grid, grid)
    planes = images.cast(np.int64).unsqueeze(1, 2, 3) * own.size + own

    def corner(y: Value, x: Value) -> Value:
        return sums.take((planes * (features.size(2) + 1) + y) * (features.size(3) + 1) + x)

    total = corner(bottom, right) - corner(top, right) - corner(bottom, left) + corner(top, left)
    return total.then("Cast", to=np.dtype(np.float32)) / ((bottom - top) * (right - left)).maximum(1)


def _interpolated(op: roi_pooling.PSROIPooling, features: Operand, images: Value, corners: Value) -> Value:
    scaled = corners * op.scale
    start, end = scaled.take([0, 1, 0, 1], 1), scaled.take([2, 3, 2, 3], 1)
    step, samples = (end - start) / (op.bins[::-1] * 2), []
    for cell, (row, column) in enumerate(np.ndindex(op.bins)):
        own = features.slice(1, cell * op.depth, (cell + 1) * op.depth)
        samples.append(_sampled(own, images, start + step * [column, row, column + 1, row + 1], op.grid, op.grid))
    return sum(samples[1:], samples[0]) / len(samples)


@form("ROIAlign")
def region_align(op: aligning.ROIAlign, x: Operand, boxes: Operand, images: Operand) -> Value:
    # ONNX's own maximum is over the weighted taps, so this one is pooled from a finer grid of single samples.
    finer = op.sampling_ratio if op.mode == "max" else 1
    if not finer:
        raise refuse("a maximum over an adaptive number of samples")
    found = x.then(
        "RoiAlign",
        boxes + 0.5 if op.aligned_mode == "half_pixel" else boxes,
        images.cast(np.int64),
        coordinate_transformation_mode="output_half_pixel" if op.aligned_mode == "asymmetric" else "half_pixel",
        output_height=op.pooled[0] * finer,
        output_width=op.pooled[1] * finer,
        sampling_ratio=op.sampling_ratio // finer,
        spatial_scale=op.spatial_scale,
    )
    return (
        found if op.mode == "avg" else found.then("MaxPool", kernel_shape=[finer] * 2, strides=[finer] * 2).maximum(0)
    )


@form("GridSample")
def grid_sample(op: sampling.GridSample, x: Operand, grid: Operand) -> Value:
    return x.then("GridSample", grid, align_corners=op.align_corners, mode=op.mode, padding_mode=op.padding_mode)


@form("DeformableConvolution")
def deformable_convolution(
    op: sampling.DeformableConvolution, x: Operand, offsets: Operand, weights: Operand, mask: Operand | None = None
) -> Value:
    """Gathers the samples of every tap as channels, and mixes them with a 1x1 convolution."""
    static_shape(Fact(x.shape[1:] + weights.shape, x.dtype))
    geometry, groups, (height, width) = op.geometry(x, weights), op.deformable_group, x.shape[2:]
    grid = np.indices((*geometry.kernel, *geometry.output))
    shifts = offsets.reshape(0, groups, -1, 2, math.prod(geometry.output))

    def taps(axis: int, size: int) -> list[tuple[Value, Value]]:
        start = grid[axis] * geometry.dilations[axis] + grid[axis + 2] * geometry.strides[axis]
        places = shifts.take(axis, 3).reshape(0, 0, 1, -1) + (start.ravel() - geometry.pads_begin[axis])
        scale = x.like(1 if op.zero_padded else (places >= 0) & (places < size))
        places = places if op.zero_padded else places.minimum(size - 1)
        low = places.then("Floor")
        pairs = [(low, 1 - (places - low)), (low + 1, places - low)]
        return [(at.clip(0, size - 1).cast(np.int64), share * scale * ((at >= 0) & (at < size))) for at, share in pairs]

    planes = x.reshape(0, groups, -1, height * width)
    terms = [
        planes.take_along((y * width + u).expand(x.shape[1] // groups, 1), 3) * (y_share * u_share)
        for y, y_share in taps(0, height)
        for u, u_share in taps(1, width)
    ]
    samples = sum(terms[1:], terms[0])
    samples = samples if mask is None else samples * mask.reshape(0, groups, 1, -1)
    return samples.reshape(0, -1, geometry.output).then("Conv", weights.reshape(0, -1, 1, 1), group=op.group)
