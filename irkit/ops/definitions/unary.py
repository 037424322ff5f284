"""Functions of one value."""

import math
from collections.abc import Callable
from statistics import NormalDist
from typing import Any

import numpy as np

from irkit.ir.attributes import Attributes
from irkit.ops.base import Fact, Op
from irkit.ops.scaling import Scaling
from irkit.ops.table import op
from irkit.ops.traits import KeepsValues

# Abramowitz and Stegun, formula 7.1.26: the absolute error is below 1.5e-7.
_ERF_SCALE = 0.3275911
_ERF_POLYNOMIAL = (1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592, 0.0)


def erf(x: np.ndarray) -> np.ndarray:
    """In float64. Near zero, the Taylor series keeps the relative error small too."""
    x = x.astype(np.float64)
    square = x * x
    far = 1 - np.polyval(_ERF_POLYNOMIAL, 1 / (1 + _ERF_SCALE * np.abs(x))) * np.exp(-square)
    near = 2 / math.sqrt(math.pi) * x * (1 - square * (1 / 3 - square / 10))
    return np.where(square < 0.01, near, np.copysign(far, x))


def inverse_erf(x: np.ndarray) -> np.ndarray:
    """In float64. Near zero it is a line, which keeps the digits that adding 1 would lose."""
    x = x.astype(np.float64)
    inside = np.abs(x) < 1
    quantiles = np.vectorize(NormalDist().inv_cdf, [float])(np.where(inside, x + 1, 1) / 2)
    found = np.where(np.abs(x) < 1e-4, x * math.sqrt(math.pi) / 2, quantiles / math.sqrt(2))
    return np.where(inside, found, np.where(np.abs(x) == 1, x * np.inf, np.nan))


def round_half_away(x: np.ndarray) -> np.ndarray:
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole)


class Unary(Op):
    """The output has the shape and the type of the one input."""

    def infer(self, x: Fact) -> Fact:
        return Fact(x.shape, x.dtype)


class Real(Unary):
    """A function of real numbers. On integers, the result is rounded to the nearest."""

    function: Callable[..., Any]

    def run(self, x: np.ndarray) -> np.ndarray:
        return self.function(x) if x.dtype.kind == "f" else round_half_away(self.function(x.astype(np.float64)))


class Rounding(Unary):
    """Leaves integers as they are."""

    function: Callable[..., Any]

    def run(self, x: np.ndarray) -> np.ndarray:
        return self.function(x) if x.dtype.kind == "f" else x


class Predicate(Op):
    def infer(self, x: Fact) -> Fact:
        return Fact(x.shape, bool)


@op("Abs")
class Abs(Unary):
    selects_values = True
    non_negative_outputs = (0,)
    run = staticmethod(np.abs)


@op("Negative")
class Negative(Unary):
    selects_values = True
    run = staticmethod(np.negative)


@op("Sign")
class Sign(Unary):
    run = staticmethod(np.sign)


@op("BitwiseNot", 13)
class BitwiseNot(Unary):
    run = staticmethod(np.invert)


@op("LogicalNot")
class LogicalNot(Unary):
    run = staticmethod(np.logical_not)


@op("Identity", 16)
class Identity(KeepsValues, Unary):
    run = staticmethod(np.asarray)


@op("Exp")
class Exp(Real):
    function = staticmethod(np.exp)


@op("Log")
class Log(Real):
    function = staticmethod(np.log)


@op("Sqrt")
class Sqrt(Real):
    scaling = Scaling(({0: 0.5},))
    function = staticmethod(np.sqrt)


@op("Sin")
class Sin(Real):
    function = staticmethod(np.sin)


@op("Cos")
class Cos(Real):
    function = staticmethod(np.cos)


@op("Tan")
class Tan(Real):
    function = staticmethod(np.tan)


@op("Asin")
class Asin(Real):
    function = staticmethod(np.arcsin)


@op("Acos")
class Acos(Real):
    function = staticmethod(np.arccos)


@op("Atan")
class Atan(Real):
    function = staticmethod(np.arctan)


@op("Sinh")
class Sinh(Real):
    function = staticmethod(np.sinh)


@op("Cosh")
class Cosh(Real):
    function = staticmethod(np.cosh)


@op("Tanh")
class Tanh(Real):
    function = staticmethod(np.tanh)


@op("Asinh", 4)
class Asinh(Real):
    function = staticmethod(np.arcsinh)


@op("Acosh", 4)
class Acosh(Real):
    function = staticmethod(np.arccosh)


@op("Atanh", 4)
class Atanh(Real):
    function = staticmethod(np.arctanh)


@op("Erf")
class Erf(Real):
    function = staticmethod(erf)


@op("ErfInv", 17)
class ErfInv(Real):
    function = staticmethod(inverse_erf)


@op("Floor")
class Floor(Rounding):
    function = staticmethod(np.floor)


@op("Ceiling")
class Ceiling(Rounding):
    unread_in_2020 = True
    function = staticmethod(np.ceil)


@op("Round", 5)
class Round(Rounding):
    def parse(self, attributes: Attributes) -> None:
        self.mode = attributes.choice("mode", ("half_to_even", "half_away_from_zero"), "half_to_even")
        self.function = np.rint if self.mode == "half_to_even" else round_half_away


@op("IsNaN", 10)
class IsNaN(Predicate):
    run = staticmethod(np.isnan)


@op("IsFinite", 10)
class IsFinite(Predicate):
    run = staticmethod(np.isfinite)


@op("IsInf", 10)
class IsInf(Predicate):
    def parse(self, attributes: Attributes) -> None:
        self.detect_negative = attributes.flag("detect_negative", True)
        self.detect_positive = attributes.flag("detect_positive", True)

    def run(self, x: np.ndarray) -> np.ndarray:
        return np.isinf(x) & np.where(x > 0, self.detect_positive, self.detect_negative)
