"""Replaces by constants what can be computed before a run."""

import math
from collections.abc import Sequence

from irkit.analysis.dataflow import Dataflow
from irkit.ir.model import Layer, Model, Ref
from irkit.ops.base import Op
from irkit.rewrite.driver import Rewrite, rewrite
from irkit.rewrite.patch import Patch, only_if

_FEW_VALUES = 64
ANY_OPSET = 1 << 30


def as_constant(g: Patch, op: Op, *inputs: Ref) -> list[Ref]:
    facts = [g.fact(ref) for ref in op.layer.refs]
    only_if(all(fact.has_value for fact in facts))
    return [g.const(fact.value, fact.dtype) for fact in facts]


def fold_shapes(model: Model) -> Model:
    """Folds what follows from static shapes, and small constants. Compressed and quantised weights stay packed."""
    from_shapes = Dataflow(model).shape_only

    def choose(g: Patch, layer: Layer) -> Sequence[Rewrite]:
        facts = [g.fact(ref) for ref in layer.refs]
        if not (layer.inputs and facts and all(fact.has_value for fact in facts)):
            return ()
        is_small = all(math.prod(each.shape) <= _FEW_VALUES for each in facts)
        return [as_constant] if is_small or layer.id in from_shapes else ()

    return rewrite(model, choose, ANY_OPSET).model
