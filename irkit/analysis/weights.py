"""The weights of a layer as arrays, however the file stores them."""

import numpy as np

from irkit.analysis.traits import traits_of
from irkit.errors import UnsupportedError
from irkit.ir.graph import ancestors
from irkit.ir.model import Layer, Model, Ref, blame
from irkit.legacy.base import WEIGHT_NAMES, LegacyLayer
from irkit.legacy.table import find_legacy, make_legacy
from irkit.legacy.upgrade import upgrade
from irkit.ops.base import Undetermined, computable, guarded
from irkit.ops.inference import infer_model


def weight_operands(model: Model, layer: Layer) -> dict[str, int]:
    """The positions of the operands that are weights, by name. Axes, sizes and indices are none."""
    traits = traits_of(model, layer)
    if model.is_legacy and issubclass(traits, LegacyLayer) and traits.has_weights:
        names = WEIGHT_NAMES[: len(layer.inputs) - 1] if traits.takes_weights_as_inputs else ()
        return {name: at for at, name in enumerate(names, 1) if _is_fixed(model, layer.sources[at])}
    data = traits.data_operands(layer)
    found = [at for at, ref in enumerate(layer.sources) if ref in data and _is_fixed(model, ref)]
    return {"weights" if len(found) == 1 else f"input{at}": at for at in found}


def weights_of(model: Model, layer: Layer) -> dict[str, np.ndarray]:
    """New arrays, with floats as float32."""
    if layer.is_constant:
        return {"weights": computable(model.constant(layer)).copy()}
    with guarded(layer):
        found = {name: _value(model, layer.sources[at]) for name, at in weight_operands(model, layer).items()}
        if model.is_legacy and find_legacy(layer):
            legacy = make_legacy(model, layer)
            legacy.check_sizes()
            found |= {name: legacy.values(name) for name in layer.blobs}
            if legacy.has_weights:
                shapes = {"weights": legacy.weights_shape()}
                found = {name: values.reshape(shapes.get(name, -1)) for name, values in found.items()}
        else:
            found |= {name: blob.values() for name, blob in layer.blobs.items()}
    return {name: computable(values).copy() for name, values in found.items()}


def _is_fixed(model: Model, ref: Ref) -> bool:
    """Whether the tensor follows from constants alone. Data meets an input soon, so this walk is short."""
    pending, seen = [ref.layer], set[int]()
    while pending:
        layer = model.layer(pending.pop())
        if layer.is_input or layer.reads_state or not traits_of(model, layer).is_pure:
            return False
        seen.add(layer.id)
        pending += [each.layer for each in reversed(layer.connected) if each.layer not in seen]
    return True


def _value(model: Model, ref: Ref) -> np.ndarray:
    """Runs the layers that make a constant tensor, such as a Convert or a dequantisation."""
    part = model.copy(map(model.layer, sorted(ancestors(model, [ref]))))
    part.extras, part.defects = (), ()
    for layer in part.layers:
        with blame(layer):
            for blob in layer.blobs.values():
                blob.raw()  # says what is wrong with the .bin
    modern = upgrade(part)
    try:
        return infer_model(modern.model)[modern.tensors[ref]].value
    except Undetermined:
        maker = model.layer(ref.layer).name
        raise UnsupportedError(f"Its weights come from {maker!r}, which irkit cannot compute.") from None
