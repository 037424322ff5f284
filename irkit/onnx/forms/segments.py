"""Ops on rows that come in groups."""

import numpy as np

from irkit.onnx.forms.elementwise import widened
from irkit.onnx.graph import Operand, Value
from irkit.onnx.translation import form, refuse
from irkit.ops.base import Op
from irkit.ops.definitions import segments


@form("SegmentMax")
def segment_max(op: segments.SegmentMax, x: Operand, ids: Operand, count: Operand | None = None) -> Value:
    """Rows of segments beyond the count go to one more row, which is then cut off."""
    graph, rows = x.graph, widened(x)
    total = graph.vector(ids, -1).reduce("Max", [0]) + 1 if count is None else graph.vector(count)
    places = ids.cast(np.int64).minimum(total).unsqueeze(1)
    lowest = rows.like(op.lowest(x.type)).expand(total + 1, x.sizes(1))
    found = lowest.then("ScatterND", places, rows, reduction="max")
    if op.fills_with_zero:
        found = rows.like(0).expand(total + 1, x.sizes(1)).then("ScatterND", places, found.then("GatherND", places))
    return found.slice(0, 0, total)


@form("GroupedMatMul")
def grouped_product(op: Op, x: Operand, weights: Operand, ends: Operand | None = None) -> Value:
    if ends is not None:
        raise refuse("groups that end at offsets")
    return widened(x).then("MatMul", widened(weights).transpose(0, 2, 1))
