"""Runs a graph whose sizes change at every call."""

from __future__ import annotations

import operator
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from functools import partial
from itertools import count
from typing import NamedTuple

import numpy as np

from irkit.errors import IrkitError
from irkit.ir.model import Ref, Shape
from irkit.ops.base import Fact
from irkit.ops.definitions.convolutions import Filter
from irkit.ops.reference import run_op
from irkit.ops.shape_checks import require_room
from irkit.runtime.graph import Graph
from irkit.runtime.native.elastic.caches import Cache, Growing, find_caches, new_block, own_block
from irkit.runtime.native.elastic.probes import Guesser, Probe
from irkit.runtime.native.elastic.prologue import Sizes
from irkit.runtime.native.elastic.template import Template, Unsuitable
from irkit.runtime.native.execute.program import Program, Workspace
from irkit.runtime.native.graph.binding import BoundGraph
from irkit.runtime.native.sizes import Size, Worksheet, corner, corner_index

Planner = Callable[[BoundGraph], Program]
MOST_TEMPLATES = 8
_MOST_PROBES, _MOST_PASSED = 64, 4096
_LEAST_CAPACITY, _LEAST_CACHE = 64, 512
"""A cache is sure to grow, and memory that it has not reached is never touched."""


class ElasticExecutor:
    def __init__(self, graph: Graph, declared: Sequence[Fact], plan: Planner) -> None:
        caches = list(find_caches(graph, dict(zip(graph.inputs, declared, strict=True))))
        self._guesser = Guesser(graph, [fact.shape for fact in declared], caches)
        self._refused: deque[Probe] = deque(maxlen=_MOST_PROBES)
        self._new_runner = partial(_Runner, graph, [fact.dtype for fact in declared], caches, plan)
        self.runners: deque[_Runner] = deque(maxlen=MOST_TEMPLATES)

    @staticmethod
    def may_suit(graph: Graph) -> bool:
        """Convolutions do not stretch, and they gain most from tiles that are chosen for their size."""
        ops = [node.op for node in graph.nodes]
        is_plain = all(op.is_pure and not isinstance(op, Filter) for op in ops)
        return is_plain and not graph.rounded and any(op.is_heavy for op in ops)

    def __call__(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray] | None:
        """None if no template fits. That includes any wrong input, which a program of its own will then name."""
        for runner in list(self.runners):
            with suppress(Unsuitable):
                return runner(arrays)
        for probe in self._guesser.probes([each.shape for each in arrays]):
            if probe not in self._refused and all(runner.template.probe != probe for runner in list(self.runners)):
                try:
                    self.runners.appendleft(runner := self._new_runner(probe))
                except (Unsuitable, IrkitError):
                    self._refused.append(probe)
                    continue
                with suppress(Unsuitable):
                    return runner(arrays)
        return None


class _Stage:
    """The memory of one call at a time."""

    def __init__(self) -> None:
        self.workspace = Workspace()
        self.blocks: dict[Ref, np.ndarray] = {}
        self.held: dict[Ref, np.ndarray] = {}
        """The value of a variable that each block holds. A session never writes to those."""


class _HeldCache(NamedTuple):
    cache: Cache
    room: Shape
    probed: Shape
    """The shape of its present, with marks."""
    is_kept: bool
    """Whether a session hands it back at the next call, so that it can grow in place."""


class _Layout:
    """A template's body, planned for some capacities."""

    def __init__(self, template: Template, capacities: Sequence[int], plan: Planner) -> None:
        self.capacities, self.sheet = capacities, Worksheet(capacities)
        marks = {mark: Size(used) for mark, used in template.probe.sizes(self.sheet.symbols).items()}
        body = template.bound_body(marks)
        try:
            for ref, fact in body.facts.items():
                if ref not in body.constants:
                    require_room(fact.shape, fact.dtype, "A tensor")
        except IrkitError:
            raise Unsuitable from None
        self.rooms = {ref: (tuple(map(int, body.facts[ref].shape)), body.facts[ref].dtype) for ref in body.inputs}
        self.outputs = body.outputs
        self.program = plan(body)

        # A decoder has dozens of caches, so a token should find all of this ready.
        facts, carried = template.bound.facts, template.graph.carried
        self.caches = [
            _HeldCache(
                cache,
                self.rooms[cache.join.inputs[0]][0],
                facts[cache.present].shape,
                carried.get(cache.past) == cache.present,
            )
            for cache in template.caches
        ]
        self.present_shapes = {each.probed for each in self.caches}
        presents = {cache.present: place for place, cache in enumerate(template.caches, len(self.outputs))}
        others = count()
        self.places = [presents[ref] if ref in presents else next(others) for ref in template.outputs]
        """Of the template's outputs, among the program's and then the caches."""
        self.idle: list[_Stage] = []

    def has_room(self, lengths: Sequence[int]) -> bool:
        return all(map(operator.le, lengths, self.capacities))


