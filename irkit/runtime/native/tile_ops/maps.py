"""Elementwise functions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from irkit.kernels import records
from irkit.runtime.native.tile_ops.base import TileOp
from irkit.runtime.native.tile_ops.loops import Box, Cursor, extents, merged_loops, nests
from irkit.runtime.native.views import View

_TRANSCENDENTAL = frozenset({
    "exp", "log", "sigmoid", "swish", "softplus", "tanh", "elu", "mish", "erf", "gelu", "gelu_tanh", "damp",
})  # fmt: skip


@dataclass(eq=False, kw_only=True)
class MapOp(TileOp):
    """Each input has the output's rank. Along the output's innermost axis it is contiguous, or of size 1."""

    function: str
    half: bool = False
    numbers: Sequence[float] = ()
    """For each input, its one value if that is known, or else NaN."""

    @property
    def label(self) -> str:
        return self.function

    @property
    def overwritable(self) -> list[View]:
        return self.inputs

    def cycles(self, sizes: Sequence[int]) -> float:
        return self.vectors(sizes) * (10 if self.function in _TRANSCENDENTAL else 2)

    def emit(self, box: Box, y: Cursor, xs: Sequence[Cursor]) -> Iterator[records.Record]:
        operands = [x.broadcasting(view.shape) for x, view in zip(xs, self.inputs, strict=True)]
        order, cursors = self.output.order, [y, *operands]
        for nest in nests(merged_loops(extents(box), cursors, order), cursors, 4, keep=order[-1:]):
            buffers = dict(zip("yxabcde", nest.addresses, strict=False))
            yield records.Map(variant=self.function, half=int(self.half), **nest.counts, **buffers)
