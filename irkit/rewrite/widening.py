"""Makes an IR v10 or v11 model that computes in FP16 compute in FP32."""

import numpy as np

from irkit.ir.attributes import Attributes
from irkit.ir.element_types import F16, F32, find_element_type
from irkit.ir.graph import consumers, graphs, redirect
from irkit.ir.model import Element, Layer, Model, Ref
from irkit.ir.weights import Blob
from irkit.ops.builder import Builder

_TYPE_ATTRIBUTES = ("element_type", "destination_type", "output_type", "variable_type")
_DECOMPRESSION = Element("rt_info", children=(Element("attribute", Attributes(name="decompression", version="0")),))
_FEW_VALUES = 16


def widened(model: Model, *, keep_weights: bool = True) -> Model:
    """A copy that computes in FP32. With `keep_weights`, FP16 weights stay as they are stored, behind a Convert."""
    made = model.copy()
    for graph in graphs(made):
        _widen(graph, keep_weights=keep_weights)
    return made


def decompressed(builder: Builder, constant: Layer, stored: np.ndarray | Blob) -> Ref:
    """Replaces a constant by FP16 data and a Convert, which takes its names."""
    model, port = builder.model, constant.outputs[0]
    builder.origin = constant.origin
    blob = stored if isinstance(stored, Blob) else Blob.of(stored)
    half = builder.stored_const(blob, F16, port.shape, builder.unused_name(f"{constant.name}_compressed"))
    made = builder.add("Convert", half, name=constant.name, destination_type="f32")
    model.port(made).names = port.names
    if model.ir_version > 10:
        model.layer(made.layer).extras = (_DECOMPRESSION,)
    model.remove(constant)
    return made


def _widen(model: Model, *, keep_weights: bool) -> None:
    builder, readers, moved = Builder(model), consumers(model), {}
    for layer in model.layers:
        if not layer.is_constant:
            _retype_layer(layer)
        elif find_element_type(model.precision_of(Ref(layer.id))) == F16:
            converts = [reader for reader, _ in readers[Ref(layer.id)] if _converts_to_float(reader)]
            if not keep_weights or np.prod(layer.outputs[0].shape) <= _FEW_VALUES:
                _store_as_single(model, layer)
                moved.update(_absorb_convert(model, layer, converts))
            elif len(converts) < len(readers[Ref(layer.id)]):
                moved[Ref(layer.id)] = decompressed(builder, layer, layer.blobs["custom"])
    redirect(model, moved)
    for layer in model.layers:
        for port, source in zip(layer.inputs, layer.sources, strict=True):
            if find_element_type(port.precision) == F16 and find_element_type(model.precision_of(source)) == F32:
                port.precision = F32.precision


def _converts_to_float(layer: Layer) -> bool:
    return layer.kind == "convert" and find_element_type(layer.attributes.get("destination_type")) in (F16, F32)


def _retype_layer(layer: Layer) -> None:
    for name in _TYPE_ATTRIBUTES:
        if find_element_type(layer.attributes.get(name)) == F16:
            layer.attributes[name] = F32.name
    for port in layer.outputs:
        if find_element_type(port.precision) == F16:
            port.precision = F32.precision


def _store_as_single(model: Model, constant: Layer) -> None:
    constant.blobs["custom"] = Blob.of(model.constant(constant).astype(np.float32))
    _retype_layer(constant)


def _absorb_convert(model: Model, constant: Layer, converts: list[Layer]) -> dict[Ref, Ref]:
    """A Convert that only decompressed the constant has nothing left to do, and hands over its names."""
    if len(converts) != 1:
        return {}
    constant.name, constant.outputs[0].names = converts[0].name, converts[0].outputs[0].names
    model.remove(converts[0])
    return {Ref(converts[0].id): Ref(constant.id)}
