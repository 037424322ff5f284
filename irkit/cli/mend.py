"""`irkit mend`."""

from dataclasses import replace

import click

from irkit.checker.profiles import resolve_target
from irkit.cli.common import Command, ModelFiles, model_arguments
from irkit.cli.editing import Editing, editing_options
from irkit.cli.feeding import Feeding, sample_options
from irkit.ir.model import Model
from irkit.ir.writer import saved_paths
from irkit.verify.proof import Arrays, Verification, verify
from irkit.verify.tolerances import Tolerance


@click.command("mend", cls=Command)
@model_arguments
@click.option("-d", "--device", help="MYRIAD, GPU, NPU or an alias: says what becomes of layers that need FP32.")
@sample_options
@editing_options()
def command(source: ModelFiles, device: str | None, flags: Feeding, editing: Editing) -> None:
    """Make a model that overflows or vanishes in FP16 right in FP16.

    Ranges are measured on -i, which may be a folder of samples. Powers of two then move through the graph, which
    changes nothing in FP32. What no scale cures is marked to stay in FP32. --rtol is what FP16 may differ by.

    \b
    Examples:
      irkit mend model.xml -i photos/ --scale_values 255 -o safe.xml
      irkit mend model.xml -i inputs.npz -d MYRIAD -o safe.xml
    """
    # Imported here, so that --help and completion do not need the runtime.
    from irkit.mending.mending import mend_on

    model = source.load()
    target = None if device is None else resolve_target(device, None, model)
    editing.claim(saved_paths(editing.target))
    data = editing.feeding
    feeding = replace(flags, files=data.files, seed=data.seed, no_model_info=data.no_model_info)
    fed = [each.feed(model) for each in _one_for_each_sample(feeding, model)]
    samples = [each.arrays for each in fed]
    tolerance = None if editing.rtol is None else Tolerance(editing.rtol)
    mended = mend_on(model, samples, tolerance)

    def check(before: Model, after: Model, _: Arrays | None, tolerance: float) -> Verification:
        found = [verify(before, after, sample, tolerance=tolerance) for sample in samples]
        return max(found, key=lambda each: (not each.ok, max((one.error for one in each.differences), default=0)))

    notes = [*fed[0].model_info_lines, *mended.notes(target)]
    if not feeding.files:
        notes.append("The ranges are those of random values, which seldom overflow. Give real input with -i.")
    details = {
        "samples": len(samples),
        "rescaled_layers": mended.rescaled_layers,
        "kept_in_fp32": mended.kept_in_fp32,
        "fp16_error": mended.difference.error,
    }
    replace(editing, rtol=None, feeding=Feeding()).finish(model, mended.model, check, notes=notes, details=details)


def _one_for_each_sample(feeding: Feeding, model: Model) -> list[Feeding]:
    """The files of a folder are samples. So is each -i, if there are more of them than the model has inputs."""
    from irkit.cli.running import Folder

    if folder := Folder.among(feeding, model):
        return [folder.feeding(feeding, file) for file in folder.files()]
    if len(feeding.files) > len(model.inputs):
        return [replace(feeding, files=(file,)) for file in feeding.files]
    return [feeding]
