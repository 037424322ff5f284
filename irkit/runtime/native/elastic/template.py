"""A graph, split into a prologue that NumPy runs at each call and a body that is planned once."""

from __future__ import annotations

import math
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from irkit.errors import IrkitError
from irkit.ir.model import Ref, Shape
from irkit.ops.base import Fact, Undetermined
from irkit.ops.definitions.products import ScaledDotProductAttention
from irkit.ops.definitions.shapes import Broadcast, Reshaping
from irkit.ops.definitions.slicing import Slicing
from irkit.ops.reference import infer_op
from irkit.runtime.graph import Graph, Node
from irkit.runtime.native.elastic.caches import Cache
from irkit.runtime.native.elastic.probes import Probe
from irkit.runtime.native.elastic.stretching import stretches
from irkit.runtime.native.graph.binding import BoundGraph, bind

Sizes = Mapping[int, int]
"""The size that each mark stands for."""
_SHORT_LIST = 8
_SCALE = 4
_MOST_IN_NUMPY = 0.2
"""Of the FLOPs. With more, a program for each shape is the better choice."""


class Unsuitable(Exception):
    """The graph, or this call of it, does not fit the template. It then gets a program of its own."""


class Check(NamedTuple):
    """One node for all that are alike, so that the repeated layers of a network pass their shape rules once."""

    node: Node
    marks: tuple[int, ...]


