"""The difference at one layer, and whether a limit of FP16 caused it."""

import math
from dataclasses import dataclass

import numpy as np

from irkit.ir.element_types import EXACT_HALF_INTEGERS, LARGEST_HALF, SMALLEST_NORMAL_HALF
from irkit.runtime.half import round_to_half
from irkit.verify.differences import Difference, largest_finite, whole_numbers

HARMFUL_UNDERFLOW = 0.01
"""Every network has some values too small for FP16. They count once they cost this share of a tensor's size."""


@dataclass(frozen=True)
class Gap(Difference):
    overflow: bool = False
    underflow: bool = False
    rounds_index: bool = False


def with_cause(found: Difference, expected: np.ndarray, actual: np.ndarray, *, is_float_index: bool) -> Gap:
    if expected.shape != actual.shape:
        return Gap(**vars(found))
    if is_float_index and found.size > EXACT_HALF_INTEGERS and found.error and whole_numbers(expected):
        rounded = round_to_half(expected)
        if ((rounded != expected) & (rounded == actual)).any():
            return Gap(**vars(found), rounds_index=True)
    if found.kind != "tensor":
        return Gap(**vars(found))
    saturated = found.size > LARGEST_HALF * 1.001 and largest_finite(actual) == LARGEST_HALF  # as some devices overflow
    vanished = (
        0 < found.size < SMALLEST_NORMAL_HALF
        and HARMFUL_UNDERFLOW < found.error <= 1
        and np.array_equal(actual, round_to_half(actual))
    )
    return Gap(**vars(found), overflow=found.error == math.inf or saturated, underflow=vanished)
