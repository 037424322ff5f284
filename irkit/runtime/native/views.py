"""Where tensors live. A view keeps the file's axes, and its strides say how they lie in memory."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from irkit.ir.model import Shape
from irkit.kernels.records import ARENA_SLOT, FIRST_ARRAY_SLOT, FLOAT, SLACK_BYTES, WEIGHTS_SLOT


@dataclass(eq=False)
class Buffer:
    """Room for `count` items, at `position` bytes from the base of a slot."""

    count: int
    dtype: np.dtype = FLOAT
    slot: int = ARENA_SLOT
    position: int = 0
    fill: Callable[[np.ndarray], object] | None = None
    """Writes a constant's items, once it has a place."""
    memory: np.ndarray | None = None
    """Keeps a constant's bytes alive."""
    is_input: bool = False
    has_slack: bool = True
    """The caller's own array has none."""
    zero_bits: int = 0
    """Those of an item that stands for zeros, as padding does."""

    @property
    def size(self) -> int:
        """In bytes, with the slack that kernels may read."""
        return self.count * self.dtype.itemsize + (SLACK_BYTES if self.has_slack else 0)

    @property
    def is_array(self) -> bool:
        return self.slot >= FIRST_ARRAY_SLOT


@dataclass(frozen=True, eq=False)
class View:
    """Offset and strides count items."""

    buffer: Buffer
    shape: Shape
    strides: Shape
    offset: int = 0

    @property
    def dtype(self) -> np.dtype:
        return self.buffer.dtype

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @cached_property
    def order(self) -> Shape:
        """The axes from outermost to innermost. Those that take no room come first."""

        def depth(axis: int) -> float:
            return -abs(self.strides[axis]) if self.shape[axis] > 1 and self.strides[axis] else -math.inf

        return tuple(sorted(range(self.rank), key=depth))

    def is_contiguous_along(self, axis: int) -> bool:
        return self.shape[axis] == 1 or self.strides[axis] == 1

    @property
    def fills_buffer(self) -> bool:
        """Whether it shows each item of its buffer once, and forwards."""
        dense = zip(self.shape, self.strides, dense_strides(self.shape, self.order), strict=True)
        return self.size == self.buffer.count and all(size == 1 or own == wanted for size, own, wanted in dense)

    def alias(self, shape: Sequence[int], strides: Sequence[int], offset: int = 0) -> View:
        return View(self.buffer, tuple(shape), tuple(strides), self.offset + offset)

    def transposed(self, order: Sequence[int]) -> View:
        return self.alias([self.shape[axis] for axis in order], [self.strides[axis] for axis in order])

    def sliced(self, slices: Sequence[slice]) -> View:
        ranges = [range(*part.indices(size)) for part, size in zip(slices, self.shape, strict=True)]
        strides = [
            each.step * stride if len(each) > 1 else stride for each, stride in zip(ranges, self.strides, strict=True)
        ]
        offset = sum(each.start * stride for each, stride in zip(ranges, self.strides, strict=True))
        return self.alias([len(each) for each in ranges], strides, offset)

    def with_rank(self, rank: int) -> View:
        """With leading axes of size 1."""
        missing = rank - self.rank
        return self.alias((1,) * missing + self.shape, (0,) * missing + self.strides) if missing else self

    def part(self, axis: int, start: int, length: int) -> View:
        shape = (*self.shape[:axis], length, *self.shape[axis + 1 :])
        return self.alias(shape, self.strides, start * self.strides[axis])

    def broadcast(self, shape: Shape) -> View:
        """`shape` has the view's rank."""
        return self.alias(
            shape, [stride if size > 1 else 0 for size, stride in zip(self.shape, self.strides, strict=True)]
        )

    def reshaped(self, shape: Shape) -> View | None:
        """None if the strides cannot say it."""
        if shape == self.shape:
            return self
        strides = [0] * len(shape)
        for old, new in matching_axes(self.shape, shape):
            if any(self.strides[a] != self.strides[b] * self.shape[b] for a, b in pairwise(old)):
                return None
            stride = self.strides[old[-1]]
            for axis in reversed(new):
                strides[axis], stride = stride, stride * shape[axis]
        return self.alias(shape, strides)


def matching_axes(old: Shape, new: Shape) -> list[tuple[list[int], list[int]]]:
    """The runs of axes that a reshape turns into each other. Axes of size 1 belong to none."""
    olds, news = (iter([axis for axis, size in enumerate(shape) if size > 1]) for shape in (old, new))
    groups = []
    for first in olds:
        left, right, ratio = [first], [], [old[first], 1]
        while ratio[0] != ratio[1]:
            if ratio[0] < ratio[1]:
                left.append(next(olds))
                ratio[0] *= old[left[-1]]
            else:
                right.append(next(news))
                ratio[1] *= new[right[-1]]
        groups.append((left, right))
    return groups


def dense_strides(shape: Sequence[int], order: Sequence[int]) -> Shape:
    strides, stride = [0] * len(shape), 1
    for axis in reversed(order):
        strides[axis], stride = stride, stride * shape[axis]
    return tuple(strides)


def channels_last(rank: int) -> Shape:
    return (0, *range(2, rank), 1)


def new_view(shape: Sequence[int], order: Sequence[int] | None = None, dtype: np.dtype = FLOAT, **home: Any) -> View:
    """A new tensor, by default in row-major order. `home` holds more fields of its buffer."""
    strides = dense_strides(shape, range(len(shape)) if order is None else order)
    return View(Buffer(math.prod(shape), dtype, **home), tuple(shape), strides)


def deferred_constant(shape: Sequence[int], fill: Callable[[np.ndarray], object], dtype: np.dtype = FLOAT) -> View:
    """A constant that `fill` writes into its final place, in row-major order, so that no second copy is made."""
    return new_view(shape, None, dtype, slot=WEIGHTS_SLOT, fill=lambda items: fill(items.reshape(shape)))


def constant(values: np.ndarray, order: Sequence[int] | None = None) -> View:
    arranged = values if order is None else values.transpose(order)
    view = deferred_constant(arranged.shape, lambda target: np.copyto(target, arranged), values.dtype)
    return view if order is None else view.alias(values.shape, dense_strides(values.shape, order))
