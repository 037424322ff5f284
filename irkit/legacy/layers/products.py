"""Matrix products."""

import math

from irkit.ir.attributes import Attributes
from irkit.ir.model import Ref, Shape
from irkit.legacy.base import LegacyLayer, positive, require_rank
from irkit.legacy.emitter import Emitter
from irkit.legacy.table import legacy_layer
from irkit.ops.scaling import WEIGHTED_SUM
from irkit.ops.shape_checks import broadcast, require
from irkit.ops.traits import Family
from irkit.text import shape_text


@legacy_layer("FullyConnected", "InnerProduct")
class FullyConnected(LegacyLayer):
    """Flattens all axes after the first and multiplies by `weights` [out-size, K]. A 3-D output keeps two axes."""

    scaling = WEIGHTED_SUM
    family = Family.MATRIX_PRODUCT
    is_heavy = True
    has_weights = takes_weights_as_inputs = True
    operands = (1, 3)

    def parse(self, attributes: Attributes) -> None:
        self.width = positive(attributes, "out-size")
        self.kept = 2 if len(self.inputs[0]) == 3 and self.outputs[0] == (*self.inputs[0][:2], self.width) else 1
        self.depth = math.prod(self.inputs[0][self.kept :])

    def infer(self, data: Shape, *weights: Shape) -> Shape:
        require_rank(data, 2, 3, 4, 5)
        return (*data[: self.kept], self.width)

    def weights_shape(self) -> Shape:
        return (self.width, self.depth)

    @classmethod
    def sizes_from_weights(cls, attributes: Attributes, shape: Shape) -> dict[str, object]:
        require_rank(shape, 2, what="The array of its weights")
        return {"out-size": shape[0]}

    def check_sizes(self) -> None:
        self.expect_values("weights", self.width * self.depth, position=1)
        self.expect_values("biases", self.width, position=2, optional=True)

    def flops(self) -> int:
        return 2 * self.depth * math.prod(self.outputs[0])

    def upgrade(self, out: Emitter, data: Ref, weights: Ref | None = None, biases: Ref | None = None) -> Ref:
        rows = out.reshape(data, (math.prod(self.inputs[0][: self.kept]), self.depth))
        weights = out.weights(self, "weights", (self.width, self.depth), weights)
        return out.biased(self, out.add("MatMul", rows, weights, transpose_a=False, transpose_b=True), biases)


@legacy_layer("Gemm")
class Gemm(LegacyLayer):
    """`alpha`AB+`beta`C on the last two axes."""

    scaling = WEIGHTED_SUM
    family = Family.MATRIX_PRODUCT
    is_heavy = True
    operands = (2, 3)

    def parse(self, attributes: Attributes) -> None:
        self.alpha, self.beta = attributes.number("alpha", 1), attributes.number("beta", 1)
        self.transpose_a, self.transpose_b = (
            attributes.flag("transpose_a", False),
            attributes.flag("transpose_b", False),
        )

    def infer(self, left: Shape, right: Shape, *addend: Shape) -> Shape:
        operands = f"{shape_text(left)} and {shape_text(right)}"
        require(min(len(left), len(right)) >= 2, f"It needs two matrices, but has {operands}.")
        rows, depth = left[:-3:-1] if self.transpose_a else left[-2:]
        other_depth, columns = right[:-3:-1] if self.transpose_b else right[-2:]
        require(depth == other_depth, f"The matrices {operands} cannot be multiplied.")
        return broadcast((*broadcast(left[:-2], right[:-2]), rows, columns), *addend)

    def flops(self) -> int:
        return 2 * self.inputs[0][-2 if self.transpose_a else -1] * math.prod(self.outputs[0])

    def upgrade(self, out: Emitter, left: Ref, right: Ref, addend: Ref | None = None) -> Ref:
        product = out.add("MatMul", left, right, transpose_a=self.transpose_a, transpose_b=self.transpose_b)
        product = out.scaled(product, self.alpha)
        return product if addend is None else out.add("Add", product, out.scaled(addend, self.beta))
