"""Scaled dot-product attention."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from irkit.kernels import records
from irkit.kernels.processor import processor
from irkit.runtime.native.sizes import current
from irkit.runtime.native.tile_ops.base import TileOp
from irkit.runtime.native.tile_ops.loops import Address, Box, Cursor, address, ceiling, extents, merged_loops, nests
from irkit.runtime.native.views import Buffer, constant

_SOFTMAX_CYCLES, _PACKING_CYCLES = 20, 3
"""For each vector of scores, and for each vector of a key."""


@dataclass(eq=False, kw_only=True)
class AttentionOp(TileOp):
    """The inputs are queries, keys, values and maybe terms to add to the scores, all [*batch, rows, columns].

    They have the output's rank and contiguous rows. A batch axis, or the rows of the terms, may be of size 1.
    """

    exposure = 0.5
    scale: float
    causal: bool
    blind_gives_zeros: bool

    @property
    def label(self) -> str:
        return "attention"

    @property
    def grains(self) -> Sequence[int]:
        return [*[1] * (self.output.rank - 1), self.output.shape[-1]]

    def needs(self, box: Box) -> list[Box]:
        query, key, value, *mask = super().needs(box)
        rows = [query[-2], (0, self._keys), (0, self._keys), *(each[-2] for each in mask)]
        found = zip((query, key, value, *mask), rows, self.inputs, strict=True)
        return [[*need[:-2], span, (0, view.shape[-1])] for need, span, view in found]

    @property
    def _keys(self) -> int:
        return self.inputs[1].shape[-2]

    @property
    def _depth(self) -> int:
        return self.inputs[0].shape[-1]

    def cycles(self, sizes: Sequence[int]) -> float:
        queries = ceiling(sizes[-2], records.ATTENDING_QUERIES) * records.ATTENDING_QUERIES
        per_query = (self._depth + sizes[-1]) / 2 + _SOFTMAX_CYCLES
        return (
            math.prod(sizes[:-2])
            * self._keys
            / processor().lanes
            * (queries * per_query + _PACKING_CYCLES * self._depth)
        )

    def emit(self, box: Box, y: Cursor, xs: Sequence[Cursor]) -> Iterator[records.Record]:
        lanes, sizes, has_mask = processor().lanes, extents(box), len(xs) > 3
        panel = records.ATTENDING_VECTORS * lanes
        padded = ceiling(self._keys, panel) * panel
        packed = Buffer(padded * ceiling(self._depth, lanes) * lanes, slot=records.SCRATCH_SLOT)
        values = Buffer(self._keys * ceiling(self.output.shape[-1], panel) * panel, slot=records.SCRATCH_SLOT)
        scores = Buffer((padded + lanes) * records.ATTENDING_BLOCK, slot=records.SCRATCH_SLOT)
        cursors = [y, *(x.broadcasting(view.shape) for x, view in zip(xs, self.inputs, strict=True))]
        for nest in nests(merged_loops(sizes, cursors, range(len(box) - 2)), cursors, 3):
            grids = [
                at._replace(steps=(*at.steps[:3], cursor.strides[-2]))
                for at, cursor in zip(nest.addresses, cursors, strict=True)
            ]
            yield records.Attend(
                **nest.counts,
                **dict(zip("yqkv", grids, strict=False)),
                mask=grids[-1],
                has_mask=int(has_mask),
                queries=sizes[-2],
                keys=current(self._keys),
                horizon=box[-2][0] + 1 if self.causal else int(self._keys),
                depth=self._depth,
                width=self.output.shape[-1],
                scale=self.scale,
                least_total=0.5 if self.blind_gives_zeros else 0.0,
                packed_keys=Address(packed),
                packed_values=Address(values),
                scores=Address(scores),
                zeros=address(constant(np.zeros(panel, np.float32))),
            )
