"""Matrix products and look-ups on weights that are packed in a narrow type, and widened in registers."""

import math
from collections.abc import Callable
from typing import Any

from irkit.kernels.processor import processor
from irkit.kernels.records import CACHE_LINE, DEPTH_GRAIN, FLOAT, PACKINGS, LookUp, WideningProduct
from irkit.kernels.source.building import inline
from irkit.kernels.source.convolution import RESIDUAL_PLACES, TABLE, Y_PLACES, locate
from irkit.kernels.source.finishing import finish
from irkit.kernels.source.functions import affine
from irkit.kernels.source.llvm import (
    I64,
    LANES,
    Operand,
    Tile,
    Vector,
    accumulated,
    as_tile,
    load,
    local_floats,
    local_integers,
    opaque,
    place,
    prefetch,
    primitive,
    read_lanes,
    spaced,
    store,
    take,
    unpack,
    zeros,
)

_VECTORS = processor().panel
_WIDTH = _VECTORS * LANES
_TALL, _SHORT, _MANY_ROWS = 6, 3, 15
_SPARE = _TALL * _WIDTH
_STREAMS, _SCALED_STREAMS, _AHEAD = (1, 1, 2048) if LANES == 16 else (4, 2, 128)
"""How many panels of floats or of integers a single row meets at once, and how many words of each it fetches early.

A narrow panel has too few sums to hide the latency of a multiply-add, and integers need registers for their factors.
A panel of AVX-512 is wide enough alone, and then the fetching runs straight on into the next layer's weights."""


def _from_half(bits: Vector) -> Vector:
    if processor().converts_half:
        return bits.from_half()
    size = bits.bits_and(0x7FFF)
    count, moved = size.from_integer(), size.bits_left(13)
    finite = (count < 0x400).choose(count * 2.0**-24, moved * 2.0**112)
    return (count < 0x7C00).choose(finite, moved.bits_or(0x7F800000)).with_sign_of(bits.bits_left(16))


