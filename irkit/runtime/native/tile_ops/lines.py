"""Softmax, normalisation, argmax and reductions along one axis."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from irkit.kernels import records
from irkit.runtime.native.tile_ops.base import TileOp
from irkit.runtime.native.tile_ops.loops import Box, Cursor, Loop, extents, merged_loops, nests


@dataclass(eq=False, kw_only=True)
class LineOp(TileOp):
    """The input is contiguous along `run_axis`, and so is the output. See `records.Line` for the two cases."""

    operation: str
    axis: int
    run_axis: int | None
    """None where a single line has no neighbours to share a vector with."""
    first: float = 0.0
    second: float = 0.0

    @property
    def label(self) -> str:
        return self.operation

    @property
    def grains(self) -> Sequence[int]:
        return [size if axis == self.axis else 1 for axis, size in enumerate(self.output.shape)]

    def needs(self, box: Box) -> list[Box]:
        return [[*box[: self.axis], (0, self.inputs[0].shape[self.axis]), *box[self.axis + 1 :]]]

    def cycles(self, sizes: Sequence[int]) -> float:
        per_vector = 16 if self.operation == "softmax" else 5
        return per_vector * self.vectors(sizes) * self.inputs[0].shape[self.axis] / self.output.shape[self.axis]

    def emit(self, box: Box, y: Cursor, xs: Sequence[Cursor]) -> Iterator[records.Record]:
        cursors, contiguous = [y, xs[0]], self.axis == self.run_axis
        line = Loop(self.inputs[0].shape[self.axis], [each.strides[self.axis] for each in cursors], self.axis)
        others = [axis for axis in self.output.order if axis not in (self.axis, self.run_axis)]
        if contiguous:
            loops = [*merged_loops(extents(box), cursors, others), line]
        elif self.run_axis is None:
            loops = [*merged_loops(extents(box), cursors, others), line, Loop(1, [1, 1])]
        else:
            *outer, run = merged_loops(extents(box), cursors, [*others, self.run_axis])
            loops = [*outer, line, run]
        for nest in nests(loops, cursors, 4, keep=[self.axis, loops[-1].axis]):
            yield records.Line(
                variant=(self.operation, contiguous),
                **nest.counts,
                y=nest.addresses[0],
                x=nest.addresses[1],
                first=self.first,
                second=self.second,
            )
