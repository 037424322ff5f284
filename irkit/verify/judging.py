"""The one comparison of outputs, for the proof of every edit and for `irkit compare`."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from irkit.ir.model import Layer, Model, Ref, Shape
from irkit.verify.differences import Difference, difference, largest_finite, whole_numbers, worst
from irkit.verify.quantities import find_quantities
from irkit.verify.rows import (
    Columns,
    Pairing,
    RowLayout,
    detected_boxes,
    excuse_near_ties,
    pair_detections,
    side_by_side,
)
from irkit.verify.structure import Structure
from irkit.verify.tolerances import Tolerance

_MOST_ROWS = 10_000  # pairing takes the square of this
_NOISE_MARGIN = 4
"""The noise is measured on one trial, and the two runs that are compared each have their own."""


@dataclass(frozen=True, eq=False)
class Output:
    name: str
    ref: Ref
    """The tensor in the judge's model."""
    expected: np.ndarray
    actual: np.ndarray


class Judge:
    def __init__(self, model: Model, tolerance: Tolerance, inputs: object = None) -> None:
        """`model` is the one that gave the expected values, on `inputs`. Without those, nothing is excused."""
        self._structure, self._tolerance, self._inputs = Structure(model), tolerance, inputs

    def differences(self, outputs: Sequence[Output]) -> list[Difference]:
        """One for each output. Those that share an order are paired as one table."""
        found: dict[Output, Difference] = {}
        groups: defaultdict[tuple[Layer, Shape], dict[Output, RowLayout]] = defaultdict(dict)
        for output in outputs:
            if self._structure.holds_detections(output.ref) and output.expected.shape == output.actual.shape:
                found[output] = self._as_detections(output)
            elif order := self._structure.row_layout(output.ref, output.expected.shape):
                layer, layout = order
                if layout.without_rows(output.expected.shape) == layout.without_rows(output.actual.shape):
                    groups[layer, layout.tables(output.expected).shape[:2]][output] = layout
        for group in groups.values():
            found.update(self._as_rows(group))
        return [found.get(output) or self._in_place(output) for output in outputs]

    def _in_place(self, output: Output) -> Difference:
        """The worst of the whole and its quantities. Each may stretch by its own noise, and by no other's."""
        name, sides = output.name, (output.expected, output.actual)
        kind = self._structure.kind(output.ref, *sides)
        whole = difference(name, kind, *sides, self._tolerance)
        if kind != "tensor" or not 0 < whole.error < math.inf:
            return whole
        quantities = find_quantities(*sides, self._structure.joins(output.ref))

        def by_part(expected: np.ndarray, actual: np.ndarray) -> Iterator[Difference]:
            yield difference(name, kind, expected, actual, self._tolerance, whole.size)
            for each in quantities:
                yield difference(name, each.kind, each.of(expected), each.of(actual), self._tolerance, each.size)

        found = list(by_part(*sides))
        failed = [each for each in found if not each.ok]
        may_be_noise = all(each.kind == "tensor" and each.error <= self._tolerance.stretched for each in failed)
        if failed and may_be_noise and self._inputs is not None:
            from irkit.verify.shaking import rounded_otherwise

            noises = by_part(*rounded_otherwise(self._structure.model, output.ref, self._inputs))
            found = [self._stretched(each, noise.error) for each, noise in zip(found, noises, strict=True)]
        return worst(found)

    def _stretched(self, found: Difference, noise: float) -> Difference:
        allowed = min(_NOISE_MARGIN * noise, self._tolerance.stretched)
        if found.ok or allowed <= found.tolerance or noise == math.inf:
            return found
        return replace(found, tolerance=allowed, noise=noise)

    def _as_detections(self, output: Output) -> Difference:
        pairing = pair_detections(output.expected, output.actual, self._tolerance)
        excuse_near_ties([pairing], ([detected_boxes(each)] for [each] in self._alternatives([output])))
        error, size = float(pairing.errors().max()), largest_finite(output.expected)
        return Difference(output.name, "detections", error, self._tolerance.relative, size, near_ties=pairing.excused)

    def _as_rows(self, group: Mapping[Output, RowLayout]) -> Iterator[tuple[Output, Difference]]:
        """Nothing for rows of one number: sorted scores stay in place, and of bare indices the order is the result."""
        expected = side_by_side(group.values(), (output.expected for output in group))
        actual = side_by_side(group.values(), (output.actual for output in group))
        if expected is None or actual is None or expected.shape[2] < 2 or expected.shape[1] > _MOST_ROWS:
            return
        sizes = [self._column_sizes(output, layout) for output, layout in group.items()]
        columns = Columns(np.concatenate(sizes), self._tolerance)
        changed = [item for item in range(len(expected)) if not np.array_equal(expected[item], actual[item])]
        pairings = [Pairing(expected[item], actual[item], columns) for item in changed]
        tables = (side_by_side(group.values(), each) for each in self._alternatives(list(group)))
        excuse_near_ties(pairings, (list(each[changed]) for each in tables if each is not None))
        errors = np.max([np.zeros(len(columns.sizes)), *(pairing.errors() for pairing in pairings)], axis=0)
        excused = sum(pairing.excused for pairing in pairings)
        for output, own in zip(group, np.split(errors, np.cumsum([len(each) for each in sizes])), strict=False):
            error, size = float(own.max(initial=0)), largest_finite(output.expected)
            yield output, Difference(output.name, "rows", error, self._tolerance.relative, size, near_ties=excused)

    def _column_sizes(self, output: Output, layout: RowLayout) -> np.ndarray:
        """The size of the quantity in each column of an output's rows, or 0 for labels."""
        expected, actual = output.expected, output.actual
        width = layout.tables(expected).shape[2]
        is_class = width == 1 and whole_numbers(expected) and whole_numbers(actual)
        if is_class or self._structure.kind(output.ref, expected, actual) == "labels":
            return np.zeros(width)
        known = expected if expected.size else actual
        sizes = np.full(known.shape, largest_finite(known) or 1.0)
        other = actual if actual.shape == known.shape else known
        for quantity in find_quantities(known, other, self._structure.joins(output.ref)):
            size = 0 if quantity.kind == "labels" else quantity.size
            sizes.reshape(quantity.view)[:, quantity.places] = np.minimum(quantity.of(sizes), size)
        return np.asarray(layout.tables(sizes).max(axis=(0, 1), initial=0))

    def _alternatives(self, outputs: Sequence[Output]) -> Iterator[list[np.ndarray]]:
        from irkit.verify.shaking import ranked_otherwise  # an edit that verifies nothing needs no runtime

        if self._inputs is not None and 0 < self._tolerance.relative < 1:
            refs = [output.ref for output in outputs]
            yield from ranked_otherwise(self._structure.model, refs, self._inputs, self._tolerance.relative)
