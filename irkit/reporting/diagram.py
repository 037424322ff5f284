"""A model, with what a report says of each layer, as the data that the page draws."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from irkit.ir.graph import ancestors, consumers, sortable_layers
from irkit.ir.model import Layer, Model, Port, Ref
from irkit.ir.names import Names, aliases
from irkit.ops.table import OPS
from irkit.reporting.layout import BOX_HEIGHT, BOX_WIDTH, ROW_PITCH, lay_out
from irkit.reporting.sheet import Advice, editing_command
from irkit.text import printable, shape_text, shell_command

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
    """Nodes and wires refer to each other by their positions in these lists. Each output of a node is one wire."""
    model, names = diagram.model, Names(diagram.model)
    layers, readers = _drawn_layers(diagram), consumers(model)
    node_of = {layer.id: position for position, layer in enumerate(layers)}
    wire_of = {ref: position for position, ref in enumerate(ref for layer in layers for ref in layer.refs)}
    layout = lay_out(
        [
            [[node_of[reader.id] for reader, _ in readers[ref] if reader.id in node_of] for ref in layer.refs]
            for layer in layers
        ]
    )
    output_names: defaultdict[Ref, list[str]] = defaultdict(list)
    for tensor in model.outputs:
        output_names[tensor.ref].append(tensor.name)
    nodes = [
        {
            **_described(model, layer, wire_of),
            **_marked(diagram.marks.get(layer.name, Mark())),
            **box._asdict(),
            "terminal": layer.is_input or any(ref in output_names for ref in layer.refs),
        }
        for layer, box in zip(layers, layout.boxes, strict=True)
    ]
    wires = [
        {
            **_tensor(model, ref, model.port(ref).shape, output_names.get(ref, ())),
            **vars(wire),
            "node": node_of[ref.layer],
            "isOutput": ref in output_names,
            "option": _output_option(model, ref, names),
        }
        for ref, wire in zip(wire_of, chain.from_iterable(layout.wires), strict=True)
    ]
    return {
        "box": {"width": BOX_WIDTH, "height": BOX_HEIGHT, "pitch": ROW_PITCH},
        "nodes": nodes,
        "types": _whole_types(layers),
        "wires": wires,
        "cuts": [_cut_data(diagram, cut, names, node_of, wire_of) for cut in diagram.cuts],
        "cutCommand": editing_command("cut", model, [], "picked.xml"),
        "focus": next((node_of[layer.id] for layer in layers if layer.name == diagram.focus), None),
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


def _whole_types(layers: Sequence[Layer]) -> list[str]:
    """The drawn types, and those that a search would find within one, as Convolution in GroupConvolution."""
    drawn = {printable(layer.type).lower() for layer in layers}
    return sorted(drawn.union(known for known in OPS if any(each.endswith(known) for each in drawn)))


def _described(model: Model, layer: Layer, wire_of: Mapping[Ref, int]) -> dict[str, Any]:
    def operand(port: Port) -> dict[str, Any]:
        if port.source is None:
            return {"names": ["not connected"], "shape": shape_text(port.shape), "precision": "", "wire": None}
        return {**_tensor(model, port.source, port.shape), "wire": wire_of.get(port.source)}

    return {
        "name": printable(layer.name),
        "type": printable(layer.type),
        "version": printable(layer.version or ""),
        "attributes": [
            [printable(key), printable(text[:_LONGEST_ATTRIBUTE])] for key, text in layer.attributes.items()
        ],
        "inputs": [operand(port) for port in layer.inputs],
        "outputs": [wire_of[ref] for ref in layer.refs],
    }


def _tensor(model: Model, ref: Ref, shape: Sequence[int], output_names: Sequence[str] = ()) -> dict[str, Any]:
    names = dict.fromkeys([*output_names, model.tensor_name(ref), *model.port(ref).names])
    return {
        "names": [printable(name) for name in names],
        "shape": shape_text(shape),
        "precision": printable(model.precision_of(ref)),
    }


def _marked(mark: Mark) -> dict[str, Any]:
    return {**vars(mark), "findings": [[severity, printable(message)] for severity, message in mark.findings]}


def _output_option(model: Model, ref: Ref, names: Names) -> str | None:
    """The words, quoted, that make `irkit cut` end at a tensor. None for an input, and where no name leads to it."""
    if model.layer(ref.layer).is_input:
        return None
    # Any of its names may also be that of another tensor.
    name = next((name for name in aliases(model, ref) if name and names.find(name) == ref), None)
    return shell_command(["--output", name]) if name else None


def _cut_data(
    diagram: Diagram, cut: Advice, names: Names, node_of: Mapping[int, int], wire_of: Mapping[Ref, int]
) -> dict[str, Any]:
    refs = [ref for ref in map(names.find, cut.outputs) if ref is not None]
    kept = ancestors(diagram.model, refs) if diagram.cuts_divide else None
    return {
        "label": cut.label,
        "wires": [wire_of[ref] for ref in refs if ref in wire_of],
        "kept": None if kept is None else [node_of[each] for each in kept if each in node_of],
    }
