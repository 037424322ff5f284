"""Applies one function of up to six operands."""

import inspect
from collections.abc import Callable
from typing import Any

from irkit.kernels.records import Map
from irkit.kernels.source.building import inline
from irkit.kernels.source.functions import FUNCTIONS, round_to_half
from irkit.kernels.source.llvm import LANES, lanewise, load, local_floats, place, repeat, step, store


@inline
def _row(operand: Any, spare: Any, i: int, j: int, k: int) -> Any:
    """An operand that is constant along the run is spread over `spare`, so that every operand loads alike."""
    row = operand + place(operand, i, j, k)
    if step(operand, 3) == 0:
        store(spare, 0, repeat(row[0], 1))
        row = spare
    return row


def map_values(name: str) -> Callable[[Map], None]:
    arity = len(inspect.signature(FUNCTIONS[name]).parameters)
    apply = lanewise(lambda *operands: FUNCTIONS[name](*operands[:arity]))
    spare_size = 6 * LANES

    def kernel(call: Map) -> None:
        spare = local_floats(call, spare_size)
        x_step = step(call.x, 3)
        a_step, b_step = step(call.a, 3) if arity > 1 else 0, step(call.b, 3) if arity > 2 else 0
        c_step, d_step = step(call.c, 3) if arity > 3 else 0, step(call.d, 3) if arity > 4 else 0
        e_step = step(call.e, 3) if arity > 5 else 0
        others_move = (
            (arity > 1 and step(call.a, 2) != 0)
            or (arity > 2 and step(call.b, 2) != 0)
            or (arity > 3 and step(call.c, 2) != 0)
            or (arity > 4 and step(call.d, 2) != 0)
            or (arity > 5 and step(call.e, 2) != 0)
        )
        a = b = c = d = e = spare
        for i in range(call.outer):
            for j in range(call.middle):
                for k in range(call.inner):
                    y, x = call.y + place(call.y, i, j, k), _row(call.x, spare, i, j, k)
                    if k == 0 or others_move:  # on short runs, finding the constants again would take most of the time
                        if arity > 1:
                            a = _row(call.a, spare + LANES, i, j, k)
                        if arity > 2:
                            b = _row(call.b, spare + 2 * LANES, i, j, k)
                        if arity > 3:
                            c = _row(call.c, spare + 3 * LANES, i, j, k)
                        if arity > 4:
                            d = _row(call.d, spare + 4 * LANES, i, j, k)
                        if arity > 5:
                            e = _row(call.e, spare + 5 * LANES, i, j, k)
                    at = 0
                    while at < call.run:
                        value = apply(
                            load(x, at * x_step),
                            load(a, at * a_step),
                            load(b, at * b_step),
                            load(c, at * c_step),
                            load(d, at * d_step),
                            load(e, at * e_step),
                        )
                        store(y, at, round_to_half(value) if call.half else value, call.run - at)
                        at += LANES

    return kernel
