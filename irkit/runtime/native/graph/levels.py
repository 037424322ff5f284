"""Finds the tensors that quantisation has left with few values, so that kernels can take them as integers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from irkit.ir.model import Ref
from irkit.ops.definitions.casting import Convert, FakeQuantize
from irkit.ops.definitions.elementwise import Multiply, Subtract
from irkit.ops.definitions.interpolate import Interpolate
from irkit.ops.definitions.movement import Concat, Splitting
from irkit.ops.definitions.pooling import MaxPool
from irkit.runtime.graph import Node
from irkit.runtime.native.graph.binding import BoundGraph

_MOST_LEVELS = 256
_ROUNDING = 1e-4
"""In steps: so far may bounds that were rounded to FP32 put a level from its place."""


class Levels(NamedTuple):
    """Each value is `step * (n + fraction)`, for a whole n from `first` to `last`."""

    step: float
    fraction: float
    first: int
    last: int

    @classmethod
    def between(cls, low: float, high: float, count: int) -> Levels | None:
        """None unless they are few, and near enough to zero that FP32 tells them apart with ease."""
        low, high = sorted((low, high))
        step = (high - low) / max(count - 1, 1)
        if not (count <= _MOST_LEVELS and 1e-15 < step < 1e15 and max(-low, high) / step <= _MOST_LEVELS):
            return None
        first = round(low / step)
        fraction = low / step - first
        return cls(step, fraction if abs(fraction) > _ROUNDING else 0.0, first, first + count - 1)

    @property
    def bounds(self) -> tuple[float, float]:
        return self.step * (self.first + self.fraction), self.step * (self.last + self.fraction)

    @property
    def size(self) -> int:
        return self.last - self.first + 1

    @property
    def has_zero(self) -> bool:
        return not self.fraction and self.first <= 0 <= self.last

    def is_like(self, other: Levels) -> bool:
        """Whether both lie on one ladder."""
        return abs(self.step / other.step - 1) * _MOST_LEVELS + abs(self.fraction - other.fraction) <= _ROUNDING


def find_levels(graph: BoundGraph) -> dict[Ref, Levels]:
    """In an FP16 run there are none, since rounding moves the values."""
    found: dict[Ref, Levels] = {}
    for node in () if graph.rounded else graph.nodes:
        if levels := _levels(graph, node, found):
            found.update(dict.fromkeys(node.outputs if node.op.moves_values else node.outputs[:1], levels))
    return found


def _levels(graph: BoundGraph, node: Node, found: dict[Ref, Levels]) -> Levels | None:
    op = node.op
    if isinstance(op, FakeQuantize):
        low, high = (_number(graph, ref) for ref in node.inputs[3:])
        return Levels.between(low, high, op.levels)
    if not any(ref in found for ref in node.inputs):
        return None
    x = found.get(node.inputs[0])
    if isinstance(op, (Subtract, Multiply)):  # the dequantising half of a pair
        if x is None or graph.facts[node.inputs[0]].dtype.kind != "f":
            return None
        low, high = (float(op.compute(bound, _number(graph, node.inputs[1]))) for bound in x.bounds)
        return Levels.between(low, high, x.size)
    if isinstance(op, Convert):
        return x if x and _fits(x, op.dtype) else None
    if isinstance(op, MaxPool):
        return x if _sees_input(op, graph, node) else None
    if isinstance(op, Interpolate):
        return x if x and op.mode == "nearest" and (x.has_zero or not any(op.pads_begin + op.pads_end)) else None
    if not op.moves_values or any(graph.facts[ref].dtype.kind != "f" for ref in node.outputs):
        return None
    joined = _joined([found.get(ref) for ref in op.data_operands(op.layer)])
    return joined if joined and (joined.has_zero or op.keeps_values or isinstance(op, (Concat, Splitting))) else None


def one_number(values: np.ndarray | float) -> float:
    """The value that they all have, or else NaN, which gives no levels."""
    values = np.asarray(values)
    return float(values.max()) if values.size and values.min() == values.max() else math.nan


def _number(graph: BoundGraph, ref: Ref) -> float:
    return one_number(graph.constants.get(ref, math.nan))


def _fits(levels: Levels, dtype: np.dtype) -> bool:
    if dtype.kind not in "iu":
        return dtype.kind == "f"
    held = np.iinfo(dtype)
    return levels.step == 1 and not levels.fraction and held.min <= levels.first and levels.last <= held.max


def _sees_input(op: MaxPool, graph: BoundGraph, node: Node) -> bool:
    """Whether no window lies wholly in the padding."""
    return all(
        pad < kernel and dilation == 1 and (output - 1) * stride - pad < size
        for size, kernel, stride, dilation, pad, _, output in zip(*op.geometry(graph.operands(node)[0]), strict=True)
    )


def _joined(parts: Sequence[Levels | None]) -> Levels | None:
    known = [part for part in parts if part]
    if not known or len(known) < len(parts) or not all(part.is_like(known[0]) for part in known):
        return None
    return known[0]._replace(first=min(part.first for part in known), last=max(part.last for part in known))
