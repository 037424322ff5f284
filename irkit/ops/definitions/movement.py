"""Ops that join, split, pad and reorder tensors."""

from collections import Counter
from collections.abc import Callable
from itertools import accumulate, cycle

import numpy as np

from irkit.errors import ModelError
from irkit.ir.attributes import Attributes
from irkit.ops.base import Fact
from irkit.ops.definitions.shapes import Movement
from irkit.ops.shape_checks import (
    Operand,
    agree,
    axis_set,
    common_type,
    divided,
    integer,
    integers,
    merged,
    normal_axes,
    normal_axis,
    numbers,
    per_channel,
    replaced,
    require,
    require_shape,
    require_single,
    size_of,
    sizes,
)
from irkit.ops.table import op
from irkit.ops.windows import padded


@op("Transpose")
class Transpose(Movement):
    keeps_values = True

    def order(self, x: Operand, order: Operand) -> tuple[int, ...]:
        """Axis i of the output is axis `order[i]` of the input."""
        rank = len(x.shape)
        named = integers(order, "order") or list(reversed(range(rank)))
        require(len(named) == rank, f"Its order {named} does not fit its input {list(x.shape)}.")
        return normal_axes(named, rank)

    def infer(self, x: Fact, order: Fact) -> Fact:
        return Fact([x.shape[axis] for axis in self.order(x, order)], x.dtype)

    def run(self, x: np.ndarray, order: np.ndarray) -> np.ndarray:
        return x.transpose(self.order(x, order))


@op("Concat")
class Concat(Movement):
    index_operands = ()

    def parse(self, attributes: Attributes) -> None:
        self.axis = attributes.integer("axis")

    def infer(self, first: Fact, *others: Fact) -> Fact:
        axis = normal_axis(self.axis, first.rank)
        shape = replaced(first.shape, axis, -1)
        for other in others:
            if not agree(shape, other.shape):
                raise ModelError(f"It cannot join {list(first.shape)} and {list(other.shape)} along axis {axis}.")
            shape = replaced(merged(shape, other.shape), axis, -1)
        lengths = [each.shape[axis] for each in (first, *others)]
        return Fact(replaced(shape, axis, -1 if -1 in lengths else sum(lengths)), common_type(first, *others))

    def run(self, *parts: np.ndarray) -> np.ndarray:
        return np.concatenate(parts, self.axis)


class Splitting(Movement):
    parts: Callable[..., tuple[int, list[int]]]
    """From the layer's operands: the axis, and the length of each part."""

    def facts(self, x: Fact, *operands: Fact) -> list[Fact]:
        axis, lengths = self.parts(x, *operands)
        return [Fact(replaced(x.shape, axis, length), x.dtype) for length in lengths]

    def run(self, x: np.ndarray, *operands: np.ndarray) -> list[np.ndarray]:
        axis, lengths = self.parts(x, *operands)
        return np.split(x, list(accumulate(lengths[:-1])), axis)


@op("Split")
class Split(Splitting):
    def parse(self, attributes: Attributes) -> None:
        self.count = attributes.integer("num_splits")
        require(0 < self.count <= 1 << 20, f"It has num_splits={self.count}, which is out of range.")

    def parts(self, x: Operand, axis: Operand) -> tuple[int, list[int]]:
        along = normal_axis(integer(axis, "axis"), len(x.shape))
        return along, [divided(x.shape[along], self.count, f"axis {along}")] * self.count

    def infer(self, x: Fact, axis: Fact) -> list[Fact]:
        return self.facts(x, axis)


@op("VariadicSplit")
class VariadicSplit(Splitting):
    def parts(self, x: Operand, axis: Operand, lengths: Operand) -> tuple[int, list[int]]:
        along = normal_axis(integer(axis, "axis"), len(x.shape))
        wanted, size = sizes(lengths, "lengths", lowest=-1), x.shape[along]
        rest = size - sum(length for length in wanted if length > 0)
        fits = size < 0 or (rest >= 0 if -1 in wanted else rest == 0)
        require(fits and wanted and wanted.count(-1) < 2, f"It cannot split {size} into the lengths {wanted[:16]}.")
        return along, [max(rest, -1) if length < 0 else length for length in wanted]

    def infer(self, x: Fact, axis: Fact, lengths: Fact) -> list[Fact]:
        return self.facts(x, axis, lengths)


@op("Tile")
class Tile(Movement):
    def infer(self, x: Fact, repeats: Fact) -> Fact:
        counts = [max(count, 0) for count in integers(repeats, "repeats")]
        rank = max(x.rank, len(counts))
        pairs = zip((1,) * (rank - x.rank) + x.shape, [1] * (rank - len(counts)) + counts, strict=True)
        return Fact([size_of(pair) for pair in pairs], x.dtype)

    def run(self, x: np.ndarray, repeats: np.ndarray) -> np.ndarray:
        return np.tile(x, [max(count, 0) for count in integers(repeats, "repeats")])


