"""Layers that give the same values another shape or order."""

import math

from irkit.ir.attributes import Attributes
from irkit.ir.element_types import compute_dtype, element_type
from irkit.ir.model import Ref, Shape
from irkit.legacy.base import KeepsShape, MovesData, positive, require_rank
from irkit.legacy.emitter import Emitter
from irkit.legacy.table import legacy_layer
from irkit.ops.base import Undetermined
from irkit.ops.shape_checks import normal_axis, require
from irkit.text import shape_text


class _View(MovesData):
    """The values stay in place, so the run needs only the output port."""

    keeps_values = True
    needs_only_ports = True

    def obeys_port(self, inferred: Shape, declared: Shape) -> bool:
        return True

    def check_sizes(self) -> None:
        before, after = self.inputs[0], self.outputs[0]
        require(
            math.prod(before) == math.prod(after),
            f"Its input {shape_text(before)} has {math.prod(before):,} values, "
            f"but its output {shape_text(after)} has {math.prod(after):,}.",
        )

    def upgrade(self, out: Emitter, data: Ref, *others: Ref) -> Ref:
        return out.reshape(data, self.outputs[0])


@legacy_layer("Reshape")
class Reshape(_View):
    """A new shape, from `dim` or a second input. 0 copies a size, and -1 takes the rest."""

    operands = (1, 2)

    def parse(self, attributes: Attributes) -> None:
        self.pattern = attributes.integers("dim", ())
        self.axis, self.axis_count = attributes.integer("axis", 0), attributes.integer("num_axes", -1)

    def infer(self, data: Shape, target: Shape | None = None) -> Shape:
        if target is not None:
            return _filled(self.integers(1), data)
        if not self.pattern:
            raise Undetermined
        first = normal_axis(self.axis, len(data) + 1)
        last = len(data) if self.axis_count < 0 else first + self.axis_count
        return (*data[:first], *_filled(self.pattern, data[first:last]), *data[last:])


