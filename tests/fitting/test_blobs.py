import json
import runpy
import shlex
import struct
import subprocess
import sys

import pytest

import irkit
from tests.cli.conftest import cli  # noqa: F401
from tests.conversion.models import Graph
from tests.support import CORPUS, ORACLES, needs_corpus, needs_oracles

# ruff: noqa: F811

IMAGE = (1, 3, 16, 16)


def exported(*, with_scores=True):
    """Its tensors have other names than its layers, as exporters write them."""
    g = Graph(IMAGE)
    scale = g.parameter("scale:0", (1, 3, 1, 1))
    product = g.add("Multiply", g.conv(g.x, "images"), scale)
    scores, labels = g.add_many("TopK", product, g.const(1), axis=1, mode="max", sort="value")
    for ref, name in {g.x: "images", scale: "scale:0", product: "y:0", scores: "scores", labels: "labels:0"}.items():
        g.model.port(ref).names = (name,)
    return g.ending(product, scores, labels) if with_scores else g.ending(product, labels)


def commands(model, release, folder):
    irkit.fit(model, "myriad", release).save(folder)
    return json.loads((folder / "plan.json").read_text())["parts"][0]["commands"]


def names_in(blob):
    """Each input and output, with the code of its type, as the blob's own tables list them."""
    inputs, outputs = struct.unpack_from("<2I", blob, 68)
    tables = []
    for count, start in zip((inputs, outputs), struct.unpack_from("<2I", blob, 116), strict=True):
        tables.append({})
        for _ in range(count):
            (length,) = struct.unpack_from("<I", blob, start + 8)
            name, start = blob[start + 12 : start + 12 + length].rstrip(b"\0").decode(), start + 12 + length
            tables[-1][name] = ("FP16", "U8", "I32")[blob[start]]
            start += 28
    return tables


@pytest.mark.parametrize(
    ("release", "options"),
    [
        ("2020.3", "-ip FP16 -iop images:U8,labels_0:I32 -VPU_MYRIAD_PLATFORM VPU_MYRIAD_2480"),
        ("2021.4", "-ip FP16 -iop images:U8,labels_0:I32"),
        ("2022.1", "-ip FP16 -iop images:U8,labels:0:I32 -c compile_tool.conf"),
    ],
)
def test_compile_tool_gets_names_that_it_takes_and_needs_no_stick(release, options, tmp_path):
    wanted = f"compile_tool -m part1_myriad.xml -d MYRIAD {options} -o part1_myriad.blob"
    assert commands(exported(), release, tmp_path)["compile_tool"] == wanted
    assert (tmp_path / "compile_tool.conf").exists() == ("-c" in options.split())


@pytest.mark.parametrize(
    ("release", "tools"),
    [
        ("2020.3", "compile_tool"),
        ("2021.4", "make_blob compile_tool blobconverter"),
        ("2022.3", "compile_tool blobconverter"),
    ],
)
def test_only_tools_that_have_the_release_are_offered(release, tools, tmp_path):
    assert list(commands(exported(), release, tmp_path)) == tools.split()


def test_blobconverter_is_told_not_to_reuse_an_old_blob(tmp_path):
    code = shlex.split(commands(exported(), "2022.3", tmp_path)["blobconverter"])[2]
    assert all(each in code for each in ("use_cache=False", "shaves=6", 'version="2022.1"'))


def test_a_plan_answers_to_the_names_from_before_the_renaming():
    plan = irkit.fit(exported(), "myriad", "2021.4")
    assert [each.name for each in (*plan.inputs, *plan.outputs)] == ["images", "scale:0", "y:0", "scores", "labels:0"]
    assert [set(edge.names) >= {name} for edge, name in zip(plan._inputs, ("x", "scale:0"), strict=True)] == [True] * 2


@needs_oracles
@pytest.mark.parametrize("with_scores", [True, False])
def test_the_blob_has_the_users_names_and_types(with_scores, cli, tmp_path):
    exported(with_scores=with_scores).save("model.xml")
    done = cli("fit", "model.xml", "-d", "OAK", "--blob_python", ORACLES / "python-2021.4", "--shaves", 5, "-o", "out")
    assert done.status == 0 and "stages, 5 SHAVEs" in done.out
    outputs = {"y:0": "FP16", "labels:0": "I32"} | ({"scores": "FP16"} if with_scores else {})
    assert names_in((tmp_path / "out/part1_myriad.blob").read_bytes()) == [{"images": "U8", "scale:0": "FP16"}, outputs]
    assert "from an earlier plan" in cli("fit", "model.xml", "-d", "OAK", "-o", "out", "--force").out


@needs_oracles
@needs_corpus
def test_depthai_reads_the_blob_of_a_yolo(tmp_path):
    depthai = pytest.importorskip("depthai")
    irkit.fit(CORPUS / "vision/yolov8n/model.xml", "OAK", "2021.4").save(tmp_path)
    subprocess.run([ORACLES / "python-2021.4", tmp_path / "make_blob.py"], check=True, timeout=120)
    blob = depthai.OpenVINO.Blob(tmp_path / "part1_myriad.blob")
    assert (list(blob.networkInputs), list(blob.networkOutputs), blob.numShaves) == (["images"], ["output0"], 6)


@pytest.mark.parametrize(
    ("options", "message", "is_written"),
    [
        (("-d", "OAK", "--blob"), "pip install uv", True),
        (("-d", "OAK", "--blob_python", "no-such-python"), "cannot run no-such-python", True),
        (("-d", "OAK", "--blob_python", sys.executable), "pip install openvino==2021.4.2", True),
        (("-d", "OAK", "--blob", "--release", "2022.1"), "compiler of 2021.4", False),
        (("-d", "NPU", "--blob"), "takes no .blob", False),
        (("-d", "OAK", "--shaves", "4"), "is for --blob", False),
    ],
)
def test_blob_says_what_is_missing(options, message, is_written, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    exported().save("model.xml")
    done = cli("fit", "model.xml", *options, "--no-verify", "-o", "out")
    assert done.status == 2 and message in done.err
    assert (tmp_path / "out/plan.json").exists() == is_written


def test_the_oak_pipeline_films_at_the_size_of_the_image(tmp_path, monkeypatch):
    g = Graph((1, 3, 16, 24))
    irkit.fit(g.ending(g.conv(g.x, "out")), "OAK", "2021.4").save(tmp_path)
    monkeypatch.setitem(sys.modules, "depthai", object())
    names = runpy.run_path(str(tmp_path / "snippet_oak.py"))
    assert (names["PREVIEW"], list(names["OUTPUTS"])) == ((24, 16), ["out"])
    assert "never run on a camera" in names["__doc__"]


def test_an_oak_gets_the_release_of_the_offline_compiler_unless_another_is_named():
    assert [irkit.fit(exported(), device).release for device in ("OAK", "oak-d", "NCS2")] == ["2021.4"] * 2 + ["2022.3"]
    assert irkit.fit(exported(), "OAK", "2022.1").release == "2022.1"


def test_check_offers_an_oak_the_same_release():
    g = Graph()
    assert "-d OAK --release 2021.4" in irkit.check(g.ending(g.conv(g.add("Sin", g.x), "c")), "OAK").fit_command
