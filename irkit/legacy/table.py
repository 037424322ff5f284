"""Finds the class that a legacy layer names."""

from collections.abc import Callable
from typing import TypeVar

from irkit.errors import ModelError, UnsupportedError
from irkit.ir.model import REPLACED_KINDS, Layer, Model
from irkit.legacy.base import LegacyLayer, operands_text
from irkit.ops.shape_checks import require
from irkit.registry import Registry

LegacyClass = TypeVar("LegacyClass", bound=type[LegacyLayer])
LEGACY_LAYERS: Registry[type[LegacyLayer]] = Registry("irkit.legacy.layers")


def legacy_layer(*types: str) -> Callable[[LegacyClass], LegacyClass]:
    """Enters a class in the table, for each type that it serves."""

    def enter(entry: LegacyClass) -> LegacyClass:
        entry.types = types
        LEGACY_LAYERS.add(entry, *types)
        return entry

    return enter


def effective_kind(layer: Layer) -> str:
    """The type in lower case. An Activation is the layer that its `type` attribute names."""
    return layer.attributes.get("type", "").strip().lower() if layer.kind == "activation" else layer.kind


def find_legacy(layer: Layer) -> type[LegacyLayer] | None:
    return None if layer.kind in REPLACED_KINDS else LEGACY_LAYERS.get(effective_kind(layer))


def make_legacy(model: Model, layer: Layer) -> LegacyLayer:
    """The layer as an instance of its class, with its attributes parsed and its ports counted."""
    entry = find_legacy(layer)
    if entry is None:
        raise UnsupportedError(f"irkit has no definition of the legacy type {effective_kind(layer)!r}.")
    fewest, most = entry.operands
    if not fewest <= len(layer.inputs) <= most:
        raise ModelError(f"It has {len(layer.inputs)} input ports, but takes {operands_text(entry.operands)}.")
    require(layer.outputs or layer.writes_state, "It has no output port.")
    for port in (*layer.inputs, *layer.outputs):
        if min(port.shape, default=1) < 1:
            raise ModelError(f"Port {port.id} has a size of {min(port.shape)}. Legacy IR has only positive sizes.")
    return entry(model, layer)
