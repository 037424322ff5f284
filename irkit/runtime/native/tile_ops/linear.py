"""What convolutions and matrix products share: the tail that is fused into them, and packed weights."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from irkit.ir.model import Shape
from irkit.kernels import records
from irkit.kernels.data_caches import cache_sizes
from irkit.kernels.processor import processor
from irkit.ops.shape_checks import replaced
from irkit.runtime.compressed import Compressed, WholeWeights
from irkit.runtime.native.graph.nodes import Tail
from irkit.runtime.native.tile_ops.base import TileOp
from irkit.runtime.native.tile_ops.integers import as_words
from irkit.runtime.native.tile_ops.loops import Address, PerTask, address, ceiling, largest, least, most, where
from irkit.runtime.native.views import Buffer, View, constant, deferred_constant

_BLOCK_GRAIN = 24
"""A multiple of every tile's height."""
_SMALLEST_BLOCK, _FAST_BLOCK = 3 * _BLOCK_GRAIN, 4 * _BLOCK_GRAIN
_LARGEST_BLOCK = records.MOST_BLOCK // _BLOCK_GRAIN * _BLOCK_GRAIN
_INPUT_SHARE = 3
"""A block's inputs may take a third of the second-level cache."""
_STORE_CYCLES, _CUT_STORE_CYCLES, _ROW_CYCLES = 4, 6, 4
"""For each vector of sums, for a last one that is not full, and for each pixel."""
_SHORTEST_TILE = 4


@dataclass(frozen=True)
class Panels:
    """The output channels from `start` to `end`, in panels that are `vectors` wide."""

    start: int
    end: int
    vectors: int

    @property
    def width(self) -> int:
        return self.vectors * processor().lanes

    @property
    def count(self) -> int:
        return ceiling(self.end - self.start, self.width)

    def within(self, span: tuple[PerTask, PerTask]) -> tuple[PerTask, PerTask]:
        """The first channel and the number of channels that lie in `span`."""
        first = least(most(span[0], self.start), self.start + (self.count - 1) * self.width)
        return first, where(span[0] < self.end, most(least(span[1], self.end) - first, 0))

    def filled(self, packed: View) -> Iterator[tuple[int, View]]:
        """Of [*batch, panel, depth, width], the full panels and the last one's lanes, each with its first channel.

        The other lanes are never stored, so they may hold anything.
        """
        full, rest = divmod(self.end - self.start, self.width)
        for first, count, width in ((0, full, self.width), (full, 1, rest)):
            if count and width:
                part = packed.part(packed.rank - 3, first, count).part(packed.rank - 1, 0, width)
                yield self.start + first * self.width, part


def panel_width() -> int:
    return processor().panel * processor().lanes


def panels_for(channels: int) -> list[Panels]:
    """Full panels, then a narrower one for the rest."""
    full, rest = divmod(ceiling(channels, processor().lanes), processor().panel)
    split = min(full * panel_width(), channels)
    return [
        each for each in (Panels(0, split, processor().panel), Panels(split, channels, rest)) if each.end > each.start
    ]


def write_panels(target: np.ndarray, weights: np.ndarray) -> None:
    """From [groups, channels, depth] to [groups, panel, depth, width]. The target starts as zeros."""
    groups, channels, depth = weights.shape
    width = target.shape[-1]
    full, rest = divmod(channels, width)
    target[:, :full] = weights[:, : full * width].reshape(groups, full, width, depth).transpose(0, 1, 3, 2)
    if rest:
        target[:, full, :, :rest] = weights[:, full * width :].transpose(0, 2, 1)


@dataclass(eq=False)
class _Packed(Buffer):
    source: object = None
    """The weights that it was made from: while they live, their address means them."""


@dataclass(frozen=True, eq=False)
class Arranged:
    """A constant, reshaped and then with two axes swapped. It may be compressed, so only packing reads it."""

    source: np.ndarray | Compressed
    reshaped: Shape
    swapped: tuple[int, int] = (0, 0)

    @cached_property
    def shape(self) -> Shape:
        sizes, (a, b) = list(self.reshaped), self.swapped
        sizes[a], sizes[b] = sizes[b], sizes[a]
        return tuple(sizes)

    @property
    def key(self) -> Hashable:
        """Tells it from other arrangements of its source."""
        return self.reshaped, self.swapped

    def values(self) -> np.ndarray:
        return self.arrange(np.asarray(self.source))

    def arrange(self, values: np.ndarray) -> np.ndarray:
        return values.reshape(self.reshaped).swapaxes(*self.swapped)


