"""Ops that read or write a tensor at given indices."""

import numpy as np

from irkit.onnx.forms.elementwise import widened
from irkit.onnx.forms.shapes import along
from irkit.onnx.graph import LAST, Operand, Value
from irkit.onnx.translation import form
from irkit.ops.base import Op
from irkit.ops.definitions import embeddings, gathering, scattering
from irkit.ops.shape_checks import integer, normal_axis

_REDUCTIONS = {"none": "none", "sum": "add", "sub": "add", "mean": "add", "prod": "mul", "min": "min", "max": "max"}


@form("Gather")
def gather(op: gathering.Gather, x: Operand, indices: Operand, axis: Operand) -> Value:
    chosen, batch = op.axes(x, indices, axis)
    size, places = x.size(chosen), indices.cast(np.int64)
    # An index out of range gives zeros, where ONNX would fail. A constant one of a dynamic axis is taken on trust.
    checked = not indices.has_value or 0 <= x.shape[chosen] < np.maximum(indices.value + 1, -indices.value).max(
        initial=0
    )
    inside = (places >= -size) & (places < size)
    places = places.where(inside, 0) if checked else places
    if batch:
        front = [*range(batch), chosen, *range(batch, chosen), *range(chosen + 1, x.rank)]
        found = x.transpose(*front).then("GatherND", places.unsqueeze(-1), batch_dims=batch)
        between, last = range(indices.rank, indices.rank + chosen - batch), x.rank + indices.rank - batch - 1
        found = found.transpose(*range(batch), *between, *range(batch, indices.rank), *range(between.stop, last))
    else:
        found = x.take(places, chosen)
    if not checked:
        return found
    inside = inside.unsqueeze(*range(indices.rank, indices.rank + x.rank - chosen - 1))
    return widened(found).where(inside.unsqueeze(*range(batch, chosen)) if batch else inside, 0)


@form("GatherElements")
def gather_elements(op: gathering.GatherElements, x: Operand, indices: Operand) -> Value:
    return x.take_along(indices, op.axis)


@form("GatherND")
def gather_nd(op: gathering.GatherND, x: Operand, indices: Operand) -> Value:
    found = x.then("GatherND", indices.cast(np.int64), batch_dims=op.batch_dims)
    return found.reshape(-1, found.sizes(op.batch_dims)) if op.version == 5 and op.batch_dims > 1 else found


@form("ScatterUpdate")
def scatter_update(op: Op, x: Operand, indices: Operand, updates: Operand, axis: Operand) -> Value:
    chosen = normal_axis(integer(axis, "axis"), x.rank)
    flat = x.like(updates).reshape(x.sizes(0, chosen), -1, x.sizes(chosen + 1))
    places = along(x.graph.vector(indices), chosen, x.rank).expand(flat.sizes())
    return x.then("ScatterElements", places, flat, axis=chosen)


@form("ScatterElementsUpdate")
def scatter_elements(
    op: scattering.ScatterElementsUpdate, x: Operand, indices: Operand, updates: Operand, axis: Operand
) -> Value:
    def scattered(base: Value, values: Value, reduction: str) -> Value:
        places, chosen = indices.cast(np.int64), integer(axis, "axis")
        return base.then("ScatterElements", places, base.like(values), axis=chosen, reduction=_REDUCTIONS[reduction])

    def filled(value: int, like: Operand) -> Value:
        return data.like(value).expand(like.sizes())

    data = widened(x)
    if not op.use_init_val and op.reduction != "none":
        neutral = {"sum": 0, "mean": 0, "prod": 1}.get(op.reduction)
        data = scattered(data, updates if neutral is None else filled(neutral, updates), "none")
    found = scattered(data, updates, op.reduction)
    if op.reduction != "mean":
        return found
    counts = scattered(filled(op.use_init_val, x), filled(1, updates), "sum").maximum(1)
    return (found if x.type.kind == "f" else found - found % counts) / counts


@form("ScatterNDUpdate")
def scatter_nd(op: scattering.ScatterNDUpdate, x: Operand, indices: Operand, updates: Operand) -> Value:
    data = widened(x)
    values = -data.like(updates) if op.reduction == "sub" else data.like(updates)
    if indices.shape[-1] == x.rank and indices.rank == 1:
        values = values.reshape()
    return data.then("ScatterND", indices.cast(np.int64), values, reduction=_REDUCTIONS[op.reduction])


def _bags(
    op: embeddings.Embedding, table: Operand, rows: Value, bags: Value, count: Value, default: Operand | None = None
) -> Value:
    """Sums each row into its bag. An empty bag gets the default row, or zeros."""

    def summed(values: Value, *shape: Value) -> Value:
        return values.like(0).expand(count, *shape).then("ScatterND", bags.unsqueeze(1), values, reduction="add")

    found, members = summed(rows, table.sizes(1)), along(summed(bags.like(1).expand(bags.sizes())), 0, table.rank)
    if default is not None:
        index = default.cast(np.int64).reshape()
        found = found.where((members > 0) | (index < 0), table.take(index))
    return found / members.maximum(1) if op.reduction == "mean" else found


def _rows(table: Operand, indices: Value, weights: Value | None) -> Value:
    rows = widened(table).take(indices.reshape(-1))
    return rows if weights is None else rows * along(weights.reshape(-1), 0, table.rank)


@form("EmbeddingBagPacked", "EmbeddingBagPackedSum")
def packed_bags(op: embeddings.Embedding, table: Operand, indices: Operand, weights: Operand | None = None) -> Value:
    bags = table.graph.arange(indices.size(0) * indices.size(1)) / indices.size(1)
    return _bags(op, table, _rows(table, indices, weights), bags, indices.size(0))


@form("EmbeddingBagOffsets", "EmbeddingBagOffsetsSum")
def offset_bags(
    op: embeddings.Embedding,
    table: Operand,
    indices: Operand,
    offsets: Operand,
    default: Operand | None = None,
    weights: Operand | None = None,
) -> Value:
    used = table.graph.arange(indices.size(0)).slice(0, offsets.take(0), LAST)
    bags = (used.unsqueeze(1) >= offsets).cast(np.int64).reduce("Sum", [1], keep=False) - 1
    return _bags(op, table, _rows(table, indices, weights).take(used), bags, offsets.size(0), default)


@form("EmbeddingSegmentsSum")
def segment_sums(
    op: embeddings.Embedding,
    table: Operand,
    indices: Operand,
    segments: Operand,
    count: Operand,
    default: Operand | None = None,
    weights: Operand | None = None,
) -> Value:
    return _bags(op, table, _rows(table, indices, weights), segments.cast(np.int64), count, default)
