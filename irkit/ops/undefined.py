"""Types that irkit cannot run, but that a check, a cut or a plan must understand."""

from typing import ClassVar

from irkit.ir.model import Layer
from irkit.ops.traits import Traits
from irkit.registry import Registry


class Undefined(Traits):
    reason: ClassVar[str | None] = None
    """Why irkit does not run it, where there is more to say than that it has no definition."""


UNDEFINED: Registry[type[Undefined]] = Registry(__name__)


@UNDEFINED.register("ReadValue", "Assign")
class Stateful(Undefined):
    is_pure = False
    reason = "It keeps state between runs, which irkit does not. Export the model with its state as inputs and outputs."


@UNDEFINED.register("RandomUniform", "Multinomial")
class Random(Undefined):
    is_pure = False
    reason = "It draws random numbers, which irkit cannot reproduce. Make its result an input with `irkit cut --input`."


@UNDEFINED.register("MatrixNms", "MulticlassNms", "GenerateProposals")
class BoxSelection(Undefined):
    shape_depends_on_data = True


def refusal(layer: Layer) -> str | None:
    return UNDEFINED.get(layer.kind, Undefined).reason
