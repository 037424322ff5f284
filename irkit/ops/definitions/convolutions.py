"""Convolutions over one to three spatial axes."""

import math
from collections.abc import Callable, Sequence
from typing import ClassVar

import numpy as np

from irkit.errors import ModelError, UnsupportedError
from irkit.ir.attributes import Attributes
from irkit.ir.model import Shape
from irkit.ops.base import Fact, Op
from irkit.ops.scaling import PRODUCT, Scaling
from irkit.ops.shape_checks import Operand, agree, common_type, require, require_rank, require_room, size_of, sizes
from irkit.ops.table import op
from irkit.ops.traits import Family
from irkit.ops.windows import Geometry, Window, cropped, padded


class Filter(Op):
    """Works one tap at a time, on data laid out as [group, batch, *space, channel]."""

    is_heavy = True
    weight_operand: ClassVar[int | None] = 1
    grouped = False
    """Whether the weights have a leading axis of groups."""
    geometry: Callable[..., Geometry]
    """Takes the operands."""

    def parse(self, attributes: Attributes) -> None:
        self.window = Window(attributes)

    def grouped_shape(self, weights: Shape) -> Shape:
        """The weights' shape with its axis of groups, whether the file has one or not."""
        return weights if self.grouped else (1, *weights)

    def check(self, x: Fact, weights: Fact, input_axis: int) -> None:
        require_rank(x, "input", 3, 5)
        require_rank(weights, "weights", x.rank + 1 if self.grouped else x.rank)
        shape = self.grouped_shape(weights.shape)
        channels = size_of((shape[0], shape[input_axis]))
        if not agree([channels], [x.shape[1]]) or 0 in shape:
            raise ModelError(
                f"Its input {list(x.shape)} has {x.shape[1]} channels, "
                f"but its weights {list(weights.shape)} are for {channels}."
            )

    def mixed(self, x: np.ndarray, tap: np.ndarray) -> np.ndarray:
        """[group, batch, *space, in] times [group, in, out]."""
        groups, inputs, outputs = tap.shape
        rows = x.reshape(groups, -1, inputs)
        return (rows * tap if inputs == 1 else self.matmul(rows, tap)).reshape(*x.shape[:-1], outputs)


