"""Puts tile ops in order, and joins neighbours into fused groups where the cost model says that it pays."""

import heapq
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from irkit.runtime.native.schedule.fused_group import FusedGroup, members_of
from irkit.runtime.native.schedule.tiling import Tiling, best_tiling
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


def running_order(outputs: Sequence[View]) -> list[Operation]:
    """Depth first, so that an item follows the maker of its first input. What no output needs is left out."""
    ordered: dict[Operation, None] = {}
    pending = [(maker, False) for view in reversed(outputs) for maker in view.makers]
    while pending:
        item, is_ready = pending.pop()
        if is_ready:
            ordered[item] = None
        elif item not in ordered:
            pending.append((item, True))
            pending += [
                (maker, False) for view in item.inputs for maker in reversed(view.makers) if maker not in ordered
            ]
    return list(ordered)


def fuse(items: Sequence[Operation], threads: int) -> Iterator[HostOp | TiledGroup]:
    readers = Counter(view for item in items for view in item.inputs)
    tilings: dict[Hashable, Tiling] = {}
    for _, alike in groupby(items, lambda item: isinstance(item, TileOp)):
        stretch = list(alike)
        yield from (item for item in stretch if isinstance(item, HostOp))
        yield from _Joiner(
            [item for item in stretch if isinstance(item, TileOp)], readers, threads, tilings
        ).joined_groups()


class _Joiner:
    """Starts with one fused group for each tile op, and makes the join that gains most until none gains."""

    def __init__(
        self, tile_ops: Sequence[TileOp], readers: Counter[View], threads: int, tilings: dict[Hashable, Tiling]
    ) -> None:
        self.tile_ops, self.readers, self.threads, self.tilings = tile_ops, readers, threads, tilings
        self.members = [members_of(tile_op) for tile_op in tile_ops]
        self._tried: dict[tuple[int, int], TiledGroup] = {}
        self.groups = {start: (start + 1, self._tiled(start, start + 1)) for start in range(len(tile_ops))}
        """The end and the fused group of each group of tile ops, by its start."""

    def joined_groups(self) -> list[TiledGroup]:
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
            if not tile_op.output.is_private:
                return None
            unread[tile_op.output] = self.readers[tile_op.output]
        return None
