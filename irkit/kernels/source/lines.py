"""Ops that look at a whole line of values: softmax, normalisation, argmax and reductions.

Each is written once, for two cases. A contiguous line fills the lanes itself, so its lanes are combined at the end.
Otherwise each lane holds a line of its own. `count` is the line's length in the first case, and the lanes in use in
the second.
"""

import math
from collections.abc import Callable
from typing import Any

from irkit.kernels.records import Line
from irkit.kernels.source.building import inline
from irkit.kernels.source.functions import (
    at_least,
    exp,
    first_lanes,
    lane_maximum,
    lane_sum,
    maximum,
    sqrt,
    where_greater,
)
from irkit.kernels.source.llvm import LANES, load, place, repeat, step, store

_LOWEST = -math.inf


def line_kernel(variant: tuple[str, bool]) -> Callable[[Line], None]:
    name, contiguous = variant

    @inline
    def vectors(call: Line) -> int:
        return (call.run + LANES - 1) // LANES if contiguous else call.inner

    @inline
    def at(grid: Any, i: int) -> int:
        return i * LANES if contiguous else i * step(grid, 2)

    @inline
    def valid(value: Any, i: int, count: int, filler: float) -> Any:
        return first_lanes(value, count - i * LANES, filler) if contiguous else value

    @inline
    def put(y: Any, i: int, value: Any, count: int) -> None:
        store(y, at(y, i), value, count - i * LANES if contiguous else count)

    @inline
    def largest(call: Line, x: Any, count: int) -> Any:
        best = repeat(_LOWEST, 1)
        for i in range(vectors(call)):
            best = maximum(best, valid(load(x, at(x, i)), i, count, _LOWEST))
        return lane_maximum(best) if contiguous else best

    @inline
    def total(call: Line, x: Any, count: int) -> Any:
        """Summed in blocks, or a long line would lose its small terms."""
        whole, part = repeat(0, 1), repeat(0, 1)
        for i in range(vectors(call)):
            part = part + valid(load(x, at(x, i)), i, count, 0)
            if i & 127 == 127:
                whole, part = whole + part, repeat(0, 1)
        return lane_sum(whole + part) if contiguous else whole + part

    @inline
    def softmax(call: Line, x: Any, y: Any, count: int) -> None:
        """The largest value counts as at least `first`, and the sum as at least `second`."""
        top = at_least(largest(call, x, count), call.first)
        for i in range(vectors(call)):
            put(y, i, exp(load(x, at(x, i)) - top), count)
        scale = repeat(1, 1) / at_least(total(call, y, count), call.second)
        for i in range(vectors(call)):
            put(y, i, load(y, at(y, i)) * scale, count)

    @inline
    def normalise(call: Line, x: Any, y: Any, count: int) -> None:
        """(x - mean) / (sqrt(variance + first) + second)."""
        length = call.run if contiguous else call.inner
        mean = total(call, x, count) / length
        for i in range(vectors(call)):
            centred = load(x, at(x, i)) - mean
            put(y, i, centred * centred, count)
        scale = repeat(1, 1) / (sqrt(total(call, y, count) / length + call.first) + call.second)
        for i in range(vectors(call)):
            put(y, i, (load(x, at(x, i)) - mean) * scale, count)

    @inline
    def argmax(call: Line, x: Any, y: Any, count: int) -> None:
        """The index of the largest value, as a float. The lowest index wins a tie. Not for contiguous lines."""
        best, index = load(x, 0), repeat(0, 1)
        for i in range(1, call.inner):
            value = load(x, at(x, i))
            best, index = where_greater(value, best, value, best), where_greater(value, best, i, index)
        store(y, 0, index, count)

    @inline
    def reduce_sum(call: Line, x: Any, y: Any, count: int) -> None:
        store(y, 0, total(call, x, count) * call.first, 1 if contiguous else count)

    @inline
    def reduce_max(call: Line, x: Any, y: Any, count: int) -> None:
        store(y, 0, largest(call, x, count), 1 if contiguous else count)

    operation = {"softmax": softmax, "normalise": normalise, "argmax": argmax, "sum": reduce_sum, "max": reduce_max}[
        name
    ]

    def kernel(call: Line) -> None:
        for a in range(call.outer):
            for b in range(call.middle):
                for c in range(call.inner if contiguous else (call.run + LANES - 1) // LANES):
                    x = call.x + (place(call.x, a, b, c) if contiguous else place(call.x, a, b) + c * LANES)
                    y = call.y + (place(call.y, a, b, c) if contiguous else place(call.y, a, b) + c * LANES)
                    operation(call, x, y, call.run if contiguous else call.run - c * LANES)

    return kernel
