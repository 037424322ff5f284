"""Loads a model as OpenVINO does: a Parameter's or Const's attributes overrule ports, and spare bytes are ignored."""

from contextlib import suppress
from dataclasses import replace

from irkit.errors import IrkitError
from irkit.ir.element_types import element_type_of, find_element_type
from irkit.ir.graph import all_layers, descendants, graphs
from irkit.ir.model import Layer, Model
from irkit.ir.reader import Bytes, PathLike, read
from irkit.ops.base import Fact
from irkit.ops.inference import infer_model
from irkit.ops.port_maps import PortMap
from irkit.ops.shape_checks import size_of

ModelSource = Model | PathLike


def load(path: PathLike | Bytes, weights: PathLike | Bytes | None = None) -> Model:
    """Reads an IR model of any version. The .bin is opened only when its values are needed.

    `path` is the .xml, the .bin beside it, or a folder that holds one model. Either file can be given as bytes.
    """
    written = read(path, weights)
    stale_inputs = set() if written.is_legacy else _stale_inputs(written)
    stale_constants = (_is_resized(graph, layer) or _spare_bytes(graph, layer) for graph, layer in all_layers(written))
    if not stale_inputs and not any(stale_constants):
        return written
    model = written.copy()
    model.path, model.as_written = written.path, written
    for graph in graphs(model):
        for layer in graph.layers:
            if spare := _spare_bytes(graph, layer):
                layer.blobs["custom"] = replace(layer.blobs["custom"], size=layer.blobs["custom"].size - spare)
        _infer_again(graph, {layer.id for layer in graph.layers if _is_resized(graph, layer)})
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
        if port.shape != inputs[ref].stated_shape or find_element_type(port.precision) not in (None, model.type_of(ref))
    }


def _is_stored(layer: Layer) -> bool:
    return layer.is_constant and "custom" in layer.blobs and len(layer.outputs) == 1


def _is_resized(graph: Model, layer: Layer) -> bool:
    return not graph.is_legacy and _is_stored(layer) and layer.stated_shape != layer.outputs[0].shape


def _spare_bytes(graph: Model, layer: Layer) -> int:
    """What a constant's blob holds beyond its values. OpenVINO gives an empty constant one byte, which stays."""
    if _is_stored(layer):
        count = size_of(layer.outputs[0].shape if graph.is_legacy else layer.stated_shape)
        with suppress(IrkitError):  # a type that irkit does not know has no size
            blob = layer.blobs["custom"]
            spare = blob.size - blob.size_for(graph.blob_type(layer, "custom"), count)
            return max(spare, 0) if count > 0 else 0
    return 0


def _infer_again(graph: Model, sources: set[int]) -> None:
    """Rewrites the ports of some Parameters or Consts, and all ports below. What no rule can tell is left open."""
    stale = [graph.layer(each) for each in descendants(graph, sources)]
    for layer in stale:
        for port in layer.outputs:
            port.shape = layer.stated_shape if layer.id in sources else (-1,) * len(port.shape)
    facts = infer_model(graph, on_error=lambda layer, error: None) if stale else {}
    for layer in stale:
        tensors = [port.source for port in layer.inputs] + layer.refs
        for port, ref in zip(layer.inputs + layer.outputs, tensors, strict=True):
            if ref in facts:
                port.shape, port.precision = facts[ref].shape, spelled_precision(port.precision, facts[ref])
        infer_bodies(layer)


def infer_bodies(layer: Layer) -> None:
    """Rewrites the ports in the bodies of a layer for the shapes of its input ports."""
    for tag, body in layer.bodies.items():
        with suppress(IrkitError):  # lint reports a faulty port map
            ports = PortMap(layer, tag.removesuffix("body"))
            shapes = ports.parameter_shapes([port.shape for port in layer.inputs])
            for ref, shape in shapes.items():
                body.layer(ref.layer).state_shape(shape)
            _infer_again(body, {ref.layer for ref in shapes})


def spelled_precision(written: str | None, fact: Fact) -> str | None:
    """Several element types share a NumPy type, so the file's spelling stays wherever it fits."""
    kind = find_element_type(written)
    return element_type_of(fact.dtype).precision if kind and fact.dtype not in (kind.dtype, object) else written
