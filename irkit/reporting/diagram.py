"""A model, with what a report says of each layer, as the data that the page draws."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from irkit.ir.graph import ancestors, sortable_layers
from irkit.ir.model import Layer, Model, Ref
from irkit.ir.names import Names
from irkit.reporting.layout import BOX_HEIGHT, BOX_WIDTH, ROW_PITCH, lay_out
from irkit.reporting.sheet import Advice, cut_command
from irkit.text import printable, shape_text

_LONGEST_ATTRIBUTE = 400


@dataclass
class Mark:
    """What a report says of one layer."""

    findings: list[tuple[str, str]] = field(default_factory=list)
    """Severities and messages."""
    place: str | None = None
    """Where the layer runs: "device" or "host"."""
    heat: float = 0.0
    """From 0 to 1."""
    badge: str = ""


@dataclass(frozen=True)
class Diagram:
    model: Model
    marks: Mapping[str, Mark]
    """By layer name."""
    legend: Mapping[str, str]
    """What each style in use means: "error", "warning", "device", "host", "heat"."""
    cuts: Sequence[Advice] = ()
    cuts_divide: bool = False
    """Whether choosing a cut colours the layers above it as device and the rest as host."""
    focus: str | None = None
    """The layer to open at."""


def diagram_data(diagram: Diagram) -> dict[str, Any]:
    model, names = diagram.model, Names(diagram.model)
    layers = _drawn_layers(diagram)
    index = {layer.id: position for position, layer in enumerate(layers)}
    layout = lay_out([[index[ref.layer] for ref in layer.connected if ref.layer in index] for layer in layers])
    outputs = {tensor.ref.layer for tensor in model.outputs}
    nodes = [
        {
            **_described(model, layer, index),
            **_marked(diagram.marks.get(layer.name, Mark())),
            "command": _cut_command(model, layer, names),
            "terminal": layer.is_input or layer.id in outputs,
            "x": x,
            "y": y,
            "wire": wire,
        }
        for layer, (x, y), wire in zip(layers, layout.centres, layout.wires, strict=True)
    ]
    return {
        "box": {"width": BOX_WIDTH, "height": BOX_HEIGHT, "pitch": ROW_PITCH},
        "nodes": nodes,
        "cuts": [_cut_data(diagram, cut, names, index) for cut in diagram.cuts],
        "focus": next((index[layer.id] for layer in layers if layer.name == diagram.focus), None),
    }


def _drawn_layers(diagram: Diagram) -> list[Layer]:
    """In running order. Weights, what is computed from them alone, and Results show only if they have a finding."""
    ordered = sortable_layers(diagram.model)
    placed = {layer.id for layer in ordered}
    ordered += [layer for layer in diagram.model.layers if layer.id not in placed]
    constant: set[int] = set()
    for layer in ordered:
        if layer.is_constant or (layer.inputs and all(p.source and p.source.layer in constant for p in layer.inputs)):
            constant.add(layer.id)
    flagged = {name for name, mark in diagram.marks.items() if mark.findings}
    return [layer for layer in ordered if layer.name in flagged or not (layer.id in constant or layer.is_result)]


def _described(model: Model, layer: Layer, index: Mapping[int, int]) -> dict[str, Any]:
    def tensor(ref: Ref | None, shape: Sequence[int]) -> dict[str, Any]:
        if ref is None:
            return {"name": "not connected", "shape": shape_text(shape), "precision": "", "node": None}
        return {
            "name": printable(model.tensor_name(ref)),
            "shape": shape_text(shape),
            "precision": printable(model.precision_of(ref)),
            "node": None if ref.layer == layer.id else index.get(ref.layer),
        }

    return {
        "name": printable(layer.name),
        "type": printable(layer.type),
        "version": printable(layer.version or ""),
        "attributes": [
            [printable(key), printable(text[:_LONGEST_ATTRIBUTE])] for key, text in layer.attributes.items()
        ],
        "inputs": [tensor(port.source, port.shape) for port in layer.inputs],
        "outputs": [tensor(ref, model.port(ref).shape) for ref in layer.refs],
    }


def _marked(mark: Mark) -> dict[str, Any]:
    return {**asdict(mark), "findings": [[severity, printable(message)] for severity, message in mark.findings]}


def _cut_command(model: Model, layer: Layer, names: Names) -> str | None:
    if not layer.outputs or layer.is_input:
        return None
    # Another layer's tensor may bear this layer's name.
    name = layer.name if names.find(layer.name) == Ref(layer.id) else model.tensor_name(Ref(layer.id))
    return cut_command(model, [name])


def _cut_data(diagram: Diagram, cut: Advice, names: Names, index: Mapping[int, int]) -> dict[str, Any]:
    refs = [ref for ref in map(names.find, cut.outputs) if ref is not None]
    kept = ancestors(diagram.model, refs) if diagram.cuts_divide else None
    return {
        "label": cut.label,
        "nodes": [index[ref.layer] for ref in refs if ref.layer in index],
        "kept": None if kept is None else [index[each] for each in kept if each in index],
    }
