"""What lint has to say about the layers that an edit changes."""

from collections.abc import Sequence

from irkit.ir.model import Layer, Model
from irkit.linter.findings import Finding
from irkit.linter.linting import lint


def findings_on_changes(before: Model, results: Sequence[Model] | None) -> list[Finding]:
    """Warnings and errors, from before and after the edit. No `results` means that every layer changes.

    A proof by running cannot show these: where a file contradicts itself, the edit keeps irkit's reading of it.
    """
    if results is None:
        return _grave(before)
    old = {layer.name: _definition(layer) for layer in (before.as_written or before).layers}
    changed = {
        name
        for result in results
        for layer in result.layers
        if old.get(layer.name) != _definition(layer)
        for name in (layer.name, layer.origin)
        if name is not None
    }
    found = (each for model in (before, *results) for each in _grave(model)) if changed else ()
    return list({(each.layer, each.rule): each for each in found if each.layer in changed}.values())


def _grave(model: Model) -> list[Finding]:
    return [each for each in lint(model).findings if each.layer is not None and each.severity != "note"]


def _definition(layer: Layer) -> tuple[object, ...]:
    ports = [(port.shape, port.precision) for port in (*layer.inputs, *layer.outputs)]
    return layer.type, layer.version, layer.attributes, ports, [blob.size for blob in layer.blobs.values()]
