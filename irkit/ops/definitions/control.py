"""Ops that run a subgraph."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from irkit import limits
from irkit.ir.attributes import Attributes
from irkit.ir.model import Shape
from irkit.ops.base import DataDependent, Engine, Fact, Undetermined, computable
from irkit.ops.inference import infer_graph
from irkit.ops.loops import LoopStepper
from irkit.ops.port_maps import Link, PortMap
from irkit.ops.shape_checks import along, integer, normal_axis, number, replaced, require, require_room, size_of
from irkit.ops.table import op


def _output_types(ports: PortMap) -> list[DTypeLike]:
    outputs = ports.body.outputs
    return [outputs[link.inner].dtype for link in ports.outputs]


def _fed(ports: PortMap, operands: Sequence[np.ndarray]) -> dict[int, np.ndarray]:
    """The body's inputs, unsliced, each in its Parameter's type."""
    parameters = ports.body.inputs
    return {inner: computable(value, parameters[inner].dtype) for inner, value in ports.fed(operands).items()}


class _OnArrays(LoopStepper[np.ndarray]):
    def __init__(self, ports: PortMap, engine: Engine) -> None:
        super().__init__(ports)
        self.engine, self.limit = engine, limits.ITERATIONS.value

    def shape(self, x: np.ndarray) -> Shape:
        return x.shape

    def part(self, x: np.ndarray, axis: int, start: int, size: int) -> np.ndarray:
        return x[along(axis, slice(start, start + size))]

    def join(self, parts: list[np.ndarray], axis: int) -> np.ndarray:
        return np.concatenate(parts, axis)

    def body(self, inputs: list[np.ndarray], step: int) -> list[np.ndarray]:
        if step >= self.limit:
            limits.ITERATIONS.enforce(step + 1, "Its loop")
        results = self.engine.run_body(self.ports.body, inputs)
        for _, inner, slicing in self.ports.outputs:
            if slicing:
                require_room((step + 1, *results[inner].shape), results[inner].dtype, "Its joined output")
        return results

    def constant(self, value: np.ndarray) -> np.ndarray:
        return computable(value)

    def is_true(self, condition: np.ndarray) -> bool:
        return bool(number(condition, "body's condition"))


@op("If", 8)
class If(DataDependent):
    def parse(self, attributes: Attributes) -> None:
        self.then_ports, self.else_ports = PortMap(self.layer, "then_"), PortMap(self.layer, "else_")
        require(len(self.then_ports.outputs) == len(self.else_ports.outputs), "Its branches differ in their outputs.")

    def output_types(self, condition: Fact, *operands: Fact) -> list[DTypeLike]:
        return _output_types(self.then_ports)

    def run(self, *operands: np.ndarray) -> list[np.ndarray]:
        ports = self.then_ports if number(operands[0], "condition") else self.else_ports
        fed = _fed(ports, operands)
        results = self.engine.run_body(ports.body, [fed[position] for position in range(len(fed))])
        return [results[link.inner] for link in ports.outputs]


class Iterating(DataDependent):
    def parse(self, attributes: Attributes) -> None:
        self.ports = PortMap(self.layer)

    def output_types(self, *operands: Fact) -> list[DTypeLike]:
        return _output_types(self.ports)

    def slice_counts(self, shapes: Sequence[Shape]) -> list[int]:
        """For each sliced input, its number of parts."""
        return [
            slicing.count(shapes[outer][normal_axis(slicing.axis, len(shapes[outer]))])
            for outer, _, slicing in self.ports.inputs
            if slicing
        ]

    def most_steps(self, *inputs: Fact) -> int | None:
        """None if only the body's condition ends the loop."""
        raise NotImplementedError

    def run(self, *operands: np.ndarray) -> list[np.ndarray]:
        fed, most = _fed(self.ports, operands), self.most_steps(*map(Fact.of, operands))
        if most == 0:
            return [self._without_iteration(link, fed) for link in self.ports.outputs]
        return _OnArrays(self.ports, self.engine).run(fed, most)

    def _without_iteration(self, link: Link, first: dict[int, np.ndarray]) -> np.ndarray:
        """A carried value stays as it came in, and anything else is empty."""
        for target, source in self.ports.back_edges.items():
            if source == link.inner and not link.slicing:
                return first[target]
        shape = [max(size, 0) for size in self.ports.body.outputs[link.inner].shape]
        if link.slicing:
            shape[link.slicing.axis] = 0
        require(0 in shape, "It made no iteration, so one of its outputs has no value.")
        return np.zeros(shape)


@op("TensorIterator")
class TensorIterator(Iterating):
    def iterations(self, shapes: Sequence[Shape]) -> int:
        counts = set(self.slice_counts(shapes)) or {1}
        require(len(counts - {-1}) < 2, f"Its sliced inputs ask for different numbers of iterations: {sorted(counts)}.")
        return max(counts)

    def infer(self, *inputs: Fact) -> list[Fact]:
        if all(each.has_value for each in inputs):
            return super().infer(*inputs)
        steps, outputs = self.iterations([each.shape for each in inputs]), self._body_outputs(inputs)
        facts = []
        for _, inner, slicing in self.ports.outputs:
            shape = outputs[inner].shape
            if slicing:
                axis = normal_axis(slicing.axis, len(shape))
                shape = replaced(shape, axis, size_of((shape[axis], steps)))
            facts.append(Fact(shape, outputs[inner].dtype))
        if not steps or not all(each.is_static for each in facts):
            raise Undetermined
        return facts

    def _body_outputs(self, inputs: Sequence[Fact]) -> list[Fact]:
        body, given = self.ports.body, {}
        parameters = body.inputs
        for link in self.ports.inputs:
            whole, parameter = inputs[link.outer], parameters[link.inner]
            changes = link.slicing or link.inner in self.ports.back_edges
            given[parameter.ref] = Fact(link.part_shape(whole.shape), parameter.dtype) if changes else whole
        facts = infer_graph(body, given, trust_ports=False)
        outputs = [facts[each.ref] for each in body.outputs]
        if any(
            outputs[source].shape != facts[parameters[at].ref].shape for at, source in self.ports.back_edges.items()
        ):
            raise Undetermined  # a carried value changes its shape
        return outputs

    def most_steps(self, *inputs: Fact) -> int:
        return self.iterations([each.shape for each in inputs])


@op("Loop", 5)
class Loop(Iterating):
    def output_types(self, trip_count: Fact, condition: Fact, *operands: Fact) -> list[DTypeLike]:  # type: ignore[override]
        return _output_types(self.ports)

    def most_steps(self, *inputs: Fact) -> int | None:
        trips = integer(inputs[0].value, "trip count") if number(inputs[1].value, "condition") else 0
        counts = self.slice_counts([each.shape for each in inputs])
        return min([trips, *counts] if trips >= 0 else counts, default=None)
