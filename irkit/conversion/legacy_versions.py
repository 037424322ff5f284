"""Spells a legacy model as another version from 3 to 7 does."""

from irkit.errors import UnsupportedError
from irkit.ir.graph import graphs
from irkit.ir.model import Layer, Model, Ref
from irkit.legacy.base import LegacyLayer
from irkit.legacy.builder import LegacyBuilder
from irkit.rewrite.legacy import reshape_by_attribute
from irkit.rewrite.legacy_driver import LegacyRewrite, rewrite_legacy
from irkit.rewrite.patch import only_if

_FIRST_WITH_LISTS = 3
_FIRST_WITH_SHAPE_INPUTS = 5
_FIRST_WITH_FAKE_QUANTIZE = 6
_FIRST_WITH_PORT_PRECISIONS = 7


def as_legacy_version(model: Model, version: int, *, weights_as_inputs: bool = True) -> Model:
    """A copy in that version. Releases before 2020.1 refuse `weights_as_inputs`, even those that read v7."""
    if version < min(_FIRST_WITH_LISTS, model.ir_version):
        raise UnsupportedError(f"irkit does not write IR v{version}. Every release from 2018 R4 to 2020.4 reads v3.")

    def choose(layer: Layer) -> LegacyRewrite | None:
        if len(layer.inputs) < 2:
            return None
        if layer.kind in ("convolution", "deconvolution", "fullyconnected"):
            return None if weights_as_inputs and version >= _FIRST_WITH_PORT_PRECISIONS else _weights_as_blobs
        is_older = version < min(_FIRST_WITH_SHAPE_INPUTS, model.ir_version + 1)
        return _SHAPES_AS_ATTRIBUTES.get(layer.kind) if is_older else None

    made = rewrite_legacy(model, choose).model
    for graph in graphs(made):
        graph.ir_version = version
        for layer in graph.layers:
            if layer.kind in ("quantize", "fakequantize"):
                layer.type = "FakeQuantize" if version >= _FIRST_WITH_FAKE_QUANTIZE else "Quantize"
            if layer.outputs and (version < _FIRST_WITH_PORT_PRECISIONS or not weights_as_inputs):
                layer.precision = layer.precision or graph.precision_of(Ref(layer.id))
    return made


def _weights_as_blobs(g: LegacyBuilder, legacy: LegacyLayer, x: Ref, *operands: Ref) -> Ref:
    makers = [g.model.layer(ref.layer) for ref in operands]
    only_if(all(each.is_constant for each in makers))
    blobs = {name: g.weights(g.model.constant(each)) for name, each in zip(("weights", "biases"), makers, strict=False)}
    return g.restate(legacy.layer, x, blobs=blobs)


def _resize_by_attribute(g: LegacyBuilder, legacy: LegacyLayer, x: Ref, target: Ref) -> Ref:
    only_if(g.model.layer(target.layer).is_constant and len(legacy.outputs[0]) == 4)
    height, width = legacy.outputs[0][2:]
    factor = {"factor": height / legacy.inputs[0][2]} if legacy.layer.kind == "resample" else {}
    return g.restate(legacy.layer, x, as_type=None, blobs=None, height=height, width=width, **factor)


_SHAPES_AS_ATTRIBUTES: dict[str, LegacyRewrite] = {
    **dict.fromkeys(("reshape", "squeeze", "unsqueeze"), reshape_by_attribute),
    **dict.fromkeys(("interp", "resample"), _resize_by_attribute),
}
