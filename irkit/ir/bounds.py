"""The sizes that an input may have: `3`, `?`, `16..96`, `..96` or `16..`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

_RANGE = re.compile(r"([0-9]{0,18})\s*\.\.\s*([0-9]{0,18}|-1)")
_USUAL_SIZE = 64


class Dimension(NamedTuple):
    least: int
    most: int | None
    """None if there is no upper bound."""

    @classmethod
    def of(cls, size: int) -> Dimension:
        """-1 is any size."""
        return cls(0, None) if size < 0 else cls(size, size)

    @property
    def size(self) -> int:
        """As a shape has it: -1 unless there is only one."""
        return self.least if self.least == self.most else -1

    def nearest(self, size: int) -> int:
        return max(self.least, size if self.most is None else min(size, self.most))

    def __str__(self) -> str:
        if self.size >= 0:
            return str(self.size)
        return "?" if self == (0, None) else f"{self.least or ''}..{self.most or ''}"


Bounds = tuple[Dimension, ...]


def parse_range(text: str) -> Dimension | None:
    """None for anything but `?` or a range that holds some size."""
    if not (match := _RANGE.fullmatch(".." if text.strip() == "?" else text.strip())):
        return None
    least, most = int(match[1] or 0), None if match[2] in ("", "-1") else int(match[2])
    return Dimension(least, most) if most is None or least <= most else None


def bounds_text(bounds: Iterable[Dimension]) -> str:
    return "[" + ",".join(map(str, bounds)) + "]"


def sizes_of(bounds: Iterable[Dimension]) -> tuple[int, ...]:
    return tuple(each.size for each in bounds)


def allows(bounds: Bounds, shape: Sequence[int]) -> bool:
    return len(bounds) == len(shape) and all(e.nearest(size) == size for e, size in zip(bounds, shape, strict=True))


def example_shape(bounds: Bounds) -> tuple[int, ...]:
    """As near as the bounds allow to a batch of 1, 3 colour channels, and 64 for any other size."""
    usual = {0: 1, 1: 3} if len(bounds) == 4 and bounds[3].size not in (1, 3, 4) else {0: 1}
    return tuple(each.nearest(usual.get(axis, _USUAL_SIZE)) for axis, each in enumerate(bounds))
