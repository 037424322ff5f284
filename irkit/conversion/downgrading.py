"""Rewrites a model in the opsets of an older release, one op version at a time."""

from collections.abc import Collection
from dataclasses import dataclass

from irkit.checker.device import LayerType, Release
from irkit.errors import UnsupportedError
from irkit.ir.element_types import element_type_of
from irkit.ir.graph import all_layers, consumers, graphs
from irkit.ir.model import Layer, Model, Ref
from irkit.ir.weights import Blob
from irkit.ops.table import find_op, op_version
from irkit.rewrite.driver import rewrite
from irkit.rewrite.folding import fold_shapes
from irkit.rewrite.patch import LAST_STATIC_OPSET
from irkit.rewrite.table import WORKAROUNDS, downgrades

LAST_OPSET_OF_2022 = 10
_PACKED_TYPES = ("u2", "u3", "u6", "u4", "i4", "nf4", "f4e2m1", "f8e4m3", "f8e5m2", "f8e8m0", "bf16")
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
        listed = [f"{each.name_in_file!r} ({each.type} of {each.version}: {self.stuck[each.id]})" for each in layers]
        more = f"; and {len(listed) - _SHOWN} more" if len(listed) > _SHOWN else ""
        has_state = any(each.reads_state or each.writes_state for each in layers)
        raise UnsupportedError(
            f"{reader} cannot read these layers, and they cannot be rewritten exactly as older ops: "
            f"{'; '.join(listed[:_SHOWN])}{more}. `irkit fit` leaves them to the host, and `irkit cut` removes them."
            + (" --stateless turns state into inputs and outputs." if has_state else "")
        ).at(layers[0].name_in_file)


def downgrade_for(model: Model, reader: Release, highest_opset: int) -> Downgraded:
    """As `downgrade`, and also without the ops and element types that came after the release."""
    ops = ((entry, layer) for _, layer in all_layers(model) if (entry := find_op(layer)))
    if any(LayerType(layer.kind, op_version(entry, layer)) in reader.unread_ops for entry, layer in ops):
        highest_opset = min(highest_opset, (reader.opset or 1) - 1)
    done = downgrade(model, highest_opset)
    unusable = reader.unread_element_types | reader.misreads(model)
    for graph in graphs(done.model):
        _unpack_constants(graph, unusable)
    for layer in done.model.layers:
        for kind in filter(None, map(done.model.type_of, layer.refs)):
            if kind.name in (unusable if layer.is_constant else reader.unread_element_types):
                done.stuck.setdefault(layer.id, f"it has the element type {kind.name}")
    return done


def downgrade(model: Model, highest_opset: int) -> Downgraded:
    """A copy with no op newer than `highest_opset`, as far as that is possible."""
    if _needs_folding(model, highest_opset):
        model = fold_shapes(model)  # these releases cannot infer through most shape subgraphs
    model = _relabelled(model.copy(), highest_opset)
    if highest_opset <= LAST_OPSET_OF_2022 and any(layer.kind in WORKAROUNDS for layer in model.layers):
        model = rewrite(model, lambda _, layer: WORKAROUNDS.all(layer.kind), highest_opset).model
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
        _unpack_constants(model, _PACKED_TYPES)
    return Downgraded(model, {each: reason for each, reason in stuck.items() if each in model})


def _needs_folding(model: Model, highest_opset: int) -> bool:
    """The releases of 2022 need it too, or they take a static model for a dynamic one."""
    is_static = all(-1 not in tensor.shape for tensor in model.inputs)
    is_old = highest_opset <= (LAST_OPSET_OF_2022 if is_static else LAST_STATIC_OPSET)
    return is_old and any(_is_newer(layer, highest_opset) for layer in model.layers)


def is_unreadable(layer: Layer, highest_opset: int) -> bool:
    entry = find_op(layer)
    return _is_newer(layer, highest_opset) or bool(highest_opset < 3 and entry and entry.unread_in_2020)


def _is_newer(layer: Layer, highest_opset: int) -> bool:
    return (layer.opset or 0) > highest_opset


def _relabelled(model: Model, highest_opset: int) -> Model:
    """A later opset holds most ops unchanged, so the opset that introduced an op's version names it too."""
    for _, layer in all_layers(model):
        if _is_newer(layer, highest_opset):
            if layer.is_terminal:
                layer.version = "opset1"
            elif entry := find_op(layer):
                layer.version = f"opset{op_version(entry, layer)}"
    return model


def _unpack_constants(model: Model, types: Collection[str]) -> None:
    """Stores in a plain type each compressed weight whose type came later."""
    readers = consumers(model)
    for layer in model.layers:
        kind = model.type_of(Ref(layer.id)) if layer.is_constant else None
        users = readers[Ref(layer.id)]
        if kind and kind.name in types and all(user.kind == "convert" for user, _ in users):
            values = model.constant(layer)
            plain = element_type_of(values.dtype)
            layer.blobs["custom"], layer.attributes["element_type"] = Blob.of(values), plain.name
            for port in (layer.outputs[0], *(user.inputs[position] for user, position in users)):
                port.precision = plain.precision
