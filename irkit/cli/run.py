"""`irkit run`."""

from pathlib import Path
from typing import Any

import click

from irkit.cli.common import (
    EXIT_BAD_INPUT,
    PATH,
    Command,
    ModelFiles,
    backend_option,
    force_option,
    json_option,
    model_arguments,
    print_json,
    refuse_overwrite,
    threads_option,
)
from irkit.cli.feeding import Feeding, feeding_options


@click.command("run", cls=Command)
@model_arguments
@feeding_options
@click.option("-o", "target", type=PATH, help="Write a .npy, a .npz or a picture; for a folder of inputs, a folder.")
@click.option(
    "--format",
    "suffix",
    type=click.Choice(["png", "jpg", "npy", "npz"], case_sensitive=False),
    help="What to write for each input of a folder. By default png if there is something to draw, else npz.",
)
@force_option
@click.option("--output", "outputs", multiple=True, metavar="NAME,...", help="Layers or tensors to return instead.")
@click.option("--labels", "labels_path", type=PATH, help="The names of the classes: one a line, a .json or a .yaml.")
@click.option("--top", type=click.IntRange(min=1), default=5, show_default=True, help="How many classes to list.")
@click.option("--threshold", type=float, help="The lowest score of a box to show. Default: the file's, or 0.5.")
@click.option(
    "--opacity",
    type=click.FloatRange(0, 1),
    default=0.6,
    show_default=True,
    help="How strongly masks cover the picture.",
)
@click.option("--precision", default="FP32", metavar="FP32|FP16", help="FP16 rounds as a device does. Default: FP32.")
@threads_option
@backend_option
@click.option("--tune", is_flag=True, help="Time the methods for each convolution, and remember the winners.")
@json_option
def command(
    source: ModelFiles,
    feeding: Feeding,
    target: Path | None,
    suffix: str | None,
    force: bool,
    outputs: tuple[str, ...],
    labels_path: Path | None,
    top: int,
    threshold: float | None,
    opacity: float,
    tune: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Run a model on the CPU, and show its classes, boxes, poses or masks.

    An image is prepared as the file's model_info asks, and a flag replaces the recorded value of its name.
    Where neither says anything, the image is stretched to the input and fed as BGR, 0 to 255.
    -i may be a folder. MODEL may be the plan.json that `irkit fit` wrote.

    \b
    Examples:
      irkit run model.xml -i photo.jpg -o result.png --labels classes.txt
      irkit run model.xml -i photos/ -o results/ --reverse_input_channels --mean_values 127.5 --scale_values 127.5
      irkit run model.xml -i data=x.npy --output conv1,conv2 -o inner.npz
    """
    # Imported here, so that --help and completion need neither Pillow nor the runtime.
    from irkit.cli.running import Folder, Runner, choose_style, open_runnable
    from irkit.media.presenter import check_result_path

    runnable = open_runnable(source.path, source.weights, outputs, tune)
    model, info = runnable.model, feeding.model_info(runnable.described)
    style, from_file = choose_style(info, labels_path, threshold, top, opacity)
    folder = Folder.among(feeding, model)
    if suffix and not (folder and target):
        raise click.UsageError("--format is for a folder of inputs with -o. For one input, the name of -o decides.")
    if target and folder:
        check_result_path(target / f"NAME.{suffix or 'npz'}", runnable.output_names)
        folder.check_target(target)
    elif target:
        check_result_path(target, runnable.output_names)
        refuse_overwrite([target], force)
    fed = None if folder else feeding.feed(model, info)
    network = runnable.compile(**options)
    runner = Runner(network, info, style, force, quiet=as_json, scales_itself=runnable.scales_itself)
    notes = [*network.notes, *from_file]
    runner.say(f"Note: {note}" for note in notes)
    document: dict[str, Any] = {"model": str(source.path), "notes": notes}
    failed = 0
    if folder:
        entries = document["results"] = runner.run_folder(folder, feeding, model, target, suffix)
        failed = sum("error" in entry for entry in entries)
        runner.say([f"Ran {len(entries) - failed} of {len(entries)} files."])
    elif fed:
        with fed.blamed():
            document |= runner.run_one(fed, target)
    if as_json:
        print_json(document)
    if failed:
        click.get_current_context().exit(EXIT_BAD_INPUT)
