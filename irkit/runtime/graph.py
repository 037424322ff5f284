"""A model made ready to run: modern ops with their attributes parsed and their constants folded."""

from __future__ import annotations

from collections.abc import Callable, Collection, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import cast

import numpy as np

from irkit.analysis.compression import dequantisations
from irkit.analysis.traits import is_pure
from irkit.ir.element_types import compute_dtype
from irkit.ir.graph import ancestors, running_order
from irkit.ir.model import Layer, Model, Ref
from irkit.ops.base import Engine, Op
from irkit.ops.definitions.gathering import Gather
from irkit.ops.interpreter import Interpreter
from irkit.ops.reference import run_op
from irkit.ops.table import make_op
from irkit.ops.traits import Family
from irkit.runtime.compressed import Compressed, can_stay, compress, looked_up, side_operands
from irkit.runtime.half import round_to_half, rounded_tensors


@dataclass(frozen=True, eq=False)
class Node:
    op: Op
    inputs: tuple[Ref, ...]
    outputs: tuple[Ref, ...]

    @property
    def origin(self) -> str:
        """The layer of the user's file that this node computes, or is a part of."""
        return self.op.layer.origin or self.op.layer.name


@dataclass(frozen=True, eq=False)
class Graph:
    nodes: tuple[Node, ...]
    """In running order."""
    constants: Mapping[Ref, np.ndarray]
    """One that is only ever read as a `weight_operand` may be `Compressed`."""
    inputs: tuple[Ref, ...]
    outputs: tuple[Ref, ...]
    rounded: frozenset[Ref] = field(default=frozenset())
    """The tensors that are rounded to binary16 as they are made or fed. Empty in FP32."""
    carried: Mapping[Ref, Ref] = field(default_factory=dict)
    """For the input that is a variable's value, its next one: an output after the model's own, or itself.

    A session feeds back the very array that it got there and never writes to it, so it may be a view of a larger block.
    """

    @cached_property
    def places(self) -> dict[Ref, int]:
        """For each tensor that a node makes, that node's position."""
        return {ref: index for index, node in enumerate(self.nodes) for ref in node.outputs}

    @cached_property
    def quantises(self) -> bool:
        return any(node.op.family is Family.QUANTIZER for node in self.nodes)

    def part(self, given: Container[Ref], outputs: tuple[Ref, ...]) -> Graph:
        """What makes `outputs`, from those of `given` that it reads. The time depends on the part, not the whole."""
        found, pending = set[int](), list(outputs)
        while pending:
            ref = pending.pop()
            if ref in self.places and ref not in given and self.places[ref] not in found:
                found.add(self.places[ref])
                pending += self.nodes[self.places[ref]].inputs
        nodes = tuple(self.nodes[index] for index in sorted(found))
        read = dict.fromkeys([*(ref for node in nodes for ref in node.inputs), *outputs])
        constants = {ref: self.constants[ref] for ref in read if ref in self.constants and ref not in given}
        return Graph(nodes, constants, tuple(ref for ref in read if ref in given), outputs, self.rounded)

    def between(self, inputs: Iterable[Ref], outputs: Iterable[Ref]) -> Graph:
        """As `part`, with exactly these inputs."""
        inputs = tuple(inputs)
        return replace(self.part(set(inputs), tuple(outputs)), inputs=inputs)


def settle(value: np.ndarray, ref: Ref, rounded: Collection[Ref]) -> np.ndarray:
    """A tensor as a run holds it: floats as float32, rounded if the run asks for it."""
    if ref in rounded and value.dtype.kind == "f" and value.dtype != np.float16:
        return round_to_half(value)
    return np.asarray(value, compute_dtype(value.dtype))


def evaluate(node: Node, operands: Sequence[np.ndarray], rounded: Collection[Ref]) -> dict[Ref, np.ndarray]:
    """Runs one node by its NumPy definition."""
    is_look_up = bool(operands) and isinstance(operands[0], Compressed)
    results = (looked_up if is_look_up else run_op)(node.op, operands)
    return {ref: settle(value, ref, rounded) for ref, value in zip(node.outputs, results, strict=False)}


def build_graph(
    model: Model, outputs: Sequence[Ref], engine: Engine, visible: Collection[Ref] = (), compressed: bool = False
) -> Graph:
    """`model` is IR v10 or v11. `visible` names the tensors that FP16 may round; none means FP32.

    With `compressed`, weights stay as they are stored.
    """
    needed = ancestors(model, outputs)
    order = [layer for layer in running_order(model) if layer.id in needed]
    rounded = rounded_tensors(model, visible) if visible else frozenset()
    nodes, folded, known = [], {}, set[Ref]()
    for layer in (each for each in order if not each.is_input):
        if known.issuperset(layer.sources) and is_pure(model, layer):
            folded[layer] = layer.sources, layer.refs
            known.update(layer.refs)
        else:
            nodes.append(Node(make_op(layer, engine), tuple(layer.sources), tuple(layer.refs)))

    def fold(layer: Layer, operands: list[np.ndarray]) -> list[np.ndarray]:
        results = [model.constant(layer)] if layer.is_constant else run_op(make_op(layer, engine), operands)
        return [settle(value, ref, rounded) for ref, value in zip(layer.refs, results, strict=False)]

    def values(refs: Iterable[Ref]) -> dict[Ref, np.ndarray]:
        wanted = [ref for ref in refs if ref in known]
        makers = ancestors(model, wanted)
        return Interpreter({layer: folded[layer] for layer in folded if layer.id in makers}, wanted).run({}, fold)

    kept = _compressed_weights(model, nodes, outputs, rounded, values) if compressed else {}
    read = [*outputs, *(ref for node in nodes for ref in node.inputs)]
    constants = values(ref for ref in read if ref not in kept) | cast(dict[Ref, np.ndarray], kept)
    return Graph(tuple(nodes), constants, tuple(port.ref for port in model.inputs), tuple(outputs), rounded)


def _compressed_weights(
    model: Model,
    nodes: Sequence[Node],
    outputs: Sequence[Ref],
    rounded: frozenset[Ref],
    values: Callable[[Iterable[Ref]], dict[Ref, np.ndarray]],
) -> dict[Ref, Compressed]:
    """`values` folds constants."""
    axes = values(ref for node in nodes if isinstance(node.op, Gather) for ref in node.inputs[2:])
    weights, others = set[Ref](), set(outputs)
    for node in nodes:
        takes_rows = not isinstance(node.op, Gather) or (
            node.op.batch_dims == 0 and node.inputs[-1] in axes and not axes[node.inputs[-1]].any()
        )
        for position, ref in enumerate(node.inputs):
            (weights if position == node.op.weight_operand and takes_rows else others).add(ref)
    weights -= others
    chains = {
        ref: chain for ref, chain in dequantisations(model).items() if ref in weights and can_stay(chain, rounded)
    }
    operands = values(ref for chain in chains.values() for ref in side_operands(chain))
    return {ref: made for ref, chain in chains.items() if (made := compress(model, chain, operands))}
