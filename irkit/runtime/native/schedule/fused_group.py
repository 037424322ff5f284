"""A fused group: tile ops that run back to back on one tile, so that the tensors between them never leave the cache."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from irkit import limits
from irkit.kernels.records import SCRATCH_SLOT, SLACK, Record
from irkit.runtime.native.tile_ops.base import TileOp
from irkit.runtime.native.tile_ops.copies import CopyOp, copy_calls
from irkit.runtime.native.tile_ops.loops import Box, Cursor, ceiling, cursor, extents, largest, least, most
from irkit.runtime.native.views import View, constant, dense_strides, new_view

_SHORTEST_RUN = 32
_CROWDED_PITCH = 128
"""Pixels that lie a multiple of this many floats apart crowd into a few sets of the cache."""


class Member(NamedTuple):
    """A tile op, with what a fused group asks of it again and again."""

    tile_op: TileOp
    inputs: Sequence[View]
    grains: Sequence[int]


class Region(NamedTuple):
    """For one tile op and one tile: the box that it makes, and the boxes of its inputs."""

    box: Box
    needs: list[Box]


def members_of(tile_op: TileOp) -> list[Member]:
    """The tile op, after a copy of each input that it would read beyond the edge of, so that zeros can surround it."""
    members, inputs = [], list(tile_op.inputs)
    for position, (view, box) in enumerate(
        zip(inputs, tile_op.needs([(0, size) for size in tile_op.output.shape]), strict=True)
    ):
        if any(start < 0 or end > size for (start, end), size in zip(box, view.shape, strict=True)):
            inputs[position] = staged = View(view.buffer, view.shape, dense_strides(view.shape, view.order))
            copy = _Staging(inputs=[view], outputs=[staged], layers=tile_op.layers)
            members.append(Member(copy, [view], copy.grains))
    return [*members, Member(tile_op, inputs, tile_op.grains)]


class _Staging(CopyOp):
    """Needed only where the input comes from outside the fused group."""


@dataclass(eq=False)
class FusedGroup:
    """Only the last tile op's output is a whole tensor. The others exist a tile at a time, in each thread's scratch."""

    members: list[Member]

    @classmethod
    def of(cls, members: Sequence[Member]) -> FusedGroup:
        made, skipped, kept = set(), {}, []
        for member in members:
            if isinstance(member.tile_op, _Staging) and member.inputs[0] in made:
                skipped[member.tile_op.output] = member.inputs[0]
            else:
                kept.append(member._replace(inputs=[skipped.get(view, view) for view in member.inputs]))
                made.add(member.tile_op.output)
        return cls(kept)

    @property
    def output(self) -> View:
        return self.members[-1].tile_op.output

    @property
    def outputs(self) -> list[View]:
        return [self.output]

    @property
    def label(self) -> str:
        return " + ".join(member.tile_op.label for member in self.members)

    @property
    def overwritable(self) -> list[View]:
        """The inputs that only the last member reads, once, and only at the place that it writes."""
        buffers = Counter(view.buffer for view in self.inputs)
        last = self.members[-1]
        return [view for view in last.tile_op.overwritable if view in self.inputs and buffers[view.buffer] == 1]

    def used(self, view: View) -> list[View]:
        return [part for member in self.members if view in member.inputs for part in member.tile_op.used(view)]

    @cached_property
    def inner(self) -> set[View]:
        return {member.tile_op.output for member in self.members[:-1]}

    @property
    def inputs(self) -> list[View]:
        return [view for member in self.members for view in member.inputs if view not in self.inner]

    @cached_property
    def grains(self) -> list[int]:
        """Tiles suit every tile op that has their size on an axis: they follow its grain, and leave it long runs."""
        shape, grains = self.output.shape, list(self.members[-1].grains)
        for tile_op, _, own in self.members:
            for axis, (size, grain) in enumerate(zip(tile_op.output.shape[: len(shape)], own, strict=False)):
                if size == shape[axis] and grain < size:
                    grains[axis] = math.lcm(
                        grains[axis], grain, _SHORTEST_RUN if axis == tile_op.output.order[-1] else 1
                    )
        return grains

    @property
    def signature(self) -> Hashable:
        """Equal for fused groups that cost the same, such as the repeated blocks of a network."""
        place = {member.tile_op.output: index for index, member in enumerate(self.members)}
        return tuple(
            (
                tile_op.label,
                tile_op.output.shape,
                tile_op.output.order,
                tuple(grains),
                tile_op.cycles(tile_op.output.shape),
                view.shape,
                place.get(view),
            )
            for tile_op, inputs, grains in self.members
            for view in inputs
        )

    def regions(self, tile: Box) -> tuple[list[Region], dict[View, Box]]:
        """Walks back from a tile of the output. Also gives the box held of each inner tensor, border included."""
        held: dict[View, Box] = {}
        regions: list[Region] = []
        for tile_op, inputs, grains in reversed(self.members):
            box = tile
            if regions:
                box = _inside(held[tile_op.output], tile_op.output.shape, grains)
                held[tile_op.output] = _union(held[tile_op.output], box)
            regions.append(Region(box, tile_op.needs(box)))
            for view, need in zip(inputs, regions[-1].needs, strict=True):
                if view in self.inner:
                    held[view] = _union(held[view], need) if view in held else need
        return regions[::-1], held

    def calls(self, tiles: Box) -> Iterator[tuple[TileOp, Record]]:
        regions, held = self.regions(tiles)
        homes = {view: _scratch_view(view, box) for view, box in held.items()}

        def place(view: View, box: Box) -> Cursor:
            if view not in homes:
                return cursor(view, box)
            return cursor(
                homes[view], [(start - origin, 0) for (start, _), (origin, _) in zip(box, held[view], strict=True)]
            )

        for (tile_op, inputs, _), (box, needs) in zip(self.members, regions, strict=True):
            for border in _borders(held.get(tile_op.output), box, tile_op.output):
                zero = constant(np.array([tile_op.output.buffer.zero_bits], np.uint32).view(np.float32))
                zeros = Cursor(zero.buffer, 0, [0] * len(box))
                for record in copy_calls(extents(border), place(tile_op.output, border), zeros, tile_op.output.order):
                    yield tile_op, record
            xs = [place(view, need) for view, need in zip(inputs, needs, strict=True)]
            for record in tile_op.emit(box, place(tile_op.output, box), xs):
                yield tile_op, record


def _union(a: Box, b: Box) -> Box:
    return [(least(p[0], q[0]), most(p[1], q[1])) for p, q in zip(a, b, strict=True)]


def _inside(box: Box, shape: Sequence[int], grains: Sequence[int]) -> Box:
    """The part of a box that lies in the tensor, widened to whole grains. It is never empty."""
    inside = []
    for (start, end), size, grain in zip(box, shape, grains, strict=True):
        start, end = least(most(start, 0), size - 1), most(end, 1)
        if grain > 1:
            start, end = start // grain * grain, ceiling(end, grain) * grain
        inside.append((start, least(end, size)))
    return inside


def _borders(held: Box | None, made: Box, view: View) -> Iterator[Box]:
    """The slabs of a held box that lie outside the tensor."""
    if held is None:
        return
    rest = list(held)
    for axis in view.order:
        (start, end), (first, last) = held[axis], made[axis]
        for span in ((start, first), (last, end)):
            if largest(span[1] - span[0]) > 0:
                yield [*rest[:axis], span, *rest[axis + 1 :]]
        rest[axis] = made[axis]


def _scratch_view(view: View, box: Box) -> View:
    sizes, order = [largest(size) for size in extents(box)], view.order
    if sizes[order[-1]] % _CROWDED_PITCH == 0 and math.prod(sizes) > sizes[order[-1]]:
        sizes[order[-1]] += SLACK
    home = new_view(sizes, order, view.dtype, slot=SCRATCH_SLOT)
    limits.TENSOR_BYTES.enforce(home.buffer.size, "A padded tensor")
    return home
