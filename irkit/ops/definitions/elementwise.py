"""Functions of several values, with broadcasting."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from irkit.errors import ModelError
from irkit.ir.attributes import Attributes
from irkit.ir.model import Layer, Model, Shape
from irkit.ops.base import Fact, Op
from irkit.ops.scaling import (
    COMPARISON,
    HOMOGENEOUS,
    PRODUCT,
    QUOTIENT,
    SQUARED_DIFFERENCE,
    SUM,
    Scaling,
    alike,
    has_exact_powers,
)
from irkit.ops.shape_checks import broadcast, common_type, merged, require, require_broadcast_to
from irkit.ops.table import op
from irkit.ops.traits import Family


class Elementwise(Op):
    """`aligned` says how the operands line up, and `compute` may then rely on NumPy's broadcasting."""

    compute: Callable[..., Any]

    def parse(self, attributes: Attributes) -> None:
        self.auto_broadcast = attributes.choice("auto_broadcast", ("numpy", "none", "explicit", "pdpd"), "numpy")
        self.broadcast_axis = attributes.integer("auto_broadcast.axis", attributes.integer("axis", -1))

    def aligned(self, *shapes: Shape) -> list[Shape]:
        """The operands' shapes, filled with ones to the rank of the output."""
        rank = max(map(len, shapes))
        if self.auto_broadcast == "pdpd" and self.broadcast_axis != -1:
            shapes = tuple(self._from_axis(shape, rank) for shape in shapes)
        return [(1,) * (rank - len(shape)) + shape for shape in shapes]

    def _from_axis(self, shape: Shape, rank: int) -> Shape:
        if len(shape) == rank:
            return shape
        if not 0 <= self.broadcast_axis <= rank - len(shape):
            raise ModelError(f"The shape {list(shape)} does not fit at axis {self.broadcast_axis} of rank {rank}.")
        return shape + (1,) * (rank - len(shape) - self.broadcast_axis)

    def output_shape(self, operands: Sequence[Fact]) -> Shape:
        shapes = [each.shape for each in operands]
        if self.auto_broadcast in ("none", "explicit"):
            return reduce(merged, shapes)
        return broadcast(*self.aligned(*shapes))

    def run(self, *operands: np.ndarray) -> np.ndarray:
        if len({each.ndim for each in operands}) == 1:
            return self.compute(*operands)
        shapes = self.aligned(*(each.shape for each in operands))
        return self.compute(*(each.reshape(shape) for each, shape in zip(operands, shapes, strict=True)))


class Binary(Elementwise):
    def infer(self, a: Fact, b: Fact) -> Fact:
        return Fact(self.output_shape((a, b)), common_type(a, b))


class Linear(Binary):
    """Linear in each operand."""

    @classmethod
    def index_arithmetic(cls, layer: Layer) -> Callable[..., float]:
        return cls.compute


class Bitwise(Binary):
    def infer(self, a: Fact, b: Fact) -> Fact:
        require(a.dtype.kind != "f", f"It works on integers and truth values, not on {a.dtype}.")
        return super().infer(a, b)


class Comparison(Elementwise):
    scaling = COMPARISON

    def infer(self, a: Fact, b: Fact) -> Fact:
        common_type(a, b)
        return Fact(self.output_shape((a, b)), bool)


@op("Add")
class Add(Linear):
    scaling = SUM
    compute = staticmethod(np.add)


@op("Subtract")
class Subtract(Linear):
    scaling = SUM
    compute = staticmethod(np.subtract)


@op("Multiply")
class Multiply(Linear):
    scaling = PRODUCT
    compute = staticmethod(np.multiply)


@op("Maximum")
class Maximum(Binary):
    selects_values = True
    compute = staticmethod(np.maximum)


@op("Minimum")
class Minimum(Binary):
    selects_values = True
    compute = staticmethod(np.minimum)


@op("Mod")
class Mod(Binary):
    unread_in_2020 = True
    compute = staticmethod(np.fmod)


@op("FloorMod")
class FloorMod(Binary):
    compute = staticmethod(np.mod)


