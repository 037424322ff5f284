"""The tail that every convolution applies to its sums while they are still in registers."""

from typing import Any

from irkit.kernels.records import CEILING, FLOOR, HALF, RESIDUAL, SHIFT, SLOPE, Finishing
from irkit.kernels.source.building import inline
from irkit.kernels.source.functions import at_least, at_most, leaky, round_to_half
from irkit.kernels.source.llvm import load, take


@inline
def finish(call: Finishing, sums: Any, channel: int, residual: Any, places: Any, rows: int, vectors: int) -> Any:
    """`channel` indexes the tail's own constants, and `places` is the table of the rows' places in `residual`."""
    tail = call.tail
    if tail & (HALF | RESIDUAL | SLOPE):
        if tail & HALF:
            sums = round_to_half(sums)
            if tail & SHIFT:
                sums = round_to_half(sums + load(call.shift, channel, vectors))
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
    return sums
