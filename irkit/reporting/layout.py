"""Lays a graph out in rows, from top to bottom, by Sugiyama's method.

A wire that skips rows takes a narrow slot in each, so that it passes between boxes and never under one. All wires
from one box share those slots.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean

BOX_WIDTH, BOX_HEIGHT = 184, 40
ROW_PITCH = 66
_BOX_ROOM, _WIRE_ROOM = BOX_WIDTH + 24, 12
_WIRE_WEIGHT = 1e-3  # a wire gives way to a box, which keeps the trunk of a network straight
_MOST_WIRE_SLOTS = 30_000  # past this, the longest wires are drawn direct, which keeps the time linear
_SWEEPS = 5


@dataclass(frozen=True)
class Layout:
    centres: list[tuple[int, int]]
    wires: list[str]
    """For each box, the SVG path of all wires that leave it."""


@dataclass(eq=False)
class _Slot:
    row: int
    is_box: bool
    x: float = 0.0
    above: list[_Slot] = field(default_factory=list)
    below: list[_Slot] = field(default_factory=list)

    @property
    def room(self) -> int:
        return _BOX_ROOM if self.is_box else _WIRE_ROOM

    def feed(self, other: _Slot) -> None:
        self.below.append(other)
        other.above.append(self)


def lay_out(sources: Sequence[Sequence[int]]) -> Layout:
    """`sources[i]` lists the boxes that feed box i. An edge from a later box closes a cycle, and is drawn direct."""
    readers: list[list[int]] = [[] for _ in sources]
    for index, feeding in enumerate(sources):
        for source in dict.fromkeys(feeding):
            readers[source].append(index)
    boxes = [_Slot(row, is_box=True) for row in _box_rows(readers)]
    rows, direct = _connect(boxes, [[boxes[index] for index in each] for each in readers])
    for sweep in range(_SWEEPS):
        _order(rows, downward=sweep % 2 == 0)
    for sweep in range(_SWEEPS):
        _place(rows, downward=sweep % 2 == 0)
    return Layout([(round(box.x), box.row * ROW_PITCH) for box in boxes], [_wire(box, direct[box]) for box in boxes])


def _box_rows(readers: Sequence[Sequence[int]]) -> list[int]:
    """Each box lies below all that feed it. One that nothing feeds sinks to just above its first reader."""
    rows = [0] * len(readers)
    forward = [[reader for reader in each if reader > index] for index, each in enumerate(readers)]
    for index, each in enumerate(forward):
        for reader in each:
            rows[reader] = max(rows[reader], rows[index] + 1)
    return [
        min(rows[reader] for reader in each) - 1 if each and not row else row
        for row, each in zip(rows, forward, strict=True)
    ]


def _connect(boxes: list[_Slot], readers: list[list[_Slot]]) -> tuple[list[list[_Slot]], dict[_Slot, list[_Slot]]]:
    """The slots of each row, and for each box the readers that its wires reach without slots."""
    rows: list[list[_Slot]] = [[] for _ in range(max((box.row for box in boxes), default=-1) + 1)]
    spans = [[reader.row - box.row for reader in each] for box, each in zip(boxes, readers, strict=True)]
    longest = len(rows)
    while sum(max([1, *(span for span in each if span <= longest)]) - 1 for each in spans) > _MOST_WIRE_SLOTS:
        longest //= 2
    direct = {}
    for box, each in zip(boxes, readers, strict=True):
        rows[box.row].append(box)
        direct[box] = [reader for reader in each if not 0 < reader.row - box.row <= longest]
        tip = box
        for reader in sorted((one for one in each if 0 < one.row - box.row <= longest), key=lambda one: one.row):
            while tip.row + 1 < reader.row:
                tip.feed(_Slot(tip.row + 1, is_box=False))
                tip = tip.below[-1]
                rows[tip.row].append(tip)
            tip.feed(reader)
    return rows, direct


def _order(rows: list[list[_Slot]], downward: bool) -> None:
    """Sorts each row by the mean place of its neighbours in the row before, which removes most crossings."""
    for row in rows if downward else reversed(rows):
        for slot in row:
            if neighbours := slot.above if downward else slot.below:
                slot.x = fmean([each.x for each in neighbours])
        row.sort(key=lambda slot: slot.x)
        for place, slot in enumerate(row):
            slot.x = place - (len(row) - 1) / 2


def _wanted_x(slot: _Slot, downward: bool) -> tuple[float, float]:
    """Where a slot would like to be, and how much that counts. Boxes line up with boxes, and wires with wires."""
    before, after = (slot.above, slot.below) if downward else (slot.below, slot.above)
    if alike := [each.x for each in before if each.is_box == slot.is_box]:
        return fmean(alike), 1.0 if slot.is_box else _WIRE_WEIGHT
    guides = [each.x for each in after if each.is_box == slot.is_box] or [each.x for each in before]
    return fmean(guides or [slot.x]), _WIRE_WEIGHT


def _place(rows: list[list[_Slot]], downward: bool) -> None:
    """Moves each row as near to its wishes as order and room allow: least squares, by pooling neighbours that touch."""
    for row in rows if downward else reversed(rows):
        offsets = [0.0]
        for left, right in pairwise(row):
            offsets.append(offsets[-1] + (left.room + right.room) / 2)
        pools: list[tuple[float, float, int]] = []
        for slot, offset in zip(row, offsets, strict=False):
            wanted, weight = _wanted_x(slot, downward)
            start, size = wanted - offset, 1
            while pools and pools[-1][0] > start:
                other_start, other_weight, other_size = pools.pop()
                start = (start * weight + other_start * other_weight) / (weight + other_weight)
                weight, size = weight + other_weight, size + other_size
            pools.append((start, weight, size))
        starts = [start for start, _, size in pools for _ in range(size)]
        for slot, start, offset in zip(row, starts, offsets, strict=False):
            slot.x = start + offset


def _wire(box: _Slot, direct: list[_Slot]) -> str:
    pieces = [_curve(box, reader) for reader in direct]
    tip: _Slot | None = box
    while tip:
        pieces += [_curve(tip, each) for each in tip.below]
        tip = next((each for each in tip.below if not each.is_box), None)
    return "".join(pieces)


def _curve(upper: _Slot, lower: _Slot) -> str:
    """From the foot of one slot to the head of a box, or on through the slot of a wire."""
    from_x, from_y = round(upper.x), upper.row * ROW_PITCH + BOX_HEIGHT // 2
    to_x, to_y = round(lower.x), lower.row * ROW_PITCH - BOX_HEIGHT // 2
    middle = (from_y + to_y) // 2
    bend = f"V{to_y}" if from_x == to_x else f"C{from_x} {middle} {to_x} {middle} {to_x} {to_y}"
    return f"M{from_x} {from_y}{bend}" + ("" if lower.is_box else f"v{BOX_HEIGHT}")
