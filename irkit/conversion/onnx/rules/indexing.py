"""Ops that read or write a tensor at given indices."""

import numpy as np

from irkit.conversion.onnx.graph import Operand, Value
from irkit.conversion.onnx.rules.elementwise import widened
from irkit.conversion.onnx.rules.shapes import along
from irkit.conversion.onnx.translation import refuse, rule
from irkit.ops.base import Op
from irkit.ops.definitions import gathering, scattering
from irkit.ops.rules import integer, normal_axis

_REDUCTIONS = {"none": "none", "sum": "add", "sub": "add", "mean": "add", "prod": "mul", "min": "min", "max": "max"}


@rule("Gather")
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


@rule("GatherElements")
def gather_elements(op: gathering.GatherElements, x: Operand, indices: Operand) -> Value:
    return x.take_along(indices, op.axis)


@rule("GatherND")
def gather_nd(op: gathering.GatherND, x: Operand, indices: Operand) -> Value:
    found = x.then("GatherND", indices.cast(np.int64), batch_dims=op.batch_dims)
    return found.reshape(-1, found.sizes(op.batch_dims)) if op.version == 5 and op.batch_dims > 1 else found


@rule("ScatterUpdate")
def scatter_update(op: Op, x: Operand, indices: Operand, updates: Operand, axis: Operand) -> Value:
    chosen = normal_axis(integer(axis, "axis"), x.rank)
    flat = x.like(updates).reshape(x.sizes(0, chosen), -1, x.sizes(chosen + 1))
    places = along(x.graph.vector(indices), chosen, x.rank).expand(flat.sizes())
    return x.then("ScatterElements", places, flat, axis=chosen)


@rule("ScatterElementsUpdate")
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


@rule("ScatterNDUpdate")
def scatter_nd(op: scattering.ScatterNDUpdate, x: Operand, indices: Operand, updates: Operand) -> Value:
    data = widened(x)
    values = -data.like(updates) if op.reduction == "sub" else data.like(updates)
    if indices.shape[-1] == x.rank and indices.rank == 1:
        values = values.reshape()
    return data.then("ScatterND", indices.cast(np.int64), values, reduction=_REDUCTIONS[op.reduction])


@rule("EmbeddingBagPacked", "EmbeddingBagPackedSum")
def packed_bags(op: Op, table: Operand, indices: Operand, weights: Operand | None = None) -> Value:
    rows = (
        table.take(indices) if weights is None else table.take(indices) * weights.unsqueeze(*range(2, table.rank + 1))
    )
    how = op.layer.attributes.choice("reduction", ("sum", "mean"), "sum")
    if how == "mean" and table.type.kind != "f":
        raise refuse("a mean of integer embeddings")
    return rows.reduce(how.title(), [1], keep=False)
