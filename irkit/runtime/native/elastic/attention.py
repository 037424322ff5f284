"""Older exporters spell attention out. Its softmax and second product mix the keys, so only the whole stretches."""

from collections import Counter
from collections.abc import Container
from dataclasses import replace
from itertools import count, pairwise
from typing import cast

import numpy as np

from irkit.ir.model import Layer, Ref
from irkit.kernels.records import FLOAT
from irkit.ops.definitions.activations import SoftMax
from irkit.ops.definitions.elementwise import Add, Divide, Multiply
from irkit.ops.definitions.products import MatMul, ScaledDotProductAttention
from irkit.ops.table import make_op
from irkit.runtime.graph import Graph, Node
from irkit.runtime.native.graph.binding import BoundGraph


def with_attention(graph: Graph, probed: BoundGraph, marks: Container[int]) -> Graph:
    """With one node for each softmax(scale * q k' + terms) v over an open number of keys."""
    search, constants, nodes = _Search(graph, probed), dict(graph.constants), list[Node]()
    for node in graph.nodes:
        steps = search.steps_before(node)
        is_open = steps and probed.shape(steps[0])[-1] in marks
        nodes += _joined(probed, steps, node, constants) if is_open else [node]
    if len(constants) == len(graph.constants):
        return graph
    joined = replace(graph, nodes=tuple(nodes), constants=constants)
    return replace(joined.between(graph.inputs, graph.outputs), carried=graph.carried)


class _Search:
    def __init__(self, graph: Graph, probed: BoundGraph) -> None:
        self._graph, self._probed = graph, probed
        self._reads = Counter([*graph.outputs, *(ref for node in graph.nodes for ref in node.inputs)])

    def steps_before(self, node: Node) -> list[Node]:
        """If this is the second product of attention: the first, the scaling and the sums, in that order."""
        softmax = self._maker(node.inputs[0]) if self._is_product(node) else None
        if not (softmax and isinstance(softmax.op, SoftMax)):
            return []
        shape = self._probed.shape(softmax)
        return self._steps_to(softmax.inputs[0], shape) if softmax.op.axis in (-1, len(shape) - 1) else []

    def _steps_to(self, scores: Ref, shape: tuple[int, ...], may_add: bool = True) -> list[Node]:
        node = self._maker(scores)
        if node is None or self._probed.shape(node) != shape:
            return []
        if self._is_product(node):
            return [node]
        if not isinstance(node.op, (Add, Multiply, Divide)) or node.op.auto_broadcast != "numpy":
            return []
        is_sum = isinstance(node.op, Add)
        for before, other in [node.inputs] if isinstance(node.op, Divide) else [node.inputs, node.inputs[::-1]]:
            if (may_add if is_sum else self._is_factor(other)) and (steps := self._steps_to(before, shape, is_sum)):
                return [*steps, node]
        return []

    def _maker(self, ref: Ref) -> Node | None:
        """None if something else needs the tensor too."""
        is_private = self._reads[ref] == 1 and ref in self._probed.places
        return self._graph.nodes[self._graph.places[ref]] if is_private else None

    def _is_product(self, node: Node) -> bool:
        if not isinstance(node.op, MatMul) or node.op.transpose_a:
            return False
        return all(fact.rank > 1 and fact.dtype == FLOAT and not fact.has_value for fact in self._probed.operands(node))

    def _is_factor(self, ref: Ref) -> bool:
        """One number of a size at which neither it nor its inverse overflows."""
        value = self._graph.constants.get(ref)
        return value is not None and value.size == 1 and 1e-9 < abs(value.item()) < 1e9


def _joined(probed: BoundGraph, steps: list[Node], mixing: Node, constants: dict[Ref, np.ndarray]) -> list[Node]:
    """The new tensors stand at negative ports of the first product, which no layer has."""
    scoring, nodes = steps[0], list[Node]()
    refs = (Ref(scoring.outputs[0].layer, port) for port in count(-1, -1))

    def constant(value: np.ndarray) -> Ref:
        constants[ref := next(refs)] = value
        return ref

    def added(kind: str, *inputs: Ref) -> Ref:
        layer = Layer(mixing.op.layer.id, mixing.origin, kind, "opset13")
        nodes.append(Node(make_op(layer, mixing.op.engine), inputs, (next(refs),)))
        return nodes[-1].outputs[0]

    def right_side(product: Node, is_turned: bool) -> Ref:
        right, rank = product.inputs[1], probed.facts[product.inputs[1]].rank
        order = np.array([*range(rank - 2), rank - 1, rank - 2])
        return (
            right if cast(MatMul, product.op).transpose_b == is_turned else added("Transpose", right, constant(order))
        )

    scale, terms = 1.0, None
    for before, step in pairwise(steps):
        (other,) = set(step.inputs).difference(before.outputs)
        if isinstance(step.op, Add):
            terms = added("Add", terms, other) if terms else other
        else:
            scale *= constants[other].item() ** (-1 if isinstance(step.op, Divide) else 1)
    operands = scoring.inputs[0], right_side(scoring, True), right_side(mixing, False)
    mask = terms or constant(np.zeros(1, FLOAT))
    added("ScaledDotProductAttention", *operands, mask, constant(np.array(scale, FLOAT)))
    attention = nodes.pop()
    cast(ScaledDotProductAttention, attention.op).blind_gives_zeros = False
    return [*nodes, replace(attention, outputs=mixing.outputs)]
