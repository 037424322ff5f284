"""`irkit compare`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from irkit.cli.common import EXIT_FINDINGS, PATH, Command, ModelFiles, backend_option, model_arguments, threads_option
from irkit.cli.feeding import Feeding, feeding_options
from irkit.cli.reports import Reports, report_options
from irkit.ir.model import Model
from irkit.loading import load
from irkit.media.tensor_files import holds_tensors
from irkit.reporting.sheet import Advice


@click.command("compare", cls=Command)
@model_arguments
@click.argument("other", type=PATH, required=False)
@click.option("--against", type=PATH, help="Another model, or a .npz of tensors by name, in place of OTHER.")
@click.option("--precision", metavar="FP32|FP16", help="How MODEL runs. By default FP16 alone, and FP32 with OTHER.")
@feeding_options
@click.option("--rtol", type=float, help="As a share of the size of the values. 0.03; 0.001 for two FP32 runs.")
@click.option("--atol", type=float, default=0.0, help="An absolute difference to allow on top of that.")
@click.option("--all", "every_layer", is_flag=True, help="List every layer, not only those that add the most error.")
@threads_option
@backend_option
@report_options(csv="Also write every layer's errors as CSV.")
def command(
    source: ModelFiles,
    other: Path | None,
    against: Path | None,
    feeding: Feeding,
    every_layer: bool,
    reports: Reports,
    **options: Any,
) -> None:
    """Find the layer at which the numbers go wrong.

    Alone, MODEL in FP16 is set against itself in FP32. OTHER is another model, or a .npz of tensors that a device gave
    for the same input. The exit status is 1 if the outputs differ beyond the tolerance.

    \b
    Examples:
      irkit compare model.xml --precision fp16 -i photo.jpg --html report.html
      irkit compare model.xml converted.xml -i x.npy
      irkit compare model.xml --against device.npz -i x.npy
    """
    # Imported here, so that --help and completion do not need the runtime.
    from irkit.diagnosis.compare.comparing import compare
    from irkit.reporting.comparison_view import comparison_page, comparison_sheet, comparison_text, layer_table

    if source.option and source.argument and not other:
        source, other = replace(source, argument=None), source.argument
    if other and against:
        raise click.UsageError("Name one thing to compare with, as OTHER or with --against.")
    model = source.load()
    reports.claim()
    fed = feeding.feed(model)
    with fed.blamed():
        found = compare(model, fed.arrays, against=other or against, **options)
    sheet = comparison_sheet(found, model, feeding.words)
    notes = [*(f"Input {note}" for note in fed.notes), *fed.model_info_lines]
    if fed.images and not found.ok:
        notes += _other_preparation(feeding, model, other or against)
    sheet = replace(sheet, notes=[*sheet.notes, *map(Advice, notes)])
    reports.give(
        found.to_dict,
        lambda: comparison_text(found, sheet, every_layer=every_layer),
        csv=lambda: "".join(layer_table(found).csv_lines()),
        html=lambda: comparison_page(model, found, sheet),
    )
    if not found.ok:
        click.get_current_context().exit(EXIT_FINDINGS)


def _other_preparation(feeding: Feeding, model: Model, other: Path | None) -> list[str]:
    """As when one of the two has the steps folded in."""
    if other is None or holds_tensors(other):
        return []
    if feeding.model_info(model).readable_steps() == feeding.model_info(load(other)).readable_steps():
        return []
    return [f"Both got the image as the first model asks for it, but {other} asks for other preprocessing."]
