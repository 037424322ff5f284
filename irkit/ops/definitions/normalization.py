"""Ops that scale values by statistics of their neighbours."""

import math
from collections.abc import Sequence

import numpy as np

from irkit.ir.attributes import Attributes
from irkit.ir.model import Layer, Model, Shape
from irkit.ops.base import Fact, Op
from irkit.ops.scaling import HOMOGENEOUS, Scaling, alike, normalisation
from irkit.ops.shape_checks import (
    Operand,
    along,
    axis_set,
    divided,
    normal_axes,
    per_channel,
    require,
    require_float,
    require_rank,
    require_shape,
)
from irkit.ops.table import op
from irkit.ops.traits import AFTER_THE_FIRST


def _mean(x: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
    count = math.prod(x.shape[axis] for axis in axes)
    return (x.sum(axes, np.float64, keepdims=True) / count).astype(np.float32)


def _sum_of_squares(x: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
    return np.square(x).sum(axes, np.float64, keepdims=True).astype(np.float32)


class OverAxes(Op):
    """The axes are the second operand."""

    index_operands = AFTER_THE_FIRST

    def axes(self, x: Operand, axes: Operand) -> tuple[int, ...]:
        """Non-negative and sorted."""
        return axis_set(axes, len(x.shape))

    def infer(self, x: Fact, axes: Fact) -> Fact:
        require_float(x)
        if axes.has_value:
            self.axes(x, axes)
        return Fact(x.shape, x.dtype)


@op("MVN", 2, 6)
class MVN(Op):
    index_operands = AFTER_THE_FIRST
    numeric_flags_in_2020 = True

    def parse(self, attributes: Attributes) -> None:
        self.eps, self.normalize_variance = attributes.number("eps"), attributes.flag("normalize_variance")
        self.eps_inside = attributes.choice("eps_mode", ("inside_sqrt", "outside_sqrt"), "inside_sqrt") == "inside_sqrt"
        self.across_channels = attributes.flag("across_channels", False)
        self.reduction_axes = attributes.integers("reduction_axes", ())

    def axes(self, x: Operand, axes: Operand | None = None) -> tuple[int, ...]:
        """Non-negative and sorted."""
        rank = len(x.shape)
        if axes is not None:
            return axis_set(axes, rank)
        return tuple(sorted(normal_axes(self.reduction_axes, rank) or range(1 if self.across_channels else 2, rank)))

    def infer(self, x: Fact, axes: Fact | None = None) -> Fact:
        require_float(x)
        require(
            (axes is None) == (self.version < 6), "It takes its axes as a second input from opset 6 on, and only then."
        )
        if axes is None or axes.has_value:
            self.axes(x, axes)
        return Fact(x.shape, x.dtype)

    def run(self, x: np.ndarray, axes: np.ndarray | None = None) -> np.ndarray:
        reduced = self.axes(x, axes)
        centred = x - _mean(x, reduced)
        if not self.normalize_variance:
            return centred
        variance = _mean(np.square(centred), reduced)
        return centred / (np.sqrt(variance + self.eps) if self.eps_inside else np.sqrt(variance) + self.eps)

    @classmethod
    def scaling_of(cls, model: Model, layer: Layer) -> Scaling | None:
        if not layer.attributes.flag("normalize_variance"):
            return HOMOGENEOUS
        return normalisation("eps", 1 if layer.attributes.get("eps_mode", "").lower() == "outside_sqrt" else 0.5)


@op("NormalizeL2")
class NormalizeL2(OverAxes):
    scaling = normalisation("eps")

    def parse(self, attributes: Attributes) -> None:
        self.eps, self.eps_mode = attributes.number("eps"), attributes.choice("eps_mode", ("add", "max"))

    def run(self, x: np.ndarray, axes: np.ndarray) -> np.ndarray:
        if not axes.size:  # the specification divides each value by itself
            return x != 0
        total = _sum_of_squares(x, self.axes(x, axes))
        return x / np.sqrt(total + self.eps if self.eps_mode == "add" else np.maximum(total, self.eps))


@op("LRN")
class LRN(OverAxes):
    scaling = Scaling(({0: 1}, {"alpha": -0.5}), squared=(0,))

    def parse(self, attributes: Attributes) -> None:
        self.alpha, self.beta = attributes.number("alpha"), attributes.number("beta")
        self.bias, self.size = attributes.number("bias"), attributes.integer("size")
        require(self.size > 0, f"Its size is {self.size}, but must be positive.")

    def run(self, x: np.ndarray, axes: np.ndarray) -> np.ndarray:
        total, reduced = np.square(x), self.axes(x, axes)
        for axis in reduced:
            squares, total = total, total.copy()
            for shift in range(1, min((self.size - 1) // 2 + 1, x.shape[axis])):
                head, tail = along(axis, slice(-shift)), along(axis, slice(shift, None))
                total[head] += squares[tail]
                total[tail] += squares[head]
        return x / (self.bias + self.alpha / self.size ** len(reduced) * total) ** self.beta

    def flops(self, inputs: Sequence[Shape], outputs: Sequence[Shape]) -> int:
        return 2 * self.size * math.prod(outputs[0])


@op("GRN")
class GRN(Op):
    scaling = normalisation("bias")

    def parse(self, attributes: Attributes) -> None:
        self.bias = attributes.number("bias")

    def infer(self, x: Fact) -> Fact:
        require_float(x)
        require_rank(x, "input", 2, 4)
        return Fact(x.shape, x.dtype)

    def run(self, x: np.ndarray) -> np.ndarray:
        return x / np.sqrt(_sum_of_squares(x, (1,)) + self.bias)


def _like_channels(x: Fact, **vectors: Fact) -> Fact:
    require_float(x)
    require_rank(x, "input", 2, math.inf)
    for name, vector in vectors.items():
        require_shape(vector, name, x.shape[1:2])
    return Fact(x.shape, x.dtype)


@op("BatchNormInference", 1, 5)
class BatchNormInference(Op):
    unread_in_2020 = True

    def parse(self, attributes: Attributes) -> None:
        self.epsilon = attributes.number("eps" if "eps" in attributes else "epsilon")

    def infer(self, first: Fact, second: Fact, third: Fact, mean: Fact, variance: Fact) -> Fact:
        x, gamma, beta = (first, second, third) if first.rank > 1 else (third, first, second)
        return _like_channels(x, gamma=gamma, beta=beta, mean=mean, variance=variance)

    def run(self, *operands: np.ndarray) -> np.ndarray:
        vectors = list(operands)
        x = vectors.pop(0 if operands[0].ndim > 1 else 2)  # version 1 may have the data third
        gamma, beta, mean, variance = (per_channel(each, x.ndim) for each in vectors)
        return (x - mean) * (gamma / np.sqrt(variance + self.epsilon)) + beta

    @classmethod
    def scaling_of(cls, model: Model, layer: Layer) -> Scaling | None:
        data, beta, mean = (0, 2, 3) if len(layer.inputs[0].shape) > 1 else (2, 1, 3)
        return alike([data, beta, mean])


@op("GroupNormalization", 12)
class GroupNormalization(Op):
    scaling = normalisation("epsilon")

    def parse(self, attributes: Attributes) -> None:
        self.groups, self.epsilon = attributes.integer("num_groups"), attributes.number("epsilon")

    def infer(self, x: Fact, scale: Fact, bias: Fact) -> Fact:
        output = _like_channels(x, scale=scale, bias=bias)
        divided(x.shape[1], self.groups, "channel axis")
        return output

    def run(self, x: np.ndarray, scale: np.ndarray, bias: np.ndarray) -> np.ndarray:
        groups = x.reshape(len(x), self.groups, math.prod(x.shape[1:]) // self.groups)
        centred = groups - _mean(groups, (2,))
        normal = centred / np.sqrt(_mean(np.square(centred), (2,)) + self.epsilon)
        return normal.reshape(x.shape) * per_channel(scale, x.ndim) + per_channel(bias, x.ndim)
