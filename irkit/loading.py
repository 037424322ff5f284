"""Loads a model as OpenVINO does: in IR v10 and v11, what a Parameter or a Const states overrules the ports."""

import math
from contextlib import suppress
from dataclasses import replace

from irkit.errors import IrkitError
from irkit.ir.element_types import element_type_of, find_element_type
from irkit.ir.graph import all_layers, graphs, sortable_layers
from irkit.ir.model import Layer, Model, Ref
from irkit.ir.reader import PathLike, read
from irkit.ops.base import Fact
from irkit.ops.inference import infer_model
from irkit.ops.port_maps import PortMap

ModelSource = Model | PathLike


def load(path: PathLike, weights: PathLike | None = None) -> Model:
    """Reads an IR model of any version. The .bin is opened only when its values are needed.

    `path` is the .xml, the .bin beside it, or a folder that holds one model.
    """
    written = read(path, weights)
    if written.is_legacy:
        return written
    stale_inputs = _stale_inputs(written)
    if not stale_inputs and not any(_is_stale_constant(graph, layer) for graph, layer in all_layers(written)):
        return written
    model = written.copy()
    model.path, model.as_written = written.path, written
    for graph in graphs(model):
        constants = [layer for layer in graph.layers if _is_stale_constant(graph, layer)]
        for layer in constants:
            blob = layer.blobs["custom"]
            layer.blobs["custom"] = replace(blob, size=blob.size - _spare_bytes(graph, layer))
        _infer_again(graph, {layer.id for layer in constants if layer.stated_shape != layer.outputs[0].shape})
    _infer_again(model, stale_inputs)
    return model


def as_model(source: ModelSource) -> Model:
    """Every public function takes a model or a path."""
    return source if isinstance(source, Model) else load(source)


def _stale_inputs(model: Model) -> set[int]:
    """The Parameters that a port contradicts: their own, or one that they feed."""
    inputs = {tensor.ref: model.layer(tensor.ref.layer) for tensor in model.inputs}
    ends = [(ref, model.port(ref)) for ref in inputs]
    ends += [(port.source, port) for layer in model.layers for port in layer.inputs if port.source in inputs]
    return {
        ref.layer
        for ref, port in ends
        if port.shape != inputs[ref].stated_shape
        or find_element_type(port.precision) not in (None, find_element_type(model.precision_of(ref)))
    }


def _is_stale_constant(graph: Model, layer: Layer) -> bool:
    if not layer.is_constant or "custom" not in layer.blobs or len(layer.outputs) != 1:
        return False
    return layer.stated_shape != layer.outputs[0].shape or _spare_bytes(graph, layer) > 0


def _spare_bytes(graph: Model, constant: Layer) -> int:
    """What the blob holds beyond the values. OpenVINO gives an empty constant one byte, which stays."""
    kind, count = find_element_type(graph.precision_of(Ref(constant.id))), math.prod(constant.stated_shape)
    return max(constant.blobs["custom"].size - kind.bytes_for(count), 0) if kind and count > 0 else 0


def _infer_again(graph: Model, sources: set[int]) -> None:
    """Rewrites the ports of some Parameters or Consts, and all ports below. What no rule can tell is left open."""
    stale: dict[int, Layer] = {}
    for layer in sortable_layers(graph):
        if layer.id in sources or any(port.source and port.source.layer in stale for port in layer.inputs):
            stale[layer.id] = layer
            for port in layer.outputs:
                port.shape = layer.stated_shape if layer.id in sources else (-1,) * len(port.shape)
    facts = infer_model(graph, on_error=lambda layer, error: None) if stale else {}
    for layer in stale.values():
        tensors = [port.source for port in layer.inputs] + layer.refs
        for port, ref in zip(layer.inputs + layer.outputs, tensors, strict=True):
            if ref in facts:
                port.shape, port.precision = facts[ref].shape, _precision(port.precision, facts[ref])
        for tag, body in layer.bodies.items():
            with suppress(IrkitError):  # lint reports a faulty port map
                ports = PortMap(layer, tag.removesuffix("body"))
                shapes = ports.parameter_shapes([port.shape for port in layer.inputs])
                for ref, shape in shapes.items():
                    body.layer(ref.layer).state_shape(shape)
                _infer_again(body, {ref.layer for ref in shapes})


def _precision(written: str | None, fact: Fact) -> str | None:
    """Several element types share a NumPy type, so the file's spelling stays wherever it fits."""
    kind = find_element_type(written)
    return element_type_of(fact.dtype).precision if kind and fact.dtype not in (kind.dtype, object) else written
