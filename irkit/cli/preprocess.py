"""`irkit preprocess`."""

import click

from irkit.cli.common import Command, ModelFiles, model_arguments
from irkit.cli.editing import Editing, editing_options
from irkit.cli.feeding import Feeding, preprocessing_options
from irkit.media.preprocessing import STEP_WORDS
from irkit.surgery.intake import plan_intake
from irkit.surgery.preprocessing import as_floats, fold, folding_notes, recorded_to_fold, verify_folding
from irkit.text import listed
from irkit.verify import tolerances


@click.command("preprocess", cls=Command)
@model_arguments
@preprocessing_options
@click.option("--layout", metavar="NHWC|NCHW", help="The layout in which the new model takes its images.")
@click.option("--type", "dtype", metavar="u8|f16|f32", help="The element type in which it takes them.")
@editing_options()
def command(source: ModelFiles, flags: Feeding, layout: str | None, dtype: str | None, editing: Editing) -> None:
    """Fold mean, scale, channel order, layout and type into a model, so that it takes raw pixels.

    With none of these flags, it folds what the file's model_info asks for.

    \b
    Examples:
      irkit preprocess model.xml --reverse_input_channels --mean_values 127.5 --scale_values 127.5 -o raw.xml
      irkit preprocess model.xml --layout NHWC --type u8 -o camera.xml
    """
    before = source.load()
    intakes, info = plan_intake(before, layout, dtype), editing.feeding.model_info(before)
    is_bare = flags == Feeding() and layout is None and dtype is None
    steps = flags.preprocessing(before, as_floats(before), recorded_to_fold(before, info, intakes, is_bare=is_bare))
    notes = [f"Warning: {text}" for text in folding_notes(before, steps, intakes, layout, dtype)]
    if recorded := dict.fromkeys(STEP_WORDS[key] for step in steps for key in step.recorded):
        notes.append(f"Folded in the {listed(recorded)} that the file's model_info asked for.")
    rounded = [step.input.name for step in steps if step.input.dtype == "float16"]
    notes += [f"The input {name!r} is FP16, so its mean and scale are rounded to FP16." for name in rounded]
    after = fold(before, steps, intakes)
    editing.finish(
        before,
        after,
        lambda old, new, given, tolerance: verify_folding(old, new, steps, intakes, given, tolerance=tolerance),
        notes=notes,
        fed=after,
        tolerance=tolerances.tolerance(before, rounds_weights=bool(rounded)),
    )
