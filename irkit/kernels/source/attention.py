"""Attention, a few queries at a time, so that no table of all the scores ever exists."""

import math
from typing import Any

import numpy as np

from irkit.kernels.records import ATTENDING_QUERIES, ATTENDING_VECTORS, Attend
from irkit.kernels.source.building import inline
from irkit.kernels.source.copying import transposed
from irkit.kernels.source.functions import affine, at_least, exp, first_lanes, lane_maximum, lane_sum, maximum
from irkit.kernels.source.llvm import LANES, accumulate, load, opaque, place, repeat, spaced, step, store

_PANEL = ATTENDING_VECTORS * LANES
_UNSEEN = -math.inf
_LOWEST = float(np.finfo(np.float32).min)


@inline
def _pack_keys(call: Attend, keys: Any, panel_size: int) -> None:
    """From [key, depth] to [panel, depth, key]."""
    row, places = step(call.k, 3), spaced(LANES, _PANEL)
    for key in range(0, call.keys, LANES):
        rows, target = spaced(LANES, row, call.keys - key), call.packed + (key // _PANEL * panel_size + key % _PANEL)
        for depth in range(0, call.depth, LANES):
            store(target + depth * _PANEL, places, transposed(load(keys + (key * row + depth), rows)))


@inline
def _score(call: Attend, queries: Any, query_rows: Any, rows: Any, seen: int, panel_size: int) -> None:
    for key in range(0, seen, _PANEL):
        panel, depth = call.packed + key // _PANEL * panel_size, 0
        sums = repeat(load(call.zeros, 0, ATTENDING_VECTORS), ATTENDING_QUERIES)
        while depth < call.depth:
            sums = accumulate(sums, queries + depth, query_rows, panel + depth * _PANEL, 1)
            depth = opaque(depth + 1)
        store(call.scores + key, rows, sums)


@inline
def _softmax(call: Attend, scores: Any, mask: Any, length: int, seen: int) -> None:
    """Of `length` scores, only the first `seen` count. A query that may see no key gets zeros."""
    top, total = repeat(_LOWEST, 1), repeat(0, 1)
    for key in range(0, length, LANES):
        terms = load(mask, key) if call.has_mask else load(call.zeros, 0)
        values = first_lanes(affine(load(scores, key), call.scale, terms), seen - key, _UNSEEN)
        store(scores, key, values)
        top = maximum(top, values)
    top = lane_maximum(top)
    for key in range(0, length, LANES):
        values = exp(load(scores, key) - top)
        store(scores, key, values)
        total = total + values
    share = repeat(1, 1) / at_least(lane_sum(total), 0.5)  # the largest term is 1, unless all are 0
    for key in range(0, length, LANES):
        store(scores, key, load(scores, key) * share)


def _mixer(vectors: int) -> Any:
    @inline
    def mix(call: Attend, values: Any, rows: Any, seen: int, y: Any, y_rows: Any, count: int) -> None:
        sums, key, row = repeat(load(call.zeros, 0, vectors), ATTENDING_QUERIES), 0, step(call.v, 3)
        scores = call.scores
        while key < seen:
            sums = accumulate(sums, scores + key, rows, values + key * row, 1)
            key = opaque(key + 1)
        store(y, y_rows, sums, count)

    return mix


_mix_panel, _mix_vector = _mixer(ATTENDING_VECTORS), _mixer(1)


@inline
def _head(call: Attend, queries: Any, values: Any, mask: Any, y: Any, panel_size: int) -> None:
    pitch = (call.keys + _PANEL - 1) // _PANEL * _PANEL
    for first in range(0, call.queries, ATTENDING_QUERIES):
        count = min(call.queries - first, ATTENDING_QUERIES)
        rows, y_rows = spaced(ATTENDING_QUERIES, pitch, count), spaced(ATTENDING_QUERIES, step(call.y, 3), count)
        query_rows = spaced(ATTENDING_QUERIES, step(call.q, 3), count)
        _score(call, queries + first * step(call.q, 3), query_rows, rows, call.keys, panel_size)
        for row in range(count):
            seen = min(call.keys, call.horizon + first + row)
            _softmax(call, call.scores + row * pitch, mask + (first + row) * step(call.mask, 3), call.keys, seen)
        out, column = y + first * step(call.y, 3), 0
        while call.width - column > LANES:
            _mix_panel(call, values + column, rows, call.keys, out + column, y_rows, call.width - column)
            column += _PANEL
        if column < call.width:
            _mix_vector(call, values + column, rows, call.keys, out + column, y_rows, call.width - column)


def attend(call: Attend) -> None:
    panel_size = (call.depth + LANES - 1) // LANES * LANES * _PANEL
    for a in range(call.outer):
        for b in range(call.middle):
            for c in range(call.inner):
                if c == 0 or step(call.k, 2):  # heads that share their keys share the packing
                    _pack_keys(call, call.k + place(call.k, a, b, c), panel_size)
                queries, values = call.q + place(call.q, a, b, c), call.v + place(call.v, a, b, c)
                mask, y = call.mask + place(call.mask, a, b, c), call.y + place(call.y, a, b, c)
                _head(call, queries, values, mask, y, panel_size)
