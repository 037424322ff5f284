"""Lint of the shapes of IR v2 to v7. Each layer is judged by its own ports, as the old engine runs it."""

from collections import Counter
from collections.abc import Iterator

from irkit.errors import IrkitError, ModelError, WeightsError
from irkit.ir.model import Layer, Model
from irkit.legacy.base import BlobSizeError, LegacyLayer, WindowError
from irkit.legacy.preprocess import recorded_means
from irkit.legacy.shapes import compare_with_ports, disagreement_text, edge_text
from irkit.legacy.table import find_legacy, make_legacy
from irkit.legacy.window import sizes_text
from irkit.linter.findings import Finding
from irkit.linter.rules import cause_of, finding
from irkit.ops.base import guarded


def legacy_findings(graph: Model) -> Iterator[Finding]:
    misfits = []
    for layer in graph.layers:
        yield from _edge_findings(graph, layer)
        if find_legacy(layer) is None:
            continue
        legacy = None
        try:
            with guarded(layer):
                legacy = make_legacy(graph, layer)
                found = _layer_finding(legacy)
        except IrkitError as error:
            found = _error_finding(layer, error, parsed=legacy is not None)
        if found:
            yield found
            if legacy and found.rule in ("shape-mismatch", "window-outside-input", "window-exceeds-input"):
                misfits.append(legacy)
    yield from _common_cause(graph, misfits)
    try:
        recorded_means(graph)
    except WeightsError:
        pass  # the .bin has findings of its own
    except IrkitError as error:
        yield finding("pre-process", "error", None, str(error))


def _edge_findings(graph: Model, layer: Layer) -> Iterator[Finding]:
    for port in layer.inputs:
        if port.source and port.shape != graph.port(port.source).shape:
            message = edge_text(graph, port, port.source)
            yield finding("edge-shape", "error", layer, message)


def _layer_finding(legacy: LegacyLayer) -> Finding | None:
    disagreements = compare_with_ports(legacy)
    legacy.check_sizes()
    if remark := legacy.check_window():
        return finding(
            "window-exceeds-input", "warning", legacy.layer, f"{remark} The CPU engine clips it; a device may not."
        )
    if disagreements:
        message = f"{disagreement_text(legacy.layer, *disagreements[0])} The old engine runs it by its ports."
        return finding("shape-mismatch", "warning", legacy.layer, message)
    return None


def _error_finding(layer: Layer, error: IrkitError, parsed: bool) -> Finding:
    if not isinstance(error, ModelError):
        return finding("unchecked-layer", "note", layer, cause_of(error))
    special = {WindowError: "window-outside-input", BlobSizeError: "blob-size"}
    rule = special.get(type(error), "shape-mismatch" if parsed else "invalid-layer")
    return finding(rule, "error", layer, cause_of(error))


def _common_cause(graph: Model, misfits: list[LegacyLayer]) -> Iterator[Finding]:
    """Several layers whose attributes suit maps that are larger, or smaller, by one factor betray a hand edit."""
    factors = {legacy: factor for legacy in misfits if (factor := legacy.attribute_scale())}
    image = next((tensor.shape[2:] for tensor in graph.inputs if len(tensor.shape) == 4), None)
    if image is None or len(factors) < 2:
        return
    guesses = [
        tuple(round(size * each) for size, each in zip(image, factor, strict=False)) for factor in factors.values()
    ]
    original, votes = Counter(guesses).most_common(1)[0]
    change = f"from {sizes_text(original)} to" if votes > 1 and original != image else "to"
    counts = Counter(legacy.layer.type for legacy in factors)
    layers = " and ".join(f"{count} {type}" for type, count in counts.items())
    message = (
        f"Likely common cause: the ports were scaled by hand {change} {sizes_text(image)}, "
        f"but the sizes in the attributes of {layers} layers were not."
    )
    yield finding("resized-by-hand", "note", None, message)
