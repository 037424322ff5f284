"""`irkit reshape`."""

from dataclasses import asdict

import click

from irkit.cli.common import Command, ModelFiles, model_arguments
from irkit.cli.editing import Editing, editing_options
from irkit.cli.shaping import Shaping, shaping_options
from irkit.surgery.batching import verify_reshape
from irkit.verify import tolerances


@click.command("reshape", cls=Command)
@model_arguments
@shaping_options
@click.option("-b", "--batch", type=click.IntRange(min=1), help="A new first axis for every input.")
@editing_options()
def command(source: ModelFiles, shaping: Shaping, batch: int | None, editing: Editing) -> None:
    """Give a model another batch or input size, or fix an input to a value.

    Layers that hold the old size are repaired, and each repair is listed.

    \b
    Examples:
      irkit reshape model.xml --input_shape [1,3,256,512] -o small.xml
      irkit reshape model.xml --batch 4 -o four.xml
      irkit reshape model.xml --input_shape [1,3,32,16..96] -o bounded.xml
      irkit reshape model.xml --input "rate->16000" --input_shape [1,512] -o fixed.xml
    """
    if (shaping.input_shape and batch) or not (shaping.input_shape or batch or shaping.inputs):
        raise click.UsageError('Give either --input_shape or --batch, or fix an input with --input "NAME->VALUE".')
    loaded = source.load()
    shaped = shaping.apply(loaded, batch)
    editing.finish(
        shaped.fixed,
        shaped.folded,
        verify_reshape,
        notes=shaped.notes,
        details={"repairs": [asdict(repair) for repair in shaped.repairs]},
        tolerance=tolerances.tolerance(loaded, rounds_weights=False),
        fed=shaped.folded,
        loaded=loaded,
    )
