"""Elementwise functions whose operands or result are not floats."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from irkit.kernels import records
from irkit.runtime.native.tile_ops.base import TileOp
from irkit.runtime.native.tile_ops.loops import Box, Cursor, extents, merged_loops, nests

TYPES = frozenset(map(np.dtype, ("bool", "uint8", "int32", "int64", "float32")))
"""Each pair is a kernel to compile, so rarer types are left to NumPy."""


@dataclass(eq=False, kw_only=True)
class TypedOp(TileOp):
    """Each input has the output's rank, and any layout."""

    function: str

    @property
    def label(self) -> str:
        return "copy" if self.is_copy else self.function.rstrip("_")

    @property
    def is_copy(self) -> bool:
        return self.function == "cast" and self.inputs[0].dtype == self.output.dtype

    @property
    def reads_beyond(self) -> bool:
        return False

    def cycles(self, sizes: Sequence[int]) -> float:
        return math.prod(sizes)

    def emit(self, box: Box, y: Cursor, xs: Sequence[Cursor]) -> Iterator[records.Record]:
        operands = [x.broadcasting(view.shape) for x, view in zip(xs, self.inputs, strict=True)]
        order, cursors = self.output.order, [y, *operands, operands[-1], operands[-1]]
        variant = self.function, self.inputs[-1].dtype.name, self.output.dtype.name
        for nest in nests(merged_loops(extents(box), cursors, order), cursors, 4, keep=order[-1:]):
            yield records.Typed(variant=variant, **nest.counts, **dict(zip("yxab", nest.addresses, strict=False)))
