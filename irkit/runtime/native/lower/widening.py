"""Matrix products and look-ups on compressed weights."""

import math
from collections.abc import Sequence

from irkit.kernels import records
from irkit.kernels.library import Kernel
from irkit.ops.definitions.products import MatMul
from irkit.runtime.compressed import Compressed
from irkit.runtime.graph import Graph, Node
from irkit.runtime.native.graph.nodes import LinearNode
from irkit.runtime.native.lower.context import Lowering
from irkit.runtime.native.tile_ops.widening import LookUpOp, NarrowMatrix, WideningProductOp, packing_of
from irkit.runtime.native.views import View, new_view


def widening_kernels(graph: Graph, node: Node) -> list[Kernel]:
    weights = graph.constants.get(node.inputs[node.op.weight_operand or 0])
    record = records.WideningProduct if isinstance(node.op, MatMul) else records.LookUp
    return [(record, packing_of(weights))] if isinstance(weights, Compressed) else []


def widening_product(
    lowering: Lowering, node: LinearNode, op: MatMul, left: View, residuals: Sequence[View]
) -> View | None:
    """None unless the weights are one compressed matrix."""
    weights = lowering.value(node.inputs[1])
    if not isinstance(weights, Compressed) or weights.ndim < 2 or math.prod(weights.shape[:-2]) > 1:
        return None
    matrix = NarrowMatrix.of(weights, weights.shape[-2 if op.transpose_b else -1], op.transpose_b)
    if matrix is None or matrix.packing == "f32":
        return None
    left = left.with_rank(max(left.rank, weights.ndim))
    last = left.rank - 1
    return lowering.add(
        WideningProductOp(
            inputs=[lowering.contiguous(each, last) for each in (left, *residuals)],
            outputs=[new_view((*left.shape[:-1], matrix.columns))],
            channel_axis=last,
            store=lowering.settings.store,
            tail=node.tail,
            matrix=matrix,
        )
    )


def look_up(lowering: Lowering, node: Node) -> View | None:
    """Rows of a table, at indices that come at run time."""
    table = lowering.value(node.inputs[0])
    matrix = NarrowMatrix.of(table, table.shape[0], True) if isinstance(table, Compressed) else None
    if matrix is None:
        return None
    indices = lowering.view(node.inputs[1])
    if indices.dtype != records.WORD:
        indices = lowering.copy_into(indices, new_view(indices.shape, None, records.WORD))
    made = LookUpOp(
        inputs=[indices.alias((*indices.shape, 1), (*indices.strides, 0))],
        outputs=[new_view((*indices.shape, matrix.depth))],
        matrix=matrix,
        store=lowering.settings.store,
    )
    return lowering.reshaped(lowering.add(made), lowering.graph.shape(node))
