"""Layers that an old release reads, and then computes wrongly or cannot compile."""

import numpy as np

from irkit.ir.model import Ref
from irkit.ops.base import Op
from irkit.ops.definitions.control import Iterating
from irkit.ops.definitions.einsum import Einsum
from irkit.ops.definitions.movement import Concat
from irkit.ops.definitions.normalization import NormalizeL2
from irkit.rewrite.modern.control import unrolled
from irkit.rewrite.modern.normalization import normalize_l2
from irkit.rewrite.modern.products import einsum
from irkit.rewrite.patch import LAST_STATIC_OPSET, Patch, only_if
from irkit.rewrite.table import workaround


@workaround("Concat")
def leading_constant(g: Patch, op: Concat, *parts: Ref) -> Ref:
    only_if(g.loses_first_part(parts, op.axis))
    return g.concat(parts, 1)


@workaround("Einsum")
def any_equation(g: Patch, op: Einsum, *inputs: Ref) -> Ref:
    """2021.4 gets some equations wrong."""
    only_if(g.highest_opset <= LAST_STATIC_OPSET)
    return einsum(g, op, *inputs)


@workaround("NormalizeL2")
def other_axes_than_channels(g: Patch, op: NormalizeL2, x: Ref, axes: Ref) -> Ref:
    """2021.4 is right only over the channels."""
    only_if(g.highest_opset <= LAST_STATIC_OPSET and g.fact(axes).value.ravel().tolist() != [1])
    return normalize_l2(g, op, x, axes)


@workaround("Split")
def split_of_a_shape(g: Patch, op: Op, shape: Ref, axis: Ref) -> list[Ref]:
    """The CPU plugin of 2022.3 cannot compile a Split of a shape whose parts meet dynamic tensors."""
    only_if(g.traits(shape).reads_only_shapes)
    places = np.arange(g.static_shape(shape)[0])
    return [g.gather(shape, each, 0) for each in np.split(places, len(op.layer.outputs))]


@workaround("Loop")
def growing_values(g: Patch, op: Iterating, *inputs: Ref) -> list[Ref]:
    """A body of IR v10 has one shape for all iterations."""
    only_if(g.highest_opset <= LAST_STATIC_OPSET and any(-1 in each.shape for each in op.ports.body.inputs))
    return unrolled(g, op, *inputs)
