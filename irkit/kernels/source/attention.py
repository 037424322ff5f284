"""Attention, a few queries at a time, so that no table of all the scores ever exists."""

import math
from typing import Any

import numpy as np

from irkit.kernels.records import ATTENDING_BLOCK, ATTENDING_QUERIES, ATTENDING_VECTORS, DEPTH_GRAIN, Attend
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
        rows, target = (
            spaced(LANES, row, call.keys - key),
            call.packed_keys + (key // _PANEL * panel_size + key % _PANEL),
        )
        for depth in range(0, call.depth, LANES):
            store(target + depth * _PANEL, places, transposed(load(keys + (key * row + depth), rows)))


@inline
def _pack_values(call: Attend, values: Any) -> None:
    """From [key, column] to [panel, key, column]. Rows that lie far apart would crowd into a few sets of the cache."""
    for key in range(call.keys):
        for column in range(0, call.width, LANES):
            target = (column // _PANEL * call.keys + key) * _PANEL + column % _PANEL
            store(call.packed_values, target, load(values, key * step(call.v, 3) + column))


@inline
def _score(call: Attend, queries: Any, count: int, pitch: int, panel_size: int) -> None:
    """A panel of keys stays in the nearest cache while it meets a block of queries."""
    row, whole_turns = step(call.q, 3), call.depth - call.depth % DEPTH_GRAIN
    for key in range(0, call.keys, _PANEL):
        panel = call.packed_keys + key // _PANEL * panel_size
        for first in range(0, count, ATTENDING_QUERIES):
            rows, tile, depth = spaced(ATTENDING_QUERIES, row, count - first), queries + first * row, 0
            sums = repeat(load(call.zeros, 0, ATTENDING_VECTORS), ATTENDING_QUERIES)
            while depth < whole_turns:
                sums = accumulate(sums, opaque(tile + depth), rows, panel + depth * _PANEL, DEPTH_GRAIN)
                depth = opaque(depth + DEPTH_GRAIN)
            while depth < call.depth:
                sums = accumulate(sums, opaque(tile + depth), rows, panel + depth * _PANEL, 1)
                depth = opaque(depth + 1)
            store(call.scores + (first * pitch + key), spaced(ATTENDING_QUERIES, pitch, count - first), sums)


@inline
def _softmax(call: Attend, scores: Any, mask: Any, length: int, seen: int) -> None:
    """Of `length` scores, only the first `seen` count."""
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
    share = repeat(1, 1) / at_least(lane_sum(total), call.least_total)
    for key in range(0, length, LANES):
        store(scores, key, load(scores, key) * share)


def _mixer(vectors: int) -> Any:
    @inline
    def mix(call: Attend, values: Any, gap: int, count: int, pitch: int, y: Any, columns: int) -> None:
        """A panel of values, whose rows lie `gap` apart, meets a block of queries."""
        keys = call.keys
        for first in range(0, count, ATTENDING_QUERIES):
            rows, shares, row = spaced(ATTENDING_QUERIES, pitch, count - first), call.scores + first * pitch, values
            sums, left = repeat(load(call.zeros, 0, vectors), ATTENDING_QUERIES), keys
            while left > 1:
                sums = accumulate(accumulate(sums, shares, rows, row, 1), shares + 1, rows, row + gap, 1)
                shares, row, left = opaque(shares + 2), opaque(row + 2 * gap), opaque(left - 2)
            if left:
                sums = accumulate(sums, shares, rows, row, 1)
            y_rows = spaced(ATTENDING_QUERIES, step(call.y, 3), count - first)
            store(y + first * step(call.y, 3), y_rows, sums, columns)

    return mix


_mix_panel, _mix_vector = _mixer(ATTENDING_VECTORS), _mixer(1)


@inline
def _head(call: Attend, queries: Any, given: Any, mask: Any, y: Any, panel_size: int) -> None:
    values = given
    pitch = (call.keys + _PANEL - 1) // _PANEL * _PANEL + LANES
    gap, panel_gap = step(call.v, 3), _PANEL
    if call.queries > ATTENDING_BLOCK:
        _pack_values(call, values)
        values, gap, panel_gap = call.packed_values, _PANEL, call.keys * _PANEL
    for first in range(0, call.queries, ATTENDING_BLOCK):
        count = min(call.queries - first, ATTENDING_BLOCK)
        _score(call, queries + first * step(call.q, 3), count, pitch, panel_size)
        for row in range(count):
            seen = min(call.keys, call.horizon + first + row)
            _softmax(call, call.scores + row * pitch, mask + (first + row) * step(call.mask, 3), call.keys, seen)
        for column in range(0, call.width, _PANEL):
            panel, out = values + column // _PANEL * panel_gap, y + (first * step(call.y, 3) + column)
            if call.width - column > LANES:
                _mix_panel(call, panel, gap, count, pitch, out, call.width - column)
            else:
                _mix_vector(call, panel, gap, count, pitch, out, call.width - column)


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
