"""Spells a legacy model as another version from 3 to 7 does."""

from irkit.analysis.traits import traits_of
from irkit.errors import UnsupportedError
from irkit.ir.graph import graphs
from irkit.ir.model import Layer, Model, Ref
from irkit.legacy.base import LegacyLayer
from irkit.legacy.builder import LegacyBuilder
from irkit.ops.traits import Family
from irkit.registry import Registry
from irkit.rewrite.legacy import reshape_by_attribute
from irkit.rewrite.legacy_driver import LegacyRewrite, rewrite_legacy
from irkit.rewrite.patch import only_if

WEIGHTS_AS_BLOBS: Registry[LegacyRewrite] = Registry(__name__)
SHAPES_AS_ATTRIBUTES: Registry[LegacyRewrite] = Registry(__name__)
SHAPES_AS_ATTRIBUTES.add(reshape_by_attribute, "Reshape", "Squeeze", "Unsqueeze")
_FIRST_WITH_LISTS = 3
_FIRST_WITH_SHAPE_INPUTS = 5
_FIRST_WITH_FAKE_QUANTIZE = 6
_FIRST_WITH_PORT_PRECISIONS = 7


def as_legacy_version(model: Model, version: int, *, weights_as_inputs: bool = True) -> Model:
    """A copy in that version. Releases before 2020.1 refuse `weights_as_inputs`, even those that read v7."""
    if version < min(_FIRST_WITH_LISTS, model.ir_version):
        raise UnsupportedError(f"irkit does not write IR v{version}. Every release from 2018 R4 to 2020.4 reads v3.")

    needs_blobs = not weights_as_inputs or version < _FIRST_WITH_PORT_PRECISIONS
    needs_attributes = version < min(_FIRST_WITH_SHAPE_INPUTS, model.ir_version + 1)

    def choose(layer: Layer) -> list[LegacyRewrite]:
        if len(layer.inputs) < 2:
            return []
        if needs_blobs and layer.kind in WEIGHTS_AS_BLOBS:
            return WEIGHTS_AS_BLOBS.all(layer.kind)
        return SHAPES_AS_ATTRIBUTES.all(layer.kind) if needs_attributes else []

    made = rewrite_legacy(model, choose).model
    for graph in graphs(made):
        graph.ir_version = version
        for layer in graph.layers:
            if traits_of(graph, layer).family is Family.QUANTIZER:
                layer.type = "FakeQuantize" if version >= _FIRST_WITH_FAKE_QUANTIZE else "Quantize"
            if layer.outputs and (version < _FIRST_WITH_PORT_PRECISIONS or not weights_as_inputs):
                layer.precision = layer.precision or graph.precision_of(Ref(layer.id))
    return made


@WEIGHTS_AS_BLOBS.register("Convolution", "Deconvolution", "FullyConnected")
def _weights_as_blobs(g: LegacyBuilder, legacy: LegacyLayer, x: Ref, *operands: Ref) -> Ref:
    makers = [g.model.layer(ref.layer) for ref in operands]
    only_if(all(each.is_constant for each in makers))
    blobs = {name: g.weights(g.model.constant(each)) for name, each in zip(("weights", "biases"), makers, strict=False)}
    return g.restate(legacy.layer, x, blobs=blobs)


@SHAPES_AS_ATTRIBUTES.register("Interp", "Resample")
def _resize_by_attribute(g: LegacyBuilder, legacy: LegacyLayer, x: Ref, target: Ref) -> Ref:
    only_if(g.model.layer(target.layer).is_constant and len(legacy.outputs[0]) == 4)
    height, width = legacy.outputs[0][2:]
    factor = {"factor": height / legacy.inputs[0][2]} if legacy.layer.kind == "resample" else {}
    return g.restate(legacy.layer, x, as_type=None, blobs=None, height=height, width=width, **factor)
