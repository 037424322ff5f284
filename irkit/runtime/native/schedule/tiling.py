"""The cost model that cuts a fused group's output into tiles. A tile is one task for one thread.

Small tiles keep inner tensors in cache and threads busy. Large ones compute less twice at their borders, and read the
weights less often. Tiling never changes a result, only the time. Costs are in cycles, and need only rank choices.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from irkit.kernels.data_caches import cache_sizes
from irkit.runtime.native.schedule.fused_group import FusedGroup
from irkit.runtime.native.sizes import current
from irkit.runtime.native.tile_ops.loops import Box, PerTask, ceiling, extents, least
from irkit.runtime.native.views import View

_CALL_CYCLES = 600
_STEP_CYCLES = 1200
"""What it takes for threads to meet after a step."""
_SHARED_CACHE = 8 << 20
_OTHER_CORE_CYCLES, _SHARED_CACHE_CYCLES, _MEMORY_CYCLES = 0.03, 0.05, 0.4
"""For each byte moved."""
_RUN_BYTES = 6000
"""A run of far memory costs so many bytes more than its length, since nothing has fetched its start."""
_STREAMED_WEIGHTS = 0.3
_IDLE_SHARE = 0.1
"""Of one task's time: how long threads tend to wait for the slowest."""
_MOST_TILES = 1 << 16
_TASKS_PER_THREAD = 2
_LONGEST_TASK_CYCLES = 2e8
"""Ctrl-C waits for the end of a task."""
_TENSORS_IN_USE = 2
"""A whole tensor shares the cache with another of about its size: the one made from it, or that it was made from."""
_WRITE_COST = 1.5
"""Of writing far memory, over reading it: a line is fetched before it is written."""
_INNER_TRAFFIC = 1.25
"""What a tile op moves through scratch memory, over what it holds there: borders and some rereading."""
_FAR_TOO_LARGE, _COARSE_CUT = 16, 4
"""A tile that is so many times too large for the cache is cut into so many at once, which shortens the search."""
_REAL_SHRINKING = 0.9
"""A cut that leaves more of the footprint than this has cut the wrong axis."""
_PATIENCE = 1.2
"""The search goes on through choices that cost up to this much of the best, since a later cut may fit the cache."""


class Tiling(NamedTuple):
    cycles: float
    counts: tuple[int, ...]
    """Tiles along each axis."""
    footprint: float


def _roomy() -> float:
    """The bytes that surely stay in the second-level cache, beside weights and what streams through it."""
    return cache_sizes().second / 2


def _cycles_per_byte(working_set: float) -> float:
    if working_set <= _roomy():
        return 0.0
    shared = _SHARED_CACHE_CYCLES * (1 - _roomy() / working_set)
    return shared + (_MEMORY_CYCLES - _SHARED_CACHE_CYCLES) * max(1 - _SHARED_CACHE / working_set, 0)


def _span(index: PerTask, count: int, size: PerTask, grain: int) -> tuple[PerTask, PerTask]:
    units = ceiling(size, grain)
    return index * units // count * grain, least((index + 1) * units // count * grain, size)


def tiles(group: FusedGroup, counts: Sequence[int]) -> Box:
    """Every tile, in the order of memory."""
    shape, order = group.output.shape, group.output.order
    indices = dict(zip(order, np.indices([counts[axis] for axis in order]).reshape(len(order), -1), strict=True))
    # A kernel may take a whole grain at once, so an axis that has grains is made to its capacity.
    sizes = [current(size) if grain == 1 else int(size) for size, grain in zip(shape, group.grains, strict=True)]
    along = enumerate(zip(counts, sizes, group.grains, strict=True))
    return [
        _span(indices[axis], count, size, grain) if count > 1 else (0, size) for axis, (count, size, grain) in along
    ]


def elastic_tiling(group: FusedGroup, threads: int) -> Tiling:
    """With no sizes to search by, it only keeps the threads busy: each gets its own weights, heads or rows."""
    output, counts = group.output, [1] * group.output.rank
    units = [ceiling(size, grain) for size, grain in zip(output.shape, group.grains, strict=True)]
    has_weights = group.members[-1].tile_op.weight_bytes(output.shape) > 0
    axes = [axis for axis in (output.order[::-1] if has_weights else range(output.rank)) if units[axis] > 1]
    cycles = sum(tile_op.cycles(tile_op.output.shape) for tile_op, _, _ in group.members) / threads
    tasks = threads * math.ceil(cycles / _LONGEST_TASK_CYCLES) if cycles > _LONGEST_TASK_CYCLES else 1
    for axis in axes:
        counts[axis] = min(units[axis], ceiling(tasks, math.prod(counts)))
    if axes and threads > 1:
        counts[axes[0]] = max(counts[axes[0]], min(units[axes[0]], _TASKS_PER_THREAD * threads))
    return Tiling(cycles, tuple(counts), 0)


