"""Boxes of tensors, and the loops that walk them.

All the tasks of a step make the same calls on different boxes. So a `PerTask` is a number, or an array with one
number for each task, and a step is planned once however many tasks it has. On an axis whose size changes from
call to call, it is a `Lazy` one.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from irkit.kernels.records import GRID_STEPS
from irkit.runtime.native.sizes import Lazy
from irkit.runtime.native.views import Buffer, View

PerTask = Any
Box = list[tuple[PerTask, PerTask]]
"""The start and the end on each axis."""


def _apply(function: Callable[..., Any], *operands: PerTask) -> PerTask:
    lazy = next((each for each in operands if isinstance(each, Lazy)), None)
    return lazy.sheet.apply(function, *operands) if lazy else function(*operands)


def least(a: PerTask, b: PerTask) -> PerTask:
    return min(a, b) if isinstance(a, int) and isinstance(b, int) else _apply(np.minimum, a, b)


def most(a: PerTask, b: PerTask) -> PerTask:
    return max(a, b) if isinstance(a, int) and isinstance(b, int) else _apply(np.maximum, a, b)


def where(condition: Any, value: PerTask) -> PerTask:
    """The value for the tasks that meet the condition, and 0 for the others."""
    return (value if condition else 0) if type(condition) is bool else _apply(np.where, condition, value, 0)


def largest(bound: PerTask) -> int:
    return bound if type(bound) is int else int(np.max(bound.capacity if isinstance(bound, Lazy) else bound))


def _always(condition: Any) -> bool:
    return condition if type(condition) is bool else bool(condition.all())


def ceiling(a: PerTask, b: int) -> PerTask:
    return -(-a // b)


def extents(box: Box) -> list[PerTask]:
    return [end - start for start, end in box]


class Address(NamedTuple):
    """A buffer argument of a kernel. The offset and the steps count items."""

    buffer: Buffer
    offset: PerTask = 0
    steps: Sequence[int] = (0,) * GRID_STEPS


def address(view: View, offset: PerTask = 0) -> Address:
    return Address(view.buffer, view.offset + offset)


class Cursor(NamedTuple):
    """The place of one box of a tensor."""

    buffer: Buffer
    offset: PerTask
    strides: Sequence[int]

    @property
    def pixels(self) -> Address:
        """Of a map whose channels are contiguous: the steps are over images, rows and columns."""
        return Address(self.buffer, self.offset, (self.strides[0], *self.strides[2:], 0))

    def moved(self, axis: int, count: PerTask) -> Cursor:
        return self._replace(offset=self.offset + count * self.strides[axis])

    def stepping(self, steps: Sequence[int]) -> Cursor:
        """Takes every nth place along each axis; 0 stays in place."""
        return self._replace(strides=[stride * step for stride, step in zip(self.strides, steps, strict=True)])

    def broadcasting(self, shape: Sequence[int]) -> Cursor:
        """Stays in place along the axes where its tensor, which has this shape, has one item."""
        return self.stepping([1 if size > 1 else 0 for size in shape])


def cursor(view: View, box: Box) -> Cursor:
    offset = view.offset
    for (start, _), stride in zip(box, view.strides, strict=True):
        offset = offset + start * stride
    return Cursor(view.buffer, offset, view.strides)


class Loop(NamedTuple):
    count: PerTask
    steps: Sequence[int]
    """One for each cursor."""
    axis: int = -1


def merged_loops(
    sizes: Sequence[PerTask], cursors: Sequence[Cursor], axes: Sequence[int], apart: int = -1
) -> list[Loop]:
    """Loops over `axes`, outermost first, with neighbours merged where every cursor allows. `apart` stays its own."""
    loops: list[Loop] = []
    for axis in reversed(axes):
        size, steps = sizes[axis], [each.strides[axis] for each in cursors]
        inner = loops[-1] if loops else None
        if inner and axis != apart and _always(size == 1):
            continue
        if inner and apart not in (axis, inner.axis):
            pairs = zip(steps, inner.steps, strict=True)
            if all(_always(step == inner_step * inner.count) for step, inner_step in pairs):
                loops[-1] = inner._replace(count=inner.count * size)
                continue
        loops.append(Loop(size, steps, axis))
    return loops[::-1]


class Nest(NamedTuple):
    """As many loops as a kernel has, and where each cursor starts."""

    loops: list[Loop]
    addresses: list[Address]

    @property
    def counts(self) -> dict[str, PerTask]:
        return {name: loop.count for name, loop in zip(("outer", "middle", "inner", "run"), self.loops, strict=False)}


def nests(loops: list[Loop], cursors: Sequence[Cursor], depth: int, keep: Sequence[int] = ()) -> Iterator[Nest]:
    """Fits loops to a kernel that has `depth`. The shortest extra ones become separate calls, but none over `keep`."""
    free = sorted((i for i, loop in enumerate(loops) if loop.axis not in keep), key=lambda i: largest(loops[i].count))
    extra = free[: max(len(loops) - depth, 0)]
    kept = [loop for i, loop in enumerate(loops) if i not in extra]
    kept = [Loop(1, [0] * len(cursors))] * (depth - len(kept)) + kept
    steps = [[*(loop.steps[i] for loop in kept), *[0] * (GRID_STEPS - depth)] for i in range(len(cursors))]
    for turns in product(*(range(largest(loops[i].count)) for i in extra)):
        offsets, first = [each.offset for each in cursors], kept[0]
        for i, turn in zip(extra, turns, strict=True):
            offsets = [offset + turn * step for offset, step in zip(offsets, loops[i].steps, strict=True)]
            first = first._replace(count=where(loops[i].count > turn, first.count))
        addresses = [Address(each.buffer, *rest) for each, *rest in zip(cursors, offsets, steps, strict=True)]
        yield Nest([first, *kept[1:]], addresses)
