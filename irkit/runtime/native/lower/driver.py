"""Lowers a fused graph, node by node."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from irkit.ir.model import Ref, blame
from irkit.kernels.records import FLOAT
from irkit.ops.base import Undetermined
from irkit.runtime.graph import Node, evaluate
from irkit.runtime.half import round_to_half
from irkit.runtime.native.graph.nodes import FusedNode, MapNode, Variable
from irkit.runtime.native.lower.context import Lowering
from irkit.runtime.native.lower.table import LOWERINGS
from irkit.runtime.native.sizes import is_elastic
from irkit.runtime.native.views import View, new_view


def lower(lowering: Lowering, inputs: Sequence[View]) -> list[View]:
    """Gives the graph's outputs."""
    graph = lowering.graph
    lowering.views.update(zip(graph.inputs, _rounded(lowering, graph.inputs, inputs), strict=True))
    for node in graph.nodes:
        lowering.layers = lowering.enclosing or (node.origins if isinstance(node, FusedNode) else (node.origin,))
        with blame(node.op.layer):
            views = _on_kernels(lowering, node) or _by_definition(lowering, node)
        for ref, view in zip(node.outputs, views, strict=False):
            shape = graph.facts[ref].shape  # a lowering may have lost the marks of capacities
            lowering.views[ref] = view.alias(shape, view.strides) if is_elastic(shape) else view
    lowering.layers = lowering.enclosing
    return [lowering.view(ref) for ref in graph.outputs]


def _on_kernels(lowering: Lowering, node: Node) -> list[View] | None:
    if isinstance(node, MapNode):
        return [_map(lowering, node)]
    entry = LOWERINGS.get(node.op.type)
    if entry is None or not lowering.graph.suits_kernels(node, entry.any_type):
        return None
    try:
        made = entry.lower(lowering, node, node.op)
    except Undetermined:  # an operand that the lowering needs now comes only at run time
        return None
    if made is None:
        return None
    views = [made] if isinstance(made, View) else list(made)
    return views if isinstance(node, FusedNode) else _rounded(lowering, node.outputs, views)


def _map(lowering: Lowering, node: MapNode) -> View:
    operands = [
        lowering.reshaped(lowering.view(each.ref), each.shape) if isinstance(each, Variable) else each
        for each in node.operands
    ]
    made = lowering.map(node.function, *operands, half=lowering.graph.rounds(node))
    return lowering.reshaped(made, lowering.graph.shape(node))


def _rounded(lowering: Lowering, refs: Sequence[Ref], views: Sequence[View]) -> list[View]:
    def rounded(view: View) -> View:
        if view.rank and view.size:
            return lowering.map("identity", view, half=True)
        return lowering.on_host("round", lambda x: [round_to_half(x[0])], [view], [new_view(view.shape)])[0]

    pairs = zip(refs, views, strict=False)
    return [rounded(view) if ref in lowering.graph.rounded and view.dtype == FLOAT else view for ref, view in pairs]


def _by_definition(lowering: Lowering, node: Node) -> list[View]:
    inputs = [lowering.views[ref] for ref in node.inputs if ref in lowering.views]
    # NumPy's elementwise results lie as their operands do, and keeping that spares two transposes.
    outputs = [
        new_view(fact.shape, inputs[0].order if inputs and fact.shape == inputs[0].shape else None, fact.dtype)
        for fact in (lowering.graph.facts[ref] for ref in node.outputs)
    ]
    compute = partial(_compute, node, [lowering.value(ref) for ref in node.inputs], lowering.graph.rounded)
    return lowering.on_host(node.op.type, compute, inputs, outputs)


def _compute(
    node: Node, constants: Sequence[np.ndarray | None], rounded: frozenset[Ref], arrays: list[np.ndarray]
) -> list[np.ndarray]:
    given = iter(arrays)
    return list(evaluate(node, [next(given) if each is None else each for each in constants], rounded).values())
