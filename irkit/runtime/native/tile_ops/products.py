"""Matrix products."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from irkit.kernels import records
from irkit.runtime.native.tile_ops.linear import (
    LinearOp,
    Panels,
    Weights,
    Words,
    convolve,
    panel_width,
    panels_for,
    precision_of,
    product_cycles,
    spans,
    tap_runs,
)
from irkit.runtime.native.tile_ops.loops import Address, Box, Cursor, Loop, address, extents, merged_loops, nests
from irkit.runtime.native.views import View


@dataclass(eq=False, kw_only=True)
class ProductOp(LinearOp):
    """[*batch, rows, depth] times [*batch, depth, columns]. Both have the output's rank; batch axes may be 1.

    The right side is the constant `weights`. Without that it is among the inputs, packed: one tensor
    [*batch, panel, depth, width] for each kind of panel.
    """

    exposure = 0.5
    weights: Weights | None = None

    @property
    def precision(self) -> str:
        return precision_of(self.weights)

    @property
    def label(self) -> str:
        return "matrix product"

    @property
    def depth(self) -> int:
        return self.inputs[0].shape[-1]

    @property
    def grains(self) -> Sequence[int]:
        return [*[1] * (self.output.rank - 1), panel_width()]

    @property
    def _right_sides(self) -> list[View]:
        return self.inputs[1:-1] if self.tail.has_residual else self.inputs[1:]

    def used(self, view: View) -> list[View]:
        if view not in self._right_sides:
            return [view]
        return [part for _, part in panels_for(self.output.shape[-1])[self._right_sides.index(view)].filled(view)]

    def needs(self, box: Box) -> list[Box]:
        def batch(view: View) -> Box:
            return [span if size > 1 else (0, 1) for span, size in zip(box[:-2], view.shape, strict=False)]

        found = [[*batch(self.inputs[0]), box[-2], (0, self.depth)]]
        found += [[*batch(each), *((0, size) for size in each.shape[-3:])] for each in self._right_sides]
        return [*found, box] if self.tail.has_residual else found

    def cycles(self, sizes: Sequence[int]) -> float:
        return product_cycles(math.prod(sizes[:-1]), self.depth, sizes[-1])

    def weight_bytes(self, sizes: Sequence[int]) -> int:
        return 0 if self.weights is None else records.FLOAT.itemsize * sizes[-1] * self.depth

    def _right_cursor(self, index: int, panels: Panels, box: Box, xs: Sequence[Cursor]) -> Cursor:
        """Over the output's axes: it moves only with the batch."""
        if self.weights is None:
            view, start = self.inputs[1 + index], xs[1 + index]
            return start._replace(strides=[*start.broadcasting(view.shape).strides[:-3], 0, 0])
        weights, batch = self.weights, self.weights.shape[:-2]
        shape = (math.prod(batch), weights.shape[-1], self.depth)

        def arrange() -> np.ndarray:
            values = weights.values()
            return (
                values if self.tail.scale is None or isinstance(weights, Words) else values * self.tail.scale
            ).swapaxes(-1, -2)

        packed = self.pack(weights, "product", arrange, shape, panels)
        strides = [
            packed.strides[0] * math.prod(batch[axis + 1 :]) if size > 1 else 0 for axis, size in enumerate(batch)
        ]
        offset = sum(start * stride for (start, _), stride in zip(box, strides, strict=False))
        return Cursor(packed.buffer, offset, [*strides, 0, 0])

    def emit(self, box: Box, y: Cursor, xs: Sequence[Cursor]) -> Iterator[records.Record]:
        sizes, rows = extents(box), len(box) - 2
        left = xs[0].broadcasting(self.inputs[0].shape)
        taps, depth = tap_runs([np.arange(self.depth)])
        for index, (panels, first, count) in enumerate(spans(self.output.shape[-1], box[-1])):
            right = self._right_cursor(index, panels, box, xs)
            outputs = y, xs[-1] if self.tail.has_residual else y
            cursors = [*(each._replace(offset=each.offset + first - box[-1][0]) for each in outputs), left, right]
            shared = merged_loops(sizes, cursors, [axis for axis in range(rows + 1) if not right.strides[axis]])
            batched = merged_loops(sizes, cursors, [axis for axis in range(rows) if right.strides[axis]])
            # The kernel's group loop takes one batch axis, and its three pixel loops the axes that share weights.
            pixels = [Loop(1, [0] * 4)] * (3 - len(shared)) + shared[-3:]
            group = batched.pop() if batched else Loop(1, [0] * 4)
            loops = [*batched, *shared[:-3], *pixels, group]
            for nest in nests(loops, cursors, 4, keep=[loop.axis for loop in loops[-4:]]):
                counts = nest.counts
                groups = counts.pop("run")
                y_at, residual_at, x_at, w_at = nest.addresses
                yield convolve(
                    self.weights,
                    panels,
                    first,
                    **counts,
                    **self.finishing(first, count, y_at, residual_at),
                    x=x_at,
                    w=Address(w_at.buffer, w_at.offset + (first - panels.start) * self.depth),
                    taps=address(taps),
                    tap_count=taps.size,
                    depth=depth,
                    groups=groups,
                    w_group=w_at.steps[3],
                    bias_group=0,
                )
