"""Fixes a graph to the shapes of its inputs."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from irkit.ir.element_types import compute_dtype
from irkit.ir.model import Ref, Shape, blame
from irkit.kernels.records import FLOAT
from irkit.ops.base import Fact, Undetermined, computable
from irkit.ops.reference import infer_op
from irkit.ops.shape_checks import require_room
from irkit.runtime.graph import Graph, Node, evaluate


@dataclass(frozen=True, eq=False, kw_only=True)
class BoundGraph(Graph):
    """A graph whose shapes are all known, with whatever depends only on them folded."""

    facts: Mapping[Ref, Fact]
    is_elastic: bool = False
    """Whether some sizes are capacities, of which each call uses a part. The fields below are for such a graph."""
    caches: Mapping[Ref, int] = field(default_factory=dict)
    """The inputs that have room for what a Concat appends to them, each with the length that is there before."""
    rigid: frozenset[Node] = frozenset()
    """The nodes that would be wrong on the kernels, which work on whole capacities."""

    @cached_property
    def readers(self) -> Mapping[Ref, list[Node]]:
        """A node that reads a tensor twice is listed twice."""
        found = defaultdict(list)
        for node in self.nodes:
            for ref in node.inputs:
                found[ref].append(node)
        return found

    def with_replaced(self, replacements: Mapping[Node, Node]) -> "BoundGraph":
        """What only the old nodes needed is left out. What appends to a cache stays, though it makes no output."""
        if not replacements:
            return self
        graph = replace(self, nodes=tuple(replacements.get(node, node) for node in self.nodes))
        appended = (node.outputs[0] for cache in self.caches for node in self.readers[cache])
        return replace(graph, nodes=graph.part((), (*self.outputs, *appended)).nodes)

    def operands(self, node: Node) -> list[Fact]:
        return [self.facts[ref] for ref in node.inputs]

    def shape(self, node: Node) -> Shape:
        return self.facts[node.outputs[0]].shape

    def rounds(self, node: Node) -> bool:
        return node.outputs[0] in self.rounded

    def suits_kernels(self, node: Node, any_type: bool = False) -> bool:
        """Kernels take no empty tensor. Those that compute also take only floats, and no scalar."""
        first, result = self.facts[node.inputs[0]], self.facts[node.outputs[0]]
        variable = [self.facts[ref] for ref in (*node.inputs, *node.outputs) if ref not in self.constants]
        if node.op.is_custom or node in self.rigid or any(0 in fact.shape for fact in (first, *variable)):
            return False
        return any_type or (first.dtype == result.dtype == FLOAT and all(fact.rank for fact in variable))


def bind(graph: Graph, inputs: Sequence[Fact]) -> tuple[BoundGraph, Graph | None]:
    """The nodes whose shapes are known, and the rest, whose shapes depend on data. The first feed the second.

    Every node passes its shape rule here, so no kernel meets a shape that was not checked.
    """
    constants = dict(graph.constants)
    facts = {ref: Fact.of(value) for ref, value in constants.items()} | dict(zip(graph.inputs, inputs, strict=True))
    known, deferred = [], []
    for node in graph.nodes:
        if node.op.is_pure and all(ref in constants for ref in node.inputs):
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

    handed, rest = graph.outputs, None
    if deferred:
        wanted = dict.fromkeys([*(ref for node in deferred for ref in node.inputs), *graph.outputs])
        handed = tuple(ref for ref in wanted if ref in facts and ref not in constants)
        rest = Graph(tuple(deferred), constants, handed, graph.outputs, graph.rounded)
    used = Graph(tuple(known), constants, graph.inputs, handed).between(graph.inputs, handed)
    return BoundGraph(used.nodes, used.constants, graph.inputs, handed, graph.rounded, facts=facts), rest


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
