"""Plots as the data that the page draws."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple


class Point(NamedTuple):
    x: float
    y: float
    layer: str | None = None
    weight: float = 0.0
    """From 0 to 1: a heavier dot is larger."""


@dataclass(frozen=True)
class Series:
    label: str
    style: Literal["line", "guide", "dots", "warm-dots", "error-dots"]
    points: Sequence[Point]


@dataclass(frozen=True)
class Axis:
    label: str
    logarithmic: bool = True


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    x: Axis
    y: Axis
    series: Sequence[Series]
    """A point that an axis cannot hold, such as zero on a logarithmic one, is left out."""