@op("SquaredDifference")
class SquaredDifference(Binary):
    scaling = SQUARED_DIFFERENCE

    def compute(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.square(a - b)


@op("Divide")
class Divide(Binary):
    scaling = QUOTIENT

    def parse(self, attributes: Attributes) -> None:
        super().parse(attributes)
        self.rounds_down = attributes.flag("m_pythondiv", True)

    def compute(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        if a.dtype.kind == "f":
            return a / b
        if not b.all():
            raise ModelError("It divides an integer by zero.")
        return a // b if self.rounds_down else (a - np.fmod(a, b)) // b


@op("Power")
class Power(Binary):
    def compute(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        if a.dtype.kind != "f" and (b < 0).any():  # NumPy refuses these
            return np.trunc(np.power(a.astype(np.float64), b))
        return np.power(a, b)

    @classmethod
    def scaling_of(cls, model: Model, layer: Layer) -> Scaling | None:
        source = model.layer(layer.sources[1].layer)
        if source.kind == "convert":
            source = model.layer(source.sources[0].layer)
        powers = np.unique(model.constant(source)).tolist() if source.is_constant else []
        return Scaling(({0: powers[0]},)) if len(powers) == 1 and has_exact_powers(powers[0]) else None


@op("PReLU")
class PReLU(Binary):
    scaling = HOMOGENEOUS
    family = Family.RECTIFIER

    def aligned(self, *shapes: Shape) -> list[Shape]:
        """A vector of slopes that is as long as axis 1 belongs to the channels."""
        x, slope = shapes
        if len(slope) == 1 and len(x) > 1 and x[1] in (slope[0], -1):
            slope += (1,) * (len(x) - 2)
        return super().aligned(x, slope)

    def infer(self, a: Fact, b: Fact) -> Fact:
        x, slope = self.aligned(a.shape, b.shape)
        require_broadcast_to(Fact(slope, b.dtype), "slopes", x)
        return Fact(a.shape, common_type(a, b))

    def run(self, *operands: np.ndarray) -> np.ndarray:
        return super().run(*operands).reshape(operands[0].shape)

    def compute(self, x: np.ndarray, slope: np.ndarray) -> np.ndarray:
        return np.where(x < 0, x * slope, x)


@op("Select")
class Select(Elementwise):
    scaling = alike([1, 2])
    compute = staticmethod(np.where)

    def infer(self, condition: Fact, chosen: Fact, otherwise: Fact) -> Fact:
        return Fact(self.output_shape((condition, chosen, otherwise)), common_type(chosen, otherwise))


@op("Equal")
class Equal(Comparison):
    compute = staticmethod(np.equal)


@op("NotEqual")
class NotEqual(Comparison):
    compute = staticmethod(np.not_equal)


@op("Less")
class Less(Comparison):
    compute = staticmethod(np.less)


@op("LessEqual")
class LessEqual(Comparison):
    compute = staticmethod(np.less_equal)


@op("Greater")
class Greater(Comparison):
    compute = staticmethod(np.greater)


@op("GreaterEqual")
class GreaterEqual(Comparison):
    compute = staticmethod(np.greater_equal)


@op("LogicalAnd")
class LogicalAnd(Binary):
    compute = staticmethod(np.logical_and)


@op("LogicalOr")
class LogicalOr(Binary):
    compute = staticmethod(np.logical_or)


@op("LogicalXor")
class LogicalXor(Binary):
    compute = staticmethod(np.logical_xor)


@op("Xor")
class Xor(Binary):
    compute = staticmethod(np.logical_xor)


@op("BitwiseAnd", 13)
class BitwiseAnd(Bitwise):
    compute = staticmethod(np.bitwise_and)


@op("BitwiseOr", 13)
class BitwiseOr(Bitwise):
    compute = staticmethod(np.bitwise_or)


@op("BitwiseXor", 13)
class BitwiseXor(Bitwise):
    compute = staticmethod(np.bitwise_xor)


@op("BitwiseLeftShift", 15)
class BitwiseLeftShift(Bitwise):
    compute = staticmethod(np.left_shift)


@op("BitwiseRightShift", 15)
class BitwiseRightShift(Bitwise):
    compute = staticmethod(np.right_shift)
