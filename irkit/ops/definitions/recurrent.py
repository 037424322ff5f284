"""RNN, GRU and LSTM, each as one step and as a sequence."""

import math
from collections.abc import Callable, Sequence
from typing import ClassVar

import numpy as np

from irkit.errors import UnsupportedError
from irkit.ir.attributes import Attributes
from irkit.ir.model import Shape
from irkit.ops.base import Fact, Op
from irkit.ops.definitions.activations import sigmoid
from irkit.ops.definitions.movement import reversed_sequences
from irkit.ops.shape_checks import require, require_float, require_rank, require_room, require_shape
from irkit.ops.table import op

States = Sequence[np.ndarray]
_FUNCTIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "sigmoid": sigmoid,
    "tanh": np.tanh,
    "relu": lambda x: np.maximum(x, 0),
}


class Recurrent(Op):
    """The hidden state comes first among the states. `step` gets the input already multiplied by its weights."""

    is_heavy = True

    gates: ClassVar[int]
    state_count: ClassVar[int] = 1
    default_activations: ClassVar[tuple[str, ...]]
    step: Callable[..., States]

    def parse(self, attributes: Attributes) -> None:
        self.hidden_size, self.clip = attributes.integer("hidden_size"), attributes.number("clip", 0.0)
        self.activations = attributes.words("activations", ()) or self.default_activations
        self.linear_before_reset = attributes.flag("linear_before_reset", False)
        require(self.hidden_size > 0 and self.clip >= 0, "Its hidden_size must be positive, and its clip not negative.")
        if len(self.activations) < len(self.default_activations) or not set(self.activations) <= set(_FUNCTIONS):
            raise UnsupportedError(
                f"The attribute activations={','.join(self.activations)!r} is not implemented. "
                f"irkit takes {len(self.default_activations)} of: {', '.join(_FUNCTIONS)}."
            )

    @property
    def bias_size(self) -> int:
        return self.gates * self.hidden_size

    def activated(self, position: int, x: np.ndarray) -> np.ndarray:
        return _FUNCTIONS[self.activations[position]](np.clip(x, -self.clip, self.clip) if self.clip else x)

    def check(self, x: Fact, states: Sequence[Fact], weights: Sequence[Fact], directions: Shape) -> list[Fact]:
        """Returns the facts of the new states."""
        require_float(x)
        rows, state = self.gates * self.hidden_size, (x.shape[0], *directions, self.hidden_size)
        for each in states:
            require_shape(each, "state", state)
        wanted = {
            "weights": (rows, x.shape[-1]),
            "recurrent weights": (rows, self.hidden_size),
            "biases": (self.bias_size,),
        }
        for each, (name, shape) in zip(weights, wanted.items(), strict=False):
            require_shape(each, name, (*directions, *shape))
        return [Fact(state, x.dtype) for _ in states]

    def flops(self, inputs: Sequence[Shape], outputs: Sequence[Shape]) -> int:
        return 2 * math.prod(outputs[0]) * self.gates * (inputs[0][-1] + self.hidden_size)


class Cell(Recurrent):
    """Takes the input, the states, the weights, the recurrent weights and, optionally, the biases."""

    def infer(self, x: Fact, *operands: Fact) -> list[Fact]:
        count = self.state_count
        require(
            len(operands) - count in (2, 3), f"It has {len(operands) + 1} inputs, but takes {count + 3} or {count + 4}."
        )
        require_rank(x, "input", 2)
        return self.check(x, operands[:count], operands[count:], ())

    def run(self, x: np.ndarray, *operands: np.ndarray) -> list[np.ndarray]:
        weights, recurrent, *rest = operands[self.state_count :]
        rest = rest or [np.zeros(self.bias_size, np.float32)]
        return list(self.step(self.matmul(x, weights.T), operands[: self.state_count], recurrent, *rest))


