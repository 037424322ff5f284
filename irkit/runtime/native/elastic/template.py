"""A graph, split into a prologue that NumPy runs at each call and a body that is planned once."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping, Sequence
from itertools import chain

import numpy as np

from irkit.errors import IrkitError
from irkit.ir.model import Ref, Shape
from irkit.ops.base import Fact, Undetermined
from irkit.ops.definitions.movement import Concat, Splitting
from irkit.ops.definitions.products import ScaledDotProductAttention
from irkit.ops.definitions.shapes import Broadcast, Reshaping
from irkit.ops.definitions.slicing import Slicing
from irkit.ops.reference import infer_op
from irkit.runtime.graph import Graph, Node
from irkit.runtime.native.elastic.attention import with_attention
from irkit.runtime.native.elastic.batches import unmerged
from irkit.runtime.native.elastic.caches import Cache
from irkit.runtime.native.elastic.probes import Probe
from irkit.runtime.native.elastic.prologue import SHORT_LIST, Prologue, Sizes, kind_of
from irkit.runtime.native.elastic.stretching import stretches
from irkit.runtime.native.graph.binding import BoundGraph, bind

_SCALE = 4
_MOST_IN_NUMPY = 0.2
"""Of the FLOPs. With more, a program for each shape is the better choice."""


class Unsuitable(Exception):
    """The graph, or this call of it, does not fit the template. It then gets a program of its own."""


class Template:
    def __init__(self, graph: Graph, dtypes: Sequence[np.dtype], probe: Probe, caches: Sequence[Cache]) -> None:
        self.probe, self.caches = probe, caches
        self.marks = probe.marks
        inputs = [Fact(*each) for each in zip(probe.shapes, dtypes, strict=True)]
        self.bound, rest = bind(graph, inputs)
        if rest:
            raise Unsuitable
        for simplified in (unmerged, with_attention):
            if (simpler := simplified(graph, self.bound, self.marks)) is not graph:
                graph, self.bound = simpler, bind(simpler, inputs)[0]
        self.graph = graph
        self.parameters: set[Ref] = set()
        """Values of the prologue that the body takes as constants, with their marks filled in."""
        self.rigid: set[Node] = set()
        """The nodes of the body that do not stretch, and so run by their definitions."""

        before, body = self._divided()
        sources = [graph.inputs[symbol.input] for symbol in probe.symbols] + [cache.past for cache in caches]
        made = {ref for node in body for ref in node.outputs} | {cache.join.inputs[0] for cache in caches}
        self.prologue = Prologue(graph, self.bound.facts, probe, made.union(sources))
        for node in before:
            self.prologue.add(node)
        self.body = [self.prologue.aliased(node) for node in body]
        self.rigid = {new for old, new in zip(body, self.body, strict=True) if old in self.rigid}
        self.outputs = [self.prologue.alias(ref) for ref in graph.outputs]
        self.inputs = self._body_inputs(made)

        self.given = {ref: self.bound.facts[ref].shape for ref in (*self.inputs, *sources)}
        """Each call is checked for these shapes, for the `guessed` parameters, and by the `checks`."""
        self.guessed = self.parameters - self.prologue.known
        self.checks: dict[tuple[int, ...], list[Node]] = {}
        """By the marks on whose sizes they depend."""
        for node in {self._signature(node): node for node in self.body if self._needs_check(node)}.values():
            self.checks.setdefault(self._marks_of(node), []).append(node)
        self.prologue.keep([*self.inputs, *self.guessed])

    def _divided(self) -> tuple[list[Node], list[Node]]:
        """The prologue is what depends only on shapes, and what leads up to an early node that does not stretch."""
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
        before = sized.union(feeding.nodes)
        body = [node for node in graph.nodes if node not in before and node not in reorders]
        if sum(map(self._flops, self.rigid)) >= _MOST_IN_NUMPY * sum(map(self._flops, body)):
            raise Unsuitable
        return [node for node in graph.nodes if node in before], body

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
        is_short = fact.has_value and fact.rank < 2 and fact.value.size <= SHORT_LIST
        return is_short and (is_scale or position in node.op.index_operands)

    def _flops(self, node: Node) -> int:
        inputs, outputs = ([self.bound.facts[ref].shape for ref in refs] for refs in (node.inputs, node.outputs))
        return node.op.flops(inputs, outputs) if node.op.is_heavy else 0

    def _body_inputs(self, made: Collection[Ref]) -> list[Ref]:
        """Also finds the parameters. A cache is not among the inputs."""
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
        return tuple(sorted(set(self._marks_in(sizes))))

    def _needs_check(self, node: Node) -> bool:
        """The other ops that stretch only pass on the sizes of their operands."""
        return node in self.rigid or isinstance(node.op, (Reshaping, Broadcast, Slicing, Splitting, Concat))

    def _signature(self, node: Node) -> Hashable:
        """Equal for nodes that pass their shape rules together, as those of a network's repeated layers do."""
        facts = self.bound.facts
        if node in self.rigid:
            return node
        values = [self.prologue.operand_key(ref) for ref in node.inputs if facts[ref].has_value]
        return kind_of(node), *values, *((facts[ref].shape, facts[ref].dtype) for ref in (*node.inputs, *node.outputs))

    def shape(self, ref: Ref, sizes: Sizes) -> Shape:
        probed = self.bound.facts[ref].shape
        return probed if ref in self.graph.constants else tuple([sizes.get(size, size) for size in probed])

    def fact(self, ref: Ref, sizes: Sizes) -> Fact:
        if ref in self.graph.constants:
            return self.bound.facts[ref]
        if ref in self.parameters:
            return Fact.of(self.prologue.value(ref, sizes))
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
        if isinstance(node.op, Slicing) and node not in self.rigid and self._slides(node, node.op, facts):
            raise Unsuitable

    def _slides(self, node: Node, op: Slicing, facts: Sequence[Fact]) -> bool:
        """Whether a slice takes other places of a fixed axis than it did in the probe, which no shape would show."""
        probed = self.bound.operands(node)
        axes = zip(op.selection(*probed).slices, op.selection(*facts).slices, probed[0].shape, strict=True)
        return any(then.indices(size) != now.indices(size) for then, now, size in axes if size not in self.marks)

    def bound_body(self, capacities: Sizes) -> BoundGraph:
        """Its inputs are the template's and then the caches, each of which has room for what is appended to it."""
        for node in chain(*self.checks.values()):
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
