"""Ops that sum rows of a table, bag by bag."""

import math

import numpy as np

from irkit.ir.attributes import Attributes
from irkit.ops.base import Fact, Op
from irkit.ops.shape_checks import (
    checked_indices,
    integer,
    per_channel,
    require,
    require_integer,
    require_rank,
    require_room,
    require_shape,
    sizes,
)
from irkit.ops.table import op


class Embedding(Op):
    def parse(self, attributes: Attributes) -> None:
        self.reduction = attributes.choice("reduction", ("sum", "mean"), "sum")

    def output(self, table: Fact, indices: Fact, weights: Fact | None, bags: int) -> Fact:
        require_rank(table, "table", 1, math.inf)
        require_integer(indices, "indices")
        if weights:
            require_shape(weights, "weights", indices.shape)
        return Fact((bags, *table.shape[1:]), table.dtype)

    def summed(
        self,
        table: np.ndarray,
        indices: np.ndarray,
        bags: np.ndarray,
        count: int,
        default: np.ndarray | None,
        weights: np.ndarray | None,
    ) -> np.ndarray:
        """`bags` gives the bag of each index. An empty bag gets the default row, or zeros."""
        require_room((len(indices), *table.shape[1:]), table.dtype, "Its chosen rows")
        rows = table[checked_indices(indices, len(table), lowest=0)]
        if weights is not None:
            rows = rows * per_channel(weights, table.ndim, 0)
        result = np.zeros((count, *table.shape[1:]), table.dtype)
        bags = checked_indices(bags, count, lowest=0)
        np.add.at(result, bags, rows)
        members = np.bincount(bags, minlength=count)
        if default is not None and integer(default, "default index") != -1:
            result[members == 0] = table[checked_indices(default.reshape(()), len(table), lowest=0)]
        return result / per_channel(np.maximum(members, 1), table.ndim, 0) if self.reduction == "mean" else result


@op("EmbeddingBagOffsets", 15)
class EmbeddingBagOffsets(Embedding):
    index_operands = (1, 2, 3)

    def infer(
        self, table: Fact, indices: Fact, offsets: Fact, default: Fact | None = None, weights: Fact | None = None
    ) -> Fact:
        require_rank(indices, "indices", 1)
        require_rank(offsets, "offsets", 1)
        return self.output(table, indices, weights, offsets.shape[0])

    def run(
        self,
        table: np.ndarray,
        indices: np.ndarray,
        offsets: np.ndarray,
        default: np.ndarray | None = None,
        weights: np.ndarray | None = None,
    ) -> np.ndarray:
        edges = np.append(offsets.astype(np.int64), len(indices))
        require(edges[0] >= 0 and (np.diff(edges) >= 0).all(), f"Its offsets must rise from 0 to {len(indices)}.")
        bags, used = np.repeat(np.arange(len(offsets)), np.diff(edges).astype(np.intp)), slice(edges[0], None)
        return self.summed(
            table, indices[used], bags, len(offsets), default, None if weights is None else weights[used]
        )


@op("EmbeddingBagOffsetsSum", 3)
class EmbeddingBagOffsetsSum(EmbeddingBagOffsets):
    pass


@op("EmbeddingBagPacked", 15)
class EmbeddingBagPacked(Embedding):
    index_operands = (1,)

    def infer(self, table: Fact, indices: Fact, weights: Fact | None = None) -> Fact:
        require_rank(indices, "indices", 2)
        return self.output(table, indices, weights, indices.shape[0])

    def run(self, table: np.ndarray, indices: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        bags = np.repeat(np.arange(len(indices)), indices.shape[1])
        return self.summed(table, indices.ravel(), bags, len(indices), None, weights)


@op("EmbeddingBagPackedSum", 3)
class EmbeddingBagPackedSum(EmbeddingBagPacked):
    pass


@op("EmbeddingSegmentsSum", 3)
class EmbeddingSegmentsSum(Embedding):
    index_operands = (1, 2, 3, 4)

    def infer(
        self,
        table: Fact,
        indices: Fact,
        segments: Fact,
        count: Fact,
        default: Fact | None = None,
        weights: Fact | None = None,
    ) -> Fact:
        require_rank(indices, "indices", 1)
        require_shape(segments, "segment ids", indices.shape)
        return self.output(table, indices, weights, sizes(count, "number of segments", 1)[0])

    def run(
        self,
        table: np.ndarray,
        indices: np.ndarray,
        segments: np.ndarray,
        count: np.ndarray,
        default: np.ndarray | None = None,
        weights: np.ndarray | None = None,
    ) -> np.ndarray:
        return self.summed(table, indices, segments, integer(count, "number of segments"), default, weights)
