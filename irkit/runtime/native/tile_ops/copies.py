"""Copies between layouts."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from irkit.kernels import records
from irkit.runtime.native.sizes import current
from irkit.runtime.native.tile_ops.base import TileOp
from irkit.runtime.native.tile_ops.loops import Box, Cursor, Loop, PerTask, extents, largest, merged_loops, nests

_SHORTEST_TRANSPOSE = 4


def copy_calls(sizes: Sequence[PerTask], y: Cursor, x: Cursor, order: Sequence[int]) -> Iterator[records.Record]:
    loops = merged_loops(sizes, [y, x], order)
    kind, loops = _arrange(loops, exact=not x.buffer.has_slack)
    for nest in nests(loops, [y, x], 4, keep=[loop.axis for loop in loops[-2:]]):
        yield kind(**nest.counts, y=nest.addresses[0], x=nest.addresses[1])


def _arrange(loops: list[Loop], exact: bool) -> tuple[type[records.Rows], list[Loop]]:
    """The kernel, and the order of loops that suits it."""
    *outer, run = loops
    across = next((loop for loop in outer if loop.steps[1] == 1), None)
    if across and run.steps[0] == 1 and run.steps[1] not in (0, 1) and not exact:
        others = [loop for loop in outer if loop is not across]
        if across.steps[0] == 2 and type(run.count) is int and run.count == 2:
            return records.Interleave, [*others, across, run]
        if min(largest(run.count), largest(across.count)) >= _SHORTEST_TRANSPOSE:
            return records.Transpose, [*others, across, run]
    if outer and largest(run.count) < min(_SHORTEST_TRANSPOSE, largest(outer[-1].count)):
        return records.Copy, [*outer[:-1], run, outer[-1]]
    return records.Copy, loops


@dataclass(eq=False, kw_only=True)
class CopyOp(TileOp):
    shift: Sequence[int] | None = None
    """With this, the output is the input with so many zeros before it on each axis, and zeros after it."""

    @property
    def transposes(self) -> bool:
        return self.inputs[0].strides[self.output.order[-1]] not in (0, 1)

    @property
    def is_copy(self) -> bool:
        return self.shift is None

    @property
    def reads_beyond(self) -> bool:
        return self.transposes

    @property
    def label(self) -> str:
        return "pad" if self.shift else "transpose" if self.transposes else "copy"

    def needs(self, box: Box) -> list[Box]:
        if self.shift is None:
            return [box]
        return [[(start - shift, end - shift) for (start, end), shift in zip(box, self.shift, strict=True)]]

    def cycles(self, sizes: Sequence[int]) -> float:
        return 0.4 * math.prod(sizes) if self.transposes else 1.2 * self.vectors(sizes)

    def emit(self, box: Box, y: Cursor, xs: Sequence[Cursor]) -> Iterator[records.Record]:
        return copy_calls(extents(box), y, xs[0], self.output.order)


@dataclass(eq=False, kw_only=True)
class AppendOp(CopyOp):
    """Writes after what a cache holds. Its output is the place where that would be if the cache were full."""

    axis: int
    length: int

    @property
    def is_copy(self) -> bool:
        return False

    @property
    def label(self) -> str:
        return "append"

    def emit(self, box: Box, y: Cursor, xs: Sequence[Cursor]) -> Iterator[records.Record]:
        return super().emit(box, y.moved(self.axis, current(self.length) - int(self.length)), xs)
