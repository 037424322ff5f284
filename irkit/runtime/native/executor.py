"""Runs a graph on the kernels, planning once for each set of input shapes."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from irkit.ops.base import Fact
from irkit.runtime.backend import Executor, Interpreter
from irkit.runtime.graph import Graph
from irkit.runtime.native.binding import bind
from irkit.runtime.native.lowering import Settings
from irkit.runtime.native.planner import plan
from irkit.runtime.native.program import Program, Workspace

T = TypeVar("T")
MOST_PLANS = 16
_MOST_STAGES = 16
_PLANNING = threading.RLock()
"""Plans share packed weights, and one must not see another's half made."""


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


class Plan(NamedTuple):
    program: Program
    rest: Executor | None
    """Takes the program's outputs, where the shapes after them depend on data."""


class NativeExecutor:
    def __init__(self, graph: Graph, settings: Settings, threads: int, stage: int = 0) -> None:
        self._graph, self._settings, self._threads, self._stage = graph, settings, threads, stage
        self.plans: Recent[Plan] = Recent(MOST_PLANS)
        self._idle: list[Workspace] = []

    def plan(self, inputs: Sequence[np.ndarray | Fact]) -> Plan:
        key = tuple([(each.shape, each.dtype) for each in inputs])
        return self.plans.get(key, lambda: self._make_plan([Fact(*each) for each in key]))

    def __call__(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        program, rest = self.plan(arrays)
        try:
            workspace = self._idle.pop()
        except IndexError:
            workspace = Workspace()
        try:
            results = program(arrays, workspace)
        finally:
            self._idle.append(workspace)
        return results if rest is None else rest(results)

    def _make_plan(self, inputs: Sequence[Fact]) -> Plan:
        bound = bind(self._graph, inputs)
        return Plan(
            plan(bound.graph, bound.facts, self._settings, self._threads), bound.rest and self._later(bound.rest)
        )

    def _later(self, rest: Graph) -> Executor:
        """The first nodes of `rest` run by their definitions, which tells their shapes; then planning can go on."""
        available = {*rest.inputs, *rest.constants}
        first = [node for node in rest.nodes if available.issuperset(node.inputs)]
        others = [node for node in rest.nodes if node not in first]
        if self._stage >= _MOST_STAGES or not any(
            "Convolution" in node.op.type or node.op.type == "MatMul" for node in others
        ):
            return Interpreter(rest)
        known = {*rest.inputs, *(ref for node in first for ref in node.outputs)}
        handed = [
            ref
            for ref in dict.fromkeys([*(ref for node in others for ref in node.inputs), *rest.outputs])
            if ref in known
        ]
        opening = Interpreter(rest.between(rest.inputs, handed))
        closing = NativeExecutor(rest.between(handed, rest.outputs), self._settings, self._threads, self._stage + 1)
        return lambda arrays: closing(opening(arrays))
