"""Fixes a graph to the shapes of its inputs."""

from collections.abc import Sequence
from dataclasses import dataclass

from irkit.ir.element_types import compute_dtype
from irkit.ir.model import Ref, blame
from irkit.ops.base import Fact, Undetermined, computable
from irkit.ops.reference import infer_op
from irkit.ops.shape_checks import require_room
from irkit.runtime.graph import Graph, Node, evaluate


@dataclass(frozen=True)
class Binding:
    graph: Graph
    """The nodes whose shapes are known, with all that depends only on shapes folded."""
    facts: dict[Ref, Fact]
    rest: Graph | None
    """The nodes whose shapes depend on data. Its inputs are the outputs of `graph`."""


def bind(graph: Graph, inputs: Sequence[Fact]) -> Binding:
    """Every node passes its shape rule here, so no kernel meets a shape that was not checked."""
    constants = dict(graph.constants)
    facts = {ref: Fact.of(value) for ref, value in constants.items()} | dict(zip(graph.inputs, inputs, strict=True))
    known, deferred = [], []
    for node in graph.nodes:
        if all(ref in constants for ref in node.inputs):
            folded = evaluate(node, [constants[ref] for ref in node.inputs], graph.rounded)
        elif (found := _output_facts(node, facts)) is None:
            deferred.append(node)
            continue
        elif all(fact.has_value for fact in found.values()):
            folded = {ref: computable(fact.value, fact.dtype) for ref, fact in found.items()}
        else:
            known.append(node)
            facts.update({ref: Fact(fact.shape, compute_dtype(fact.dtype)) for ref, fact in found.items()})
            continue
        constants.update(folded)
        facts.update({ref: Fact.of(value) for ref, value in folded.items()})

    whole = Graph(tuple(known), constants, graph.inputs, graph.outputs, graph.rounded)
    if not deferred:
        return Binding(whole.between(graph.inputs, graph.outputs), facts, None)
    wanted = dict.fromkeys([*(ref for node in deferred for ref in node.inputs), *graph.outputs])
    handed = tuple(ref for ref in wanted if ref in facts and ref not in constants)
    rest = Graph(tuple(deferred), constants, handed, graph.outputs, graph.rounded)
    return Binding(whole.between(graph.inputs, handed), facts, rest)


def _output_facts(node: Node, facts: dict[Ref, Fact]) -> dict[Ref, Fact] | None:
    """None if the shapes depend on data."""
    if not all(ref in facts for ref in node.inputs):
        return None
    try:
        found = infer_op(node.op, [facts[ref] for ref in node.inputs])
    except Undetermined:
        return None
    if not all(fact.is_static for fact in found):
        return None
    with blame(node.op.layer):
        for fact in found:
            require_room(fact.shape, fact.dtype, "Its output")
    return dict(zip(node.outputs, found, strict=False))
