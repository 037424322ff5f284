"""`irkit cut`."""

import click

from irkit.cli.common import Command, ModelFiles, model_arguments
from irkit.cli.editing import Editing, editing_options
from irkit.cli.per_input import split_fixed_values
from irkit.rewrite.branches import fold_branches
from irkit.surgery.cutting import CutNames, cut, cut_notes
from irkit.surgery.freezing import with_values
from irkit.verify.proof import verify_cut


@click.command("cut", cls=Command)
@model_arguments
@click.option("--output", "outputs", multiple=True, metavar="NAMES", help="The layers or tensors to end at.")
@click.option("--input", "inputs", multiple=True, metavar="NAMES", help="The layers or tensors to start at.")
@editing_options()
def command(source: ModelFiles, outputs: tuple[str, ...], inputs: tuple[str, ...], editing: Editing) -> None:
    """Cut a model to new outputs, new inputs, or both.

    Names are as in Model Optimizer: `--output conv` ends after that layer, and `--input conv` starts before it.
    `conv:1` is an output port and `1:conv` an input port. Separate several names with commas.
    `--input "rate->16"` fixes an input to a value.

    \b
    Examples:
      irkit cut model.xml --output scores -o head.xml
      irkit cut model.xml --input scores:0 -o tail.xml
    """
    if not outputs and not inputs:
        raise click.UsageError("Name where to cut, with --output, --input or both.")
    loaded = source.load()
    parsed = [split_fixed_values(text, loaded) for text in inputs]
    values = {name: value for _, each in parsed for name, value in each.items()}
    before = with_values(loaded, values) if values else loaded
    names = CutNames(before)
    ends = [name for text in outputs for name in names.split(text)]
    starts = [name for text, fixed in parsed if text or not fixed for name in names.split(text)]
    after = cut(before, ends, starts) if ends or starts else before
    notes = cut_notes(before, after, ends, starts)
    editing.finish(before, fold_branches(after) if values else after, verify_cut, notes=notes, loaded=loaded)
