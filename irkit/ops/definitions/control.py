"""Ops that run a subgraph."""

from collections.abc import Sequence
from itertools import count

import numpy as np
from numpy.typing import DTypeLike

from irkit import limits
from irkit.ir.attributes import Attributes
from irkit.ir.model import Shape
from irkit.ops.base import DataDependent, Fact, Undetermined, computable
from irkit.ops.inference import infer_graph
from irkit.ops.port_maps import Link, PortMap
from irkit.ops.shape_checks import along, integer, normal_axis, number, replaced, require, require_room, size_of
from irkit.ops.table import op


def _output_types(ports: PortMap) -> list[DTypeLike]:
    outputs = ports.body.outputs
    return [outputs[link.inner].dtype for link in ports.outputs]


def _first_inputs(ports: PortMap, operands: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The body's inputs, unsliced, each in its Parameter's type."""
    fed = {link.inner: operands[link.outer] for link in ports.inputs}
    values = []
    for position, parameter in enumerate(ports.body.inputs):
        counter_shape = (1,) * len(parameter.shape)
        values.append(computable(fed.get(position, np.zeros(counter_shape)), parameter.dtype))
    return values


@op("If", 8)
class If(DataDependent):
    def parse(self, attributes: Attributes) -> None:
        self.then_ports, self.else_ports = PortMap(self.layer, "then_"), PortMap(self.layer, "else_")
        require(len(self.then_ports.outputs) == len(self.else_ports.outputs), "Its branches differ in their outputs.")

    def output_types(self, condition: Fact, *operands: Fact) -> list[DTypeLike]:
        return _output_types(self.then_ports)

    def run(self, *operands: np.ndarray) -> list[np.ndarray]:
        ports = self.then_ports if number(operands[0], "condition") else self.else_ports
        results = self.engine.run_body(ports.body, _first_inputs(ports, operands))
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

    def iterate(self, operands: Sequence[np.ndarray], most: int | None) -> list[np.ndarray]:
        """Runs the body `most` times, or until its condition fails."""
        ports, limit = self.ports, limits.ITERATIONS.value
        whole = _first_inputs(ports, operands)
        inputs = list(whole)
        kept: list[list[np.ndarray]] = [[] for _ in ports.outputs]
        for step in count() if most is None else range(most):
            if step >= limit:
                limits.ITERATIONS.enforce(step + 1, "Its loop")
            for link in ports.inputs:
                if link.slicing:
                    inputs[link.inner] = _part(whole[link.inner], link.slicing.axis, link.slicing.stride, step)
            if ports.counter is not None:
                inputs[ports.counter] = np.full_like(whole[ports.counter], step)
            results = self.engine.run_body(ports.body, inputs)
            for link, parts in zip(ports.outputs, kept, strict=True):
                if link.slicing:
                    require_room((step + 1, *results[link.inner].shape), results[link.inner].dtype, "Its joined output")
                else:
                    parts.clear()
                parts.append(results[link.inner])
            for target, source in ports.back_edges.items():
                inputs[target] = results[source]
            if ports.condition is not None and not number(results[ports.condition], "body's condition"):
                break
        return [self._joined(link, parts, whole) for link, parts in zip(ports.outputs, kept, strict=True)]

    def _joined(self, link: Link, parts: list[np.ndarray], first: list[np.ndarray]) -> np.ndarray:
        if parts and link.slicing:
            return np.concatenate(parts if link.slicing.stride > 0 else parts[::-1], link.slicing.axis)
        if parts:
            return parts[0]
        # With no iteration, a carried value stays as it came in, and anything else is empty.
        for target, source in self.ports.back_edges.items():
            if source == link.inner and not link.slicing:
                return first[target]
        shape = [max(size, 0) for size in self.ports.body.outputs[link.inner].shape]
        if link.slicing:
            shape[link.slicing.axis] = 0
        require(0 in shape, "It made no iteration, so one of its outputs has no value.")
        return np.zeros(shape)


def _part(x: np.ndarray, axis: int, stride: int, step: int) -> np.ndarray:
    start = step * stride if stride > 0 else x.shape[axis] + (step + 1) * stride
    return x[along(axis % x.ndim, slice(start, start + abs(stride)))]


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

    def run(self, *operands: np.ndarray) -> list[np.ndarray]:
        return self.iterate(operands, self.iterations([each.shape for each in operands]))


@op("Loop", 5)
class Loop(Iterating):
    def output_types(self, trip_count: Fact, condition: Fact, *operands: Fact) -> list[DTypeLike]:  # type: ignore[override]
        return _output_types(self.ports)

    def run(self, *operands: np.ndarray) -> list[np.ndarray]:
        trips = integer(operands[0], "trip count") if number(operands[1], "condition") else 0
        bounds = [trips] * (trips >= 0) + self.slice_counts([each.shape for each in operands])
        return self.iterate(operands, min(bounds, default=None))
