"""Direct convolution and matrix products, on tiles of pixels by output channels that stay in registers."""

from collections.abc import Callable
from typing import Any, NamedTuple

from irkit.kernels.processor import processor
from irkit.kernels.records import (
    CACHE_LINE,
    DEPTH_GRAIN,
    FLOAT,
    MOST_BLOCK,
    SATURATING_SUMS,
    Convolve,
    ConvolveWords,
    Depthwise,
    Saturate,
    WideningProduct,
)
from irkit.kernels.source.building import inline
from irkit.kernels.source.finishing import finish, finish_floats_or_words, store_floats, store_floats_or_words
from irkit.kernels.source.functions import affine
from irkit.kernels.source.integers import as_real, dot_products, item_products
from irkit.kernels.source.llvm import (
    LANES,
    accumulate,
    count_up,
    load,
    local_integers,
    opaque,
    place,
    prefetch,
    repeat,
    spaced,
    step,
    store,
    take,
)

_LINE = CACHE_LINE // FLOAT.itemsize
"""Floats in a cache line."""
_FETCHES_PER_LINE = 2
"""In each turn, for each line of a panel's row. With fewer, a block of two tiles could not fetch a whole panel."""
_TALLEST = 8
_COLUMN = MOST_BLOCK + _TALLEST
Y_PLACES, RESIDUAL_PLACES, TABLE = _COLUMN, 2 * _COLUMN, 3 * _COLUMN


@inline
def locate(call: Convolve | Depthwise | WideningProduct, table: Any, first: int, count: int) -> None:
    """Lists where `count` pixels lie in x, y and the residual. The last repeats, to fill a tile that overhangs."""
    row = first // call.inner
    image, column = row // call.middle, first - row * call.inner
    row -= image * call.middle
    done = 0
    while done < count:
        end = min(done + call.inner - column, count)
        _list_row(call.x, table, done, end, place(call.x, image, row, column))
        _list_row(call.y, table + Y_PLACES, done, end, place(call.y, image, row, column))
        _list_row(call.residual, table + RESIDUAL_PLACES, done, end, place(call.residual, image, row, column))
        done, column, row = end, 0, row + 1
        if row == call.middle:
            row, image = 0, image + 1
    for start in (0, Y_PLACES, RESIDUAL_PLACES):
        count_up(table + (start + count), table[start + count - 1], 0, _TALLEST)


@inline
def _list_row(grid: Any, table: Any, start: int, end: int, at: int) -> None:
    """What it writes beyond `end` is written over by the next row."""
    while start < end:
        count_up(table + start, at, step(grid, 2), _TALLEST)
        start, at = opaque(start + _TALLEST), at + _TALLEST * step(grid, 2)


