"""Walks over a model. None recurses along edges, and each takes time linear in the model."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

from irkit.errors import ModelError
from irkit.ir.model import Element, Layer, Model, Ref
from irkit.ir.weights import Blob

if TYPE_CHECKING:
    import networkx


def consumers(model: Model) -> defaultdict[Ref, list[tuple[Layer, int]]]:
    """For each tensor, the layers that read it and the operand position at which they do."""
    found: defaultdict[Ref, list[tuple[Layer, int]]] = defaultdict(list)
    for layer in model.layers:
        for position, port in enumerate(layer.inputs):
            if port.source is not None:
                found[port.source].append((layer, position))
    return found


def as_networkx(model: Model) -> networkx.MultiDiGraph:
    """A node for each layer, under its name. Layers that share one are told apart as `name#id`."""
    import networkx  # slow to import

    graph: networkx.MultiDiGraph = networkx.MultiDiGraph(name=model.name)
    nodes: dict[int, str] = {}
    for layer in model.layers:
        nodes[layer.id] = f"{layer.name}#{layer.id}" if layer.name in graph else layer.name
        graph.add_node(nodes[layer.id], layer=layer, type=layer.type)
    for ref, readers in consumers(model).items():
        for reader, position in readers:
            facts = {"from_port": ref.port, "to_port": position, "shape": model.port(ref).shape}
            graph.add_edge(nodes[ref.layer], nodes[reader.id], **facts)
    return graph


def sortable_layers(model: Model) -> list[Layer]:
    """Running order, as near to file order as it can be. Layers on or after a cycle are left out."""
    layers = model.layers
    position = {layer.id: index for index, layer in enumerate(layers)}
    waiting = [len(layer.connected) for layer in layers]
    followers: list[list[int]] = [[] for _ in layers]
    for index, layer in enumerate(layers):
        for ref in layer.connected:
            followers[position[ref.layer]].append(index)
    ready = [index for index, count in enumerate(waiting) if not count]
    ordered = []
    while ready:
        index = heapq.heappop(ready)
        ordered.append(layers[index])
        for follower in followers[index]:
            waiting[follower] -= 1
            if not waiting[follower]:
                heapq.heappush(ready, follower)
    return ordered


def running_order(model: Model) -> list[Layer]:
    """Every layer after those that feed it. A cycle is an error."""
    ordered = sortable_layers(model)
    if len(ordered) < len(model.layers):
        placed = {layer.id for layer in ordered}
        stuck = next(layer for layer in model.layers if layer.id not in placed)
        raise ModelError(f"The graph has a cycle at or above layer {stuck.name!r}. `irkit lint` shows it.")
    return ordered


def ancestors(model: Model, tensors: Iterable[Ref], stop_at: Collection[Ref] = ()) -> set[int]:
    """The ids of the layers needed to make `tensors`, when those in `stop_at` are given."""
    found: set[int] = set()
    pending = list(tensors)
    while pending:
        ref = pending.pop()
        if ref not in stop_at and ref.layer not in found:
            found.add(ref.layer)
            pending.extend(model.layer(ref.layer).connected)
    return found


def descendants(model: Model, starts: Iterable[int]) -> set[int]:
    """The ids of `starts` and of the layers after them."""
    found = set(starts)
    for layer in sortable_layers(model):
        if any(ref.layer in found for ref in layer.connected):
            found.add(layer.id)
    return found


def redirect(model: Model, replacements: Mapping[Ref, Ref]) -> None:
    """Makes every reader of a key read its value instead, in place."""
    for layer in model.layers:
        for port in layer.inputs:
            if port.source is not None and port.source in replacements:
                port.source = replacements[port.source]


def unused_layers(model: Model) -> list[Layer]:
    """The layers that the reader of IR v10 and v11 leaves out, since they feed no sink. Inputs stay."""
    needed = ancestors(model, (Ref(layer.id) for layer in model.sinks))
    return [layer for layer in model.layers if layer.id not in needed and not layer.is_input]


def remove_unused(model: Model) -> None:
    for layer in unused_layers(model):
        model.remove(layer)


def graphs(model: Model) -> Iterator[Model]:
    """The model and every body in it."""
    yield model
    for layer in model.layers:
        for body in layer.bodies.values():
            yield from graphs(body)


def all_layers(model: Model) -> Iterator[tuple[Model, Layer]]:
    """Every layer, those inside bodies too, with the graph that holds it."""
    for layer in model.layers:
        yield model, layer
        for body in layer.bodies.values():
            yield from all_layers(body)


def all_blobs(model: Model) -> Iterator[Blob]:
    """Every blob of every layer, and the mean images."""
    for _, layer in all_layers(model):
        yield from layer.blobs.values()
    yield from (element.blob for element in all_elements(model.extras) if element.blob)


def all_elements(roots: Iterable[Element]) -> Iterator[Element]:
    """The elements and their children, at any depth."""
    pending = list(roots)
    while pending:
        yield (element := pending.pop())
        pending.extend(element.children)


def has_weights(model: Model) -> bool:
    """False if the model points into a .bin that is absent."""
    if model.weights_file is None or model.weights_file.size is not None:
        return True
    return all(blob.available for blob in all_blobs(model))


def require_sound_structure(model: Model) -> None:
    if model.defects:
        raise ModelError(f"{model.defects[0].message} `irkit lint` lists every fault of the file.")
