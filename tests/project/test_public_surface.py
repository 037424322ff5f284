"""What is public must keep working. After adding to it: python -m tests.project.test_public_surface"""

import inspect
import re
import subprocess
import sys
from pathlib import Path

import irkit
from irkit import inference_engine
from irkit.cli import COMMANDS, main
from tests.project.segmenter import MODEL, PIXELS
from tests.support import ROOT

RECORD = Path(__file__).with_name("public_surface.txt")


def signature(function):
    parameters = [each.replace(annotation=each.empty) for each in inspect.signature(function).parameters.values()]
    return str(inspect.Signature(parameters))


def surface():
    lines = []
    for name in irkit.__all__:
        value = getattr(irkit, name)
        lines.append(f"class irkit.{name}" if inspect.isclass(value) else f"irkit.{name}{signature(value)}")
    lines += [f"irkit.inference_engine.{name}" for name in inference_engine.__all__]
    methods = ((name, method) for name, method in vars(type(irkit.edit())).items() if not name.startswith("_"))
    lines += [f"edit.{name}{signature(method)}" for name, method in methods]
    for name in sorted(COMMANDS):
        options = [each for each in main.get_command(None, name).params if each.param_type_name == "option"]
        lines.append(f"irkit {name} " + " ".join(sorted(flag for each in options for flag in each.opts)))
    return lines


def test_signatures_and_flags_are_as_recorded():
    assert surface() == RECORD.read_text().splitlines()


def test_type_checkers_see_every_public_name():
    declared = re.findall(r"import (\w+) as \1$", Path(irkit.__file__).read_text(), re.MULTILINE)
    assert sorted(declared) == irkit.__all__


def test_no_submodule_hides_a_public_name():
    assert not {path.stem for path in Path(irkit.__file__).parent.iterdir()} & set(irkit.__all__)


def test_every_documented_attribute_exists():
    model = irkit.load(MODEL)
    layer, report, plan = model.layers[2], irkit.check(model, "myriad"), irkit.fit(model, "myriad")
    network, comparison, profile = irkit.compile(model), irkit.compare(model, PIXELS), irkit.profile(model)
    objects = {
        "`Model`": model,
        "an input or output": model.inputs[0],
        "a layer": layer,
        "a port": layer.inputs[0],
        "a blob": layer.blobs["weights"],
        "`Network`": network,
        "a session": irkit.compile(model).session(),
        "`Result`": network(PIXELS),
        "a report": report,
        "a finding": report.findings[0],
        "a suggested cut": report.cuts[0],
        "`Plan`": plan,
        "a part": plan.parts[0],
        "a comparison": comparison,
        "a compared layer": comparison.layers[0],
        "a profile": profile,
        "a profiled layer": profile.layers[0],
    }
    section = (ROOT / "docs/python.md").read_text(encoding="utf-8").split("## Objects")[1].split("\n## ")[0]
    rows = dict(re.findall(r"^\| (.+?) \| (.*`.*) \|$", section, re.MULTILINE))
    assert rows.keys() == objects.keys()
    for title, text in rows.items():
        names = re.findall(r"`(\w+)`", re.sub(r"\(.*?\)", "", text))
        assert [name for name in names if not hasattr(objects[title], name)] == [], title


def test_importing_irkit_imports_nothing_heavy():
    script = "import irkit, sys; print(*{'numpy', 'numba', 'lxml', 'click'} & set(sys.modules), end='')"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout == b""


if __name__ == "__main__":
    RECORD.write_text("\n".join(surface()) + "\n")
