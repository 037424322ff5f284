"""Runs a graph on the kernels, planning once for each set of input shapes."""

from __future__ import annotations

import os
import threading
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from irkit.ir.model import Shape
from irkit.kernels import library
from irkit.ops.base import Fact
from irkit.ops.definitions.convolutions import Filter
from irkit.ops.definitions.products import MatMul
from irkit.runtime.backend import Executor, ReferenceExecutor
from irkit.runtime.graph import Graph
from irkit.runtime.native.elastic.executor import ElasticExecutor
from irkit.runtime.native.execute.program import Program, Workspace
from irkit.runtime.native.graph.binding import BoundGraph, bind
from irkit.runtime.native.lower.context import Settings
from irkit.runtime.native.planner import plan, possible_kernels

MOST_PLANS = 16
_MOST_STAGES = 16
_PLANNING = threading.RLock()
"""Plans share packed weights, and one must not see another's half made."""

if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_PLANNING.acquire, after_in_parent=_PLANNING.release, after_in_child=_PLANNING.release)


class Planned(NamedTuple):
    program: Program
    later: Sequence[Executor]
    """These follow the program in turn, where the shapes after it depend on data."""


class NativeExecutor:
    def __init__(self, graph: Graph, settings: Settings, threads: int, stage: int = 0) -> None:
        self._graph, self._plan = graph, partial(_program, settings, threads)
        self.elastic: ElasticExecutor | None = None
        self.plans = lru_cache(MOST_PLANS)(partial(_make_plan, graph, settings, threads, stage))
        self._idle: list[Workspace] = []

    def plan(self, inputs: Sequence[np.ndarray | Fact]) -> Planned:
        return self.plans(*[(each.shape, each.dtype) for each in inputs])

    def __call__(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        if self.elastic and (results := self.elastic(arrays)) is not None:
            return results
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
            if ElasticExecutor.may_suit(self._graph):
                self.elastic = ElasticExecutor(self._graph, inputs, self._plan)


def _program(settings: Settings, threads: int, bound: BoundGraph) -> Program:
    with _PLANNING:
        return plan(bound, settings, threads)


def _make_plan(graph: Graph, settings: Settings, threads: int, stage: int, *inputs: tuple[Shape, np.dtype]) -> Planned:
    bound, rest = bind(graph, [Fact(*each) for each in inputs])
    program = _program(settings, threads, bound)
    if rest is None:
        return Planned(program, [])

    # The first nodes of the rest run by their definitions, which tells their shapes; then planning can go on.
    available = {*rest.inputs, *rest.constants}
    first = [node for node in rest.nodes if available.issuperset(node.inputs)]
    others = [node for node in rest.nodes if node not in first]
    if stage >= _MOST_STAGES or not any(isinstance(node.op, (Filter, MatMul)) for node in others):
        return Planned(program, [ReferenceExecutor(rest)])
    known = {*rest.inputs, *(ref for node in first for ref in node.outputs)}
    wanted = dict.fromkeys([*(ref for node in others for ref in node.inputs), *rest.outputs])
    handed = [ref for ref in wanted if ref in known]
    library.load(possible_kernels(rest))
    closing = NativeExecutor(rest.between(handed, rest.outputs), settings, threads, stage + 1)
    return Planned(program, [ReferenceExecutor(rest.between(rest.inputs, handed)), closing])
