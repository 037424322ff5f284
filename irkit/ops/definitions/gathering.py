"""Ops that read a tensor at given indices."""

import math

import numpy as np

from irkit.ir.attributes import Attributes
from irkit.ir.model import Layer, Model
from irkit.ops.base import Fact, Undetermined
from irkit.ops.definitions.shapes import Movement
from irkit.ops.scaling import Scaling
from irkit.ops.shape_checks import (
    Operand,
    checked_indices,
    integer,
    merged,
    normal_axis,
    replaced,
    require,
    require_integer,
    require_rank,
    require_shape,
    require_single,
    size_of,
)
from irkit.ops.table import op


@op("Gather", 1, 7, 8)
class Gather(Movement):
    """A negative index counts from the end, and one out of range gives zeros."""

    weight_operand = 0

    def parse(self, attributes: Attributes) -> None:
        self.batch_dims = attributes.integer("batch_dims", 0)

    def axes(self, x: Operand, indices: Operand, axis: Operand) -> tuple[int, int]:
        """The axis and the number of batch axes, both non-negative."""
        along, rank = normal_axis(integer(axis, "axis"), len(x.shape)), len(indices.shape)
        batch = self.batch_dims + rank if self.batch_dims < 0 else self.batch_dims
        require(0 <= batch <= min(along, rank), f"Its batch_dims, {self.batch_dims}, does not fit its axis, {along}.")
        return along, batch

    def infer(self, x: Fact, indices: Fact, axis: Fact) -> Fact:
        require_integer(indices, "indices")
        along, batch = self.axes(x, indices, axis)
        leading = merged(x.shape[:batch], indices.shape[:batch])
        return Fact(leading + replaced(x.shape, along, *indices.shape[batch:])[batch:], x.dtype)

    def run(self, x: np.ndarray, indices: np.ndarray, axis: np.ndarray) -> np.ndarray:
        along, batch = self.axes(x, indices, axis)
        result = np.zeros(replaced(x.shape, along, *indices.shape[batch:]), x.dtype)
        size, wide = x.shape[along], indices.astype(np.int64)
        if not size:
            return result
        inside = (wide >= -size) & (wide < size)
        wide = np.where(inside, wide, 0)
        for item in np.ndindex(x.shape[:batch]):
            result[item] = x[item].take(wide[item], along - batch)
        if not inside.all():
            mask = (*x.shape[:batch], *[1] * (along - batch), *indices.shape[batch:], *[1] * (x.ndim - along - 1))
            np.copyto(result, np.zeros((), x.dtype), where=~inside.reshape(mask))
        return result


@op("GatherElements", 6)
class GatherElements(Movement):
    def parse(self, attributes: Attributes) -> None:
        self.axis = attributes.integer("axis")

    def infer(self, x: Fact, indices: Fact) -> Fact:
        require_element_indices(x, indices, normal_axis(self.axis, x.rank))
        return Fact(indices.shape, x.dtype)

    def run(self, x: np.ndarray, indices: np.ndarray) -> np.ndarray:
        return x[element_places(x, indices, self.axis)]


def require_element_indices(x: Fact, indices: Fact, axis: int | None) -> None:
    """One index for each element: on the other axes, the indices may cover less than the data, but not more."""
    require_integer(indices, "indices")
    require_rank(indices, "indices", x.rank)
    beyond = [each for each in range(x.rank) if 0 <= x.shape[each] < indices.shape[each] and each != axis]
    require(axis is None or not beyond, f"Its indices {list(indices.shape)} reach beyond its data {list(x.shape)}.")


def element_places(x: np.ndarray, indices: np.ndarray, axis: int) -> tuple[np.ndarray, ...]:
    places: list[np.ndarray] = list(np.indices(indices.shape, sparse=True))
    places[axis] = checked_indices(indices, x.shape[axis])
    return tuple(places)


def tuple_places(shape: tuple[int, ...], indices: np.ndarray) -> tuple[np.ndarray, ...]:
    """A subscript from index tuples, which lie along the last axis."""
    return tuple(checked_indices(indices[..., axis], shape[axis]) for axis in range(indices.shape[-1]))


@op("GatherND", 5, 8)
class GatherND(Movement):
    """Version 5 flattens the batch axes into one."""

    def parse(self, attributes: Attributes) -> None:
        self.batch_dims = attributes.integer("batch_dims", 0)
        require(self.batch_dims >= 0, f"Its batch_dims is {self.batch_dims}, but may not be negative.")

    def infer(self, x: Fact, indices: Fact) -> Fact:
        require_integer(indices, "indices")
        require_rank(indices, "indices", self.batch_dims + 1, math.inf)
        batch, depth = self.batch_dims, indices.shape[-1]
        if depth < 0:
            raise Undetermined
        require(depth, "Its index tuples are empty.")
        require_rank(x, "data", batch + depth, math.inf)
        leading = merged(x.shape[:batch], indices.shape[:batch])
        if self.version == 5 and batch:
            leading = (size_of(leading),)
        return Fact(leading + indices.shape[batch:-1] + x.shape[batch + depth :], x.dtype)

    def run(self, x: np.ndarray, indices: np.ndarray) -> np.ndarray:
        items = np.indices(indices.shape[:-1], sparse=True)[: self.batch_dims]
        found = x[(*items, *tuple_places(x.shape[self.batch_dims :], indices))]
        return found.reshape(self.infer(Fact.of(x), Fact.of(indices)).shape)


@op("GatherTree")
class GatherTree(Movement):
    """Follows each beam of a search back from its last step."""

    index_operands = (1, 2)

    def infer(self, steps: Fact, parents: Fact, lengths: Fact, end_token: Fact) -> Fact:
        require_rank(steps, "step ids", 3)
        require_shape(parents, "parent ids", steps.shape)
        require_shape(lengths, "lengths", steps.shape[1:2])
        require_single(end_token, "end token")
        return Fact(steps.shape, steps.dtype)

    def run(self, steps: np.ndarray, parents: np.ndarray, lengths: np.ndarray, end_token: np.ndarray) -> np.ndarray:
        end = end_token.item()
        result = np.full_like(steps, end)
        for item, length in enumerate(lengths):
            beams = np.arange(steps.shape[2])
            for time in reversed(range(min(int(length), len(steps)))):
                beams = checked_indices(beams, steps.shape[2], lowest=0)
                result[time, item], beams = steps[time, item, beams], parents[time, item, beams]
        result[np.logical_or.accumulate(result == end)] = end
        return result

    @classmethod
    def scaling_of(cls, model: Model, layer: Layer) -> Scaling | None:
        return None  # its values are also compared with the end token
