"""Offers the integer kernels where both the data and the weights of a convolution or a product are quantised."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from irkit.kernels import records
from irkit.kernels.library import Kernel
from irkit.kernels.processor import processor
from irkit.ops.shape_checks import replaced
from irkit.runtime.compressed import Compressed, WholeWeights
from irkit.runtime.graph import Graph, Node
from irkit.runtime.native.graph.levels import Levels
from irkit.runtime.native.graph.nodes import LinearNode, MapNode, Tail
from irkit.runtime.native.lower.context import Lowering
from irkit.runtime.native.tile_ops.integers import NarrowOp, Rounding, word_grain
from irkit.runtime.native.tile_ops.linear import Arranged, Weights, Words
from irkit.runtime.native.tile_ops.loops import ceiling
from irkit.runtime.native.views import View, new_view

_BYTE = range(-128, 128)


def word_sizes() -> list[int]:
    """The channels that a word may hold, the quickest first."""
    return [4, 2] if processor().multiplies_bytes else [2]


def integer_kernels(graph: Graph, node: Node) -> list[Kernel]:
    weights = graph.constants.get(node.inputs[1])
    if not (isinstance(weights, Compressed) and weights.is_quantised and graph.quantises):
        return []
    panels = range(1, processor().panel + 1)
    return [
        *((records.ConvolveWords, (vectors, size)) for size in word_sizes() for vectors in panels),
        *((records.Narrow, (size, is_planar)) for size in word_sizes() for is_planar in (False, True)),
    ]


class Operands(NamedTuple):
    """What differs between a tile op on floats and the same on words."""

    data: View
    weights: Weights
    tail: Tail


class Quantised(NamedTuple):
    """A node whose sums are exact in 32 bits."""

    node: LinearNode
    levels: Levels
    whole: WholeWeights

    @property
    def largest(self) -> tuple[int, int, int]:
        """The sizes that no input, no weight and no sum exceeds."""
        first, last = self.levels.first, self.levels.last
        return max(-first, last), max(-self.whole.least, self.whole.most), self.whole.largest_sum(first, last)

    def _offset(self, per_word: int, is_padded: bool) -> int | None:
        """What to add to each input so that it fits a word's item. Padding is zeros, so it bears no offset."""
        if per_word == 2:
            return 0
        room = _BYTE if processor().bytes_have_sign else range(len(_BYTE))
        offset = 0 if is_padded else room.start - self.levels.first
        fits = self.levels.first + offset in room and self.levels.last + offset in room
        return offset if fits and self.whole.least in _BYTE and self.whole.most in _BYTE else None

    def operands(
        self, lowering: Lowering, x: View, axis: int, weights: Arranged, depth_axis: int, is_padded: bool
    ) -> dict[int, Operands]:
        """For each size of word that serves, the quickest first. Data that no tile op comes to read is never made."""
        offsets = {size: self._offset(size, is_padded) for size in word_sizes()}
        depth, is_planar = weights.shape[depth_axis], not x.is_contiguous_along(axis)
        if (is_padded and self.levels.fraction) or (is_planar and not x.is_contiguous_along(x.rank - 1)):
            return {}
        found, groups = {}, x.shape[axis] // depth
        for size, offset in offsets.items():
            grain = 1 if is_planar else word_grain(size)
            count = ceiling(depth, size * grain) * grain
            if offset is not None and (groups == 1 or count * size == depth):
                data = self._narrowed(lowering, x, axis, size, groups * count, offset)
                found[size] = Operands(data, Words(weights, self.whole, depth_axis, size, count, offset), self._tail)
        return found

    @property
    def _tail(self) -> Tail:
        tail = self.node.tail
        scale = self.whole.scale.astype(np.float64) * self.levels.step * (1 if tail.scale is None else tail.scale)
        bias = tail.bias + scale * self.levels.fraction * self.whole.sums
        return replace(tail, scale=scale.astype(np.float32), bias=bias.astype(np.float32))

    def _narrowed(self, lowering: Lowering, x: View, axis: int, per_word: int, words: int, offset: int) -> View:
        """Nodes that read the same data share its words."""
        key, is_planar = (x, axis, per_word, words, offset), not x.is_contiguous_along(axis)
        if key not in lowering.as_words:
            from_levels = x, 1 / self.levels.step, -self.levels.first - self.levels.fraction
            source, scale, shift = self._unquantised(lowering, x) or from_levels
            order = range(x.rank) if is_planar else [*(each for each in x.order if each != axis), axis]
            narrow = NarrowOp(
                inputs=[source],
                outputs=[new_view(replaced(x.shape, axis, words), order)],
                axis=axis,
                per_word=per_word,
                rounding=Rounding(scale, shift, self.levels.size - 1, self.levels.first + offset),
                is_planar=is_planar,
            )
            lowering.as_words[key] = lowering.add(narrow)
        return lowering.as_words[key]

    def _unquantised(self, lowering: Lowering, x: View) -> tuple[View, float, float] | None:
        """The input, scale and shift of a FakeQuantize that makes x only for nodes like this, and so need not run."""
        graph, ref = lowering.graph, self.node.inputs[0]
        if x is not lowering.view(ref) or not all(isinstance(each, LinearNode) for each in graph.readers[ref]):
            return None
        maker = graph.nodes[graph.places[ref]]
        if not (isinstance(maker, MapNode) and maker.function == "fake_quantize"):
            return None
        before, (scale, shift, _, step, _) = lowering.view(maker.inputs[0]), map(np.asarray, maker.operands[1:])
        lies_alike = (before.shape, before.order) == (x.shape, x.order) and before.is_contiguous_along(x.order[-1])
        return (
            (before, scale.item(), shift.item())
            if lies_alike and scale.size == shift.size == 1 and step.min() > 0
            else None
        )


def quantised(lowering: Lowering, node: LinearNode, columns: int, columns_first: bool) -> Quantised | None:
    weights = lowering.value(node.inputs[1])
    if node.levels is None or not isinstance(weights, Compressed):
        return None
    whole = weights.as_whole(columns, columns_first)
    found = whole and Quantised(node, node.levels, whole)
    return found if found and found.largest[-1] < 2**31 else None
