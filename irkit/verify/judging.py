"""The one comparison of outputs, for the proof of every edit and for `irkit compare`."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from irkit.ir.model import Layer, Model, Ref, Shape
from irkit.verify.differences import Difference, difference, largest_finite, whole_numbers, worst
from irkit.verify.quantities import Quantity, find_quantities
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
from irkit.verify.tolerances import NOISY, Tolerance

_MOST_ROWS = 10_000  # pairing takes the square of this
_NOISE_MARGIN = 4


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
        """One for each output. One that fails is judged again if the model's own FP32 noise is near the tolerance."""
        found, most = self._differences(outputs), NOISY.get(self._tolerance.relative)
        if most is None or self._inputs is None:
            return found
        close = [
            output
            for output, each in zip(outputs, found, strict=True)
            if not each.ok and each.kind != "labels" and (each.kind != "tensor" or each.error <= most)
        ]
        allowed = min(_NOISE_MARGIN * self._allowing(most)._noise(close), most) if close else 0
        if allowed <= self._tolerance.relative:
            return found
        again = self._allowing(allowed)._differences(outputs)
        return [new if output in close else old for output, old, new in zip(outputs, found, again, strict=True)]

    def _allowing(self, relative: float) -> "Judge":
        return Judge(self._structure.model, replace(self._tolerance, relative=relative), self._inputs)

    def _noise(self, outputs: Sequence[Output]) -> float:
        """How far rounding alone moves these outputs. A sigmoid of large sums, for one, magnifies it."""
        from irkit.verify.shaking import rounded_otherwise

        runs = rounded_otherwise(self._structure.model, [output.ref for output in outputs], self._inputs)
        moved = [Output(output.name, output.ref, *values) for output, *values in zip(outputs, *runs, strict=True)]
        return max((each.error for each in self._differences(moved) if each.ok), default=0.0)

    def _differences(self, outputs: Sequence[Output]) -> list[Difference]:
        """Outputs that share an order are paired as one table."""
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
        name, expected, actual = output.name, output.expected, output.actual
        kind = self._structure.kind(output.ref, expected, actual)
        found = [difference(name, kind, expected, actual, self._tolerance)]
        if kind == "tensor" and 0 < found[0].error < math.inf:
            found += [
                difference(name, "labels", each.of(expected), each.of(actual), self._tolerance)
                if each.is_labels
                else difference(name, "tensor", each.of(expected), each.of(actual), self._tolerance, each.size)
                for each in self._quantities(output.ref, expected, actual)
            ]
        return worst(found)

    def _quantities(self, ref: Ref, expected: np.ndarray, actual: np.ndarray) -> list[Quantity]:
        return find_quantities(expected, actual, self._structure.joins(ref))

    def _as_detections(self, output: Output) -> Difference:
        pairing = pair_detections(output.expected, output.actual, self._tolerance)
        excuse_near_ties([pairing], ([detected_boxes(each)] for [each] in self._alternatives([output])))
        error, size = float(pairing.errors().max()), largest_finite(output.expected)
        return Difference(output.name, "detections", error, self._tolerance.relative, size)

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
        for output, own in zip(group, np.split(errors, np.cumsum([len(each) for each in sizes])), strict=False):
            error, size = float(own.max(initial=0)), largest_finite(output.expected)
            yield output, Difference(output.name, "rows", error, self._tolerance.relative, size)

    def _column_sizes(self, output: Output, layout: RowLayout) -> np.ndarray:
        """The size of the quantity in each column of an output's rows, or 0 for labels."""
        expected, actual = output.expected, output.actual
        width = layout.tables(expected).shape[2]
        is_class = width == 1 and whole_numbers(expected) and whole_numbers(actual)
        if is_class or self._structure.kind(output.ref, expected, actual) == "labels":
            return np.zeros(width)
        known = expected if expected.size else actual
        sizes = np.full(known.shape, largest_finite(known) or 1.0)
        for quantity in self._quantities(output.ref, known, actual if actual.shape == known.shape else known):
            size = 0 if quantity.is_labels else quantity.size
            sizes.reshape(quantity.view)[:, quantity.places] = np.minimum(quantity.of(sizes), size)
        return np.asarray(layout.tables(sizes).max(axis=(0, 1), initial=0))

    def _alternatives(self, outputs: Sequence[Output]) -> Iterator[list[np.ndarray]]:
        from irkit.verify.shaking import ranked_otherwise  # an edit that verifies nothing needs no runtime

        if self._inputs is not None and 0 < self._tolerance.relative < 1:
            refs = [output.ref for output in outputs]
            yield from ranked_otherwise(self._structure.model, refs, self._inputs, self._tolerance.relative)
