"""From a bound graph to a program."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from irkit.ir.model import Ref, blame
from irkit.kernels.records import FIRST_ARRAY_SLOT
from irkit.ops.base import Fact, Undetermined
from irkit.runtime.graph import Graph, Node, evaluate
from irkit.runtime.half import round_to_half
from irkit.runtime.native.assembly import assemble
from irkit.runtime.native.fusion import fuse, running_order
from irkit.runtime.native.lowering import RULES, Lowering, Settings
from irkit.runtime.native.program import Program
from irkit.runtime.native.rules import convolutions, elementwise, lines, movement, resampling  # noqa: F401
from irkit.runtime.native.views import FLOAT, View, new_view


def plan(graph: Graph, facts: dict[Ref, Fact], settings: Settings, threads: int) -> Program:
    lowering = Lowering(graph, facts, settings)
    inputs = [_array(facts[ref], slot) for slot, ref in enumerate(graph.inputs, FIRST_ARRAY_SLOT)]
    for view in inputs:
        view.buffer.is_input, view.buffer.size = True, view.size * view.dtype.itemsize
    outputs = [_array(facts[ref], slot) for slot, ref in enumerate(graph.outputs, FIRST_ARRAY_SLOT + len(inputs))]
    with np.errstate(all="ignore"):
        results = lower(lowering, inputs)
    lowering.layer = None
    delivered = [_deliver(lowering, view, array) for view, array in zip(results, outputs, strict=True)]
    return Program(assemble(fuse(running_order(delivered), threads)), len(inputs), outputs, threads)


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


def lower(lowering: Lowering, inputs: Sequence[View]) -> list[View]:
    """Says each node as works, and gives the graph's outputs."""
    for ref, view in zip(lowering.graph.inputs, inputs, strict=True):
        _name(lowering, ref, view)
    for node in lowering.graph.nodes:
        lowering.layer = node.origin
        with blame(node.op.layer):
            views = _by_rule(lowering, node) or _by_definition(lowering, node)
        for ref, view in zip(node.outputs, views, strict=False):
            _name(lowering, ref, view)
    return [lowering.view(ref) for ref in lowering.graph.outputs]


def _name(lowering: Lowering, ref: Ref, view: View) -> None:
    if ref in lowering.graph.rounded and view.dtype == FLOAT and view not in lowering.rounded:
        if view.rank and view.size:
            view = lowering.map("identity", view, half=True)
        else:
            (view,) = lowering.on_host(
                "numpy round", lambda arrays: [round_to_half(arrays[0])], [view], [new_view(view.shape)]
            )
    lowering.views[ref] = view
    lowering.names[view] += 1


def _by_rule(lowering: Lowering, node: Node) -> Sequence[View] | None:
    if node.op.type not in RULES or node.op.layer.version is None:
        return None
    rule, any_type = RULES[node.op.type]
    first, result = lowering.facts[node.inputs[0]], lowering.facts[node.outputs[0]]
    variable = [lowering.facts[ref] for ref in (*node.inputs, *node.outputs) if ref not in lowering.graph.constants]
    if any(0 in fact.shape for fact in (first, *variable)) or not (
        any_type or (first.dtype == result.dtype == FLOAT and first.rank + result.rank)
    ):
        return None
    if not any_type and any(not fact.rank for fact in variable):
        return None
    try:
        views = rule(lowering, node, node.op)
    except Undetermined:
        return None
    return [views] if isinstance(views, View) else views


def _by_definition(lowering: Lowering, node: Node) -> list[View]:
    inputs = [lowering.views[ref] for ref in node.inputs if ref in lowering.views]
    facts = [lowering.facts[ref] for ref in node.outputs]
    # NumPy's elementwise results lie as their operands do, and keeping that spares two transposes.
    outputs = [
        new_view(fact.shape, inputs[0].order if fact.shape == inputs[0].shape else None, fact.dtype) for fact in facts
    ]
    lowering.rounded.update(
        view for view, ref in zip(outputs, node.outputs, strict=True) if ref in lowering.graph.rounded
    )
    constants = [lowering.value(ref) for ref in node.inputs]
    compute = partial(_compute, node, constants, lowering.graph.rounded)
    return lowering.on_host(f"numpy {node.op.type}", compute, inputs, outputs)


def _compute(
    node: Node, constants: Sequence[np.ndarray | None], rounded: frozenset[Ref], arrays: list[np.ndarray]
) -> list[np.ndarray]:
    given = iter(arrays)
    return list(evaluate(node, [next(given) if each is None else each for each in constants], rounded).values())
