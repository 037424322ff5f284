"""Removes quantisation. The numbers change, since nothing is rounded to levels any more."""

from collections.abc import Sequence

import numpy as np

from irkit.analysis.facts import quantisation
from irkit.analysis.traits import traits_of
from irkit.errors import UnsupportedError
from irkit.ir.graph import all_layers
from irkit.ir.model import Layer, Model, Ref, blame
from irkit.ops.base import Op
from irkit.ops.definitions.casting import FakeQuantize
from irkit.ops.traits import Family
from irkit.rewrite.driver import Rewrite, rewrite
from irkit.rewrite.folding import as_constant
from irkit.rewrite.modern.quantization import quantizer_bounds
from irkit.rewrite.patch import Patch, only_if

STRIPPED = "Quantisation was stripped. This is not exact: activations are no longer rounded to levels."
_BYTES = (np.dtype(np.int8), np.dtype(np.uint8))


def is_quantized(model: Model) -> bool:
    return quantisation(model) is not None


def strip_quantization(model: Model) -> Model:
    """A float model. Weights keep the values that their levels stand for, and activations keep their ranges."""
    if model.is_legacy:
        return _without_statistics(model)
    unrounded: set[int] = set()

    def choose(g: Patch, layer: Layer) -> Sequence[Rewrite]:
        follows = not unrounded.isdisjoint(_makers(model, layer))
        rewrites = _rewrites(g, layer, follows) if layer.inputs and layer.outputs else []
        if rewrites:
            unrounded.add(layer.id)
        return rewrites

    step = rewrite(model, choose, highest_opset=1)
    for layer_id, reason in step.declined.items():
        with blame(step.model.layer(layer_id)):
            raise UnsupportedError(f"Its quantisation cannot be stripped: {reason}.")
    for layer in step.model.layers:
        layer.bodies = {tag: strip_quantization(body) for tag, body in layer.bodies.items()}
    return step.model


def _rewrites(g: Patch, layer: Layer, follows_quantizer: bool) -> list[Rewrite]:
    output, converts = g.fact(Ref(layer.id)), layer.kind == "convert"
    if output.has_value:
        widens_bytes = converts and g.dtype(layer.sources[0]) in _BYTES
        return [as_constant] if layer.kind == "fakequantize" or follows_quantizer or widens_bytes else []
    if converts and follows_quantizer and output.dtype in _BYTES and _only_widened(g, layer):
        return [_unchanged]
    return [_range_only] if layer.kind == "fakequantize" else []


def _makers(model: Model, layer: Layer) -> list[int]:
    """The layers that fed this one before any was replaced."""
    return [ref.layer for ref in model.layer(layer.id).sources] if layer.id in model else []


def _only_widened(g: Patch, layer: Layer) -> bool:
    """Whether the bytes exist only to be turned into floats again, as between ONNX's Q and DQ."""
    return all(reader.kind == "convert" and g.is_float(Ref(reader.id)) for reader, _ in g.readers[Ref(layer.id)])


def _unchanged(g: Patch, op: Op, x: Ref) -> Ref:
    return x


def _range_only(g: Patch, op: FakeQuantize, x: Ref, *bounds: Ref) -> Ref:
    """The limits stay, because converters fold a ReLU into them."""
    low, high, output_low, output_high = quantizer_bounds(g, op, x, *bounds)
    only_if(op.levels > 2 and (low < high).all(), "it is a threshold, which the network needs as its activation")
    if np.ptp(low) == np.ptp(high) == 0:
        x = g.add("Clamp", x, min=low.max(), max=high.max())
    else:
        x = g.add("Minimum", g.add("Maximum", x, low), high)
    scale = (output_high - output_low) / (high - low)
    shift = output_low - low * scale
    return x if (scale == 1).all() and not shift.any() else g.affine(x, scale, shift)


def _without_statistics(model: Model) -> Model:
    made = model.copy()
    made.extras = tuple(each for each in made.extras if each.tag != "statistics")
    for _, layer in all_layers(made):
        layer.attributes.pop("quantization_level", None)
        if traits_of(model, layer).family is Family.QUANTIZER:
            with blame(layer):
                raise UnsupportedError("It can be stripped only in IR v10 or v11. Add --ir_version 11.")
    return made
