"""Puts works in order, and joins neighbours into chains where the cost model says that it pays."""

import heapq
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from irkit.runtime.native.schedule.fused_group import Chain, links_of
from irkit.runtime.native.schedule.tiling import Tiling, best_tiling
from irkit.runtime.native.tile_ops.base import HostStep, Item, Work
from irkit.runtime.native.views import View

_LONGEST_CHAIN = 10
_LEAST_GAIN = 0.005
"""Smaller gains are within the error of the cost model."""


class TiledChain(NamedTuple):
    chain: Chain
    tiling: Tiling


class _Offer(NamedTuple):
    gain: float
    end: int
    chain: TiledChain


def running_order(outputs: Sequence[View]) -> list[Item]:
    """Depth first, so that an item follows the maker of its first input. What no output needs is left out."""
    ordered: dict[Item, None] = {}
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


def fuse(items: Sequence[Item], threads: int) -> Iterator[HostStep | TiledChain]:
    readers = Counter(view for item in items for view in item.inputs)
    tilings: dict[Hashable, Tiling] = {}
    for _, alike in groupby(items, lambda item: isinstance(item, Work)):
        stretch = list(alike)
        yield from (item for item in stretch if isinstance(item, HostStep))
        yield from _Joiner([item for item in stretch if isinstance(item, Work)], readers, threads, tilings).chains()


class _Joiner:
    """Starts with one chain for each work, and makes the join that gains most until none gains."""

    def __init__(
        self, works: Sequence[Work], readers: Counter[View], threads: int, tilings: dict[Hashable, Tiling]
    ) -> None:
        self.works, self.readers, self.threads, self.tilings = works, readers, threads, tilings
        self.links = [links_of(work) for work in works]
        self._tried: dict[tuple[int, int], TiledChain] = {}
        self.groups = {start: (start + 1, self._tiled(start, start + 1)) for start in range(len(works))}
        """The end and the chain of each group of works, by its start."""

    def chains(self) -> list[TiledChain]:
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
            self.groups[start] = offer.end, offer.chain
            for earlier in range(max(start - _LONGEST_CHAIN, 0), start + 1):
                if earlier in self.groups:
                    offers[earlier] = renewed = self._offer(earlier)
                    if renewed:
                        heapq.heappush(queue, (-renewed.gain, earlier))
        return [self.groups[start][1] for start in sorted(self.groups)]

    def _tiled(self, start: int, end: int) -> TiledChain:
        if (start, end) not in self._tried:
            chain = Chain.of([link for each in self.links[start:end] for link in each])
            signature = chain.signature
            if signature not in self.tilings:
                self.tilings[signature] = best_tiling(chain, self.threads)
            self._tried[start, end] = TiledChain(chain, self.tilings[signature])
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
        for end, work in enumerate(self.works[start : start + _LONGEST_CHAIN], start + 1):
            for view in work.inputs:
                if view in unread:
                    unread[view] -= 1
            if (
                end > self.groups[start][0]
                and (end in self.groups or end == len(self.works))
                and not any(unread.values())
            ):
                return end
            if not work.output.is_private:
                return None
            unread[work.output] = self.readers[work.output]
        return None
