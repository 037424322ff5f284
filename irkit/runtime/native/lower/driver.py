"""Says a bound graph as tile ops, node by node."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from irkit.ir.model import Ref, blame
from irkit.ops.base import Undetermined
from irkit.runtime.graph import Node, evaluate
from irkit.runtime.half import round_to_half
from irkit.runtime.native.lower.context import Lowering, rule_for
from irkit.runtime.native.views import FLOAT, View, new_view


def translate(lowering: Lowering, inputs: Sequence[View]) -> list[View]:
    """Gives the graph's outputs."""
    for ref, view in zip(lowering.graph.inputs, inputs, strict=True):
        _name(lowering, ref, view)
    for node in lowering.graph.nodes:
        lowering.layer = lowering.enclosing_layer or node.origin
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
            (view,) = lowering.on_host("numpy round", _rounded, [view], [new_view(view.shape)])
    lowering.views[ref] = view
    lowering.names[view] += 1


def _rounded(arrays: list[np.ndarray]) -> list[np.ndarray]:
    return [round_to_half(each) for each in arrays]


def _by_rule(lowering: Lowering, node: Node) -> Sequence[View] | None:
    entry = rule_for(node)
    if entry is None:
        return None
    first, result = lowering.facts[node.inputs[0]], lowering.facts[node.outputs[0]]
    variable = [lowering.facts[ref] for ref in (*node.inputs, *node.outputs) if ref not in lowering.graph.constants]
    if any(0 in fact.shape for fact in (first, *variable)):
        return None
    if not (entry.any_type or (first.dtype == result.dtype == FLOAT and all(fact.rank for fact in variable))):
        return None
    try:
        views = entry.function(lowering, node, node.op)
    except Undetermined:  # an operand that the rule needs now comes only at run time
        return None
    return [views] if isinstance(views, View) else views


def _by_definition(lowering: Lowering, node: Node) -> list[View]:
    inputs = [lowering.views[ref] for ref in node.inputs if ref in lowering.views]
    outputs = []
    for ref in node.outputs:
        fact = lowering.facts[ref]
        # NumPy's elementwise results lie as their operands do, and keeping that spares two transposes.
        outputs.append(new_view(fact.shape, inputs[0].order if fact.shape == inputs[0].shape else None, fact.dtype))
        if ref in lowering.graph.rounded:
            lowering.rounded.add(outputs[-1])
    compute = partial(_compute, node, [lowering.value(ref) for ref in node.inputs], lowering.graph.rounded)
    return lowering.on_host(f"numpy {node.op.type}", compute, inputs, outputs)


def _compute(
    node: Node, constants: Sequence[np.ndarray | None], rounded: frozenset[Ref], arrays: list[np.ndarray]
) -> list[np.ndarray]:
    given = iter(arrays)
    return list(evaluate(node, [next(given) if each is None else each for each in constants], rounded).values())