class Template:
    def __init__(self, graph: Graph, dtypes: Sequence[np.dtype], probe: Probe, caches: Sequence[Cache]) -> None:
        self.graph, self.probe, self.caches = graph, probe, caches
        self.marks = probe.sizes([symbol.mark for symbol in probe.symbols])
        self.bound, rest = bind(graph, [Fact(*each) for each in zip(probe.shapes, dtypes, strict=True)])
        if rest:
            raise Unsuitable
        self._aliases: dict[Ref, Ref] = {}
        """Tensors of the prologue that equal an earlier one."""
        self.shapes: dict[Ref, Node] = {}
        """The shapes that the prologue reads of tensors in the body. They are filled in, not computed."""
        self.parameters: set[Ref] = set()
        """Values of the prologue that the body takes as constants, with their marks filled in."""
        self.rigid: set[Node] = set()
        """The nodes of the body that do not stretch, and so run by their definitions."""

        sized, early, body = self._divided()
        self.prologue = self._prologue(sized | early, body)
        self.body = [self._with_aliases(node) for node in body]
        self.rigid = {new for old, new in zip(body, self.body, strict=True) if old in self.rigid}
        self.outputs = [self._aliases.get(ref, ref) for ref in graph.outputs]
        self.inputs = self._body_inputs()
        self.checks = list({self._signature(node): Check(node, self._marks_of(node)) for node in self.body}.values())

    def _divided(self) -> tuple[set[Node], set[Node], list[Node]]:
        """The nodes that depend only on shapes, those up to an early one that does not stretch, and the body."""
        graph, facts = self.graph, self.bound.facts
        known, late = set(graph.constants), set[Ref]()
        sized, openers, joins = set(), set[Node](), {cache.join for cache in self.caches}
        reorders = {cache.reorder for cache in self.caches}
        for node in graph.nodes:
            if all(facts[ref].has_value for ref in node.outputs):
                if not (node.op.reads_only_shapes or known.issuperset(node.inputs)):
                    raise Unsuitable
                known.update(node.outputs)
                sized.add(node)
                continue
            is_late = node.op.is_heavy or node in joins or not late.isdisjoint(node.inputs)
            if is_late:
                late.update(node.outputs)
            if node not in joins and not self._stretches(node):
                (self.rigid if is_late else openers).add(node)
        feeding = graph.part(known | set(graph.inputs), tuple(ref for node in openers for ref in node.outputs))
        early = set(feeding.nodes)
        body = [node for node in graph.nodes if node not in sized and node not in early and node not in reorders]
        if sum(map(self._flops, self.rigid)) >= _MOST_IN_NUMPY * sum(map(self._flops, body)):
            raise Unsuitable
        return sized, early, body

    def _stretches(self, node: Node) -> bool:
        """A mark among the operands' values must end up as a size."""
        takes_sizes = isinstance(node.op, (Reshaping, Broadcast, Slicing))
        for position, ref in enumerate(node.inputs):
            fact = self.bound.facts[ref]
            if ref in self.graph.constants:
                if self._marks_in(fact.shape):
                    return False
            elif self._is_parameter(node, position) and not takes_sizes and self._marks_in(fact.value.ravel().tolist()):
                return False
        try:
            return stretches(self.bound, node, self.marks)
        except Undetermined:
            return False

    def _is_parameter(self, node: Node, position: int) -> bool:
        fact = self.bound.facts[node.inputs[position]]
        is_scale = isinstance(node.op, ScaledDotProductAttention) and position == _SCALE
        is_short = fact.has_value and fact.rank < 2 and fact.value.size <= _SHORT_LIST
        return is_short and (is_scale or position in node.op.index_operands)

    def _flops(self, node: Node) -> int:
        inputs, outputs = ([self.bound.facts[ref].shape for ref in refs] for refs in (node.inputs, node.outputs))
        return node.op.flops(inputs, outputs) if node.op.is_heavy else 0

    def _prologue(self, nodes: Collection[Node], body: list[Node]) -> list[Node]:
        """Each layer of a transformer works out the same shapes again. Here each sum is kept once."""
        made = {ref for node in body for ref in node.outputs}
        made |= {ref for cache in self.caches for ref in (cache.past, cache.join.inputs[0])}
        first: dict[Hashable, Node] = {}
        kept = []
        for node in (self._with_aliases(each) for each in self.graph.nodes if each in nodes):
            if is_filled_in := node.op.reads_only_shapes and node.inputs[0] in made:
                key: Hashable = _kind(node), self.bound.facts[node.inputs[0]].shape
            else:
                key = _kind(node), *(self._constant_key(ref) or ref for ref in node.inputs)
            if first.setdefault(key, node) is not node:
                self._aliases.update(zip(node.outputs, first[key].outputs, strict=True))
            elif is_filled_in:
                self.shapes[node.outputs[0]] = node
            else:
                kept.append(node)
        return kept

    def _with_aliases(self, node: Node) -> Node:
        return replace(node, inputs=tuple(self._aliases.get(ref, ref) for ref in node.inputs))

    def _constant_key(self, ref: Ref) -> Hashable:
        fact = self.bound.facts[ref]
        if ref in self.graph.constants and math.prod(fact.shape) <= _SHORT_LIST:
            return fact.shape, fact.dtype, np.asarray(fact.value).tobytes()
        return None

    def _body_inputs(self) -> list[Ref]:
        """Also finds the parameters. A cache is not among the inputs."""
        made = {ref for node in self.body for ref in node.outputs} | {cache.join.inputs[0] for cache in self.caches}
        read = dict.fromkeys(self.outputs)
        for node in self.body:
            for position, ref in enumerate(node.inputs):
                if node not in self.rigid and ref not in self.graph.constants and self._is_parameter(node, position):
                    self.parameters.add(ref)
                else:
                    read[ref] = None
        if not self.parameters.isdisjoint(read):
            raise Unsuitable  # as data it would have to be the real size, and as a parameter the capacity
        return [ref for ref in read if ref not in made and ref not in self.graph.constants]

    def _marks_in(self, sizes: Sequence[int]) -> list[int]:
        return [size for size in sizes if size in self.marks]

    def _marks_of(self, node: Node) -> tuple[int, ...]:
        facts = self.bound.facts
        sizes = [size for ref in (*node.inputs, *node.outputs) for size in facts[ref].shape]
        sizes += [
            size for ref in self.parameters.intersection(node.inputs) for size in facts[ref].value.ravel().tolist()
        ]
        return tuple(set(self._marks_in(sizes)))

    def _signature(self, node: Node) -> Hashable:
        facts = self.bound.facts
        if node in self.rigid:
            return node
        operands = [
            self._constant_key(ref) or (ref if ref in self.parameters else (facts[ref].shape, facts[ref].dtype))
            for ref in node.inputs
        ]
        return _kind(node), *operands, *(facts[ref].shape for ref in node.outputs)

    def shape(self, ref: Ref, sizes: Sizes) -> Shape:
        return tuple([sizes.get(size, size) for size in self.bound.facts[ref].shape])

    def parameter(self, ref: Ref, sizes: Sizes) -> np.ndarray:
        probed = self.bound.facts[ref].value
        return np.array([sizes.get(each, each) for each in probed.ravel().tolist()], probed.dtype).reshape(probed.shape)

    def fact(self, ref: Ref, sizes: Sizes) -> Fact:
        if ref in self.graph.constants:
            return self.bound.facts[ref]
        if ref in self.parameters:
            return Fact.of(self.parameter(ref, sizes))
        fact = Fact((), self.bound.facts[ref].dtype)
        fact.shape = self.shape(ref, sizes)  # as they are, since a size may be marked as a capacity
        return fact

    def require_fit(self, node: Node, sizes: Sizes, values: Mapping[Ref, np.ndarray]) -> None:
        """The node passes its shape rule, with the shapes that the template expects. `values` are the prologue's."""
        facts = [Fact.of(values[ref]) if ref in values else self.fact(ref, sizes) for ref in node.inputs]
        try:
            found = infer_op(node.op, facts)
        except (IrkitError, Undetermined):
            raise Unsuitable from None
        if any(fact.shape != self.shape(ref, sizes) for ref, fact in zip(node.outputs, found, strict=False)):
            raise Unsuitable

    def bound_body(self, capacities: Sizes) -> BoundGraph:
        """Its inputs are the template's and then the caches, each of which has room for what is appended to it."""
        for node, _ in self.checks:
            if node not in self.rigid:
                self.require_fit(node, capacities, {})
        refs = {*self.outputs, *(ref for node in self.body for ref in (*node.inputs, *node.outputs))}
        facts = {ref: self.fact(ref, capacities) for ref in refs}
        constants = {ref: self.graph.constants[ref] for ref in refs if ref in self.graph.constants}
        constants |= {ref: facts[ref].value for ref in self.parameters}
        lengths = {cache.join.inputs[0]: facts[cache.join.inputs[0]].shape[cache.axis] for cache in self.caches}
        facts |= {cache.join.inputs[0]: facts[cache.present] for cache in self.caches}
        presents = {cache.present for cache in self.caches}
        return BoundGraph(
            tuple(self.body),
            constants,
            (*self.inputs, *lengths),
            tuple(ref for ref in self.outputs if ref not in presents),
            facts=facts,
            caches=lengths,
            rigid=frozenset(self.rigid),
            is_elastic=True,
        )


def _kind(node: Node) -> Hashable:
    """Equal for nodes that compute the same function."""
    op = node.op
    if op.layer.bodies or op.is_custom:
        return node
    return type(op), op.version, len(node.outputs), *op.layer.attributes.items()
