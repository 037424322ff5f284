"""Types that irkit cannot run, but that a check, a cut or a plan must understand."""

from typing import ClassVar

from irkit.ir.model import Layer
from irkit.ops.traits import Traits
from irkit.registry import Registry


class Undefined(Traits):
    reason: ClassVar[str | None] = None
    """Why irkit does not run it, where there is more to say than that it has no definition."""


UNDEFINED: Registry[type[Undefined]] = Registry(__name__)


@UNDEFINED.register("StringTensorPack", "StringTensorUnpack")
class OnText(Undefined):
    reason = "It works on text, and irkit only on numbers. Tokenise outside the model, and cut it below this layer."


@UNDEFINED.register("QSAPrepare", "SparseAttention", "SparseAttentionIndexer")
class SparseAttention(Undefined):
    reason = "It is internal to OpenVINO's sparse attention. Export the model with plain attention."


def refusal(layer: Layer) -> str | None:
    return UNDEFINED.get(layer.kind, Undefined).reason
