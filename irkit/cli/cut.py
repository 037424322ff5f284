"""`irkit cut`."""

import click

from irkit.cli.common import Command, ModelFiles, model_arguments
from irkit.cli.editing import Editing, editing_options
from irkit.surgery.cutting import CutNames, cut, cut_notes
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

    \b
    Examples:
      irkit cut model.xml --output scores -o head.xml
      irkit cut model.xml --input scores:0 -o tail.xml
    """
    if not outputs and not inputs:
        raise click.UsageError("Name where to cut, with --output, --input or both.")
    before = source.load()
    names = CutNames(before)
    ends, starts = ([name for text in texts for name in names.split(text)] for texts in (outputs, inputs))
    after = cut(before, ends, starts)
    editing.finish(before, after, verify_cut, notes=cut_notes(before, after, ends, starts))
