import ast
import json
import os
import pickle
import shlex
import subprocess

import numpy as np
import pytest

import irkit
from irkit.ir.model import Model
from irkit.ops.builder import Builder
from tests.cli.conftest import cli  # noqa: F401
from tests.conversion.models import Graph, data, run
from tests.support import ORACLES, needs_oracles

# ruff: noqa: F811

HOSTILE = "a'\"\n); import os; os.abort() #$(x) ../{y}"
IMAGE = (1, 3, 8, 8)


def split_model(name="first"):
    g = Graph(IMAGE)
    first = g.conv(g.x, name)
    values, indices = g.add_many(
        "TopK", g.conv(g.add("Sin", first), "second"), g.const(1), axis=1, mode="max", sort="value"
    )
    g.model.port(values).names = ("best",)
    return g.ending(values, indices)


@pytest.fixture
def folder(tmp_path):
    irkit.fit(split_model(), "myriad", release="2021.4").save(tmp_path / "plan")
    return tmp_path / "plan"


def edit(folder, change):
    document = json.loads((folder / "plan.json").read_text())
    change(document)
    (folder / "plan.json").write_text(json.dumps(document))


def test_a_plan_survives_saving_moving_and_pickling(folder):
    wanted, made = run(split_model(), data(IMAGE)), irkit.fit(split_model(), "myriad", release="2021.4")
    plan = pickle.loads(pickle.dumps(irkit.load_plan(folder.rename(folder.with_name("moved")))))
    assert (plan.inputs, plan.outputs, str(plan)) == (made.inputs, made.outputs, str(made))
    found = plan(data(IMAGE))
    for key in (0, 1, "best", "TopK", "TopK:1"):
        np.testing.assert_allclose(found[key], wanted[key], atol=1e-5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda plan: plan.update(format_version=2), "version 2.*Upgrade irkit"),
        (lambda plan: plan.pop("format_version"), "'format_version' is missing"),
        (lambda plan: plan.update(parts=[3]), "'parts'"),
        (lambda plan: plan["inputs"][0].update(shape=["a"]), "'shape'"),
        (lambda plan: plan["parts"].reverse(), "Part 1 reads 'Sin'"),
        (lambda plan: plan["parts"].pop(), "No part makes the output 'best'"),
        (lambda plan: plan["parts"][0].update(model="gone.xml"), "gone.xml does not exist"),
        *(
            (lambda plan, path=path: plan["parts"][0].update(model=path), "inside the plan's folder")
            for path in ("../plan/part1_myriad.xml", "/tmp/a.xml", "C:a.xml", "..\\a.xml", ".")
        ),
    ],
)
def test_a_damaged_plan_is_refused(folder, change, message):
    edit(folder, change)
    with pytest.raises(irkit.IrkitError, match=message):
        irkit.load_plan(folder / "plan.json")


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege on Windows")
@pytest.mark.parametrize("name", ["part1_myriad.xml", "part1_myriad.bin"])
def test_a_link_may_not_leave_the_folder(folder, name):
    (folder / name).symlink_to((folder / name).rename(folder.parent / name))
    with pytest.raises(irkit.IrkitError, match="leaves it"):
        irkit.load_plan(folder)


def test_a_failed_save_leaves_the_old_plan(folder, monkeypatch):
    before = {path.name: path.read_bytes() for path in folder.iterdir()}
    other = irkit.fit(split_model("other"), "myriad", release="2021.4")

    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(irkit.IrkitError, match="No space"):
        other.save(folder)
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == before


def test_blob_commands_take_images_as_bytes_and_give_indices_as_integers(folder):
    first, host, last = (part["commands"] for part in json.loads((folder / "plan.json").read_text())["parts"])
    assert first["compile_tool"] == "compile_tool -m part1_myriad.xml -d MYRIAD -ip U8 -o part1_myriad.blob"
    assert "-ip FP16 -iop TopK.1:I32" in last["compile_tool"] and not host
    assert 'compile_params=["-ip", "U8"]' in shlex.split(first["blobconverter"])[2]


def test_names_stay_text(tmp_path):
    irkit.fit(split_model(HOSTILE), "myriad", release="2021.4").save(tmp_path)
    tree = ast.parse((tmp_path / "snippet.py").read_text())
    assert HOSTILE in {node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)}
    assert "abort" not in {node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
    assert all(path.name.startswith(("part", "plan", "snippet", "make_blob")) for path in tmp_path.iterdir())


@needs_oracles
@pytest.mark.parametrize("release", ["2021.4", "2022.3"])
def test_the_snippet_runs_on_its_release(release, tmp_path):
    irkit.fit(split_model(), "myriad", release=release).save(tmp_path)
    code = (tmp_path / "snippet.py").read_text().replace("'MYRIAD'", "'CPU'")  # there is no stick
    code += "import numpy; numpy.save('best.npy', infer({'x': numpy.load('x.npy')})['best'])"
    (tmp_path / "application.py").write_text(code)
    np.save(tmp_path / "x.npy", data(IMAGE))
    subprocess.run([ORACLES / f"python-{release}", "application.py"], cwd=tmp_path, check=True, timeout=120)
    # Some processors make the CPU plugin compute in BF16.
    np.testing.assert_allclose(np.load(tmp_path / "best.npy"), run(split_model(), data(IMAGE))["best"], atol=0.03)


def test_command_writes_a_plan_once(cli, sample, tmp_path):
    done = cli("fit", sample, "-d", "NCS2", "--release", "2018 R5", "-o", "out", "--json")
    assert done.status == 0 and done.json["verification"]["method"] == "run"
    assert sorted(done.json["written"]) == sorted(str(path.relative_to(tmp_path)) for path in tmp_path.glob("out/*"))
    assert [part["device"] for part in done.json["plan"]["parts"]] == ["myriad", "host"]
    assert "--force" in cli("fit", sample, "-d", "myriad", "--release", "2021.4", "-o", "out").err
    assert len(irkit.load_plan("out").parts) == 2


def test_command_without_weights_says_that_nothing_was_verified(cli, sample):
    sample.with_suffix(".bin").unlink()
    done = cli("fit", sample, "-d", "myriad", "--release", "2018R4", "-o", "out")
    assert done.status == 0 and "is not verified" in done.out


def test_command_fixes_a_dynamic_shape_on_request(cli):
    g = Graph((-1, 4))
    g.ending(g.add("Abs", g.x)).save("model.xml")
    command = ("fit", "model.xml", "-d", "myriad", "--release", "2021.4", "-o", "out")
    assert "--input_shape" in cli(*command).err
    assert cli(*command, "--input_shape", "[2,4]").status == 0
    assert irkit.load_plan("out").inputs[0].shape == (2, 4)


def test_a_plan_answers_to_the_name_of_a_result_layer_as_a_network_does(tmp_path):
    builder = Builder(Model(11))
    builder.result(builder.add("Relu", builder.parameter("x", (1, 2)), name="relu"))
    sink, x = builder.model.layers[-1].name, np.float32([[-1, 2]])
    irkit.fit(builder.model, "cpu").save(tmp_path)
    for runnable in (irkit.compile(builder.model), irkit.load_plan(tmp_path)):
        assert runnable(x)[sink].tolist() == [[0, 2]]
