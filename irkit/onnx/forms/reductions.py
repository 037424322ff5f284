"""Reductions, normalisations, matrix products and sorting."""

import string

import numpy as np

from irkit.onnx.forms.elementwise import widened
from irkit.onnx.forms.shapes import along
from irkit.onnx.graph import Operand, Value
from irkit.onnx.translation import form, refuse
from irkit.ops.base import Op
from irkit.ops.definitions import einsum as einsums
from irkit.ops.definitions import normalization, products, reductions, sorting
from irkit.ops.shape_checks import integer, normal_axis

_REDUCTIONS = {f"Reduce{name}": name for name in ("Sum", "Mean", "Prod", "Max", "Min", "L1", "L2")}
_REDUCTIONS |= {"ReduceLogicalAnd": "Min", "ReduceLogicalOr": "Max"}


@form(*_REDUCTIONS)
def reduction(op: reductions.Reduction, x: Operand, axes: Operand) -> Value:
    how, data = _REDUCTIONS[op.type], widened(x)
    if not axes.has_value:
        return data.then(f"Reduce{how}", x.graph.vector(axes), keepdims=op.keep_dims, noop_with_empty_axes=True)
    if not op.axes(x, axes) and how in ("L1", "L2"):
        return data.then("Abs")
    return data.reduce(how, op.axes(x, axes), keep=op.keep_dims)


@form("CumSum")
def cumulative_sum(op: reductions.CumSum, x: Operand, axis: Operand | None = None) -> Value:
    chosen = x.graph.value(0 if axis is None else axis.reshape(), np.int64)
    return widened(x).then("CumSum", chosen, exclusive=op.exclusive, reverse=op.reverse)


@form("MVN")
def mean_variance(op: normalization.MVN, x: Operand, axes: Operand | None = None) -> Value:
    reduced = op.axes(x, axes)
    centred = x - x.reduce("Mean", reduced)
    if not op.normalize_variance:
        return centred
    variance = (centred * centred).reduce("Mean", reduced)
    return centred / ((variance + op.eps).then("Sqrt") if op.eps_inside else variance.then("Sqrt") + op.eps)


@form("NormalizeL2")
def normalize_l2(op: normalization.NormalizeL2, x: Operand, axes: Operand) -> Value:
    if not op.axes(x, axes):
        return ~x.equals(0)
    total = (x * x).reduce("Sum", op.axes(x, axes))
    return x / (total + op.eps if op.eps_mode == "add" else total.maximum(op.eps)).then("Sqrt")


@form("GRN")
def global_response(op: normalization.GRN, x: Operand) -> Value:
    return x / ((x * x).reduce("Sum", [1]) + op.bias).then("Sqrt")


@form("LRN")
def local_response(op: normalization.LRN, x: Operand, axes: Operand) -> Value:
    reduced, reach = op.axes(x, axes), (op.size - 1) // 2
    total = x * x
    for axis in reduced:
        margins = [reach if each == axis else 0 for each in range(x.rank)]
        padded = total.pad(x.graph.vector(margins, margins))
        shifted = [padded.slice(axis, start, x.size(axis) + start) for start in range(2 * reach + 1)]
        total = shifted[0].then("Sum", *shifted[1:])
    return x / (total * (op.alpha / op.size ** len(reduced)) + op.bias).then("Pow", op.beta)


@form("BatchNormInference")
def batch_norm(op: normalization.BatchNormInference, *operands: Operand) -> Value:
    vectors = list(operands)
    x = vectors.pop(0 if operands[0].rank > 1 else 2)  # version 1 may have the data third
    return x.then("BatchNormalization", *vectors, epsilon=op.epsilon)


@form("GroupNormalization")
def group_norm(op: normalization.GroupNormalization, x: Operand, scale: Operand, bias: Operand) -> Value:
    ones = np.ones(op.groups)
    normal = x.reshape(0, op.groups, -1).then("InstanceNormalization", ones, 0 * ones, epsilon=op.epsilon)
    return normal.reshape(x.sizes()) * along(scale, 1, x.rank) + along(bias, 1, x.rank)


