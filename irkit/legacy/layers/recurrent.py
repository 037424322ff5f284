"""Recurrent cells and whole sequences."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from irkit import limits
from irkit.ir.attributes import Attributes
from irkit.ir.model import Ref, Shape
from irkit.legacy.base import LegacyLayer, positive, require_rank
from irkit.legacy.emitter import Emitter
from irkit.legacy.table import legacy_layer
from irkit.ops.shape_checks import require
from irkit.text import shape_text

_GATES = {"LSTM": 4, "GRU": 3, "RNN": 1}
_ACTIVATIONS = {"LSTM": ("sigmoid", "tanh", "tanh"), "GRU": ("sigmoid", "tanh"), "RNN": ("tanh",)}


class _Recurrent(LegacyLayer):
    """The `weights` are one matrix, with the input's columns before the state's. Gates are ordered as in IR v11."""

    has_weights = True
    is_heavy = True

    def parse(self, attributes: Attributes) -> None:
        self.cell = next(name for name in _GATES if self.layer.kind.startswith(name.lower()))
        self.size = positive(attributes, "hidden_size")
        self.state_count = 2 if self.cell == "LSTM" else 1
        self.options: dict[str, Any] = {
            "opset": self.opset(),
            "hidden_size": self.size,
            "activations": attributes.words("activations", ()) or _ACTIVATIONS[self.cell],
            "activations_alpha": attributes.numbers("activation_alpha", ()),
            "activations_beta": attributes.numbers("activation_beta", ()),
            "clip": attributes.number("clip", 0),
        }
        self.rows = self.bias_count = _GATES[self.cell] * self.size
        if self.cell == "GRU":
            self.options["linear_before_reset"] = linear = attributes.flag("linear_before_reset", False)
            self.bias_count += self.size if linear else 0

    def opset(self) -> int:
        return 5

    def state_shapes(self, batch: int, given: Sequence[Shape]) -> list[Shape]:
        require(len(given) in (0, self.state_count), f"It takes {self.state_count} states, but has {len(given)}.")
        for shape in given:
            require(shape == (batch, self.size), f"A state must be [{batch},{self.size}], but is {shape_text(shape)}.")
        return [(batch, self.size)] * self.state_count

    def weights_shape(self) -> Shape:
        return (self.rows, self.inputs[0][-1] + self.size)

    def check_sizes(self) -> None:
        self.expect_values("weights", self.rows * (self.inputs[0][-1] + self.size))
        self.expect_values("biases", self.bias_count, optional=True)

    def flops(self) -> int:
        *steps, width = self.inputs[0]
        return 2 * math.prod(steps) * self.rows * (width + self.size)

    def parameters(self, out: Emitter, leading: Shape = ()) -> list[Ref]:
        """W, R and B of the IR v11 op."""
        matrix = self.values("weights").reshape(*leading, self.rows, -1)
        biases = self.values("biases") if "biases" in self.layer.blobs else np.zeros(self.bias_count, np.float32)
        parts = matrix[..., : -self.size], matrix[..., -self.size :], biases.reshape(*leading, -1)
        return [out.cast(out.const(part)) for part in parts]

    def first_states(self, out: Emitter, given: Sequence[Ref], shape: Shape) -> list[Ref]:
        if given:
            return [out.reshape(state, shape) for state in given]
        return [out.add("Broadcast", out.const(0.0), out.sizes(shape), mode="numpy")] * self.state_count


@legacy_layer("LSTMCell", "GRUCell", "RNNCell")
class Cell(_Recurrent):
    """One step. LSTM gates are forget, input, cell, output; GRU gates are update, reset, candidate."""

    operands = (2, 3)

    def opset(self) -> int:
        return {"LSTM": 4, "GRU": 3, "RNN": 1}[self.cell]

    def infer(self, data: Shape, *states: Shape) -> list[Shape]:
        require_rank(data, 2)
        return self.state_shapes(data[0], states)

    def upgrade(self, out: Emitter, data: Ref, *states: Ref) -> list[Ref]:
        return out.add_many(f"{self.cell}Cell", data, *states, *self.parameters(out), **self.options)


@legacy_layer("LSTMSequence", "GRUSequence", "RNNSequence")
class RecurrentSequence(_Recurrent):
    """A cell run along `axis`, forwards or backwards. It gives every step's state, and then the last states."""

    operands = (1, 3)
    optional_outputs = 2

    def parse(self, attributes: Attributes) -> None:
        super().parse(attributes)
        self.time_axis = attributes.integer("axis", 1)
        require(self.time_axis in (0, 1), f"Its axis must be 0 or 1, but is {self.time_axis}.")
        forwards = attributes.choice("direction", ("Forward", "Backward"), "Forward") == "Forward"
        self.options["direction"] = "forward" if forwards else "reverse"

    def infer(self, data: Shape, *states: Shape) -> list[Shape]:
        require_rank(data, 3)
        return [(*data[:2], self.size), *self.state_shapes(data[1 - self.time_axis], states)]

    def upgrade(self, out: Emitter, data: Ref, *states: Ref) -> list[Ref]:
        data = data if self.time_axis else out.transpose(data, (1, 0, 2))
        batch, steps, _ = out.shape(data)
        limits.TENSOR_BYTES.enforce(4 * batch, "Its batch")
        first = self.first_states(out, states, (batch, 1, self.size))
        lengths = out.const(np.full(batch, steps), np.int32)
        every, *last = out.add_many(
            f"{self.cell}Sequence", data, *first, lengths, *self.parameters(out, (1,)), **self.options
        )
        every = out.reshape(every, (batch, steps, self.size))
        return [every if self.time_axis else out.transpose(every, (1, 0, 2)), *last]
