"""Ops that read a map between its pixels, at places that come with the data."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from irkit.ir.attributes import Attributes
from irkit.ir.model import Shape
from irkit.ops.base import Fact, Op
from irkit.ops.definitions.interpolate import cubic_weights
from irkit.ops.definitions.unary import round_half_away
from irkit.ops.scaling import HOMOGENEOUS
from irkit.ops.shape_checks import (
    Operand,
    checked_indices,
    divided,
    require,
    require_float,
    require_rank,
    require_room,
    require_shape,
    size_of,
)
from irkit.ops.table import op
from irkit.ops.traits import Family
from irkit.ops.windows import Geometry, Window

AxisTaps = list[tuple[np.ndarray, np.ndarray]]
"""Along one axis: the whole-numbered places to read, each with its weight."""


def linear_taps(places: np.ndarray) -> AxisTaps:
    low = np.floor(places)
    return [(low, 1 - (places - low)), (low + 1, places - low)]


def sampled(image: np.ndarray, rows: AxisTaps, columns: AxisTaps) -> np.ndarray:
    """Reads [channel, y, x] at every pair of taps. Outside the image there are zeros."""
    shape = (len(image), *np.broadcast_shapes(rows[0][0].shape, columns[0][0].shape))
    require_room(shape, image.dtype, "Its samples")
    total = np.zeros(shape, np.float32)
    across = list(_inside(columns, image.shape[2]))
    for y, y_weights in _inside(rows, image.shape[1]):
        for x, x_weights in across:
            total += image[:, y, x] * (y_weights * x_weights)
    return total


def _inside(taps: AxisTaps, size: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for places, weights in taps:
        inside = (places >= 0) & (places < size)
        yield np.where(inside, places, 0).astype(np.intp), np.where(inside, weights, 0).astype(np.float32)


def require_map(x: Fact) -> None:
    require_float(x)
    require_rank(x, "input", 4)
    require(0 not in x.shape[2:], f"Its input {list(x.shape)} is empty.")


@op("GridSample", 9)
class GridSample(Op):
    scaling = HOMOGENEOUS

    def parse(self, attributes: Attributes) -> None:
        self.align_corners = attributes.flag("align_corners", False)
        self.mode = attributes.choice("mode", ("bilinear", "bicubic", "nearest"), "bilinear")
        self.padding_mode = attributes.choice("padding_mode", ("zeros", "border", "reflection"), "zeros")

    def infer(self, x: Fact, grid: Fact) -> Fact:
        require_map(x)
        require_shape(grid, "grid", (x.shape[0], -1, -1, 2))
        return Fact(x.shape[:2] + grid.shape[1:3], x.dtype)

    def run(self, x: np.ndarray, grid: np.ndarray) -> np.ndarray:
        result = np.empty(x.shape[:2] + grid.shape[1:3], np.float32)
        for item, places in enumerate(grid):
            result[item] = sampled(
                x[item], self._taps(places[..., 1], x.shape[2]), self._taps(places[..., 0], x.shape[3])
            )
        return result

    def _taps(self, unit: np.ndarray, size: int) -> AxisTaps:
        places = (unit + 1) / 2 * (size - 1) if self.align_corners else ((unit + 1) * size - 1) / 2
        if self.mode == "nearest":
            taps = [(np.rint(places), np.ones_like(places))]
        elif self.mode == "bilinear":
            taps = linear_taps(places)
        else:
            taps = [
                (tap, cubic_weights(np.abs(tap - places), -0.75))
                for tap in (np.floor(places) + k for k in range(-1, 3))
            ]
        return [(self._folded(tap, size), weights) for tap, weights in taps]

    def _folded(self, places: np.ndarray, size: int) -> np.ndarray:
        if self.padding_mode != "reflection":
            return places if self.padding_mode == "zeros" else np.clip(places, 0, size - 1)
        edge_repeats = 0 if self.align_corners else 1
        period = max(2 * (size - 1 + edge_repeats), 1)
        places = places % period
        return np.where(places < size, places, period - places - edge_repeats)


@op("DeformableConvolution", 1, 8)
class DeformableConvolution(Op):
    family = Family.CONVOLUTION
    is_heavy = True

    def parse(self, attributes: Attributes) -> None:
        self.window = Window(attributes)
        self.group, self.deformable_group = attributes.integer("group", 1), attributes.integer("deformable_group", 1)
        self.zero_padded = attributes.flag("bilinear_interpolation_pad", False)

    def geometry(self, x: Operand, weights: Operand) -> Geometry:
        return self.window.geometry(x.shape[2:], weights.shape[2:])

    def infer(self, x: Fact, offsets: Fact, weights: Fact, mask: Fact | None = None) -> Fact:
        require_map(x)
        require_shape(weights, "weights", (-1, divided(x.shape[1], self.group, "channel axis"), -1, -1))
        divided(weights.shape[0], self.group, "output channel axis")
        divided(x.shape[1], self.deformable_group, "channel axis")
        space, taps = self.geometry(x, weights).output, size_of((self.deformable_group, *weights.shape[2:]))
        require_shape(offsets, "offsets", (x.shape[0], size_of((2, taps)), *space))
        if mask:
            require_shape(mask, "mask", (x.shape[0], taps, *space))
        return Fact((x.shape[0], weights.shape[0], *space), x.dtype)

    def run(
        self, x: np.ndarray, offsets: np.ndarray, weights: np.ndarray, mask: np.ndarray | None = None
    ) -> np.ndarray:
        geometry, groups = self.geometry(x, weights), self.deformable_group
        shape = (*geometry.kernel, *geometry.output)
        require_room((x.shape[1], *shape), x.dtype, "Its samples")
        grid = np.indices(shape, np.float32, sparse=True)
        ys, xs = (
            grid[a] * geometry.dilations[a] + grid[a + 2] * geometry.strides[a] - geometry.pads_begin[a] for a in (0, 1)
        )
        filters = weights.reshape(self.group, len(weights) // self.group, -1).swapaxes(1, 2)
        result = np.empty((len(x), len(weights), *geometry.output), np.float32)
        for item, image in enumerate(x):
            shifts = offsets[item].reshape(groups, *geometry.kernel, 2, *geometry.output)
            parts = zip(np.split(image, groups), ys + shifts[:, :, :, 0], xs + shifts[:, :, :, 1], strict=True)
            samples = np.stack(
                [sampled(part, self._taps(y, x.shape[2]), self._taps(u, x.shape[3])) for part, y, u in parts]
            )
            if mask is not None:
                samples *= mask[item].reshape(groups, 1, *shape)
            rows = samples.reshape(self.group, filters.shape[1], -1).swapaxes(1, 2)
            result[item] = self.matmul(rows, filters).swapaxes(1, 2).reshape(result.shape[1:])
        return result

    def _taps(self, places: np.ndarray, size: int) -> AxisTaps:
        if self.zero_padded:
            return linear_taps(places)
        inside = (places >= 0) & (places < size)
        return [(tap, weights * inside) for tap, weights in linear_taps(np.minimum(places, size - 1))]

    def flops(self, inputs: Sequence[Shape], outputs: Sequence[Shape]) -> int:
        return 2 * math.prod(outputs[0]) * math.prod(inputs[2][1:])


@op("DeformablePSROIPooling")
class DeformablePSROIPooling(Op):
    """Position-sensitive pooling whose bins are moved by learnt offsets."""

    def parse(self, attributes: Attributes) -> None:
        attributes.choice("mode", ("bilinear_deformable",), "bilinear_deformable")
        self.channels, self.bins = attributes.integer("output_dim"), attributes.integer("group_size", 1)
        self.samples = attributes.integer("spatial_bins_y", 1), attributes.integer("spatial_bins_x", 1)
        self.spatial_scale, self.trans_std = attributes.number("spatial_scale"), attributes.number("trans_std", 1.0)
        self.part_size = attributes.integer("part_size", 1)
        require(min(self.channels, self.bins, self.part_size, *self.samples) > 0, "All its sizes must be positive.")

    def infer(self, x: Fact, boxes: Fact, offsets: Fact | None = None) -> Fact:
        require_map(x)
        require_shape(x, "input", (-1, self.channels * self.bins**2, -1, -1))
        require_shape(boxes, "boxes", (-1, 5))
        if offsets:
            require_shape(offsets, "offsets", (boxes.shape[0], -1, self.part_size, self.part_size))
        return Fact((boxes.shape[0], self.channels, self.bins, self.bins), x.dtype)

    def run(self, x: np.ndarray, boxes: np.ndarray, offsets: np.ndarray | None = None) -> np.ndarray:
        if offsets is None:
            offsets = np.zeros((len(boxes), 2, 1, 1), np.float32)
        classes = divided(offsets.shape[1], 2, "offsets' channel axis")
        per_class = divided(self.channels, classes, "output_dim")
        require_room(self.samples, x.dtype, "Its samples")
        maps = x.reshape(len(x), classes, per_class, self.bins, self.bins, *x.shape[2:])
        images = checked_indices(boxes[:, 0], len(x), lowest=0)
        starts = round_half_away(boxes[:, 2:0:-1]) * self.spatial_scale - 0.5
        lengths = np.maximum((round_half_away(boxes[:, :2:-1]) + 1) * self.spatial_scale - 0.5 - starts, 0.1)
        result = np.zeros((len(boxes), *maps.shape[1:5]), np.float32)
        for box, kind, row, column in np.ndindex(len(boxes), classes, self.bins, self.bins):
            part = (each * offsets.shape[2] // self.bins for each in (row, column))
            shift = offsets[(box, [2 * kind + 1, 2 * kind], *part)] * self.trans_std
            corner = starts[box] + (np.array([row, column], np.float32) / self.bins + shift) * lengths[box]
            image = maps[images[box], kind, :, row, column]
            result[box, kind, :, row, column] = self._average(image, corner, lengths[box] / self.bins)
        return result.reshape(len(boxes), self.channels, self.bins, self.bins)

    def _average(self, image: np.ndarray, corner: np.ndarray, extent: np.ndarray) -> np.ndarray:
        axes = []
        for start, length, count, size in zip(corner, extent, self.samples, image.shape[1:], strict=True):
            places = start + np.arange(count, dtype=np.float32) * (length / count)
            axes.append(np.clip(places[(places >= -0.5) & (places <= size - 0.5)], 0, size - 1))
        samples = sampled(image, linear_taps(axes[0][:, None]), linear_taps(axes[1]))
        return samples.sum((1, 2)) / max(samples[0].size, 1)
