"""Sizes that change from call to call, in a program that is laid out once for their capacities."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import numpy as np


class Worksheet:
    """All the arithmetic that a program does on its sizes, each sum once, in an order in which it can be done."""

    def __init__(self, capacities: Sequence[int]) -> None:
        self._known: dict[Hashable, Lazy] = {}
        self._sums: list[tuple[Callable[..., Any], Sequence[Any]]] = []
        self.symbols = [Lazy(self, index, capacity) for index, capacity in enumerate(capacities)]

    def apply(self, function: Callable[..., Any], *operands: Any) -> Lazy:
        key = function, *(each.tobytes() if isinstance(each, np.ndarray) else each for each in operands)
        if key not in self._known:
            capacity = function(*(each.capacity if isinstance(each, Lazy) else each for each in operands))
            self._known[key] = Lazy(self, len(self.symbols) + len(self._sums), capacity)
            self._sums.append((function, operands))
        return self._known[key]

    def evaluate(self, sizes: Sequence[int]) -> list[Any]:
        """The value of every `Lazy`, by its index, for these sizes of the symbols."""
        values = list(sizes)
        for function, operands in self._sums:
            values.append(function(*[values[each.index] if type(each) is Lazy else each for each in operands]))
        return values


def _both_ways(function: Callable[[Any, Any], Any]) -> tuple[Callable[[Lazy, Any], Lazy], Callable[[Lazy, Any], Lazy]]:
    return lambda a, b: a.sheet.apply(function, a, b), lambda b, a: b.sheet.apply(function, a, b)


class Lazy:
    """A number, or an array with one for each task, that is worked out anew for each call."""

    __array_ufunc__ = None  # so that arithmetic with an array comes here

    def __init__(self, sheet: Worksheet, index: int, capacity: Any) -> None:
        self.sheet, self.index = sheet, index
        self.capacity = capacity
        """Its value when every symbol is at its capacity."""

    __add__, __radd__ = _both_ways(operator.add)
    __sub__, __rsub__ = _both_ways(operator.sub)
    __mul__, __rmul__ = _both_ways(operator.mul)
    __floordiv__, __rfloordiv__ = _both_ways(operator.floordiv)
    __gt__, __lt__ = _both_ways(operator.gt)

    def __neg__(self) -> Lazy:
        return 0 - self


class Size(int):
    """The capacity of an axis, of which a call uses only the first `used` places.

    Arithmetic on it gives a plain int, which is right for strides and for room. A tile op whose shape has lost the
    mark computes the whole capacity, which wastes time but changes no result.
    """

    used: Lazy

    def __new__(cls, used: Lazy) -> Size:
        size = super().__new__(cls, used.capacity)
        size.used = used
        return size


def current(size: int) -> Lazy | int:
    return size.used if isinstance(size, Size) else size


def is_elastic(shape: Sequence[int]) -> bool:
    return Size in map(type, shape)


def corner_index(shape: Iterable[int]) -> tuple[Any, ...]:
    return (*map(slice, shape), ...)


def corner(block: np.ndarray, shape: Iterable[int]) -> np.ndarray:
    """The part of a tensor at its capacity that holds one of this shape."""
    return block[corner_index(shape)]
