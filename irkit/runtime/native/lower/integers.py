"""Offers the integer kernels where both the data and the weights of a convolution or a product are quantised."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from irkit.kernels import records
from irkit.kernels.library import Kernel
from irkit.kernels.processor import processor
from irkit.ops.definitions.convolutions import Filter
from irkit.ops.windows import Geometry
from irkit.runtime.compressed import Compressed, WholeWeights
from irkit.runtime.graph import Graph, Node
from irkit.runtime.native.graph.levels import Levels
from irkit.runtime.native.graph.nodes import LinearNode, Tail
from irkit.runtime.native.lower.context import Lowering
from irkit.runtime.native.tile_ops.integers import Coding, NarrowOp, word_count
from irkit.runtime.native.tile_ops.linear import Arranged, Weights, Words
from irkit.runtime.native.tile_ops.loops import ceiling
from irkit.runtime.native.tile_ops.zones import Zone, bands_of, zones_of
from irkit.runtime.native.views import View

_BYTE = range(-128, 128)
_MOST_ZONES = 49


def word_sizes() -> list[int]:
    """The channels that a word may hold for a dot product, the quickest first."""
    return [4, 2] if processor().multiplies_bytes else [2]


def integer_kernels(graph: Graph, node: Node) -> list[Kernel]:
    weights = graph.constants.get(node.inputs[1])
    if not (isinstance(weights, Compressed) and weights.is_quantised and graph.quantises):
        return []
    panels = range(1, processor().panel + 1)
    return [
        *((records.ConvolveWords, (vectors, size)) for size in word_sizes() for vectors in panels),
        *((records.Narrow, (size, is_planar)) for size in (2, 4) for is_planar in (False, True)),
        *((records.BlendWords, size) for size in (2, 4)),
        *((records.DepthwiseWords, size) for size in (2, 4) if isinstance(node.op, Filter) and node.op.grouped),
    ]


class Padding(NamedTuple):
    geometry: Geometry | None = None
    """That of a convolution which has padding."""
    drops_taps: bool = False
    """Whether some taps only ever meet padding, and so are left out."""


_UNPADDED = Padding()


class Operands(NamedTuple):
    """What differs between a tile op on floats and the same on words."""

    data: View
    weights: Weights
    tail: Tail
    per_word: int = 1
    zones: Sequence[Zone] = ()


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

    def _coding(self, per_word: int, padding: Padding) -> Coding | None:
        """Padding is the item of level 0. The offset is taken out of the sums once for each tap, so none may lack."""
        coding = Coding.of(self.levels, per_word)
        if coding and coding.offset and padding.geometry:
            return coding if self.levels.first <= 0 <= self.levels.last and not padding.drops_taps else None
        return coding

    def _zones(self, weights: Arranged, padding: Padding) -> list[Zone] | None:
        """None if they would be too many."""
        if not (padding.geometry and self.levels.fraction):
            return []
        bands = bands_of(padding.geometry)
        if math.prod(map(len, bands)) > _MOST_ZONES:
            return None
        taps = weights.arrange(cast(Compressed, weights.source).whole_numbers()).sum(2)
        scale = self._scale.reshape(-1, *[1] * len(bands))
        return zones_of(bands, taps.reshape(-1, *taps.shape[2:]) * scale * self.levels.fraction)

    def operands(
        self, lowering: Lowering, x: View, axis: int, weights: Arranged, depth_axis: int, padding: Padding = _UNPADDED
    ) -> dict[int, Operands]:
        """For each size of word that serves, the quickest first. Data that no tile op comes to read is never made."""
        depth, is_planar = weights.shape[depth_axis], not x.is_contiguous_along(axis)
        zones = self._zones(weights, padding)
        if zones is None or (is_planar and not x.is_contiguous_along(x.rank - 1)):
            return {}
        found, groups = {}, x.shape[axis] // depth
        for size in word_sizes():
            # Each group must begin a run of words, so narrow ones are joined.
            joined = 1 if groups == 1 else math.lcm(depth, word_count(1, size) * size) // depth
            count = ceiling(depth * joined, size) if is_planar else word_count(depth * joined, size)
            coding = self._coding(size, padding)
            weights_fit = size == 2 or (self.whole.least in _BYTE and self.whole.most in _BYTE)
            if coding and weights_fit and groups % joined == 0:
                words = Words(weights, self.whole, depth_axis, size, count, coding.offset, joined)
                data = _narrowed(lowering, x, coding, axis, groups // joined * count)
                found[size] = Operands(data, words, self._tail, size, zones)
        return found

    def depthwise_operands(self, lowering: Lowering, x: View, weights: Arranged, padding: Padding) -> Operands | None:
        """The kernel widens each item, so bytes serve on every processor. Each weight is the first of a pair."""
        coding, zones = self._coding(4, padding) or self._coding(2, padding), self._zones(weights, padding)
        if coding is None or zones is None:
            return None
        data = _narrowed(lowering, x, coding, 1, word_count(x.shape[1], coding.per_word))
        return Operands(data, Words(weights, self.whole, 2, 2, 1, coding.offset), self._tail, coding.per_word, zones)

    @property
    def _scale(self) -> np.ndarray:
        """From each channel's sum to its value."""
        own = self.node.tail.scale
        return self.whole.scale.astype(np.float64) * self.levels.step * (1 if own is None else own)

    @property
    def _tail(self) -> Tail:
        tail, scale = self.node.tail, self._scale
        bias = tail.bias + scale * self.levels.fraction * self.whole.sums
        return replace(tail, scale=scale.astype(np.float32), bias=bias.astype(np.float32))


def _narrowed(lowering: Lowering, x: View, coding: Coding, axis: int, words: int) -> View:
    """Nodes that read the same data share its words."""
    key = x, coding, axis, words
    if key not in lowering.as_words:
        lowering.as_words[key] = lowering.add(NarrowOp.of(x, coding, axis, words))
    return lowering.as_words[key]


def quantised(lowering: Lowering, node: LinearNode, columns: int, columns_first: bool) -> Quantised | None:
    weights = lowering.value(node.inputs[1])
    if node.levels is None or not isinstance(weights, Compressed):
        return None
    whole = weights.as_whole(columns, columns_first)
    found = whole and Quantised(node, node.levels, whole)
    return found if found and found.largest[-1] < 2**31 else None
