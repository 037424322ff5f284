"""`irkit drop`."""

from dataclasses import replace

import click

from irkit.cli.common import Command, ModelFiles, model_arguments
from irkit.cli.editing import Editing, editing_options
from irkit.ir.names import Names
from irkit.surgery.dropping import drop_layers, verify_drop


@click.command("drop", cls=Command)
@model_arguments
@click.argument("patterns", metavar="[LAYERS]...", nargs=-1)
@click.option("--layer", "--layers", "layers", multiple=True, metavar="NAMES", help="The same as LAYERS.")
@click.option("--type", "types", multiple=True, metavar="TYPES", help="Drop every layer of these types.")
@editing_options()
def command(
    source: ModelFiles, patterns: tuple[str, ...], layers: tuple[str, ...], types: tuple[str, ...], editing: Editing
) -> None:
    """Remove layers, given by name, glob or type.

    The neighbours of a dropped layer are joined where their shapes agree. A dropped tail exposes what fed it.

    \b
    Examples:
      irkit drop model.xml argmax -o scores.xml
      irkit drop model.xml "dropout*" --type SoftMax -o logits.xml
    """
    if source.option and source.argument:  # with -m, every positional word is a layer
        patterns, source = (source.argument.as_posix(), *patterns), replace(source, argument=None)
    before = source.load()
    names = Names(before)
    kinds = [word.strip() for text in types for word in text.split(",")]
    dropped = drop_layers(before, [name for text in patterns + layers for name in names.split(text)], kinds)
    editing.finish(
        before,
        dropped.model,
        lambda old, new, given, tolerance: verify_drop(old, new, dropped.changed_outputs, given, tolerance=tolerance),
        notes=[f"Dropped: {', '.join(dropped.layers)}", *dropped.notes],
        details={"dropped": dropped.layers},
    )
