"""Layers that join, divide, crop and pad tensors."""

import math
from itertools import zip_longest
from typing import Any

from irkit.errors import ModelError
from irkit.ir.attributes import Attributes
from irkit.ir.model import Ref, Shape
from irkit.legacy.base import MovesData, positive, require_rank
from irkit.legacy.emitter import Emitter, dry_run
from irkit.legacy.table import legacy_layer
from irkit.ops.base import Fact, Undetermined
from irkit.ops.scaling import alike
from irkit.ops.shape_checks import normal_axis, replaced, require
from irkit.ops.traits import MANY
from irkit.text import shape_text

_HIGHEST_RANK = 32


@legacy_layer("Concat")
class Concat(MovesData):
    """Joins its inputs along `axis`, by default 1."""

    index_operands = ()
    operands = (1, MANY)

    def parse(self, attributes: Attributes) -> None:
        self.axis = attributes.integer("axis", 1)

    def infer(self, *inputs: Shape) -> Shape:
        first = inputs[0]
        axis = normal_axis(self.axis, len(first))
        for other in inputs:
            if len(other) != len(first) or replaced(other, axis, first[axis]) != first:
                raise ModelError(f"Its inputs {shape_text(first)} and {shape_text(other)} differ outside axis {axis}.")
        return replaced(first, axis, sum(shape[axis] for shape in inputs))

    def upgrade(self, out: Emitter, *inputs: Ref) -> Ref:
        return out.add("Concat", *out.same_type(inputs), axis=self.axis % len(self.inputs[0]))


