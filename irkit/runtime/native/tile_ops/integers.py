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
from irkit.runtime.native.tile_ops.base import TileOp
from irkit.runtime.native.tile_ops.loops import Address, Box, Cursor, extents, least, merged_loops, nests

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


class Rounding(NamedTuple):
    """The integer `rint(clip(x * scale + shift, 0, top)) + first`."""

    scale: float
    shift: float
    top: int
    first: int


@dataclass(eq=False, kw_only=True)
class NarrowOp(TileOp):
    """From floats to words. What follows the last channel meets weights of zero, so it may be anything."""

    axis: int
    per_word: int
    rounding: Rounding
    is_planar: bool
    """Whether both tensors are contiguous along their last axis, and not along the channels."""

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
