"""Loops and branches whose course is known before a run, as plain layers."""

from collections.abc import Mapping

import numpy as np

from irkit.ir.graph import running_order
from irkit.ir.model import Model, Ref
from irkit.ops.base import Fact
from irkit.ops.definitions.control import If, Iterating, TensorIterator
from irkit.ops.inference import infer_graph
from irkit.rewrite.patch import Patch, only_if
from irkit.rewrite.table import equivalent

MOST_STEPS = 512


def _inline(g: Patch, body: Model, inputs: Mapping[int, Ref], shared: dict[Ref, Ref]) -> list[Ref]:
    """Copies a body into the model. `shared` keeps the copies that depend on no input, for the next iteration."""
    made = {tensor.ref: inputs[position] for position, tensor in enumerate(body.inputs)}
    facts = infer_graph(body, {inner: g.fact(outer) for inner, outer in made.items()})
    made.update(shared)
    for layer in running_order(body):
        if layer.is_result or Ref(layer.id) in made:
            continue
        copy = layer.copy()
        copy.id, copy.name, copy.origin = g.model.new_id(), g.unused_name(f"{g.origin}/{layer.name}"), g.origin
        for port, source in zip(copy.inputs, layer.sources, strict=True):
            port.source, port.shape = made[source], g.shape(made[source])
        for port, old, new in zip(copy.outputs, layer.refs, copy.refs, strict=True):
            port.names, port.shape, made[old], g.facts[new] = (), facts[old].shape, new, facts[old]
            if all(source in shared for source in layer.sources):
                shared[old] = new
        g.append(copy)
    return [made[tensor.ref] for tensor in body.outputs]


@equivalent("If")
def taken_branch(g: Patch, op: If, *inputs: Ref) -> list[Ref]:
    ports = op.then_ports if g.fact(inputs[0]).value.item() else op.else_ports
    results = _inline(g, ports.body, {link.inner: inputs[link.outer] for link in ports.inputs}, {})
    return [results[link.inner] for link in ports.outputs]


def _step_count(g: Patch, op: Iterating, inputs: tuple[Ref, ...]) -> int:
    shapes = [g.static_shape(ref) for ref in inputs]
    if isinstance(op, TensorIterator):
        return op.iterations(shapes)
    trips = g.fact(inputs[0]).value.item() if g.fact(inputs[1]).value.item() else 0
    return min([trips] * (trips >= 0) + op.slice_counts(shapes), default=0)


@equivalent("TensorIterator", "Loop")
def unrolled(g: Patch, op: Iterating, *inputs: Ref) -> list[Ref]:
    ports, steps = op.ports, _step_count(g, op, inputs)
    only_if(0 < steps <= MOST_STEPS, f"its number of iterations is not between 1 and {MOST_STEPS}")
    fed = {link.inner: inputs[link.outer] for link in ports.inputs}
    shared: dict[Ref, Ref] = {}
    history = []
    for step in range(steps):
        for outer, inner, slicing in ports.inputs:
            if slicing:
                fed[inner] = _part(g, inputs[outer], slicing.axis, slicing.stride, step)
        if ports.counter is not None:
            counter = ports.body.inputs[ports.counter]
            fed[ports.counter] = g.const(np.full((1,) * len(counter.shape), step), counter.dtype)
        history.append(results := _inline(g, ports.body, fed, shared))
        fed.update({target: results[source] for target, source in ports.back_edges.items()})
        if ports.condition is not None and not _goes_on(g.fact(results[ports.condition])):
            break
    return [
        g.concat([each[inner] for each in history][:: 1 if slicing.stride > 0 else -1], slicing.axis)
        if slicing
        else history[-1][inner]
        for _, inner, slicing in ports.outputs
    ]


def _goes_on(condition: Fact) -> bool:
    only_if(condition.has_value, "the data decides when it ends")
    return bool(condition.value.item())


def _part(g: Patch, x: Ref, axis: int, stride: int, step: int) -> Ref:
    start = step * stride if stride > 0 else g.shape(x)[axis] + (step + 1) * stride
    return g.slice(x, axis % g.rank(x), start, start + abs(stride))
