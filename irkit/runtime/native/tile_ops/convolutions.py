"""Direct convolution: plain, grouped, depthwise and transposed, over one to three axes."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product
from typing import NamedTuple

import numpy as np

from irkit.kernels import records
from irkit.ops.windows import Geometry
from irkit.runtime.native.tile_ops.integers import word_box
from irkit.runtime.native.tile_ops.linear import (
    LinearOp,
    Panels,
    Weights,
    Words,
    convolve,
    is_far,
    panel_width,
    precision_of,
    product_cycles,
    spans,
    step_cost,
    tap_runs,
    tap_table,
)
from irkit.runtime.native.tile_ops.loops import (
    Address,
    Box,
    Cursor,
    Nest,
    PerTask,
    address,
    ceiling,
    extents,
    least,
    merged_loops,
    most,
    nests,
)
from irkit.runtime.native.tile_ops.zones import Zone
from irkit.runtime.native.views import View

_PIXELS_AHEAD, _FLOATS_AHEAD = 8, 1024
"""A depthwise kernel fetches at least so far ahead of the last tap that it reads."""
_DEPTHWISE_TAP_CYCLES, _DEPTHWISE_STORE_CYCLES = 0.6, 3
_ZONE_CYCLES = 200


class Phase(NamedTuple):
    """The output places `first + j * out_step` of an axis. They weigh input `j * in_step + offsets[i]` by `taps[i]`."""

    first: int
    taps: tuple[int, ...]
    offsets: tuple[int, ...]


class Axis(NamedTuple):
    """A plain convolution has one phase. A transposed one is a plain one for each place within its stride."""

    out_step: int
    in_step: int
    phases: list[Phase]
    lowest: int
    highest: int


def spatial_axes(geometry: Geometry, transposed: bool) -> list[Axis]:
    """Taps that only ever meet padding are left out."""
    axes = []
    for size, kernel, stride, dilation, pad, _, output in zip(*geometry, strict=True):
        out_step, in_step = (stride, 1) if transposed else (1, stride)
        last = (ceiling(output, out_step) - 1) * in_step
        phases = []
        for first in range(min(out_step, output)):
            reach = {tap: first + pad - tap * dilation if transposed else tap * dilation - pad for tap in range(kernel)}
            offsets = {tap: at // out_step for tap, at in reach.items() if at % out_step == 0}
            used = {tap: at for tap, at in offsets.items() if -last <= at < size}
            phases.append(Phase(first, tuple(used), tuple(used.values())))
        reached = [offset for phase in phases for offset in phase.offsets] or [0]
        axes.append(Axis(out_step, in_step, phases, min(reached), max(reached)))
    return axes


@dataclass(eq=False, kw_only=True)
class FilterOp(LinearOp):
    weights: Weights
    """[groups, outputs, inputs, *kernel]"""
    axes: list[Axis]
    channel_axis: int = 1
    zones: Sequence[Zone] = ()
    """If there are any, they cover the output, and each gets calls of its own."""

    @property
    def precision(self) -> str:
        return precision_of(self.weights)

    def cycles(self, sizes: Sequence[int]) -> float:
        one_pixel = [1, sizes[1], *[1] * len(self.axes)]
        return self._cycles(sizes) + len(self.zones) * (self._cycles(one_pixel) + _ZONE_CYCLES)

    def emit(self, box: Box, y: Cursor, xs: Sequence[Cursor]) -> Iterator[records.Record]:
        if not self.zones:
            yield from self._calls(box, y, xs)
        for zone in self.zones:
            part, cursors = box[:2], [y, *xs]
            for index, (axis, band, (start, end)) in enumerate(zip(self.axes, zone.bands, box[2:], strict=True), 2):
                first, last = (least(most(bound, start), end) for bound in (band.start, band.end))
                part.append((first, last))
                steps = [1, axis.in_step, 1]  # y, x and the residual
                cursors = [each.moved(index, (first - start) * n) for each, n in zip(cursors, steps, strict=False)]
            tail = replace(self.tail, bias=(self.tail.bias + zone.shift).astype(np.float32))
            yield from replace(self, tail=tail)._calls(part, cursors[0], cursors[1:])

    def _cycles(self, sizes: Sequence[int]) -> float:
        """As `cycles`, within one zone."""
        raise NotImplementedError

    def _calls(self, box: Box, y: Cursor, xs: Sequence[Cursor]) -> Iterator[records.Record]:
        """As `emit`, within one zone."""
        raise NotImplementedError

    @cached_property
    def _taps_per_place(self) -> float:
        return math.prod(sum(len(phase.taps) for phase in axis.phases) / len(axis.phases) for axis in self.axes)

    def _grains(self, channels: int) -> list[int]:
        return [1, channels, *(axis.out_step for axis in self.axes)]

    def _needs(self, box: Box, channels: tuple[object, object]) -> list[Box]:
        data = [box[0], channels]
        for (start, end), axis in zip(box[2:], self.axes, strict=True):
            first = start // axis.out_step * axis.in_step + axis.lowest
            data.append((first, most((ceiling(end, axis.out_step) - 1) * axis.in_step + axis.highest + 1, first)))
        return [data, box] if self.tail.has_residual else [data]

    def _phases(self, box: Box, y: Cursor, xs: Sequence[Cursor]) -> Iterator[tuple[Sequence[Phase], Nest]]:
        """The loops over the pixels of each phase, with the addresses of y, the residual and x."""
        out_steps = [1, 1, *(axis.out_step for axis in self.axes)]
        in_steps = [1, 1, *(axis.in_step for axis in self.axes)]
        for phases in product(*(axis.phases for axis in self.axes)):
            sizes, outputs = extents(box), [y, xs[-1] if self.tail.has_residual else y]
            for index, (axis, phase) in enumerate(zip(self.axes, phases, strict=True), 2):
                sizes[index] = ceiling(sizes[index] - phase.first, axis.out_step)
                outputs = [each.moved(index, phase.first) for each in outputs]
            cursors = [*(each.stepping(out_steps) for each in outputs), xs[0].stepping(in_steps)]
            for nest in nests(merged_loops(sizes, cursors, [0, *range(2, len(box))]), cursors, 3):
                yield phases, nest

    def _tap_offsets(self, phases: Sequence[Phase], x: Cursor) -> list[np.ndarray]:
        along = zip(self.axes, phases, x.strides[2:], strict=True)
        return [(np.array(phase.offsets, np.int64) - axis.lowest) * stride for axis, phase, stride in along]

    def _selected(self, phases: Sequence[Phase]) -> np.ndarray:
        weights = self.scaled(self.weights)
        for index, phase in enumerate(phases, 3):
            if len(phase.taps) < weights.shape[index]:
                weights = weights.take(np.array(phase.taps, np.intp), index)
        return weights

    def _key(self, phases: Sequence[Phase]) -> tuple[object, ...]:
        return type(self), tuple(phase.taps for phase in phases)


def _at(start: Address, offset: object, group_step: int = 0) -> Address:
    return Address(start.buffer, start.offset + offset, (*start.steps[:3], group_step))


@dataclass(eq=False, kw_only=True)
class ConvolutionOp(FilterOp):
    """The input may have any layout, but only contiguous channels make long runs."""

    exposure = 0.5

    @property
    def label(self) -> str:
        return "convolution " + "x".join(map(str, self.weights.shape[3:]))

    @property
    def grains(self) -> Sequence[int]:
        return self._grains(panel_width() if self.weights.shape[0] == 1 else self.output.shape[1])

    def needs(self, box: Box) -> list[Box]:
        return self._needs(box, (0, self.inputs[0].shape[1]))

    def _cycles(self, sizes: Sequence[int]) -> float:
        groups, depth = self.weights.shape[0], self.weights.shape[2] * self._taps_per_place * step_cost(self.weights)
        return groups * product_cycles(sizes[0] * math.prod(sizes[2:]), depth, sizes[1] // groups)

    def weight_bytes(self, sizes: Sequence[int]) -> int:
        return records.FLOAT.itemsize * sizes[1] * math.prod(self.weights.shape[2:])

    def _calls(self, box: Box, y: Cursor, xs: Sequence[Cursor]) -> Iterator[records.Record]:
        groups, outputs, inputs = self.weights.shape[:3]
        channel_step = xs[0].strides[1]
        planar = inputs > 1 and channel_step != 1
        for phases, nest in self._phases(box, y, xs):
            offsets = self._tap_offsets(phases, xs[0])
            offsets.insert(0 if planar else len(offsets), np.arange(inputs) * channel_step)
            taps, depth = tap_runs(offsets)
            total = taps.size * depth
            for panels, first, count in spans(outputs, box[1] if groups == 1 else (0, outputs)):
                packed, skipped = self._packed(phases, planar, total, panels), first - box[1][0]
                y_at, residual_at = (_at(each, skipped, outputs) for each in nest.addresses[:2])
                yield convolve(
                    self.weights,
                    panels,
                    first,
                    **nest.counts,
                    **self.finishing(first, count, y_at, residual_at),
                    x=_at(nest.addresses[2], 0, inputs * channel_step),
                    w=address(packed, (first - panels.start) * total),
                    taps=address(taps),
                    tap_count=taps.size,
                    depth=depth,
                    groups=groups,
                    w_group=packed.strides[0],
                    bias_group=outputs,
                )

    def _packed(self, phases: Sequence[Phase], planar: bool, depth: int, panels: Panels) -> View:
        shape = (*self.weights.shape[:2], depth)

        def arrange() -> np.ndarray:
            weights = self._selected(phases)
            return weights if planar else np.moveaxis(weights, 2, -1)

        return self.pack(self.weights, (self._key(phases), planar), arrange, shape, panels)


@dataclass(eq=False, kw_only=True)
class DepthwiseOp(FilterOp):
    per_word: int = 1
    """Of the data. If more than 1, the weights are `Words` too."""

    @property
    def label(self) -> str:
        return "depthwise " + "x".join(map(str, self.weights.shape[3:]))

    @property
    def grains(self) -> Sequence[int]:
        return self._grains(panel_width())

    def needs(self, box: Box) -> list[Box]:
        return self._needs(box, word_box(box, self.per_word)[1])

    def _cycles(self, sizes: Sequence[int]) -> float:
        per_tap = _DEPTHWISE_TAP_CYCLES * step_cost(self.weights)
        return self.vectors(sizes) * (per_tap * self._taps_per_place + _DEPTHWISE_STORE_CYCLES)

    def _record(self, first: PerTask) -> Callable[..., records.Depthwise]:
        if isinstance(self.weights, Words):
            return partial(records.DepthwiseWords, variant=self.per_word, starts=address(self.weights.starts, first))
        return partial(records.Depthwise, variant=1)

    def _calls(self, box: Box, y: Cursor, xs: Sequence[Cursor]) -> Iterator[records.Record]:
        channels, (first, end) = self.weights.shape[0], box[1]
        for phases, nest in self._phases(box, y, xs):
            offsets = self._tap_offsets(phases, xs[0])
            taps, (y_at, _, x_at) = tap_table(offsets), nest.addresses
            newest = sum(int(each.max(initial=0)) for each in offsets)
            ahead = max(_PIXELS_AHEAD, _FLOATS_AHEAD // channels)
            shape = (1, channels, taps.size)
            packed = self.pack(
                self.weights, self._key(phases), partial(self._selected, phases), shape, Panels(0, channels, 1)
            )
            if [len(each) for each in offsets] == [3, 3] and self.tail.only_clamps and self.per_word == 1:
                yield self._nine_taps(nest, offsets, box[1], address(packed, first * taps.size))
                continue
            yield self._record(first)(
                **nest.counts,
                **self.finishing(first, end - first, *nest.addresses[:2]),
                x=x_at,
                x_ahead=newest + ahead * x_at.steps[2] if is_far(x_at) else 0,
                y_ahead=ahead * y_at.steps[2] if is_far(y_at) else 0,
                w=address(packed, first * taps.size),
                taps=address(taps),
                tap_count=taps.size,
            )

    def _nine_taps(
        self, nest: Nest, offsets: Sequence[np.ndarray], channels: tuple[PerTask, PerTask], w: Address
    ) -> records.NineTaps:
        (top, middle, _), (left, centre, _) = (each.tolist() for each in offsets)
        y, _, x = nest.addresses
        tail = self.finishing(channels[0], channels[1] - channels[0], y, y)
        fields = {name: tail[name] for name in ("channels", "y", "bias", "low", "high")}
        return records.NineTaps(
            **nest.counts, **fields, x=_at(x, top + left), w=w, gap=centre - left, row_gap=middle - top
        )
