"""StridedSlice and Slice, both as plain Python slices."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from irkit.ir.attributes import Attributes
from irkit.ir.model import Shape
from irkit.ops.base import Fact
from irkit.ops.definitions.shapes import Movement
from irkit.ops.shape_checks import Operand, common_type, integers, normal_axes, require, require_shape
from irkit.ops.table import op


class Selection(NamedTuple):
    """The result is `x[slices].reshape(shape)`. There is one slice for each axis of the input."""

    slices: tuple[slice, ...]
    shape: Shape


def _part(start: int | None, stop: int | None, step: int, size: int) -> slice:
    """Walking backwards from before the first item, OpenVINO starts at that item, where Python finds nothing."""
    return slice(0 if start is not None and step < 0 <= size < -start else start, stop, step)


def _length(part: slice, size: int) -> int:
    return len(range(*part.indices(size))) if size >= 0 else -1


class Slicing(Movement):
    selection: Callable[..., Selection]
    """Takes the layer's operands."""

    def run(self, x: np.ndarray, *operands: np.ndarray) -> np.ndarray:
        slices, shape = self.selection(x, *operands)
        return x[slices].reshape(shape)


@op("StridedSlice")
class StridedSlice(Slicing):
    """In every mask, 1 switches the feature on: a begin or an end so marked is ignored."""

    def parse(self, attributes: Attributes) -> None:
        def marked(name: str) -> set[int]:
            return {place for place, bit in enumerate(attributes.integers(name, ())) if bit}

        self.open_begin, self.open_end = marked("begin_mask"), marked("end_mask")
        self.new_axes, self.shrunk = marked("new_axis_mask"), marked("shrink_axis_mask")
        self.ellipsis = marked("ellipsis_mask")
        require(len(self.ellipsis) < 2, "Its ellipsis_mask marks more than one place.")

    def selection(self, x: Operand, begin: Operand, end: Operand, strides: Operand | None = None) -> Selection:
        starts = integers(begin, "begin")
        stops = integers(end, "end", len(starts))
        steps = [1] * len(starts) if strides is None else integers(strides, "strides", len(starts))
        spare = len(x.shape) - len(set(range(len(starts))) - self.new_axes - self.ellipsis)
        require(spare >= 0, f"It slices {len(x.shape) - spare} axes, but its input is {list(x.shape)}.")
        slices: list[slice] = []
        shape: list[int] = []
        for place, (start, stop, step) in enumerate(zip(starts, stops, steps, strict=True)):
            if place in self.ellipsis:
                shape += x.shape[len(slices) : len(slices) + spare]
                slices += [slice(None)] * spare
            elif place in self.new_axes:
                shape.append(1)
            elif place in self.shrunk:
                size, index = x.shape[len(slices)], 0 if place in self.open_begin else start
                require(size < 0 or -size <= index < size, f"It takes item {index} of an axis of size {size}.")
                slices.append(slice(index, index + 1 or None))
            else:
                require(step, "Its strides hold a zero.")
                first, last = None if place in self.open_begin else start, None if place in self.open_end else stop
                part = _part(first, last, step, x.shape[len(slices)])
                shape.append(_length(part, x.shape[len(slices)]))
                slices.append(part)
        rest = x.shape[len(slices) :]
        return Selection((*slices, *[slice(None)] * len(rest)), (*shape, *rest))

    def infer(self, x: Fact, begin: Fact, end: Fact, strides: Fact | None = None) -> Fact:
        return Fact(self.selection(x, begin, end, strides).shape, x.dtype)


def _sliced(x: Operand, start: Operand, stop: Operand, step: Operand, axes: Operand | None = None) -> Selection:
    starts = integers(start, "start")
    stops, steps = integers(stop, "stop", len(starts)), integers(step, "step", len(starts))
    named: Sequence[int] = range(len(starts)) if axes is None else integers(axes, "axes", len(starts))
    require(all(steps), "Its steps hold a zero.")
    slices = [slice(None)] * len(x.shape)
    for axis, first, last, gap in zip(normal_axes(named, len(x.shape)), starts, stops, steps, strict=True):
        slices[axis] = _part(first, last, gap, x.shape[axis])
    return Selection(tuple(slices), tuple(map(_length, slices, x.shape)))


@op("Slice", 8)
class Slice(Slicing):
    selection = staticmethod(_sliced)

    def infer(self, x: Fact, start: Fact, stop: Fact, step: Fact, axes: Fact | None = None) -> Fact:
        return Fact(self.selection(x, start, stop, step, axes).shape, x.dtype)


@op("SliceScatter", 15)
class SliceScatter(Movement):
    index_operands = (2, 3, 4, 5)
    selection = staticmethod(_sliced)

    def infer(self, x: Fact, updates: Fact, start: Fact, stop: Fact, step: Fact, axes: Fact | None = None) -> Fact:
        if all(each.has_value for each in (start, stop, step, axes) if each):
            require_shape(updates, "updates", self.selection(x, start, stop, step, axes).shape)
        return Fact(x.shape, common_type(x, updates))

    def run(self, x: np.ndarray, updates: np.ndarray, *bounds: np.ndarray) -> np.ndarray:
        result = x.copy()
        result[self.selection(x, *bounds).slices] = updates
        return result
