"""How far apart two values of one tensor are, place by place."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from irkit.text import counted, percent
from irkit.verify.tolerances import Tolerance

Kind = Literal["tensor", "labels", "rows", "detections"]
_CHUNK = 1 << 16  # temporaries stay in cache, and add nothing to the peak


@dataclass(frozen=True)
class Difference:
    output: str
    kind: Kind
    error: float
    """For labels, the share that differ. Otherwise the largest difference, over the size of the values concerned."""
    tolerance: float
    size: float
    """The largest magnitude among the expected values: all of them, or those of the quantity that differs most."""
    noise: float = 0.0
    """If the tolerance was stretched: how far rounding alone moves these values in the original."""
    near_ties: int = 0
    """How many rows have no partner, but are excused."""

    @property
    def ok(self) -> bool:
        """Not even an infinite tolerance lets values change their shape or stop being finite."""
        return self.error <= self.tolerance and (self.error < math.inf or self.kind != "tensor")

    def __str__(self) -> str:
        name, share = repr(self.output), percent(self.error) if 0.999 < self.error < 1 else f"{100 * self.error:.3g}%"
        if self.kind == "labels" and self.error < math.inf:
            return f"{share} of the labels in {name}"
        if self.kind in ("rows", "detections"):
            row = "a row" if self.kind == "rows" else "a box"
            return f"{share} in {row} of {name}" if self.error < math.inf else f"{row} of {name} that has no partner"
        if self.error == math.inf:
            return f"unbounded in {name} (another shape, or values that are not finite)"
        return f"{share} in {name}, of values that reach {self.size:.3g}"


def worst(differences: Iterable[Difference]) -> Difference:
    return max(differences, key=lambda each: (not each.ok, each.error))


def allowances(differences: Iterable[Difference]) -> Iterator[str]:
    """A sentence for each output that passes only by more than the plain tolerance."""
    for each in filter(lambda each: each.ok, differences):
        if each.noise:
            yield (
                f"Rounding alone moves {each.output!r} by {100 * each.noise:.3g}% in the original, "
                f"so {100 * each.tolerance:.3g}% was allowed there; --rtol sets a fixed tolerance."
            )
        if each.near_ties:
            rows = counted(each.near_ties, "row")
            yield f"Near-ties at a cut-off in {each.output!r} account for {rows} without a partner."


def difference(
    name: str, kind: Kind, expected: np.ndarray, actual: np.ndarray, tolerance: Tolerance, size: float | None = None
) -> Difference:
    """Labels as labels, and anything else as values of one `size`: by default, the largest that is expected."""
    size = largest_finite(expected) if size is None else size
    if expected.shape != actual.shape:
        return Difference(name, kind, math.inf, tolerance.relative, size)
    if kind == "labels":
        share = float(np.mean(expected != actual)) if expected.size else 0.0
        return Difference(name, kind, share, tolerance.relative, size)
    expected, actual = expected.reshape(-1), actual.reshape(-1)
    chunks = [slice(start, start + _CHUNK) for start in range(0, expected.size, _CHUNK)]
    largest = max((float(distances(expected[chunk], actual[chunk]).max()) for chunk in chunks), default=0.0)
    return Difference(name, kind, largest / (size or 1), tolerance.relative + tolerance.absolute / (size or 1), size)


def distances(expected: np.ndarray, actual: np.ndarray) -> np.ndarray:
    """Infinite where one side has an infinity or a NaN that the other lacks."""
    with np.errstate(invalid="ignore", over="ignore"):
        found = np.abs(np.subtract(expected, actual, dtype=np.result_type(expected, actual, np.float32)))
    if (undefined := np.isnan(found)).any():
        alike = (expected == actual) | (np.isnan(expected) & np.isnan(actual))
        found[undefined] = np.where(alike[undefined], 0, np.inf)
    return found


def largest_finite(values: np.ndarray) -> float:
    size = max(float(values.max(initial=0)), -float(values.min(initial=0)))
    return size if math.isfinite(size) else float(np.abs(values[np.isfinite(values)]).max(initial=0))


def whole_numbers(values: np.ndarray) -> bool:
    return values.dtype.kind != "f" or np.array_equal(values, np.rint(values))
