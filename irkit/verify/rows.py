"""Pairs rows that are ordered by a score. Rounding reorders them, and decides near-ties at the cut-off."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from irkit.ir.model import Shape
from irkit.verify.differences import distances, largest_finite
from irkit.verify.tolerances import Tolerance

_CONFIDENT = 0.1


@dataclass(frozen=True)
class RowLayout:
    """Where a tensor has its rows. The first `batch_axes` count items, and all that remain are columns."""

    batch_axes: int
    axis: int

    def tables(self, tensor: np.ndarray) -> np.ndarray:
        """Three axes: items, rows and columns."""
        moved, rows = np.moveaxis(tensor, self.axis, self.batch_axes), self.batch_axes
        return moved.reshape(math.prod(moved.shape[:rows]), moved.shape[rows], math.prod(moved.shape[rows + 1 :]))

    def without_rows(self, shape: Shape) -> Shape:
        return (*shape[: self.axis], -1, *shape[self.axis + 1 :]) if self.axis < len(shape) else shape


def side_by_side(layouts: Iterable[RowLayout], tensors: Iterable[np.ndarray]) -> np.ndarray | None:
    """Tensors that share their rows, as one table for each item. None if their numbers of rows differ."""
    parts = list(map(RowLayout.tables, layouts, tensors))
    return np.concatenate(parts, axis=2, dtype=np.float64) if len({part.shape[:2] for part in parts}) == 1 else None


@dataclass(frozen=True)
class Columns:
    """How the columns of a table are judged."""

    sizes: np.ndarray
    """0 for labels, which must be equal."""
    tolerance: Tolerance

    def errors(self, expected: np.ndarray, actual: np.ndarray) -> np.ndarray:
        gaps = distances(expected, actual) - np.where(self.sizes > 0, self.tolerance.absolute, 0)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(gaps > 0, gaps / self.sizes, 0)

    def row_errors(self, expected: np.ndarray, actual: np.ndarray) -> np.ndarray:
        return np.asarray(self.errors(expected, actual).max(axis=1))

    def count_alike(self, row: np.ndarray, table: np.ndarray) -> int:
        return int(np.count_nonzero(self.row_errors(row, table) <= self.tolerance.relative))


class Pairing:
    """Gives each expected row the nearest actual one that is within the tolerance and still free."""

    def __init__(
        self,
        expected: np.ndarray,
        actual: np.ndarray,
        columns: Columns,
        counts: Callable[[np.ndarray], np.ndarray] = lambda table: np.ones(len(table), bool),
    ) -> None:
        """`counts` marks the rows of a table that need a partner. A pair of the others adds nothing to the error."""
        self._expected, self._actual, self._columns, self._counts = expected, actual, columns, counts
        limit = columns.tolerance.relative
        self._pairs: dict[int, int] = {}
        if expected.shape == actual.shape and (columns.row_errors(expected, actual) <= limit).all():
            self._pairs = {place: place for place in range(len(expected))}
        free = np.arange(len(self._pairs), len(actual))
        for place in range(len(self._pairs), len(expected)):
            errors = columns.row_errors(expected[place], actual[free])
            if len(free) and errors.min() <= limit:
                self._pairs[place] = free[errors.argmin()]
                free = np.delete(free, errors.argmin())
        self._unpaired_expected = [place for place in range(len(expected)) if place not in self._pairs]
        self._unpaired_actual: list[int] = free.tolist()
        mine, theirs = counts(expected), counts(actual)
        self._pairs = {place: other for place, other in self._pairs.items() if mine[place] or theirs[other]}
        self._lost = [place for place in self._unpaired_expected if mine[place]]
        self._gained = [place for place in self._unpaired_actual if theirs[place]]
        self._open = self._lost, self._gained
        self._growths = {0}

    def excuse(self, alternative: np.ndarray) -> None:
        """`alternative` is as right as the expected table. So a row that it too loses or gains is a near-tie."""

        def growth(row: np.ndarray) -> int:
            return self._columns.count_alike(row, alternative) - self._columns.count_alike(row, self._expected)

        lost, gained = self._open
        self._open = (
            [place for place in lost if growth(self._expected[place]) >= 0],
            [place for place in gained if growth(self._actual[place]) <= 0],
        )
        self._growths.add(int(self._counts(alternative).sum() - self._counts(self._expected).sum()))

    @property
    def unexcused(self) -> tuple[list[int], list[int]]:
        """The places of the rows, expected and actual, that have no partner and no excuse.

        Of two tied boxes either may win, but not both and not neither. So the number of rows must be possible too.
        """
        is_possible = min(self._growths) <= len(self._gained) - len(self._lost) <= max(self._growths)
        return self._open if is_possible else (self._lost, self._gained)

    @property
    def excused(self) -> int:
        return len(self._lost) + len(self._gained) - sum(map(len, self.unexcused))

    def errors(self) -> np.ndarray:
        """The largest in each column. A row with no partner is set against the nearest that has none either."""
        expected, actual, columns = self._expected, self._actual, self._columns
        found = columns.errors(expected[list(self._pairs)], actual[list(self._pairs.values())]).max(axis=0, initial=0)
        lost, gained = self.unexcused
        sides = (expected[lost], actual[self._unpaired_actual]), (actual[gained], expected[self._unpaired_expected])
        for rows, others in sides:
            for row in rows:
                errors = columns.errors(row, others)
                found = np.maximum(found, errors[errors.max(axis=1).argmin()] if len(others) else math.inf)
        return np.asarray(found)


def excuse_near_ties(pairings: Sequence[Pairing], alternatives: Iterable[Sequence[np.ndarray]]) -> None:
    """Each alternative has a table for each pairing. They are costly, so none is asked for without need."""
    remaining = iter(alternatives)
    while any(any(each.unexcused) for each in pairings) and (tables := next(remaining, None)) is not None:
        for pairing, table in zip(pairings, tables, strict=False):
            pairing.excuse(table)


def pair_detections(expected: np.ndarray, actual: np.ndarray, tolerance: Tolerance) -> Pairing:
    """Of a DetectionOutput. Faint boxes come and go with every rounding, so only confident ones need a partner."""
    sides = [boxes[np.argsort(-boxes[:, 2], kind="stable")] for boxes in map(detected_boxes, (expected, actual))]
    least = min(_CONFIDENT, max(largest_finite(side[:, 2]) for side in sides))
    corners = [max(1.0, largest_finite(sides[0][:, 3:]))] * 4
    columns = Columns(np.array([0, 0, 1, *corners]), tolerance)
    return Pairing(sides[0], sides[1], columns, lambda boxes: ~(boxes[:, 2] < least))


def detected_boxes(output: np.ndarray) -> np.ndarray:
    """Rows of image, label, score and four corners, up to the row that marks the end."""
    rows = output.reshape(-1, 7)
    ends = np.flatnonzero(rows[:, 0] < 0)
    return rows[: ends[0]] if len(ends) else rows
