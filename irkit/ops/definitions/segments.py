"""Ops on rows that come in groups of varying length."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from irkit.ir.attributes import Attributes
from irkit.ir.model import Shape
from irkit.ops.base import DataDependent, Fact, Op
from irkit.ops.shape_checks import (
    Operand,
    checked_indices,
    common_type,
    require,
    require_integer,
    require_rank,
    require_room,
    require_shape,
    require_single,
    sizes,
    value_of,
)
from irkit.ops.table import op


@op("SegmentMax", 16)
class SegmentMax(Op):
    """Without a number of segments, the largest id tells it. With one, rows of later segments are left out."""

    index_operands = (1, 2)
    shape_depends_on_data = True

    def parse(self, attributes: Attributes) -> None:
        self.fills_with_zero = attributes.choice("fill_mode", ("zero", "lowest")) == "zero"

    def infer(self, x: Fact, segments: Fact, count: Fact | None = None) -> Fact:
        require_rank(x, "input", 1, math.inf)
        require_integer(segments, "segment ids")
        require_shape(segments, "segment ids", x.shape[:1])
        return Fact((self._count(segments, count), *x.shape[1:]), x.dtype)

    @staticmethod
    def lowest(dtype: np.dtype) -> float:
        return float(np.finfo(dtype).min) if dtype.kind == "f" else np.iinfo(dtype).min

    def _count(self, segments: Operand, count: Operand | None) -> int:
        if count is not None:
            return sizes(count, "number of segments", 1)[0]
        return int(value_of(segments).astype(np.int64).max(initial=-1)) + 1

    def run(self, x: np.ndarray, segments: np.ndarray, count: np.ndarray | None = None) -> np.ndarray:
        total = self._count(segments, count)
        used = segments.astype(np.int64) < total
        places = checked_indices(segments[used], total, lowest=0)
        result = np.full((total, *x.shape[1:]), 0 if self.fills_with_zero else self.lowest(x.dtype), x.dtype)
        result[places] = x[used]
        np.maximum.at(result, places, x[used])
        return result


@op("SparseFillEmptyRows", 16)
class SparseFillEmptyRows(DataDependent):
    """Puts a value at the start of each empty row of a sparse matrix. Gives its places, values and empty rows."""

    index_operands = (1, 2)
    shape_depends_on_data = True

    def output_types(self, values: Fact, dense_shape: Fact, places: Fact, default: Fact) -> list[DTypeLike]:
        require_rank(values, "values", 1)
        require_integer(places, "indices")
        require_shape(places, "indices", (values.shape[0], 2))
        require_single(default, "default value")
        return [places.dtype, common_type(values, default), bool]

    def run(
        self, values: np.ndarray, dense_shape: np.ndarray, places: np.ndarray, default: np.ndarray
    ) -> list[np.ndarray]:
        rows, _ = sizes(dense_shape, "dense shape", 2)
        require_room((rows, 2), places.dtype, "Its indices")
        is_empty = np.bincount(checked_indices(places[:, 0], rows, lowest=0), minlength=rows) == 0
        empty = np.flatnonzero(is_empty)
        places = np.concatenate([places, np.column_stack([empty, np.zeros_like(empty)])])
        order = np.lexsort(places.T[::-1])
        return [places[order], np.concatenate([values, default.repeat(len(empty))])[order], is_empty]


@op("GroupedMatMul", 17)
class GroupedMatMul(Op):
    """Each group of rows times its own transposed weights. A group is a batch item, or ends at an offset."""

    index_operands = (2,)
    is_heavy = True

    def infer(self, x: Fact, weights: Fact, ends: Fact | None = None) -> Fact:
        require_rank(weights, "weights", 3)
        groups, width, depth = weights.shape
        require_shape(x, "input", (-1, depth) if ends else (groups, -1, depth))
        if ends:
            require_integer(ends, "offsets")
            require_shape(ends, "offsets", (groups,))
        return Fact((*x.shape[:-1], width), common_type(x, weights))

    def run(self, x: np.ndarray, weights: np.ndarray, ends: np.ndarray | None = None) -> np.ndarray:
        if ends is None:
            return self.matmul(x, weights.swapaxes(1, 2))
        edges = [0, *ends.tolist()]
        require(edges == sorted(edges) and edges[-1] == len(x), f"Its offsets must rise to its {len(x)} rows.")
        result = np.empty((len(x), weights.shape[1]), x.dtype)
        for group, (start, stop) in enumerate(itertools.pairwise(edges)):
            result[start:stop] = self.matmul(x[start:stop], weights[group].T)
        return result

    def flops(self, inputs: Sequence[Shape], outputs: Sequence[Shape]) -> int:
        return 2 * math.prod(outputs[0]) * inputs[0][-1]