def _filled(pattern: Shape, data: Shape) -> Shape:
    """The sizes that a pattern asks for. Whether they hold the data is for the caller to judge."""
    require(
        pattern.count(-1) < 2 and min(pattern, default=0) >= -1 and 0 not in pattern[len(data) :],
        f"{list(pattern)} is not a shape that {shape_text(data)} can take.",
    )
    sizes = [size or data[axis] for axis, size in enumerate(pattern)]
    return tuple(math.prod(data) // -math.prod(sizes) if size == -1 else size for size in sizes)


@legacy_layer("Flatten")
class Flatten(_View):
    """Merges the axes from `axis` to `end_axis`."""

    operands = (1, 2)

    def parse(self, attributes: Attributes) -> None:
        self.first, self.last = attributes.integer("axis", 1), attributes.integer("end_axis", -1)

    def infer(self, data: Shape, *others: Shape) -> Shape:
        first, last = normal_axis(self.first, len(data)), normal_axis(self.last, len(data))
        require(first <= last, f"Its axis {first} lies after its end_axis {last}.")
        return (*data[:first], math.prod(data[first : last + 1]), *data[last + 1 :])


@legacy_layer("Squeeze")
class Squeeze(_View):
    """Removes the axes in its second input."""

    operands = (1, 2)

    def infer(self, data: Shape, axes: Shape | None = None) -> Shape:
        if axes is None:
            return tuple(size for size in data if size != 1)
        gone = {normal_axis(axis, len(data)) for axis in self.integers(1)}
        return tuple(size for axis, size in enumerate(data) if axis not in gone)


@legacy_layer("Unsqueeze")
class Unsqueeze(_View):
    """Adds the axes in its second input."""

    operands = (2, 2)

    def infer(self, data: Shape, axes: Shape) -> Shape:
        sizes, added = list(data), self.integers(1)
        for axis in sorted(normal_axis(axis, len(data) + len(added)) for axis in added):
            sizes.insert(axis, 1)
        return tuple(sizes)


@legacy_layer("Copy")
class Copy(_View, KeepsShape):
    """The input, unchanged."""


@legacy_layer("Convert")
class Convert(MovesData, KeepsShape):
    """Casts to its `precision`. As everywhere in legacy IR, FP16 is computed as float32."""

    keeps_values = True

    def parse(self, attributes: Attributes) -> None:
        declared = self.model.precision_of(Ref(self.layer.id))
        self.dtype = compute_dtype(element_type(attributes.text("precision", declared)).dtype)

    def upgrade(self, out: Emitter, data: Ref) -> Ref:
        return out.cast(data, self.dtype)


@legacy_layer("Permute")
class Permute(MovesData):
    """Transposes by `order`."""

    keeps_values = True

    def parse(self, attributes: Attributes) -> None:
        self.order = attributes.integers("order")

    def infer(self, data: Shape) -> Shape:
        require(
            sorted(self.order) == list(range(len(data))),
            f"Its order {list(self.order)} does not name each axis of {shape_text(data)} once.",
        )
        return tuple(data[axis] for axis in self.order)

    def upgrade(self, out: Emitter, data: Ref) -> Ref:
        return out.transpose(data, self.order)


@legacy_layer("ShuffleChannels")
class ShuffleChannels(MovesData):
    """Views `axis` as [`group`, rest] and transposes that."""

    def parse(self, attributes: Attributes) -> None:
        self.axis, self.groups = attributes.integer("axis", 1), positive(attributes, "group", 1)

    def infer(self, data: Shape) -> Shape:
        size = data[normal_axis(self.axis, len(data))]
        require(size % self.groups == 0, f"Its {self.groups} groups do not divide an axis of {size}.")
        return data

    def upgrade(self, out: Emitter, data: Ref) -> Ref:
        return out.add("ShuffleChannels", data, opset=3, axis=self.axis % len(self.inputs[0]), group=self.groups)


def _folded(data: Shape, block: int) -> Shape:
    """The shape of a map whose blocks of pixels have moved into the channels."""
    require_rank(data, 4)
    require(data[2] % block == 0 == data[3] % block, f"Blocks of {block} do not tile the input {shape_text(data)}.")
    return (data[0], data[1] * block**2, data[2] // block, data[3] // block)


@legacy_layer("SpaceToDepth", "DepthToSpace")
class BlockMove(MovesData):
    """Moves blocks of pixels into the channels or back, as TensorFlow does."""

    def parse(self, attributes: Attributes) -> None:
        self.block = positive(attributes, "block_size", 1)
        self.type = "SpaceToDepth" if self.layer.kind == "spacetodepth" else "DepthToSpace"

    def infer(self, data: Shape) -> Shape:
        if self.type == "SpaceToDepth":
            return _folded(data, self.block)
        require_rank(data, 4)
        require(data[1] % self.block**2 == 0, f"{data[1]} channels do not make blocks of {self.block}.")
        return (data[0], data[1] // self.block**2, data[2] * self.block, data[3] * self.block)

    def upgrade(self, out: Emitter, data: Ref) -> Ref:
        return out.add(self.type, data, block_size=self.block, mode="blocks_first")


@legacy_layer("ReorgYolo")
class ReorgYolo(MovesData):
    """Darknet's reorg. It has the shape of SpaceToDepth, but another order."""

    operands = (1, 2)

    def parse(self, attributes: Attributes) -> None:
        self.stride = positive(attributes, "stride")

    def infer(self, data: Shape, *others: Shape) -> Shape:
        return _folded(data, self.stride)

    def obeys_port(self, inferred: Shape, declared: Shape) -> bool:
        return math.prod(inferred) == math.prod(declared)

    def upgrade(self, out: Emitter, data: Ref, *others: Ref) -> Ref:
        return out.add("ReorgYolo", data, stride=self.stride)
