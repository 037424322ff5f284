"""Finds what is wrong with a file, whatever the device."""

import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from irkit.ir.graph import all_layers, unused_layers
from irkit.ir.model import Layer, Model, find_element
from irkit.ir.weights import WeightsFile
from irkit.legacy.table import effective_kind, find_legacy
from irkit.linter.findings import Finding, Report, gravest_first
from irkit.linter.legacy_shapes import legacy_findings
from irkit.linter.modern_shapes import modern_findings
from irkit.linter.rules import finding
from irkit.linter.structure import edge_findings, interface_findings
from irkit.linter.weights import file_finding, value_findings
from irkit.loading import ModelSource, as_model
from irkit.ops.table import find_op

_ONLY_IF_USED = ("unconnected-port", "invalid-layer", "blob-size", "weights-not-finite")


def lint(model: ModelSource) -> Report:
    """Checks a model's graph, shapes and weights against each other. The .bin may be missing.

    An error is a fault that stops the vendor's engine or spoils its result. The gravest findings come first.
    """
    model = as_model(model)
    written, findings = model.as_written, []
    if about_file := file_finding(written or model):
        findings.append(about_file)
        if about_file.severity == "error":  # its bytes would only give false findings
            model, written = _without_weights(model), written and _without_weights(written)
    dropped = [] if model.is_legacy else unused_layers(model)
    findings += [*interface_findings(model, dropped), *_unknown_types(model)]
    harmless = {layer.name for layer in dropped} - {each.name for each in set(model.layers).difference(dropped)}
    standing = list(_graph_findings(model, None))
    for found in [*_overruled(written, set(standing)), *standing] if written else standing:
        is_harmless = found.severity == "error" and found.layer in harmless and found.rule in _ONLY_IF_USED
        findings.append(replace(found, severity="warning") if is_harmless else found)
    return Report(gravest_first(findings))


def _overruled(written: Model, standing: set[Finding]) -> Iterator[Finding]:
    """What loading has put right, and only the file as written still shows."""
    for found in _graph_findings(written, None):
        if found.rule in ("edge-shape", "shape-mismatch") and found not in standing:
            yield found
        elif found.rule == "blob-size" and found not in standing:
            yield replace(found, severity="warning", message=f"{found.message} OpenVINO ignores the rest.")


def _graph_findings(graph: Model, owner: Layer | None) -> Iterator[Finding]:
    yield from edge_findings(graph, _mapped_ports(owner) if owner and graph.is_legacy else ())
    yield from legacy_findings(graph) if graph.is_legacy else modern_findings(graph)
    yield from value_findings(graph)
    for layer in graph.layers:
        for body in layer.bodies.values():
            yield from _graph_findings(body, layer)


def _mapped_ports(iterator: Layer) -> set[tuple[str, str]]:
    port_map = find_element(iterator.extras, "port_map")
    lines = [line.attributes for line in port_map.find_all("input")] if port_map else []
    return {(line.get("internal_layer_id", "").strip(), line.get("internal_port_id", "").strip()) for line in lines}


def _unknown_types(model: Model) -> Iterator[Finding]:
    unknown: defaultdict[str, list[Layer]] = defaultdict(list)
    for _, layer in all_layers(model):
        if not (find_legacy(layer) if model.is_legacy else layer.is_terminal or find_op(layer)):
            unknown[layer.type if layer.kind != "activation" else f"Activation {effective_kind(layer)}"].append(layer)
    for type, layers in unknown.items():
        subject = "its ports" if len(layers) == 1 else f"the ports of its {len(layers):,} layers"
        message = f"irkit does not know the type {type!r}, and takes {subject} on trust."
        yield finding("unchecked-layer", "note", layers[0], message)


def _without_weights(model: Model) -> Model:
    made, absent = model.copy(), WeightsFile(Path(os.devnull))
    for _, layer in all_layers(made):
        layer.blobs = {
            name: replace(blob, source=absent) if blob.source is model.weights_file else blob
            for name, blob in layer.blobs.items()
        }
    return made
