"""Bilinear sampling at the places of a grid."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from irkit.kernels import records
from irkit.runtime.native.tile_ops.base import TileOp
from irkit.runtime.native.tile_ops.loops import Address, Box, Cursor, extents

_PLACE_CYCLES, _VECTOR_CYCLES = 25, 3


@dataclass(eq=False, kw_only=True)
class SampleOp(TileOp):
    """The inputs are a map and a grid of [image, row, column, x and y]. Both maps are contiguous along the channels."""

    aligns_corners: bool
    repeats_border: bool

    @property
    def label(self) -> str:
        return "bilinear sampling"

    @property
    def grains(self) -> Sequence[int]:
        return [1, self.output.shape[1], 1, 1]

    def needs(self, box: Box) -> list[Box]:
        return [[*box[:2], *((0, size) for size in self.inputs[0].shape[2:])], [box[0], *box[2:], (0, 2)]]

    def cycles(self, sizes: Sequence[int]) -> float:
        return _PLACE_CYCLES * math.prod(sizes) / sizes[1] + _VECTOR_CYCLES * self.vectors(sizes)

    def emit(self, box: Box, y: Cursor, xs: Sequence[Cursor]) -> Iterator[records.Record]:
        (images, channels, rows, columns), (x, grid) = extents(box), xs
        yield records.Sample(
            outer=images,
            middle=rows,
            inner=columns,
            channels=channels,
            height=self.inputs[0].shape[2],
            width=self.inputs[0].shape[3],
            aligns_corners=int(self.aligns_corners),
            repeats_border=int(self.repeats_border),
            y=y.pixels,
            x=x.pixels,
            grid=Address(*grid),
        )
