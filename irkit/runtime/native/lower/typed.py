"""Casts, masks and the arithmetic of indices."""

from collections.abc import Callable

import numpy as np

from irkit.kernels.records import FLOAT
from irkit.ops.base import Op
from irkit.ops.definitions.elementwise import Elementwise
from irkit.runtime.graph import Node
from irkit.runtime.native.lower.context import Lowering
from irkit.runtime.native.lower.table import lowers
from irkit.runtime.native.tile_ops.typed import TYPES
from irkit.runtime.native.views import View, new_view


@lowers("Convert", "ConvertLike", "Identity", any_type=True)
def convert(lowering: Lowering, node: Node, _: Op) -> View | None:
    """Between equal types nothing happens, and an argmax holds its indices as floats to begin with."""
    x, dtype = lowering.view(node.inputs[0]), lowering.graph.facts[node.outputs[0]].dtype
    if dtype == FLOAT and x in lowering.as_floats:
        return lowering.as_floats[x]
    if x.dtype == dtype:
        return x
    if not TYPES.issuperset([x.dtype, dtype]) or (x.dtype == FLOAT and dtype.kind != "b"):
        return None  # a float stops at the ends of an integer type, which the kernel's cast does not
    return lowering.copy_into(x, new_view(x.shape, x.order, dtype))


def _as(function: str, kinds: str = "biuf") -> Callable[[Lowering, Node, Elementwise], View | None]:
    """`kinds` are those of the NumPy types on which the function means what the op does."""

    def lower(lowering: Lowering, node: Node, op: Elementwise) -> View | None:
        facts, result = lowering.graph.operands(node), lowering.graph.facts[node.outputs[0]]
        first, *others = (fact.dtype for fact in facts)
        dtype = others[-1]
        fits = others[0] == dtype and first == (np.bool_ if function == "select" else dtype)
        if not (fits and dtype in TYPES and dtype.kind in kinds and result.rank):
            return None
        shapes = op.aligned(*(fact.shape for fact in facts))
        operands = [
            lowering.reshaped(lowering.view(ref), shape) for ref, shape in zip(node.inputs, shapes, strict=True)
        ]
        return lowering.typed(function, operands, result.dtype)

    return lower


lowers("Select", any_type=True)(_as("select"))
lowers("Equal", any_type=True)(_as("eq"))
lowers("NotEqual", any_type=True)(_as("ne"))
lowers("Less", any_type=True)(_as("lt"))
lowers("LessEqual", any_type=True)(_as("le"))
lowers("Greater", any_type=True)(_as("gt"))
lowers("GreaterEqual", any_type=True)(_as("ge"))
lowers("LogicalAnd", any_type=True)(_as("and_", "b"))
lowers("LogicalOr", any_type=True)(_as("or_", "b"))
lowers("LogicalXor", any_type=True)(_as("xor", "b"))
lowers("BitwiseAnd", any_type=True)(_as("and_", "biu"))
lowers("BitwiseOr", any_type=True)(_as("or_", "biu"))
lowers("BitwiseXor", any_type=True)(_as("xor", "biu"))
lowers("Add", any_type=True)(_as("add", "iu"))
lowers("Subtract", any_type=True)(_as("sub", "iu"))
lowers("Multiply", any_type=True)(_as("mul", "iu"))
