"""The commonest depthwise convolution: three rows of three taps, and at most a clamp after it.

With so few products, finding the pixels and fetching the weights would take as long as the sums. So the nine weights
of one vector of channels stay in registers, while the filter walks along a row.
"""

from typing import Any

from irkit.kernels.records import NineTaps
from irkit.kernels.source.building import inline
from irkit.kernels.source.functions import affine, clamp
from irkit.kernels.source.llvm import LANES, load, opaque, place, repeat, step, store

_WALK = 32
"""The pixels that each vector of channels meets in turn, so that the next one finds their cache lines still there."""


@inline
def _three(w: Any) -> Any:
    return load(w, 0), load(w, LANES), load(w, 2 * LANES)


@inline
def _with_row(total: Any, x: Any, gap: int, weights: Any) -> Any:
    total = affine(load(x, 0), weights[0], total)
    total = affine(load(x, gap), weights[1], total)
    return affine(load(x, 2 * gap), weights[2], total)


@inline
def _walk(call: NineTaps, x: Any, y: Any, channel: int, pixels: int, lanes: int) -> None:
    w, bias = call.w + 9 * channel, load(call.bias, channel)
    upper, middle, lower = _three(w), _three(w + 3 * LANES), _three(w + 6 * LANES)
    low, high, gap, row_gap = repeat(call.low, 1), repeat(call.high, 1), call.gap, call.row_gap
    while pixels:
        total = _with_row(bias, x, gap, upper)
        total = _with_row(total, opaque(x + row_gap), gap, middle)
        total = _with_row(total, opaque(x + 2 * row_gap), gap, lower)
        store(y, 0, clamp(total, low, high), lanes)
        x, y, pixels = opaque(x + step(call.x, 2)), opaque(y + step(call.y, 2)), opaque(pixels - 1)


def convolve(call: NineTaps) -> None:
    whole = call.channels // LANES * LANES
    for a in range(call.outer):
        for b in range(call.middle):
            for c in range(0, call.inner, _WALK):
                x, y = call.x + place(call.x, a, b, c), call.y + place(call.y, a, b, c)
                pixels = min(_WALK, call.inner - c)
                for channel in range(0, whole, LANES):
                    _walk(call, x + channel, y + channel, channel, pixels, LANES)
                if whole < call.channels:
                    _walk(call, x + whole, y + whole, whole, pixels, call.channels - whole)
