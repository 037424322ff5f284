"""Lays a graph out in rows, from top to bottom, by Sugiyama's method.

A wire that skips rows takes a narrow slot in each, so that it passes between boxes and never under one. All readers
of one tensor share those slots.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from statistics import fmean
from typing import NamedTuple

BOX_WIDTH, BOX_HEIGHT = 184, 36
ROW_PITCH = 86
_OUTPUT_ROOM = 108  # for the shape that is written on its wire
_BOX_GAP, _WIRE_ROOM = 24, 12
_ARROW_ROOM = 12
_WIRE_WEIGHT = 1e-3  # a wire gives way to a box, which keeps the trunk of a network straight
_MOST_WIRE_SLOTS = 30_000  # past this, the longest wires are drawn direct, which keeps the time linear
_SWEEPS = 5


class Box(NamedTuple):
    x: int
    y: int
    """Of its centre."""
    width: int


@dataclass(frozen=True)
class Wire:
    """The way of one output, as places from left to right."""

    start: int
    lane: list[int]
    """Where it passes each row below its box. A reader that lies beyond the lane, or above, is reached direct."""
    ends: list[tuple[int, int]]
    """Each reader, and where the wire meets it."""


@dataclass(frozen=True)
class Layout:
    boxes: list[Box]
    wires: list[list[Wire]]
    """For each output of each box."""


@dataclass(eq=False)
class _Slot:
    row: int
    width: int = 0
    """Of the box. A wire has none."""
    x: float = 0.0
    above: list[tuple[_Slot, float]] = field(default_factory=list)
    below: list[tuple[_Slot, float]] = field(default_factory=list)
    """Neighbours, each with how far to its right this slot must lie for the wire between them to be straight."""

    @property
    def is_box(self) -> bool:
        return self.width > 0

    @property
    def room(self) -> int:
        return self.width + _BOX_GAP if self.is_box else _WIRE_ROOM

    def feed(self, other: _Slot, offset: float) -> None:
        self.below.append((other, -offset))
        other.above.append((self, offset))


@dataclass(eq=False)
class _Output:
    box: _Slot
    offset: float
    """From the middle of the box."""
    readers: dict[int, _Slot]
    lane: list[_Slot] = field(default_factory=list)

    def reach(self, longest: int) -> int:
        """The rows down to the last reader that is no further than `longest`."""
        spans = (reader.row - self.box.row for reader in self.readers.values())
        return max([1, *(span for span in spans if span <= longest)])

    def fork(self, reader: _Slot) -> tuple[_Slot, float]:
        """The slot at which the branch to a reader leaves, and the wire's offset in it."""
        passed = reader.row - self.box.row - 1
        return (self.lane[passed - 1], 0.0) if 0 < passed <= len(self.lane) else (self.box, self.offset)


def lay_out(readers: Sequence[Sequence[Sequence[int]]]) -> Layout:
    """`readers[i][port]` lists the boxes that read that output of box i. A reader before its source closes a cycle."""
    widths = [max(BOX_WIDTH, len(ports) * _OUTPUT_ROOM) for ports in readers]
    boxes = list(map(_Slot, _box_rows(readers), widths))
    outputs = [
        [
            _Output(box, (port - (len(ports) - 1) / 2) * _OUTPUT_ROOM, {index: boxes[index] for index in reading})
            for port, reading in enumerate(ports)
        ]
        for box, ports in zip(boxes, readers, strict=True)
    ]
    rows = _connect(boxes, outputs)
    for sweep in range(_SWEEPS):
        _order(rows, downward=sweep % 2 == 0)
    for sweep in range(_SWEEPS):
        _place(rows, downward=sweep % 2 == 0)
    return Layout([Box(round(box.x), box.row * ROW_PITCH, box.width) for box in boxes], _wires(outputs))


def _box_rows(readers: Sequence[Sequence[Sequence[int]]]) -> list[int]:
    """Each box lies below all that feed it, and just above its first reader.

    So the heads of a detector end side by side, and a transformer's cache lies by the block that uses it.
    """
    rows = [0] * len(readers)
    forward = [[each for port in ports for each in port if each > index] for index, ports in enumerate(readers)]
    for index, each in enumerate(forward):
        for reader in each:
            rows[reader] = max(rows[reader], rows[index] + 1)
    for index in reversed(range(len(rows))):
        rows[index] = min((rows[reader] - 1 for reader in forward[index]), default=rows[index])
    return rows


