"""Finds the op that a layer names."""

from collections.abc import Callable
from typing import TypeVar

from irkit.errors import UnsupportedError
from irkit.ir.graph import all_layers
from irkit.ir.model import Layer, Model
from irkit.ops.base import Engine, Op, guarded
from irkit.ops.reference import ReferenceEngine
from irkit.ops.undefined import refusal
from irkit.registry import Registry

OpClass = TypeVar("OpClass", bound=type[Op])
OPS: Registry[type[Op]] = Registry("irkit.ops.definitions")
_REMEDY = "Cut the model above it with `irkit cut`, or define it with irkit.register_layer."


def op(name: str, *versions: int) -> Callable[[OpClass], OpClass]:
    """Enters a class in the table. `versions` are the opsets that introduced a version of the op."""

    def enter(entry: OpClass) -> OpClass:
        entry.type, entry.versions = name, versions or (1,)
        OPS.add(entry, name)
        return entry

    return enter


def find_op(layer: Layer) -> type[Op] | None:
    return OPS.get(layer.kind)


def op_version(entry: type[Op], layer: Layer) -> int:
    """The version of the op that the layer's opset holds."""
    return max((each for each in entry.versions if each <= (layer.opset or 1)), default=entry.versions[0])


def make_op(layer: Layer, engine: Engine | None = None) -> Op:
    """The layer's op, with its attributes parsed. By default it computes with NumPy alone."""
    with guarded(layer):
        entry = find_op(layer)
        if entry is None:
            raise UnsupportedError(refusal(layer) or f"irkit has no definition of this type. {_REMEDY}")
        made = entry(layer, op_version(entry, layer), engine or _REFERENCE_ENGINE)
    inner = (find_op(each) for body in layer.bodies.values() for _, each in all_layers(body))
    made.is_pure = entry.is_pure and all(each.is_pure for each in inner if each)
    return made


_REFERENCE_ENGINE = ReferenceEngine(make_op)


def require_known_types(model: Model) -> None:
    """Lists every type of an IR v10 or v11 model that has no definition, bodies included, in one error."""
    unknown: dict[str, list[Layer]] = {}
    for _, layer in all_layers(model):
        if not (layer.is_input or layer.is_constant or layer.is_result or find_op(layer)):
            unknown.setdefault(layer.kind, []).append(layer)
    if not unknown:
        return
    listed = ", ".join(map(_described, unknown.values()))
    reasons = [f"{first.type}: {refusal(first)}" for first, *_ in unknown.values() if refusal(first)]
    if len(reasons) < len(unknown):
        reasons.append("Cut the model above them with `irkit cut`, or define them with irkit.register_layer.")
    error = UnsupportedError(" ".join([f"irkit has no definition of these layer types: {listed}.", *reasons]))
    first = next(iter(unknown.values()))[0]
    error.layer = first.origin or first.name
    raise error


def _described(layers: list[Layer]) -> str:
    more = f" and {len(layers) - 1} more" if len(layers) > 1 else ""
    return f"{layers[0].type} (layer {layers[0].origin or layers[0].name!r}{more})"
