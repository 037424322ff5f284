"""What a rewrite builds its replacement with."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from irkit.analysis.traits import traits_of
from irkit.ir.attributes import Attributes
from irkit.ir.graph import consumers
from irkit.ir.model import Layer, Model, Ref, Shape
from irkit.ops.base import Fact, Op
from irkit.ops.builder import Builder
from irkit.ops.inference import infer_model
from irkit.ops.reference import run_op
from irkit.ops.traits import Traits

LAST_STATIC_OPSET = 7


class Inapplicable(Exception):
    """A rewrite has no exact replacement for this layer. The message, if any, says why."""


def only_if(condition: object, otherwise: str = "") -> None:
    if not condition:
        raise Inapplicable(otherwise)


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

    def static_shape(self, ref: Ref) -> Shape:
        only_if(self.fact(ref).is_static, "it has dynamic shapes")
        return self.shape(ref)

    def traits(self, ref: Ref) -> type[Traits]:
        """Those of the layer that makes the tensor."""
        return traits_of(self.model, self.model.layer(ref.layer))

    def before_moves(self, ref: Ref) -> Ref:
        """The nearest tensor at or above `ref` that is not just the values of one other, moved or converted."""
        while (traits := self.traits(ref)).moves_values:
            operands = traits.data_operands(self.model.layer(ref.layer))
            if len(operands) != 1:
                break
            ref = operands[0]
        return ref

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

    def _place(self, op: Op, inputs: Sequence[Fact], outputs: Sequence[Fact]) -> list[Ref]:
        if not (op.is_pure and all(fact.has_value for fact in inputs)):
            return super()._place(op, inputs, outputs)
        values = run_op(op, [fact.value for fact in inputs])
        return [self.const(value, fact.dtype) for value, fact in zip(values, outputs, strict=True)]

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
        layer = self.layer(old.type, inputs, opset, Attributes({**kept, **Attributes.of(**changes)}))
        layer.bodies, layer.extras = old.bodies, old.extras
        return self.finish(layer, [Fact(self.shape(ref), self.dtype(ref)) for ref in old.refs[:outputs]])

    def concat(self, parts: Sequence[Ref], axis: int) -> Ref:
        if len(parts) == 1:
            return parts[0]
        if not self.loses_first_part(parts, axis):
            return self.add("Concat", *parts, axis=axis)
        rows = [self.reshape(each, (1, 1, math.prod(self.shape(each)))) for each in parts]
        channels = sum(self.shape(each)[1] for each in parts)
        return self.reshape(self.add("Concat", *rows, axis=2), (1, channels, *self.shape(parts[0])[2:]))

    def loses_first_part(self, parts: Sequence[Ref], axis: int) -> bool:
        """The CPU plugin of 2021.4 never writes a constant that leads the channels, such as a ViT's class token."""
        facts = [self.fact(each) for each in parts]
        if self.highest_opset > LAST_STATIC_OPSET or not all(each.is_static and each.rank > 1 for each in facts):
            return False
        leads = facts[0].has_value and not all(each.has_value for each in facts)
        return leads and facts[0].shape[0] == 1 and axis % facts[0].rank == 1
