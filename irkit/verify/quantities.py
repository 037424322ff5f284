"""Finds the quantities that one tensor mixes, such as a detector's pixels, scores and classes.

Judged by the size of the whole, a score could vanish unnoticed beside a coordinate. Judged slice by slice, a channel
that is all but dead would fail on the noise of its neighbours. So a part counts as a quantity only on evidence: a
Concat put it there, or a wide gap in size sets it apart.
"""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from irkit.ir.model import Shape
from irkit.verify.differences import Kind, largest_finite, whole_numbers

_ENOUGH_VALUES = 8
"""Fewer say little about the size of a quantity: they may all happen to lie near zero."""
_WIDE_GAP = 10
_LEAST_APART = 0.05
"""Without a Concat's word for it, a smaller slice may be only what is left of a cancellation."""
_LEAST_POSITIVE, _LEAST_SIGNED = 0.01, 0.1
"""The least size that a quantity is given. A probability keeps its digits as it shrinks; a sum or a ReLU does not."""
_LARGEST_LABEL = 1 << 16  # far above this, every float32 is a whole number


@dataclass(frozen=True)
class Join:
    """A Concat above a tensor."""

    widths: tuple[int, ...]
    """Of its members, along its axis."""
    stride: int
    """How many values one step along that axis spans."""


@dataclass(frozen=True)
class Quantity:
    view: Shape
    """Three axes, in which the tensor's middle one runs across the quantities."""
    places: slice | np.ndarray
    size: float
    kind: Kind = "tensor"

    def of(self, tensor: np.ndarray) -> np.ndarray:
        return tensor.reshape(self.view)[:, self.places]


def find_quantities(expected: np.ndarray, actual: np.ndarray, joins: Iterable[Join]) -> list[Quantity]:
    """The parts that have a size of their own. They may overlap, and need not cover the tensor."""
    if not expected.size:
        return []
    unit = min(1.0, largest_finite(expected) or 1.0)
    found = list(_set_apart(expected, actual))
    for view, places in (member for join in joins for member in _members(join, expected.shape)):
        wanted, got = (side.reshape(view)[:, places] for side in (expected, actual))
        size = largest_finite(wanted)
        is_labels = wanted.shape[1] == 1 and size < _LARGEST_LABEL and whole_numbers(wanted) and whole_numbers(got)
        if wanted.size < _ENOUGH_VALUES:
            least = unit
        else:
            least = unit * (_LEAST_POSITIVE if (wanted > 0).all() or (got > 0).all() else _LEAST_SIGNED)
        found.append(Quantity(view, places, max(size, least), "labels" if is_labels else "tensor"))
    return found


def _members(join: Join, shape: Shape) -> Iterator[tuple[Shape, slice]]:
    """The axis of a Concat is known again by its length. If none has it, the tensor may have been flattened."""
    length = sum(join.widths)
    strides = {math.prod(shape[axis + 1 :]) for axis, size in enumerate(shape) if size == length}
    for stride in strides or {join.stride, 1}:
        if stride > 0 and math.prod(shape) % (length * stride) == 0:
            for start, stop in itertools.pairwise((0, *itertools.accumulate(join.widths))):
                yield (-1, length, stride), slice(start, stop)


def _set_apart(expected: np.ndarray, actual: np.ndarray) -> Iterator[Quantity]:
    """Along each axis, the slices that lie below a wide gap in size."""
    for axis, length in enumerate(expected.shape):
        if length == 1 or expected.size < length * _ENOUGH_VALUES:
            continue
        view = (-1, length, math.prod(expected.shape[axis + 1 :]))
        (sizes, counts), (other_sizes, other_counts) = _profile(expected.reshape(view)), _profile(actual.reshape(view))
        lost = counts == 0  # either side may be the one that has lost a quantity
        sizes[lost], counts[lost] = other_sizes[lost], other_counts[lost]
        filled = np.flatnonzero(2 * counts > counts.max())  # a ReLU's zeros hide the size of its channel
        ranked = filled[np.argsort(sizes[filled])]
        for gap in np.flatnonzero(sizes[ranked[1:]] / _WIDE_GAP >= sizes[ranked[:-1]]):
            if (size := float(sizes[ranked[gap]])) >= _LEAST_APART:
                yield Quantity(view, ranked[: gap + 1], size)


def _profile(slices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each place on the middle axis: the largest finite magnitude, and how many values are not zero."""
    magnitudes = np.abs(slices, dtype=np.float32)
    magnitudes[~np.isfinite(magnitudes)] = 0
    return magnitudes.max(axis=(0, 2)), np.count_nonzero(magnitudes, axis=(0, 2))