def _by_group(x: np.ndarray, groups: int) -> np.ndarray:
    split = x.reshape(x.shape[0], groups, x.shape[1] // groups, *x.shape[2:])
    return np.ascontiguousarray(np.moveaxis(split, (1, 2), (0, -1)))


def _channels_first(x: np.ndarray) -> np.ndarray:
    moved = np.moveaxis(x, (0, -1), (1, 2))
    return moved.reshape(moved.shape[0], moved.shape[1] * moved.shape[2], *moved.shape[3:])


@op("Convolution")
class Convolution(Filter):
    """Weights are [out, in, *kernel]."""

    scaling: ClassVar[Scaling | None] = PRODUCT
    family = Family.CONVOLUTION
    pad_value = 0.0

    def geometry(self, x: Operand, weights: Operand) -> Geometry:
        return self.window.geometry(x.shape[2:], self.grouped_shape(weights.shape)[3:])

    def infer(self, x: Fact, weights: Fact) -> Fact:
        self.check(x, weights, input_axis=2)
        channels = size_of(self.grouped_shape(weights.shape)[:2])
        return Fact((x.shape[0], channels, *self.geometry(x, weights).output), common_type(x, weights))

    def run(self, x: np.ndarray, weights: np.ndarray) -> np.ndarray:
        geometry = self.geometry(x, weights)
        groups, outputs, inputs = self.grouped_shape(weights.shape)[:3]
        taps = np.ascontiguousarray(weights.reshape(groups, outputs, inputs, -1).transpose(3, 0, 2, 1))
        source = padded(_by_group(x, groups), geometry.pads_begin, geometry.pads_end, self.pad_value)
        total = np.zeros((groups, len(x), *geometry.output, outputs), x.dtype)
        for tap, places in zip(taps, geometry.taps(geometry.output), strict=True):
            total += self.mixed(source[places], tap)
        return _channels_first(total)

    def flops(self, inputs: Sequence[Shape], outputs: Sequence[Shape]) -> int:
        return 2 * math.prod(outputs[0]) * math.prod(self.grouped_shape(inputs[1])[2:])


@op("GroupConvolution")
class GroupConvolution(Convolution):
    """Weights are [group, out, in, *kernel]."""

    grouped = True


@op("BinaryConvolution")
class BinaryConvolution(Convolution):
    """A convolution of signs: a positive input or weight is 1, and any other is -1."""

    scaling = None
    weight_operand = None

    def parse(self, attributes: Attributes) -> None:
        super().parse(attributes)
        attributes.choice("mode", ("xnor-popcount",), "xnor-popcount")
        self.pad_value = attributes.number("pad_value", 0.0)

    def infer(self, x: Fact, weights: Fact) -> Fact:
        return super().infer(x, Fact(weights.shape, x.dtype))

    def signs(self, weights: np.ndarray) -> np.ndarray:
        """The weights as 1 and -1. This op takes the lowest bit of a byte first, where a Const takes the highest."""
        if weights.dtype == np.uint8:
            if weights.size % 8:
                raise UnsupportedError(f"Its {weights.size} weights do not fill whole bytes, which is not implemented.")
            weights = weights.reshape(-1, 8)[:, ::-1].reshape(weights.shape)
        return _signs(weights)

    def run(self, x: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return super().run(_signs(x), self.signs(weights))


def _signs(x: np.ndarray) -> np.ndarray:
    return np.where(x > 0, np.float32(1), np.float32(-1))


@op("ConvolutionBackpropData")
class ConvolutionBackpropData(Filter):
    """A transposed convolution. Weights are [in, out, *kernel]."""

    scaling = PRODUCT
    family = Family.TRANSPOSED_CONVOLUTION
    index_operands = (2,)

    def parse(self, attributes: Attributes) -> None:
        super().parse(attributes)
        count = len(self.window.strides)
        self.output_padding = extra = attributes.integers("output_padding", ()) or (0,) * count
        require(len(extra) == count, f"It has output_padding {list(extra)}, but {count} strides.")

    def geometry(self, x: Operand, weights: Operand, size: Operand | None = None) -> Geometry:
        wanted = None if size is None else sizes(size, "output size", len(x.shape) - 2, lowest=1)
        return self.window.transposed(x.shape[2:], self.grouped_shape(weights.shape)[3:], self.output_padding, wanted)

    def infer(self, x: Fact, weights: Fact, size: Fact | None = None) -> Fact:
        self.check(x, weights, input_axis=1)
        groups, _, outputs = self.grouped_shape(weights.shape)[:3]
        shape = (x.shape[0], size_of((groups, outputs)), *self.geometry(x, weights, size).output)
        return Fact(shape, common_type(x, weights))

    def run(self, x: np.ndarray, weights: np.ndarray, size: np.ndarray | None = None) -> np.ndarray:
        geometry = self.geometry(x, weights, size)
        groups, inputs, outputs = self.grouped_shape(weights.shape)[:3]
        taps = np.ascontiguousarray(weights.reshape(groups, inputs, outputs, -1).transpose(3, 0, 1, 2))
        full = map(sum, zip(geometry.pads_begin, geometry.output, geometry.pads_end, strict=True))
        shape = (groups, len(x), *full, outputs)
        require_room(shape, x.dtype, "Its output before cropping")
        source, total = _by_group(x, groups), np.zeros(shape, x.dtype)
        for tap, places in zip(taps, geometry.taps(geometry.input), strict=True):
            total[places] += self.mixed(source, tap)
        return _channels_first(cropped(total, geometry.pads_begin, geometry.pads_end))

    def flops(self, inputs: Sequence[Shape], outputs: Sequence[Shape]) -> int:
        return 2 * math.prod(inputs[0]) * math.prod(self.grouped_shape(inputs[1])[2:])


@op("GroupConvolutionBackpropData")
class GroupConvolutionBackpropData(ConvolutionBackpropData):
    """Weights are [group, in, out, *kernel]."""

    grouped = True
