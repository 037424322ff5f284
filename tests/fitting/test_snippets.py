"""`snippet.py` on the old releases, and each op of `numpy_host.py` against today's OpenVINO."""

import ast
import json
import subprocess

import numpy as np
import pytest

import irkit
from irkit.fitting.deployment import NUMPY_FILE, _beyond_numpy, snippet_notes
from irkit.fitting.scripts import script
from irkit.ops.base import Fact
from tests.conversion.models import Graph, data, run
from tests.judge import case_inputs
from tests.ops.cases import MAKERS
from tests.ops.drawing import Draw
from tests.ops.peer import assert_close, one_layer_model, ov, peer_outputs
from tests.support import CORPUS, ORACLES, needs_corpus, needs_oracles

HOST = {}
exec(script(NUMPY_FILE), HOST)
RELEASES = ["2021.4", "2022.3"]
APPLICATION = """
import json, sys, numpy
found = infer(dict(zip(json.loads(sys.argv[1]), numpy.load("in.npz").values())))
numpy.savez("out.npz", *found.values())
"""


def run_snippet(plan, inputs, folder):
    """In a Python that has that release and no irkit, with the CPU in place of the stick."""
    plan.save(folder)
    code = (folder / "snippet.py").read_text().replace("'MYRIAD'", "'CPU'")
    assert "irkit" not in code
    (folder / "application.py").write_text(code + APPLICATION)
    np.savez(folder / "in.npz", *inputs.values())
    command = [ORACLES / f"python-{plan.release}", "application.py", json.dumps(list(inputs))]
    subprocess.run(command, cwd=folder, check=True, timeout=120)
    with np.load(folder / "out.npz") as found:
        return dict(zip((each.name for each in plan.outputs), found.values(), strict=True))


def above(threshold):
    """A tail whose shapes depend on the data."""
    g = Graph()
    g.model.port(g.x).names = ("images",)
    features = g.conv(g.x, "conv")
    is_high = g.add("Greater", features, g.const(np.float32(threshold)))
    places = g.add("Transpose", g.add("NonZero", is_high, output=Fact((4, -1), np.int64)), [1, 0])
    return g.ending(g.add("GatherND", features, places, name="found"))


@pytest.mark.parametrize(
    "name, version", sorted(key for key in MAKERS if key[0].lower() in map(str.lower, HOST["OPS"]))
)
def test_each_numpy_op_agrees_with_openvino(name, version, tmp_path):
    agreed = 0
    for seed in range(8):
        case, path = MAKERS[name, version](Draw(name, version, seed)), tmp_path / f"{seed}.xml"
        peer_model, feed = one_layer_model(name, version, case, dynamic=False)
        ov.save_model(peer_model, path, compress_to_fp16=False)
        if not _beyond_numpy(model := irkit.load(path)):
            named = {model.layer(each.ref.layer).name: x for each, x in zip(model.inputs, feed, strict=True)}
            for pair in zip(HOST["load"](str(path))(named), peer_outputs(path, feed, case.judge), strict=True):
                assert_close(*pair)
            agreed += 1
    assert agreed


@needs_oracles
@pytest.mark.parametrize("threshold", [0.5, 100])
def test_a_dynamic_tail_runs_where_irkit_cannot(threshold, tmp_path):
    model = above(threshold)
    found = run_snippet(irkit.fit(model, "myriad", "2021.4"), {"images": data()}, tmp_path)
    np.testing.assert_allclose(found["found"], run(model, data())["found"], atol=1e-5)


@needs_oracles
@needs_corpus
@pytest.mark.parametrize("release", RELEASES)
def test_a_detector_with_its_suppression_runs(release, tmp_path):
    case = CORPUS / "vision/yolov8n_nms"
    (found,) = run_snippet(irkit.fit(case / "model.xml", "OAK", release), case_inputs(case), tmp_path)["output0"]
    (wanted,) = np.load(case / "expected.npz")["output0"]
    distances = np.abs(wanted[:, None] - found).max(2)  # rows of equal score may come in any order
    assert found.shape == wanted.shape and (distances.min(1) < 0.01).mean() >= 0.97


def test_a_part_that_needs_irkit_is_named():
    g = Graph()
    places = g.add(
        "Convert", g.add("NonZero", g.conv(g.x, "conv"), output=Fact((4, -1), np.int64)), destination_type="f32"
    )
    (note,) = snippet_notes(irkit.fit(g.ending(g.add("Erf", places)), "myriad", "2021.4"))
    assert "imports irkit for part 2" in note and "Erf" in note


def test_every_script_is_python_3_6(tmp_path):
    irkit.fit(above(0), "OAK", "2021.4").save(tmp_path)
    scripts = sorted(tmp_path.glob("*.py"))
    assert [each.stem for each in scripts] == ["make_blob", "numpy_host", "snippet", "snippet_oak"]
    for each in scripts:
        ast.parse(each.read_text(), feature_version=(3, 6))