@dataclass(frozen=True, eq=False)
class Words:
    """Quantised weights without their scales, with `per_word` neighbours along `axis` in each of `count` words."""

    arranged: Arranged
    whole: WholeWeights
    axis: int
    per_word: int
    count: int
    offset: int
    """What was added to each input."""
    joined: int = 1
    """So many groups of a filter count as one, whose zeros keep them apart."""

    @property
    def source(self) -> Compressed:
        assert isinstance(self.arranged.source, Compressed)
        return self.arranged.source

    @cached_property
    def shape(self) -> Shape:
        shape = replaced(self.arranged.shape, self.axis, self.count)
        return (shape[0] // self.joined, shape[1] * self.joined, *shape[2:])

    @property
    def key(self) -> Hashable:
        return self.arranged.key, self.per_word, self.count, self.joined

    @cached_property
    def starts(self) -> View:
        """The bits of the integers that take the offset out of the sums again."""
        return constant((-self.offset * self.whole.sums).astype(np.int32).view(records.FLOAT))

    def numbers(self) -> np.ndarray:
        numbers = self.arranged.arrange(self.source.whole_numbers())
        if self.joined == 1:
            return numbers
        apart = numbers.reshape(-1, self.joined, *numbers.shape[1:])
        blocks = np.einsum("gjoi...,jk->gjoki...", apart, np.eye(self.joined, dtype=numbers.dtype))
        return blocks.reshape(*self.shape[:2], -1, *self.shape[3:])

    def values(self) -> np.ndarray:
        return as_words(self.numbers(), self.axis, self.per_word, self.count)


Weights = Arranged | Words


class WeightStore:
    """Lets the plans for different shapes share packed weights, for as long as any plan uses them."""

    def __init__(self) -> None:
        self._buffers: WeakValueDictionary[Hashable, Buffer] = WeakValueDictionary()

    def packed(
        self, source: np.ndarray | Compressed, how: Hashable, shape: Sequence[int], fill: Callable[[np.ndarray], object]
    ) -> View:
        view = deferred_constant(shape, fill)
        own = _Packed(**vars(view.buffer), source=source)
        identity = (
            source.identity if isinstance(source, Compressed) else (source.ctypes.data, source.shape, source.strides)
        )
        return replace(view, buffer=self._buffers.setdefault((identity, how, tuple(shape)), own))


def tap_table(offsets: Sequence[np.ndarray]) -> View:
    """Every sum of one offset from each axis."""
    return constant(np.ravel(reduce(np.add.outer, offsets, np.zeros((), np.int64))))


def tap_runs(offsets: Sequence[np.ndarray]) -> tuple[View, int]:
    """Where each run of neighbouring inputs starts, and how long the runs are."""
    depth, starts, best = 1, list(offsets), (list(offsets), 1)
    for index in reversed(range(len(starts))):
        if not len(starts[index]) or (np.diff(starts[index]) != depth).any():
            break
        depth, starts[index] = depth * len(starts[index]), starts[index][:1]
        if depth % records.DEPTH_GRAIN == 0:
            best = list(starts), depth
    return tap_table(best[0]), best[1]


def is_far(tensor: Address) -> bool:
    return tensor.buffer.size > cache_sizes().second


def _fitting_pixels(depth: int) -> int:
    fitting = cache_sizes().second // _INPUT_SHARE // (records.FLOAT.itemsize * max(depth, 1))
    return min(max(fitting, _SMALLEST_BLOCK), _LARGEST_BLOCK)


def pixel_block(depth: int) -> int:
    """How many pixels should meet each panel in turn, so that their inputs stay in cache until the last."""
    return _fitting_pixels(depth) // _BLOCK_GRAIN * _BLOCK_GRAIN


def _blocked(call: records.Convolve, vectors: int) -> records.Convolve:
    """Sets how many pixels meet each panel in turn, and what is fetched early."""
    caches, depth, channels = cache_sizes(), call.tap_count * call.depth, largest(call.channels)
    width, weight_bytes = vectors * processor().lanes, call.w.buffer.dtype.itemsize * depth * channels
    if weight_bytes * largest(call.groups) <= caches.first // 2:
        call.block = _FAST_BLOCK  # the weights stay close, so the output can be finished in order
    else:  # a block's inputs should stay in cache until the last panel
        pixels = max(largest(call.outer * call.middle * call.inner), 1)
        blocks = ceiling(pixels, _fitting_pixels(depth))
        call.block = ceiling(ceiling(pixels, blocks), _BLOCK_GRAIN) * _BLOCK_GRAIN

    if is_far(call.x) and call.tap_count == 1 and call.x.steps[2] == depth > 0 and channels:
        # The next block's inputs are one run, of which each panel fetches an equal share. A tile's part of that is
        # rows * depth / panels items, spread over its depth / DEPTH_GRAIN turns.
        panels, rows = ceiling(channels, width), processor().tile_heights(vectors)[1]
        call.x_ahead, call.x_per_pixel = call.block * depth, depth // panels
        call.x_per_turn = ceiling(records.DEPTH_GRAIN * rows, panels)
    return call


def product_cycles(pixels: float, depth: float, channels: int) -> float:
    """Two vector multiply-adds a cycle, and the way in and out of each tile."""
    vectors, cut = ceiling(channels, processor().lanes), _CUT_STORE_CYCLES if channels % processor().lanes else 0
    return max(pixels, _SHORTEST_TILE) * (vectors * (depth / 2 + _STORE_CYCLES) + _ROW_CYCLES + cut)


@dataclass(eq=False, kw_only=True)
class LinearOp(TileOp):
    """`inputs` are the data, any packed operands, and last the residual, if the tail has one."""

    channel_axis: int
    store: WeightStore
    tail: Tail = field(default_factory=Tail)

    @property
    def overwritable(self) -> list[View]:
        return self.inputs[-1:] if self.tail.has_residual else []

    def pack(
        self, weights: Weights, how: Hashable, arrange: Callable[[], np.ndarray], shape: Sequence[int], panels: Panels
    ) -> View:
        """`arrange` gives the scaled weights, in the order of `shape`: [groups, channels, depth]."""
        return self.stored(
            weights,
            (how, panels),
            (shape[0], panels.count, shape[2], panels.width),
            lambda to: write_panels(to, arrange().reshape(shape)[:, panels.start : panels.end]),
        )

    def stored(
        self, weights: Weights, how: Hashable, shape: Sequence[int], fill: Callable[[np.ndarray], object]
    ) -> View:
        """Packed floats hold the tail's scale, so only tile ops with the same scale may share them."""
        scale = None if self.tail.scale is None or isinstance(weights, Words) else self.tail.scale.tobytes()
        return self.store.packed(weights.source, (weights.key, how, scale), shape, fill)

    def scaled(self, weights: Weights) -> np.ndarray:
        """`weights` start with their axes of groups and of output channels."""
        if self.tail.scale is None or isinstance(weights, Words):
            return weights.values()
        return weights.values() * self.tail.scale.reshape(*weights.shape[:2], *[1] * (len(weights.shape) - 2))

    @cached_property
    def _tail_constants(self) -> dict[str, View]:
        """What the tail lacks is never used, so the bias stands in for it."""
        tail, channels = self.tail, self.output.shape[self.channel_axis]
        bias, scale = (
            constant(np.broadcast_to(np.asarray(each, np.float32), channels))
            for each in (tail.bias, 1 if tail.scale is None else tail.scale)
        )
        others = {"shift": tail.shift, "slope": tail.slope, "early": tail.early_levels, "late": tail.late_levels}
        return {"bias": bias, "scale": scale} | {
            name: bias if each is None else constant(each) for name, each in others.items()
        }

    def finishing(self, channel: PerTask, count: PerTask, y: Address, residual: Address) -> dict[str, Any]:
        """The fields of `records.Finishing`, for `count` channels from `channel` on."""
        constants = {name: address(view, channel) for name, view in self._tail_constants.items()}
        bounds = {"tail": _flags(self.tail), "low": self.tail.low, "high": self.tail.high}
        pitch = int(self.output.shape[self.channel_axis])
        return {"channels": count, "y": y, "residual": residual, "level_pitch": pitch, **constants, **bounds}


def convolve(weights: Weights | None, panels: Panels, channel: PerTask, **fields: Any) -> records.Convolve:
    """The call that suits the weights, from `channel` on."""
    if isinstance(weights, Words):
        fields = {"starts": address(weights.starts, channel), "is_raw": 0, **fields}
        return _blocked(records.ConvolveWords(variant=(panels.vectors, weights.per_word), **fields), panels.vectors)
    return _blocked(records.Convolve(variant=panels.vectors, **fields), panels.vectors)


def step_cost(weights: Weights | None) -> float:
    """Of one step in depth, over that in floats."""
    return processor().word_cost(weights.per_word) if isinstance(weights, Words) else 1.0


def precision_of(weights: Weights | None) -> str:
    return "INT8" if isinstance(weights, Words) else "FP32"


def _flags(tail: Tail) -> int:
    present = {
        records.HALF: tail.half,
        records.SHIFT: tail.shift is not None,
        records.EARLY_LEVELS: tail.early_levels is not None,
        records.LATE_LEVELS: tail.late_levels is not None,
        records.RESIDUAL: tail.has_residual,
        records.SLOPE: tail.slope is not None,
        records.FLOOR: tail.low > -math.inf,
        records.CEILING: tail.high < math.inf,
    }
    return sum(flag for flag, is_set in present.items() if is_set)


def spans(channels: int, span: tuple[PerTask, PerTask]) -> Iterator[tuple[Panels, PerTask, PerTask]]:
    """For each kind of panel: its first channel in `span`, and how many it has there."""
    for panels in panels_for(channels):
        yield panels, *panels.within(span)
