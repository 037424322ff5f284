"""What takes a plan to the device: commands that make .blob files, and code for the user's application."""

import json
import re
from pathlib import Path

import numpy as np

from irkit.checker.profiles import resolve_target
from irkit.checker.verdicts import device_findings
from irkit.errors import IrkitError
from irkit.fitting.parts import HOST, Part, PlanContents, wanted_names
from irkit.ir.model import Model, Tensor
from irkit.media.layout import image_layout
from irkit.text import shell_command

_FIRST_COMPILE_TOOL, _FIRST_BLOBCONVERTER = "2019R3", "2020.1"
_LAST_BLOBCONVERTER, _LAST_BLOB_OPSET = "2022.1", 8
_SMALLEST_IMAGE = 8

_HEADER = '''\
"""Runs the parts of this plan in turn, on OpenVINO {release}. Call infer() with an array for each input name."""

import os

{imports}

FOLDER = os.path.dirname(os.path.abspath(__file__))
# For each part: its file, where it runs, its inputs, and the plan's name for each of the engine's outputs.
PARTS = [
{parts}
]


def load(path, device):
{load}


NETWORKS = [load(os.path.join(FOLDER, file), device) for file, device, _, _ in PARTS]


def infer(inputs):
    tensors = dict(inputs)
    for network, (_, _, wanted, made) in zip(NETWORKS, PARTS):
        result = network({{name: tensors[name] for name in wanted}})
        tensors.update((name, result[key]) for key, name in made.items())
    return {{name: tensors[name] for name in {outputs!a}}}
'''
_BY_IRKIT = """\
    if device == "irkit":  # this release's CPU plugin cannot run the part
        import irkit

        return irkit.compile(path).session()
"""
_WITH_PLUGIN = """\
    plugin = IEPlugin(device)  # on the CPU, some layers need plugin.add_cpu_extension(library)
    PLUGINS.append(plugin)
    return plugin.load(IENetwork(model=path, weights=path[:-3] + "bin")).infer"""
_WITH_EARLY_CORE = """\
    # Before 2020.1, some layers need CORE.add_extension(library, "CPU").
    return CORE.load_network(IENetwork(model=path, weights=path[:-3] + "bin"), device).infer"""
_WITH_CORE = """\
    return CORE.load_network(CORE.read_network(path, path[:-3] + "bin"), device).infer"""
_WITH_RUNTIME = """\
    exact = {"INFERENCE_PRECISION_HINT": "f32"} if device == "CPU" else {}  # some processors default to 16 bits
    request = CORE.compile_model(path, device, exact).create_infer_request()  # it holds the part's state, if any
    return lambda feed: list(request.infer(list(feed.values())).values())"""
# By the first release that has it, newest first. The names of releases sort as their dates do.
_INTERFACES = {
    "2023.1": ("from openvino import Core\n\nCORE = Core()", _WITH_RUNTIME),
    "2022": ("from openvino.runtime import Core\n\nCORE = Core()", _WITH_RUNTIME),
    "2020.2": ("from openvino.inference_engine import IECore\n\nCORE = IECore()", _WITH_CORE),
    "2019R2": ("from openvino.inference_engine import IECore, IENetwork\n\nCORE = IECore()", _WITH_EARLY_CORE),
    "": ("from openvino.inference_engine import IENetwork, IEPlugin\n\nPLUGINS = []", _WITH_PLUGIN),
}


def part_file(plan: PlanContents, place: int) -> str:
    return f"part{place + 1}_{re.sub('[^a-z0-9]', '', plan.parts[place].device)}.xml"


