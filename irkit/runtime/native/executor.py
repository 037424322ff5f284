"""Runs a graph on the kernels, planning once for each set of input shapes."""

from __future__ import annotations

import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from irkit.kernels import library
from irkit.ops.base import Fact
from irkit.runtime.backend import Executor, Interpreter
from irkit.runtime.graph import Graph
from irkit.runtime.native.execute.program import Program, Workspace
from irkit.runtime.native.graph.binding import bind
from irkit.runtime.native.lower.context import Settings
from irkit.runtime.native.planner import plan, possible_kernels

T = TypeVar("T")
MOST_PLANS = 16
_MOST_STAGES = 16
_PLANNING = threading.RLock()
"""Plans share packed weights, and one must not see another's half made."""

if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_PLANNING.acquire, after_in_parent=_PLANNING.release, after_in_child=_PLANNING.release)


class Recent(Generic[T]):
    """The values made for the last few keys."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._values: OrderedDict[Hashable, T] = OrderedDict()

    def __len__(self) -> int:
        return len(self._values)

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        try:
            self._values.move_to_end(key)
            return self._values[key]
        except KeyError:
            pass
        with _PLANNING:
            value = self._values[key] if key in self._values else make()
            self._values[key] = value
            if len(self._values) > self._capacity:
                self._values.popitem(last=False)
            return value


class Planned(NamedTuple):
    program: Program
    later: Sequence[Executor]
    """These follow the program in turn, where the shapes after it depend on data."""


class NativeExecutor:
    def __init__(self, graph: Graph, settings: Settings, threads: int, stage: int = 0) -> None:
        self._graph, self._settings, self._threads, self._stage = graph, settings, threads, stage
        self.plans: Recent[Planned] = Recent(MOST_PLANS)
        self._idle: list[Workspace] = []

    def plan(self, inputs: Sequence[np.ndarray | Fact]) -> Planned:
        key = tuple([(each.shape, each.dtype) for each in inputs])
        return self.plans.get(key, lambda: self._make_plan([Fact(*each) for each in key]))

    def __call__(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        program, later = self.plan(arrays)
        try:
            workspace = self._idle.pop()
        except IndexError:
            workspace = Workspace()
        try:
            results = program(arrays, workspace)
        finally:
            self._idle.append(workspace)
        for executor in later:
            results = executor(results)
        return results

    def get_ready(self, inputs: Sequence[Fact]) -> None:
        """Plans now if the shapes are known. If they will vary, loads every kernel that any of them could need."""
        if all(fact.is_static for fact in inputs):
            self.plan(inputs)
        else:
            library.load(possible_kernels(self._graph))

    def _make_plan(self, inputs: Sequence[Fact]) -> Planned:
        bound = bind(self._graph, inputs)
        program = plan(bound.graph, bound.facts, self._settings, self._threads)
        return Planned(program, self._later(bound.rest) if bound.rest else [])

    def _later(self, rest: Graph) -> list[Executor]:
        """The first nodes of `rest` run by their definitions, which tells their shapes; then planning can go on."""
        available = {*rest.inputs, *rest.constants}
        first = [node for node in rest.nodes if available.issuperset(node.inputs)]
        others = [node for node in rest.nodes if node not in first]
        if self._stage >= _MOST_STAGES or not any(
            "Convolution" in node.op.type or node.op.type == "MatMul" for node in others
        ):
            return [Interpreter(rest)]
        known = {*rest.inputs, *(ref for node in first for ref in node.outputs)}
        handed = [
            ref
            for ref in dict.fromkeys([*(ref for node in others for ref in node.inputs), *rest.outputs])
            if ref in known
        ]
        opening = Interpreter(rest.between(rest.inputs, handed))
        closing = NativeExecutor(rest.between(handed, rest.outputs), self._settings, self._threads, self._stage + 1)
        library.load(possible_kernels(rest))
        return [opening, closing]
