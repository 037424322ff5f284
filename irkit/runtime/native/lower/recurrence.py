"""Recurrent layers and short loops, unrolled so that no Python runs between their steps."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from irkit.ir.model import Shape
from irkit.kernels.records import FLOAT
from irkit.ops.base import Fact
from irkit.ops.definitions.control import TensorIterator
from irkit.ops.definitions.recurrent import Cell, Recurrent, Unrolled
from irkit.ops.loops import LoopStepper
from irkit.ops.port_maps import PortMap
from irkit.runtime.backend import Backend
from irkit.runtime.graph import Node
from irkit.runtime.native.graph.binding import BoundGraph, bind
from irkit.runtime.native.graph.fusion import fuse
from irkit.runtime.native.graph.nodes import Tail
from irkit.runtime.native.lower import kernel_sets
from irkit.runtime.native.lower.context import Lowering
from irkit.runtime.native.lower.convolutions import product
from irkit.runtime.native.lower.driver import lower
from irkit.runtime.native.lower.movement import joined
from irkit.runtime.native.lower.table import lowers
from irkit.runtime.native.tile_ops.linear import Arranged
from irkit.runtime.native.views import View

_MOST_UNROLLED = 512
"""Cells or body layers. Beyond this, planning would cost more than it saves."""
_KERNELS = kernel_sets.PRODUCTS + kernel_sets.maps("clamp", "sigmoid", "tanh", "multiply", "subtract", "affine")


@dataclass(frozen=True)
class Weights:
    """One direction's."""

    input: np.ndarray
    recurrent: np.ndarray
    bias: np.ndarray

    @cached_property
    def gru_parts(self) -> list[np.ndarray]:
        """For the two gates and for the candidate. Every step gets the same arrays, so that each is packed once."""
        return np.split(self.recurrent, [2 * self.recurrent.shape[1]])


def _linear(lowering: Lowering, x: View, weights: np.ndarray, term: View | np.ndarray) -> View:
    """x times the transposed weights, plus a tensor or a bias."""
    right = Arranged(weights, weights.shape, (0, 1))
    if isinstance(term, View):
        return product(lowering, x, right, Tail(has_residual=True), [term])
    return product(lowering, x, right, Tail(bias=term))


def _gates(view: View, size: int) -> list[View]:
    return [view.part(view.rank - 1, start, size) for start in range(0, view.shape[-1], size)]


def _activated(lowering: Lowering, op: Recurrent, position: int, x: View, clips: bool = True) -> View:
    x = lowering.map("clamp", x, -op.clip, op.clip) if op.clip and clips else x
    name = op.activations[position]
    return lowering.map("clamp", x, 0.0, math.inf) if name == "relu" else lowering.map(name, x)


def _step(lowering: Lowering, op: Recurrent, projected: View, states: Sequence[View], weights: Weights) -> list[View]:
    """`projected` is the input times its weights, plus the bias."""
    size, hidden, last = op.hidden_size, states[0], projected.rank - 1
    if op.gates == 1:
        return [_activated(lowering, op, 0, _linear(lowering, hidden, weights.recurrent, projected))]
    if op.gates == 4:
        gates = _linear(lowering, hidden, weights.recurrent, projected)
        forget, admit, _, release = _gates(_activated(lowering, op, 0, gates), size)
        admitted = lowering.map("multiply", admit, _activated(lowering, op, 1, gates.part(last, 2 * size, size)))
        cell = lowering.map("affine", forget, states[1], admitted)
        return [lowering.map("multiply", release, _activated(lowering, op, 2, cell, clips=False)), cell]
    gates = _linear(lowering, hidden, weights.gru_parts[0], projected.part(last, 0, 2 * size))
    (update, reset), given = _gates(_activated(lowering, op, 0, gates), size), projected.part(last, 2 * size, size)
    if op.linear_before_reset:
        carried = _linear(lowering, hidden, weights.gru_parts[1], weights.bias[3 * size :])
        candidate = lowering.map("affine", reset, carried, given)
    else:
        candidate = _linear(lowering, lowering.map("multiply", reset, hidden), weights.gru_parts[1], given)
    candidate = _activated(lowering, op, 1, candidate)
    return [lowering.map("affine", update, lowering.map("subtract", hidden, candidate), candidate)]


