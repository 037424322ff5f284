"""A chain: works that run back to back on one tile, so that the tensors between them never leave the cache."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from irkit import limits
from irkit.kernels.records import SCRATCH_SLOT, SLACK, Record
from irkit.runtime.native.tile_ops.base import Work
from irkit.runtime.native.tile_ops.copies import CopyWork, copy_calls
from irkit.runtime.native.tile_ops.loops import Box, Window, ceiling, extents, largest, least, most, window
from irkit.runtime.native.views import Buffer, View, constant, dense_strides

_SHORTEST_RUN = 32
_CROWDED_PITCH = 128
"""Pixels that lie a multiple of this many floats apart crowd into a few sets of the cache."""


class Link(NamedTuple):
    """A work, with what a chain asks of it again and again."""

    work: Work
    inputs: Sequence[View]
    grains: Sequence[int]


class Region(NamedTuple):
    """For one work and one tile: the box that it makes, and the boxes of its inputs."""

    box: Box
    needs: list[Box]


def links_of(work: Work) -> list[Link]:
    """The work, after a copy of each input that it would read beyond the edge of, so that zeros can surround it."""
    links, inputs = [], list(work.inputs)
    for position, (view, box) in enumerate(
        zip(inputs, work.needs([(0, size) for size in work.output.shape]), strict=True)
    ):
        if any(start < 0 or end > size for (start, end), size in zip(box, view.shape, strict=True)):
            inputs[position] = staged = View(view.buffer, view.shape, dense_strides(view.shape, view.order))
            copy = _Staging(inputs=[view], output=staged, layers=work.layers)
            links.append(Link(copy, [view], copy.grains))
    return [*links, Link(work, inputs, work.grains)]


class _Staging(CopyWork):
    """Needed only where the input comes from outside the chain."""


@dataclass(eq=False)
class Chain:
    """Only the last work's output is a whole tensor. The others exist a tile at a time, in each thread's scratch."""

    links: list[Link]

    @classmethod
    def of(cls, links: Sequence[Link]) -> Chain:
        made, skipped, kept = set(), {}, []
        for link in links:
            if isinstance(link.work, _Staging) and link.inputs[0] in made:
                skipped[link.work.output] = link.inputs[0]
            else:
                kept.append(link._replace(inputs=[skipped.get(view, view) for view in link.inputs]))
                made.add(link.work.output)
        return cls(kept)

    @property
    def output(self) -> View:
        return self.links[-1].work.output

    @cached_property
    def inner(self) -> set[View]:
        return {link.work.output for link in self.links[:-1]}

    @property
    def inputs(self) -> list[View]:
        return [view for link in self.links for view in link.inputs if view not in self.inner]

    @cached_property
    def grains(self) -> list[int]:
        """Tiles suit every work that has their size on an axis: they follow its grain, and leave it long runs."""
        shape, grains = self.output.shape, list(self.links[-1].grains)
        for work, _, own in self.links:
            for axis, (size, grain) in enumerate(zip(work.output.shape[: len(shape)], own, strict=False)):
                if size == shape[axis] and grain < size:
                    grains[axis] = math.lcm(grains[axis], grain, _SHORTEST_RUN if axis == work.output.order[-1] else 1)
        return grains

    @property
    def signature(self) -> Hashable:
        """Equal for chains that cost the same, such as the repeated blocks of a network."""
        place = {link.work.output: index for index, link in enumerate(self.links)}
        return tuple(
            (
                work.label,
                work.output.shape,
                work.output.order,
                tuple(grains),
                work.cycles(work.output.shape),
                view.shape,
                place.get(view),
            )
            for work, inputs, grains in self.links
            for view in inputs
        )

    def regions(self, tile: Box) -> tuple[list[Region], dict[View, Box]]:
        """Walks back from a tile of the output. Also gives the box held of each inner tensor, border included."""
        held: dict[View, Box] = {}
        regions: list[Region] = []
        for work, inputs, grains in reversed(self.links):
            box = tile
            if regions:
                box = _inside(held[work.output], work.output.shape, grains)
                held[work.output] = _union(held[work.output], box)
            regions.append(Region(box, work.needs(box)))
            for view, need in zip(inputs, regions[-1].needs, strict=True):
                if view in self.inner:
                    held[view] = _union(held[view], need) if view in held else need
        return regions[::-1], held

    def calls(self, tiles: Box) -> Iterator[tuple[Work, Record]]:
        regions, held = self.regions(tiles)
        homes = {view: _scratch_view(view, box) for view, box in held.items()}

        def place(view: View, box: Box) -> Window:
            if view not in homes:
                return window(view, box)
            return window(
                homes[view], [(start - origin, 0) for (start, _), (origin, _) in zip(box, held[view], strict=True)]
            )

        zero = constant(np.zeros(1, np.float32))
        for (work, inputs, _), (box, needs) in zip(self.links, regions, strict=True):
            for border in _borders(held.get(work.output), box, work.output):
                zeros = Window(zero.buffer, 0, [0] * len(box))
                for record in copy_calls(extents(border), place(work.output, border), zeros, work.output.order):
                    yield work, record
            xs = [place(view, need) for view, need in zip(inputs, needs, strict=True)]
            for record in work.emit(box, place(work.output, box), xs):
                yield work, record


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
    size = 4 * (math.prod(sizes) + SLACK)
    limits.TENSOR_BYTES.enforce(size, "A padded tensor")
    return View(Buffer(size, SCRATCH_SLOT), tuple(sizes), dense_strides(sizes, order))
