"""Works out what a size that is written into a model should become when the input changes."""

import math
from collections.abc import Iterator
from fractions import Fraction
from itertools import accumulate
from operator import mul

from irkit.ir.model import Shape


class SizeChanges:
    """How the batch and the feature maps seen so far have changed. The first map of each size speaks for it."""

    def __init__(self, old_batch: int, new_batch: int) -> None:
        self.old_batch, self.new_batch = old_batch, new_batch
        self._channels_first: dict[Shape, Shape] = {}
        self._channels_last: dict[Shape, Shape] = {}

    def record(self, old: Shape, new: Shape) -> None:
        if len(old) == len(new) >= 3 and min(old) > 0:
            self._channels_first.setdefault(old[2:], new[2:])
            if len(old) > 3 and old[-1] == new[-1]:
                self._channels_last.setdefault(old[1:-1], new[1:-1])

    @property
    def keeps_an_area(self) -> bool:
        """Whether a map has other sides but as many cells, so that its change no longer shows once it is flattened."""
        return any(old != new and math.prod(old) == math.prod(new) for old, new in self._channels_first.items())

    def new_map(self, old: Shape) -> Shape | None:
        """The new size of the maps that had this one."""
        return self._channels_first.get(old) or self._channels_last.get(old)

    def new_extent(self, rank: int, axis: int, old: int) -> int | None:
        """The same for one axis of a channels-first tensor."""
        if axis == 0:
            return self.new_batch if old == self.old_batch else None
        maps = self._channels_first.items()
        return next(
            (new[axis - 2] for was, new in maps if axis > 1 and len(was) == rank - 2 and was[axis - 2] == old), None
        )


def reshape_target(
    old_in: Shape, old_out: Shape, new_in: Shape, changes: SizeChanges, free: int | None
) -> Shape | None:
    """The output of a Reshape that groups the axes of `new_in` as it grouped those of `old_in`.

    `free` is the axis that the written target leaves open with -1. The result is None if no whole sizes fit.
    """
    if len(old_in) != len(new_in) or min((*old_in, *old_out), default=1) < 1 or not old_out:
        return None
    if math.prod(old_in) != math.prod(old_out):
        return None
    sizes = [Fraction(size) for size in old_out]
    divided: list[tuple[list[int], Fraction]] = []
    for axis, (old, new) in enumerate(zip(old_in, new_in, strict=True)):
        growth = Fraction(new, old)
        if growth != 1 and axis == 0 and old != old_out[0] == changes.old_batch:  # the batch comes out of a product
            sizes[0] = Fraction(changes.new_batch)
            growth /= Fraction(changes.new_batch, changes.old_batch)
        if growth == 1:
            continue
        heirs = _heirs(old_in, old_out, axis)
        if len(heirs) == 1:
            sizes[heirs[0]] *= growth
        else:
            divided.append((heirs, growth))
    for found in _candidates(sizes, old_out, divided, changes, free):
        if math.prod(found) == math.prod(new_in) and all(size.denominator == 1 for size in found):
            return tuple(map(int, found))
    return None


def _heirs(old_in: Shape, old_out: Shape, axis: int) -> list[int]:
    """The output axes that hold the positions of one input axis."""
    starts_in, starts_out = [1, *accumulate(old_in, mul)], [1, *accumulate(old_out, mul)]
    start, end = starts_in[axis], starts_in[axis + 1]
    axes = range(len(old_out))
    if start < end:
        return [each for each in axes if max(start, starts_out[each]) < min(end, starts_out[each + 1])]
    units = [each for each in axes if starts_out[each] == starts_out[each + 1] == start]
    if (earlier := starts_in[:axis].count(start)) < len(units):
        return [units[earlier]]
    # An axis of size 1 that was merged away may have gone into either neighbour.
    following = next((each for each in axes if starts_out[each + 1] > start), axes[-1])
    return sorted({*units[-1:], following})


def _candidates(
    sizes: list[Fraction],
    old_out: Shape,
    divided: list[tuple[list[int], Fraction]],
    changes: SizeChanges,
    free: int | None,
) -> Iterator[list[Fraction]]:
    """Where an axis is divided among several: a known map comes back, else one part takes all the growth."""
    parts = {each for heirs, _ in divided for each in heirs}
    for first in reversed(range(1, len(old_out) - 1)):
        if parts & {first, first + 1} and (known := changes.new_map(old_out[first : first + 2])):
            yield [*sizes[:first], *map(Fraction, known), *sizes[first + 2 :]]
    grown = list(sizes)
    for heirs, growth in divided:
        whole = [each for each in heirs if (grown[each] * growth).denominator == 1]
        grown[free if free is not None and free in heirs else (whole or heirs)[0]] *= growth
    yield grown


def bin_window(size: int, bins: int) -> tuple[int, int]:
    """The kernel and stride with which `bins` windows cover `size` exactly, under either rounding."""
    stride = size // bins
    return size - (bins - 1) * stride, stride
