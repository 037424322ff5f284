"""Rewrites a model in the opsets of an older release, one op version at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from irkit.errors import UnsupportedError
from irkit.ir.element_types import element_type_of, find_element_type
from irkit.ir.graph import all_layers, consumers
from irkit.ir.model import Layer, Model, Ref
from irkit.ir.weights import Blob
from irkit.ops.base import Op
from irkit.ops.table import find_op, op_version
from irkit.rewrite.driver import Rewrite, rewrite
from irkit.rewrite.folding import fold_shapes
from irkit.rewrite.patch import LAST_STATIC_OPSET, Patch
from irkit.rewrite.table import downgrades

LAST_OPSET_OF_2022 = 10
_PACKED_TYPES = ("u2", "u4", "i4", "nf4", "f4e2m1", "f8e4m3", "f8e5m2", "f8e8m0", "bf16")
# They belong to opset 1, but the engine of 2020.2 cannot create or run them.
_UNREAD_BEFORE_OPSET_3 = (
    "batchnorminference",
    "ceiling",
    "convertlike",
    "mod",
    "reverse",
    "rnncell",
    "shufflechannels",
)
# 2021.4 reads them, but gets wrong some equations, normalisations that are not over the channels, and some joins.
_UNRELIABLE = ("concat", "einsum", "normalizel2")
_SHOWN = 8


@dataclass(frozen=True)
class Downgraded:
    model: Model
    stuck: dict[int, str]
    """The layers that the opset lacks and no rewrite replaced, by id, with the reason."""

    def whole(self, reader: str) -> Model:
        """The model, if every layer was downgraded. `reader` is the release, for the message."""
        if not self.stuck:
            return self.model
        layers = [self.model.layer(each) for each in self.stuck]
        listed = [
            f"{each.origin or each.name!r} ({each.type} of {each.version}: {self.stuck[each.id]})" for each in layers
        ]
        more = f"; and {len(listed) - _SHOWN} more" if len(listed) > _SHOWN else ""
        error = UnsupportedError(
            f"{reader} cannot read these layers, and they cannot be rewritten exactly as older ops: "
            f"{'; '.join(listed[:_SHOWN])}{more}. `irkit fit` leaves them to the host, and `irkit cut` removes them."
        )
        error.layer = layers[0].origin or layers[0].name
        raise error


def downgrade(model: Model, highest_opset: int) -> Downgraded:
    """A copy with no op newer than `highest_opset`, as far as that is possible."""
    if _needs_folding(model, highest_opset):
        model = fold_shapes(model)  # these releases cannot infer through most shape subgraphs
    model = _relabelled(model.copy(), highest_opset)
    if highest_opset <= LAST_STATIC_OPSET and any(layer.kind in _UNRELIABLE for layer in model.layers):
        model = rewrite(model, _rewrites_if_unreliable, highest_opset).model
    if highest_opset <= LAST_OPSET_OF_2022 and any(_splits_a_shape(model, layer) for layer in model.layers):
        model = rewrite(model, lambda g, layer: [_sizes] * _splits_a_shape(g.model, layer), highest_opset).model
    stuck: dict[int, str] = {}

    def is_pending(layer: Layer) -> bool:
        return is_unreadable(layer, highest_opset) and layer.id not in stuck

    while any(map(is_pending, model.layers)):
        step = rewrite(model, lambda _, layer: downgrades(layer) if is_pending(layer) else (), highest_opset)
        model = step.model
        stuck.update({each: reason or "it has no older form" for each, reason in step.declined.items()})
    for layer in model.layers:
        for tag, body in layer.bodies.items():
            inner = downgrade(body, highest_opset)
            layer.bodies[tag] = inner.model
            for each, reason in inner.stuck.items():
                stuck.setdefault(layer.id, f"in its body, {inner.model.layer(each).type}: {reason}")
    if highest_opset <= LAST_OPSET_OF_2022:
        _unpack_constants(model)
    return Downgraded(model, {each: reason for each, reason in stuck.items() if each in model})


def _needs_folding(model: Model, highest_opset: int) -> bool:
    """The releases of 2022 need it too, or they take a static model for a dynamic one."""
    is_static = all(-1 not in tensor.shape for tensor in model.inputs)
    is_old = highest_opset <= (LAST_OPSET_OF_2022 if is_static else LAST_STATIC_OPSET)
    return is_old and any(_is_newer(layer, highest_opset) for layer in model.layers)


def is_unreadable(layer: Layer, highest_opset: int) -> bool:
    return _is_newer(layer, highest_opset) or (highest_opset < 3 and layer.kind in _UNREAD_BEFORE_OPSET_3)


def _rewrites_if_unreliable(g: Patch, layer: Layer) -> Sequence[Rewrite]:
    if layer.kind == "concat":
        return [_rejoined] * g.loses_first_part(layer.sources, layer.attributes.integer("axis", 1))
    if layer.kind == "normalizel2" and len(layer.inputs) == 2:
        axes = g.fact(layer.sources[1])
        if axes.has_value and axes.value.ravel().tolist() == [1]:
            return ()
    return downgrades(layer) if layer.kind in _UNRELIABLE else ()


def _rejoined(g: Patch, op: Op, *parts: Ref) -> Ref:
    return g.concat(parts, 1)


def _splits_a_shape(model: Model, layer: Layer) -> bool:
    return layer.kind == "split" and bool(layer.sources) and model.layer(layer.sources[0].layer).kind == "shapeof"


def _sizes(g: Patch, op: Op, shape: Ref, axis: Ref) -> list[Ref]:
    """The CPU plugin of 2022.3 cannot compile a Split of a shape whose parts meet dynamic tensors."""
    places = np.arange(g.static_shape(shape)[0])
    return [g.gather(shape, each, 0) for each in np.split(places, len(op.layer.outputs))]


def _is_newer(layer: Layer, highest_opset: int) -> bool:
    return (layer.opset or 0) > highest_opset


def _relabelled(model: Model, highest_opset: int) -> Model:
    """A later opset holds most ops unchanged, so the opset that introduced an op's version names it too."""
    for _, layer in all_layers(model):
        if _is_newer(layer, highest_opset):
            if layer.is_input or layer.is_constant or layer.is_result:
                layer.version = "opset1"
            elif entry := find_op(layer):
                layer.version = f"opset{op_version(entry, layer)}"
    return model


def _unpack_constants(model: Model) -> None:
    """Stores in a plain type each compressed weight whose type came later."""
    readers = consumers(model)
    for layer in model.layers:
        kind = find_element_type(model.precision_of(Ref(layer.id))) if layer.is_constant else None
        users = readers[Ref(layer.id)]
        if kind and kind.name in _PACKED_TYPES and all(user.kind == "convert" for user, _ in users):
            values = model.constant(layer)
            plain = element_type_of(values.dtype)
            layer.blobs["custom"], layer.attributes["element_type"] = Blob.of(values), plain.name
            for port in (layer.outputs[0], *(user.inputs[position] for user, position in users)):
                port.precision = plain.precision
