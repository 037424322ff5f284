"""Convolution with so few output channels that most lanes of a vector would idle."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from irkit.kernels import records
from irkit.runtime.native.graph.nodes import Tail
from irkit.runtime.native.tile_ops.convolutions import Axis, ConvolutionOp, Phase
from irkit.runtime.native.tile_ops.linear import Arranged, panel_width
from irkit.runtime.native.tile_ops.loops import Box, Cursor, ceiling
from irkit.runtime.native.views import new_view


def folds_for(tile_op: ConvolutionOp) -> list[int]:
    """The numbers of pixels that could share a panel."""
    groups, outputs = tile_op.weights.shape[:2]
    step, width = tile_op.axes[-1].out_step, tile_op.output.shape[-1]
    if groups > 1 or 2 * outputs > panel_width() or not any(phase.taps for phase in tile_op.axes[-1].phases):
        return []
    return [fold for fold in range(step, 3 * panel_width() // 2 // outputs + 1, step) if fold > 1 and width % fold == 0]


@dataclass(eq=False, kw_only=True)
class FoldedOp(ConvolutionOp):
    """Takes `fold` neighbouring pixels as the channels of one. Zeros in its wider filter keep them apart."""

    fold: int

    @property
    def label(self) -> str:
        return f"{super().label} by {self.fold} pixels"

    @property
    def grains(self) -> Sequence[int]:
        batch, _, *space, _ = super().grains
        return [batch, self.output.shape[1], *space, self.fold]

    @cached_property
    def _wide(self) -> ConvolutionOp:
        axis, outputs = self.axes[-1], self.output.shape[1]
        uses = [
            (pixel, tap, pixel // axis.out_step * axis.in_step + offset)
            for pixel in range(self.fold)
            for tap, offset in zip(*axis.phases[pixel % axis.out_step][1:], strict=True)
        ]
        offsets = sorted({offset for _, _, offset in uses})
        weights = np.zeros((1, self.fold * outputs, *self.weights.shape[2:-1], len(offsets)), np.float32)
        narrow = self.weights.values()
        for pixel, tap, offset in uses:
            weights[0, pixel * outputs : (pixel + 1) * outputs, ..., offsets.index(offset)] = narrow[0, ..., tap]
        phase = Phase(0, tuple(range(len(offsets))), tuple(offsets))
        wide_axis = Axis(1, self.fold // axis.out_step * axis.in_step, [phase], axis.lowest, offsets[-1])
        output = new_view(self._widened(self.output.shape))
        return ConvolutionOp(
            inputs=self.inputs,
            outputs=[output],
            tail=self._wide_tail(),
            store=self.store,
            weights=Arranged(weights, weights.shape),
            axes=[*self.axes[:-1], wide_axis],
        )

    def _widened(self, sizes: Sequence[int]) -> list[int]:
        return [sizes[0], sizes[1] * self.fold, *sizes[2:-1], ceiling(sizes[-1], self.fold)]

    def _wide_tail(self) -> Tail:
        vectors = {
            name: getattr(self.tail, name)
            for name in ("scale", "bias", "shift", "slope", "early_levels", "late_levels")
        }
        repeated: dict[str, Any] = {
            name: np.tile(each, self.fold) for name, each in vectors.items() if isinstance(each, np.ndarray)
        }
        return replace(self.tail, **repeated)

    def cycles(self, sizes: Sequence[int]) -> float:
        return self._wide.cycles(self._widened(sizes))

    def emit(self, box: Box, y: Cursor, xs: Sequence[Cursor]) -> Iterator[records.Record]:
        outputs = self.output.shape[1]
        if any(each.strides[-1] != outputs or (outputs > 1 and each.strides[1] != 1) for each in (y, *xs[1:])):
            return super().emit(box, y, xs)  # the pixels have gaps between them
        steps = [*[1] * (len(box) - 1), self.fold]
        wide_box = [box[0], (0, self.fold * outputs), *box[2:-1], (box[-1][0] // self.fold, box[-1][1] // self.fold)]
        return self._wide.emit(wide_box, y.stepping(steps), [xs[0], *(each.stepping(steps) for each in xs[1:])])
