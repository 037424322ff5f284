"""Convolution with fewer multiplications: Winograd's minimal filtering, over square patches."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from irkit.kernels import records
from irkit.kernels.processor import processor
from irkit.kernels.winograd_points import GAINS, LATE_GAINS, PAIRS, WHOLE_PAIRS
from irkit.runtime.native.tile_ops.integers import as_words
from irkit.runtime.native.tile_ops.linear import (
    LinearOp,
    Panels,
    Weights,
    Words,
    convolve,
    panel_width,
    precision_of,
    product_cycles,
    spans,
    step_cost,
    tap_runs,
    write_panels,
)
from irkit.runtime.native.tile_ops.loops import Address, Box, Cursor, address, ceiling, extents, largest
from irkit.runtime.native.views import Buffer, constant

_PLANE_GAP = 16
"""Floats between planes, so that they do not all fall into one set of the cache."""
_TRANSFORM_CYCLES, _PLANE_CYCLES = 3, 40
"""For each vector that a transform moves, and for starting on a plane's product."""


def _filter_transform(pairs: Sequence[float], kernel: int) -> np.ndarray:
    """[points, kernel]: the filter's polynomial at each point, over the point's distances to the others."""
    finite = [0.0, *(sign * point for point in pairs for sign in (1, -1))]
    rows = [
        point ** np.arange(kernel) / math.prod(point - other for other in finite if other != point) for point in finite
    ]
    return np.array([*rows, np.arange(kernel) == kernel - 1])


def _whole_filter_transform(points: int) -> np.ndarray:
    transform = _filter_transform(WHOLE_PAIRS[points], 3) * GAINS[points]
    transform[-1] /= LATE_GAINS[points]
    return np.rint(transform)


def stays_exact(points: int, largest_input: int, largest_weight: int, largest_sum: int) -> bool:
    """Whether a 3x3 filter's transformed integers fit 16 bits, and its sums fit 32 with the even part of the gain."""
    input_growth = math.prod(1 + point**2 for point in WHOLE_PAIRS[points])
    filter_growth, gain = np.abs(_whole_filter_transform(points)).sum(1).max(), GAINS[points] ** 2
    largest_item = max(largest_input * input_growth**2, largest_weight * filter_growth**2)
    return largest_item < 2**15 and largest_sum * (gain & -gain) < 2**31