@op("Pad", 1, 12)
class Pad(Movement):
    """A negative pad crops."""

    index_operands = (1, 2)

    def parse(self, attributes: Attributes) -> None:
        self.mode = attributes.choice("pad_mode", ("constant", "edge", "reflect", "symmetric"))

    def pads(self, x: Operand, begin: Operand, end: Operand) -> tuple[list[int], list[int]]:
        return integers(begin, "pads_begin", len(x.shape)), integers(end, "pads_end", len(x.shape))

    def infer(self, x: Fact, begin: Fact, end: Fact, fill: Fact | None = None) -> Fact:
        require_single(fill, "pad value")
        befores, afters = self.pads(x, begin, end)
        shape = []
        for size, before, after in zip(x.shape, befores, afters, strict=True):
            most = {"reflect": size - 1, "symmetric": size}.get(
                self.mode, np.inf if size or self.mode == "constant" else 0
            )
            if size >= 0 and (size + before + after < 0 or max(before, after) > max(most, 0)):
                raise ModelError(f"It cannot pad {list(x.shape)} by {befores} and {afters} in the mode {self.mode}.")
            shape.append(size + before + after if size >= 0 else -1)
        return Fact(shape, x.dtype)

    def run(self, x: np.ndarray, begin: np.ndarray, end: np.ndarray, fill: np.ndarray | None = None) -> np.ndarray:
        befores, afters = self.pads(x, begin, end)
        if self.mode == "constant":
            return padded(x, befores, afters, 0 if fill is None else numbers(fill, "pad value")[0], first_axis=0)
        for axis, (size, before, after) in enumerate(zip(x.shape, befores, afters, strict=True)):
            if before or after:
                x = x.take(self.sources(np.arange(-before, size + after), size), axis)
        return x

    def sources(self, places: np.ndarray, size: int) -> np.ndarray:
        """Where each place reads from, in any mode but constant."""
        if self.mode == "edge":
            return np.clip(places, 0, size - 1)
        repeat = 1 if self.mode == "symmetric" else 0
        return np.where(places < 0, -places - repeat, np.where(places >= size, 2 * size - 2 + repeat - places, places))


@op("Roll", 7)
class Roll(Movement):
    def infer(self, x: Fact, shift: Fact, axes: Fact) -> Fact:
        fits = size_of(shift.shape) == 1 or agree(shift.shape, axes.shape)
        require(fits, f"It has shifts of the shape {list(shift.shape)}, for axes of the shape {list(axes.shape)}.")
        if axes.has_value:
            axis_set(axes, x.rank)
        return Fact(x.shape, x.dtype)

    def shifts(self, x: Operand, shift: Operand, axes: Operand) -> dict[int, int]:
        """For each axis that moves, how far forward. Shifts of one axis add up."""
        totals = Counter[int]()
        for axis, amount in zip(integers(axes, "axes"), cycle(integers(shift, "shift"))):
            totals[normal_axis(axis, len(x.shape))] += amount
        return {axis: rest for axis, total in totals.items() if (rest := total % max(x.shape[axis], 1))}

    def run(self, x: np.ndarray, shift: np.ndarray, axes: np.ndarray) -> np.ndarray:
        shifts = self.shifts(x, shift, axes)
        return np.roll(x, list(shifts.values()), list(shifts)) if shifts else x


@op("Reverse")
class Reverse(Movement):
    unread_in_2020 = True

    def parse(self, attributes: Attributes) -> None:
        self.mode = attributes.choice("mode", ("index", "mask"))

    def axes(self, x: Operand, axes: Operand) -> tuple[int, ...]:
        if self.mode == "index":
            return axis_set(axes, len(x.shape))
        return tuple(axis for axis, chosen in enumerate(numbers(axes, "mask", len(x.shape))) if chosen)

    def infer(self, x: Fact, axes: Fact) -> Fact:
        if axes.has_value:
            self.axes(x, axes)
        return Fact(x.shape, x.dtype)

    def run(self, x: np.ndarray, axes: np.ndarray) -> np.ndarray:
        return np.flip(x, self.axes(x, axes))


@op("ReverseSequence")
class ReverseSequence(Movement):
    def parse(self, attributes: Attributes) -> None:
        self.batch_axis, self.seq_axis = attributes.integer("batch_axis", 0), attributes.integer("seq_axis", 1)

    def infer(self, x: Fact, lengths: Fact) -> Fact:
        batch, _ = normal_axes((self.batch_axis, self.seq_axis), x.rank)
        require_shape(lengths, "lengths", [x.shape[batch]])
        return Fact(x.shape, x.dtype)

    def run(self, x: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        return reversed_sequences(x, lengths, *normal_axes((self.batch_axis, self.seq_axis), x.ndim))


def reversed_sequences(x: np.ndarray, lengths: np.ndarray, batch_axis: int, time_axis: int) -> np.ndarray:
    """Turns the first `lengths[b]` steps of each batch item around."""
    steps = x.shape[time_axis]
    require(((lengths >= 0) & (lengths <= steps)).all(), f"Its sequence lengths must lie between 0 and {steps}.")
    ends = per_channel(lengths.astype(np.intp), x.ndim, batch_axis)
    times = per_channel(np.arange(steps), x.ndim, time_axis)
    return np.take_along_axis(x, np.broadcast_to(np.where(times < ends, ends - 1 - times, times), x.shape), time_axis)
