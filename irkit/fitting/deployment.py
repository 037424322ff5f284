"""Code for the user's application, which runs a plan's parts in the Python of the plan's release."""

import ast
import re
from functools import cache

from irkit.checker.profiles import resolve_target
from irkit.checker.verdicts import device_findings
from irkit.errors import IrkitError
from irkit.fitting.parts import HOST, Part, PlanContents, part_file, wanted_names
from irkit.fitting.scripts import script
from irkit.ir.model import Layer, Model

SNIPPET_FILE, NUMPY_FILE = "snippet.py", "numpy_host.py"
_NUMPY, _IRKIT = "NumPy", "irkit"

_HEADER = '''\
"""Runs the parts of this plan in turn, on OpenVINO {release}. Call infer() with an array for each input name.

Code like this was tested with the CPU in place of the device. It was never run on a device.{oak}
"""

{modules}

{imports}

FOLDER = os.path.dirname(os.path.abspath(__file__))
# For each part: its file, where it runs, its inputs, and the plan's name for each of the engine's outputs.
PARTS = [
{parts}
]
# Other names of the inputs, each with the one that the parts have.
INPUTS = {inputs!a}


def load(path, device):
{load}


NETWORKS = [load(os.path.join(FOLDER, file), device) for file, device, _, _ in PARTS]


def infer(inputs):
    tensors = {{INPUTS.get(name, name): values for name, values in inputs.items()}}
    for network, (_, _, wanted, made) in zip(NETWORKS, PARTS):
        result = network({{name: tensors[name] for name in wanted}})
        tensors.update((name, result[key]) for key, name in made.items())
    return {{name: tensors[name] for name in {outputs!a}}}
'''
_FOR_AN_OAK = "\nAn OAK is driven by DepthAI instead: see snippet_oak.py."
_WITHOUT_OPENVINO = {
    _NUMPY: """\
    if device == "NumPy":  # this release's CPU plugin cannot run the part
        return runpy.run_path(os.path.join(FOLDER, "numpy_host.py"))["load"](path)
""",
    _IRKIT: """\
    if device == "irkit":  # neither this release's CPU plugin nor numpy_host.py can run the part
        import irkit

        return irkit.compile(path).session()
""",
}
_WITH_PLUGIN = """\
    plugin = IEPlugin(device)  # on the CPU, some layers need plugin.add_cpu_extension(library)
    PLUGINS.append(plugin)
    return plugin.load(IENetwork(model=path, weights=path[:-3] + "bin")).infer"""
_WITH_EARLY_CORE = """\
    # Before 2020.1, some layers need CORE.add_extension(library, "CPU").
    return CORE.load_network(IENetwork(model=path, weights=path[:-3] + "bin"), device).infer"""
_WITH_CORE = """\
    has_bf16 = device == "CPU" and "ENFORCE_BF16" in CORE.get_metric(device, "SUPPORTED_CONFIG_KEYS")
    exact = {"ENFORCE_BF16": "NO"} if has_bf16 else {}  # some processors default to 16 bits
    return CORE.load_network(CORE.read_network(path, path[:-3] + "bin"), device, exact).infer"""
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


def snippet_sources(plan: PlanContents, *, mentions_oak: bool) -> dict[str, str]:
    """By name, `snippet.py` and what it loads. Every name is written as a literal, so none can become code."""
    imports, load = next(interface for first, interface in _INTERFACES.items() if plan.release >= first)
    runners = [_runner(part, plan.release) for part in plan.parts]
    rows = []
    for place, (part, runner) in enumerate(zip(plan.parts, runners, strict=True)):
        outputs = part.model.outputs
        by_position = runner in _WITHOUT_OPENVINO or load == _WITH_RUNTIME
        keys = range(len(outputs)) if by_position else [part.model.engine_name(each.ref) for each in outputs]
        made = dict(zip(keys, (each.name for each in outputs), strict=True))
        rows.append(f"    {(part_file(plan, place), runner, wanted_names(part.model), made)!a},")
    snippet = _HEADER.format(
        release=re.sub(r"[^\w.]", "", plan.release),
        oak=_FOR_AN_OAK if mentions_oak else "",
        modules="import os\nimport runpy" if _NUMPY in runners else "import os",
        imports=imports,
        parts="\n".join(rows),
        inputs=_input_aliases(plan),
        load="".join(code for runner, code in _WITHOUT_OPENVINO.items() if runner in runners) + load,
        outputs=[each.name for each in plan.outputs],
    )
    return {SNIPPET_FILE: snippet} | ({NUMPY_FILE: script(NUMPY_FILE)} if _NUMPY in runners else {})


def _input_aliases(plan: PlanContents) -> dict[str, str]:
    """All but those that only add a port to another name."""
    links = {edge.names[0] for edge in plan._inputs}
    return {
        name: edge.names[0]
        for edge, tensor in zip(plan._inputs, plan.inputs, strict=True)
        for name in edge.names
        if name not in links and (name == tensor.name or not re.search(r"[:.]0$", name) or name[:-2] not in edge.names)
    }


def snippet_notes(plan: PlanContents) -> list[str]:
    """A note for each part that the snippet can run only where irkit is installed."""
    notes = []
    for number, part in enumerate(plan.parts, 1):
        if _runner(part, plan.release) == _IRKIT:
            types = ", ".join(sorted({layer.type for layer in _beyond_numpy(part.model)}))
            notes.append(
                f"{SNIPPET_FILE} imports irkit for part {number}, so it needs Python 3.10 or later: "
                f"this release's CPU plugin cannot run the part, and its NumPy code lacks {types}."
            )
    return notes


def _runner(part: Part, release: str) -> str:
    if part.device != HOST:
        return part.engine_device
    if _suits_cpu_plugin(part.model, release):
        return "CPU"
    return _IRKIT if _beyond_numpy(part.model) else _NUMPY


def _suits_cpu_plugin(model: Model, release: str) -> bool:
    try:
        findings = device_findings(model, resolve_target("cpu", release))
    except IrkitError:  # a user's profile may have releases of its own
        return False
    return not any(each.severity == "error" or each.rule == "unknown-layer" for each in findings)


def _beyond_numpy(model: Model) -> list[Layer]:
    def is_covered(layer: Layer) -> bool:
        types = (model.type_of(ref) for ref in layer.refs)
        return (
            (layer.is_terminal or layer.kind in _numpy_table("OPS"))
            and layer.opset is not None
            and layer.attributes.get("auto_broadcast", "").lower() != "pdpd"
            and layer.attributes.get("mode", "").lower() != "pdpd"
            and layer.attributes.get("reduction", "none").lower() == "none"
            and all(kind and kind.name in _numpy_table("TYPES") for kind in types)
        )

    return [layer for layer in model.layers if model.is_legacy or not is_covered(layer)]


@cache
def _numpy_table(name: str) -> frozenset[str]:
    """The keys of a table in `numpy_host.py`, in lower case."""
    assignments = (each for each in ast.parse(script(NUMPY_FILE)).body if isinstance(each, ast.Assign))
    table = next(each.value for each in assignments if ast.unparse(each.targets[0]) == name)
    assert isinstance(table, ast.Dict)
    return frozenset(ast.literal_eval(key).lower() for key in table.keys if key)
