"""Later versions of ops, for the plugins that have dropped the first."""

from typing import Any

from irkit.ir.element_types import element_type_of
from irkit.ir.model import Ref
from irkit.ops.base import Op
from irkit.ops.definitions.gathering import GatherND
from irkit.rewrite.patch import Patch, only_if
from irkit.rewrite.table import newer


def _only_below(version: int, g: Patch, op: Op) -> None:
    only_if(op.version < version <= g.highest_opset)


@newer("GatherND")
def gather_nd_8(g: Patch, op: GatherND, x: Ref, indices: Ref) -> list[Ref] | Ref:
    _only_below(8, g, op)
    if op.batch_dims < 2:
        return g.restate(op, 8, [x, indices])
    only_if(g.output(op).is_static, "it has dynamic shapes")
    return g.reshape(g.add("GatherND", x, indices, opset=8, batch_dims=op.batch_dims), g.output(op).shape)


@newer("ROIAlign")
def roi_align_9(g: Patch, op: Op, *inputs: Ref) -> list[Ref]:
    _only_below(9, g, op)
    return g.restate(op, 9, inputs, aligned_mode="asymmetric")


@newer("DeformableConvolution")
def deformable_convolution_8(g: Patch, op: Op, *inputs: Ref) -> list[Ref]:
    _only_below(8, g, op)
    return g.restate(op, 8, inputs, bilinear_interpolation_pad=False)


@newer("Proposal")
def proposal_4(g: Patch, op: Op, *inputs: Ref) -> Ref:
    _only_below(4, g, op)
    attributes: dict[str, Any] = op.layer.attributes
    return g.add("Proposal", *inputs, opset=4, **attributes)


@newer("Range")
def range_4(g: Patch, op: Op, *inputs: Ref) -> list[Ref]:
    _only_below(4, g, op)
    return g.restate(op, 4, inputs, output_type=element_type_of(g.dtype(inputs[0])).name)
