"""The tail that every convolution applies to its sums while they are still in registers."""

from collections.abc import Callable
from typing import Any

from irkit.kernels.records import CEILING, EARLY_LEVELS, FLOOR, HALF, LATE_LEVELS, RESIDUAL, SHIFT, SLOPE, Finishing
from irkit.kernels.source.building import inline
from irkit.kernels.source.functions import at_least, at_most, fake_quantize, leaky, round_to_half
from irkit.kernels.source.integers import as_items, word_store, word_sum
from irkit.kernels.source.llvm import (
    I64,
    LANES,
    Operand,
    Vector,
    as_tile,
    load,
    primitive,
    read_lanes,
    store,
    take,
    unpack,
)


def _by_channel(function: Callable[..., Vector], rows: int) -> Any:
    """Applies a function of the sums and of a table's rows, a vector of channels at a time, to spare registers."""

    @primitive(lambda sums, *_: sums)
    def apply(builder: Any, sums: Operand, table: Operand, pitch: Operand) -> Any:
        values, width = [Vector(builder, each) for each in unpack(builder, sums)], sums.kind.vectors
        for i in range(width):
            places = [builder.add(builder.mul(pitch.value, I64(row)), I64(i * LANES)) for row in range(rows)]
            operands = [read_lanes(builder, table, at) for at in places]
            values[i::width] = [function(each, *operands) for each in values[i::width]]
        return as_tile(builder, values)

    return apply


_quantised, _as_items = _by_channel(fake_quantize, 5), _by_channel(as_items, 4)
_plus_pairs, _plus_quads, _store_pairs, _store_quads = word_sum(2), word_sum(4), word_store(2), word_store(4)


def _finisher(with_residual: Any, with_levels: Any) -> Any:
    @inline
    def finish(call: Finishing, sums: Any, channel: int, residual: Any, places: Any, rows: int, vectors: int) -> Any:
        """`channel` indexes the tail's own constants, and `places` is the table of the rows' places in `residual`."""
        tail = call.tail
        if tail & (HALF | EARLY_LEVELS | RESIDUAL | SLOPE):
            if tail & HALF:
                sums = round_to_half(sums)
                if tail & SHIFT:
                    sums = round_to_half(sums + load(call.shift, channel, vectors))
            if tail & EARLY_LEVELS:
                sums = _quantised(sums, call.early + channel, call.level_pitch)
            if tail & RESIDUAL:
                sums = with_residual(call, sums, residual, take(places, rows), vectors)
                if tail & HALF:
                    sums = round_to_half(sums)
            if tail & SLOPE:
                sums = leaky(sums, load(call.slope, channel, vectors))
                if tail & HALF:
                    sums = round_to_half(sums)
        if tail & FLOOR:
            sums = at_least(sums, call.low)
        if tail & CEILING:
            sums = at_most(sums, call.high)
        if tail & LATE_LEVELS:
            sums = with_levels(call, sums, channel)
        return sums

    return finish


@inline
def _plus_floats(call: Finishing, sums: Any, residual: Any, places: Any, vectors: int) -> Any:
    return sums + load(residual, places, vectors)


@inline
def _plus_floats_or_words(call: Finishing, sums: Any, residual: Any, places: Any, vectors: int) -> Any:
    if call.residual_narrowing == 0:
        sums = sums + load(residual, places, vectors)
    elif call.residual_narrowing == 1:
        sums = _plus_pairs(sums, residual, places, call.residual_step, call.residual_base)
    else:
        sums = _plus_quads(sums, residual, places, call.residual_step, call.residual_base)
    return sums


@inline
def _levels(call: Finishing, sums: Any, channel: int) -> Any:
    return _quantised(sums, call.late + channel, call.level_pitch)


@inline
def _levels_or_items(call: Finishing, sums: Any, channel: int) -> Any:
    return _as_items(sums, call.late + channel, call.level_pitch) if call.narrowing else _levels(call, sums, channel)


finish, finish_floats_or_words = _finisher(_plus_floats, _levels), _finisher(_plus_floats_or_words, _levels_or_items)


@inline
def store_floats(call: Finishing, y: Any, places: Any, results: Any, count: int) -> None:
    store(y, places, results, count)


@inline
def store_floats_or_words(call: Finishing, y: Any, places: Any, results: Any, count: int) -> None:
    if call.narrowing == 0:
        store(y, places, results, count)
    elif call.narrowing == 2:
        _store_quads(y, places, results)
    else:
        _store_pairs(y, places, results)
