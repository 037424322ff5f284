"""Follows shapes through the branches of an If and the iterations of a loop."""

from collections.abc import Mapping, Sequence

import numpy as np

from irkit.ir.model import Shape
from irkit.ops.base import Fact, Undetermined
from irkit.ops.inference import infer_body
from irkit.ops.loops import LoopStepper
from irkit.ops.port_maps import PortMap
from irkit.ops.shape_checks import replaced, size_of

MOST_STEPS = 512
"""Of a loop that is followed, or unrolled, one iteration at a time."""
_FEW_VALUES = 64


def either(first: Shape, second: Shape) -> Shape:
    """What is known of a tensor that has one of two shapes."""
    if len(first) != len(second):
        raise Undetermined
    return tuple(a if a == b else -1 for a, b in zip(first, second, strict=True))


def in_any_iteration(ports: PortMap, operands: Sequence[Fact]) -> tuple[list[Fact], list[Fact]]:
    """The body's inputs and outputs. The size of a carried value is left open where an iteration changes it."""
    given = {
        link.inner: Fact(link.part_shape(operands[link.outer].shape), operands[link.outer].dtype)
        if link.slicing or link.inner in ports.back_edges
        else operands[link.outer]
        for link in ports.inputs
    }
    inputs = [given.get(at) or Fact((1,) * len(each.shape), each.dtype) for at, each in enumerate(ports.body.inputs)]
    while True:
        outputs = infer_body(ports.body, inputs)
        carried = {at: either(inputs[at].shape, outputs[source].shape) for at, source in ports.back_edges.items()}
        if all(inputs[at].shape == shape for at, shape in carried.items()):
            return inputs, outputs
        inputs = [Fact(carried[at], each.dtype) if at in carried else each for at, each in enumerate(inputs)]


def step_by_step(ports: PortMap, fed: Mapping[int, Fact], most: int | None) -> list[Fact]:
    """The outputs of a loop whose course does not depend on the data, as when a counter ends it."""
    return [Fact(each.shape, each.dtype) for each in _OnFacts(ports).run(fed, most)]


class _OnFacts(LoopStepper[Fact]):
    def shape(self, x: Fact) -> Shape:
        return x.shape

    def part(self, x: Fact, axis: int, start: int, size: int) -> Fact:
        return Fact(replaced(x.shape, axis, size), x.dtype)

    def join(self, parts: list[Fact], axis: int) -> Fact:
        sizes = [each.shape[axis] for each in parts]
        return Fact(replaced(parts[0].shape, axis, -1 if -1 in sizes else sum(sizes)), parts[0].dtype)

    def body(self, inputs: list[Fact], step: int) -> list[Fact]:
        if step >= MOST_STEPS:
            raise Undetermined
        # Counters are computed now: put off, they would form a chain as long as the loop.
        return [
            Fact(each.shape, each.dtype, each.value if each.has_value and size_of(each.shape) <= _FEW_VALUES else None)
            for each in infer_body(self.ports.body, inputs)
        ]

    def constant(self, value: np.ndarray) -> Fact:
        return Fact.of(value)

    def is_true(self, condition: Fact) -> bool:
        return bool(condition.value.all())
