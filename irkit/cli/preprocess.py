"""`irkit preprocess`."""

import click

from irkit.cli.common import Command, ModelFiles, model_arguments
from irkit.cli.editing import Editing, editing_options
from irkit.cli.feeding import Feeding, preprocessing_options
from irkit.surgery.preprocessing import fold, verify_folding
from irkit.verify import tolerances


@click.command("preprocess", cls=Command)
@model_arguments
@preprocessing_options
@editing_options()
def command(source: ModelFiles, flags: Feeding, editing: Editing) -> None:
    """Fold mean, scale and channel order into a model, so that it takes raw pixels.

    \b
    Example:
      irkit preprocess model.xml --reverse_input_channels --mean_values 127.5 --scale_values 127.5 -o raw.xml
    """
    before = source.load()
    steps = flags.preprocessing(before, before.inputs)
    rounded = [step.input.name for step in steps if step.input.dtype == "float16"]
    editing.finish(
        before,
        fold(before, steps),
        lambda old, new, given, tolerance: verify_folding(old, new, steps, given, tolerance=tolerance),
        notes=[f"The input {name!r} is FP16, so its mean and scale are rounded to FP16." for name in rounded],
        tolerance=tolerances.tolerance(before, rounds_weights=bool(rounded)),
    )
