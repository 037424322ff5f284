"""Layers that combine several tensors value by value."""

import math
from collections.abc import Callable

import numpy as np

from irkit.errors import UnsupportedError
from irkit.ir.attributes import Attributes
from irkit.ir.model import Layer, Model, Ref, Shape
from irkit.legacy.base import LegacyLayer, positive
from irkit.legacy.emitter import Emitter, channel_shape
from irkit.legacy.table import legacy_layer
from irkit.ops.base import Undetermined
from irkit.ops.scaling import COMPARISON, PRODUCT, QUOTIENT, SQUARED_DIFFERENCE, Scaling, alike
from irkit.ops.shape_checks import broadcast, require
from irkit.ops.traits import MANY, Family

_ARITHMETIC = {"sum": "Add", "mul": "Multiply", "prod": "Multiply", "max": "Maximum", "min": "Minimum"}
_ARITHMETIC |= {"sub": "Subtract", "div": "Divide", "squared_diff": "SquaredDifference", "pow": "Power"}
_COMPARISONS = {"equal": "Equal", "not_equal": "NotEqual", "less": "Less", "less_equal": "LessEqual"}
_COMPARISONS |= {"greater": "Greater", "greater_equal": "GreaterEqual"}
_LOGIC = {"logical_and": "LogicalAnd", "logical_or": "LogicalOr", "logical_xor": "LogicalXor"}


@legacy_layer("Eltwise")
class Eltwise(LegacyLayer):
    """Folds its inputs with one `operation`, broadcasting as NumPy does. Truth is 0 or 1."""

    operands = (2, MANY)
    takes_integers = True

    def parse(self, attributes: Attributes) -> None:
        self.operation = attributes.choice("operation", [*_ARITHMETIC, *_COMPARISONS, *_LOGIC, "floor_mod"], "sum")
        self.coefficients = attributes.numbers("coeff", (), counts=[len(self.inputs)]) or (1.0,) * len(self.inputs)

    def infer(self, *inputs: Shape) -> Shape:
        require(
            len(self.coefficients) == len(inputs),
            f"The attribute 'coeff' has {len(self.coefficients)} values for {len(inputs)} inputs.",
        )
        return broadcast(*inputs)

    def flops(self) -> int:
        return (len(self.inputs) - 1) * math.prod(self.outputs[0])

    def upgrade(self, out: Emitter, *inputs: Ref) -> Ref:
        terms = out.same_type(inputs)
        if set(self.coefficients) != {1}:
            if self.operation != "sum":
                raise UnsupportedError(f"The attribute 'coeff' is implemented for sums, not for {self.operation!r}.")
            terms = [out.scaled(out.cast(term), factor) for term, factor in zip(terms, self.coefficients, strict=True)]
        result = terms[0]
        for term in terms[1:]:
            result = self._combine(out, out.cast(result, out.dtype(term)), term)
        return result

    @classmethod
    def index_arithmetic(cls, layer: Layer) -> Callable[..., float] | None:
        operation = _ARITHMETIC.get(layer.attributes.text("operation", "sum").lower())
        if operation == "Multiply":
            return lambda *factors: math.prod(factors)
        count = len(layer.inputs)
        weights = layer.attributes.numbers("coeff", (), counts=[count]) or [1] * count
        if operation == "Subtract":
            weights = [1] + [-1] * (count - 1)
        return (lambda *terms: np.dot(weights, terms)) if operation in ("Add", "Subtract") else None

    def _combine(self, out: Emitter, left: Ref, right: Ref) -> Ref:
        if self.operation in _LOGIC:
            return out.add(_LOGIC[self.operation], out.truth(left), out.truth(right))
        integers = out.dtype(left).kind == "i"
        if self.operation == "floor_mod":  # despite the name, the old engine truncates integers
            return out.add("Mod" if integers else "FloorMod", left, right)
        if self.operation == "div" and integers:
            return out.add("Divide", left, right, m_pythondiv=False)
        return out.add((_ARITHMETIC | _COMPARISONS)[self.operation], left, right)

    @classmethod
    def scaling_of(cls, model: Model, layer: Layer) -> Scaling | None:
        operation = layer.attributes.text("operation", "sum").lower()
        if operation in ("sum", "sub", "max", "min"):
            return alike(range(len(layer.inputs)))
        of_two = {"mul": PRODUCT, "prod": PRODUCT, "div": QUOTIENT, "squared_diff": SQUARED_DIFFERENCE}
        return (COMPARISON if operation in _COMPARISONS else of_two.get(operation)) if len(layer.inputs) == 2 else None


@legacy_layer("Select")
class Select(LegacyLayer):
    """Takes its second input where the first is not 0, else its third."""

    scaling = alike([1, 2])
    operands = (3, 3)
    takes_integers = True

    def infer(self, *inputs: Shape) -> Shape:
        return broadcast(*inputs)

    def upgrade(self, out: Emitter, condition: Ref, *choices: Ref) -> Ref:
        return out.add("Select", out.truth(condition), *out.same_type(choices))


@legacy_layer("FakeQuantize", "Quantize")
class FakeQuantize(LegacyLayer):
    """Rounds to one of `levels` even steps of an input range, and maps these to an output range."""

    scaling = alike(range(5))
    family = Family.QUANTIZER
    operands = (5, 5)

    def parse(self, attributes: Attributes) -> None:
        self.levels = positive(attributes, "levels")

    def infer(self, data: Shape, *bounds: Shape) -> Shape:
        return broadcast(data, *(self._aligned(bound, data) for bound in bounds))

    def _aligned(self, bound: Shape, data: Shape) -> Shape:
        """A plain list of bounds is per channel."""
        return channel_shape(bound[0], len(data)) if bound == data[1:2] else bound

    def _is_threshold(self) -> bool:
        try:
            return self.levels == 2 and np.array_equal(self.constant(1), self.constant(2))
        except Undetermined:
            return False

    def upgrade(self, out: Emitter, data: Ref, *bounds: Ref) -> Ref:
        aligned = [out.weights(self, "bounds", self._aligned(out.shape(ref), self.inputs[0]), ref) for ref in bounds]
        if self._is_threshold():  # OpenVINO would pack such a FakeQuantize into bits, and crash on what follows
            threshold, _, low, high = aligned
            return out.add("Select", out.add("Greater", data, threshold), high, low)
        return out.add("FakeQuantize", data, *aligned, levels=self.levels, auto_broadcast="numpy")
