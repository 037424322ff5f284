"""Scaled dot-product attention."""

import numpy as np

from irkit.ir.model import Ref
from irkit.kernels import records
from irkit.ops.definitions.products import ScaledDotProductAttention
from irkit.ops.definitions.shapes import Reshaping
from irkit.runtime.graph import Node
from irkit.runtime.native.lower.context import Lowering
from irkit.runtime.native.lower.table import lowers
from irkit.runtime.native.tile_ops.attention import AttentionOp
from irkit.runtime.native.views import View, constant, new_view

_HEADS = -3


@lowers("ScaledDotProductAttention", uses=[(records.Attend, None)])
def attention(lowering: Lowering, node: Node, op: ScaledDotProductAttention) -> View | None:
    facts, shape = lowering.graph.operands(node), lowering.graph.shape(node)
    scale = facts[0].shape[-1] ** -0.5 if len(facts) < 5 else lowering.value(node.inputs[4])
    if scale is None or len(facts) > 5:
        return None
    operands = [lowering.view(ref) for ref in node.inputs[:3]]
    if len(facts) > 3 and not op.causal:
        operands.append(_terms(lowering, node.inputs[3], facts[1].shape[-2]))
    operands, output = [each.with_rank(len(shape)) for each in operands], new_view(shape)
    target = output

    key, value = (_before_repetition(lowering, ref, len(shape)) for ref in node.inputs[1:3])
    if key and value and key.shape[:-2] == value.shape[:-2]:
        groups = key.shape[_HEADS - 1]
        query, _, _, *terms = operands
        operands = [_in_groups(query, groups), key, value, *(_in_groups(each, groups) for each in terms)]
        target = _in_groups(output, groups)
    inputs = [lowering.contiguous(each, each.rank - 1) for each in operands]
    factor, gives_zeros = float(np.ravel(scale)[0]), op.blind_gives_zeros
    lowering.add(
        AttentionOp(inputs=inputs, outputs=[target], scale=factor, causal=op.causal, blind_gives_zeros=gives_zeros)
    )
    return output


def _terms(lowering: Lowering, mask: Ref, keys: int) -> View:
    """What the mask adds to the scores, with a column for each key. The layers of a network share it."""
    if mask not in lowering.mask_terms:
        given = lowering.view(mask)
        given = given.with_rank(max(given.rank, 1))
        if given.dtype == bool:
            choices = [constant(np.full((1,) * given.rank, each, np.float32)) for each in (0, -np.inf)]
            given = lowering.typed("select", [given, *choices], records.FLOAT)
        elif given.dtype != records.FLOAT:
            given = lowering.copy_into(given, new_view(given.shape))
        lowering.mask_terms[mask] = lowering.readable(given)
    terms = lowering.mask_terms[mask]
    return terms.broadcast((*terms.shape[:-1], keys))


def _before_repetition(lowering: Lowering, ref: Ref, rank: int) -> View | None:
    """Where groups of heads share their keys, exporters repeat them along a new axis and merge that into the heads.

    This is the view from before the merge, which would need a copy: [..., group, head, key, depth].
    """
    graph = lowering.graph
    maker = graph.nodes[graph.places[ref]] if ref in graph.places else None
    if maker is None or not isinstance(maker.op, Reshaping) or rank < -_HEADS:
        return None
    before, after = lowering.view(maker.inputs[0]), graph.facts[ref].shape
    merges_heads = before.rank == rank + 1 and (before.shape[: _HEADS - 1], before.shape[-2:]) == (
        after[:_HEADS],
        after[-2:],
    )
    return before if merges_heads and after[_HEADS] > 1 and len(after) == rank else None


def _in_groups(view: View, groups: int) -> View:
    heads, step = view.shape[_HEADS], view.strides[_HEADS]
    sizes = (groups, heads // groups) if heads > 1 else (1, 1)
    shape = (*view.shape[:_HEADS], *sizes, *view.shape[-2:])
    return view.alias(shape, (*view.strides[:_HEADS], step * sizes[1], step, *view.strides[-2:]))
