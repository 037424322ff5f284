"""`irkit fit`."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import click

from irkit.analysis.facts import takes_raw_pixels
from irkit.checker.profiles import resolve_target
from irkit.cli.common import Command, ModelFiles, model_arguments
from irkit.cli.converting import strip_option
from irkit.cli.editing import Editing, editing_options
from irkit.cli.reports import html_option, write_report
from irkit.cli.shaping import Shaping, shaping_options
from irkit.conversion.stripping import is_quantized
from irkit.errors import FileError
from irkit.fitting.deployment import blob_commands, takes_bytes
from irkit.fitting.fitting import fit
from irkit.fitting.plan import Plan, load_plan
from irkit.fitting.storage import plan_document, plan_files
from irkit.ir.graph import has_weights
from irkit.linter.changes import findings_on_changes
from irkit.verify.proof import Arrays, Verification, verify
from irkit.verify.tolerances import ROUNDED, tolerance


@click.command("fit", cls=Command)
@model_arguments
@click.option("-d", "--device", required=True, help="MYRIAD, NPU, GPU, CPU, an alias such as NCS2, or a profile.")
@click.option("--release", help="The OpenVINO release, such as 2021.4. By default, the one that made the file.")
@strip_option
@shaping_options
@editing_options("The folder for the parts, plan.json and snippet.py.")
@html_option
def command(
    source: ModelFiles,
    device: str,
    release: str | None,
    strips: bool,
    shaping: Shaping,
    editing: Editing,
    html: Path | None,
) -> None:
    """Make a model run on a device: convert it, rewrite refused layers, and leave the rest to the host.

    \b
    Examples:
      irkit fit model.xml -d MYRIAD --release 2021.4 -o out/
      irkit fit old.xml -d NPU -o npu/
      irkit run out/plan.json -i photo.jpg
    """
    folder = editing.target
    if folder.is_file() or folder.suffix.lower() in (".xml", ".json"):
        raise FileError(f"-o names the folder for the plan, and {folder} is the name of a file.")
    loaded = source.load()
    shaped = shaping.apply(loaded)
    model, notes = shaped.reshaped, shaped.notes
    is_run = editing.feeding.files and has_weights(model) and not editing.no_verify
    samples = [editing.feeding.feed(model).arrays] if is_run else None
    rtol = None if editing.rtol is None else max(editing.rtol, ROUNDED)  # FP16 cannot meet one meant for FP32
    plan = fit(shaped.folded, device, release, strip_quantization=strips, samples=samples, rtol=rtol)
    paths = [*plan_files(plan, folder), *filter(None, [html])]
    editing.claim(paths)

    def check(given: Arrays | None, allowed: float) -> Verification:
        with tempfile.TemporaryDirectory(prefix="irkit-", ignore_cleanup_errors=True) as trial:
            plan.save(trial)
            session = load_plan(trial).compile(backend="reference").session()
            return verify(model, session, given, tolerance=allowed, is_session=True)

    def write() -> list[Path]:
        plan.save(folder)
        if html:
            from irkit.reporting.plan_page import plan_page  # Jinja2 is slow to import

            write_report(html, plan_page(shaped.folded, plan))
        return paths

    if not is_run and resolve_target(device, release, model).profile.computes_in_fp16:
        notes.append("The device computes in FP16, which was not checked. Give a real input with -i.")
    if not has_weights(model):
        notes.append("Copy the original .bin, unchanged, beside each part, under the part's name.")
    allowed = tolerance(model, rounds_weights=not plan.exact, strips=strips and is_quantized(model))
    verification = editing.verification(model, check, tolerance=allowed)
    lines = [*str(plan).splitlines(), *notes, *(_command_lines(plan, folder) if verification.ok else ())]
    findings = findings_on_changes(loaded, [part.model for part in plan.parts])
    editing.conclude(verification, write, lines, {"plan": plan_document(plan)}, findings)


def _command_lines(plan: Plan, folder: Path) -> Iterator[str]:
    for place in range(len(plan.parts)):
        if commands := blob_commands(plan, place, folder):
            yield f"To make a .blob of part {place + 1}{', either of' if len(commands) > 1 else ''}:"
            yield from (f"  {each}" for each in commands.values())
            if takes_bytes(plan, place) and not takes_raw_pixels(plan.parts[place].model):
                yield "  U8 feeds pixels as 0 to 255. If the model expects them scaled, run `irkit preprocess` first."
