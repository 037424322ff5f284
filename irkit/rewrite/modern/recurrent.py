"""Recurrent cells as matrix products and gates, and sequences as one cell for each step."""

from collections.abc import Sequence

import numpy as np

from irkit.ir.model import Ref
from irkit.ops.definitions.recurrent import GRU, LSTM, Cell, Recurrent, Unrolled
from irkit.rewrite.modern.control import MOST_STEPS
from irkit.rewrite.modern.products import product
from irkit.rewrite.patch import Patch, only_if
from irkit.rewrite.table import equivalent

_ACTIVATIONS = {"sigmoid": "Sigmoid", "tanh": "Tanh", "relu": "ReLU"}


class _Step:
    """One direction of a recurrent layer. Its weights are split by gate once, for all steps to share."""

    def __init__(self, g: Patch, op: Recurrent, weights: Ref, recurrent: Ref, biases: Ref | None) -> None:
        self.g, self.op = g, op
        biases = g.reshape(biases or g.const(np.zeros(op.bias_size), g.dtype(weights)), (op.bias_size, 1))
        self.weights, self.recurrent = self._by_gate(weights), self._by_gate(recurrent)
        self.biases = [g.reshape(each, (1, op.hidden_size)) for each in self._by_gate(biases)]

    def _by_gate(self, matrix: Ref) -> list[Ref]:
        size, rows = self.op.hidden_size, self.g.static_shape(matrix)[0]
        return [self.g.slice(matrix, 0, start, start + size) for start in range(0, rows, size)]

    def _bias(self, gate: int) -> Ref:
        """A copy for each step: the CPU plugin of 2021.4 drops a shared one when it fuses the first step."""
        fact = self.g.fact(self.biases[gate])
        return self.g.const(fact.value, fact.dtype) if fact.has_value else self.biases[gate]

    def _projected(self, x: Ref, gate: int) -> Ref:
        return product(self.g, x, self.weights[gate], transposed=True)

    def _carried(self, hidden: Ref, gate: int, bias: int | None = None) -> Ref:
        """The bias joins here, so that it folds with a constant first state. 2021.4 fails on two constants in a row."""
        carried = product(self.g, hidden, self.recurrent[gate], transposed=True)
        return self.g.add("Add", carried, self._bias(gate if bias is None else bias))

    def _activated(self, function: int, a: Ref, b: Ref) -> Ref:
        total = self.g.add("Add", a, b)
        if self.op.clip:
            total = self.g.add("Clamp", total, min=-self.op.clip, max=self.op.clip)
        return self.g.add(_ACTIVATIONS[self.op.activations[function]], total)

    def _gate(self, function: int, x: Ref, hidden: Ref, gate: int) -> Ref:
        return self._activated(function, self._projected(x, gate), self._carried(hidden, gate))

    def __call__(self, x: Ref, states: Sequence[Ref]) -> list[Ref]:
        if isinstance(self.op, LSTM):
            return self._lstm(x, *states)
        return [self._gru(x, *states) if isinstance(self.op, GRU) else self._gate(0, x, states[0], 0)]

    def _lstm(self, x: Ref, hidden: Ref, cell: Ref) -> list[Ref]:
        g = self.g
        forget, admit, candidate, emit = (self._gate(int(gate == 2), x, hidden, gate) for gate in range(4))
        cell = g.affine(cell, forget, g.add("Multiply", admit, candidate))
        return [g.add("Multiply", emit, g.add(_ACTIVATIONS[self.op.activations[2]], cell)), cell]

    def _gru(self, x: Ref, hidden: Ref) -> Ref:
        g = self.g
        update, reset = (self._gate(0, x, hidden, gate) for gate in range(2))
        if self.op.linear_before_reset:
            carried = g.affine(reset, self._carried(hidden, 2, bias=3), self._bias(2))
        else:
            carried = self._carried(g.add("Multiply", reset, hidden), 2)
        candidate = self._activated(1, self._projected(x, 2), carried)
        return g.affine(g.add("Subtract", hidden, candidate), update, candidate)


@equivalent("RNNCell", "GRUCell", "LSTMCell")
def cell(g: Patch, op: Cell, x: Ref, *operands: Ref) -> list[Ref]:
    states, (weights, recurrent, *rest) = operands[: op.state_count], operands[op.state_count :]
    only_if(len(rest) < 2 or not g.fact(rest[1]).value.any(), "it has peepholes")
    return _Step(g, op, weights, recurrent, rest[0] if rest else None)(x, states)


@equivalent("LSTMSequence")
def every_output_read(g: Patch, op: Unrolled, x: Ref, *operands: Ref) -> list[Ref]:
    """Myriad's compiler fails on an output that nothing reads. Joining and parting them again gives each a reader."""
    only_if(g.highest_opset >= op.version and not all(g.is_read(op, port) for port in range(3)))
    batch, steps, _ = g.static_shape(x)
    states = (batch, len(op.backwards), op.hidden_size)
    sequence, *last = g.restate(op, op.version, [x, *operands])
    only_if(len(last) == 2)
    joined = g.concat([sequence, *(g.reshape(each, (*states[:2], 1, op.hidden_size)) for each in last)], 2)
    parted = (g.reshape(g.slice(joined, 2, place, place + 1), states) for place in (steps, steps + 1))
    return [g.slice(joined, 2, 0, steps), *parted]


@equivalent("RNNSequence", "GRUSequence", "LSTMSequence")
def sequence(g: Patch, op: Unrolled, x: Ref, *operands: Ref) -> list[Ref]:
    *first_states, lengths, weights, recurrent, biases = operands
    batch, steps, width = g.static_shape(x)
    only_if(0 < steps <= MOST_STEPS, f"it has {steps} steps")
    only_if((g.fact(lengths).value == steps).all(), "its sequences differ in length")
    items = [g.reshape(g.slice(x, 1, time, time + 1), (batch, width)) for time in range(steps)]
    sides = []
    for side, backwards in enumerate(op.backwards):
        step = _Step(g, op, *(_of_side(g, each, 0, side) for each in (weights, recurrent, biases)))
        states, outputs = [_of_side(g, each, 1, side) for each in first_states], {}
        for time in reversed(range(steps)) if backwards else range(steps):
            states = step(items[time], states)
            outputs[time] = g.reshape(states[0], (batch, 1, 1, op.hidden_size))
        joined = g.concat([outputs[time] for time in range(steps)], 2)
        sides.append([joined, *(g.reshape(each, (batch, 1, op.hidden_size)) for each in states)])
    return [g.concat(each, 1) for each in zip(*sides, strict=True)]


def _of_side(g: Patch, x: Ref, axis: int, side: int) -> Ref:
    shape = g.static_shape(x)
    return g.reshape(g.slice(x, axis, side, side + 1), shape[:axis] + shape[axis + 1 :])
