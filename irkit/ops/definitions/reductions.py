"""Reductions and running sums."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from irkit.ir.attributes import Attributes
from irkit.ir.model import Shape
from irkit.ops.base import Fact, Op
from irkit.ops.scaling import HOMOGENEOUS, Scaling
from irkit.ops.shape_checks import Operand, along, axis_set, integer, normal_axis
from irkit.ops.table import op
from irkit.ops.traits import AFTER_THE_FIRST

Axes = tuple[int, ...]


def widened(x: np.ndarray) -> np.ndarray:
    """Floats as float64: NumPy sums along an outer axis one by one, and FP32 would drift on a large map."""
    return x.astype(np.float64) if x.dtype.kind == "f" else x


class Reduction(Op):
    index_operands = AFTER_THE_FIRST
    reduce: Callable[..., Any]

    def parse(self, attributes: Attributes) -> None:
        self.keep_dims = attributes.flag("keep_dims", False)

    def axes(self, x: Operand, axes: Operand) -> Axes:
        """Non-negative and sorted. With none, nothing is reduced."""
        return axis_set(axes, len(x.shape))

    def output_shape(self, x: Operand, axes: Operand) -> Shape:
        gone = self.axes(x, axes)
        kept = [
            (1 if axis in gone else size) for axis, size in enumerate(x.shape) if self.keep_dims or axis not in gone
        ]
        return tuple(kept)

    def infer(self, x: Fact, axes: Fact) -> Fact:
        return Fact(self.output_shape(x, axes), x.dtype)

    def run(self, x: np.ndarray, axes: np.ndarray) -> np.ndarray:
        return np.reshape(self.reduce(x, self.axes(x, axes)), self.output_shape(x, axes))

    def flops(self, inputs: Sequence[Shape], outputs: Sequence[Shape]) -> int:
        return math.prod(inputs[0])


@op("ReduceSum")
class ReduceSum(Reduction):
    scaling = HOMOGENEOUS

    def reduce(self, x: np.ndarray, axes: Axes) -> np.ndarray:
        return widened(x).sum(axes)


@op("ReduceMean")
class ReduceMean(Reduction):
    scaling = HOMOGENEOUS

    def reduce(self, x: np.ndarray, axes: Axes) -> np.ndarray:
        return x.sum(axes, np.float64) / math.prod(x.shape[axis] for axis in axes)


@op("ReduceProd")
class ReduceProd(Reduction):
    reduce = staticmethod(np.prod)


@op("ReduceMax")
class ReduceMax(Reduction):
    selects_values = True

    def reduce(self, x: np.ndarray, axes: Axes) -> np.ndarray:
        return x.max(axes) if x.size else x.max(axes, initial=_ends(x.dtype)[0])


@op("ReduceMin")
class ReduceMin(Reduction):
    selects_values = True

    def reduce(self, x: np.ndarray, axes: Axes) -> np.ndarray:
        return x.min(axes) if x.size else x.min(axes, initial=_ends(x.dtype)[1])


def _ends(dtype: np.dtype) -> tuple[float, float]:
    return (-np.inf, np.inf) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)


@op("ReduceL1", 4)
class ReduceL1(Reduction):
    scaling = HOMOGENEOUS

    def reduce(self, x: np.ndarray, axes: Axes) -> np.ndarray:
        return np.abs(widened(x)).sum(axes)


@op("ReduceL2", 4)
class ReduceL2(Reduction):
    scaling = Scaling(({0: 1},), squared=(0,))

    def reduce(self, x: np.ndarray, axes: Axes) -> np.ndarray:
        return np.sqrt(np.square(x, dtype=np.float64).sum(axes))


@op("ReduceLogicalAnd")
class ReduceLogicalAnd(Reduction):
    reduce = staticmethod(np.all)


@op("ReduceLogicalOr")
class ReduceLogicalOr(Reduction):
    reduce = staticmethod(np.any)


@op("CumSum", 3)
class CumSum(Op):
    scaling = HOMOGENEOUS
    index_operands = AFTER_THE_FIRST

    def parse(self, attributes: Attributes) -> None:
        self.exclusive, self.reverse = attributes.flag("exclusive", False), attributes.flag("reverse", False)

    def axis(self, x: Operand, axis: Operand | None = None) -> int:
        return normal_axis(0 if axis is None else integer(axis, "axis"), len(x.shape))

    def infer(self, x: Fact, axis: Fact | None = None) -> Fact:
        if axis is None or axis.has_value:
            self.axis(x, axis)
        return Fact(x.shape, x.dtype)

    def run(self, x: np.ndarray, axis: np.ndarray | None = None) -> np.ndarray:
        summed = self.axis(x, axis)
        direction = along(summed, slice(None, None, -1 if self.reverse else 1))
        totals = widened(x)[direction].cumsum(summed)
        if self.exclusive:
            totals = np.roll(totals, 1, summed)
            totals[along(summed, slice(1))] = 0
        return totals[direction]
