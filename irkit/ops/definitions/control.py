"""Ops that run a subgraph."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import DTypeLike

from irkit import limits
from irkit.errors import IrkitError, ModelError
from irkit.ir.attributes import Attributes
from irkit.ir.model import Shape
from irkit.ops.base import DataDependent, Engine, Fact, Undetermined, computable
from irkit.ops.body_shapes import either, in_any_iteration, step_by_step
from irkit.ops.inference import infer_body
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

    def branches(self, condition: Fact) -> list[PortMap]:
        """Those that may be taken."""
        if not condition.has_value:
            return [self.then_ports, self.else_ports]
        return [self.then_ports if number(condition.value, "condition") else self.else_ports]

    def infer(self, *inputs: Fact) -> list[Fact]:
        if all(each.has_value for each in inputs):
            return super().infer(*inputs)
        types = self.output_types(*inputs)
        first, *others = (self._branch_outputs(ports, inputs) for ports in self.branches(inputs[0]))
        if not others:
            return first
        return [Fact(either(a.shape, b.shape), dtype) for a, b, dtype in zip(first, others[0], types, strict=True)]

    def _branch_outputs(self, ports: PortMap, inputs: Sequence[Fact]) -> list[Fact]:
        try:
            outputs = infer_body(ports.body, [fact for _, fact in sorted(ports.fed(inputs).items())])
        except IrkitError:  # it is a fault only if a run takes the branch
            raise Undetermined from None
        return [outputs[link.inner] for link in ports.outputs]

    def run(self, *operands: np.ndarray) -> list[np.ndarray]:
        [ports] = self.branches(Fact.of(operands[0]))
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
        """None if only the body's condition ends the loop, and -1 if a sliced axis of open size does."""
        raise NotImplementedError

    def infer(self, *inputs: Fact) -> list[Fact]:
        if all(each.has_value for each in inputs):
            return super().infer(*inputs)
        self.output_types(*inputs)
        most: int | None = -1
        with suppress(Undetermined):
            most = self.most_steps(*inputs)
        if most == 0:
            raise Undetermined
        firsts, outputs = in_any_iteration(self.ports, inputs)
        goes_on = Fact.of(np.array(True)) if self.ports.condition is None else outputs[self.ports.condition]
        steps = most if most and goes_on.has_value and goes_on.value.all() else -1
        facts = [self._output(link, firsts, outputs[link.inner], steps, most == -1) for link in self.ports.outputs]
        if most != -1 and all(each.is_static for each in inputs) and not all(each.is_static for each in facts):
            with suppress(Undetermined):
                return step_by_step(self.ports, self.ports.fed(inputs), most)
        return facts

    def _output(self, link: Link, firsts: list[Fact], last: Fact, steps: int, may_be_idle: bool) -> Fact:
        """`steps` is -1 if it is not known."""
        shape, target = last.shape, self._carried_to(link)
        if link.slicing:
            axis = normal_axis(link.slicing.axis, len(shape))
            shape = replaced(shape, axis, size_of((shape[axis], steps)))
        if may_be_idle and target is not None:
            shape = either(shape, firsts[target].shape)
        elif may_be_idle and 0 in (empty := self._empty_shape(link)):
            shape = either(shape, empty)
        return Fact(shape, last.dtype)

    def _carried_to(self, link: Link) -> int | None:
        """The input of the body that an unsliced output feeds."""
        targets = (target for target, source in self.ports.back_edges.items() if source == link.inner)
        return None if link.slicing else next(targets, None)

    def _empty_shape(self, link: Link) -> Shape:
        shape = tuple(max(size, 0) for size in self.ports.body.outputs[link.inner].shape)
        return replaced(shape, normal_axis(link.slicing.axis, len(shape)), 0) if link.slicing else shape

    def run(self, *operands: np.ndarray) -> list[np.ndarray]:
        fed, most = _fed(self.ports, operands), self.most_steps(*map(Fact.of, operands))
        if most == 0:
            return [self._without_iteration(link, fed) for link in self.ports.outputs]
        return _OnArrays(self.ports, self.engine).run(fed, most)

    def _without_iteration(self, link: Link, first: dict[int, np.ndarray]) -> np.ndarray:
        """A carried value stays as it came in, and anything else is empty."""
        if (target := self._carried_to(link)) is not None:
            return first[target]
        shape = self._empty_shape(link)
        require(0 in shape, "It made no iteration, so one of its outputs has no value.")
        return np.zeros(shape)


@op("TensorIterator")
class TensorIterator(Iterating):
    def iterations(self, shapes: Sequence[Shape]) -> int:
        counts = set(self.slice_counts(shapes)) or {1}
        require(len(counts - {-1}) < 2, f"Its sliced inputs ask for different numbers of iterations: {sorted(counts)}.")
        return max(counts)

    def most_steps(self, *inputs: Fact) -> int:
        return self.iterations([each.shape for each in inputs])


@op("Loop", 5)
class Loop(Iterating):
    def output_types(self, trip_count: Fact, condition: Fact, *operands: Fact) -> list[DTypeLike]:  # type: ignore[override]
        return _output_types(self.ports)

    def infer(self, *inputs: Fact) -> list[Fact]:
        try:
            return super().infer(*inputs)
        except ModelError:
            if all(each.has_value for each in inputs):
                raise
            raise Undetermined from None  # it is a fault only if a run gets that far

    def most_steps(self, *inputs: Fact) -> int | None:
        trips = integer(inputs[0].value, "trip count") if number(inputs[1].value, "condition") else 0
        counts = self.slice_counts([each.shape for each in inputs])
        return min([trips, *counts] if trips >= 0 else counts, default=None) if trips else 0
