"""Combines a few inputs along one axis for each output. Resizing, pooling and reductions are all made of this."""

from collections.abc import Callable
from typing import Any

from irkit.kernels.records import BLEND_TAPS, Blend
from irkit.kernels.source.building import inline
from irkit.kernels.source.functions import affine, maximum
from irkit.kernels.source.integers import item_maximum
from irkit.kernels.source.llvm import LANES, first_lane, load, place, repeat, step, store


def blend(operation: str) -> Callable[[Blend], None]:
    return _blend(BLEND_TAPS[operation], operation == "sum", maximum)


def blend_words(per_word: int) -> Callable[[Blend], None]:
    return _blend(BLEND_TAPS["max"], False, item_maximum(per_word))


def _blend(together: int, is_sum: bool, maximum: Any) -> Callable[[Blend], None]:
    @inline
    def blend_runs(call: Blend, x: Any, y: Any, first_tap: int) -> None:
        """A few taps at a time over the whole run, so that memory is read in a few straight lines."""
        for tap in range(first_tap, first_tap + call.tap_count, together):
            p, q = x + call.indices[tap] * call.x_step, x + call.indices[tap + 1] * call.x_step
            r = x + call.indices[tap + together - 1] * call.x_step
            p_weight, q_weight, at = call.weights[tap], call.weights[tap + 1], 0
            while at < call.run:
                if is_sum:
                    value = affine(load(p, at), p_weight, load(q, at) * q_weight)
                    if tap > first_tap:
                        value = value + load(y, at)
                else:
                    value = maximum(maximum(load(p, at), load(q, at)), load(r, at))
                    if tap > first_tap:
                        value = maximum(value, load(y, at))
                store(y, at, value, call.run - at)
                at += LANES

    @inline
    def blend_along_run(call: Blend, x: Any, y: Any) -> None:
        tap = 0
        for i in range(call.run):
            end = tap + call.tap_count
            value = repeat(0 if is_sum else x[call.indices[tap] * call.x_step], 1)
            while tap < end:
                term = x[call.indices[tap] * call.x_step]
                value = affine(term, call.weights[tap], value) if is_sum else maximum(value, term)
                tap += 1
            y[i * step(call.y, 3)] = first_lane(value)

    def kernel(call: Blend) -> None:
        for a in range(call.outer):
            for b in range(call.middle):
                for c in range(call.inner):
                    x = call.x + (place(call.x, a, b, c) - call.origin * call.x_step)
                    y = call.y + place(call.y, a, b, c)
                    if call.along == 3:
                        blend_along_run(call, x, y)
                    else:
                        position = a if call.along == 0 else b if call.along == 1 else c
                        blend_runs(call, x, y, position * call.tap_count)

    return kernel
