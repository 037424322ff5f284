"""From a bound graph to a program."""

from collections.abc import Iterable

import numpy as np

from irkit.ir.model import Ref
from irkit.kernels.library import Kernel
from irkit.kernels.records import FIRST_ARRAY_SLOT
from irkit.ops.base import Fact
from irkit.runtime.graph import Graph
from irkit.runtime.native.execute.program import Program
from irkit.runtime.native.lower import convolutions, elementwise, kernel_sets, lines, movement, recurrence, resampling  # noqa: F401
from irkit.runtime.native.lower.context import Lowering, Settings, rule_for
from irkit.runtime.native.lower.driver import translate
from irkit.runtime.native.schedule.assembly import assemble
from irkit.runtime.native.schedule.grouping import fuse, running_order
from irkit.runtime.native.views import View, new_view


def plan(graph: Graph, facts: dict[Ref, Fact], settings: Settings, threads: int) -> Program:
    lowering = Lowering(graph, facts, settings)
    inputs = [_array(facts[ref], slot) for slot, ref in enumerate(graph.inputs, FIRST_ARRAY_SLOT)]
    for view in inputs:
        view.buffer.is_input, view.buffer.size = True, view.size * view.dtype.itemsize
    outputs = [_array(facts[ref], slot) for slot, ref in enumerate(graph.outputs, FIRST_ARRAY_SLOT + len(inputs))]
    with np.errstate(all="ignore"):
        results = translate(lowering, inputs)
    lowering.layer = None
    delivered = [_deliver(lowering, view, array) for view, array in zip(results, outputs, strict=True)]
    items = running_order(delivered)
    lowering.forget_makers()
    return Program(assemble(fuse(items, threads)), len(inputs), outputs, threads)


def possible_kernels(graph: Graph) -> Iterable[Kernel]:
    """Those that a plan of the graph may use, whatever the shapes."""
    yield from kernel_sets.ALWAYS
    if graph.rounded:
        yield from kernel_sets.maps("identity")
    for node in graph.nodes:
        if entry := rule_for(node):
            yield from entry.uses(graph, node) if callable(entry.uses) else entry.uses
        for body in node.op.layer.bodies.values():
            yield from possible_kernels(node.op.engine.body_graph(body))  # type: ignore[attr-defined]


def _array(fact: Fact, slot: int) -> View:
    view = new_view(fact.shape, None, fact.dtype)
    view.buffer.slot, view.is_private = slot, False
    return view


def _deliver(lowering: Lowering, view: View, array: View) -> View:
    """The result is made in the caller's array if its layout allows, and else copied there."""
    if view.rank and view.size and movement.can_move(view, array):
        view.move_to(array.buffer, array.strides, 0)
        return view
    return lowering.copy_into(view, array)
