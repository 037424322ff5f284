"""From a plan's parts to .blob files: `make_blob.py`, the vendor's tools, and a pipeline for an OAK."""

import json
import math
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np

from irkit.errors import InputError, UnsupportedError
from irkit.fitting.blob_names import TENSOR_NAMES_FROM, is_image, spelled_for_tools
from irkit.fitting.parts import Part, PlanContents, part_file, wanted_names
from irkit.fitting.scripts import script
from irkit.ir.model import Model, Tensor
from irkit.media.layout import image_layout
from irkit.text import on_windows, shell_command

SCRIPT_FILE, OAK_FILE, CONFIG_FILE = "make_blob.py", "snippet_oak.py", "compile_tool.conf"
SCRIPT_RELEASE = "2021.4"
"""The last release whose wheel holds the Myriad compiler."""
SHAVES = 6  # as DepthAI suggests
_FIRST_COMPILE_TOOL, _FIRST_BLOBCONVERTER = "2019R3", "2020.4"
_LAST_BLOBCONVERTER, _LAST_BLOB_OPSET = "2022.1", 8
_BOOTS_A_STICK_FROM = "2022"


def blob_places(plan: PlanContents) -> list[int]:
    return [place for place, part in enumerate(plan.parts) if part.compiles_to_blob]


def blob_file(plan: PlanContents, place: int) -> str:
    return Path(part_file(plan, place)).with_suffix(".blob").name


def blob_sources(plan: PlanContents) -> dict[str, str]:
    """By name, the text files that the routes to a .blob need."""
    if not (places := blob_places(plan)):
        return {}
    parts = [(part_file(plan, place), *_script_entry(plan, plan.parts[place].model)) for place in places]
    rows = "".join(f"    {each!a},\n" for each in parts)
    sources = {SCRIPT_FILE: script(SCRIPT_FILE, parts=f"[\n{rows}]", shaves=SHAVES)}
    if plan.release >= _FIRST_BLOBCONVERTER:
        sources[OAK_FILE] = _oak_pipeline(plan, places[0])
    if plan.release >= _BOOTS_A_STICK_FROM:
        sources[CONFIG_FILE] = "MYRIAD_ENABLE_MX_BOOT NO\n"
    return sources


def _script_entry(plan: PlanContents, model: Model) -> tuple[dict[str, str], ...]:
    """The script gives back the user's spelling to a layer that has another for the sake of `-iop`."""
    renamed = {
        layer.name: each.name
        for each in (*model.inputs, *model.outputs)
        if (layer := model.layer(each.ref.layer)).name != each.name
        and layer.name == spelled_for_tools(each.name, plan.release)
    }

    def named(types: list[tuple[Tensor, str]]) -> dict[str, str]:
        return {renamed.get(name := model.engine_name(each.ref), name): kind for each, kind in types}

    return named(_input_types(plan, model)), named(_output_types(model)), renamed


def _oak_pipeline(plan: PlanContents, place: int) -> str:
    model = plan.parts[place].model
    inputs, preview, is_interleaved = _input_types(plan, model), None, False
    if [kind for _, kind in inputs] == ["U8"] and (layout := image_layout(shape := inputs[0][0].shape)):
        is_one_colour_image = math.prod(shape) == 3 * shape[layout.width] * shape[layout.height]
        if is_one_colour_image and shape[layout.channels] == 3:
            preview, is_interleaved = (shape[layout.width], shape[layout.height]), layout.channels_last
    return script(
        OAK_FILE,
        blob=blob_file(plan, place),
        outputs=ascii({each.name: (kind, each.shape) for each, kind in _output_types(model)}),
        preview=preview,
        interleaved=is_interleaved,
    )


def blob_commands(plan: PlanContents, place: int, folder: Path) -> dict[str, str]:
    """By tool: the command that compiles the part, which lies in `folder`. Empty if its device takes no .blob."""
    part = plan.parts[place]
    if not part.compiles_to_blob:
        return {}
    xml, blob = folder / part_file(plan, place), folder / blob_file(plan, place)
    options = _precision_options(plan, part.model)
    if plan.release < _FIRST_COMPILE_TOOL:
        return {"myriad_compile": shell_command(["myriad_compile", "-m", xml, *options, "-o", blob])}
    commands = {}
    if plan.release == SCRIPT_RELEASE:  # a blob loads only in the release that compiled it
        commands["make_blob"] = shell_command(["uv", "run", folder / SCRIPT_FILE])
    words = ["-m", xml, "-d", part.engine_device, *options, *_without_a_stick(plan.release, folder), "-o", blob]
    commands["compile_tool"] = shell_command(["compile_tool", *words])
    if plan.release >= _FIRST_BLOBCONVERTER and _suits_blobconverter(part):
        # Its command line garbles --compile-params, so its Python function is called.
        arguments = {
            "xml": str(xml),
            "bin": str(xml.with_suffix(".bin")),
            "version": min(plan.release, _LAST_BLOBCONVERTER),
            "shaves": SHAVES,
            "compile_params": options,
            "output_dir": str(folder),
        }
        listed = ", ".join(f"{name}={_literal(value)}" for name, value in arguments.items())
        # With its cache, it would return the blob of an earlier plan in the same folder.
        code = f"import blobconverter; print(blobconverter.from_openvino({listed}, use_cache=False))"
        commands["blobconverter"] = shell_command(["python", "-c", code])
    return commands


