"""Ops that sort and search."""

import math

import numpy as np
from numpy.typing import DTypeLike

from irkit.ir.attributes import Attributes
from irkit.ir.model import Model, Ref
from irkit.ops.base import DataDependent, Fact, Op
from irkit.ops.boxes import best_first
from irkit.ops.shape_checks import (
    Operand,
    along,
    index_type,
    integer,
    merged,
    normal_axis,
    replaced,
    require,
    require_rank,
    require_room,
    size_of,
    sizes,
)
from irkit.ops.table import op
from irkit.ops.traits import AFTER_THE_FIRST


@op("TopK", 1, 3, 11)
class TopK(Op):
    """Of equal values, the one with the lower index comes first."""

    score_operand = 0
    selects_values = True
    index_operands = AFTER_THE_FIRST
    non_negative_outputs = (1,)

    def parse(self, attributes: Attributes) -> None:
        self.axis = attributes.integer("axis")
        self.mode = attributes.choice("mode", ("max", "min"))
        self.sort = attributes.choice("sort", ("value", "index", "none"))
        self.index_type = index_type(attributes, "index_element_type", "i32")

    def count(self, x: Operand, k: Operand) -> int:
        """How many values are kept."""
        return min(sizes(k, "k", 1)[0], x.shape[normal_axis(self.axis, len(x.shape))])

    def infer(self, x: Fact, k: Fact) -> list[Fact]:
        shape = replaced(x.shape, normal_axis(self.axis, x.rank), self.count(x, k))
        return [Fact(shape, x.dtype), Fact(shape, self.index_type)]

    def run(self, x: np.ndarray, k: np.ndarray) -> list[np.ndarray]:
        axis, count = normal_axis(self.axis, x.ndim), self.count(x, k)
        if count == 1:
            indices = (x.argmax if self.mode == "max" else x.argmin)(axis, keepdims=True)
        elif x.dtype.kind == "f":
            indices = best_first((x if self.mode == "max" else -x).swapaxes(axis, -1), count).swapaxes(axis, -1)
        else:
            indices = np.argsort(x if self.mode == "min" else ~x, axis, kind="stable")[along(axis, slice(count))]
        if self.sort == "index":
            indices = np.sort(indices, axis)
        return [np.take_along_axis(x, indices, axis), indices]

    @classmethod
    def index_range(cls, model: Model, ref: Ref) -> int:
        layer = model.layer(ref.layer)
        return layer.inputs[0].shape[layer.attributes.integer("axis", -1)] if ref.port else 0


@op("NonZero", 3)
class NonZero(DataDependent):
    shape_depends_on_data = True
    non_negative_outputs = (0,)

    def parse(self, attributes: Attributes) -> None:
        self.dtype = index_type(attributes, "output_type")

    def output_types(self, x: Fact) -> list[DTypeLike]:
        return [self.dtype]

    def run(self, x: np.ndarray) -> list[np.ndarray]:
        require_room((x.ndim, int(np.count_nonzero(x))), self.dtype, "Its output")
        return [np.array(np.nonzero(np.atleast_1d(x)))]

    @classmethod
    def index_range(cls, model: Model, ref: Ref) -> int:
        shape = model.layer(ref.layer).inputs[0].shape
        return -1 if -1 in shape else max(shape, default=1)


@op("Unique", 10)
class Unique(DataDependent):
    shape_depends_on_data = True
    index_operands = AFTER_THE_FIRST

    def parse(self, attributes: Attributes) -> None:
        self.sorted = attributes.flag("sorted", True)
        self.index_type = index_type(attributes, "index_element_type")
        self.count_type = index_type(attributes, "count_element_type")

    def output_types(self, x: Fact, axis: Fact | None = None) -> list[DTypeLike]:
        return [x.dtype, self.index_type, self.index_type, self.count_type]

    def run(self, x: np.ndarray, axis: np.ndarray | None = None) -> list[np.ndarray]:
        chosen = None if axis is None else normal_axis(integer(axis, "axis"), x.ndim)
        values, firsts, inverse, counts = np.unique(x, True, True, True, chosen)
        order = np.arange(len(firsts)) if self.sorted else np.argsort(firsts)
        return [values.take(order, chosen), firsts[order], np.argsort(order)[inverse.ravel()], counts[order]]

    @classmethod
    def index_range(cls, model: Model, ref: Ref) -> int:
        return size_of(model.layer(ref.layer).inputs[0].shape) if ref.port else 0


@op("Bucketize", 3)
class Bucketize(Op):
    def parse(self, attributes: Attributes) -> None:
        self.dtype = index_type(attributes, "output_type")
        self.with_right_bound = attributes.flag("with_right_bound", True)

    def infer(self, x: Fact, bounds: Fact) -> Fact:
        require_rank(bounds, "bounds", 1)
        return Fact(x.shape, self.dtype)

    def run(self, x: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        return np.searchsorted(bounds, x, "left" if self.with_right_bound else "right")

    @classmethod
    def index_range(cls, model: Model, ref: Ref) -> int:
        bounds = size_of(model.layer(ref.layer).inputs[1].shape)
        return bounds + 1 if bounds >= 0 else -1


@op("SearchSorted", 15)
class SearchSorted(Op):
    def parse(self, attributes: Attributes) -> None:
        self.dtype = index_type(attributes, "output_type")
        self.right_mode = attributes.flag("right_mode", False)

    def infer(self, sequence: Fact, values: Fact) -> Fact:
        require_rank(sequence, "sorted sequence", 1, math.inf)
        if sequence.rank > 1:
            require(values.rank, "Its values must have the rank of its sorted sequence.")
            merged(sequence.shape[:-1], values.shape[:-1])
        return Fact(values.shape, self.dtype)

    def run(self, sequence: np.ndarray, values: np.ndarray) -> np.ndarray:
        result = np.empty(values.shape, self.dtype)
        for row in np.ndindex(sequence.shape[:-1]):
            result[row] = np.searchsorted(sequence[row], values[row], "right" if self.right_mode else "left")
        return result

    @classmethod
    def index_range(cls, model: Model, ref: Ref) -> int:
        length = model.layer(ref.layer).inputs[0].shape[-1]
        return length + 1 if length >= 0 else -1


@op("Histc", 17)
class Histc(Op):
    """Counts the values in bins of one width. If `min` equals `max`, the data gives the range."""

    def parse(self, attributes: Attributes) -> None:
        self.bins, self.keeps_type = attributes.integer("bins", 100), attributes.flag("preserve_input_type", True)
        self.low, self.high = attributes.number("min", 0), attributes.number("max", 0)
        require(self.bins > 0 and self.low <= self.high, "It needs a bin, and a max that is not below its min.")

    def infer(self, x: Fact) -> Fact:
        return Fact((self.bins,), x.dtype if self.keeps_type else np.int32)

    def run(self, x: np.ndarray) -> np.ndarray:
        values, low, high = x[~np.isnan(x)].astype(np.float64), self.low, self.high
        if low == high and values.size:
            low, high = values.min(), values.max()
        if low == high:
            low, high = low - 1, high + 1
        require(np.isfinite(high - low), f"Its range, from {low} to {high}, is not finite.")
        places = (values[(values >= low) & (values <= high)] - low) * self.bins / (high - low)
        return np.bincount(np.minimum(places.astype(np.intp), self.bins - 1), minlength=self.bins)
