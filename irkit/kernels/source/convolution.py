"""Direct convolution and matrix products, on tiles of pixels by output channels that stay in registers."""

from collections.abc import Callable
from typing import Any

from irkit.kernels.processor import processor
from irkit.kernels.records import MOST_BLOCK, SATURATING_SUMS, Convolve, Depthwise, Saturate
from irkit.kernels.source.building import inline
from irkit.kernels.source.finishing import finish
from irkit.kernels.source.functions import affine
from irkit.kernels.source.llvm import (
    LANES,
    accumulate,
    load,
    local_integers,
    place,
    prefetch,
    repeat,
    spaced,
    step,
    store,
    take,
)

_LINE = 16
"""Floats in a cache line."""
_TALLEST = 8
_COLUMN = MOST_BLOCK + _TALLEST
_Y, _RESIDUAL, _TABLE = _COLUMN, 2 * _COLUMN, 3 * _COLUMN


@inline
def _locate(call: Convolve | Depthwise, table: Any, first: int, count: int) -> None:
    """Lists where `count` pixels lie in x, y and the residual. The last repeats, to fill a tile that overhangs."""
    row = first // call.inner
    column = first - row * call.inner
    image = row // call.middle
    row -= image * call.middle
    done = 0
    while done < count:
        x, y = place(call.x, image, row, column), place(call.y, image, row, column)
        residual = place(call.residual, image, row, column)
        end = min(done + call.inner - column, count)
        while done < end:
            table[done], table[_Y + done], table[_RESIDUAL + done] = x, y, residual
            x, y, residual = x + step(call.x, 2), y + step(call.y, 2), residual + step(call.residual, 2)
            done += 1
        column, row = 0, row + 1
        if row == call.middle:
            row, image = 0, image + 1
    for spare in range(_TALLEST - 1):
        entry = table + (count + spare)
        entry[0], entry[_Y], entry[_RESIDUAL] = table[count - 1], table[_Y + count - 1], table[_RESIDUAL + count - 1]


def _tile(rows: int, vectors: int) -> Any:
    width = vectors * LANES
    lines = -(-width // _LINE)

    @inline
    def tile(call: Convolve, table: Any, group: int, channel: int, w: Any, ahead: int) -> None:
        constants = group * call.bias_group + channel
        sums = repeat(load(call.bias, constants, vectors), rows)
        places, coming, tap = take(table, rows), w + ahead, 0
        while tap < call.tap_count:
            x = call.x + (group * step(call.x, 3) + call.taps[tap])
            left = call.depth
            while left >= 4:
                for line in range(lines):
                    prefetch(coming, line * _LINE)
                sums = accumulate(sums, x, places, load(w, 0, vectors))
                sums = accumulate(sums, x + 1, places, load(w, width, vectors))
                sums = accumulate(sums, x + 2, places, load(w, 2 * width, vectors))
                sums = accumulate(sums, x + 3, places, load(w, 3 * width, vectors))
                x, w, coming, left = x + 4, w + 4 * width, coming + width, left - 4
            while left:
                sums = accumulate(sums, x, places, load(w, 0, vectors))
                x, w, left = x + 1, w + width, left - 1
            tap += 1
        residual = call.residual + (group * step(call.residual, 3) + channel)
        sums = finish(call, sums, constants, residual, table + _RESIDUAL, rows, vectors)
        store(call.y + (group * step(call.y, 3) + channel), take(table + _Y, rows), sums, call.channels - channel)

    return tile


def convolve(vectors: int) -> Callable[[Convolve], None]:
    width = vectors * LANES
    shortest, tallest = processor().tile_heights(vectors)
    varies = shortest < tallest
    short_tile, middle_tile, tall_tile = (_tile(rows, vectors) for rows in (shortest, tallest - 1, tallest))

    def kernel(call: Convolve) -> None:
        table = local_integers(call, _TABLE)
        pixels, first = call.outer * call.middle * call.inner, 0
        panel = call.tap_count * call.depth * width
        while first < pixels:
            count = min(call.block, pixels - first)
            _locate(call, table, first, count)
            for group in range(call.groups):
                w, channel = call.w + group * call.w_group, 0
                while channel < call.channels:
                    done, ahead = 0, panel
                    while done < count:
                        # The last tiles share what is left, so that none is too short to keep the processor busy.
                        left = count - done
                        if varies and (left <= shortest or tallest < left <= 2 * shortest):
                            short_tile(call, table + done, group, channel, w, ahead)
                            done += shortest
                        elif varies and left < 3 * (tallest - 1) and left % tallest:
                            middle_tile(call, table + done, group, channel, w, ahead)
                            done += tallest - 1
                        else:
                            tall_tile(call, table + done, group, channel, w, ahead)
                            done += tallest
                        # Each of the first four tiles fetches a quarter of the next panel.
                        ahead = min(ahead + panel // 4, 2 * panel - panel // 4)
                    w, channel = w + panel, channel + width
            first += count

    return kernel


def depthwise(call: Depthwise) -> None:
    table = local_integers(call, _TABLE)
    pixels, first = call.outer * call.middle * call.inner, 0
    while first < pixels:
        count = min(MOST_BLOCK, pixels - first)
        _locate(call, table, first, count)
        for done in range(0, count, _TALLEST):
            places, w, channel = take(table + done, _TALLEST), call.w, 0
            while channel < call.channels:
                sums, tap = repeat(load(call.bias, channel), _TALLEST), 0
                while tap < call.tap_count:
                    sums = affine(load(call.x + (channel + call.taps[tap]), places), load(w, 0), sums)
                    w, tap = w + LANES, tap + 1
                sums = finish(call, sums, channel, call.residual + channel, table + (_RESIDUAL + done), _TALLEST, 1)
                store(call.y + channel, take(table + (_Y + done), _TALLEST), sums, call.channels - channel)
                channel += LANES
        first += count


def saturate(call: Saturate) -> None:
    places = spaced(SATURATING_SUMS, LANES)
    sums, factor = load(call.y, places), load(call.y, 0)
    for _ in range(call.rounds):
        sums = affine(sums, factor, factor)
    store(call.y, places, sums)
