"""Keeps the <pre-process> and <statistics> of a legacy file in step with its layers. Both refer to layers by name."""

from collections.abc import Callable
from dataclasses import replace

from irkit.ir.model import Element, Layer, Model, find_element
from irkit.legacy.preprocess import REFERENCE


def attach_preprocessing(model: Model, input_name: str | None) -> None:
    """Ties <pre-process> to an input, or removes it if the model has none of that name."""
    block = find_element(model.extras, "pre-process")
    if block is None:
        return
    if input_name is not None and any(tensor.name == input_name for tensor in model.inputs):
        attributes = block.attributes.copy()
        attributes[REFERENCE] = input_name
        model.extras = tuple(replace(each, attributes=attributes) if each is block else each for each in model.extras)
    else:
        model.extras = tuple(each for each in model.extras if each is not block)


def prune_statistics(model: Model) -> None:
    names = {layer.name for layer in model.layers}
    _edit_statistics(model, lambda name: [name] if name in names else [])


def share_statistics(model: Model, name: str, with_name: str) -> None:
    _edit_statistics(model, lambda each: [each, with_name] if each == name else [each])


def rename_layer(model: Model, layer: Layer, name: str) -> None:
    old, layer.name = layer.name, name
    _edit_statistics(model, lambda each: [name if each == old else each])


def _edit_statistics(model: Model, new_names: Callable[[str], list[str]]) -> None:
    """Writes each layer's entry once for each name that `new_names` gives it."""

    def entries(entry: Element) -> list[Element]:
        label = entry.find("name")
        if label is None:
            return [entry]
        return [
            replace(entry, children=tuple(replace(e, text=name) if e is label else e for e in entry.children))
            for name in new_names(label.text or "")
        ]

    def edited(block: Element) -> Element:
        return replace(block, children=tuple(each for entry in block.children for each in entries(entry)))

    model.extras = tuple(edited(each) if each.tag == "statistics" else each for each in model.extras)