@dataclass(eq=False, kw_only=True)
class WinogradOp(LinearOp):
    """For stride 1 and one group. Patches count from the map's corner, so tiling changes no result."""

    weights: Weights
    """[1, outputs, inputs, kernel, kernel]"""
    points: int
    dilation: int
    pads: Sequence[int]
    channel_axis: int = 1

    @property
    def is_whole(self) -> bool:
        return isinstance(self.weights, Words)

    @property
    def side(self) -> int:
        """The outputs along one side of a patch."""
        return self.points - self.weights.shape[-1] + 1

    @property
    def precision(self) -> str:
        return precision_of(self.weights)

    @property
    def label(self) -> str:
        return "winograd F({0}x{0},{1}x{1})".format(self.side, self.weights.shape[-1])

    @property
    def grains(self) -> Sequence[int]:
        return 1, panel_width(), self.side * self.dilation, self.side * self.dilation

    def needs(self, box: Box) -> list[Box]:
        grain, halo = self.side * self.dilation, (self.weights.shape[-1] - 1) * self.dilation
        space = [
            (start - pad, ceiling(end, grain) * grain - pad + halo)
            for (start, end), pad in zip(box[2:], self.pads, strict=True)
        ]
        data = [box[0], (0, self.inputs[0].shape[1]), *space]
        return [data, box] if self.tail.has_residual else [data]

    def _patches(self, sizes: Sequence[int]) -> list[int]:
        return [sizes[0], *(ceiling(size, self.side * self.dilation) * self.dilation for size in sizes[2:])]

    def cycles(self, sizes: Sequence[int]) -> float:
        patches, inputs, planes = math.prod(self._patches(sizes)), self.weights.shape[2], self.points**2
        vectors = ceiling(inputs, processor().lanes) + ceiling(sizes[1], processor().lanes)
        return planes * (
            product_cycles(patches, inputs * step_cost(self.weights), sizes[1])
            + _TRANSFORM_CYCLES * patches * vectors
            + _PLANE_CYCLES
        )

    def weight_bytes(self, sizes: Sequence[int]) -> int:
        return records.FLOAT.itemsize * self.points**2 * sizes[1] * self.weights.shape[2]

    def scratch_bytes(self, sizes: Sequence[int]) -> int:
        return (
            records.FLOAT.itemsize
            * self.points**2
            * math.prod(self._patches(sizes))
            * (self.weights.shape[2] + sizes[1])
        )

    def _planes(self, patches: int, channels: int) -> tuple[Buffer, int, int]:
        """Room for one value per point, patch and channel, with the steps between planes and between patches."""
        patch_step = ceiling(channels, processor().lanes) * processor().lanes
        plane_step = patches * patch_step + _PLANE_GAP
        return Buffer(self.points**2 * plane_step, slot=records.SCRATCH_SLOT), plane_step, patch_step

    def emit(self, box: Box, y: Cursor, xs: Sequence[Cursor]) -> Iterator[records.Record]:
        outputs, inputs = self.weights.shape[1:3]
        sizes, variant = extents(box), (self.points, self.side, self.is_whole)
        loops = dict(zip(("outer", "middle", "inner"), self._patches(sizes), strict=True))
        patches = math.prod(loops.values())
        before, in_plane, in_patch = self._planes(largest(patches), inputs)
        after, out_plane, out_patch = self._planes(largest(patches), largest(sizes[1]))
        shared = {"variant": variant, **loops, "dilation": self.dilation}
        yield records.WinogradIn(
            **shared,
            channels=inputs,
            x=xs[0].pixels,
            planes=Address(before),
            plane_step=in_plane,
            patch_step=in_patch,
        )
        zeros = address(constant(np.zeros(outputs, np.float32)))
        taps, depth = tap_runs([np.arange(inputs)])
        for panels, first, count in spans(outputs, box[1]):
            shape = (self.points**2, panels.count, inputs, panels.width)
            packed = self.stored(self.weights, (self.points, panels), shape, partial(self._transform, panels))
            products = Address(after, first - box[1][0], (0, 0, out_patch, out_plane))
            yield convolve(
                self.weights,
                panels,
                first,
                **{"outer": 1, "middle": 1, "inner": patches, "bias_group": 0},
                **self.finishing(0, count, products, products) | {"bias": zeros, "tail": 0},
                **({"is_raw": 1} if self.is_whole else {}),
                x=Address(before, 0, (0, 0, in_patch, in_plane)),
                w=address(packed, (first - panels.start) * inputs),
                taps=address(taps),
                tap_count=taps.size,
                depth=depth,
                groups=self.points**2,
                w_group=packed.strides[0],
            )
        yield records.WinogradOut(
            **shared,
            **self.finishing(box[1][0], sizes[1], y.pixels, (xs[-1] if self.tail.has_residual else y).pixels),
            planes=Address(after),
            plane_step=out_plane,
            patch_step=out_patch,
            height=sizes[2],
            width=sizes[3],
        )

    def _transform(self, panels: Panels, target: np.ndarray) -> None:
        if isinstance(self.weights, Words):
            return _transform_words(self.weights, self.points, panels, target)
        _, _, inputs, kernel, _ = self.weights.shape
        weights = self.scaled(self.weights)[0, panels.start : panels.end].reshape(-1, inputs, kernel**2)
        taps = np.zeros((kernel**2, *target.shape[1:]), np.float32)
        write_panels(taps, weights.transpose(2, 0, 1))
        one_way = _filter_transform(PAIRS[self.points], kernel)
        np.matmul(
            np.kron(one_way, one_way).astype(np.float32), taps.reshape(kernel**2, -1), target.reshape(len(target), -1)
        )


def _transform_words(weights: Words, points: int, panels: Panels, target: np.ndarray) -> None:
    """A panel at a time, which keeps the copies small. The numbers are too small for FP32 to round them."""
    one_way, numbers = _whole_filter_transform(points), weights.numbers()[0, : panels.end]
    both_ways = np.kron(one_way, one_way).astype(np.float32)
    for panel, first in enumerate(range(panels.start, panels.end, panels.width)):
        filters = numbers[first : first + panels.width]
        planes = (both_ways @ filters.reshape(-1, 9).T.astype(np.float32)).reshape(points**2, *filters.shape[:2])
        write_panels(target[:, panel : panel + 1], as_words(planes, 2, 2, weights.count))
