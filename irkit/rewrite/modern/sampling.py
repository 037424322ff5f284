"""Reading a map between its pixels, as weighted look-ups in a table with a row for each pixel."""

from collections.abc import Sequence
from functools import reduce
from itertools import product

import numpy as np

from irkit.ir.element_types import EXACT_HALF_INTEGERS
from irkit.ir.model import Ref
from irkit.ops.definitions.sampling import GridSample
from irkit.rewrite.patch import Patch, only_if
from irkit.rewrite.table import equivalent

Tap = tuple[Ref, Ref | None]
"""Whole-numbered places along one axis, and their weights unless all are 1."""

_CUBIC_WEIGHTS = {-1: (-0.75, 1.5, -0.75, 0), 0: (1.25, -2.25, 0, 1), 1: (-1.25, 1.5, 0.75, 0), 2: (0.75, -0.75, 0, 0)}
"""For each tap, by its offset: the kernel of Keys with a = -0.75, as a polynomial in the place's fraction."""
_REACH = 3
"""No tap of a place that is this far outside the map lies in it."""


@equivalent("GridSample")
def grid_sample(g: Patch, op: GridSample, x: Ref, grid: Ref) -> Ref:
    """The index of a pixel is put together in integers, since it outgrows FP16 long before a row or a column does."""
    batch, channels, height, width = g.static_shape(x)
    _, rows, columns, _ = g.static_shape(grid)
    only_if(max(height, width) <= EXACT_HALF_INTEGERS, "its map has more rows or columns than FP16 can count")
    table = g.reshape(g.transpose(x, (0, 2, 3, 1)), (batch, height * width, channels))
    points = g.reshape(g.cast(grid, g.dtype(x)), (batch, rows * columns, 2))
    across = _pixel_taps(g, op, g.slice(points, 2, 0, 1), width)
    down = _pixel_taps(g, op, g.slice(points, 2, 1, 2), height)
    down = [(g.add("Multiply", row, width), weights) for row, weights in down]
    terms = []
    for (row, row_weights), (column, column_weights) in product(down, across):
        values = _rows(g, table, g.add("Add", row, column))
        weights = _product(g, row_weights, column_weights)
        terms.append(g.add("Multiply", values, weights) if weights else values)
    total = reduce(lambda a, b: g.add("Add", a, b), terms)
    return g.reshape(g.transpose(total, (0, 2, 1)), (batch, channels, rows, columns))


def _rows(g: Patch, table: Ref, indices: Ref) -> Ref:
    """No constant may tell the items of a batch apart, because Myriad's compiler can run them one by one."""
    batch, points, _ = g.shape(indices)
    if batch > 1:
        return g.add("GatherND", table, indices, opset=5, batch_dims=1)
    return g.add("Gather", table, g.reshape(indices, (points,)), g.const(1))  # every release has this one


def _pixel_taps(g: Patch, op: GridSample, unit: Ref, size: int) -> list[Tap]:
    """From places between -1 and 1 to integers inside the map. All are [batch, point, 1]."""
    places = g.affine(unit, (size - op.align_corners) / 2, (size - 1) / 2)
    if op.padding_mode != "reflection":
        places = g.add("Clamp", places, min=-_REACH, max=size - 1 + _REACH)
    taps = []
    for tap, weights in _taps(g, op.mode, places):
        if op.padding_mode == "reflection":
            inside = _reflected(g, tap, size, op.align_corners)
        else:
            inside = g.add("Clamp", tap, min=0, max=size - 1)
        kept = g.cast(g.add("Equal", tap, inside), g.dtype(tap)) if op.padding_mode == "zeros" else None
        taps.append((g.cast(inside, np.int32), _product(g, weights, kept)))
    return taps


def _taps(g: Patch, mode: str, places: Ref) -> list[Tap]:
    if mode == "nearest":
        return [(g.add("Round", places, mode="half_to_even"), None)]
    low = g.add("Floor", places)
    fraction = g.add("Subtract", places, low)
    if mode == "bilinear":
        return [(low, g.affine(fraction, -1, 1)), (g.add("Add", low, 1), fraction)]
    return [(g.add("Add", low, offset), _polynomial(g, fraction, each)) for offset, each in _CUBIC_WEIGHTS.items()]


def _reflected(g: Patch, places: Ref, size: int, align_corners: bool) -> Ref:
    edge_repeats = 0 if align_corners else 1
    period = max(2 * (size - 1 + edge_repeats), 1)
    places = g.add("FloorMod", places, period)
    return g.add("Minimum", places, g.affine(places, -1, period - edge_repeats))


def _polynomial(g: Patch, x: Ref, coefficients: Sequence[float]) -> Ref:
    """The highest power comes first."""
    total = g.affine(x, *coefficients[:2])
    for each in coefficients[2:]:
        total = g.affine(total, x, each)
    return total


def _product(g: Patch, a: Ref | None, b: Ref | None) -> Ref | None:
    return g.add("Multiply", a, b) if a and b else a or b
