"""What the planner schedules: tile ops, which run as kernels, and host ops, which run in Python."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from irkit.ir.element_types import element_type_of
from irkit.kernels.processor import processor
from irkit.kernels.records import Record
from irkit.runtime.native.tile_ops.loops import Box, Cursor, ceiling
from irkit.runtime.native.views import View

_VECTOR_CYCLES = 1.5


@dataclass(eq=False, kw_only=True)
class Operation:
    inputs: list[View]
    outputs: list[View]
    layers: tuple[str, ...] = ()
    """The user's layers that it computes, for profiles."""

    @property
    def label(self) -> str:
        """Its name in profiles."""
        raise NotImplementedError

    @property
    def precision(self) -> str:
        """The type that it computes in."""
        return element_type_of(self.outputs[0].dtype).precision

    @property
    def is_copy(self) -> bool:
        """Whether its output is its input, item for item."""
        return False

    @property
    def overwritable(self) -> list[View]:
        """The inputs that are read only at the place being written, so that the output may take their memory."""
        return []

    def used(self, view: View) -> list[View]:
        """The parts of an input that bear on the output."""
        return [view]


@dataclass(eq=False, kw_only=True)
class HostOp(Operation):
    compute: Callable[[list[np.ndarray]], Sequence[np.ndarray]]
    name: str

    @property
    def label(self) -> str:
        return f"numpy {self.name}"


@dataclass(eq=False, kw_only=True)
class HostCopy(HostOp):
    """It also casts."""

    compute: Callable[[list[np.ndarray]], Sequence[np.ndarray]] = list
    name: str = "copy"

    @property
    def is_copy(self) -> bool:
        return self.inputs[0].dtype == self.outputs[0].dtype


@dataclass(eq=False, kw_only=True)
class TileOp(Operation):
    exposure: ClassVar[float] = 1.0
    """The share of the time to move its data that arithmetic does not hide."""

    @property
    def output(self) -> View:
        return self.outputs[0]

    @property
    def reads_beyond(self) -> bool:
        """Whether its kernel loads whole vectors, and so needs slack after its inputs."""
        return True

    def emit(self, box: Box, y: Cursor, xs: Sequence[Cursor]) -> Iterator[Record]:
        """The calls that make `box` of the output. `xs` are the boxes that `needs` asked for."""
        raise NotImplementedError

    def needs(self, box: Box) -> list[Box]:
        """The box of each input that `box` of the output depends on. What lies outside an input reads as 0."""
        return [[span if size > 1 else (0, 1) for span, size in zip(box, x.shape, strict=True)] for x in self.inputs]

    @property
    def grains(self) -> Sequence[int]:
        """On each axis, a box starts at a multiple of this."""
        return (1,) * self.output.rank

    def cycles(self, sizes: Sequence[int]) -> float:
        """Roughly what a box of these sizes costs, when all its data is in cache."""
        return _VECTOR_CYCLES * self.vectors(sizes)

    def vectors(self, sizes: Sequence[int]) -> float:
        run = sizes[self.output.order[-1]] or 1
        return math.prod(sizes) / run * ceiling(run, processor().lanes)

    def weight_bytes(self, sizes: Sequence[int]) -> int:
        """The constants that a box reads."""
        return 0

    def scratch_bytes(self, sizes: Sequence[int]) -> int:
        return 0