def _row(builder: Any, packing: str, w: Operand, factors: Operand, start: Any, k: int) -> list[Vector]:
    """Row `k` from `start` on, as floats. `factors` is the head of its group."""
    bits, row = PACKINGS[packing].bits, []
    for i in range(_VECTORS):
        nibble, vector = divmod(i, _VECTORS // 2) if bits == 4 else (0, i)
        at = (k * _WIDTH * bits + vector * LANES * max(bits, 8)) // 32
        value = read_lanes(builder, w, builder.add(start, I64(at)), max(bits, 8))
        if packing == "f16":
            value = _from_half(value)
        elif packing == "bf16":
            value = value.bits_left(16)
        elif PACKINGS[packing].has_factors:
            if bits == 4:
                value = value.bits_right(4) if nibble else value.bits_and(15)
            zero_point, scale = (
                read_lanes(builder, factors, builder.add(start, I64(j + i * LANES))) for j in (0, _WIDTH)
            )
            value = (value.from_integer() - zero_point) * scale
        row.append(value)
    return row


def _sizes(packing: str) -> tuple[int, int]:
    """The words in the head of a group, and in a row."""
    return PACKINGS[packing].head_words(_WIDTH), PACKINGS[packing].row_words(_WIDTH)


def _tiles(packing: str, rows: int, streams: int) -> Any:
    (head, row), vectors = _sizes(packing), streams * _VECTORS
    lines, is_stored = math.ceil(DEPTH_GRAIN * row * FLOAT.itemsize / CACHE_LINE), packing != "f32"

    @primitive(lambda sums, *_: sums)
    def accumulate(
        builder: Any,
        sums: Operand,
        x: Operand,
        places: Operand,
        w: Operand,
        factors: Operand,
        starts: Operand,
        depth: Operand,
    ) -> Any:
        def weights(k: int) -> list[Vector]:
            return [each for start in unpack(builder, starts) for each in _row(builder, packing, w, factors, start, k)]

        return accumulated(builder, sums, x, places, depth, weights)

    @inline
    def tile(call: WideningProduct, table: Any, spare: Any, w: Any, panel: int, gap: int, count: int) -> None:
        """Some rows meet `count` panels, which lie `gap` panels apart. The first is number `panel`, and lies at w."""
        panel_size = call.groups * (head + call.depth * row)
        sums, places, starts = zeros(rows, vectors), take(table, rows), spaced(streams, gap * panel_size, count)
        x, ahead = call.x, _AHEAD if rows == 1 else panel_size
        for _ in range(call.groups):
            factors, w, left = w, w + head, call.depth
            if head:
                prefetch(factors + ahead, starts, 2)
            while left >= DEPTH_GRAIN:
                if is_stored:
                    prefetch(w + ahead, starts, lines)
                sums = accumulate(sums, x, places, w, factors, starts, DEPTH_GRAIN)
                x, w, left = opaque(x + DEPTH_GRAIN), opaque(w + DEPTH_GRAIN * row), opaque(left - DEPTH_GRAIN)
            while left:
                sums = accumulate(sums, x, places, w, factors, starts, 1)
                x, w, left = x + 1, w + row, opaque(left - 1)
        spare_rows = spaced(rows, vectors * LANES)
        store(spare, spare_rows, sums)
        for vector in range(opaque(count * _VECTORS)):
            channel = (panel + vector // _VECTORS * gap) * _WIDTH + vector % _VECTORS * LANES
            if channel < call.channels:
                made = affine(
                    load(spare + vector * LANES, spare_rows), load(call.scale, channel), load(call.bias, channel)
                )
                made = finish(call, made, channel, call.residual + channel, table + RESIDUAL_PLACES, rows, 1)
                store(call.y + channel, take(table + Y_PLACES, rows), made, call.channels - channel)

    return tile


def _widened_row(packing: str) -> Any:
    @primitive(Tile(1, _VECTORS))
    def widened(builder: Any, w: Operand, factors: Operand) -> Any:
        return as_tile(builder, _row(builder, packing, w, factors, I64(0), 0))

    return widened


def product(packing: str) -> Callable[[WideningProduct], None]:
    """Every tile adds the same terms in the same order, so a row's result does not depend on the other rows."""
    (head, row), is_scaled, widened = _sizes(packing), PACKINGS[packing].has_factors, _widened_row(packing)
    streams = _SCALED_STREAMS if is_scaled else _STREAMS
    single, short, tall = _tiles(packing, 1, streams), _tiles(packing, _SHORT, 1), _tiles(packing, _TALL, 1)
    tall_on_floats = _tiles("f32", _TALL, 1)

    @inline
    def widen_panel(call: WideningProduct, w: Any, panel_size: int) -> None:
        """Integers take several steps to widen, so many rows share that work."""
        target = call.widened
        for _ in range(call.groups):
            factors, w = w, w + head
            for _ in range(call.depth):
                prefetch(w + panel_size, 0, 1)
                store(target, 0, widened(w, factors))
                w, target = opaque(w + row), opaque(target + _WIDTH)

    def kernel(call: WideningProduct) -> None:
        table, spare = local_integers(call, TABLE), local_floats(call, _SPARE)
        pixels, panels, first = call.outer * call.middle * call.inner, (call.channels + _WIDTH - 1) // _WIDTH, 0
        panel_size = call.groups * (head + call.depth * row)
        while first < pixels:
            count = min(call.block, pixels - first)
            locate(call, table, first, count)
            if count == 1:
                gap = (panels + streams - 1) // streams  # far apart, so that each stream reads one straight line
                for panel in range(gap):
                    w = call.w + panel * panel_size
                    single(call, table, spare, w, panel, gap, (panels - panel + gap - 1) // gap)
            else:
                for panel in range(panels):
                    done, w = 0, call.w + panel * panel_size
                    if is_scaled and count > _MANY_ROWS:
                        widen_panel(call, w, panel_size)
                        while count - done > _SHORT:
                            tall_on_floats(call, table + done, spare, call.widened, panel, 0, 1)
                            done += _TALL
                    while count - done > _SHORT:
                        tall(call, table + done, spare, w, panel, 0, 1)
                        done += _TALL
                    if done < count:
                        short(call, table + done, spare, w, panel, 0, 1)
            first += count

    return kernel


def look_up(packing: str) -> Callable[[LookUp], None]:
    (head, row), widened = _sizes(packing), _widened_row(packing)

    def kernel(call: LookUp) -> None:
        spare = local_floats(call, _WIDTH)
        for a in range(call.outer):
            for b in range(call.middle):
                for c in range(call.inner):
                    y, index = call.y + place(call.y, a, b, c), call.indices[place(call.indices, a, b, c)]
                    index += call.channels if index < 0 else 0
                    is_inside = 0 <= index < call.channels
                    index = index if is_inside else 0
                    w, lane = call.w + index // _WIDTH * call.groups * (head + call.depth * row), index % _WIDTH
                    for group in range(call.groups):
                        for k in range(call.depth):
                            store(spare, 0, widened(w + (head + k * row), w))
                            y[group * call.depth + k] = spare[lane] if is_inside else 0
                        w = w + (head + call.depth * row)

    return kernel
