"""The gap between two values of one tensor, and whether the range of FP16 caused it."""

import math
from dataclasses import dataclass

import numpy as np

from irkit.errors import InputError
from irkit.runtime.half import round_to_half
from irkit.verify.differences import Kind, difference

LARGEST_HALF = float(np.finfo(np.float16).max)
SMALLEST_NORMAL_HALF = float(np.finfo(np.float16).smallest_normal)
HARMFUL_UNDERFLOW = 0.01
"""Every network has some values too small for FP16. They count once they cost this share of a tensor's size."""
_CHUNK = 1 << 16  # temporaries stay in cache, and add nothing to the peak


@dataclass(frozen=True)
class Tolerance:
    relative: float
    absolute: float = 0.0

    def __post_init__(self) -> None:
        for name, value in (("rtol", self.relative), ("atol", self.absolute)):
            if not (isinstance(value, (int, float, np.number)) and 0 <= value < math.inf):
                raise InputError(f"{name} must be a number of 0 or more, not {value!r}.")


@dataclass(frozen=True)
class Gap:
    kind: Kind
    error: float
    """For a tensor, the largest difference over `size`. For labels, the share that differ. For detections, the largest
    difference in score or corner between a box and its partner."""
    size: float
    """The largest finite magnitude among the expected values."""
    overflow: bool = False
    underflow: bool = False

    def within(self, tolerance: Tolerance) -> bool:
        slack = tolerance.absolute / (self.size or 1) if self.kind == "tensor" else 0
        return bool(self.error <= tolerance.relative + slack)


def measure_gap(kind: Kind, expected: np.ndarray, actual: np.ndarray) -> Gap:
    if kind == "tensor" and "f" not in (expected.dtype.kind, actual.dtype.kind):
        kind = "labels"
    if kind == "tensor" and expected.shape == actual.shape:
        return _tensor_gap(expected.reshape(-1), actual.reshape(-1))
    return Gap(kind, difference("", kind, expected, actual, 0).error, largest_finite(expected))


def largest_finite(values: np.ndarray) -> float:
    size = max(float(values.max(initial=0)), -float(values.min(initial=0)))
    return size if math.isfinite(size) else float(np.abs(values[np.isfinite(values)]).max(initial=0))


def _tensor_gap(expected: np.ndarray, actual: np.ndarray) -> Gap:
    chunks = [slice(start, start + _CHUNK) for start in range(0, expected.size, _CHUNK)]
    worst = max((_largest_difference(expected[chunk], actual[chunk]) for chunk in chunks), default=0.0)
    size = largest_finite(expected)
    error = worst / (size or 1)
    saturated = size > LARGEST_HALF * 1.001 and largest_finite(actual) == LARGEST_HALF  # as some devices overflow
    vanished = (
        0 < size < SMALLEST_NORMAL_HALF
        and HARMFUL_UNDERFLOW < error <= 1
        and np.array_equal(actual, round_to_half(actual))
    )
    return Gap("tensor", error, size, overflow=worst == math.inf or saturated, underflow=vanished)


def _largest_difference(expected: np.ndarray, actual: np.ndarray) -> float:
    """Infinite if one side has an infinity or a NaN that the other lacks."""
    with np.errstate(invalid="ignore", over="ignore"):
        distances = np.abs(np.subtract(expected, actual, dtype=np.result_type(expected, actual, np.float32)))
    worst = float(distances.max())
    if math.isnan(worst):
        alike = (expected == actual) | (np.isnan(expected) & np.isnan(actual))
        worst = float(distances[~alike].max(initial=0))
    return math.inf if math.isnan(worst) else worst
