"""Puts works in order, and joins neighbours into chains where the cost model says that it pays."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from irkit.runtime.native.chains import Chain, Link, links_of
from irkit.runtime.native.tiling import Tiling, best_tiling
from irkit.runtime.native.views import View
from irkit.runtime.native.works.base import HostStep, Item, Work

_LONGEST_CHAIN = 10
_LOOK_AHEAD = 6


class TiledChain(NamedTuple):
    chain: Chain
    tiling: Tiling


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
    stretch: list[Work] = []
    for item in (*items, None):
        if isinstance(item, Work):
            stretch.append(item)
            continue
        yield from _chains(stretch, readers, threads)
        stretch = []
        if isinstance(item, HostStep):
            yield item


def _chains(works: Sequence[Work], readers: Counter[View], threads: int) -> Iterator[TiledChain]:
    links = [links_of(work) for work in works]

    def tiled(part: Sequence[list[Link]]) -> TiledChain:
        chain = Chain.of([link for each in part for link in each])
        return TiledChain(chain, best_tiling(chain, threads))

    alone = [tiled([each]) for each in links]
    start = 0
    while start < len(works):
        end, current = start + 1, alone[start]
        while (longer := _next_end(works, start, end, readers)) is not None:
            joined = tiled(links[start:longer])
            if joined.tiling.cycles > current.tiling.cycles + sum(each.tiling.cycles for each in alone[end:longer]):
                break
            end, current = longer, joined
        yield current
        start = end


def _next_end(works: Sequence[Work], start: int, end: int, readers: Counter[View]) -> int | None:
    """The end of the next longer run of works whose inner tensors nothing else reads."""
    unread: Counter[View] = Counter()
    for index in range(start, min(end + _LOOK_AHEAD, start + _LONGEST_CHAIN, len(works))):
        unread.subtract(view for view in works[index].inputs if view in unread)
        if index >= end and not any(unread.values()):
            return index + 1
        if not works[index].output.is_private:
            return None
        unread[works[index].output] = readers[works[index].output]
    return None
