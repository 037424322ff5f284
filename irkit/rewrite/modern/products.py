"""Attention and matrix products."""

import math
from typing import Any

import numpy as np

from irkit.ir.model import Ref
from irkit.ops.base import Fact
from irkit.ops.definitions.einsum import Einsum
from irkit.ops.definitions.products import MatMul, ScaledDotProductAttention
from irkit.rewrite.patch import Patch, only_if
from irkit.rewrite.table import equivalent


def product(g: Patch, left: Ref, right: Ref, *, transposed: bool = False) -> Ref:
    return g.add("MatMul", left, right, transpose_a=False, transpose_b=transposed)


@equivalent("ScaledDotProductAttention")
def attention(g: Patch, op: ScaledDotProductAttention, query: Ref, key: Ref, value: Ref, *options: Ref) -> Ref:
    only_if(len(options) < 3, "it has a sink")
    only_if(len(options) == 2 or g.shape(query)[-1] > 0, "the size of its heads is dynamic")
    factor = g.reshape(options[1], ()) if len(options) == 2 else g.shape(query)[-1] ** -0.5
    scores = product(g, g.add("Multiply", query, factor), key, transposed=True)
    mask = options[0] if options else None
    if op.causal:
        only_if(min(g.shape(scores)[-2:]) > 0, "it is causal, and its lengths are dynamic")
        mask = g.const(np.tri(*g.shape(scores)[-2:], dtype=bool))
    if mask and g.dtype(mask).kind == "b":
        lowest = np.finfo(g.dtype(scores)).min
        mask = g.add("Select", mask, g.const(0, g.dtype(scores)), g.const(lowest, g.dtype(scores)))
    if mask:
        scores = g.add("Add", scores, mask)
    return product(g, g.add("SoftMax", scores, axis=g.rank(scores) - 1), value)


@equivalent("MatMul")
def product_as_convolution(g: Patch, op: MatMul, a: Ref, b: Ref) -> Ref:
    """Myriad's compiler makes a layer of each row that meets a constant matrix. As pixels, the rows need only one."""
    left, right = op.matrix_shapes(g.static_shape(a), g.static_shape(b))
    rows, (depth, columns) = math.prod(left[:-1]), right[-2:]
    only_if(g.fact(b).has_value and g.is_float(b) and g.rank(b) > 1 and math.prod(right[:-2]) == 1)
    only_if(rows > 1 and depth and columns)
    if op.transpose_a:
        planes = g.transpose(g.reshape(a, (math.prod(left[:-2]), depth, left[-2])), (1, 0, 2))
    else:
        planes = g.transpose(g.reshape(a, (rows, depth)), (1, 0))
    height = max(each for each in range(1, math.isqrt(rows) + 1) if rows % each == 0)
    image = g.reshape(planes, (1, depth, height, rows // height))
    unit: dict[str, Any] = {"strides": [1, 1], "dilations": [1, 1], "pads_begin": [0, 0], "pads_end": [0, 0]}
    result = g.add("Convolution", image, _as_kernel(g, op, b, columns, depth), **unit)
    return g.reshape(g.transpose(g.reshape(result, (columns, rows)), (1, 0)), g.output(op).shape)


def _as_kernel(g: Patch, op: MatMul, weights: Ref, columns: int, depth: int) -> Ref:
    """The compiler is left to fold these layers, so that compressed weights stay small in the file."""

    def arranged(type: str, x: Ref, operand: list[int], shape: list[int], **attributes: Any) -> Ref:
        return g.add(type, x, operand, output=Fact(shape, g.dtype(x)), **attributes)

    stored, kernel = [depth, columns, 1, 1], [columns, depth, 1, 1]
    if op.transpose_b:
        return arranged("Reshape", weights, kernel, kernel, special_zero=False)
    return arranged("Transpose", arranged("Reshape", weights, stored, stored, special_zero=False), [1, 0, 2, 3], kernel)


@equivalent("MatMul")
def one_batch_axis(g: Patch, op: MatMul, a: Ref, b: Ref) -> Ref:
    only_if(max(g.rank(a), g.rank(b)) > 4 and min(g.rank(a), g.rank(b)) > 1)
    shape, stacks = g.output(op).shape, []
    for operand in (a, b):
        *batch, rows, columns = g.static_shape(operand)
        if math.prod(batch) != math.prod(shape[:-2]):
            operand = g.add("Broadcast", operand, [*shape[:-2], rows, columns], mode="numpy")
        stacks.append(g.reshape(operand, (math.prod(shape[:-2]), rows, columns)))
    return g.reshape(g.add("MatMul", *stacks, transpose_a=op.transpose_a, transpose_b=op.transpose_b), shape)


@equivalent("Einsum")
def einsum(g: Patch, op: Einsum, *inputs: Ref) -> Ref:
    terms, output, sizes = op.labelled([g.static_shape(ref) for ref in inputs])
    for ref, term in zip(inputs, terms, strict=True):
        only_if(len(set(term)) == len(term), "it takes a diagonal")
        only_if(g.shape(ref) == tuple(sizes[label] for label in term), "it broadcasts")

    def arranged(x: Ref, term: str, *groups: str) -> Ref:
        """Sums the labels that no group has, and makes one axis of each group."""
        kept = "".join(groups)
        if summed := [axis for axis, label in enumerate(term) if label not in kept]:
            x, term = g.add("ReduceSum", x, summed, keep_dims=False), "".join(c for c in term if c in kept)
        moved = g.transpose(x, [term.index(label) for label in kept])
        return g.reshape(moved, [math.prod(sizes[label] for label in group) for group in groups])

    result, left = inputs[0], terms[0]
    for position, right in enumerate(terms[1:], 1):
        needed = output + "".join(terms[position + 1 :])
        batch = "".join(c for c in left if c in right and c in needed)
        depth = "".join(c for c in left if c in right and c not in needed)
        rows = "".join(c for c in left if c not in right and c in needed)
        columns = "".join(c for c in right if c not in left and c in needed)
        factors = arranged(result, left, batch, rows, depth), arranged(inputs[position], right, batch, depth, columns)
        left = batch + rows + columns
        result = g.reshape(product(g, *factors), [sizes[label] for label in left])
    return arranged(result, left, *output)
