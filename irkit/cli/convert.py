"""`irkit convert`."""

from functools import partial
from pathlib import Path

import click

from irkit.cli.common import Command, ModelFiles, model_arguments, spellings
from irkit.cli.converting import strip_option
from irkit.cli.editing import Editing, editing_options
from irkit.cli.shaping import Shaping, shaping_options
from irkit.conversion.converting import Conversion, conversion
from irkit.conversion.stateless import verify_stateless
from irkit.ir.model import Model
from irkit.ir.writer import saved_paths
from irkit.linter.changes import findings_on_changes
from irkit.reporting.sheet import said
from irkit.verify.proof import verify
from irkit.verify.tolerances import tolerance


@click.command("convert", cls=Command)
@model_arguments
@click.option(*spellings("ir_version"), "ir_version", type=int, help="10 or 11; for a legacy file also 3 to 7.")
@click.option("--release", help="The OpenVINO release that must read the result, such as 2021.4.")
@click.option(
    "--precision", *spellings("data_type"), "precision", metavar="FP16|FP32", help="The precision of the weights."
)
@strip_option
@click.option("--stateless", is_flag=True, help="Turn state into inputs and outputs. An ONNX export always does.")
@shaping_options
@editing_options("The .xml or .onnx to write.")
def command(
    source: ModelFiles,
    ir_version: int | None,
    release: str | None,
    precision: str | None,
    strips: bool,
    stateless: bool,
    shaping: Shaping,
    editing: Editing,
) -> None:
    """Convert a model to another IR version, an older release, another precision, or ONNX.

    With no option, a legacy file becomes IR v11.

    \b
    Examples:
      irkit convert old.xml -o new.xml
      irkit convert model.xml --release 2021.4 -o older.xml
      irkit convert model.xml --precision FP16 -o half.xml
      irkit convert decoder.xml --stateless -o plain.xml
      irkit convert model.xml -o model.onnx
    """
    to_onnx = editing.target.suffix.lower() == ".onnx"
    if to_onnx and (ir_version or release):
        raise click.UsageError("--ir_version and --release are for IR, and -o names an ONNX file.")
    loaded = source.load()
    shaped = shaping.apply(loaded)
    before, notes = shaped.reshaped, shaped.notes
    if to_onnx:
        ir_version = 11 if strips else None
    elif ir_version is None and release is None and precision is None and not (strips or stateless):
        ir_version = 11
    editing.claim([editing.target] if to_onnx else saved_paths(editing.target))
    done = conversion(shaped.folded, ir_version, release, precision, strips, stateless=stateless or to_onnx)
    notes += [f"Precision: {precision.upper()}", *done.notes] if precision else done.notes
    allowed = tolerance(before, rounds_weights=done.rounds_weights, strips=done.strips_quantization)
    if to_onnx:
        return _export(loaded, before, done, editing, notes, allowed)
    change = "as before" if done.model.ir_version == before.ir_version else f"-> {done.model.ir_version}"
    editing.finish(
        before,
        done.model,
        verify_stateless if stateless else verify,
        tolerance=allowed,
        notes=[f"IR version: {before.ir_version} {change}", *notes],
        details={"ir_version": done.model.ir_version, "exact": done.exact},
        loaded=loaded,
    )


def _export(loaded: Model, before: Model, done: Conversion, editing: Editing, notes: list[str], allowed: float) -> None:
    from irkit.onnx.checking import verify_onnx
    from irkit.onnx.export import to_onnx

    proto = to_onnx(done.model)
    from irkit.onnx.saving import onnx_paths, save_onnx  # only now is onnx known to be installed

    editing.claim(paths := onnx_paths(proto, editing.target))

    def write() -> list[Path]:
        save_onnx(proto, editing.target)
        return paths

    verification = editing.verification(before, partial(verify_onnx, before, proto), tolerance=allowed)
    findings = findings_on_changes(loaded, None)
    editing.conclude(verification, write, said(notes), {"notes": notes, "exact": done.exact}, findings)
