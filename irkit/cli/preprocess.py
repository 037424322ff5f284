"""`irkit preprocess`."""

from pathlib import Path

import click

from irkit.cli.common import Command, load_model, model_arguments, spellings
from irkit.cli.editing import Editing, editing_options
from irkit.cli.feeding import Feeding
from irkit.surgery.preprocessing import fold, verify_folding
from irkit.verify import tolerances


@click.command("preprocess", cls=Command)
@model_arguments
@click.option(*spellings("reverse_input_channels"), is_flag=True, help="Swap BGR and RGB. This comes first.")
@click.option(*spellings("mean_values"), metavar="[A,B,C]", help="Subtract one value, or one for each channel.")
@click.option(*spellings("scale_values"), metavar="[A,B,C]", help="Then divide by one value, or one for each channel.")
@editing_options()
def command(
    model_path: Path | None,
    model_option: Path | None,
    weights: Path | None,
    reverse_input_channels: bool,
    mean_values: str | None,
    scale_values: str | None,
    editing: Editing,
) -> None:
    """Fold mean, scale and channel order into a model, so that it takes raw pixels.

    \b
    Example:
      irkit preprocess model.xml --reverse_input_channels --mean_values 127.5 --scale_values 127.5 -o raw.xml
    """
    before = load_model(model_path, model_option, weights)
    flags = Feeding(mean_values=mean_values, scale_values=scale_values, reverse_input_channels=reverse_input_channels)
    steps = flags.preprocessing(before, before.inputs)
    rounded = [step.input.name for step in steps if step.input.dtype == "float16"]
    editing.claim_model()
    editing.finish(
        before,
        fold(before, steps),
        lambda saved, given, tolerance: verify_folding(before, saved, steps, given, tolerance=tolerance),
        notes=[f"The input {name!r} is FP16, so its mean and scale are rounded to FP16." for name in rounded],
        tolerance=tolerances.tolerance(before, rounds_weights=bool(rounded)),
    )
