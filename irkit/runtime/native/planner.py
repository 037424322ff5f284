"""From a bound graph to a program, stage by stage."""

import os
import sys
from collections.abc import Iterable
from typing import cast

import numpy as np

from irkit.kernels.library import Kernel
from irkit.kernels.records import FIRST_ARRAY_SLOT
from irkit.ops.base import Fact
from irkit.runtime.backend import Backend
from irkit.runtime.graph import Graph
from irkit.runtime.native import stages
from irkit.runtime.native.execute.program import Program
from irkit.runtime.native.graph.binding import BoundGraph
from irkit.runtime.native.graph.fusion import fuse
from irkit.runtime.native.graph.maps import FORMULAS
from irkit.runtime.native.lower import kernel_sets
from irkit.runtime.native.lower.context import Lowering, Settings
from irkit.runtime.native.lower.driver import lower
from irkit.runtime.native.lower.table import LOWERINGS
from irkit.runtime.native.schedule.assembly import assemble
from irkit.runtime.native.schedule.grouping import grouped, untiled
from irkit.runtime.native.schedule.narrowing import with_words_kept
from irkit.runtime.native.schedule.ordering import running_order, without_copies
from irkit.runtime.native.schedule.verifier import verify
from irkit.runtime.native.views import View, new_view


def plan(bound: BoundGraph, settings: Settings, threads: int) -> Program:
    count = len(bound.inputs)
    inputs = [
        _array(bound.facts[ref], slot, is_input=True, has_slack=bound.is_elastic)
        for slot, ref in enumerate(bound.inputs, FIRST_ARRAY_SLOT)
    ]
    results = [_array(bound.facts[ref], slot) for slot, ref in enumerate(bound.outputs, FIRST_ARRAY_SLOT + count)]
    with np.errstate(all="ignore"):
        fused = fuse(bound)
        lowering = Lowering(fused, settings)
        for view, result in zip(lower(lowering, inputs), results, strict=True):
            lowering.copy_into(view, result)
    operations = without_copies(with_words_kept(running_order(lowering.operations, results + inputs)))
    scheduled = list(grouped(operations, threads))
    assembly = assemble(scheduled)

    debug = os.environ.get("IRKIT_DEBUG", "").split(",")
    if "plan" in debug:
        graphs = *stages.graph_lines("Bound graph", bound), *stages.graph_lines("Fused graph", fused)
        print(
            *graphs,
            *stages.operation_lines(operations),
            *stages.step_lines(scheduled, assembly),
            sep="\n",
            file=sys.stderr,
        )
    if "verify" in debug:
        verify(untiled(scheduled), results)
    return Program(assembly, count, results, threads)


def _array(fact: Fact, slot: int, **home: bool) -> View:
    return new_view(fact.shape, None, fact.dtype, slot=slot, **home)


def possible_kernels(graph: Graph) -> Iterable[Kernel]:
    """Those that a plan of the graph may use, whatever the shapes."""
    yield from kernel_sets.ALWAYS
    if graph.rounded:
        yield from kernel_sets.maps("identity")
    for node in graph.nodes:
        if formula := FORMULAS.get(node.op.type):
            yield from kernel_sets.maps(*formula.functions)
        if entry := LOWERINGS.get(node.op.type):
            yield from entry.uses(graph, node) if callable(entry.uses) else entry.uses
        for body in node.op.layer.bodies.values():
            yield from possible_kernels(cast(Backend, node.op.engine).body_graph(body))
