"""Lint of the graph: edges, ports, cycles and names."""

from collections import Counter
from collections.abc import Collection, Iterator

from irkit.ir.graph import sortable_layers
from irkit.ir.model import Layer, Model
from irkit.ir.state import variables
from irkit.linter.findings import Finding
from irkit.linter.rules import NEXT_STEPS, finding
from irkit.text import counted

_NAMES_SHOWN = 8


def edge_findings(graph: Model, fed_from_outside: Collection[tuple[str, str]] = ()) -> Iterator[Finding]:
    """`fed_from_outside` has the layer id and port id of each port that a legacy TensorIterator feeds in its body."""
    for defect in graph.defects:
        yield Finding(defect.rule, "error", defect.layer, defect.message, NEXT_STEPS.get(defect.rule))
    for layer in graph.layers:
        for port in layer.inputs:
            if port.source is None and (str(layer.id), str(port.id)) not in fed_from_outside:
                yield finding("unconnected-port", "error", layer, f"No edge leads to its input port {port.id}.")
    for cycle in _cycles(graph):
        names = [repr(layer.name) for layer in cycle]
        if len(names) > _NAMES_SHOWN:
            names[_NAMES_SHOWN:] = ["..."]
        yield finding("cycle", "error", cycle[0], f"It feeds itself: {' > '.join([*names, names[0]])}.")


def _cycles(graph: Model) -> Iterator[list[Layer]]:
    """Each layer that cannot be sorted has such a layer above it, so a walk upwards must end in a cycle."""
    stuck = {layer.id for layer in graph.layers} - {layer.id for layer in sortable_layers(graph)}
    seen: set[int] = set()
    for layer in graph.layers:
        path = []
        while layer.id in stuck and layer.id not in seen:
            seen.add(layer.id)
            path.append(layer)
            layer = graph.layer(next(ref.layer for ref in layer.connected if ref.layer in stuck))
        if layer in path:
            yield [layer, *reversed(path[path.index(layer) + 1 :])]


def interface_findings(model: Model, dropped: list[Layer]) -> Iterator[Finding]:
    """Inputs, outputs and names of the whole model. `dropped` are the layers that feed no Result."""
    if not model.outputs:
        reason = "every output port feeds a layer" if model.is_legacy else "no Result layer is fed"
        yield finding("no-output", "error", None, f"The model has no output: {reason}.")
    read = {ref.layer for layer in model.layers for ref in layer.connected}
    for layer in model.layers:
        if layer.is_input and layer.id not in read:
            yield finding("unused-input", "note", layer, "Nothing reads this input, but it must still be fed.")
    for layer in dropped:
        if layer.id not in read:
            yield finding("unused-layer", "note", layer, "It feeds no Result, so OpenVINO drops it on loading.")
    for variable in (each for each in variables(model) if len(each.writers) != 1):
        message = f"Its variable {variable.id!r} has {counted(len(variable.writers), 'writer')}, not one."
        yield finding("unpaired-state", "error" if variable.writers else "warning", variable.readers[0], message)
    for name, count in Counter(layer.name for layer in model.layers if not layer.is_result).items():
        if count > 1:
            message = f"{count} layers have this name, so it cannot tell them apart."
            yield Finding("duplicate-name", "warning" if model.is_legacy else "note", name, message)
