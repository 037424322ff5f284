"""Ops that read or change a shape, and those that make a tensor from sizes."""

import math
from collections.abc import Callable, Container, Mapping, Sequence

import numpy as np

from irkit.errors import ModelError
from irkit.ir.attributes import Attributes
from irkit.ir.element_types import element_type
from irkit.ir.model import Shape
from irkit.ops.base import Fact, Op, Undetermined
from irkit.ops.shape_checks import (
    Operand,
    axis_set,
    broadcast,
    index_type,
    integer,
    integers,
    normal_axes,
    normal_axis,
    number,
    per_channel,
    require,
    require_broadcast_to,
    require_integer,
    require_single,
    size_of,
    sizes,
)
from irkit.ops.table import op
from irkit.ops.traits import AFTER_THE_FIRST, EVERY_OPERAND, MovesValues


class Movement(MovesValues, Op):
    """An op that does no arithmetic."""

    index_operands = AFTER_THE_FIRST

    def flops(self, inputs: Sequence[Shape], outputs: Sequence[Shape]) -> int:
        return 0


@op("ShapeOf", 1, 3)
class ShapeOf(Movement):
    selects_values = moves_values = False
    reads_only_shapes = True
    non_negative_outputs = (0,)

    def parse(self, attributes: Attributes) -> None:
        self.dtype = index_type(attributes, "output_type")

    def infer(self, x: Fact) -> Fact:
        return Fact([x.rank], self.dtype, self.run(x) if x.is_static else None)

    def run(self, x: Operand) -> np.ndarray:
        return np.array(x.shape, self.dtype)


class Reshaping(Movement):
    """Keeps the values and their order."""

    keeps_values = True

    output_shape: Callable[..., Shape]

    def run(self, x: np.ndarray, *operands: np.ndarray) -> np.ndarray:
        return x.reshape(self.output_shape(x, *operands))


@op("Reshape")
class Reshape(Reshaping):
    def parse(self, attributes: Attributes) -> None:
        self.special_zero = attributes.flag("special_zero", True)

    def infer(self, x: Fact, target: Fact) -> Fact:
        return Fact(self.output_shape(x, target), x.dtype)

    def output_shape(self, x: Operand, target: Operand) -> Shape:
        wanted = sizes(target, "target shape", lowest=-1)
        if not target.shape and wanted == [1] and size_of(x.shape) == 1:
            return ()  # a scalar target asks for a scalar
        copied = {axis for axis, size in enumerate(wanted) if size == 0 and self.special_zero}
        # Copied axes cancel out, so their sizes need not be known.
        have = size_of([size for axis, size in enumerate(x.shape) if axis not in copied])
        named = math.prod(size for axis, size in enumerate(wanted) if axis not in copied and size != -1)
        if -1 in wanted:
            fits = wanted.count(-1) == 1 and (have < 0 or (have % named if named else have) == 0)
        else:
            fits = have in (named, -1) or any(x.shape[axis : axis + 1] == (0,) for axis in copied)
        if not fits or max(copied, default=-1) >= len(x.shape):
            raise ModelError(f"It cannot reshape {list(x.shape)} to {wanted}.")
        free = have // named if have > 0 and named else have
        return tuple(
            x.shape[axis] if axis in copied else free if size < 0 else size for axis, size in enumerate(wanted)
        )


@op("Squeeze", 1, 15)
class Squeeze(Reshaping):
    """An axis whose size is not 1 stays, as in OpenVINO."""

    def parse(self, attributes: Attributes) -> None:
        self.allow_axis_skip = attributes.flag("allow_axis_skip", False)

    def infer(self, x: Fact, axes: Fact | None = None) -> Fact:
        return Fact(self.output_shape(x, axes), x.dtype)

    def output_shape(self, x: Operand, axes: Operand | None = None) -> Shape:
        named = () if axes is None else axis_set(axes, max(len(x.shape), 1))
        gone = {axis for axis, size in enumerate(x.shape) if size in (1, -1) and (axis in named or not named)}
        if any(x.shape[axis] < 0 for axis in gone) and (self.allow_axis_skip or not named):
            raise Undetermined
        return tuple(size for axis, size in enumerate(x.shape) if axis not in gone)


@op("Unsqueeze")
class Unsqueeze(Reshaping):
    def infer(self, x: Fact, axes: Fact) -> Fact:
        return Fact(self.output_shape(x, axes), x.dtype)

    def output_shape(self, x: Operand, axes: Operand) -> Shape:
        named, shape = list(set(integers(axes, "axes"))), list(x.shape)
        for axis in sorted(normal_axes(named, len(shape) + len(named))):
            shape.insert(axis, 1)
        return tuple(shape)