class _Search:
    def __init__(self, group: FusedGroup, threads: int) -> None:
        self.group, self.threads = group, threads
        self.units = [ceiling(size, grain) for size, grain in zip(group.output.shape, group.grains, strict=True)]
        least_cost = _OTHER_CORE_CYCLES if threads > 1 else 0
        self.far = {
            view: (max(_cycles_per_byte(_TENSORS_IN_USE * view.nbytes / threads), least_cost), view.order[::-1])
            for view in (*group.inputs, group.output)
        }

    def _far_cycles(self, view: View, sizes: Sequence[int]) -> float:
        """Reading or writing one box of a whole tensor."""
        per_byte, inside_out = self.far[view]
        run = item = view.dtype.itemsize
        for axis in inside_out:
            run *= sizes[axis]
            if sizes[axis] < view.shape[axis]:
                break
        return per_byte * item * math.prod(sizes) * (1 + _RUN_BYTES / max(run, item))

    def estimate(self, counts: tuple[int, ...]) -> Tiling:
        """From one tile in the middle."""
        group, output = self.group, self.group.output
        tile = [
            _span(count // 2, count, *rest) for count, *rest in zip(counts, output.shape, group.grains, strict=True)
        ]
        regions, held = group.regions(tile)
        held_bytes = {view: view.dtype.itemsize * math.prod(extents(box)) for view, box in held.items()}
        cycles = _WRITE_COST * self._far_cycles(output, extents(tile)) * group.members[-1].tile_op.exposure
        weights = footprint = inner_bytes = 0.0
        for (tile_op, inputs, _), (box, needs) in zip(group.members, regions, strict=True):
            sizes = extents(box)
            cycles += tile_op.cycles(sizes)
            weights += tile_op.weight_bytes(sizes)
            in_use = tile_op.scratch_bytes(sizes) + held_bytes.get(tile_op.output, 0)
            for view, need in zip(inputs, needs, strict=True):
                if view in held_bytes:
                    in_use += held_bytes[view]
                else:
                    cycles += self._far_cycles(view, extents(need)) * tile_op.exposure
            footprint, inner_bytes = max(footprint, in_use), inner_bytes + _INNER_TRAFFIC * in_use * tile_op.exposure
        cycles += inner_bytes * _cycles_per_byte(footprint)
        cycles += _STREAMED_WEIGHTS * weights * _cycles_per_byte(footprint + weights)
        tasks = math.prod(counts)
        task = cycles * output.size / tasks / math.prod(extents(tile)) + _CALL_CYCLES * len(group.members)
        if self.threads == 1:
            return Tiling(task * tasks, counts, footprint)
        # Tiles differ in size by a grain, and the threads wait for the one with the largest.
        uneven = math.prod(
            ceiling(units, count) * count / units for count, units in zip(counts, self.units, strict=True)
        )
        rounds = ceiling(tasks, self.threads) + uneven - 1 + _IDLE_SHARE
        return Tiling(task * rounds + _STEP_CYCLES, counts, footprint)

    def finer(self, current: Tiling) -> list[Tiling]:
        """One more cut, along each axis that allows it. The outermost comes first, and so wins a tie."""
        counts, tasks = current.counts, math.prod(current.counts)
        missing = self.threads // math.gcd(tasks, self.threads)
        factor = next((each for each in range(2, missing + 1) if missing % each == 0), 2)
        if current.footprint > _FAR_TOO_LARGE * _roomy() and missing == 1:
            factor = _COARSE_CUT
        return [
            self.estimate((*counts[:axis], min(counts[axis] * factor, self.units[axis]), *counts[axis + 1 :]))
            for axis in self.group.output.order
            if counts[axis] < self.units[axis]
        ]


def best_tiling(group: FusedGroup, threads: int) -> Tiling:
    """Cuts along whichever axis helps most, until the tiles fit the cache and cutting helps no more."""
    search = _Search(group, threads)
    best = current = search.estimate((1,) * group.output.rank)
    while math.prod(current.counts) < _MOST_TILES and (threads > 1 or current.footprint > _roomy()):
        finer = search.finer(current)
        if current.footprint > _roomy():
            smaller = [each for each in finer if each.footprint < _REAL_SHRINKING * current.footprint]
            finer = smaller or (finer if math.prod(current.counts) < threads else [])
        if not finer:
            break
        current = min(finer, key=lambda each: each.cycles)
        if current.cycles < best.cycles:
            best = current
        elif current.footprint <= _roomy() or current.cycles > _PATIENCE * best.cycles:
            break
    while _has_long_tasks(best, threads) and (finer := search.finer(best)):
        best = min(finer, key=lambda each: each.cycles)
    return best


def _has_long_tasks(tiling: Tiling, threads: int) -> bool:
    tasks = math.prod(tiling.counts)
    return tasks < _MOST_TILES and tiling.cycles / ceiling(tasks, threads) > _LONGEST_TASK_CYCLES