@legacy_layer("Split", "Slice")
class Split(MovesData):
    """Divides `axis` into the sizes that the output ports give."""

    def parse(self, attributes: Attributes) -> None:
        self.axis = normal_axis(attributes.integer("axis", 1), len(self.inputs[0]))
        for shape in self.outputs:
            require_rank(shape, len(self.inputs[0]), what="Each output")
        self.sizes = [shape[self.axis] for shape in self.outputs]

    def infer(self, data: Shape) -> list[Shape]:
        require_rank(data, len(self.inputs[0]))
        whole, total = data[self.axis], sum(self.sizes)
        require(
            all(size * whole % total == 0 for size in self.sizes),
            f"Its outputs add up to {total} along axis {self.axis}, but its input has {whole}.",
        )
        return [replaced(data, self.axis, size * whole // total) for size in self.sizes]

    def upgrade(self, out: Emitter, data: Ref) -> list[Ref]:
        return out.add_many("VariadicSplit", data, out.const(self.axis), out.sizes(self.sizes))


@legacy_layer("Crop")
class Crop(MovesData):
    """Keeps a box: by `offset` and `dim`, by `crop_begin` and `crop_end`, or by `offset` and a second input's shape."""

    operands = (1, 2)
    index_operands = ()  # the second is a map of the wanted size

    def parse(self, attributes: Attributes) -> None:
        children = self.layer.data_element.find_all("crop") if self.layer.data_element else []
        parts = [child.attributes for child in children] or [attributes]
        self.axes, offsets, self.sizes, begins, self.ends = (
            [value for part in parts for value in part.integers(name, ())]
            for name in ("axis", "offset", "dim", "crop_begin", "crop_end")
        )
        self.offsets = offsets or begins
        require(
            len(self.offsets) == len(self.axes) and min(self.offsets, default=-1) >= 0,
            "It needs an axis, and for each axis an offset that is not negative.",
        )

    def infer(self, data: Shape, like: Shape | None = None) -> Shape:
        axes = [normal_axis(axis, len(data)) for axis in self.axes]
        if like is not None:
            require_rank(like, len(data), what="Its second input")
            sizes = [like[axis] for axis in axes]
        elif len(self.ends) == len(axes):
            sizes = [data[axis] - begin - end for axis, begin, end in zip(axes, self.offsets, self.ends, strict=True)]
        else:
            require(len(self.sizes) == len(axes), "It needs a 'dim' or a 'crop_end' for each axis.")
            sizes = self.sizes
        kept = dict(zip(axes, sizes, strict=True))
        return tuple(kept.get(axis, size) for axis, size in enumerate(data))

    def obeys_port(self, inferred: Shape, declared: Shape) -> bool:
        return len(inferred) == len(declared)

    @property
    def start(self) -> Shape:
        rank = len(self.inputs[0])
        offsets = {axis % rank: offset for axis, offset in zip(self.axes, self.offsets, strict=True)}
        return tuple(offsets.get(axis, 0) for axis in range(rank))

    def check_sizes(self) -> None:
        data, box = self.inputs[0], self.outputs[0]
        require(
            all(first + size <= whole for first, size, whole in zip(self.start, box, data, strict=True)),
            f"A box of {shape_text(box)} at {shape_text(self.start)} does not lie inside its input {shape_text(data)}.",
        )

    def upgrade(self, out: Emitter, data: Ref, like: Ref | None = None) -> Ref:
        return out.cropped(data, self.outputs[0], self.start)


@legacy_layer("StridedSlice")
class StridedSlice(MovesData):
    """Python's slices. In `begin_mask` and `end_mask`, 1 means "use the value": the opposite of IR v10."""

    operands = (3, 4)

    def parse(self, attributes: Attributes) -> None:
        names = ("begin_mask", "end_mask", "new_axis_mask", "shrink_axis_mask", "ellipsis_mask")
        count = min(math.prod(self.inputs[1]), 2 * _HIGHEST_RANK)
        self.masks: dict[str, Any] = {}
        for name in names:
            written = [bool(each) != (name in names[:2]) for each in attributes.integers(name, ())]
            self.masks[name] = [int(each) for each in (written + [False] * count)[:count]]

    def infer(self, data: Shape, *bounds: Shape) -> Shape:
        values = [self.integers(position + 1) for position in range(len(bounds))]
        return dry_run(self, lambda out, ref: [self._slice(out, ref, [*map(out.sizes, values)])], [data])[0]

    def _slice(self, out: Emitter, data: Ref, bounds: list[Ref]) -> Ref:
        if len(bounds) == 2:
            bounds = [*bounds, out.sizes([1] * out.shape(bounds[0])[0])]
        is_known = all(out.fact(ref).has_value for ref in bounds)
        output = None if is_known else Fact(self.outputs[0], out.dtype(data))
        return out.add("StridedSlice", data, *bounds, output=output, **self._masks())

    def _masks(self) -> dict[str, Any]:
        """The engine also reads an end of 0 as "to the end", where the slice would otherwise be empty."""
        try:
            ends = self.integers(2)
            steps = self.integers(3) if len(self.inputs) > 3 else ()
        except Undetermined:
            return self.masks
        places = zip_longest(self.masks["end_mask"], ends, steps)
        return self.masks | {
            "end_mask": [int(open_end or (end == 0 and (step or 1) > 0)) for open_end, end, step in places]
        }

    def upgrade(self, out: Emitter, data: Ref, *bounds: Ref) -> Ref:
        return self._slice(out, data, [out.indices(self, position + 1, ref) for position, ref in enumerate(bounds)])


@legacy_layer("Pad")
class Pad(MovesData):
    """Pads every axis with a constant, the edge, or a reflection."""

    scaling = alike([0, "pad_value"])

    def parse(self, attributes: Attributes) -> None:
        self.begin, self.end = attributes.integers("pads_begin"), attributes.integers("pads_end")
        self.mode = attributes.choice("pad_mode", ("constant", "edge", "reflect", "symmetric"), "constant")
        self.value = attributes.number("pad_value", 0)

    def infer(self, data: Shape) -> Shape:
        require(
            len(self.begin) == len(self.end) == len(data), f"It needs two pads for each axis of {shape_text(data)}."
        )
        require(min([0, *self.begin, *self.end]) == 0, "A pad is negative.")
        return tuple(map(sum, zip(data, self.begin, self.end, strict=True)))

    def upgrade(self, out: Emitter, data: Ref) -> Ref:
        fill = [out.const(self.value)] if self.mode == "constant" else []
        return out.add("Pad", out.cast(data), out.sizes(self.begin), out.sizes(self.end), *fill, pad_mode=self.mode)


@legacy_layer("Tile")
class Tile(MovesData):
    """Repeats the whole tensor `tiles` times along `axis`."""

    def parse(self, attributes: Attributes) -> None:
        self.axis, self.tiles = attributes.integer("axis"), positive(attributes, "tiles")

    def infer(self, data: Shape) -> Shape:
        axis = normal_axis(self.axis, len(data))
        return replaced(data, axis, data[axis] * self.tiles)

    def upgrade(self, out: Emitter, data: Ref) -> Ref:
        rank = len(self.inputs[0])
        return out.add("Tile", data, out.sizes(replaced((1,) * rank, self.axis % rank, self.tiles)))
