"""The cost model that cuts a chain's output into tiles. A tile is one task for one thread.

Small tiles keep inner tensors in cache and threads busy. Large ones compute less twice at their borders, and read the
weights less often. Tiling never changes a result, only the time.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from irkit.runtime.native.caches import cache_sizes
from irkit.runtime.native.calls import Box, ceiling, extents
from irkit.runtime.native.chains import Chain

_CALL_CYCLES = 250
_STEP_CYCLES = 1200
"""What it takes for threads to meet after a step."""
_SHARED_CACHE = 6 << 20
_SHARED_CACHE_CYCLES, _MEMORY_CYCLES = 0.05, 0.2
"""For each byte moved."""
_STREAMED = 0.6
"""Weights are fetched ahead, which hides a part of their cost."""
_IDLE_SHARE = 0.1
"""Of one task's time: how long threads tend to wait for the slowest."""
_MOST_TILES = 1 << 16


class Tiling(NamedTuple):
    cycles: float
    counts: tuple[int, ...]
    """Tiles along each axis."""
    footprint: float


def cycles_per_byte(working_set: float) -> float:
    """What a byte costs to move when so many bytes are in use."""
    near = cache_sizes().second / 2
    if working_set <= near:
        return 0.0
    far = _SHARED_CACHE_CYCLES * (1 - near / working_set)
    return far + (_MEMORY_CYCLES - _SHARED_CACHE_CYCLES) * max(1 - _SHARED_CACHE / working_set, 0)


def _grains(chain: Chain) -> list[int]:
    """Tiles follow the grain of inner works too, where they have the same size, or those would be widened."""
    shape = chain.output.shape
    alike = [link for link in chain.links if link.work.output.rank == len(shape)]
    return [
        min(
            math.lcm(
                *(
                    link.grains[axis]
                    for link in alike
                    if _follows(link.work.output.shape, link.grains, shape, axis) or link is chain.links[-1]
                )
            ),
            size,
        )
        for axis, size in enumerate(shape)
    ]


def _follows(inner: Sequence[int], grains: Sequence[int], shape: Sequence[int], axis: int) -> bool:
    return inner[axis] == shape[axis] and grains[axis] < shape[axis]


def _span(index: int | np.ndarray, count: int, size: int, grain: int) -> tuple[object, object]:
    units = ceiling(size, grain)
    start, end = index * units // count * grain, (index + 1) * units // count * grain
    return start, min(end, size) if isinstance(end, int) else np.minimum(end, size)


def tiles(chain: Chain, counts: Sequence[int]) -> Box:
    """Every tile, in the order of memory."""
    shape, order = chain.output.shape, chain.output.order
    indices = dict(zip(order, np.indices([counts[axis] for axis in order]).reshape(len(order), -1), strict=True))
    along = enumerate(zip(counts, shape, _grains(chain), strict=True))
    return [
        _span(indices[axis], count, size, grain) if count > 1 else (0, size) for axis, (count, size, grain) in along
    ]


def _estimate(chain: Chain, counts: tuple[int, ...], grains: Sequence[int], threads: int) -> Tiling:
    """From one tile in the middle."""
    output = chain.output
    tile: Box = [
        _span(count // 2, count, size, grain) for count, size, grain in zip(counts, output.shape, grains, strict=True)
    ]
    regions, held = chain.regions(tile)
    held_bytes = {view: 4 * math.prod(extents(box)) for view, box in held.items()}
    compute = weights = footprint = inner_bytes = 0.0
    moved = 1.5 * 4 * math.prod(extents(tile)) * cycles_per_byte(8 * output.size / threads)
    for (work, inputs, _), (box, needs) in zip(chain.links, regions, strict=True):
        sizes = extents(box)
        compute += work.cycles(sizes)
        weights += work.weight_bytes(sizes)
        in_use = work.scratch_bytes(sizes) + held_bytes.get(work.output, 0)
        inner_bytes += 2 * in_use
        for view, need in zip(inputs, needs, strict=True):
            if view in held_bytes:
                in_use += held_bytes[view]
            else:
                moved += 4 * math.prod(extents(need)) * cycles_per_byte(8 * view.size / threads)
        footprint = max(footprint, in_use)
    moved += inner_bytes * cycles_per_byte(footprint) + _STREAMED * weights * cycles_per_byte(footprint + weights)
    tasks = math.prod(counts)
    share = output.size / tasks / math.prod(extents(tile))
    task = (compute + moved) * share + _CALL_CYCLES * len(chain.links)
    waiting = _STEP_CYCLES + _IDLE_SHARE * task if threads > 1 else 0
    # Tiles differ in size by a grain, and the threads wait for the one with the largest.
    uneven = math.prod(
        ceiling(ceiling(size, grain), count) * count / ceiling(size, grain)
        for count, size, grain in zip(counts, output.shape, grains, strict=True)
    )
    rounds = ceiling(tasks, threads) + (uneven - 1) * (threads > 1)
    return Tiling(task * rounds + waiting, counts, footprint)


def best_tiling(chain: Chain, threads: int) -> Tiling:
    """Cuts along whichever axis helps most, until cutting helps no more and the tiles fit the cache."""
    grains = _grains(chain)
    units = [ceiling(size, grain) for size, grain in zip(chain.output.shape, grains, strict=True)]
    best = current = _estimate(chain, (1,) * len(units), grains, threads)
    roomy = cache_sizes().second / 2
    while math.prod(current.counts) < _MOST_TILES:
        tasks = math.prod(current.counts)
        if threads == 1 and current.footprint <= roomy:
            break
        factor = 2 if tasks % threads == 0 else _smallest_factor(threads // math.gcd(tasks, threads))
        finer = [
            _estimate(
                chain,
                (*current.counts[:axis], min(count * factor, units[axis]), *current.counts[axis + 1 :]),
                grains,
                threads,
            )
            for axis in _axes_to_cut(chain, current.counts, units)
            for count in [current.counts[axis]]
        ]
        if current.footprint > roomy:
            finer = [each for each in finer if each.footprint < 0.9 * current.footprint] or finer[
                : 0 if tasks >= threads else None
            ]
        if not finer:
            break
        current = min(finer, key=lambda each: each.cycles)
        if current.cycles < best.cycles:
            best = current
        elif current.footprint <= roomy or current.cycles > 1.2 * best.cycles:
            break
    return best


def _smallest_factor(number: int) -> int:
    return next(factor for factor in range(2, number + 1) if number % factor == 0)


def _axes_to_cut(chain: Chain, counts: Sequence[int], units: Sequence[int]) -> list[int]:
    """Outermost first, which wins a tie. The innermost is cut only in pieces that are still long runs."""
    *outer, innermost = chain.output.order
    axes = [axis for axis in outer if counts[axis] < units[axis]]
    if counts[innermost] < units[innermost] and chain.output.shape[innermost] >= 64 * counts[innermost]:
        axes.append(innermost)
    return axes
