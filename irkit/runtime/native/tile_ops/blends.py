"""Resampling along one axis: a pass of a resize, of a pooling or of a reduction."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from irkit.kernels import records
from irkit.runtime.native.tile_ops.base import TileOp
from irkit.runtime.native.tile_ops.loops import Box, Cursor, address, extents, least, merged_loops, most, nests
from irkit.runtime.native.views import constant


@dataclass(eq=False, kw_only=True)
class BlendOp(TileOp):
    """Output place p combines the input places `indices[p]`: by `weights[p]`, or with none, by their maximum."""

    axis: int
    indices: np.ndarray
    weights: np.ndarray | None
    name: str
    per_word: int = 1
    """If more, the tensors are words, and the maximum is taken of each item."""

    def __post_init__(self) -> None:
        self.operation = "max" if self.weights is None else "sum"
        self._run_axis = self.inputs[0].order[-1]
        spare = -self.indices.shape[1] % records.BLEND_TAPS[self.operation]
        self.indices = np.pad(self.indices.astype(np.int64), [(0, 0), (0, spare)], "edge")
        if self.weights is not None and spare:  # two halves, since a weight of 0 would turn infinity into NaN
            self.weights = np.pad(self.weights, [(0, 0), (0, spare)], "edge")
            self.weights[:, -2:] /= 2

    @property
    def label(self) -> str:
        return self.name

    @property
    def precision(self) -> str:
        return "INT8" if self.per_word > 1 else super().precision

    @property
    def selects(self) -> bool:
        """Whether each result is one of the inputs."""
        if self.weights is None:
            return True
        return bool((self.indices == self.indices[:, :1]).all() and (self.weights.sum(1) == 1).all())

    @cached_property
    def _reach(self) -> tuple[np.ndarray, np.ndarray]:
        """The lowest index from each place on, and the end of the indices up to it."""
        return np.minimum.accumulate(self.indices.min(1)[::-1])[::-1], np.maximum.accumulate(self.indices.max(1)) + 1

    def needs(self, box: Box) -> list[Box]:
        start, end = box[self.axis]
        first, last = self._reach[0][least(start, len(self.indices) - 1)], self._reach[1][most(end - 1, 0)]
        first, last = (int(each) if each.ndim == 0 else each for each in (first, last))
        return [[*box[: self.axis], (first, most(first, last)), *box[self.axis + 1 :]]]

    def cycles(self, sizes: Sequence[int]) -> float:
        per_tap = 3 * np.prod(sizes, dtype=float) if self._run_axis == self.axis else self.vectors(sizes)
        return self.indices.shape[1] * float(per_tap)

    def emit(self, box: Box, y: Cursor, xs: Sequence[Cursor]) -> Iterator[records.Record]:
        axis, x, taps = self.axis, xs[0], self.indices.shape[1]
        cursors = [y, x.stepping([0 if each == axis else 1 for each in range(len(box))])]
        order = [*(each for each in self.output.order if each != self._run_axis), self._run_axis]
        indices = address(constant(self.indices), box[axis][0] * taps)
        weights = np.zeros(self.indices.shape) if self.weights is None else self.weights
        weights_at = address(constant(weights.astype(np.float32)), box[axis][0] * taps)
        record, variant = (records.BlendWords, self.per_word) if self.per_word > 1 else (records.Blend, self.operation)
        for nest in nests(merged_loops(extents(box), cursors, order, axis), cursors, 4, keep=[axis, order[-1]]):
            yield record(
                variant=variant,
                **nest.counts,
                y=nest.addresses[0],
                x=nest.addresses[1],
                along=[loop.axis for loop in nest.loops].index(axis),
                indices=indices,
                weights=weights_at,
                tap_count=taps,
                origin=self.needs(box)[0][axis][0],
                x_step=x.strides[axis],
            )
