"""Activation functions. PReLU is with the elementwise ops, and Tanh with the unary ones."""

import math

import numpy as np

from irkit.ir.attributes import Attributes
from irkit.ops.base import Fact, Op
from irkit.ops.definitions.unary import Real, Unary, erf
from irkit.ops.scaling import SOFTMAX, Scaling, alike
from irkit.ops.shape_checks import normal_axis, require, require_float, require_single
from irkit.ops.table import op
from irkit.ops.traits import Family


def sigmoid(x: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-x))


def softmax(x: np.ndarray, axis: int) -> np.ndarray:
    powers = np.exp(x - x.max(axis, keepdims=True, initial=-np.inf))
    return powers / powers.sum(axis, keepdims=True)


class Activation(Op):
    """Takes floats only. Any operand after the first is one number."""

    def infer(self, x: Fact) -> Fact:
        return self.like(x)

    def like(self, x: Fact, *parameters: Fact | None) -> Fact:
        require_float(x)
        for each in parameters:
            require_single(each, "parameter")
        return Fact(x.shape, x.dtype)


@op("ReLU")
class ReLU(Unary):
    family = Family.RECTIFIER
    selects_values = True
    non_negative_outputs = (0,)

    def run(self, x: np.ndarray) -> np.ndarray:
        return np.maximum(x, 0)


@op("Clamp")
class Clamp(Unary):
    scaling = alike([0, "min", "max"])
    family = Family.RECTIFIER

    def parse(self, attributes: Attributes) -> None:
        self.min, self.max = attributes.number("min"), attributes.number("max")
        require(self.min <= self.max, f"Its min, {self.min}, is above its max, {self.max}.")

    def run(self, x: np.ndarray) -> np.ndarray:
        if x.dtype.kind == "f":
            return np.clip(x, np.float32(self.min), np.float32(self.max))
        held = np.iinfo(x.dtype)
        low, high = (min(max(bound, held.min), held.max) for bound in (self.min, self.max))
        return np.clip(x, math.ceil(low), math.floor(high))


@op("Sigmoid")
class Sigmoid(Real):
    family = Family.PROBABILITY
    function = staticmethod(sigmoid)


@op("Elu")
class Elu(Activation):
    family = Family.RECTIFIER

    def parse(self, attributes: Attributes) -> None:
        self.alpha = attributes.number("alpha")

    def run(self, x: np.ndarray) -> np.ndarray:
        return np.where(x < 0, self.alpha * np.expm1(x), x)


@op("Selu")
class Selu(Activation):
    def infer(self, x: Fact, alpha: Fact, scale: Fact) -> Fact:  # type: ignore[override]
        return self.like(x, alpha, scale)

    def run(self, x: np.ndarray, alpha: np.ndarray, scale: np.ndarray) -> np.ndarray:
        return scale.item() * np.where(x < 0, alpha.item() * np.expm1(x), x)


@op("Gelu", 2, 7)
class Gelu(Activation):
    family = Family.RECTIFIER

    def parse(self, attributes: Attributes) -> None:
        self.approximation = attributes.choice("approximation_mode", ("erf", "tanh"), "erf")

    def run(self, x: np.ndarray) -> np.ndarray:
        if self.approximation == "tanh":
            return 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))
        return 0.5 * x * (1 + erf(x / math.sqrt(2)))


@op("Swish", 4)
class Swish(Activation):
    scaling = Scaling(({0: 1}, {1: -1}), implied_one=1)
    family = Family.RECTIFIER

    def infer(self, x: Fact, beta: Fact | None = None) -> Fact:
        return self.like(x, beta)

    def run(self, x: np.ndarray, beta: np.ndarray | None = None) -> np.ndarray:
        return x * sigmoid(x if beta is None else x * beta.item())


@op("HardSigmoid")
class HardSigmoid(Activation):
    def infer(self, x: Fact, alpha: Fact, beta: Fact) -> Fact:  # type: ignore[override]
        return self.like(x, alpha, beta)

    def run(self, x: np.ndarray, alpha: np.ndarray, beta: np.ndarray) -> np.ndarray:
        return np.clip(x * alpha.item() + beta.item(), 0, 1)


@op("HSigmoid", 5)
class HSigmoid(Activation):
    def run(self, x: np.ndarray) -> np.ndarray:
        return np.clip(x + 3, 0, 6) / 6


@op("HSwish", 4)
class HSwish(Activation):
    family = Family.RECTIFIER

    def run(self, x: np.ndarray) -> np.ndarray:
        return x * (np.clip(x + 3, 0, 6) / 6)


@op("SoftPlus", 4)
class SoftPlus(Activation):
    def run(self, x: np.ndarray) -> np.ndarray:
        return np.logaddexp(x, 0)


@op("Mish", 4)
class Mish(Activation):
    family = Family.RECTIFIER

    def run(self, x: np.ndarray) -> np.ndarray:
        return x * np.tanh(np.logaddexp(x, 0))


@op("SoftSign", 9)
class SoftSign(Activation):
    def run(self, x: np.ndarray) -> np.ndarray:
        return x / (1 + np.abs(x))


class AlongAxis(Activation):
    scaling = SOFTMAX

    def parse(self, attributes: Attributes) -> None:
        self.axis = attributes.integer("axis", 1)

    def infer(self, x: Fact) -> Fact:
        normal_axis(self.axis, x.rank)
        return self.like(x)


@op("SoftMax", 1, 8)
class SoftMax(AlongAxis):
    family = Family.PROBABILITY

    def run(self, x: np.ndarray) -> np.ndarray:
        return softmax(x, self.axis)


@op("LogSoftmax", 5)
class LogSoftmax(AlongAxis):
    def run(self, x: np.ndarray) -> np.ndarray:
        shifted = x - x.max(self.axis, keepdims=True, initial=-np.inf)
        return shifted - np.log(np.exp(shifted).sum(self.axis, keepdims=True))
