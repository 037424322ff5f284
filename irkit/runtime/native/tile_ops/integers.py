"""Quantised activations and weights as *words*, each of which has the room of a float and holds several channels.

A tensor of words is moved, padded and tiled as floats are, and a convolution of words differs only in its kernel.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from irkit.kernels import records
from irkit.kernels.processor import processor
from irkit.ops.shape_checks import replaced
from irkit.runtime.native.graph.levels import Levels
from irkit.runtime.native.tile_ops.base import TileOp
from irkit.runtime.native.tile_ops.loops import Address, Box, Cursor, ceiling, extents, least, merged_loops, nests
from irkit.runtime.native.views import View, new_view

_NARROWING_CYCLES = 2.5


def as_words(integers: np.ndarray, axis: int, per_word: int, words: int) -> np.ndarray:
    """Neighbours along `axis` share a word. Zeros follow the last."""
    last = np.moveaxis(integers, axis, -1)
    items = np.zeros((*last.shape[:-1], words * per_word), f"i{4 // per_word}")
    items[..., : last.shape[-1]] = last
    return np.moveaxis(items.view(records.FLOAT), -1, axis)


def word_grain(per_word: int) -> int:
    """A run of words is a multiple of this, so that it takes whole vectors of floats, and whole turns of a product."""
    return max(processor().lanes // per_word, records.DEPTH_GRAIN)


def word_count(channels: int, per_word: int) -> int:
    return ceiling(channels, per_word * word_grain(per_word)) * word_grain(per_word)


def word_box(box: Box, per_word: int) -> Box:
    """The words that hold a box of a map."""
    return [box[0], (box[1][0] // per_word, ceiling(box[1][1], per_word)), *box[2:]]


def in_channels(words: Cursor, per_word: int) -> Cursor:
    """A place in a map of words, as a tile op for floats would count it."""
    steps = [1 if axis == 1 else per_word for axis in range(len(words.strides))]
    return words._replace(offset=words.offset * per_word).stepping(steps)


def in_words(channels: Address, per_word: int) -> Address:
    """The way back, since kernels count words."""
    return Address(channels.buffer, channels.offset // per_word, [step // per_word for step in channels.steps])


class Rounding(NamedTuple):
    """The integer `rint(clip(x * scale + shift, 0, top)) + first`."""

    scale: float
    shift: float
    top: int
    first: int


class Coding(NamedTuple):
    """How words hold a quantised tensor: level n is the item `n + offset`."""

    levels: Levels
    per_word: int
    offset: int

    @classmethod
    def of(cls, levels: Levels, per_word: int) -> Coding | None:
        """None if the levels are too many for an item. The offset is 0 where they fit without one."""
        room = processor().item_range(per_word)
        offset = 0 if levels.first in room and levels.last in room else room.start - levels.first
        return cls(levels, per_word, offset) if levels.size <= len(room) else None

    @property
    def rounding(self) -> Rounding:
        step, fraction, first, last = self.levels
        return Rounding(1 / step, -first - fraction, last - first, first + self.offset)

    @property
    def base(self) -> float:
        """The value of the item 0."""
        return self.levels.step * (self.levels.fraction - self.offset)

    def is_like(self, other: Coding) -> bool:
        return (self.per_word, self.offset) == (other.per_word, other.offset) and self.levels.is_like(other.levels)

    def new_view(self, x: View, axis: int, words: int) -> View:
        """Room for x, with so many words along `axis`. They are innermost if its channels are."""
        is_planar = not x.is_contiguous_along(axis)
        order = range(x.rank) if is_planar else [*(each for each in x.order if each != axis), axis]
        zeros = as_words(np.full(self.per_word, self.offset), 0, self.per_word, 1)
        return new_view(replaced(x.shape, axis, words), order, zero_bits=zeros.view(np.uint32).item())


@dataclass(eq=False, kw_only=True)
class NarrowOp(TileOp):
    """From floats to words. What follows the last channel meets weights of zero, so it may be anything."""

    axis: int
    coding: Coding
    quantiser: Rounding | None = None
    """That of a FakeQuantize which it does on the way. Without one, its input lies on the coding's levels."""

    @classmethod
    def of(cls, x: View, coding: Coding, axis: int = 1, words: int = 0) -> NarrowOp:
        output = coding.new_view(x, axis, words or word_count(x.shape[axis], coding.per_word))
        return cls(inputs=[x], outputs=[output], axis=axis, coding=coding)

    @property
    def rounding(self) -> Rounding:
        return self.quantiser or self.coding.rounding

    @property
    def per_word(self) -> int:
        return self.coding.per_word

    @property
    def is_planar(self) -> bool:
        """Whether both tensors are contiguous along their last axis, and not along the channels."""
        return not self.inputs[0].is_contiguous_along(self.axis)

    @property
    def label(self) -> str:
        return "to integers"

    @property
    def precision(self) -> str:
        return "INT8"

    @property
    def grains(self) -> Sequence[int]:
        return [word_grain(self.per_word) if axis == self.axis else 1 for axis in range(self.output.rank)]

    def needs(self, box: Box) -> list[Box]:
        start, end = box[self.axis]
        channels = start * self.per_word, least(end * self.per_word, self.inputs[0].shape[self.axis])
        return [[*box[: self.axis], channels, *box[self.axis + 1 :]]]

    def cycles(self, sizes: Sequence[int]) -> float:
        return _NARROWING_CYCLES * self.per_word * math.prod(sizes) / processor().lanes

    def emit(self, box: Box, y: Cursor, xs: Sequence[Cursor]) -> Iterator[records.Record]:
        sizes, cursors, last = extents(self.needs(box)[0]), [y, xs[0]], len(box) - 1
        pixels = [axis for axis in range(len(box)) if axis != self.axis]
        for nest in nests(
            merged_loops(sizes, cursors, pixels, last if self.is_planar else -1), cursors, 3, keep=[last]
        ):
            y_at, x_at = (
                Address(at.buffer, at.offset, (*at.steps[:3], each.strides[self.axis]))
                for at, each in zip(nest.addresses, cursors, strict=True)
            )
            yield records.Narrow(
                variant=(self.per_word, self.is_planar),
                **nest.counts,
                **self.rounding._asdict(),
                y=y_at,
                x=x_at,
                channels=sizes[self.axis],
            )