@op("Broadcast", 1, 3)
class Broadcast(Movement):
    def parse(self, attributes: Attributes) -> None:
        mode = attributes.choice("mode", ("numpy", "explicit", "none", "bidirectional", "pdpd"), "numpy")
        self.mode = "explicit" if mode == "none" else mode
        self.axis = attributes.integer("axis", -1)

    def aligned(self, x: Operand, rank: int, mapping: Operand | None = None) -> Shape:
        """The input's shape, filled with ones so that NumPy's rule applies."""
        if self.mode == "pdpd" and self.axis >= 0:
            return (1,) * self.axis + x.shape + (1,) * (rank - len(x.shape) - self.axis)
        if self.mode != "explicit":
            return x.shape
        if mapping is None:
            raise ModelError("Its mode is explicit, but it has no third input to map the axes.")
        axes = normal_axes(integers(mapping, "axes mapping", len(x.shape) or None)[: len(x.shape)], rank)
        require(list(axes) == sorted(axes), f"Its axes mapping {list(axes)} is not in order.")
        return tuple(x.shape[axes.index(axis)] if axis in axes else 1 for axis in range(rank))

    def output_shape(self, x: Operand, target: Operand, mapping: Operand | None = None) -> Shape:
        wanted = tuple(sizes(target, "target shape"))
        if self.mode == "bidirectional":
            return broadcast(x.shape, wanted)
        require_broadcast_to(Fact(self.aligned(x, len(wanted), mapping), x.dtype), "input", wanted)
        return wanted

    def infer(self, x: Fact, target: Fact, mapping: Fact | None = None) -> Fact:
        return Fact(self.output_shape(x, target, mapping), x.dtype)

    def run(self, x: np.ndarray, target: np.ndarray, mapping: np.ndarray | None = None) -> np.ndarray:
        shape = self.output_shape(x, target, mapping)
        return np.broadcast_to(x.reshape(self.aligned(x, len(shape), mapping)), shape).copy()


@op("Range", 1, 4)
class Range(Movement):
    selects_values = moves_values = False
    index_operands = EVERY_OPERAND

    @classmethod
    def fractional_operands(cls, opset: int, attributes: Mapping[str, object]) -> Container[int]:
        return cls.index_operands

    def parse(self, attributes: Attributes) -> None:
        self.dtype = element_type(attributes.text("output_type")).dtype if self.version == 4 else None

    def progression(self, start: Operand, stop: Operand, step: Operand) -> tuple[float, float, int]:
        """The first value, the step and the count."""
        first, end, gap = number(start, "start"), number(stop, "stop"), number(step, "step")
        require(all(map(math.isfinite, (first, end, gap))), f"It counts from {first} to {end} by {gap}.")
        if (self.dtype or start.dtype).kind != "f":
            first, end, gap = int(first), int(end), int(gap)
        require(gap, "Its step is zero.")
        return first, gap, max(math.ceil((end - first) / gap), 0)

    def infer(self, start: Fact, stop: Fact, step: Fact) -> Fact:
        return Fact([self.progression(start, stop, step)[2]], self.dtype or start.dtype)

    def run(self, start: np.ndarray, stop: np.ndarray, step: np.ndarray) -> np.ndarray:
        first, gap, count = self.progression(start, stop, step)
        return first + np.arange(count) * gap


@op("Eye", 9)
class Eye(Movement):
    selects_values = moves_values = False
    index_operands = EVERY_OPERAND

    def parse(self, attributes: Attributes) -> None:
        self.dtype = element_type(attributes.text("output_type")).dtype

    def output_shape(self, rows: Operand, columns: Operand, batch: Operand | None) -> Shape:
        leading = [] if batch is None else sizes(batch, "batch shape")
        return (*leading, *sizes(rows, "row count", 1), *sizes(columns, "column count", 1))

    def infer(self, rows: Fact, columns: Fact, diagonal: Fact, batch: Fact | None = None) -> Fact:
        return Fact(self.output_shape(rows, columns, batch), self.dtype)

    def run(
        self, rows: np.ndarray, columns: np.ndarray, diagonal: np.ndarray, batch: np.ndarray | None = None
    ) -> np.ndarray:
        shape = self.output_shape(rows, columns, batch)
        if 0 in shape:
            return np.zeros(shape)
        return np.broadcast_to(np.eye(shape[-2], shape[-1], integer(diagonal, "diagonal"), self.dtype), shape).copy()


@op("OneHot", 1, 16)
class OneHot(Movement):
    index_operands = (0, 1)

    def parse(self, attributes: Attributes) -> None:
        self.axis = attributes.integer("axis")
        mode = attributes.choice("negative_indices_mode", ("ignore_negative", "normalize"), "ignore_negative")
        self.counts_from_end = mode == "normalize"

    def infer(self, indices: Fact, depth: Fact, on: Fact, off: Fact) -> Fact:
        require_integer(indices, "indices")
        require_single(on, "on value")
        require_single(off, "off value")
        axis = normal_axis(self.axis, indices.rank + 1)
        return Fact((*indices.shape[:axis], *sizes(depth, "depth", 1), *indices.shape[axis:]), on.dtype)

    def run(self, indices: np.ndarray, depth: np.ndarray, on: np.ndarray, off: np.ndarray) -> np.ndarray:
        axis, count = normal_axis(self.axis, indices.ndim + 1), integer(depth, "depth")
        chosen = np.expand_dims(indices.astype(np.int64), axis)
        if self.counts_from_end:
            chosen = np.where(chosen < 0, chosen + count, chosen)
        return np.where(chosen == per_channel(np.arange(count), chosen.ndim, axis), on.reshape(()), off.reshape(()))