def _projected(lowering: Lowering, x: View, weights: Weights) -> View:
    return _linear(lowering, x, weights.input, weights.bias[: len(weights.input)])


@lowers("RNNCell", "GRUCell", "LSTMCell", uses=_KERNELS)
def cell(lowering: Lowering, node: Node, op: Cell) -> list[View]:
    sources = [fact.value for fact in lowering.graph.operands(node)[op.state_count + 1 :]]
    weights = Weights(sources[0], sources[1], sources[2] if len(sources) > 2 else np.zeros(op.bias_size, FLOAT))
    x, *states = (lowering.view(ref) for ref in node.inputs[: op.state_count + 1])
    return _step(lowering, op, _projected(lowering, x, weights), states, weights)


@lowers("RNNSequence", "GRUSequence", "LSTMSequence", uses=_KERNELS)
def sequence(lowering: Lowering, node: Node, op: Unrolled) -> list[View] | None:
    lengths, *sources = (fact.value for fact in lowering.graph.operands(node)[op.state_count + 1 :])
    x, *first_states = (lowering.view(ref) for ref in node.inputs[: op.state_count + 1])
    steps = x.shape[1]
    if (lengths != steps).any() or steps * len(op.backwards) > _MOST_UNROLLED:
        return None
    sides = []
    for side, backwards in enumerate(op.backwards):
        weights = Weights(sources[0][side], sources[1][side], sources[2][side])
        projected, states, outputs = (
            _projected(lowering, x, weights),
            [each.part(1, side, 1) for each in first_states],
            {},
        )
        for time in sorted(range(steps), reverse=backwards):
            states = _step(lowering, op, projected.part(1, time, 1), states, weights)
            outputs[time] = states[0]
        whole = joined(lowering, [outputs[time] for time in range(steps)], 1)
        sides.append([lowering.reshaped(whole, (whole.shape[0], 1, *whole.shape[1:])), *states])
    return [parts[0] if len(parts) == 1 else joined(lowering, parts, 1) for parts in zip(*sides, strict=True)]


class _AsTileOps(LoopStepper[View]):
    graph: BoundGraph
    """The body, bound to the shapes of the first iteration."""

    def __init__(self, ports: PortMap, lowering: Lowering) -> None:
        super().__init__(ports)
        self.outer = lowering

    def shape(self, x: View) -> Shape:
        return x.shape

    def part(self, x: View, axis: int, start: int, size: int) -> View:
        return x.part(axis, start, size)

    def join(self, parts: list[View], axis: int) -> View:
        return joined(self.outer, parts, axis)

    def body(self, inputs: list[View], step: int) -> list[View]:
        return lower(Lowering(self.graph, self.outer.settings, self.outer.operations, self.outer.layers), inputs)


@lowers("TensorIterator")
def iterator(lowering: Lowering, node: Node, op: TensorIterator) -> list[View] | None:
    ports, graph = op.ports, cast(Backend, op.engine).body_graph(op.ports.body)
    steps = op.most_steps(*lowering.graph.operands(node))
    if not steps or steps * len(graph.nodes) > _MOST_UNROLLED or (ports.counter, ports.condition) != (None, None):
        return None
    stepper, fed = _AsTileOps(ports, lowering), ports.fed([lowering.view(ref) for ref in node.inputs])
    inputs = stepper.inputs(fed, 0)
    if any(view.dtype != FLOAT or port.dtype.kind != "f" for view, port in zip(inputs, ports.body.inputs, strict=True)):
        return None
    bound, rest = bind(graph, [Fact(view.shape, view.dtype) for view in inputs])
    if rest or any(bound.facts[ref].dtype != FLOAT or 0 in bound.facts[ref].shape for ref in graph.outputs):
        return None
    if any(
        bound.facts[graph.outputs[source]].shape != inputs[target].shape for target, source in ports.back_edges.items()
    ):
        return None  # the body would need other shapes in its second iteration
    stepper.graph = fuse(bound)
    return stepper.run(fed, steps)
