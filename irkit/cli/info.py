"""`irkit info`."""

import textwrap
from collections.abc import Iterator
from typing import Any

import click

from irkit.analysis.cost import flops_text
from irkit.analysis.summary import summary
from irkit.cli.common import Command, ModelFiles, json_option, model_arguments, print_json
from irkit.ir.bounds import Dimension, bounds_text
from irkit.text import printable, shape_text

_APPLIED_BY = {
    "graph": "already in the model: do not apply it again",
    "caller": "not in the model: apply it to the input",
    "nobody": "recorded, but the CPU engine never applies it",
}


@click.command("info", cls=Command)
@model_arguments
@json_option
def command(source: ModelFiles, as_json: bool) -> None:
    """Summarise a model: version, inputs, outputs, layers, cost and preprocessing. Only the .xml is needed.

    \b
    Example:
      irkit info model.xml
    """
    model = source.load()
    facts = summary(model)
    if as_json:
        return print_json(facts)
    for heading, lines in _sections(facts, flops_text(model)):
        for number, line in enumerate(lines):
            click.echo(click.style(f"{'' if number else heading:15}", bold=True) + printable(line))


def _shape(tensor: dict[str, Any]) -> str:
    if "bounds" in tensor:
        return bounds_text(Dimension(*each) for each in tensor["bounds"])
    return shape_text(tensor["shape"])


def _sections(facts: dict[str, Any], flops: str) -> Iterator[tuple[str, list[str]]]:
    yield "Name", [facts["name"] or "none"]
    yield "IR version", [str(facts["ir_version"])]
    yield "Producer", [facts["producer"] or "not recorded"]
    yield (
        "Precision",
        [", with ".join(filter(None, [facts["compression"] or facts["precision"], facts["quantisation"]]))],
    )
    for side in ("inputs", "outputs"):
        yield side.title(), [f"{each['name']}  {_shape(each)}  {each['dtype']}" for each in facts[side]]
    counts = ", ".join(f"{type}\N{NO-BREAK SPACE}{count:,}" for type, count in facts["layer_counts"].items())
    lines = textwrap.wrap(f"{facts['layers']:,}: {counts}", 84)
    yield "Layers", [line.replace("\N{NO-BREAK SPACE}", " ") for line in lines]
    yield "Parameters", [f"{facts['parameters']:,}, in a .bin of {facts['weights_bytes']:,} bytes"]
    yield "FLOPs", [f"{flops} (for one run; a multiply-add counts 2)"]
    steps = [f"{each['name']} = {each['value']} ({_APPLIED_BY[each['applied_by']]})" for each in facts["preprocessing"]]
    yield "Preprocessing", steps or ["none recorded"]
