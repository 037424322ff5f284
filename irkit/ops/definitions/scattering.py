"""Ops that write into a copy of a tensor at given indices. Where indices repeat, the last update wins."""

import math

import numpy as np

from irkit.ir.attributes import Attributes
from irkit.ops.base import Fact
from irkit.ops.definitions.gathering import element_places, require_element_indices, tuple_places
from irkit.ops.definitions.shapes import Movement
from irkit.ops.shape_checks import (
    Operand,
    along,
    checked_indices,
    common_type,
    integer,
    normal_axis,
    replaced,
    require_integer,
    require_rank,
    require_shape,
    size_of,
)
from irkit.ops.table import op

_COMBINE: dict[str, np.ufunc] = {
    "sum": np.add,
    "mean": np.add,
    "prod": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
}


def _axis(x: Operand, axis: Operand) -> int:
    return normal_axis(integer(axis, "axis"), len(x.shape))


@op("ScatterUpdate", 3)
class ScatterUpdate(Movement):
    index_operands = (1, 3)

    def infer(self, x: Fact, indices: Fact, updates: Fact, axis: Fact) -> Fact:
        require_integer(indices, "indices")
        if axis.has_value:
            wanted = replaced(x.shape, _axis(x, axis), *indices.shape)
            if not size_of(wanted) == size_of(updates.shape) == 1:
                require_shape(updates, "updates", wanted)
        return Fact(x.shape, common_type(x, updates))

    def run(self, x: np.ndarray, indices: np.ndarray, updates: np.ndarray, axis: np.ndarray) -> np.ndarray:
        result, chosen = x.copy(), _axis(x, axis)
        places = along(chosen, checked_indices(indices, x.shape[chosen]))
        result[places] = updates.reshape(replaced(x.shape, chosen, *indices.shape))
        return result


@op("ScatterElementsUpdate", 3, 12)
class ScatterElementsUpdate(Movement):
    index_operands = (1, 3)
    selects_values = moves_values = False  # it may reduce

    def parse(self, attributes: Attributes) -> None:
        self.reduction = attributes.choice("reduction", ("none", *_COMBINE), "none")
        self.use_init_val = attributes.flag("use_init_val", True)

    def infer(self, x: Fact, indices: Fact, updates: Fact, axis: Fact) -> Fact:
        require_element_indices(x, indices, _axis(x, axis) if axis.has_value else None)
        require_shape(updates, "updates", indices.shape)
        return Fact(x.shape, common_type(x, updates))

    def run(self, x: np.ndarray, indices: np.ndarray, updates: np.ndarray, axis: np.ndarray) -> np.ndarray:
        result, places = x.copy(), element_places(x, indices, _axis(x, axis))
        if self.reduction == "none":
            result[places] = updates
            return result
        if not self.use_init_val:  # start from a value that changes nothing
            result[places] = {"sum": 0, "mean": 0, "prod": 1}.get(self.reduction, updates)
        _COMBINE[self.reduction].at(result, places, updates)
        if self.reduction != "mean":
            return result
        counts = np.full(x.shape, self.use_init_val, np.int64)
        np.add.at(counts, places, 1)
        return (np.divide if x.dtype.kind == "f" else np.floor_divide)(result, np.maximum(counts, 1))


@op("ScatterNDUpdate", 4, 15)
class ScatterNDUpdate(Movement):
    index_operands = (1,)
    selects_values = moves_values = False  # it may reduce

    def parse(self, attributes: Attributes) -> None:
        self.reduction = attributes.choice("reduction", ("none", "sum", "sub", "prod", "min", "max"), "none")

    def infer(self, x: Fact, indices: Fact, updates: Fact) -> Fact:
        require_integer(indices, "indices")
        require_rank(indices, "indices", 1, math.inf)
        if indices.shape[-1] >= 0:
            require_rank(x, "data", indices.shape[-1], math.inf)
            wanted = indices.shape[:-1] + x.shape[indices.shape[-1] :]
            if wanted or size_of(updates.shape) != 1:
                require_shape(updates, "updates", wanted)
        return Fact(x.shape, common_type(x, updates))

    def run(self, x: np.ndarray, indices: np.ndarray, updates: np.ndarray) -> np.ndarray:
        result, places = x.copy(), tuple_places(x.shape, indices)
        updates = updates.reshape(indices.shape[:-1] + x.shape[indices.shape[-1] :])
        if self.reduction == "none":
            result[places] = updates
        else:
            _COMBINE.get(self.reduction, np.subtract).at(result, places, updates)
        return result