def _literal(value: object) -> str:
    """As Python, in the quotes that the shell does not use."""
    text = json.dumps(value)
    return text.replace("'", "\\x27").replace('"', "'") if on_windows() else text


def _suits_blobconverter(part: Part) -> bool:
    return max(each.opset or 0 for each in part.model.layers) <= _LAST_BLOB_OPSET


def _without_a_stick(release: str, folder: Path) -> list[str | Path]:
    if release >= _BOOTS_A_STICK_FROM:
        return ["-c", folder / CONFIG_FILE]
    return ["-VPU_MYRIAD_PLATFORM", "VPU_MYRIAD_2480"] if release.startswith("2020") else []


def takes_bytes(plan: PlanContents, place: int) -> bool:
    """Whether the part's .blob takes as U8 an image that the model declares as floats."""
    return any(kind != _precision(each) for each, kind in _input_types(plan, plan.parts[place].model))


def _input_types(plan: PlanContents, model: Model) -> list[tuple[Tensor, str]]:
    """U8 for the model's own images. Values between parts are FP16, and indices I32."""
    own = {edge.names[0] for edge in plan._inputs}
    return [
        (each, "U8" if link in own and is_image(each) else _precision(each))
        for link, each in zip(wanted_names(model), model.inputs, strict=True)
    ]


def _output_types(model: Model) -> list[tuple[Tensor, str]]:
    return [(each, _precision(each)) for each in model.outputs]


def _precision(tensor: Tensor) -> str:
    return "U8" if tensor.dtype == np.uint8 else "I32" if tensor.dtype.kind in "iu" else "FP16"


def _precision_options(plan: PlanContents, model: Model) -> list[str]:
    """`-ip` is chosen so that `-iop` can spell the rest. A name that it still cannot spell keeps the default."""

    def named(types: list[tuple[Tensor, str]], default: str) -> dict[str, str]:
        by_tensor = plan.release >= TENSOR_NAMES_FROM
        return {
            each.name if by_tensor else model.engine_name(each.ref): kind for each, kind in types if kind != default
        }

    def is_spelled(name: str) -> bool:
        return name == spelled_for_tools(name, plan.release)

    inputs = _input_types(plan, model)
    choices = ["U8"] if {kind for _, kind in inputs} == {"U8"} else ["FP16", *(kind for _, kind in inputs)]
    common = next((each for each in choices if all(map(is_spelled, named(inputs, each)))), "FP16")
    others = named(inputs, common) | named(_output_types(model), "FP16")
    listed = ",".join(f"{name}:{kind}" for name, kind in others.items() if is_spelled(name))
    return ["-ip", common, *(["-iop", listed] if listed else [])]


def make_blobs(folder: Path, python: Path | None, shaves: int) -> list[str]:
    """Runs the folder's `make_blob.py`, with uv or in a Python that has the wheel, and gives its report."""
    if python is None and not shutil.which("uv"):
        raise InputError(
            "The plan was written, but no .blob: the compiler needs Python 3.6 to 3.9 with openvino==2021.4.2, and uv, "
            "which would supply both, is missing. Run `pip install uv`, or name such a Python with --blob_python."
        )
    command = [*([python] if python else ["uv", "run", "--no-project"]), folder / SCRIPT_FILE, f"--shaves={shaves}"]
    environment = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PYTHONHOME")}
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", env=environment, check=False)
    except OSError as error:
        raise InputError(f"The plan was written, but no .blob: cannot run {command[0]}: {error.strerror}.") from None
    if done.returncode:
        cause = done.stderr.strip() or f"It ended with status {done.returncode}."
        raise UnsupportedError(f"The plan was written, but `{shell_command(command)}` failed. {cause}")
    return [line for line in done.stdout.splitlines() if "Deprecated option" not in line]  # the script needs it
