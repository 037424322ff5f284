"""Layers that take indices or sizes as data."""

import math

import numpy as np

from irkit import limits
from irkit.ir.attributes import Attributes
from irkit.ir.model import Ref, Shape
from irkit.legacy.base import MovesData, positive
from irkit.legacy.emitter import Emitter
from irkit.legacy.table import legacy_layer
from irkit.ops.shape_checks import broadcast, normal_axis, require
from irkit.ops.traits import EVERY_OPERAND
from irkit.text import shape_text


@legacy_layer("Gather")
class Gather(MovesData):
    """NumPy's `take` along `axis`. The indices may be floats."""

    operands = (2, 2)

    def parse(self, attributes: Attributes) -> None:
        self.axis = attributes.integer("axis", 0)

    def infer(self, data: Shape, indices: Shape) -> Shape:
        axis = normal_axis(self.axis, len(data))
        return (*data[:axis], *indices, *data[axis + 1 :])

    def upgrade(self, out: Emitter, data: Ref, indices: Ref) -> Ref:
        return out.add("Gather", data, out.cast(indices, np.int32), out.const(self.axis % len(self.inputs[0])))


@legacy_layer("OneHot")
class OneHot(MovesData):
    """`on_value` at each index along a new `axis` of size `depth`, and `off_value` elsewhere."""

    selects_values = moves_values = False
    index_operands = (0,)

    def parse(self, attributes: Attributes) -> None:
        self.depth, self.axis = positive(attributes, "depth"), attributes.integer("axis", -1)
        self.on, self.off = attributes.number("on_value", 1.0), attributes.number("off_value", 0.0)

    def infer(self, indices: Shape) -> Shape:
        axis = normal_axis(self.axis, len(indices) + 1)
        return (*indices[:axis], self.depth, *indices[axis:])

    def upgrade(self, out: Emitter, indices: Ref) -> Ref:
        values = out.const(self.depth), out.const(self.on), out.const(self.off)
        return out.add("OneHot", out.cast(indices, np.int32), *values, axis=self.axis)


@legacy_layer("ReverseSequence")
class ReverseSequence(MovesData):
    """Reverses the first steps of each batch item; the second input says how many."""

    operands = (2, 2)

    def parse(self, attributes: Attributes) -> None:
        rank = len(self.inputs[0])
        self.batch_axis = normal_axis(attributes.integer("batch_axis", 0), rank)
        self.time_axis = normal_axis(attributes.integer("seq_axis", 1), rank)

    def infer(self, data: Shape, lengths: Shape) -> Shape:
        require(
            lengths == data[self.batch_axis :][:1],
            f"Its lengths {shape_text(lengths)} do not match the batch of {shape_text(data)}.",
        )
        return data

    def upgrade(self, out: Emitter, data: Ref, lengths: Ref) -> Ref:
        lengths = out.cast(lengths, np.int32)
        return out.add("ReverseSequence", data, lengths, batch_axis=self.batch_axis, seq_axis=self.time_axis)


@legacy_layer("Broadcast", "Expand")
class Broadcast(MovesData):
    """NumPy's `broadcast_to`, with the shape in its second input."""

    operands = (2, 2)

    def infer(self, data: Shape, target: Shape) -> Shape:
        return broadcast(data, self.integers(1))

    def upgrade(self, out: Emitter, data: Ref, target: Ref) -> Ref:
        return out.add("Broadcast", data, out.sizes(self.outputs[0]), mode="numpy")


@legacy_layer("Fill")
class Fill(MovesData):
    """A tensor with the shape in its first input, full of the value in its second."""

    index_operands = (0,)
    operands = (2, 2)

    def infer(self, target: Shape, value: Shape) -> Shape:
        require(math.prod(value) == 1, f"Its value must be one number, but is {shape_text(value)}.")
        return self.integers(0)

    def upgrade(self, out: Emitter, target: Ref, value: Ref) -> Ref:
        return out.add("Broadcast", out.reshape(value, (1,)), out.sizes(self.outputs[0] or (1,)), mode="numpy")


@legacy_layer("Range")
class Range(MovesData):
    """Counts from a start to a limit by a step. The output port says how many values that makes."""

    selects_values = moves_values = False
    index_operands = EVERY_OPERAND
    operands = (3, 3)

    def infer(self, *bounds: Shape) -> Shape:
        require(all(math.prod(shape) == 1 for shape in bounds), "Its start, limit and step must be single numbers.")
        start, limit, step = (float(self.constant(position).item()) for position in range(3))
        require(step and math.isfinite((limit - start) / step), f"It cannot count from {start} to {limit} by {step}.")
        return (math.floor(abs((limit - start) / step)),)

    def obeys_port(self, inferred: Shape, declared: Shape) -> bool:
        return declared == (inferred[0] + 1,)  # the engine rounds the count down, and the converter up

    def upgrade(self, out: Emitter, start: Ref, limit: Ref, step: Ref) -> Ref:
        start, step = out.same_type([start, step])
        count = math.prod(self.outputs[0])
        limits.TENSOR_BYTES.enforce(8 * count, "Its output")
        return out.add("Add", out.add("Multiply", out.const(np.arange(count), out.dtype(step)), step), start)


@legacy_layer("Shape")
class ShapeOf(MovesData):
    """The sizes of its input."""

    selects_values = moves_values = False
    reads_only_shapes = True

    def infer(self, data: Shape) -> Shape:
        return (len(data),)

    def upgrade(self, out: Emitter, data: Ref) -> Ref:
        return out.add("ShapeOf", data)
