"""`irkit fit`."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import click

from irkit.analysis.facts import takes_raw_pixels
from irkit.analysis.model_info import asked_in_words
from irkit.checker.profiles import find_profile, find_release, resolve_target
from irkit.cli.common import PATH, Command, ModelFiles, model_arguments
from irkit.cli.converting import strip_option
from irkit.cli.editing import Editing, editing_options
from irkit.cli.reports import html_option, write_report
from irkit.cli.shaping import Shaping, shaping_options
from irkit.conversion.stripping import is_quantized
from irkit.errors import FileError, InputError
from irkit.fitting import blobs
from irkit.fitting.deployment import snippet_notes
from irkit.fitting.fitting import fit
from irkit.fitting.plan import Plan, load_plan
from irkit.fitting.storage import plan_document, plan_files
from irkit.ir.graph import has_weights
from irkit.ir.model import Model
from irkit.linter.changes import findings_on_changes
from irkit.linter.weights import OVERFLOW_RULE
from irkit.reporting.plan_view import plan_sheet
from irkit.reporting.sheet import Advice, Sheet, editing_command
from irkit.verify.proof import Arrays, Verification, verify
from irkit.verify.tolerances import ROUNDED, tolerance

_TOOLS = {"make_blob": "uv, which fetches the compiler", "blobconverter": "blobconverter, which uploads the model"}


@click.command("fit", cls=Command)
@model_arguments
@click.option("-d", "--device", required=True, help="MYRIAD, NPU, GPU, CPU, an alias such as NCS2, or a profile.")
@click.option("--release", help="The OpenVINO release. By default the one that made the file, or 2021.4 for an OAK.")
@strip_option
@click.option("--blob", is_flag=True, help="Also compile each Myriad part to a .blob, with uv and no stick.")
@click.option(
    "--blob_python", "--blob-python", type=PATH, help="As --blob, but in this Python, which has openvino==2021.4.2."
)
@click.option("--shaves", type=click.IntRange(1, 16), help=f"The SHAVE cores for --blob; by default {blobs.SHAVES}.")
@shaping_options
@editing_options("The folder for the parts, plan.json and the scripts.")
@html_option
def command(
    source: ModelFiles,
    device: str,
    release: str | None,
    strips: bool,
    blob: bool,
    blob_python: Path | None,
    shaves: int | None,
    shaping: Shaping,
    editing: Editing,
    html: Path | None,
) -> None:
    """Make a model run on a device: convert it, rewrite refused layers, and leave the rest to the host.

    \b
    Examples:
      irkit fit model.xml -d MYRIAD --release 2021.4 -o out/
      irkit fit yolo.xml -d OAK --blob -o oak/
      irkit fit old.xml -d NPU -o npu/
      irkit run out/plan.json -i photo.jpg
    """
    folder = editing.target
    if folder.is_file() or folder.suffix.lower() in (".xml", ".json"):
        raise FileError(f"-o names the folder for the plan, and {folder} is the name of a file.")
    if blob := blob or blob_python is not None:
        release = _blob_release(device, release)
    elif shaves:
        raise InputError("--shaves is for --blob.")
    loaded = source.load()
    shaped = shaping.apply(loaded)
    model, notes = shaped.reshaped, shaped.notes
    is_run = editing.feeding.files and has_weights(model) and not editing.no_verify
    samples = [editing.feeding.feed(model).arrays] if is_run else None
    rtol = None if editing.rtol is None else max(editing.rtol, ROUNDED)  # FP16 cannot meet one meant for FP32
    plan = fit(shaped.folded, device, release, strip_quantization=strips, samples=samples, rtol=rtol)
    paths = plan_files(plan, folder)
    blob_paths = [folder / blobs.blob_file(plan, place) for place in blobs.blob_places(plan)]
    editing.claim([*paths, *(blob_paths if blob else []), *filter(None, [html])])
    if blob and not blob_paths:
        raise InputError("No part of the plan is on the device, so --blob has nothing to compile.")

    def check(given: Arrays | None, allowed: float) -> Verification:
        with tempfile.TemporaryDirectory(prefix="irkit-", ignore_cleanup_errors=True) as trial:
            plan.save(trial)
            session = load_plan(trial).compile(backend="reference").session()
            verification = verify(model, session, given, tolerance=allowed, is_session=True)
            del session  # Windows keeps a folder whose files are mapped
            return verification

    def write() -> list[Path]:
        plan.save(folder)
        if not blob:
            return paths
        advice.extend(map(Advice, blobs.make_blobs(folder, blob_python, shaves or blobs.SHAVES)))
        return [*paths, *blob_paths]

    def show(sheet: Sheet) -> Path:
        from irkit.reporting.plan_page import plan_page  # Jinja2 is slow to import

        assert html is not None
        write_report(html, plan_page(shaped.folded, plan, sheet))
        return html

    if not is_run and resolve_target(device, release, model).profile.computes_in_fp16:
        notes.append("The plan was not checked in FP16, in which the device computes. A real input with -i does that.")
    if not has_weights(model):
        notes.append("Copy the original .bin, unchanged, beside each part, under the part's name.")
    allowed = tolerance(model, rounds_weights=not plan.exact, strips=strips and is_quantized(model))
    verification = editing.verification(model, check, tolerance=allowed)
    advice = [Advice(note) for note in (*notes, *snippet_notes(plan))]
    if verification.ok:
        advice += [] if blob else _blob_advice(plan, folder)
        advice += _pixel_advice(plan, loaded)
        stale = [path for path in blob_paths if path.exists() and not blob]
        advice += [Advice(f"{path} is from an earlier plan. Make it again.") for path in stale]
    # The plan's own notes name the constants that overflow on the device. The host has FP32.
    findings = findings_on_changes(loaded, [part.model for part in plan.parts])
    findings = [each for each in findings if each.rule != OVERFLOW_RULE]
    sheet = replace(plan_sheet(plan, shaped.folded), notes=advice)
    editing.conclude(verification, write, sheet, {"plan": plan_document(plan)}, findings, show if html else None)


def _blob_release(device: str, release: str | None) -> str:
    profile = find_profile(device)
    if not profile.compiles_to_blob:
        raise InputError(f"--blob is for a Myriad, and {profile.title} takes no .blob.")
    release = find_release(profile, release or blobs.SCRIPT_RELEASE)
    if release != blobs.SCRIPT_RELEASE:
        raise InputError(
            f"--blob uses the compiler of {blobs.SCRIPT_RELEASE}, the last that comes as a wheel. Leave out --release, "
            f"or leave out --blob to get the commands for {release}."
        )
    return release


def _blob_advice(plan: Plan, folder: Path) -> Iterator[Advice]:
    for place in blobs.blob_places(plan):
        for number, (tool, command) in enumerate(blobs.blob_commands(plan, place, folder).items()):
            opening = "Or" if number else f"To make a .blob of part {place + 1}"
            yield Advice(f"{opening} with {_TOOLS.get(tool, tool)}:", command)


def _pixel_advice(plan: Plan, model: Model) -> Iterator[Advice]:
    if not any(blobs.takes_bytes(plan, place) for place in blobs.blob_places(plan)):
        return
    opening = "The blob takes U8 pixels, 0 to 255."
    if asked := asked_in_words(model):
        text = f"Warning: {opening} It lacks the {asked} that model_info asks for. Type this, and fit raw.xml:"
        yield Advice(text, editing_command("preprocess", model, [], "raw.xml"))
    elif not takes_raw_pixels(model):
        yield Advice(f"{opening} If the model expects them scaled, run `irkit preprocess` first.")