def _lines(width: int) -> int:
    """The cache lines that one row of a panel touches."""
    return -(-width // _LINE)


class Arithmetic(NamedTuple):
    """What differs between floats and integers."""

    starts: Any
    accumulate: Any
    as_floats: Any
    finish: Any
    store: Any


_FLOATS_OR_WORDS = finish_floats_or_words, store_floats_or_words


@inline
def _bias(call: Convolve) -> Any:
    return call.bias


@inline
def _unchanged(call: Convolve, sums: Any, channel: int, vectors: int) -> Any:
    return sums


@inline
def _starts(call: ConvolveWords) -> Any:
    return call.starts


@inline
def _scaled(call: ConvolveWords, sums: Any, channel: int, vectors: int) -> Any:
    return sums if call.is_raw else as_real(sums, load(call.scale, channel, vectors), load(call.bias, channel, vectors))


def _tiles(rows: int, vectors: int, arithmetic: Arithmetic) -> Any:
    starts, accumulate, as_floats, finish, store_results = arithmetic
    width = vectors * LANES
    lines = _lines(width)
    fetches = _FETCHES_PER_LINE * lines

    @inline
    def tiles(call: Convolve, table: Any, start: int, end: int, group: int, channel: int, w: Any, gap: int) -> None:
        """One panel of weights meets the pixels from `start` to `end`. A *turn* is `DEPTH_GRAIN` steps in depth.

        Meanwhile the next panel and the next block's inputs are fetched, each at an even pace. `gap` is the distance
        between two fetches of weights.
        """
        constants, taps, tap_count, depth = group * call.bias_group + channel, call.taps, call.tap_count, call.depth
        bias, x = starts(call) + constants, call.x + group * step(call.x, 3)
        y = call.y + (group * step(call.y, 3) + (channel >> call.narrowing))
        residual = call.residual + (group * step(call.residual, 3) + (channel >> call.residual_narrowing))

        # Both fetches go on from where the tiles before `start`, and for x the panels before this one, left off.
        panel_size, w_per_turn, x_per_turn = tap_count * depth * width, fetches * gap, call.x_per_turn
        turns_done = start // rows * (tap_count * depth // DEPTH_GRAIN)
        pixels_done = channel // width * call.block + start
        next_w = w + (panel_size + turns_done * w_per_turn)
        next_x = x + (table[0] + call.x_ahead + pixels_done * call.x_per_pixel)
        while start < end:
            sums, places, weights, tap = repeat(load(bias, 0, vectors), rows), take(table + start, rows), w, 0
            while tap < tap_count and depth == 1:
                sums = accumulate(sums, opaque(x + taps[tap]), places, weights, 1)
                weights, tap = weights + width, opaque(tap + 1)
            while tap < tap_count:
                inputs, left = opaque(x + taps[tap]), depth
                while left:
                    prefetch(next_w, spaced(fetches, gap), 1)
                    prefetch(next_x, 0, 1)
                    sums = accumulate(sums, inputs, places, weights, DEPTH_GRAIN)
                    inputs, weights = opaque(inputs + DEPTH_GRAIN), opaque(weights + DEPTH_GRAIN * width)
                    next_w, next_x = opaque(next_w + w_per_turn), opaque(next_x + x_per_turn)
                    left = opaque(left - DEPTH_GRAIN)
                tap += 1
            sums = as_floats(call, sums, constants, vectors)
            sums = finish(call, sums, constants, residual, table + (RESIDUAL_PLACES + start), rows, vectors)
            store_results(call, y, take(table + (Y_PLACES + start), rows), sums, call.channels - channel)
            start += rows

    return tiles


def convolve(vectors: int) -> Callable[[Convolve], None]:
    return _convolution(vectors, Arithmetic(_bias, accumulate, _unchanged, finish, store_floats))


def convolve_words(variant: tuple[int, int]) -> Callable[[Convolve], None]:
    vectors, per_word = variant
    return _convolution(vectors, Arithmetic(_starts, dot_products(per_word), _scaled, *_FLOATS_OR_WORDS))


def _convolution(vectors: int, arithmetic: Arithmetic) -> Callable[[Convolve], None]:
    width = vectors * LANES
    short, tall = processor().tile_heights(vectors)
    tall_tiles, short_tiles = _tiles(tall, vectors, arithmetic), _tiles(short, vectors, arithmetic)

    @inline
    def both_heights(call: Convolve, table: Any, count: int, group: int, channel: int, w: Any, gap: int) -> None:
        """Up to two short tiles at the end leave at most one row idle."""
        rest = count % tall
        if rest == 0 or rest > short:
            split = count
        elif rest > 2 * short - tall or count < tall:
            split = count - rest
        else:  # the last tall tile and the rest make two short ones
            split = count - rest - tall
        tall_tiles(call, table, 0, split, group, channel, w, gap)
        short_tiles(call, table, split, count, group, channel, w, gap)

    @inline
    def one_height(call: Convolve, table: Any, count: int, group: int, channel: int, w: Any, gap: int) -> None:
        tall_tiles(call, table, 0, count, group, channel, w, gap)

    panel_meets_block = both_heights if short < tall else one_height

    # A turn uses DEPTH_GRAIN * width weights, and each of a block's count / tall tiles makes every turn. For the block
    # to fetch just one panel, a turn must fetch DEPTH_GRAIN * width * tall / count, which its fetches share.
    gap_for_one_pixel = DEPTH_GRAIN * width * tall // (_FETCHES_PER_LINE * _lines(width))

    def kernel(call: Convolve) -> None:
        table = local_integers(call, TABLE)
        pixels, first = call.outer * call.middle * call.inner, 0
        while first < pixels:
            count = min(call.block, pixels - first)
            gap = min(gap_for_one_pixel // count + 1, _LINE)  # rounded up, but so that no line is skipped
            locate(call, table, first, count)
            for group in range(call.groups):
                w, channel = call.w + group * call.w_group, 0
                while channel < call.channels:
                    panel_meets_block(call, table, count, group, channel, w, gap)
                    w, channel = w + call.tap_count * call.depth * width, channel + width
            first += count

    return kernel


@inline
def _lane_products(sums: Any, x: Any, places: Any, w: Any) -> Any:
    return affine(load(x, places), load(w, 0), sums)


def depthwise(per_word: int) -> Callable[[Depthwise], None]:
    is_whole, narrowing = per_word > 1, per_word.bit_length() - 1
    accumulate = item_products(per_word) if is_whole else _lane_products
    starts, as_floats = (_starts, _scaled) if is_whole else (_bias, _unchanged)

    def kernel(call: Depthwise) -> None:
        table = local_integers(call, TABLE)
        pixels, first = call.outer * call.middle * call.inner, 0
        y, bias, taps, tap_count = call.y, starts(call), call.taps, call.tap_count
        while first < pixels:
            count, done = min(MOST_BLOCK, pixels - first), 0
            locate(call, table, first, count)
            while done < count:
                places, w, channel = take(table + done, _TALLEST), call.w, 0
                while channel < call.channels:
                    sums, tap, target = repeat(load(bias, channel), _TALLEST), 0, y + (channel >> call.narrowing)
                    x, residual = call.x + (channel >> narrowing), call.residual + (channel >> call.residual_narrowing)
                    if call.x_ahead and channel % _LINE == 0:
                        prefetch(x + call.x_ahead, places, 1)
                    if call.y_ahead and channel % _LINE == 0:
                        prefetch(target + call.y_ahead, take(table + (Y_PLACES + done), _TALLEST), 1)
                    while tap < tap_count:
                        sums = accumulate(sums, opaque(x + taps[tap]), places, w)
                        w, tap = w + LANES, opaque(tap + 1)
                    sums = as_floats(call, sums, channel, 1)
                    sums = finish_floats_or_words(
                        call, sums, channel, residual, table + (RESIDUAL_PLACES + done), _TALLEST, 1
                    )
                    store_floats_or_words(
                        call, target, take(table + (Y_PLACES + done), _TALLEST), sums, call.channels - channel
                    )
                    channel = opaque(channel + LANES)
                done += _TALLEST
            first += count

    return kernel


def saturate(call: Saturate) -> None:
    places = spaced(SATURATING_SUMS, LANES)
    sums, factor = load(call.y, places), load(call.y, 0)
    for _ in range(call.rounds):
        sums = affine(sums, factor, factor)
    store(call.y, places, sums)
