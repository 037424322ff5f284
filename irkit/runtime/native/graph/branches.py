"""The pass that takes a convolution of joined branches apart, where each branch was quantised with its own step.

No integers can stand for the whole Concat, but the sum of one convolution for each branch is the same.
"""

from collections.abc import Mapping
from dataclasses import replace
from itertools import count
from typing import cast

import numpy as np

from irkit.ir.model import Ref
from irkit.ops.base import Fact
from irkit.ops.definitions.convolutions import Convolution
from irkit.ops.definitions.movement import Concat
from irkit.runtime.compressed import Compressed
from irkit.runtime.graph import Node
from irkit.runtime.native.graph.binding import BoundGraph
from irkit.runtime.native.graph.levels import Levels
from irkit.runtime.native.graph.nodes import MapNode, Variable

_LEAST_DEPTH = 48
"""The terms that a branch must add to each sum, on average, to pay for storing the sums once more."""


def by_branches(graph: BoundGraph, levels: Mapping[Ref, Levels]) -> BoundGraph:
    """The new tensors stand at negative ports of the convolution, which no layer has."""
    nodes, constants, facts = list[Node](), dict(graph.constants), dict(graph.facts)
    joined = set[Ref]()
    for node in graph.nodes:
        branches = _branches(graph, node, levels)
        if not branches:
            nodes.append(node)
            continue
        joined.add(node.inputs[0])
        weights, output, first = cast(Compressed, constants[node.inputs[1]]), node.outputs[0], 0
        refs, total = (Ref(output.layer, port) for port in count(-1, -1)), None
        for branch in branches:
            own, term, end = next(refs), next(refs), first + facts[branch].shape[1]
            constants[own] = cast(np.ndarray, weights.part(first, end))
            facts[own], facts[term] = Fact.of(constants[own]), facts[output]
            nodes.append(Node(node.op, (branch, own), (term,)))
            if total:
                terms, term = (term, total), output if end == weights.shape[1] else next(refs)
                facts[term], operands = facts[output], tuple(Variable(each, graph.shape(node)) for each in terms)
                nodes.append(MapNode(node.op, terms, (term,), (node.origin,), "add", operands))
            total, first = term, end
    unread = joined.difference(graph.outputs, *(node.inputs for node in nodes))
    kept = tuple(node for node in nodes if unread.isdisjoint(node.outputs))
    return replace(graph, nodes=kept, constants=constants, facts=facts)


def _branches(graph: BoundGraph, node: Node, levels: Mapping[Ref, Levels]) -> tuple[Ref, ...]:
    if type(node.op) is not Convolution or node.inputs[0] in levels or node.inputs[0] not in graph.places:
        return ()
    joint, weights = graph.nodes[graph.places[node.inputs[0]]], graph.constants.get(node.inputs[1])
    is_worth_it = (
        isinstance(joint.op, Concat)
        and joint.op.axis % len(graph.shape(joint)) == 1
        and graph.suits_kernels(joint)
        and graph.suits_kernels(node)
        and all(ref in levels for ref in joint.inputs)
        and isinstance(weights, Compressed)
        and weights.shape == weights.stored_shape
        and np.prod(weights.shape[1:]) >= _LEAST_DEPTH * len(joint.inputs)
        and weights.as_whole(weights.shape[0], columns_first=True)
    )
    return joint.inputs if is_worth_it else ()
