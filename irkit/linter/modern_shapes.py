"""Lint of the shapes of IR v10 and v11. OpenVINO infers them again on loading, so a stale port is only a warning."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from irkit.errors import IrkitError, ModelError
from irkit.ir.graph import descendants
from irkit.ir.model import Layer, Model, Ref
from irkit.ir.weights import size_mismatch
from irkit.legacy.shapes import edge_text
from irkit.linter.findings import Finding, Severity
from irkit.linter.rules import RESHAPE_WITH_IRKIT, cause_of, finding
from irkit.ops.base import Fact
from irkit.ops.inference import infer_model
from irkit.ops.shape_checks import agree, size_of
from irkit.text import shape_text


def modern_findings(graph: Model) -> Iterator[Finding]:
    errors: dict[Layer, IrkitError] = {}
    facts = infer_model(graph, on_error=errors.__setitem__)
    # The port of a tensor whose rank is dynamic looks like a scalar's.
    unranked = descendants(graph, (layer.id for layer in graph.layers if layer.has_any_rank))
    for layer in graph.layers:
        if layer.is_constant:
            yield from _constant_findings(graph, layer)
        if layer.id in unranked or any(port.source is None for port in layer.inputs):
            continue
        if error := errors.get(layer):
            if not isinstance(error, ModelError):
                yield finding("unchecked-layer", "note", layer, cause_of(error))
            elif error.layer in (None, layer.name_in_file):  # else a constant above is at fault, and has its finding
                yield finding("invalid-layer", "error", layer, cause_of(error))
        else:
            yield from _port_findings(graph, layer, facts)


def _constant_findings(graph: Model, layer: Layer) -> Iterator[Finding]:
    if len(layer.outputs) != 1 or size_of(layer.stated_shape) < 0:
        yield finding("invalid-layer", "error", layer, "A constant needs one output port, with a static shape.")
    elif kind := graph.type_of(Ref(layer.id)):
        count, size = size_of(layer.stated_shape), sum(blob.size for blob in layer.blobs.values())
        needed = max((blob.size_for(kind, count) for blob in layer.blobs.values()), default=kind.bytes_for(count))
        if count and size != needed:  # OpenVINO gives an empty constant one byte
            yield finding("blob-size", "error", layer, size_mismatch(size, kind, count))


def _port_findings(graph: Model, layer: Layer, facts: Mapping[Ref, Fact]) -> Iterator[Finding]:
    for port, source in zip(layer.inputs, layer.sources, strict=True):
        if not agree(port.shape, graph.port(source).shape):
            # A Result that contradicts the graph promises the application an output that it will not get.
            misleads = layer.is_result and source in facts and not agree(port.shape, facts[source].shape)
            severity: Severity = "error" if misleads else "warning"
            yield finding("edge-shape", severity, layer, edge_text(graph, port, source))
    for ref, port in zip(layer.refs, layer.outputs, strict=True):
        if ref not in facts:
            yield finding(
                "invalid-layer", "error", layer, f"It has {len(layer.outputs)} output ports, but makes {ref.port}."
            )
            return
        inferred = layer.stated_shape if layer.is_input or layer.is_constant else facts[ref].shape
        if not agree(port.shape, inferred):
            message = (
                f"Its output is declared {shape_text(port.shape)}, but its attributes and inputs give "
                f"{shape_text(inferred)}. OpenVINO ignores the port."
            )
            yield replace(finding("shape-mismatch", "warning", layer, message), next_step=RESHAPE_WITH_IRKIT)
