"""Adds IR v10 and v11 layers to a model. Upgrades, rewrites and edits are all written with it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from irkit.ir.attributes import Attributes, attribute_text
from irkit.ir.building import BaseBuilder, reshape_target
from irkit.ir.element_types import ElementType, element_type, element_type_of
from irkit.ir.model import Layer, Port, Ref, Shape
from irkit.ir.weights import Blob
from irkit.ops.base import Fact, Op
from irkit.ops.inference import declared_fact
from irkit.ops.reference import infer_op
from irkit.ops.shape_checks import require_room
from irkit.ops.table import OPS, make_op

Operand = Ref | float | np.ndarray | list[int]
"""A list becomes an int64 constant. A number or an array takes the type of the first tensor among the operands."""


def unused_masks(rank: int) -> dict[str, Any]:
    """Old readers want every mask of a StridedSlice spelled out."""
    return {mask: [0] * rank for mask in ("new_axis_mask", "shrink_axis_mask", "ellipsis_mask")}


class Builder(BaseBuilder):
    def fact(self, ref: Ref) -> Fact:
        return declared_fact(self.model, ref)

    def dtype(self, ref: Ref) -> np.dtype:
        return self.fact(ref).dtype

    def is_float(self, ref: Ref) -> bool:
        return self.dtype(ref).kind == "f"

    def layer(
        self, type: str, inputs: Sequence[Ref], opset: int, attributes: Attributes, name: str | None = None
    ) -> Layer:
        """A draft in that opset, for `finish`."""
        layer = self.draft(type, inputs, attributes, name)
        layer.version = f"opset{opset}"
        for port, ref in zip(layer.inputs, inputs, strict=True):
            port.precision = element_type(self.model.precision_of(ref)).precision
        return layer

    def finish(self, layer: Layer, outputs: Sequence[Fact]) -> list[Ref]:
        """Gives the layer its output ports and adds it to the model."""
        layer.outputs = [
            Port(len(layer.inputs) + position, fact.shape, element_type_of(fact.dtype).precision)
            for position, fact in enumerate(outputs)
        ]
        return self.append(layer)

    def add(self, type: str, /, *operands: Operand, output: Fact | None = None, **options: Any) -> Ref:
        """As `add_many`, for the first output."""
        return self.add_many(type, *operands, outputs=[output] if output else None, **options)[0]

    def add_many(
        self,
        type: str,
        /,
        *operands: Operand,
        opset: int | None = None,
        name: str | None = None,
        outputs: Sequence[Fact] | None = None,
        **attributes: object,
    ) -> list[Ref]:
        """Adds an op, by default in its first version. The op's shape rule fills the ports, unless `outputs` does."""
        inputs = [each if isinstance(each, Ref) else self._operand(each, operands) for each in operands]
        layer = self.layer(type, inputs, opset or OPS[type].versions[0], Attributes.of(**attributes), name)
        if outputs:
            return self.finish(layer, outputs)
        op, facts = make_op(layer), [self.fact(ref) for ref in inputs]
        return self._place(op, facts, infer_op(op, facts))

    def _operand(self, value: ArrayLike, operands: Sequence[Operand]) -> Ref:
        like = next((self.dtype(each) for each in operands if isinstance(each, Ref)), None)
        return self.const(value, np.int64 if isinstance(value, list) else like)

    def _place(self, op: Op, inputs: Sequence[Fact], outputs: Sequence[Fact]) -> list[Ref]:
        """Puts a checked op into the model. A subclass may put something equal there instead."""
        return self.finish(op.layer, outputs)

    def const(self, value: ArrayLike, dtype: DTypeLike | None = None, name: str | None = None) -> Ref:
        """Python floats become float32 and Python integers int64, unless `dtype` says otherwise."""
        values = np.array(value, dtype)
        if dtype is None and values.dtype == np.float64:
            values = values.astype(np.float32)
        return self.stored_const(Blob.of(values), element_type_of(values.dtype), values.shape, name)

    def zeros(self, shape: Shape, dtype: np.dtype) -> Ref:
        require_room(shape, dtype, "Its value")
        return self.const(np.zeros(shape, dtype), dtype)

    def stored_const(self, blob: Blob, kind: ElementType, shape: Shape, name: str | None = None) -> Ref:
        """A Const over bytes that exist already; they are not read."""
        layer = self._source("Const", kind, shape, attribute_text(shape), name)
        layer.blobs["custom"] = blob
        return Ref(layer.id)

    def parameter(self, name: str, shape: Shape, dtype: DTypeLike = np.float32) -> Ref:
        text = ",".join("?" if size < 0 else str(size) for size in shape)
        return Ref(self._source("Parameter", element_type_of(dtype), shape, text, name).id)

    def _source(self, type: str, kind: ElementType, shape: Shape, text: str, name: str | None) -> Layer:
        layer = self.layer(type, [], 1, Attributes(shape=text, element_type=kind.name), name)
        layer.outputs = [Port(0, tuple(map(int, shape)), kind.precision)]
        self.append(layer)
        return layer

    def result(self, ref: Ref) -> Layer:
        name = self.unused_name(f"{self.model.tensor_name(ref)}/sink_port_0")
        self.append(result := self.layer("Result", [ref], 1, Attributes(), name))
        return result

    def cast(self, x: Ref, dtype: DTypeLike = np.float32) -> Ref:
        return x if self.dtype(x) == dtype else self.add("Convert", x, destination_type=element_type_of(dtype).name)

    def reshape(self, x: Ref, shape: Sequence[int]) -> Ref:
        if tuple(shape) == self.shape(x):
            return x
        return self.new_reshape(x, tuple(shape)) if shape else self.add("Squeeze", x, list(range(self.rank(x))))

    def new_reshape(self, x: Ref, shape: Shape) -> Ref:
        """A Reshape, even if it changes nothing."""
        target = reshape_target(self.shape(x), shape)
        return self.add("Reshape", x, list(target), special_zero=target != shape)

    def transpose(self, x: Ref, order: Sequence[int]) -> Ref:
        return x if list(order) == sorted(order) else self.add("Transpose", x, list(order))

    def slices(self, x: Ref, parts: Sequence[slice]) -> Ref:
        """`x[parts]`."""
        return self.add(
            "StridedSlice",
            x,
            [part.start or 0 for part in parts],
            [part.stop or 0 for part in parts],
            [part.step or 1 for part in parts],
            begin_mask=[int(part.start is None) for part in parts],
            end_mask=[int(part.stop is None) for part in parts],
            **unused_masks(len(parts)),
        )

    def slice(self, x: Ref, axis: int, start: int, stop: int, step: int = 1) -> Ref:
        if (start, stop, step) == (0, self.shape(x)[axis], 1):
            return x
        return self.slices(
            x, [slice(start, stop, step) if each == axis else slice(None) for each in range(self.rank(x))]
        )

    def gather(self, x: Ref, indices: ArrayLike, axis: int) -> Ref:
        return self.add("Gather", x, self.const(indices, np.int32), self.const(axis))

    def reduce(self, type: str, x: Ref, axes: Sequence[int]) -> Ref:
        return self.add(type, x, list(axes), keep_dims=True)

    def affine(self, x: Ref, scale: Operand, shift: Operand) -> Ref:
        return self.add("Add", self.add("Multiply", x, scale), shift)