def swapped(x: Value, rank: int) -> Value:
    """With the last two axes exchanged."""
    return x.transpose(*range(rank - 2), rank - 1, rank - 2) if rank > 1 else x


@form("MatMul")
def matrix_product(op: products.MatMul, a: Operand, b: Operand) -> Value:
    left = widened(swapped(a, a.rank) if op.transpose_a else a)
    return left.then("MatMul", left.like(swapped(b, b.rank) if op.transpose_b else b))


@form("ScaledDotProductAttention")
def attention(
    op: products.ScaledDotProductAttention,
    query: Operand,
    key: Operand,
    value: Operand,
    mask: Operand | None = None,
    scale: Operand | None = None,
    sink: Operand | None = None,
) -> Value:
    graph, lowest = query.graph, np.finfo(np.float32).min
    scaled = query / query.size(-1).cast(np.float32).then("Sqrt") if scale is None else query * scale.reshape()
    scores = scaled.then("MatMul", swapped(key, key.rank))
    if op.causal:
        scores = scores.where(graph.arange(key.size(-2)) <= graph.arange(query.size(-2)).unsqueeze(1), lowest)
    elif mask is not None:
        scores = scores.where(mask, lowest) if mask.type.kind == "b" else scores + mask
    if sink is None:
        return scores.then("Softmax", axis=-1).then("MatMul", value)
    scores = graph.concat([scores, sink.expand(scores.sizes(0, -1), 1)], -1)
    return scores.then("Softmax", axis=-1).slice(-1, 0, -1).then("MatMul", value)


@form("TopK")
def top_k(op: sorting.TopK, x: Operand, k: Operand) -> list[Value]:
    axis, data = normal_axis(op.axis, x.rank), widened(x)
    if k.has_value and integer(k, "k") == 1:
        how = op.mode.title()
        return [data.reduce(how, [axis]), data.then(f"Arg{how}", dtype=np.int64, axis=axis, keepdims=True)]
    count = x.size(axis).minimum(k.reshape())
    values, indices = data.top(count, axis, largest=op.mode == "max")
    if op.sort == "index":
        indices, order = indices.top(count, axis, largest=False)
        values = values.take_along(order, axis)
    return [values, indices]


@form("NonZero")
def non_zero(op: Op, x: Operand) -> Value:
    return (x if x.rank else x.reshape(1)).cast(bool).then("NonZero", dtype=np.int64)


@form("Unique")
def unique(op: sorting.Unique, x: Operand, axis: Operand | None = None) -> list[Value]:
    if x.type == np.uint64:
        raise refuse("a Unique on uint64")
    data = x if x.type.kind == "f" else x.cast(np.int64)
    chosen = None if axis is None else integer(axis, "axis")
    return x.graph.node("Unique", [data], [data.type, np.int64, np.int64, np.int64], axis=chosen, sorted=op.sorted)


def _count_below(sequence: Value, values: Value, *, with_equal: bool) -> Value:
    below = sequence <= values.unsqueeze(-1) if with_equal else sequence < values.unsqueeze(-1)
    return below.cast(np.int64).reduce("Sum", [-1], keep=False)


@form("Bucketize")
def bucketize(op: sorting.Bucketize, x: Operand, bounds: Operand) -> Value:
    dtype = np.float32 if "f" in (x.type.kind, bounds.type.kind) else np.int64
    return _count_below(bounds.cast(dtype), x.cast(dtype), with_equal=not op.with_right_bound)


@form("SearchSorted")
def search_sorted(op: sorting.SearchSorted, sequence: Operand, values: Operand) -> Value:
    return _count_below(
        widened(sequence.unsqueeze(-2) if sequence.rank > 1 else sequence), values, with_equal=op.right_mode
    )


@form("Einsum")
def einsum(op: einsums.Einsum, *operands: Operand) -> Value:
    terms, output, sizes = op.labelled([each.shape for each in operands])
    letters = str.maketrans(dict(zip(sizes, string.ascii_lowercase, strict=False)))  # runtimes know no capitals
    first = widened(operands[0])
    return first.then(
        "Einsum", *map(first.like, operands[1:]), equation=f"{','.join(terms)}->{output}".translate(letters)
    )
