"""`irkit reshape`."""

from dataclasses import asdict

import click

from irkit.cli.common import Command, ModelFiles, model_arguments, spellings
from irkit.cli.editing import Editing, editing_options
from irkit.cli.per_input import parse_shapes
from irkit.surgery.batching import verify_reshape
from irkit.surgery.reshaping import Repair, reshape, with_batch
from irkit.verify import tolerances


@click.command("reshape", cls=Command)
@model_arguments
@click.option(*spellings("input_shape"), metavar="[N,C,H,W]", help="The new shape; NAME[...],OTHER[...] for several.")
@click.option("--input", "input_name", metavar="NAME", help="The input that --input_shape is for.")
@click.option("-b", "--batch", type=click.IntRange(min=1), help="A new first axis for every input.")
@editing_options()
def command(
    source: ModelFiles, input_shape: str | None, input_name: str | None, batch: int | None, editing: Editing
) -> None:
    """Give a model another batch or input size.

    Layers that hold the old size are repaired, and each repair is listed.

    \b
    Examples:
      irkit reshape model.xml --input_shape [1,3,256,512] -o small.xml
      irkit reshape model.xml --batch 4 -o four.xml
    """
    if (input_shape is None) == (batch is None):
        raise click.UsageError("Give either --input_shape or --batch.")
    before = source.load()
    shapes = with_batch(before, batch) if batch else parse_shapes(f"{input_name or ''}{input_shape}", before)
    repairs: list[Repair] = []
    after = reshape(before, shapes, on_repair=repairs.append)
    editing.finish(
        before,
        after,
        verify_reshape,
        notes=[f"Repaired {repair}" for repair in repairs],
        details={"repairs": [asdict(repair) for repair in repairs]},
        tolerance=tolerances.tolerance(before, rounds_weights=False),
        fed=after,
    )