def _connect(boxes: list[_Slot], outputs: list[list[_Output]]) -> list[list[_Slot]]:
    """Gives each output its lane, and returns the slots of each row."""
    rows: list[list[_Slot]] = [[] for _ in range(max((box.row for box in boxes), default=-1) + 1)]
    longest = len(rows)
    while sum(output.reach(longest) - 1 for each in outputs for output in each) > _MOST_WIRE_SLOTS:
        longest //= 2
    for box, each in zip(boxes, outputs, strict=True):
        rows[box.row].append(box)
        for output in each:
            output.lane = [_Slot(row) for row in range(box.row + 1, box.row + output.reach(longest))]
            for slot in output.lane:
                rows[slot.row].append(slot)
            for slot in (*output.lane, *output.readers.values()):
                source, offset = output.fork(slot)
                if source.row + 1 == slot.row:
                    source.feed(slot, offset)
    return rows


def _order(rows: list[list[_Slot]], downward: bool) -> None:
    """Sorts each row by the mean place of its neighbours in the row before, which removes most crossings."""
    for row in rows if downward else reversed(rows):
        for slot in row:
            if neighbours := slot.above if downward else slot.below:
                slot.x = fmean([each.x + offset / BOX_WIDTH for each, offset in neighbours])
        row.sort(key=lambda slot: slot.x)
        for place, slot in enumerate(row):
            slot.x = place - (len(row) - 1) / 2


def _wanted_x(slot: _Slot, downward: bool) -> tuple[float, float]:
    """Where a slot would like to be, and how much that counts. Boxes line up with boxes, and wires with wires."""
    before, after = (slot.above, slot.below) if downward else (slot.below, slot.above)
    if alike := [each.x + offset for each, offset in before if each.is_box == slot.is_box]:
        return fmean(alike), 1.0 if slot.is_box else _WIRE_WEIGHT
    guides = [(each, offset) for each, offset in after if each.is_box == slot.is_box] or before
    return fmean([each.x + offset for each, offset in guides] or [slot.x]), _WIRE_WEIGHT


def _place(rows: list[list[_Slot]], downward: bool) -> None:
    for row in rows if downward else reversed(rows):
        gaps = [(left.room + right.room) / 2 for left, right in pairwise(row)]
        for slot, x in zip(row, _spread([_wanted_x(slot, downward) for slot in row], gaps), strict=True):
            slot.x = x


def _spread(wishes: Sequence[tuple[float, float]], gaps: Sequence[float]) -> list[float]:
    """The places nearest to some weighted wishes that keep their order and gaps: least squares, by pooling."""
    offsets = list(accumulate(gaps, initial=0.0))
    pools: list[tuple[float, float, int]] = []
    for (wanted, weight), offset in zip(wishes, offsets, strict=False):
        start, size = wanted - offset, 1
        while pools and pools[-1][0] > start:
            other_start, other_weight, other_size = pools.pop()
            start = (start * weight + other_start * other_weight) / (weight + other_weight)
            weight, size = weight + other_weight, size + other_size
        pools.append((start, weight, size))
    starts = [start for start, _, size in pools for _ in range(size)]
    return [start + offset for start, offset in zip(starts, offsets, strict=False)]


def _wires(outputs: list[list[_Output]]) -> list[list[Wire]]:
    arriving: defaultdict[_Slot, list[_Output]] = defaultdict(list)
    for each in outputs:
        for output in each:
            for reader in output.readers.values():
                arriving[reader].append(output)
    arrows = {reader: _arrows(reader, each) for reader, each in arriving.items()}

    def wire(output: _Output) -> Wire:
        ends = [(index, round(arrows[reader][output])) for index, reader in output.readers.items()]
        return Wire(round(output.box.x + output.offset), [round(slot.x) for slot in output.lane], ends)

    return [[wire(output) for output in each] for each in outputs]


def _arrows(box: _Slot, arriving: list[_Output]) -> dict[_Output, float]:
    """Where each wire meets a box: towards the side that it comes from, and clear of the others."""
    forks = {output: output.fork(box) for output in arriving}
    origins = {output: slot.x + offset for output, (slot, offset) in forks.items()}
    ordered = sorted(arriving, key=origins.__getitem__)
    gap = min(_ARROW_ROOM, BOX_WIDTH / 2 / len(ordered))
    reach = BOX_WIDTH / 4
    wishes = [(min(max(origins[output], box.x - reach), box.x + reach), 1.0) for output in ordered]
    return dict(zip(ordered, _spread(wishes, [gap] * (len(ordered) - 1)), strict=True))
