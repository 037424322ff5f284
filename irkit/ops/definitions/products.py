"""Matrix products."""

import math
from collections.abc import Sequence

import numpy as np

from irkit.errors import ModelError
from irkit.ir.attributes import Attributes
from irkit.ir.model import Shape
from irkit.ops.base import Fact, Op
from irkit.ops.definitions.activations import softmax
from irkit.ops.scaling import PRODUCT, Scaling
from irkit.ops.shape_checks import (
    Operand,
    agree,
    broadcast,
    common_type,
    require_broadcast_to,
    require_float,
    require_rank,
    require_room,
    require_shape,
    require_single,
)
from irkit.ops.table import op
from irkit.ops.traits import Family


def product_shape(left: Shape, right: Shape) -> Shape:
    if not agree(left[-1:], right[-2:-1]):
        raise ModelError(f"It multiplies {list(left)} by {list(right)}, but {left[-1]} is not {right[-2]}.")
    return (*broadcast(left[:-2], right[:-2]), left[-2], right[-1])


def _transposed(shape: Shape) -> Shape:
    return (*shape[:-2], shape[-1], shape[-2])


@op("MatMul")
class MatMul(Op):
    scaling = PRODUCT
    family = Family.MATRIX_PRODUCT
    is_heavy = True
    weight_operand = 1

    def parse(self, attributes: Attributes) -> None:
        self.transpose_a = attributes.flag("transpose_a", False)
        self.transpose_b = attributes.flag("transpose_b", False)

    def matrix_shapes(self, a: Shape, b: Shape) -> tuple[Shape, Shape]:
        """[..., rows, depth] and [..., depth, columns]: transposed as asked, with vectors as matrices."""
        left = (1, *a) if len(a) == 1 else _transposed(a) if self.transpose_a else a
        right = (*b, 1) if len(b) == 1 else _transposed(b) if self.transpose_b else b
        return left, right

    def output_shape(self, a: Operand, b: Operand) -> Shape:
        *batch, rows, columns = product_shape(*self.matrix_shapes(a.shape, b.shape))
        return (*batch, *(size for size, operand in ((rows, a), (columns, b)) if len(operand.shape) > 1))

    def infer(self, a: Fact, b: Fact) -> Fact:
        require_rank(a, "first input", 1, math.inf)
        require_rank(b, "second input", 1, math.inf)
        return Fact(self.output_shape(a, b), common_type(a, b))

    def run(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        left = a[None] if a.ndim == 1 else a.swapaxes(-1, -2) if self.transpose_a else a
        right = b[:, None] if b.ndim == 1 else b.swapaxes(-1, -2) if self.transpose_b else b
        return self.matmul(left, right).reshape(self.output_shape(a, b))

    def flops(self, inputs: Sequence[Shape], outputs: Sequence[Shape]) -> int:
        return 2 * math.prod(outputs[0]) * self.matrix_shapes(inputs[0], inputs[1])[0][-1]


@op("ScaledDotProductAttention", 13)
class ScaledDotProductAttention(Op):
    scaling = Scaling(({2: 1},), cancels={0: 1, 1: 1, 4: 1}, logits=(3,))
    is_heavy = True
    blind_gives_zeros = True
    """For a query that may see no key. A node that stands for a plain softmax gives NaN, as that does."""

    def parse(self, attributes: Attributes) -> None:
        self.causal = attributes.flag("causal", False)

    def infer(
        self,
        query: Fact,
        key: Fact,
        value: Fact,
        mask: Fact | None = None,
        scale: Fact | None = None,
        sink: Fact | None = None,
    ) -> Fact:
        for name, operand in {"query": query, "key": key, "value": value}.items():
            require_rank(operand, name, 2, math.inf)
            require_float(operand, name)
        scores = product_shape(query.shape, _transposed(key.shape))
        if mask and not self.causal:
            require_broadcast_to(Fact(mask.shape[-2:], mask.dtype), "mask", scores[-2:])
            scores = broadcast(scores, mask.shape)
        require_single(scale, "scale")
        if sink:
            require_broadcast_to(sink, "sink", (*scores[:-1], 1))
        return Fact(product_shape(scores, value.shape), query.dtype)

    def run(
        self,
        query: np.ndarray,
        key: np.ndarray,
        value: np.ndarray,
        mask: np.ndarray | None = None,
        scale: np.ndarray | None = None,
        sink: np.ndarray | None = None,
    ) -> np.ndarray:
        require_room(product_shape(query.shape, _transposed(key.shape)), query.dtype, "Its table of scores")
        factor = query.shape[-1] ** -0.5 if scale is None else scale.item()
        scores = self.matmul(query * factor, key.swapaxes(-1, -2))
        if self.causal:
            mask = np.tri(*scores.shape[-2:], dtype=bool)
        if mask is not None and mask.dtype == bool:
            scores = np.where(mask, scores, -np.inf)
        elif mask is not None:
            scores = scores + mask
        if sink is not None:
            scores = np.concatenate([scores, np.broadcast_to(sink, (*scores.shape[:-1], 1))], -1)
        shares = softmax(scores, -1)[..., : key.shape[-2]]
        if mask is not None and self.blind_gives_zeros:
            shares[scores.max(-1, initial=-np.inf) == -np.inf] = 0
        return self.matmul(shares, value)

    def flops(self, inputs: Sequence[Shape], outputs: Sequence[Shape]) -> int:
        return 2 * math.prod(outputs[0][:-1]) * inputs[1][-2] * (inputs[0][-1] + inputs[2][-1])


@op("Inverse", 14)
class Inverse(Op):
    def parse(self, attributes: Attributes) -> None:
        self.adjoint = attributes.flag("adjoint", False)

    def infer(self, x: Fact) -> Fact:
        require_float(x)
        require_rank(x, "input", 2, math.inf)
        require_shape(x, "input", _transposed(x.shape))
        return Fact(x.shape, x.dtype)

    def run(self, x: np.ndarray) -> np.ndarray:
        try:
            return np.linalg.inv((x.swapaxes(-1, -2) if self.adjoint else x).astype(np.float64))
        except np.linalg.LinAlgError:
            raise ModelError("Its input is a singular matrix.") from None
