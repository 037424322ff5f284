"""Ops that run a subgraph."""

from collections.abc import Sequence
from functools import partial, reduce

import numpy as np

from irkit.onnx.forms.movement import flipped
from irkit.onnx.graph import LAST, Operand, Value
from irkit.onnx.translation import form, placeholder, translate
from irkit.ops.definitions import control
from irkit.ops.port_maps import PortMap, Slicing


@form("If")
def branch(op: control.If, *operands: Operand) -> list[Value]:
    graph = operands[0].graph
    types = [op.then_ports.body.outputs[link.inner].dtype for link in op.then_ports.outputs]

    def build(ports: PortMap) -> list[Value]:
        fed = ports.fed(operands)
        results = translate(graph, ports.body, [fed[position] for position in range(len(fed))])
        return [results[link.inner].cast(dtype) for link, dtype in zip(ports.outputs, types, strict=True)]

    then_branch, else_branch = (graph.body([], partial(build, ports)) for ports in (op.then_ports, op.else_ports))
    return graph.node("If", [operands[0].cast(bool).reshape()], types, then_branch=then_branch, else_branch=else_branch)


@form("TensorIterator")
def tensor_iterator(op: control.TensorIterator, *operands: Operand) -> list[Value]:
    graph = operands[0].graph
    counts = _slice_counts(op, operands) or [graph.value(1, np.int64)]
    return _loop(op.ports, operands, counts[0], graph.value(True, bool))


@form("Loop")
def loop(op: control.Loop, *operands: Operand) -> list[Value]:
    trips = operands[0].cast(np.int64).reshape()
    most = reduce(Value.minimum, _slice_counts(op, operands), trips.where(trips >= 0, LAST))
    return _loop(op.ports, operands, most, operands[1].cast(bool).reshape())


def _slice_counts(op: control.Iterating, operands: Sequence[Operand]) -> list[Value]:
    op.slice_counts([each.shape for each in operands])  # refuses a walk over part of an axis
    return [operands[outer].size(way.axis) / abs(way.stride) for outer, _, way in op.ports.inputs if way]


def _loop(ports: PortMap, operands: Sequence[Operand], most: Value, condition: Value) -> list[Value]:
    """ONNX returns a last value only if the loop carries it, so each such output is carried too."""
    graph, parameters, results = most.graph, ports.body.inputs, ports.body.outputs
    fed = ports.fed(operands)
    sources = list(ports.back_edges.values())
    sources += [link.inner for link in ports.outputs if not link.slicing and link.inner not in sources]
    first = [fed[target].cast(parameters[target].dtype) for target in ports.back_edges]
    first += [graph.value(np.zeros([0] * len(results[at].shape)), results[at].dtype) for at in sources[len(first) :]]
    shapes = [parameters[target].shape for target in ports.back_edges]
    shapes += [results[at].shape for at in sources[len(shapes) :]]
    step, going = placeholder(graph, (), np.int64), placeholder(graph, (), bool)
    carried = [placeholder(graph, shape, value.type) for shape, value in zip(shapes, first, strict=True)]
    joined = [link for link in ports.outputs if link.slicing]

    def build() -> list[Value]:
        inputs: dict[int, Value] = {**fed, **dict(zip(ports.back_edges, carried, strict=False))}
        inputs.update({inner: _part(fed[inner], way, step) for _, inner, way in ports.inputs if way})
        if ports.counter is not None:
            inputs[ports.counter] = step.reshape([1] * len(parameters[ports.counter].shape))
        made = translate(graph, ports.body, [inputs[position] for position in range(len(parameters))])
        goes_on = going if ports.condition is None else made[ports.condition].cast(bool).reshape()
        kept = [made[at].cast(value.type) for at, value in zip(sources, first, strict=True)]
        return [goes_on, *kept, *(made[link.inner] for link in joined)]

    body = graph.body([step, going, *carried], build)
    outputs = graph.node("Loop", [most, condition, *first], [each.type for each in body.outputs[1:]], body=body)
    stacks = dict(zip(joined, outputs[len(first) :], strict=True))
    return [
        _concatenated(stacks[link], link.slicing, len(results[link.inner].shape))
        if link.slicing
        else outputs[sources.index(link.inner)]
        for link in ports.outputs
    ]


def _part(x: Operand, slicing: Slicing, step: Value) -> Value:
    start = slicing.offset(step, x.size(slicing.axis))
    return x.slice(slicing.axis, start, start + abs(slicing.stride))


def _concatenated(stack: Value, slicing: Slicing, rank: int) -> Value:
    """From one part for each iteration, along a new first axis."""
    axis = slicing.axis % rank
    ordered = stack if slicing.stride > 0 else flipped(stack, 0)
    moved = ordered.transpose(*range(1, axis + 1), 0, *range(axis + 1, rank + 1))
    shape = stack.graph.vector(moved.sizes(0, axis), moved.size(axis) * moved.size(axis + 1), moved.sizes(axis + 2))
    return moved.then("Reshape", shape, allowzero=True)
