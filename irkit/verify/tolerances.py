"""How far two runs may differ, as a share of the size of the values that are compared."""

import math
from dataclasses import dataclass

import numpy as np

from irkit.analysis.facts import quantizers
from irkit.errors import InputError
from irkit.ir.model import Model


class Default(float):
    """A tolerance that irkit chose. One that the user chose is never stretched, even if it has the same value."""


EXACT = Default(1e-4)
"""For an edit that changes only the order of FP32 arithmetic."""
FAST_KERNELS = Default(1e-3)
"""For the same on the kernels, which round more than the NumPy definitions."""
ROUNDED = 0.03
"""Sound networks move by up to 0.02 when they are rounded to FP16."""
FLIPPED_LEVELS = Default(0.1)
"""A sum in another order can flip a quantiser's level, and the flip spreads through the layers below."""
_STRETCHED: dict[float, float] = {EXACT: 0.01, FAST_KERNELS: 0.01, FLIPPED_LEVELS: 0.3}


@dataclass(frozen=True)
class Tolerance:
    relative: float
    absolute: float = 0.0

    def __post_init__(self) -> None:
        for name, value in (("rtol", self.relative), ("atol", self.absolute)):
            if not (isinstance(value, (int, float, np.number)) and value >= 0):
                raise InputError(f"{name} must be a number of 0 or more, not {value!r}.")

    @property
    def stretched(self) -> float:
        """The most that is allowed to values which are measured to magnify the model's own rounding."""
        return _STRETCHED[self.relative] if isinstance(self.relative, Default) else self.relative


def tolerance(original: Model, *, rounds_weights: bool, strips: bool = False) -> float:
    if strips:
        return math.inf  # the difference is reported, and not judged
    if quantizers(original):
        return FLIPPED_LEVELS
    return ROUNDED if rounds_weights else EXACT
