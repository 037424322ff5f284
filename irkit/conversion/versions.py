"""What differs between the files of IR v10 and v11, and between their readers, apart from the ops."""

import math
from dataclasses import replace

from irkit.analysis.open_sizes import input_shape_argument, open_axes, open_inputs
from irkit.errors import UnsupportedError
from irkit.ir.attributes import attribute_text
from irkit.ir.graph import all_layers, graphs
from irkit.ir.model import Element, Layer, Model, Port, Ref, Shape, blame
from irkit.ops.base import Fact
from irkit.ops.inference import infer_graph
from irkit.ops.table import find_op
from irkit.surgery.boundaries import with_separate_outputs
from irkit.surgery.folding_record import forget_steps_in_graph
from irkit.text import shell_command

_DIGITS = {"true": "1", "false": "0"}


def as_v11(model: Model) -> Model:
    """A copy in IR v11. Its reader finds inputs and outputs by tensor name alone, so each gets one."""
    made = model.copy()
    if model.ir_version == 10:
        taken = {name for layer in made.layers for port in layer.outputs for name in port.names}
        for tensor in (*made.inputs, *made.outputs):
            port, by_layer = made.port(tensor.ref), made.engine_name(tensor.ref)
            if by_layer not in taken:
                port.names = (*port.names, by_layer)
                taken.add(by_layer)
    for graph in graphs(made):
        graph.ir_version = 11
    return made


def for_readers_of_2022(model: Model) -> Model:
    """A copy without the run-time information that those readers stumble over."""
    made = model.copy()
    for _, layer in all_layers(made):
        for holder in _with_ports(layer):
            holder.extras = tuple(map(_versioned_attributes_only, holder.extras))
    return made


def _versioned_attributes_only(element: Element) -> Element:
    if element.tag != "rt_info":
        return element
    return replace(element, children=tuple(e for e in element.find_all("attribute") if "version" in e.attributes))


def as_v10(model: Model) -> Model:
    """A copy in IR v10, which has only static shapes, no run-time information, and one Result for each tensor."""
    require_static_inputs(model, "IR v10")
    made = with_separate_outputs(model)
    forget_steps_in_graph(made)
    for graph in graphs(made):
        graph.ir_version = 10
        _write_upper_bounds(graph)
    for _, layer in all_layers(made):
        layer.output_names = ()
        _respell_for_2020(layer)
        if layer.is_input or layer.is_constant:
            layer.attributes["shape"] = attribute_text(layer.outputs[0].shape)
        for holder in _with_ports(layer):
            holder.extras = tuple(each for each in holder.extras if each.tag != "rt_info")
    return made


def _respell_for_2020(layer: Layer) -> None:
    """Those readers parse the flags of some ops as numbers, and take one stride for ReorgYolo."""
    if (entry := find_op(layer)) and entry.numeric_flags_in_2020:
        layer.attributes.update({name: _DIGITS.get(text.lower(), text) for name, text in layer.attributes.items()})
    if layer.kind == "reorgyolo" and len(set(strides := layer.attributes.integers("stride", ()))) == 1:
        layer.attributes["stride"] = str(strides[0])


def _with_ports(layer: Layer) -> list[Layer | Port]:
    return [layer, *layer.inputs, *layer.outputs]


def require_static_inputs(model: Model, who: str) -> None:
    if dynamic := open_inputs(model):
        raise UnsupportedError(
            f"{' '.join(open_axes(model, each) for each in dynamic)} {who} needs static sizes. Add the ones that you "
            f"need, as in {shell_command(input_shape_argument(model))} (in Python, call irkit.reshape first)."
        ).at(dynamic[0].name)


def _write_upper_bounds(model: Model) -> None:
    """Where a shape depends on the data, IR v10 states the largest that it can be."""
    bounds: dict[Ref, Fact] = {}
    while any(-1 in port.shape for layer in model.layers for port in layer.outputs):
        facts, known = infer_graph(model, bounds, on_error=lambda layer, error: None), len(bounds)
        for layer in model.layers:
            for ref, port in zip(layer.refs, layer.outputs, strict=True):
                port.shape = facts[ref].shape if -1 in port.shape else port.shape
        open_layers = [layer for layer in model.layers if any(-1 in port.shape for port in layer.outputs)]
        for layer in open_layers:
            if (count := _most_items(layer, facts)) is not None:
                bounds.update(
                    {ref: Fact(_filled(model.port(ref).shape, count), facts[ref].dtype) for ref in layer.refs}
                )
        if open_layers and len(bounds) == known:
            with blame(open_layers[0]):
                raise UnsupportedError(
                    "The shape of its output depends on the data, which IR v10 cannot express. "
                    "`irkit fit` leaves such layers to the host."
                )
    for layer in model.layers:
        for port in layer.inputs:
            if port.source and -1 in port.shape:
                port.shape = model.port(port.source).shape


def _filled(shape: Shape, count: int) -> Shape:
    return tuple(count if size < 0 else size for size in shape)


def _most_items(layer: Layer, facts: dict[Ref, Fact]) -> int | None:
    inputs = [facts[source] for source in layer.sources]
    if not all(each.is_static for each in inputs):
        return None
    if layer.kind == "nonzero":
        return math.prod(inputs[0].shape)
    if layer.kind == "nonmaxsuppression" and len(inputs) > 2 and inputs[2].has_value:
        images, classes, boxes = inputs[1].shape
        return images * classes * min(boxes, int(inputs[2].value.item()))
    return None