class Unrolled(Recurrent):
    """Takes the input, the states, the lengths and the three weights. Past its length, an item's output is zero."""

    def parse(self, attributes: Attributes) -> None:
        super().parse(attributes)
        self.direction = attributes.choice("direction", ("forward", "reverse", "bidirectional"))
        self.backwards = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}[self.direction]

    def infer(self, x: Fact, *operands: Fact) -> list[Fact]:
        count, directions = self.state_count, len(self.backwards)
        require(len(operands) == count + 4, f"It has {len(operands) + 1} inputs, but takes {count + 5}.")
        require_rank(x, "input", 3)
        require_shape(operands[count], "lengths", x.shape[:1])
        states = self.check(x, operands[:count], operands[count + 1 :], (directions,))
        return [Fact((x.shape[0], directions, x.shape[1], self.hidden_size), x.dtype), *states]

    def run(self, x: np.ndarray, *operands: np.ndarray) -> list[np.ndarray]:
        *states, lengths, weights, recurrent, biases = operands
        batch, steps, width = x.shape
        require(((lengths >= 0) & (lengths <= steps)).all(), f"Its sequence lengths must lie between 0 and {steps}.")
        require_room((batch, steps, self.gates, self.hidden_size), x.dtype, "Its gates")
        passes = []
        for side, backwards in enumerate(self.backwards):
            ordered = reversed_sequences(x, lengths, 0, 1) if backwards else x
            projected = self.matmul(ordered.reshape(batch * steps, width), weights[side].T)
            projected = projected.reshape(batch, steps, self.gates * self.hidden_size)
            outputs, last = self._pass(
                projected, [each[:, side] for each in states], lengths, recurrent[side], biases[side]
            )
            passes.append([reversed_sequences(outputs, lengths, 0, 1) if backwards else outputs, *last])
        return [np.stack(sides, 1) for sides in zip(*passes, strict=True)]

    def _pass(
        self, projected: np.ndarray, states: States, lengths: np.ndarray, recurrent: np.ndarray, biases: np.ndarray
    ) -> tuple[np.ndarray, States]:
        outputs = np.zeros((*projected.shape[:2], self.hidden_size), np.float32)
        shortest = lengths.min(initial=projected.shape[1])
        for time in range(int(lengths.max(initial=0))):
            fresh = self.step(projected[:, time], states, recurrent, biases)
            if time < shortest:
                outputs[:, time], states = fresh[0], fresh
            else:
                live = (time < lengths)[:, None]
                outputs[:, time] = np.where(live, fresh[0], 0)
                states = [np.where(live, new, old) for new, old in zip(fresh, states, strict=True)]
        return outputs, states


class RNN(Recurrent):
    gates, default_activations = 1, ("tanh",)

    def step(self, projected: np.ndarray, states: States, recurrent: np.ndarray, biases: np.ndarray) -> States:
        return [self.activated(0, projected + self.matmul(states[0], recurrent.T) + biases)]


class GRU(Recurrent):
    """The gates are in the order update, reset, candidate."""

    gates, default_activations = 3, ("sigmoid", "tanh")

    @property
    def bias_size(self) -> int:
        return (self.gates + 1 if self.linear_before_reset else self.gates) * self.hidden_size

    def step(self, projected: np.ndarray, states: States, recurrent: np.ndarray, biases: np.ndarray) -> States:
        hidden, size = states[0], self.hidden_size
        projected = projected + biases[: 3 * size]
        gates = self.activated(0, projected[:, : 2 * size] + self.matmul(hidden, recurrent[: 2 * size].T))
        update, reset = gates[:, :size], gates[:, size:]
        if self.linear_before_reset:
            carried = reset * (self.matmul(hidden, recurrent[2 * size :].T) + biases[3 * size :])
        else:
            carried = self.matmul(reset * hidden, recurrent[2 * size :].T)
        return [(1 - update) * self.activated(1, projected[:, 2 * size :] + carried) + update * hidden]


class LSTM(Recurrent):
    """The gates are in the order forget, input, candidate, output."""

    gates, state_count, default_activations = 4, 2, ("sigmoid", "tanh", "tanh")

    def parse(self, attributes: Attributes) -> None:
        super().parse(attributes)
        attributes.choice("weights_format", ("fico",), "fico")
        if attributes.flag("input_forget", False):
            raise UnsupportedError("The attribute input_forget='true' is not implemented.")

    def step(self, projected: np.ndarray, states: States, recurrent: np.ndarray, biases: np.ndarray) -> States:
        hidden, cell = states
        gates = (projected + self.matmul(hidden, recurrent.T) + biases).reshape(len(hidden), 4, self.hidden_size)
        opened = self.activated(0, gates)
        cell = opened[:, 0] * cell + opened[:, 1] * self.activated(1, gates[:, 2])
        return [opened[:, 3] * _FUNCTIONS[self.activations[2]](cell), cell]


@op("RNNCell")
class RNNCell(RNN, Cell):
    unread_in_2020 = True
    pass


@op("GRUCell", 3)
class GRUCell(GRU, Cell):
    pass


@op("LSTMCell", 1, 4)
class LSTMCell(LSTM, Cell):
    """Version 1 may have a seventh input of peepholes, which must be zeros."""

    def infer(self, x: Fact, *operands: Fact) -> list[Fact]:
        has_peepholes = self.version == 1 and len(operands) == 6
        if has_peepholes and operands[5].has_value and operands[5].value.any():
            raise UnsupportedError("Its peephole weights are not zero, which is not implemented.")
        return super().infer(x, *(operands[:5] if has_peepholes else operands))

    def run(self, x: np.ndarray, *operands: np.ndarray) -> list[np.ndarray]:
        return super().run(x, *operands[:5])


@op("RNNSequence", 5)
class RNNSequence(RNN, Unrolled):
    pass


@op("GRUSequence", 5)
class GRUSequence(GRU, Unrolled):
    pass


@op("LSTMSequence", 5)
class LSTMSequence(LSTM, Unrolled):
    pass
