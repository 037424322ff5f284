"""A layer's attributes: text as the file has it, with typed readers."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable
from functools import partial
from typing import Any, TypeVar, overload

import numpy as np

from irkit.errors import ModelError, UnsupportedError
from irkit.ir.bounds import parse_range

T = TypeVar("T")
_REQUIRED: Any = object()
_DECIMAL_COMMA = re.compile(r"[+-]?\d+,\d+([eE][+-]?\d+)?")
_TRUTH = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}


def parse_integer(text: str) -> int:
    try:
        value = int(text)
    except ValueError:
        if not float(text).is_integer():  # some converters write "3.0"
            raise
        value = int(float(text))
    if not -(2**63) <= value < 2**64:
        raise ValueError(text)
    return value


def parse_size(text: str) -> int | None:
    """One dimension: -1 if it is open or a range, and None if it is no size."""
    try:
        size = parse_integer(text)
    except ValueError:
        return bounds.size if (bounds := parse_range(text)) else -1 if ".." in text else None
    return size if -1 <= size < 2**63 else None


def _parse_number(text: str) -> float:
    # One number is expected, so a comma can only be a locale's decimal point.
    return float(text.replace(",", ".") if _DECIMAL_COMMA.fullmatch(text) else text)


def _items(text: str) -> list[str]:
    return [item for item in re.split(r"[,\s]+", text.strip("[]() ")) if item]


def _parse_numbers(text: str, counts: Collection[int]) -> list[float]:
    """A comma is a locale's decimal point only where it cannot be the separator."""
    items = _items(text)
    pairs = [",".join(pair) for pair in zip(items[::2], items[1::2], strict=False)]
    if ";" in text or (len(text.split()) > 1 and all(map(_DECIMAL_COMMA.fullmatch, text.split()))):
        items = text.replace(";", " ").split()
    elif len(items) not in counts and len(items) / 2 in counts and all(map(_DECIMAL_COMMA.fullmatch, pairs)):
        items = pairs
    return [_parse_number(item) for item in items]


def parse_names(text: str) -> tuple[str, ...]:
    """A list of tensor names, in which a name's own commas are escaped."""
    return tuple(name.replace("\\,", ",") for name in re.split(r"(?<!\\),", text) if name)


def names_text(names: Iterable[str]) -> str:
    return ",".join(name.replace(",", "\\,") for name in names)


def attribute_text(value: object) -> str:
    """A Python value as IR writes it."""
    if isinstance(value, (bool, np.bool_)):
        return "true" if value else "false"
    if isinstance(value, (list, tuple, np.ndarray)):
        return ",".join(attribute_text(item) for item in value)
    return str(value)


class Attributes(dict[str, str]):
    """Each reader raises a ModelError for bad text, or for an absent attribute that has no default."""

    @classmethod
    def of(cls, **values: object) -> Attributes:
        return cls({name: attribute_text(value) for name, value in values.items() if value is not None})

    def copy(self) -> Attributes:
        return Attributes(self)

    def _read(self, name: str, default: Any, parse: Callable[[str], T], expected: str, *, empty: bool = False) -> T:
        text = self.get(name)
        if text is None or not (empty or text.strip()):
            if default is _REQUIRED:
                raise ModelError(f"The attribute {name!r} is missing.")
            return default
        try:
            return parse(text.strip())
        except (ValueError, KeyError):
            raise ModelError(f"The attribute {name}={text[:80]!r} is not {expected}.") from None

    @overload
    def integer(self, name: str, default: int = ...) -> int: ...
    @overload
    def integer(self, name: str, default: None) -> int | None: ...
    def integer(self, name: str, default: int | None = _REQUIRED) -> int | None:
        return self._read(name, default, parse_integer, "a whole number")

    @overload
    def number(self, name: str, default: float = ...) -> float: ...
    @overload
    def number(self, name: str, default: None) -> float | None: ...
    def number(self, name: str, default: float | None = _REQUIRED) -> float | None:
        return self._read(name, default, _parse_number, "a number")

    def flag(self, name: str, default: bool = _REQUIRED) -> bool:
        return self._read(name, default, lambda text: _TRUTH[text.lower()], "true or false")

    def text(self, name: str, default: str = _REQUIRED) -> str:
        return self._read(name, default, str, "text")

    def _list(self, name: str, default: Iterable[T], parse: Callable[[str], T], expected: str) -> tuple[T, ...]:
        return tuple(self._read(name, default, lambda text: [parse(i) for i in _items(text)], expected, empty=True))

    def integers(self, name: str, default: Iterable[int] = _REQUIRED) -> tuple[int, ...]:
        return self._list(name, default, parse_integer, "a list of whole numbers")

    def numbers(
        self, name: str, default: Iterable[float] = _REQUIRED, *, counts: Collection[int] = ()
    ) -> tuple[float, ...]:
        """`counts` gives the lengths that the list can have. That tells `0,1,0,2` as two numbers from four."""
        parse = partial(_parse_numbers, counts=counts)
        return tuple(self._read(name, default, parse, "a list of numbers", empty=True))

    def words(self, name: str, default: Iterable[str] = _REQUIRED) -> tuple[str, ...]:
        return self._list(name, default, str.lower, "a list of words")

    def choice(self, name: str, allowed: Iterable[str], default: str = _REQUIRED) -> str:
        """One of `allowed`, matched without regard to case. Any other value is refused by name."""
        options = {option.lower(): option for option in allowed}
        text = self.text(name, default)
        if text.lower() not in options:
            known = ", ".join(options.values())
            raise UnsupportedError(f"The attribute {name}={text[:80]!r} is not implemented. irkit knows: {known}.")
        return options[text.lower()]
