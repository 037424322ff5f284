"""The nodes that passes put in place of a graph's own. Each is about one kernel's worth of arithmetic."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from irkit.ir.model import Ref, Shape
from irkit.runtime.graph import Node
from irkit.runtime.half import round_to_half
from irkit.runtime.native.graph.levels import Levels

_NEAR_A_LEVEL = 0.25
"""In steps. It leaves a margin for rounding."""


class Variable(NamedTuple):
    """An operand that comes at run time, and the shape in which it meets the others."""

    ref: Ref
    shape: Shape


Operand = Variable | np.ndarray | float


@dataclass(frozen=True, eq=False)
class FusedNode(Node):
    """It rounds its own result, where the graph asks for that."""

    origins: tuple[str, ...]
    """The layers of the user's file that it computes, the main one first."""


@dataclass(frozen=True, eq=False)
class MapNode(FusedNode):
    """One elementwise function of `irkit.kernels.source.functions`."""

    function: str
    operands: tuple[Operand, ...]


class Stage(IntEnum):
    """How far a tail has come. A kernel does these in this order, each at most once."""

    SUMS, SHIFTED, QUANTISED_EARLY, ADDED, SLOPED, CLAMPED, QUANTISED_LATE = range(7)


@dataclass(frozen=True, eq=False)
class Tail:
    """The ops after a convolution that its kernel applies in registers. Each array has a value for each channel.

    Each `then` gives a longer tail, or None if the op does not fit; `rounds` says whether its result is rounded to
    binary16. In FP32, scales and shifts fold into the weights and the bias. In FP16 the result of each must be rounded,
    so only what the kernel can round in turn is taken.
    """

    half: bool = False
    stage: Stage = Stage.SUMS
    scale: np.ndarray | None = None
    bias: np.ndarray | float = 0.0
    shift: np.ndarray | None = None
    has_residual: bool = False
    slope: np.ndarray | None = None
    low: float = -math.inf
    high: float = math.inf
    early_levels: np.ndarray | None = None
    late_levels: np.ndarray | None = None
    """Each has a row for each constant operand of `fake_quantize`."""

    @property
    def folds(self) -> bool:
        """Whether a scale or a shift would go into the weights and the bias."""
        return self.stage == Stage.SUMS and not self.half

    @property
    def only_clamps(self) -> bool:
        """Whether a kernel has nothing else to do to its sums."""
        others = self.shift, self.slope, self.early_levels, self.late_levels
        return not (self.half or self.has_residual) and all(each is None for each in others)

    def _reaches(self, stage: Stage, rounds: bool) -> bool:
        return self.stage < stage and rounds == self.half

    def then_scale(self, scale: np.ndarray, rounds: bool) -> Tail | None:
        if not (self.folds and np.isfinite(scale).all()):
            return None
        total = scale if self.scale is None else self.scale * scale
        return replace(self, scale=total, bias=self.bias * scale, half=rounds)

    def then_shift(self, shift: np.ndarray, rounds: bool) -> Tail | None:
        passes_residual = self.stage == Stage.ADDED and self.early_levels is None and not (self.half or rounds)
        if self.folds or passes_residual:
            return replace(self, bias=self.bias + shift, half=rounds)
        return replace(self, stage=Stage.SHIFTED, shift=shift) if self._reaches(Stage.SHIFTED, rounds) else None

    def then_residual(self, rounds: bool) -> Tail | None:
        return replace(self, stage=Stage.ADDED, has_residual=True) if self._reaches(Stage.ADDED, rounds) else None

    def then_slope(self, slope: np.ndarray, rounds: bool) -> Tail | None:
        return replace(self, stage=Stage.SLOPED, slope=slope) if self._reaches(Stage.SLOPED, rounds) else None

    def then_clamp(self, low: float, high: float, rounds: bool) -> Tail | None:
        if (rounds and not self.half) or self.stage > Stage.CLAMPED:
            return None
        if rounds:  # rounding keeps order, so it can be done to the bounds
            low, high = round_to_half(np.array([low, high])).tolist()
        low, high = (min(max(bound, low), high) for bound in (self.low, self.high))
        return replace(self, stage=Stage.CLAMPED, low=low, high=high)

    def then_levels(self, levels: np.ndarray, rounds: bool) -> Tail | None:
        if rounds or self.half or self.stage == Stage.QUANTISED_LATE:
            return None
        if self.stage < Stage.QUANTISED_EARLY:
            return replace(self, stage=Stage.QUANTISED_EARLY, early_levels=levels)
        # The levels clamp too, so a bound that falls on the first or the last of them has nothing to add.
        scale, shift, top = levels[:3]
        low = -math.inf if ((scale > 0) & (self.low * scale + shift < _NEAR_A_LEVEL)).all() else self.low
        high = math.inf if ((scale > 0) & (self.high * scale + shift > top - _NEAR_A_LEVEL)).all() else self.high
        return replace(self, stage=Stage.QUANTISED_LATE, late_levels=levels, low=low, high=high)


@dataclass(frozen=True, eq=False)
class LinearNode(FusedNode):
    """A convolution or a matrix product, with its tail. The tail's residual is the last input."""

    head: Node
    tail: Tail
    channel_axis: int | None
    """None where an operand is a vector, so that the result has no axis for a tail to work along."""
    counts: bool
    """Whether the sums may be counts, which must stay exact. Weights that come at run time may be anything."""
    levels: Levels | None
    """Those of the data, if it is quantised."""
