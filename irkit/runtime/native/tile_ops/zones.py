"""Padding for integers among which none stands for zero, as when a quantiser's bounds were rounded to FP16.

Each level then lies a fraction of a step beside its integer, and the bias makes up for that once for each tap. Padding
must add nothing, so near the edges the bias differs. A *zone* is a box of outputs that meet padding with the same
taps.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby, product
from typing import NamedTuple

import numpy as np

from irkit.ops.windows import Geometry


class Band(NamedTuple):
    """The outputs of one axis from `start` to `end`, and the taps with which they all meet data."""

    start: int
    end: int
    taps: range


class Zone(NamedTuple):
    bands: Sequence[Band]
    shift: np.ndarray
    """What it adds to each channel's bias."""


def bands_of(geometry: Geometry) -> list[list[Band]]:
    return [list(_bands(*axis)) for axis in zip(*geometry, strict=True)]


def _bands(size: int, kernel: int, stride: int, dilation: int, pad: int, _: int, output: int) -> Iterator[Band]:
    def taps(place: int) -> range:
        first = place * stride - pad
        return range(max(-(first // dilation), 0), min((size - 1 - first) // dilation + 1, kernel))

    for alike, places in groupby(range(output), taps):
        run = list(places)
        yield Band(run[0], run[-1] + 1, alike)


def zones_of(bands: Sequence[Sequence[Band]], terms: np.ndarray) -> list[Zone]:
    """`terms` is [channel, *kernel]: what the bias holds for each tap."""
    kernel_axes = tuple(range(1, terms.ndim))
    total, found = terms.sum(kernel_axes), []
    for own in product(*bands):
        met = terms[np.ix_(range(len(terms)), *(band.taps for band in own))]
        found.append(Zone(own, met.sum(kernel_axes) - total))
    return found