class _Runner:
    def __init__(
        self, graph: Graph, dtypes: Sequence[np.dtype], caches: Sequence[Cache], plan: Planner, probe: Probe
    ) -> None:
        self.template, self._plan = Template(graph, dtypes, probe, caches), plan
        self.layout: _Layout | None = None
        self._beams = {cache.reorder.inputs[1] for cache in caches if cache.reorder}
        self._passed: set[Hashable] = set()
        """The marks of some checks, with sizes at which those have passed. A new token changes only a few."""

    def __call__(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        template = self.template
        lengths = self._lengths(arrays)
        sizes = template.probe.sizes(lengths)
        values = dict(zip(template.graph.inputs, arrays, strict=True))
        try:
            template.prologue.run(values, sizes, checked=not (self.layout and self.layout.has_room(lengths)))
        except (IrkitError, ValueError, LookupError, ArithmeticError):
            raise Unsuitable from None
        self._require_fit(values, sizes)
        layout = self._layout_for(lengths)
        try:
            stage = layout.idle.pop()
        except IndexError:
            stage = _Stage()
        try:
            return self._run(layout, stage, values, lengths, sizes)
        finally:
            layout.idle.append(stage)

    def _lengths(self, arrays: Sequence[np.ndarray]) -> list[int]:
        probe, marks = self.template.probe, self.template.marks
        for given, shape in set(zip([array.shape for array in arrays], probe.shapes, strict=True)):
            if len(given) != len(shape) or any(b != a and b not in marks for a, b in zip(given, shape, strict=True)):
                raise Unsuitable
        lengths = [arrays[symbol.input].shape[symbol.axis] for symbol in probe.symbols]
        if not all(length or symbol.is_past for symbol, length in zip(probe.symbols, lengths, strict=True)):
            raise Unsuitable
        return lengths

    def _require_fit(self, values: dict[Ref, np.ndarray], sizes: Sizes) -> None:
        """By induction over the body, every tensor then has the shape that the template expects."""
        template = self.template
        for given, shape in {(values[ref].shape, shape) for ref, shape in template.given.items()}:
            if given != tuple(map(sizes.get, shape, shape)):
                raise Unsuitable
        if any(values[ref].tolist() != template.prologue.value(ref, sizes).tolist() for ref in template.guessed):
            raise Unsuitable
        for marks, nodes in template.checks.items():
            key = marks, *map(sizes.get, marks)
            for node in nodes:
                if key not in self._passed or node in template.rigid:
                    template.require_fit(node, sizes, values if node in template.rigid else {})
            if len(self._passed) < _MOST_PASSED:
                self._passed.add(key)

    def _layout_for(self, lengths: Sequence[int]) -> _Layout:
        """Capacities double, so a program is replaced only a few times however many lengths it meets."""
        layout = self.layout
        if layout is None or not layout.has_room(lengths):
            least = [_LEAST_CACHE if symbol.is_past else _LEAST_CAPACITY for symbol in self.template.probe.symbols]
            needed = [1 << (length - 1).bit_length() for length in lengths]
            capacities = list(map(max, needed, layout.capacities if layout else least))
            layout = self.layout = _Layout(self.template, capacities, self._plan)
        return layout

    def _run(
        self, layout: _Layout, stage: _Stage, values: dict[Ref, np.ndarray], lengths: Sequence[int], sizes: Sizes
    ) -> list[np.ndarray]:
        template, carried = self.template, self.template.graph.carried

        def staged(ref: Ref, value: np.ndarray) -> np.ndarray:
            if ref not in stage.blocks:
                stage.blocks[ref] = new_block(*layout.rooms[ref])
            if stage.held.get(ref) is not value:
                corner(stage.blocks[ref], value.shape)[...] = value
            if ref in carried:
                stage.held[ref] = value
            return stage.blocks[ref]

        blocks = [staged(ref, values[ref]) for ref in template.inputs]
        reordering = {ref for ref in self._beams if values[ref].tolist() != list(range(len(values[ref])))}
        caches = []
        for cache, room, _, is_kept in layout.caches:
            past = values[cache.past]
            if cache.reorder and (len(past) != room[0] or cache.reorder.inputs[1] in reordering):
                (past,) = run_op(cache.reorder.op, [past, values[cache.reorder.inputs[1]], np.array(0)])
            caches.append(own_block(past, room) if is_kept else staged(cache.join.inputs[0], past))

        made = layout.program(blocks + caches, stage.workspace, layout.sheet.evaluate(lengths))
        corners = {probed: corner_index(map(sizes.get, probed, probed)) for probed in layout.present_shapes}
        results = [
            corner(block, template.shape(ref, sizes)).copy() for ref, block in zip(layout.outputs, made, strict=True)
        ]
        results += [
            Growing.of(block, corners[probed]) if is_kept else block[corners[probed]].copy()
            for (_, _, probed, is_kept), block in zip(layout.caches, caches, strict=True)
        ]
        return [results[place] for place in layout.places]
