"""Matrix products and look-ups on compressed weights, which are packed as narrow as they are stored."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from irkit.kernels import records
from irkit.runtime.compressed import Compressed
from irkit.runtime.native.tile_ops.base import TileOp
from irkit.runtime.native.tile_ops.linear import LinearOp, WeightStore, panel_width, pixel_block, product_cycles
from irkit.runtime.native.tile_ops.loops import Address, Box, Cursor, address, ceiling, extents, merged_loops, nests
from irkit.runtime.native.views import Buffer, View

_SHORTEST_GROUP = 8
"""Any shorter, and the zero points and scales would take more room than floats."""
_SLAB = 1 << 20
"""So many weights are packed at a time, which keeps the copies small."""
_LOOK_UP_CYCLES = 4


def packing_of(weights: Compressed) -> str:
    return ("u4" if weights.stored.bits <= 4 else "u8") if weights.is_quantised else weights.stored.name


@dataclass(frozen=True, eq=False)
class NarrowMatrix:
    """Weights as [columns, depth], or else as [depth, columns]. `records.PACKINGS` describes their panels."""

    weights: Compressed
    columns: int
    columns_first: bool
    groups: int

    @classmethod
    def of(cls, weights: Compressed, columns: int, columns_first: bool) -> "NarrowMatrix | None":
        groups = weights.groups(columns, columns_first)
        if groups is None or (groups > 1 and math.prod(weights.shape) // columns // groups < _SHORTEST_GROUP):
            return None
        return cls(weights, columns, columns_first, groups)

    @property
    def depth(self) -> int:
        return math.prod(self.weights.shape) // self.columns

    @property
    def packing(self) -> str:
        return packing_of(self.weights)

    @cached_property
    def _group_words(self) -> int:
        packing = records.PACKINGS[self.packing]
        return packing.head_words(panel_width()) + self.depth // self.groups * packing.row_words(panel_width())

    def bytes_for(self, columns: int) -> int:
        return ceiling(columns, panel_width()) * self.groups * self._group_words * records.FLOAT.itemsize

    def packed(self, store: WeightStore) -> View:
        """[panel, group, word]. A product and a look-up of tied weights get the same."""
        shape = ceiling(self.columns, panel_width()), self.groups, self._group_words
        return store.packed(self.weights, (self.columns, self.columns_first), shape, self._fill)

    def _fill(self, target: np.ndarray) -> None:
        weights, width = self.weights, panel_width()
        head = records.PACKINGS[self.packing].head_words(width)
        codes = weights.blob.raw().view("<u2") if self.packing == "bf16" else weights.codes()  # NumPy would widen them
        codes = codes.reshape(self.columns, -1) if self.columns_first else codes.reshape(-1, self.columns).T
        offset = 2 ** (weights.stored.bits - 1) if codes.dtype.kind == "i" else 0  # kernels take no sign
        if head:
            zero_point, scale = weights.factors(self.columns, self.columns_first)
            target[..., :width], target[..., width:head] = (_panels(each) for each in (zero_point + offset, scale))
        step = ceiling(_SLAB, width * self.depth)
        for first in range(0, len(target), step):
            rows = self._narrowed(_panels(codes[first * width : (first + step) * width]), offset)
            target[first : first + step, :, head:].view(np.uint8)[...] = rows.view(np.uint8).reshape(
                len(rows), self.groups, -1
            )
        weights.blob.release()

    def _narrowed(self, codes: np.ndarray, offset: int) -> np.ndarray:
        if offset:
            codes = codes.view(np.uint8) + np.uint8(offset)
        if self.packing == "u4":
            low, high = np.split(codes, 2, -1)
            return low | high << 4
        return codes


def _panels(columns: np.ndarray) -> np.ndarray:
    """From [column, depth] to [panel, depth, width], with zeros after the last column."""
    if spare := -len(columns) % panel_width():
        columns = np.pad(columns, ((0, spare), (0, 0)))
    return np.ascontiguousarray(columns.reshape(-1, panel_width(), columns.shape[1]).swapaxes(1, 2))


@dataclass(eq=False, kw_only=True)
class WideningProductOp(LinearOp):
    """[*rows, depth] times one matrix."""

    exposure = 0.5
    matrix: NarrowMatrix

    @property
    def label(self) -> str:
        return f"matrix product, {self.matrix.weights.stored.common_name} weights"

    @property
    def grains(self) -> Sequence[int]:
        return [*[1] * (self.output.rank - 1), panel_width()]

    def needs(self, box: Box) -> list[Box]:
        data = [*box[:-1], (0, self.matrix.depth)]
        return [data, box] if self.tail.has_residual else [data]

    def cycles(self, sizes: Sequence[int]) -> float:
        return product_cycles(math.prod(sizes[:-1]), self.matrix.depth, sizes[-1])

    def weight_bytes(self, sizes: Sequence[int]) -> int:
        return self.matrix.bytes_for(sizes[-1])

    def emit(self, box: Box, y: Cursor, xs: Sequence[Cursor]) -> Iterator[records.Record]:
        matrix, packed, (first, end) = self.matrix, self.matrix.packed(self.store), box[-1]
        widened = Buffer(matrix.depth * panel_width(), slot=records.SCRATCH_SLOT)
        cursors = [y, xs[-1] if self.tail.has_residual else y, xs[0]]
        for nest in nests(merged_loops(extents(box), cursors, range(len(box) - 1)), cursors, 3):
            yield records.WideningProduct(
                variant=matrix.packing,
                **nest.counts,
                **self.finishing(first, end - first, *nest.addresses[:2]),
                x=nest.addresses[2],
                w=address(packed, first // panel_width() * packed.strides[0]),
                widened=Address(widened, 0),
                groups=matrix.groups,
                depth=matrix.depth // matrix.groups,
                block=pixel_block(matrix.depth),
            )


@dataclass(eq=False, kw_only=True)
class LookUpOp(TileOp):
    """From indices [*places, 1] to those columns of a matrix, [*places, depth]."""

    matrix: NarrowMatrix
    store: WeightStore

    @property
    def label(self) -> str:
        return f"look-up, {self.matrix.weights.stored.common_name} weights"

    @property
    def reads_beyond(self) -> bool:
        return False

    @property
    def grains(self) -> Sequence[int]:
        return [*[1] * (self.output.rank - 1), self.matrix.depth]

    def cycles(self, sizes: Sequence[int]) -> float:
        return _LOOK_UP_CYCLES * math.prod(sizes)

    def emit(self, box: Box, y: Cursor, xs: Sequence[Cursor]) -> Iterator[records.Record]:
        matrix, cursors = self.matrix, [y, xs[0]]
        for nest in nests(merged_loops(extents(box), cursors, range(len(box) - 1)), cursors, 3):
            yield records.LookUp(
                variant=matrix.packing,
                **nest.counts,
                y=nest.addresses[0],
                indices=nest.addresses[1],
                w=address(matrix.packed(self.store)),
                channels=matrix.columns,
                groups=matrix.groups,
                depth=matrix.depth // matrix.groups,
            )
