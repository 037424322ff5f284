"""What a rewrite builds its replacement with."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from irkit.ir.attributes import Attributes
from irkit.ir.element_types import element_type_of
from irkit.ir.graph import consumers
from irkit.ir.model import Layer, Model, Ref, Shape
from irkit.ops.base import Fact, Op
from irkit.ops.builder import Builder
from irkit.ops.inference import infer_model
from irkit.ops.reference import infer_op, run_op
from irkit.ops.table import OPS, make_op

LAST_STATIC_OPSET = 7
Operand = Ref | float | np.ndarray | list[int]


class Inapplicable(Exception):
    """A rewrite has no exact replacement for this layer. The message, if any, says why."""


def only_if(condition: object, otherwise: str = "") -> None:
    if not condition:
        raise Inapplicable(otherwise)


def unused_masks(rank: int) -> dict[str, Any]:
    """Old readers want every mask of a StridedSlice spelled out."""
    return {mask: [0] * rank for mask in ("new_axis_mask", "shrink_axis_mask", "ellipsis_mask")}


class Patch(Builder):
    """A builder that knows the constants of its model, and folds what it adds to them."""

    def __init__(self, model: Model, highest_opset: int) -> None:
        super().__init__(model)
        self.highest_opset = highest_opset
        self.facts = infer_model(model, on_error=lambda layer, error: None)  # a faulty layer may need no rewrite
        self.readers = consumers(model)
        self.rounded = False
        """Whether a new constant lost digits, because the model computes in FP16."""

    def fact(self, ref: Ref) -> Fact:
        return self.facts.get(ref) or super().fact(ref)

    def shape(self, ref: Ref) -> Shape:
        return self.fact(ref).shape

    def rank(self, ref: Ref) -> int:
        return self.fact(ref).rank

    def dtype(self, ref: Ref) -> np.dtype:
        return self.fact(ref).dtype

    def is_float(self, ref: Ref) -> bool:
        return self.dtype(ref).kind == "f"

    def static_shape(self, ref: Ref) -> Shape:
        only_if(self.fact(ref).is_static, "it has dynamic shapes")
        return self.shape(ref)

    def output(self, op: Op) -> Fact:
        """The first output of the layer that is being replaced."""
        return self.fact(Ref(op.layer.id))

    def is_read(self, op: Op, port: int) -> bool:
        return bool(self.readers[Ref(op.layer.id, port)])

    def const(self, value: ArrayLike, dtype: DTypeLike | None = None, name: str | None = None) -> Ref:
        with np.errstate(over="ignore"):
            made = super().const(value, dtype, name)
        if self.dtype(made) == np.float16:
            self.rounded |= not np.array_equal(self.fact(made).value, value, equal_nan=True)
        return made

    def apply(self, type: str, /, *operands: Operand, opset: int | None = None, **attributes: Any) -> Ref:
        """Adds an op. A list is int64; a number or an array takes the type of the first tensor among the operands."""
        like = next(self.dtype(each) for each in operands if isinstance(each, Ref))
        inputs = [
            each if isinstance(each, Ref) else self.const(each, np.int64 if isinstance(each, list) else like)
            for each in operands
        ]
        layer = self.layer(type, inputs, opset or OPS[type].versions[0], None, Attributes.of(**attributes))
        op, facts = make_op(layer), [self.fact(ref) for ref in inputs]
        outputs = infer_op(op, facts)
        if all(fact.has_value for fact in facts):
            return self.const(run_op(op, [fact.value for fact in facts])[0], outputs[0].dtype)
        return self.finish(layer, outputs)[0]

    def restate(
        self,
        op: Op,
        opset: int,
        inputs: Sequence[Ref],
        *,
        outputs: int | None = None,
        without: Sequence[str] = (),
        **changes: object,
    ) -> list[Ref]:
        """The same op in another version, or on other operands that give the same shapes."""
        old: Layer = op.layer
        kept = {name: text for name, text in old.attributes.items() if name not in without}
        layer = self.layer(old.type, inputs, opset, None, Attributes({**kept, **Attributes.of(**changes)}))
        layer.bodies, layer.extras = old.bodies, old.extras
        return self.finish(layer, [Fact(self.shape(ref), self.dtype(ref)) for ref in old.refs[:outputs]])

    def reshape(self, x: Ref, shape: Sequence[int]) -> Ref:
        if tuple(shape) == self.shape(x):
            return x
        if not shape:
            return self.apply("Squeeze", x, list(range(self.rank(x))))
        # A copied first size lets a compiler change the batch, as Myriad's does.
        copies = self.shape(x)[:1] == (shape[0],) and shape[0] > 1
        return self.apply("Reshape", x, [0 if copies else shape[0], *shape[1:]], special_zero=copies)

    def transpose(self, x: Ref, order: Sequence[int]) -> Ref:
        return x if list(order) == sorted(order) else self.apply("Transpose", x, list(order))

    def concat(self, parts: Sequence[Ref], axis: int) -> Ref:
        if len(parts) == 1:
            return parts[0]
        if not self.loses_first_part(parts, axis):
            return self.apply("Concat", *parts, axis=axis)
        rows = [self.reshape(each, (1, 1, math.prod(self.shape(each)))) for each in parts]
        channels = sum(self.shape(each)[1] for each in parts)
        return self.reshape(self.apply("Concat", *rows, axis=2), (1, channels, *self.shape(parts[0])[2:]))

    def loses_first_part(self, parts: Sequence[Ref], axis: int) -> bool:
        """The CPU plugin of 2021.4 never writes a constant that leads the channels, such as a ViT's class token."""
        facts = [self.fact(each) for each in parts]
        if self.highest_opset > LAST_STATIC_OPSET or not all(each.is_static and each.rank > 1 for each in facts):
            return False
        leads = facts[0].has_value and not all(each.has_value for each in facts)
        return leads and facts[0].shape[0] == 1 and axis % facts[0].rank == 1

    def convert(self, x: Ref, dtype: DTypeLike) -> Ref:
        return x if self.dtype(x) == dtype else self.apply("Convert", x, destination_type=element_type_of(dtype).name)

    def slices(self, x: Ref, parts: Sequence[slice]) -> Ref:
        """`x[parts]`."""
        return self.apply(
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
        return self.apply("Gather", x, self.const(indices, np.int32), self.const(axis))

    def reduce(self, type: str, x: Ref, axes: Sequence[int]) -> Ref:
        return self.apply(type, x, list(axes), keep_dims=True)

    def affine(self, x: Ref, scale: Operand, shift: Operand) -> Ref:
        return self.apply("Add", self.apply("Multiply", x, scale), shift)