def snippet(plan: PlanContents) -> str:
    """Every name is written as a literal, so none can become code."""
    imports, load = next(interface for first, interface in _INTERFACES.items() if plan.release >= first)
    devices = [_engine_device(part, plan.release) for part in plan.parts]
    rows = []
    for place, (part, device) in enumerate(zip(plan.parts, devices, strict=True)):
        outputs = part.model.outputs
        by_position = device == "irkit" or load == _WITH_RUNTIME
        keys = range(len(outputs)) if by_position else [part.model.engine_name(each.ref) for each in outputs]
        made = dict(zip(keys, (each.name for each in outputs), strict=True))
        rows.append(f"    {(part_file(plan, place), device, wanted_names(part.model), made)!a},")
    return _HEADER.format(
        release=re.sub(r"[^\w.]", "", plan.release),
        imports=imports,
        parts="\n".join(rows),
        load=_BY_IRKIT + load if "irkit" in devices else load,
        outputs=[each.name for each in plan.outputs],
    )


def _plugin(part: Part) -> str:
    return part.plugin or part.device.upper()


def _engine_device(part: Part, release: str) -> str:
    if part.device != HOST:
        return _plugin(part)
    try:
        findings = device_findings(part.model, resolve_target("cpu", release))
    except IrkitError:  # a user's profile may have releases of its own
        return "irkit"
    return "irkit" if any(each.severity == "error" or each.rule == "unknown-layer" for each in findings) else "CPU"


def blob_commands(plan: PlanContents, place: int, folder: Path) -> dict[str, str]:
    """By tool: the command that compiles the part, which lies in `folder`. Empty if its device takes no .blob."""
    part = plan.parts[place]
    if not part.compiles_to_blob:
        return {}
    xml = folder / part_file(plan, place)
    options, blob = _precision_options(plan, part.model), xml.with_suffix(".blob")
    if plan.release < _FIRST_COMPILE_TOOL:
        return {"myriad_compile": shell_command(["myriad_compile", "-m", xml, *options, "-o", blob])}
    commands = {"compile_tool": shell_command(["compile_tool", "-m", xml, "-d", _plugin(part), *options, "-o", blob])}
    if plan.release >= _FIRST_BLOBCONVERTER and max(each.opset or 0 for each in part.model.layers) <= _LAST_BLOB_OPSET:
        # Its command line garbles --compile-params, so its Python function is called.
        arguments = {
            "xml": str(xml),
            "bin": str(xml.with_suffix(".bin")),
            "version": min(plan.release, _LAST_BLOBCONVERTER),
            "compile_params": options,
            "output_dir": str(folder),
        }
        listed = ", ".join(f"{name}={json.dumps(value)}" for name, value in arguments.items())
        code = f"import blobconverter; print(blobconverter.from_openvino({listed}))"
        commands["blobconverter"] = shell_command(["python", "-c", code])
    return commands


def takes_bytes(plan: PlanContents, place: int) -> bool:
    """Whether the part's .blob takes as U8 an image that the model declares as floats."""
    own = {each.name for each in plan.inputs}
    return any(each.name in own and _is_image(each) for each in plan.parts[place].model.inputs)


def _precision_options(plan: PlanContents, model: Model) -> list[str]:
    """U8 for the model's own images. Values between parts are FP16, and indices I32."""
    own = {each.name for each in plan.inputs}
    inputs = {
        model.engine_name(each.ref): "U8" if each.name in own and _is_image(each) else _precision(each)
        for each in model.inputs
    }
    outputs = {model.engine_name(each.ref): _precision(each) for each in model.outputs}
    common = "U8" if set(inputs.values()) == {"U8"} else "FP16"
    others = [f"{name}:{kind}" for name, kind in inputs.items() if kind != common]
    others += [f"{name}:{kind}" for name, kind in outputs.items() if kind != "FP16"]
    return ["-ip", common, *(["-iop", ",".join(others)] if others else [])]


def _precision(tensor: Tensor) -> str:
    return "U8" if tensor.dtype == np.uint8 else "I32" if tensor.dtype.kind in "iu" else "FP16"


def _is_image(tensor: Tensor) -> bool:
    layout = image_layout(tensor.shape) if len(tensor.shape) == 4 and tensor.dtype.kind == "f" else None
    return layout is not None and min(tensor.shape[layout.height], tensor.shape[layout.width]) >= _SMALLEST_IMAGE
