"""Pools regions of a feature map to a fixed grid. A region is a row of image, x0, y0, x1, y1."""

from collections.abc import Iterator

import numpy as np

from irkit.ir.attributes import Attributes
from irkit.ops.base import Fact, Op
from irkit.ops.shape_checks import per_channel, require, require_float, require_rank, require_shape
from irkit.ops.table import op


def _listed(features: np.ndarray, regions: np.ndarray) -> np.ndarray:
    """The regions before the row of -1 with which a Proposal ends its list."""
    regions = regions[: np.argmax(np.append(regions[:, 0], -1) == -1)]
    for image in np.unique(regions[:, 0]):
        require(0 <= image < len(features), f"A region is for image {image}, in a batch of {len(features)}.")
    require(np.isfinite(regions).all(), "A region has a corner that is not finite.")
    return regions


def _regions(features: np.ndarray, regions: np.ndarray) -> Iterator[tuple[int, int, np.ndarray]]:
    """The position, image and corners of each listed region."""
    return ((position, int(region[0]), region[1:]) for position, region in enumerate(_listed(features, regions)))


def _rounded(values: np.ndarray) -> np.ndarray:
    """Halves go away from 0."""
    return np.trunc(values + np.copysign(0.5, values.astype(np.float64)))


def _sampled(maps: np.ndarray, corners: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """Bilinear samples of [C, H, W] on an even grid that includes the corners, which are in 0..1. Outside is 0."""
    x0, y0, x1, y1 = corners
    for axis, first, last, count in ((1, y0, y1, rows), (2, x0, x1, columns)):
        top = np.float32(maps.shape[axis] - 1)
        places = np.linspace(first * top, last * top, count) if count > 1 else np.array([(first + last) / 2 * top])
        inside, places = (places >= 0) & (places <= top), places.clip(0, top)
        below, above = (maps.take(each(places).astype(np.intp), axis) for each in (np.floor, np.ceil))
        share, kept = (per_channel(each.astype(np.float32), 3, axis) for each in (places % 1, inside))
        maps = (below + (above - below) * share) * kept
    return maps


class _RegionPooling(Op):
    def parse(self, attributes: Attributes) -> None:
        self.scale = np.float32(attributes.number("spatial_scale"))
        require(np.isfinite(self.scale), "Its spatial_scale is not finite.")

    def require_operands(self, features: Fact, regions: Fact) -> None:
        require_float(features)
        require_rank(features, "feature map", 4)
        require(0 not in features.shape[2:], "Its feature map is empty.")
        require_shape(regions, "regions", (-1, 5))


@op("ROIPooling", 2)
class ROIPooling(_RegionPooling):
    def parse(self, attributes: Attributes) -> None:
        self.grid = attributes.integer("pooled_h"), attributes.integer("pooled_w")
        super().parse(attributes)
        self.method = attributes.choice("method", ("max", "bilinear"), "max")
        require(min(self.grid) > 0, "Its pooled_h and pooled_w must be positive.")

    def infer(self, features: Fact, regions: Fact) -> Fact:
        self.require_operands(features, regions)
        return Fact((regions.shape[0], features.shape[1], *self.grid), features.dtype)

    def run(self, features: np.ndarray, regions: np.ndarray) -> np.ndarray:
        result = np.zeros((len(regions), features.shape[1], *self.grid), np.float32)
        for position, image, corners in _regions(features, regions):
            if self.method == "bilinear":
                result[position] = _sampled(features[image], corners, *self.grid)
            else:
                self._fill_with_maxima(result[position], features[image], corners)
        return result

    def _fill_with_maxima(self, bins: np.ndarray, maps: np.ndarray, corners: np.ndarray) -> None:
        x0, y0, x1, y1 = map(int, _rounded((corners * self.scale).clip(-(2**31), 2**31)))
        columns = _bins(x0, x1, self.grid[1], maps.shape[2])
        for row, rows in _bins(y0, y1, self.grid[0], maps.shape[1]):
            strip = maps[:, rows].max(1)
            for column, span in columns:
                bins[:, row, column] = strip[:, span].max(1)


def _bins(first: int, last: int, count: int, size: int) -> list[tuple[int, slice]]:
    """The bins that are not empty, each from the floor of its start to the ceiling of its end."""
    extent = max(last - first + 1, 1)
    edges = [(first + index * extent // count, first - (-(index + 1) * extent // count)) for index in range(count)]
    spans = [slice(max(start, 0), min(stop, size)) for start, stop in edges]
    return [(index, span) for index, span in enumerate(spans) if span.start < span.stop]


@op("PSROIPooling")
class PSROIPooling(_RegionPooling):
    """Position-sensitive: each bin of a region reads channels of its own."""

    def parse(self, attributes: Attributes) -> None:
        self.depth, self.grid = attributes.integer("output_dim"), attributes.integer("group_size", 1)
        super().parse(attributes)
        self.averages = attributes.choice("mode", ("average", "bilinear"), "average") == "average"
        self.bins = self.grid, self.grid
        if not self.averages:
            self.bins = attributes.integer("spatial_bins_y", 1), attributes.integer("spatial_bins_x", 1)
        require(min(self.depth, self.grid, *self.bins) > 0, "Its output_dim, group_size and bins must be positive.")

    def infer(self, features: Fact, regions: Fact) -> Fact:
        self.require_operands(features, regions)
        require_shape(features, "feature map", (-1, self.depth * self.bins[0] * self.bins[1], -1, -1))
        return Fact((regions.shape[0], self.depth, self.grid, self.grid), features.dtype)

    def run(self, features: np.ndarray, regions: np.ndarray) -> np.ndarray:
        result = np.zeros((len(regions), self.depth, self.grid, self.grid), np.float32)
        if self.averages:
            listed = _listed(features, regions)
            result[: len(listed)] = self._averaged(features, listed)
            return result
        for position, image, corners in _regions(features, regions):
            result[position] = self._interpolated(features[image], corners)
        return result

    def _averaged(self, features: np.ndarray, regions: np.ndarray) -> np.ndarray:
        scaled = np.add(_rounded(regions[:, None, 1:]), [0, 0, 1, 1]).astype(np.float32) * self.scale
        start = scaled[..., :2]
        step = np.maximum(scaled[..., 2:] - start, np.float32(0.1)) / np.float32(self.grid)
        edges = np.nan_to_num(np.arange(self.grid + 1)[:, None] * step + start).astype(np.float32)
        edges = edges.clip(0, features.shape[:1:-1])  # [region, edge, x and y]
        starts, ends = np.floor(edges[:, :-1]).astype(np.intp), np.ceil(edges[:, 1:]).astype(np.intp)
        return self.engine.bin_means(features, regions[:, 0].astype(np.intp), starts, ends)

    def _interpolated(self, maps: np.ndarray, corners: np.ndarray) -> np.ndarray:
        start, end = np.split(corners * self.scale, 2)
        step = (end - start) / np.array(self.bins[::-1], np.float32)
        samples = []
        for own, (row, column) in zip(
            maps.reshape(-1, self.depth, *maps.shape[1:]), np.ndindex(self.bins), strict=True
        ):
            cell = np.tile(start, 2) + np.array([column, row, column + 1, row + 1], np.float32) * np.tile(step, 2)
            samples.append(_sampled(own, cell, self.grid, self.grid))
        return np.mean(samples, 0)
