"""TensorIterator, whose body is a legacy graph of its own."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from irkit.errors import ModelError
from irkit.ir.attributes import Attributes
from irkit.ir.element_types import element_type_of
from irkit.ir.model import Element, Layer, Model, Ref, Shape, find_element
from irkit.legacy.base import LegacyLayer
from irkit.legacy.builder import LegacyBuilder
from irkit.legacy.emitter import Emitter, edge_dtype
from irkit.legacy.table import find_legacy, legacy_layer, make_legacy
from irkit.legacy.upgrade import GraphUpgrade
from irkit.ops.base import Fact
from irkit.ops.shape_checks import normal_axis, replaced, require
from irkit.ops.traits import MANY
from irkit.text import shape_text

_SLICING = {"stride": 1, "part_size": 1, "start": 0, "end": -1}


@dataclass(frozen=True)
class _Link:
    """One line of the port map."""

    outer: int
    """The position of the TensorIterator's own port."""
    layer: Layer
    position: int
    """Of the port in `layer`, which is in the body."""
    slicing: dict[str, int]
    """Empty if the tensor passes whole."""

    def span(self, shape: Shape) -> int:
        """How much of the sliced axis is walked."""
        size = shape[normal_axis(self.slicing["axis"], len(shape))]
        start, end = (each + size + 1 if each < 0 else each for each in (self.slicing["start"], self.slicing["end"]))
        require(min(start, end) >= 0 and max(start, end) <= size, f"Its port map walks outside {shape_text(shape)}.")
        return abs(end - start)


