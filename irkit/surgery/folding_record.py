"""Writes into a file's metadata what has been folded into it, and notices a second folding."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from irkit.analysis.facts import FOLDED_SECTION, recorded_preprocessing
from irkit.ir.attributes import Attributes
from irkit.ir.model import Element, Model, find_element
from irkit.media.preprocessing import Preprocessing
from irkit.surgery.intake import Intake

_SAME_STEP = {"scale": "scale_values", "mean_file": "mean_values"}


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
            is_same_step = old.applied_by == "graph" and _SAME_STEP.get(old.name, old.name) == entry.step
            if is_same_step and entry.input in (named or [entry.input]):
                yield f"The model already holds {old.name} = {old.value}. Both will now apply to {entry.input!r}."


def record(model: Model, entries: Sequence[Folded]) -> None:
    """In place. An exporter's hint that the caller must take one of these steps goes, or it would be taken twice."""
    # OpenVINO refuses a <meta_data> with sections of other names than the converter's.
    place = ("rt_info",) if model.ir_version > 10 else ("meta_data", "cli_parameters")
    for entry in entries:
        model.extras = _without_hint(_written(model.extras, [*place, FOLDED_SECTION], entry), entry.step)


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


def _without_hint(elements: tuple[Element, ...], step: str, parent: str = "") -> tuple[Element, ...]:
    kept = (each for each in elements if (parent, each.tag) != ("model_info", step))
    return tuple(replace(each, children=_without_hint(each.children, step, each.tag)) for each in kept)
