"""Applies one function of up to six operands."""

import inspect
from collections.abc import Callable
from typing import Any

from irkit.kernels.records import Map
from irkit.kernels.source.building import inline
from irkit.kernels.source.functions import FUNCTIONS, round_to_half
from irkit.kernels.source.llvm import LANES, lanewise, load, local_floats, opaque, place, repeat, step, store

_SHORT_RUN, _WALK = 4 * LANES, 32
"""Where runs are so short, each vector of constants stays in registers while it meets so many runs in turn."""


@inline
def _row(operand: Any, spare: Any, i: int, j: int, k: int) -> Any:
    """An operand that is constant along the run is spread over `spare`, so that every operand loads alike."""
    row = operand + place(operand, i, j, k)
    if step(operand, 3) == 0:
        store(spare, 0, repeat(row[0], 1))
        row = spare
    return row


@inline
def _mask(operand: Any) -> int:
    """All ones if the operand moves along the run, and else 0."""
    return 0 if step(operand, 3) == 0 else -1


def map_values(name: str) -> Callable[[Map], None]:
    arity = len(inspect.signature(FUNCTIONS[name]).parameters)
    apply = lanewise(lambda *operands: FUNCTIONS[name](*operands[:arity]))
    spare_size = 6 * LANES

    def kernel(call: Map) -> None:
        spare = local_floats(call, spare_size)
        x_mask = _mask(call.x)
        a_mask, b_mask = _mask(call.a) if arity > 1 else 0, _mask(call.b) if arity > 2 else 0
        c_mask, d_mask = _mask(call.c) if arity > 3 else 0, _mask(call.d) if arity > 4 else 0
        e_mask, half, run = _mask(call.e) if arity > 5 else 0, call.half, call.run
        only_x_moves = arity > 1 and x_mask != 0 and not (a_mask | b_mask | c_mask | d_mask | e_mask | half)
        others_move = (
            (arity > 1 and step(call.a, 2) != 0)
            or (arity > 2 and step(call.b, 2) != 0)
            or (arity > 3 and step(call.c, 2) != 0)
            or (arity > 4 and step(call.d, 2) != 0)
            or (arity > 5 and step(call.e, 2) != 0)
        )
        walks = run <= _SHORT_RUN and x_mask != 0 and not (others_move or half)
        a = b = c = d = e = spare
        for i in range(call.outer):
            for j in range(call.middle):
                for k in range(0, call.inner, _WALK if walks else 1):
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
                    while walks and at < run:
                        p, q, r = load(a, at & a_mask), load(b, at & b_mask), load(c, at & c_mask)
                        s, t = load(d, at & d_mask), load(e, at & e_mask)
                        source, target, left = x + at, y + at, min(call.inner - k, _WALK)
                        while left:
                            store(target, 0, apply(load(source, 0), p, q, r, s, t), run - at)
                            source, target = opaque(source + step(call.x, 2)), opaque(target + step(call.y, 2))
                            left = opaque(left - 1)
                        at = opaque(at + LANES)
                    if only_x_moves:  # the others stay in registers
                        p, q, r, s, t = load(a, 0), load(b, 0), load(c, 0), load(d, 0), load(e, 0)
                        while at + LANES <= run:
                            store(y, at, apply(load(x, at), p, q, r, s, t))
                            at = opaque(at + LANES)
                    while at < run:
                        value = apply(
                            load(x, at & x_mask),
                            load(a, at & a_mask),
                            load(b, at & b_mask),
                            load(c, at & c_mask),
                            load(d, at & d_mask),
                            load(e, at & e_mask),
                        )
                        store(y, at, round_to_half(value) if half else value, run - at)
                        at = opaque(at + LANES)

    return kernel
