"""Replaces each If whose condition is known by the branch that it takes."""

from collections.abc import Mapping

from numpy.typing import ArrayLike

from irkit.ir.model import Model
from irkit.loading import ModelSource, as_model
from irkit.ops.inference import settle_ports
from irkit.rewrite.driver import rewrite
from irkit.rewrite.folding import ANY_OPSET
from irkit.rewrite.modern.control import taken_branch
from irkit.surgery.freezing import with_values


def freeze_inputs(model: ModelSource, values: Mapping[str, ArrayLike]) -> Model:
    """The model without the named inputs, which are fixed to these values. An If that they decide is folded."""
    return fold_branches(with_values(as_model(model), values))


def fold_branches(model: Model) -> Model:
    """A copy, whose ports have the sizes that then follow. A branch may hold further Ifs."""
    made = model.copy()
    if made.is_legacy:
        return made
    while any(layer.kind == "if" for layer in made.layers):
        step = rewrite(made, lambda _, layer: [taken_branch] if layer.kind == "if" else (), ANY_OPSET)
        if not step.replaced:
            break
        made = step.model
    settle_ports(made)
    return made
