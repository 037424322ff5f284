"""Keeps a file's record true through edits: what has been folded into it, and what it asks of the application."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from irkit.analysis.facts import recorded_preprocessing
from irkit.analysis.model_info import (
    FOLDED_SECTION,
    FOLDING_SECTIONS,
    PIXEL_STEPS,
    SAME_STEP,
    ModelInfo,
    leading_steps,
    read_model_info,
)
from irkit.errors import InputError
from irkit.ir.attributes import Attributes
from irkit.ir.metadata import METADATA_TAGS
from irkit.ir.model import Element, Model, find_element
from irkit.media.preprocessing import Preprocessing
from irkit.surgery.intake import Intake

_RESIZING_KEYS = ("resize_type", "pad_value", "interpolation_mode", "embedded_processing", "orig_height", "orig_width")
_INTENSITY_KEYS = ("intensity_mode", "intensity_max_value")


class Folded(NamedTuple):
    step: str
    """Model Optimizer's name for it."""
    input: str
    value: str


def folded(steps: Sequence[Preprocessing], intakes: Sequence[Intake]) -> Iterator[Folded]:
    for intake in intakes:
        if intake.kind:
            yield Folded("input_type", intake.input.name, f"({intake.kind.name})")
        if intake.layout:
            yield Folded("input_layout", intake.input.name, f"({intake.layout})")
    for step in steps:
        if step.reverse:
            yield Folded("reverse_input_channels", step.input.name, "(yes)")
        for name, values, neutral in (("mean_values", step.mean, 0), ("scale_values", step.scale, 1)):
            if (values != neutral).any():
                yield Folded(name, step.input.name, f"[{','.join(f'{value:.9g}' for value in values)}]")


def repeats(model: Model, entries: Sequence[Folded]) -> Iterator[str]:
    """A warning for each step that the graph holds already, from irkit or from the converter."""
    for old in recorded_preprocessing(model):
        named = [each.name for each in model.inputs if re.search(rf"(^|[,;] ?){re.escape(each.name)}[\[(]", old.value)]
        for entry in entries:
            is_same_step = old.applied_by == "graph" and SAME_STEP.get(old.name, old.name) == entry.step
            if is_same_step and entry.input in (named or [entry.input]):
                yield f"The model already holds {old.name} = {old.value}. Both will now apply to {entry.input!r}."


def record(source: Model, model: Model, steps: Sequence[Preprocessing], intakes: Sequence[Intake]) -> None:
    """In place, in `model`. A request that the application take one of these steps goes, or it would be taken twice."""
    entries, info = list(folded(steps, intakes)), read_model_info(source)
    taken = {entry.step for entry in entries}.intersection(PIXEL_STEPS)
    if any(each.takes_bytes for each in intakes):
        taken |= {"mean_values", "scale_values"}
    _ask_only_the_rest(model, info, taken)
    # OpenVINO refuses a <meta_data> with sections of other names than the converter's.
    place = ("rt_info",) if model.ir_version > 10 else ("meta_data", "cli_parameters")
    for entry in entries:
        model.extras = _written(model.extras, [*place, FOLDED_SECTION], entry)


def forget_steps_in_graph(model: Model) -> None:
    """In place, before an edit that removes the signs by which irkit knows that the graph takes them."""
    info = read_model_info(model)
    if info.in_graph:
        _ask_only_the_rest(model, info, set())


def forget_dropped_steps(source: Model, model: Model) -> None:
    """In place. A step whose layer `model` has lost is no longer folded in."""
    lost = leading_steps(source) - leading_steps(model)
    other_names = (name for name, step in SAME_STEP.items() if step in lost)
    _change_entries(model, FOLDING_SECTIONS, dict.fromkeys([*lost, *other_names]))


def _ask_only_the_rest(model: Model, info: ModelInfo, taken: set[str]) -> None:
    """Removes the steps that the graph took before, or has `taken` just now."""
    if info.is_embedded:  # the entries describe the graph, and ask nothing
        return
    changes: dict[str, str | None] = dict.fromkeys(taken | info.in_graph)
    with suppress(InputError):  # what cannot be read stays as it is
        order = -1 if "reverse_input_channels" in taken else 1  # what is left now comes before the reversal
        left = {key: values[::order] for key, values in info.steps().items() if values and key not in taken}
        changes |= {key: " ".join(f"{value:.9g}" for value in values) for key, values in left.items()}
        changes |= dict.fromkeys(_INTENSITY_KEYS)
    _change_model_info(model, changes)


def forget_image(model: Model) -> None:
    """In place, for a model that has lost its image input."""
    _change_model_info(model, dict.fromkeys((*PIXEL_STEPS, *_RESIZING_KEYS, *_INTENSITY_KEYS, "model_type")))
    model.extras = tuple(_without(each, FOLDED_SECTION) if each.tag in METADATA_TAGS else each for each in model.extras)


def forget_decoding(source: Model, model: Model) -> None:
    """In place. `model_type` says how to decode the outputs, so it goes if `model` has others in their place."""
    old, new = ({tensor.ref for tensor in each.outputs} for each in (source, model))
    if old - new and new - old:
        implied = {"resize_type": "crop"} if read_model_info(model).implies_crop else {}
        _change_model_info(model, {"model_type": None, **implied})


def _written(siblings: tuple[Element, ...], path: Sequence[str], entry: Folded) -> tuple[Element, ...]:
    """The elements with the entry added at the end of this path of tags, which is made where it is missing."""
    tag = path[0] if path else entry.step
    old = find_element(siblings, tag) or Element(tag)
    if path:
        new = replace(old, children=_written(old.children, path[1:], entry))
    else:
        values = [old.attributes.get("value"), entry.input + entry.value]
        new = replace(old, attributes=Attributes(value="; ".join(filter(None, values))))
    return (*(each for each in siblings if each is not old), new)


def _change_model_info(model: Model, changes: Mapping[str, str | None]) -> None:
    _change_entries(model, ("model_info",), changes)


def _change_entries(model: Model, sections: Collection[str], changes: Mapping[str, str | None]) -> None:
    """None removes a key."""
    added = [Element(key, Attributes(value=text)) for key, text in changes.items() if text is not None]

    def changed(element: Element) -> Element:
        children = tuple(map(changed, element.children))
        if element.tag in sections:
            children = (*(each for each in children if each.tag not in changes), *added)
        return replace(element, children=children)

    model.extras = tuple(changed(each) if each.tag in METADATA_TAGS else each for each in model.extras)


def _without(element: Element, tag: str) -> Element:
    return replace(element, children=tuple(_without(each, tag) for each in element.children if each.tag != tag))
