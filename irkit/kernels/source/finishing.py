"""The tail that every convolution applies to its sums while they are still in registers."""

from typing import Any

from irkit.kernels.processor import processor
from irkit.kernels.records import CEILING, EARLY_LEVELS, FLOOR, HALF, LATE_LEVELS, RESIDUAL, SHIFT, SLOPE, Finishing
from irkit.kernels.source.building import inline
from irkit.kernels.source.functions import at_least, at_most, fake_quantize, leaky, round_to_half
from irkit.kernels.source.integers import word_store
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


@primitive(lambda sums, *_: sums)
def _quantised(builder: Any, sums: Operand, table: Operand, pitch: Operand) -> Any:
    """A vector of channels at a time, so that few of the table's rows need a register at once."""
    values, width = [Vector(builder, each) for each in unpack(builder, sums)], sums.kind.vectors
    for i in range(width):
        places = [builder.add(builder.mul(pitch.value, I64(row)), I64(i * LANES)) for row in range(5)]
        operands = [read_lanes(builder, table, at) for at in places]
        values[i::width] = [fake_quantize(each, *operands) for each in values[i::width]]
    return as_tile(builder, values)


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
            sums = sums + load(residual, take(places, rows), vectors)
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
        sums = _quantised(sums, call.late + channel, call.level_pitch)
    return sums


_HAS_QUADS, _store_pairs, _store_quads = processor().multiplies_bytes, word_store(2), word_store(4)


@inline
def store_floats(call: Finishing, y: Any, places: Any, results: Any, count: int) -> None:
    store(y, places, results, count)


@inline
def store_floats_or_words(call: Finishing, y: Any, places: Any, results: Any, count: int) -> None:
    if call.narrowing == 0:
        store(y, places, results, count)
    elif _HAS_QUADS and call.narrowing == 2:
        _store_quads(y, places, results)
    else:
        _store_pairs(y, places, results)
