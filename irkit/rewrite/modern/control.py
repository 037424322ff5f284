"""Loops and branches whose course is known before a run, as plain layers."""

from collections.abc import Mapping

import numpy as np

from irkit.ir.graph import running_order
from irkit.ir.model import Model, Ref, Shape
from irkit.ops.body_shapes import MOST_STEPS
from irkit.ops.definitions.control import If, Iterating
from irkit.ops.inference import infer_graph
from irkit.ops.loops import LoopStepper
from irkit.ops.port_maps import PortMap
from irkit.rewrite.patch import Patch, only_if
from irkit.rewrite.table import equivalent

_TOO_LONG = f"its number of iterations is not between 1 and {MOST_STEPS}"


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
    results = _inline(g, ports.body, ports.fed(inputs), {})
    return [results[link.inner] for link in ports.outputs]


class _AsLayers(LoopStepper[Ref]):
    def __init__(self, ports: PortMap, g: Patch) -> None:
        super().__init__(ports)
        self.g = g
        self._shared: dict[Ref, Ref] = {}

    def shape(self, x: Ref) -> Shape:
        return self.g.shape(x)

    def part(self, x: Ref, axis: int, start: int, size: int) -> Ref:
        return self.g.slice(x, axis, start, start + size)

    def join(self, parts: list[Ref], axis: int) -> Ref:
        return self.g.concat(parts, axis)

    def body(self, inputs: list[Ref], step: int) -> list[Ref]:
        only_if(step < MOST_STEPS, _TOO_LONG)
        return _inline(self.g, self.ports.body, dict(enumerate(inputs)), self._shared)

    def constant(self, value: np.ndarray) -> Ref:
        return self.g.const(value, value.dtype)

    def is_true(self, condition: Ref) -> bool:
        only_if(self.g.fact(condition).has_value, "the data decides when it ends")
        return bool(self.g.fact(condition).value.item())


@equivalent("TensorIterator", "Loop")
def unrolled(g: Patch, op: Iterating, *inputs: Ref) -> list[Ref]:
    for ref in inputs:
        g.static_shape(ref)
    steps = op.most_steps(*map(g.fact, inputs))
    may_end_early = op.ports.condition is not None
    only_if(steps != 0 and (may_end_early or (steps and steps <= MOST_STEPS)), _TOO_LONG)
    return _AsLayers(op.ports, g).run(op.ports.fed(inputs), steps)
