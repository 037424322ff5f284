"""Joins neighbouring tile ops into fused groups where the cost model says that it pays."""

import heapq
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from irkit.kernels.records import ARENA_SLOT
from irkit.runtime.native.schedule.fused_group import FusedGroup, members_of
from irkit.runtime.native.schedule.ordering import views_by_buffer
from irkit.runtime.native.schedule.tiling import Tiling, best_tiling, elastic_tiling
from irkit.runtime.native.sizes import is_elastic
from irkit.runtime.native.tile_ops.base import HostOp, Operation, TileOp
from irkit.runtime.native.views import View

_LARGEST_GROUP = 10
_LEAST_GAIN = 0.005
"""Smaller gains are within the error of the cost model."""


class TiledGroup(NamedTuple):
    group: FusedGroup
    tiling: Tiling


class _Offer(NamedTuple):
    gain: float
    end: int
    group: TiledGroup


def grouped(operations: Sequence[Operation], threads: int) -> Iterator[HostOp | TiledGroup]:
    views = views_by_buffer(operations)
    reads = Counter(view for operation in operations for view in operation.inputs)
    # A tensor can exist a tile at a time only if nothing knows it by another view.
    readers = {
        view: count for view, count in reads.items() if view.buffer.slot == ARENA_SLOT and len(views[view.buffer]) == 1
    }
    tilings: dict[Hashable, Tiling] = {}
    for may_join, alike in groupby(operations, _may_join):
        stretch = list(alike)
        if may_join:
            yield from _Joiner([each for each in stretch if isinstance(each, TileOp)], readers, threads, tilings).join()
            continue
        for each in stretch:
            if isinstance(each, HostOp):
                yield each
            elif isinstance(each, TileOp):
                yield TiledGroup(alone := FusedGroup.of(members_of(each)), elastic_tiling(alone, threads))


def _may_join(operation: Operation) -> bool:
    return isinstance(operation, TileOp) and not any(
        is_elastic(view.shape) for view in (*operation.inputs, operation.output)
    )


def untiled(scheduled: Sequence[HostOp | TiledGroup]) -> list[HostOp | FusedGroup]:
    return [step.group if isinstance(step, TiledGroup) else step for step in scheduled]


class _Joiner:
    """Starts with one fused group for each tile op, and makes the join that gains most until none gains."""

    def __init__(
        self, tile_ops: Sequence[TileOp], readers: Mapping[View, int], threads: int, tilings: dict[Hashable, Tiling]
    ) -> None:
        self.tile_ops, self.readers, self.threads, self.tilings = tile_ops, readers, threads, tilings
        self.members = [members_of(tile_op) for tile_op in tile_ops]
        self._tried: dict[tuple[int, int], TiledGroup] = {}
        self.groups = {start: (start + 1, self._tiled(start, start + 1)) for start in range(len(tile_ops))}
        """By the position of its first tile op: where each group ends, and the group."""

    def join(self) -> list[TiledGroup]:
        offers = {start: self._offer(start) for start in self.groups}
        queue = [(-offer.gain, start) for start, offer in offers.items() if offer]
        heapq.heapify(queue)
        while queue:
            loss, start = heapq.heappop(queue)
            offer = offers[start]
            if start not in self.groups or offer is None or offer.gain != -loss:
                continue
            for joined in range(start, offer.end):
                self.groups.pop(joined, None)
            self.groups[start] = offer.end, offer.group
            for earlier in range(max(start - _LARGEST_GROUP, 0), start + 1):
                if earlier in self.groups:
                    offers[earlier] = renewed = self._offer(earlier)
                    if renewed:
                        heapq.heappush(queue, (-renewed.gain, earlier))
        return [self.groups[start][1] for start in sorted(self.groups)]

    def _tiled(self, start: int, end: int) -> TiledGroup:
        if (start, end) not in self._tried:
            group = FusedGroup.of([member for each in self.members[start:end] for member in each])
            signature = group.signature
            if signature not in self.tilings:
                self.tilings[signature] = best_tiling(group, self.threads)
            self._tried[start, end] = TiledGroup(group, self.tilings[signature])
        return self._tried[start, end]

    def _offer(self, start: int) -> _Offer | None:
        end = self._next_end(start)
        if end is None:
            return None
        apart = sum(self.groups[each][1].tiling.cycles for each in range(start, end) if each in self.groups)
        joined = self._tiled(start, end)
        gain = apart - joined.tiling.cycles
        return _Offer(gain, end, joined) if gain > _LEAST_GAIN * apart else None

    def _next_end(self, start: int) -> int | None:
        """The end of the nearest later group up to which no inner tensor has a reader elsewhere."""
        unread: dict[View, int] = {}
        for end, tile_op in enumerate(self.tile_ops[start : start + _LARGEST_GROUP], start + 1):
            for view in tile_op.inputs:
                if view in unread:
                    unread[view] -= 1
            if (
                end > self.groups[start][0]
                and (end in self.groups or end == len(self.tile_ops))
                and not any(unread.values())
            ):
                return end
            if tile_op.output not in self.readers:
                return None
            unread[tile_op.output] = self.readers[tile_op.output]
        return None
