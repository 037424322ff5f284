"""Steps through the body of a TensorIterator or a Loop, whatever stands for a tensor."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from itertools import count
from typing import Generic, TypeVar

import numpy as np

from irkit.ir.model import Shape
from irkit.ops.port_maps import PortMap, Slicing
from irkit.ops.shape_checks import normal_axis

Tensor = TypeVar("Tensor")


class LoopStepper(ABC, Generic[Tensor]):
    """Slices the inputs, carries values along back edges and joins the outputs.

    A subclass runs the loop on arrays, or unrolls it into layers or tile ops. Axes arrive as counted from the start.
    """

    def __init__(self, ports: PortMap) -> None:
        self.ports = ports
        self._counters = {} if ports.counter is None else {ports.counter: ports.body.inputs[ports.counter]}

    @abstractmethod
    def shape(self, x: Tensor) -> Shape: ...

    @abstractmethod
    def part(self, x: Tensor, axis: int, start: int, size: int) -> Tensor: ...

    @abstractmethod
    def join(self, parts: list[Tensor], axis: int) -> Tensor: ...

    @abstractmethod
    def body(self, inputs: list[Tensor], step: int) -> Sequence[Tensor]:
        """One iteration. Inputs and outputs are in the order of the body's own."""

    def constant(self, value: np.ndarray) -> Tensor:
        """Needed only if the port map has a counter, as `is_true` is only if it has a condition."""
        raise NotImplementedError

    def is_true(self, condition: Tensor) -> bool:
        raise NotImplementedError

    def inputs(self, fed: Mapping[int, Tensor], step: int) -> list[Tensor]:
        """What the body gets in one iteration. `fed` holds the unsliced tensors, by position in the body."""
        found = dict(fed)
        for _, inner, slicing in self.ports.inputs:
            if slicing:
                shape = self.shape(fed[inner])
                axis = normal_axis(slicing.axis, len(shape))
                found[inner] = self.part(fed[inner], axis, slicing.offset(step, shape[axis]), abs(slicing.stride))
        for position, counter in self._counters.items():
            found[position] = self.constant(np.full((1,) * len(counter.shape), step, counter.dtype))
        return [found[position] for position in range(len(found))]

    def run(self, fed: Mapping[int, Tensor], most: int | None) -> list[Tensor]:
        """The outputs after `most` iterations, which must be 1 or more, or after the body's condition fails."""
        ports, fed = self.ports, dict(fed)
        sliced = {link.inner for link in ports.inputs if link.slicing}
        kept: list[list[Tensor]] = [[] for _ in ports.outputs]
        for step in count() if most is None else range(most):
            results = self.body(self.inputs(fed, step), step)
            for link, parts in zip(ports.outputs, kept, strict=True):
                if not link.slicing:
                    parts.clear()
                parts.append(results[link.inner])
            fed.update({target: results[source] for target, source in ports.back_edges.items() if target not in sliced})
            if ports.condition is not None and not self.is_true(results[ports.condition]):
                break
        return [self._joined(parts, link.slicing) for link, parts in zip(ports.outputs, kept, strict=True)]

    def _joined(self, parts: list[Tensor], slicing: Slicing | None) -> Tensor:
        if slicing is None:
            return parts[0]
        axis = normal_axis(slicing.axis, len(self.shape(parts[0])))
        return self.join(parts if slicing.stride > 0 else parts[::-1], axis)
