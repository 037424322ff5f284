"""Bilinear samples of a map, at places that come with the data."""

from typing import Any

import numpy as np

from irkit.kernels.records import Sample
from irkit.kernels.source.building import inline
from irkit.kernels.source.functions import affine
from irkit.kernels.source.llvm import LANES, load, opaque, place, step, store

_ONE, _ZERO, _HALF, _NAN = np.float32(1), np.float32(0), np.float32(0.5), np.float32(np.nan)


@inline
def _taps(call: Sample, unit: Any, size: int) -> tuple[int, int, Any, Any]:
    """The pixels on either side of a place, and their weights. The nearest stands in for one outside, at weight 0."""
    length, last = np.float32(size), np.float32(size - 1)
    at = (unit + _ONE) * _HALF * last if call.aligns_corners else ((unit + _ONE) * length - _ONE) * _HALF
    if call.repeats_border:
        if abs(at) == np.inf:  # it has no fraction, so the definition's weights are NaN
            return 0, 0, _NAN, _NAN
        at = _ZERO if at < 0 else last if at > last else at
    if not -1 < at < length:  # or NaN
        return 0, 0, _ZERO, _ZERO
    low = int(at) if at >= 0 else -1
    share = at - np.float32(low)
    return max(low, 0), min(low + 1, size - 1), _ONE - share if low >= 0 else _ZERO, share if at < last else _ZERO


def sample(call: Sample) -> None:
    for image in range(call.outer):
        for row in range(call.middle):
            for column in range(call.inner):
                point, y = call.grid + place(call.grid, image, row, column), call.y + place(call.y, image, row, column)
                left, right, left_share, right_share = _taps(call, point[0], call.width)
                top, bottom, top_share, bottom_share = _taps(call, point[step(call.grid, 3)], call.height)
                upper, lower = call.x + place(call.x, image, top), call.x + place(call.x, image, bottom)
                left, right, at = left * step(call.x, 2), right * step(call.x, 2), 0
                while at < call.channels:
                    total = load(upper, left + at) * (top_share * left_share)
                    total = affine(load(upper, right + at), top_share * right_share, total)
                    total = affine(load(lower, left + at), bottom_share * left_share, total)
                    total = affine(load(lower, right + at), bottom_share * right_share, total)
                    store(y, at, total, call.channels - at)
                    at = opaque(at + LANES)
