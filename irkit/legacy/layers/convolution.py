"""Convolution in its three kinds."""

import math
from typing import Any, ClassVar

import numpy as np

from irkit.ir.attributes import Attributes
from irkit.ir.model import Ref, Shape
from irkit.legacy.base import BlobSizeError, LegacyLayer, differ_only_in_map, positive, require_rank
from irkit.legacy.emitter import Emitter
from irkit.legacy.table import legacy_layer
from irkit.legacy.window import Axis, LegacyWindow, end_pads
from irkit.ops.scaling import WEIGHTED_SUM, Scaling
from irkit.ops.shape_checks import require
from irkit.ops.traits import Family


@legacy_layer("Convolution")
class Convolution(LegacyLayer):
    """Cross-correlation, with groups and an optional bias. Weights are blobs, or inputs from v6 on."""

    scaling: ClassVar[Scaling | None] = WEIGHTED_SUM
    family = Family.CONVOLUTION
    is_heavy = True
    has_weights = takes_weights_as_inputs = True
    operands = (1, 3)

    def parse(self, attributes: Attributes) -> None:
        self.window = LegacyWindow.read(attributes)
        self.filters, self.groups = positive(attributes, "output"), positive(attributes, "group", 1)

    def infer(self, data: Shape, *weights: Shape) -> Shape:
        sizes = self.output_sizes(data)
        require(
            data[1] % self.groups == 0 == self.filters % self.groups,
            f"Its {self.groups} groups do not divide its {data[1]} input and {self.filters} output channels.",
        )
        return (data[0], self.filters, *sizes)

    def output_sizes(self, data: Shape) -> list[int]:
        return [max(axis.slack // axis.stride + 1, 0) for axis in self.window.axes(data)]

    def obeys_port(self, inferred: Shape, declared: Shape) -> bool:
        # The oldest files leave the end pads to the ports. From 2019 on, the engine refuses a port that disagrees.
        return self.model.ir_version <= 2 and differ_only_in_map(inferred, declared)

    def check_window(self) -> str | None:
        if self.infer(*self.inputs) != self.outputs[0]:  # written pads may put a window on zeros alone, on purpose
            self.window.require_inside(self.inputs[0], self.outputs[0])
        return None

    @property
    def weight_count(self) -> int:
        return self.filters * self.inputs[0][1] // self.groups * math.prod(self.window.kernel)

    def weights_shape(self) -> Shape:
        return (self.filters, self.inputs[0][1] // self.groups, *self.window.kernel)

    @classmethod
    def sizes_from_weights(cls, attributes: Attributes, shape: Shape) -> dict[str, object]:
        require_rank(shape, 3, 4, 5, what="The array of its weights")
        is_depthwise = shape[1] == 1 < attributes.integer("group", 1) == attributes.integer("output", 0)
        return {"output": shape[0], "kernel": shape[2:]} | ({"group": shape[0]} if is_depthwise else {})

    def check_sizes(self) -> None:
        self.expect_values("weights", self.weight_count, position=1)
        self.expect_values("biases", self.filters, position=2, optional=True)

    def flops(self) -> int:
        return 2 * self.weight_count * self.outputs[0][0] * math.prod(self.outputs[0][2:])

    def grouped(self, rows: int, columns: int) -> Shape:
        """The weights' shape in IR v11, which gives groups an axis of their own."""
        shape = (rows // self.groups, columns // self.groups, *self.window.kernel)
        return shape if self.groups == 1 else (self.groups, *shape)

    def convolve(self, out: Emitter, type: str, data: Ref, weights: Ref, **pads: Any) -> Ref:
        type = type if self.groups == 1 else f"Group{type}"
        window = self.window
        return out.add(
            type, data, weights, strides=window.strides, dilations=window.dilations, auto_pad="explicit", **pads
        )

    def upgrade(self, out: Emitter, data: Ref, weights: Ref | None = None, biases: Ref | None = None) -> Ref:
        axes = self.window.axes(self.inputs[0])
        weights = out.weights(self, "weights", self.grouped(self.filters, self.inputs[0][1]), weights)
        begin, end = [axis.begin for axis in axes], end_pads(axes, self.outputs[0])
        result = self.convolve(out, "Convolution", data, weights, pads_begin=begin, pads_end=end)
        return out.biased(self, out.cropped(result, self.outputs[0]), biases)


@legacy_layer("Deconvolution")
class Deconvolution(Convolution):
    """Transposed convolution. Its weights have the input channels first."""

    family = Family.TRANSPOSED_CONVOLUTION

    def weights_shape(self) -> Shape:
        return (self.inputs[0][1], self.filters // self.groups, *self.window.kernel)

    @classmethod
    def sizes_from_weights(cls, attributes: Attributes, shape: Shape) -> dict[str, object]:
        sizes = super().sizes_from_weights(attributes, shape)
        return sizes if "group" in sizes else sizes | {"output": shape[1] * attributes.integer("group", 1)}

    def axes(self, data: Shape) -> list[Axis]:
        """The window of the convolution that this layer runs backwards."""
        self.window.axes(data)
        return self.window.axes((*data[:2], *(n * s for n, s in zip(data[2:], self.window.strides, strict=True))))

    def output_sizes(self, data: Shape) -> list[int]:
        if self.window.is_same:
            return [axis.size for axis in self.axes(data)]
        return [max(axis.size - axis.stride + axis.extent - axis.begin - axis.end, 0) for axis in self.axes(data)]

    def obeys_port(self, inferred: Shape, declared: Shape) -> bool:
        return differ_only_in_map(inferred, declared)

    def check_window(self) -> str | None:
        return None

    def flops(self) -> int:
        return 2 * self.weight_count * self.inputs[0][0] * math.prod(self.inputs[0][2:])

    def upgrade(self, out: Emitter, data: Ref, weights: Ref | None = None, biases: Ref | None = None) -> Ref:
        axes = self.axes(self.inputs[0])
        weights = out.weights(self, "weights", self.grouped(self.inputs[0][1], self.filters), weights)
        spare = [
            axis.size - axis.stride + axis.extent - axis.begin - size
            for axis, size in zip(axes, self.outputs[0][2:], strict=True)
        ]
        result = self.convolve(
            out,
            "ConvolutionBackpropData",
            data,
            weights,
            pads_begin=[axis.begin for axis in axes],
            pads_end=[max(each, 0) for each in spare],
            output_padding=[max(-each, 0) for each in spare],
        )
        return out.biased(self, result, biases)


@legacy_layer("BinaryConvolution")
class BinaryConvolution(Convolution):
    """A convolution of signs: weights are bits, and an input counts as +1 if it is above 0, else as -1."""

    scaling = None
    operands = (1, 1)

    def parse(self, attributes: Attributes) -> None:
        super().parse(attributes)
        attributes.choice("mode", ["xnor-popcount"], "xnor-popcount")
        self.pad_value = attributes.number("pad_value", 0)

    def check_sizes(self) -> None:
        size = self.layer.blobs["weights"].size if "weights" in self.layer.blobs else 0
        needed = (self.weight_count + 7) // 8
        if size != needed:
            raise BlobSizeError(
                f"Its <weights> blob has {size:,} bytes, but {self.weight_count:,} bits take {needed:,}."
            )

    def values(self, name: str) -> np.ndarray:
        bits = np.unpackbits(self.layer.blobs[name].raw(), count=self.weight_count, bitorder="little")
        return bits.astype(np.float16) * 2 - 1

    def upgrade(self, out: Emitter, data: Ref) -> Ref:  # type: ignore[override]
        # As a float convolution the sums are still exact, and every device and exporter has the op.
        signs = self.values("weights").reshape(self.grouped(self.filters, self.inputs[0][1]))
        above = out.cast(out.add("Greater", data, out.scalar(0, data)))
        data = out.scaled(above, 2, -1)
        axes = self.window.axes(self.inputs[0])
        begin, end = [axis.begin for axis in axes], end_pads(axes, self.outputs[0])
        if self.pad_value and any([*begin, *end]):
            fill = out.const(1.0 if self.pad_value == 1 else -1.0)
            data = out.add("Pad", data, out.sizes([0, 0, *begin]), out.sizes([0, 0, *end]), fill, pad_mode="constant")
            begin = end = [0] * len(axes)
        result = self.convolve(out, "Convolution", data, out.cast(out.const(signs)), pads_begin=begin, pads_end=end)
        return out.cropped(result, self.outputs[0])