@legacy_layer("TensorIterator")
class TensorIterator(LegacyLayer):
    """Runs its body once for each slice of an input, and carries states along back edges."""

    operands = (1, MANY)
    takes_integers = True

    def parse(self, attributes: Attributes) -> None:
        port_map = find_element(self.layer.extras, "port_map")
        if port_map is None or "body" not in self.layer.bodies:
            raise ModelError("It needs a <body> and a <port_map>.")
        self.body = self.layer.bodies["body"]
        self.feeds = [self._link(line.attributes, "inputs") for line in port_map.find_all("input")]
        results = [self._link(line.attributes, "outputs") for line in port_map.find_all("output")]
        self.results = sorted(results, key=lambda link: link.outer)
        require(
            [link.outer for link in self.results] == list(range(len(self.outputs))),
            "Its port map must give each output port once.",
        )
        edges = find_element(self.layer.extras, "back_edges")
        self.back_edges = [self._back_edge(edge.attributes) for edge in (edges.find_all("edge") if edges else [])]

    def _inner_port(self, layer_id: int, port_id: int, side: str) -> tuple[Layer, int]:
        require(
            layer_id in self.body, f"Its port map or a back edge names the layer id {layer_id}, which its body lacks."
        )
        layer = self.body.layer(layer_id)
        return layer, _position(layer, port_id, side)

    def _link(self, line: Attributes, side: str) -> _Link:
        inner = self._inner_port(line.integer("internal_layer_id"), line.integer("internal_port_id"), side)
        slicing = {}
        if line.integer("axis", -1) != -1:
            slicing = {"axis": line.integer("axis")} | {
                name: line.integer(name, each) for name, each in _SLICING.items()
            }
            require(slicing["stride"], "Its port map has a stride of 0.")
        return _Link(_position(self.layer, line.integer("external_port_id"), side), *inner, slicing)

    def _back_edge(self, edge: Attributes) -> tuple[Ref, int]:
        """A tensor of the body, and the index of the feed that it replaces."""
        source, position = self._inner_port(edge.integer("from-layer"), edge.integer("from-port"), "outputs")
        target = self._inner_port(edge.integer("to-layer"), edge.integer("to-port"), "inputs")
        fed = [(link.layer, link.position) for link in self.feeds]
        require(target in fed, f"A back edge ends at {target[0].name!r}, which has no first value in the port map.")
        require(
            source.outputs[position].shape == target[0].inputs[target[1]].shape,
            f"The back edge from {source.name!r} to {target[0].name!r} joins ports of different shapes.",
        )
        return Ref(source.id, position), fed.index(target)

    def steps(self, inputs: Sequence[Shape]) -> int:
        counts = {link.span(inputs[link.outer]) // abs(link.slicing["stride"]) for link in self.feeds if link.slicing}
        require(len(counts) < 2, f"Its sliced inputs give different numbers of steps: {sorted(counts)}.")
        return counts.pop() if counts else 1

    def infer(self, *inputs: Shape) -> list[Shape]:
        steps = self.steps(inputs)
        for link in self.feeds:
            given, taken = inputs[link.outer], link.layer.inputs[link.position].shape
            if link.slicing:
                given = replaced(given, link.slicing["axis"] % len(given), abs(link.slicing["stride"]))
            require(
                given == taken, f"Its body's {link.layer.name!r} takes {shape_text(taken)}, not {shape_text(given)}."
            )
        return [_stacked(link, steps) for link in self.results]

    def flops(self) -> int:
        inner = [make_legacy(self.body, layer).flops() for layer in self.body.layers if find_legacy(layer)]
        return self.steps(self.inputs) * sum(inner)

    def upgrade(self, out: Emitter, *inputs: Ref) -> list[Ref]:
        # In IR v11 the body has a Parameter for each feed, and a Result for each output and back edge.
        returned = [Ref(link.layer.id, link.position) for link in self.results]
        distinct = list(dict.fromkeys([*returned, *(source for source, _ in self.back_edges)]))
        graph = GraphUpgrade(self.closed_body([out.dtype(ref) for ref in inputs]))
        graph.add_layers()
        body = graph.finish(distinct)
        parameters = [tensor.ref.layer for tensor in body.inputs]
        results = dict(zip(distinct, (layer.id for layer in body.layers if layer.is_result), strict=True))
        lines = [_line("input", port, parameters[port], link) for port, link in enumerate(self.feeds)]
        for port, (link, ref) in enumerate(zip(self.results, returned, strict=True), len(self.feeds)):
            lines.append(_line("output", port, results[ref], link))
        edges = [
            Element("edge", Attributes({"from-layer": str(results[source]), "to-layer": str(parameters[feed])}))
            for source, feed in self.back_edges
        ]
        made = out.layer("TensorIterator", [inputs[link.outer] for link in self.feeds], 1, Attributes())
        made.extras = Element("port_map", children=tuple(lines)), Element("back_edges", children=tuple(edges))
        made.bodies["body"] = body
        shapes = self.infer(*self.inputs)
        return out.finish(
            made, [Fact(shape, edge_dtype(self.body, ref)) for shape, ref in zip(shapes, returned, strict=True)]
        )

    def closed_body(self, dtypes: list[np.dtype]) -> Model:
        """A copy of the body in which an Input layer feeds each port that the port map does."""
        builder = LegacyBuilder(body := self.body.copy())
        builder.origin = self.layer.name
        for index, link in enumerate(self.feeds):
            port, builder.like = body.layer(link.layer.id).inputs[link.position], Ref(link.layer.id)
            name, precision = f"{self.layer.name}/input_{index}", element_type_of(dtypes[link.outer]).precision
            port.source = builder.add("Input", shape=port.shape, name=name, stored_as=precision)
        require(len(body.inputs) == len(self.feeds), "Its body has an Input layer, which nothing can feed.")
        return body


def _position(layer: Layer, port_id: int, side: str) -> int:
    ids = [port.id for port in getattr(layer, side)]
    require(
        port_id in ids, f"Its port map or a back edge names port {port_id} of {layer.name!r}, which does not exist."
    )
    return ids.index(port_id)


def _stacked(link: _Link, steps: int) -> Shape:
    shape = link.layer.outputs[link.position].shape
    if not link.slicing:
        return shape
    axis = normal_axis(link.slicing["axis"], len(shape))
    return replaced(shape, axis, shape[axis] * steps)


def _line(tag: str, port: int, inner_layer: int, link: _Link) -> Element:
    # The old engine sizes each part by the stride, whatever part_size says.
    slicing = link.slicing and link.slicing | {"part_size": abs(link.slicing["stride"])}
    return Element(tag, Attributes.of(external_port_id=port, internal_layer_id=inner_layer, **slicing))
