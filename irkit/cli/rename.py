"""`irkit rename`."""

import click

from irkit.cli.common import Command, ModelFiles, model_arguments
from irkit.cli.editing import Editing, editing_options
from irkit.ir.model import Model
from irkit.ir.names import Names
from irkit.surgery.renaming import new_names, rename_outputs
from irkit.verify.proof import Arrays, Verification, run_model, verify


@click.command("rename", cls=Command)
@model_arguments
@click.option("--output", "pairs", multiple=True, required=True, metavar="OLD=NEW", help="Repeat it for each output.")
@editing_options()
def command(source: ModelFiles, pairs: tuple[str, ...], editing: Editing) -> None:
    """Give outputs other names.

    \b
    Example:
      irkit rename model.xml --output argmax=labels -o named.xml
    """
    before = source.load()
    names = dict(_split(pair, Names(before)) for pair in pairs)
    after, renamed = rename_outputs(before, names), new_names(before, names)

    def check(before: Model, saved: Model, given: Arrays | None, tolerance: float) -> Verification:
        def under_old_names(feed: Arrays) -> Arrays:
            found = run_model(saved, feed)
            return {tensor.name: found[renamed.get(tensor.name, tensor.name)] for tensor in before.outputs}

        return verify(before, under_old_names, given, tolerance=tolerance)

    editing.finish(before, after, check)


def _split(pair: str, names: Names) -> tuple[str, str]:
    """Either name may hold an equals sign, so the longest known one wins."""
    splits = [(pair[:place], pair[place + 1 :]) for place, letter in enumerate(pair) if letter == "="]
    if not splits:
        raise click.BadParameter(f"{pair!r} is not OLD=NEW.", param_hint="--output")
    return next((split for split in reversed(splits) if names.find(split[0])), splits[0])
