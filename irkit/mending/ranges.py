"""Measures how large a model's values are, and says which powers of two would put them well inside FP16."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from irkit.ir.element_types import LARGEST_HALF, SMALLEST_NORMAL_HALF
from irkit.ir.model import Model, Ref
from irkit.runtime.backend import Options
from irkit.runtime.stepper import Stepper

CEILING = 2.0**12
"""A sixteenth of the range, so that even a square has room for values four times those measured."""
FLOOR = 2.0**-8
"""For a tensor's largest value. Those that are 64 times smaller then still have all their digits."""
DIVISOR_FLOOR = 4 * SMALLEST_NORMAL_HALF
"""For the smallest value of a tensor in which every value counts, however small."""
_STANDS_FOR_INFINITY = 1e38

Samples = Sequence[Sequence[np.ndarray]]
"""For each sample, one checked array for each input of the model."""


class Window(NamedTuple):
    """The exponents from `least` to `most`."""

    least: float = -math.inf
    most: float = math.inf

    @classmethod
    def common(cls, windows: Iterable[Window]) -> Window:
        """Where they have nothing in common, not to overflow matters more than not to vanish."""
        leasts, mosts = zip(cls(), *windows, strict=True)
        return cls(min(max(leasts), min(mosts)), min(mosts))

    @property
    def mildest(self) -> int:
        return int(min(max(0, self.least), self.most))


@dataclass(frozen=True)
class Range:
    """Of the finite values that are not zero."""

    peak: float = 0.0
    """The largest magnitude."""
    highest: float = 0.0
    """The largest positive value."""
    smallest: float = math.inf
    """The smallest magnitude."""

    @classmethod
    def of(cls, values: np.ndarray, below: float = math.inf) -> Range:
        values = np.asarray(values, np.float32)
        sizes = np.abs(values)
        counts = (sizes > 0) & (sizes < below)
        peak, highest = (float(each.max(initial=0, where=counts)) for each in (sizes, values))
        return cls(peak, highest, float(sizes.min(initial=np.inf, where=counts)))

    def __or__(self, other: Range) -> Range:
        return Range(max(self.peak, other.peak), max(self.highest, other.highest), min(self.smallest, other.smallest))

    @property
    def fits_half(self) -> bool:
        return not self.peak or SMALLEST_NORMAL_HALF <= self.peak <= LARGEST_HALF

    def window(self) -> Window:
        return Window(exponent_above(self.peak, FLOOR), exponent_below(self.peak, CEILING))


def exponent_below(value: float, limit: float) -> float:
    """The largest exponent that leaves `value` within `limit`."""
    return math.floor(math.log2(limit / value)) if 0 < value < math.inf else math.inf


def exponent_above(value: float, limit: float) -> float:
    """The smallest exponent that brings `value` up to `limit`."""
    return -exponent_below(limit, value) if 0 < value < math.inf else -math.inf


def measure(model: Model, samples: Samples) -> dict[Ref, Range]:
    """The range, in FP32 and over all samples, of each float tensor that the outputs or the next state need."""
    ends = [*(port.ref for port in model.outputs), *(ref for sink in model.sinks for ref in sink.sources)]
    stepper = Stepper(model, list(dict.fromkeys(ends)), Options(backend="reference"))
    ranges: dict[Ref, Range] = {}
    for layer in model.layers:
        for ref in layer.refs:
            folded = stepper.graph.constants.get(stepper.tensors[ref]) if ref in stepper.tensors else None
            values = model.constant(layer) if layer.is_constant and model.is_legacy else folded
            if values is not None and values.dtype.kind == "f":
                ranges[ref] = Range.of(values)
    for arrays in samples:
        for step, results in stepper.walk(arrays):
            for ref, values in zip(step.tensors, results, strict=True):
                if values.dtype.kind == "f":
                    ranges[ref] = ranges.get(ref, Range()) | Range.of(values, below=_STANDS_FOR_INFINITY)
    return ranges
