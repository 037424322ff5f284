"""The commands that edit: what they verify, what they say, and when they write."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import irkit
from irkit.ir.model import Model
from irkit.verify.proof import verify, verify_cut
from tests.support import SAMPLES
from tests.surgery.models import SAMPLE, branching, detector, names, pyramid

EDITS = {
    "cut": ["--output", "scores"],
    "drop": ["argmax"],
    "rename": ["--output", "argmax=labels"],
    "preprocess": ["--mean_values", "[10,20,30]", "--reverse-input-channels"],
    "reshape": ["--batch", "2"],
}
every_edit = pytest.mark.parametrize("command", EDITS)


@every_edit
def test_an_edit_is_verified_and_then_written(command, cli):
    report = cli(command, SAMPLE, *EDITS[command], "-o", "new.xml", "--json", "-i", SAMPLES / "scene.png").json
    assert report["ok"] and report["written"] == ["new.xml", "new.bin"]
    assert report["verification"]["method"] == "run" and report["verification"]["differences"]
    assert [each["name"] for each in report["outputs"]] == names(irkit.load("new.xml").outputs)


@every_edit
def test_a_mismatch_writes_nothing(command, cli, monkeypatch):
    save = Model.save

    def damaging_save(model, path):
        damaged = model.copy()
        next(layer for layer in damaged.layers if layer.name == "relu4").attributes["negative_slope"] = "-9"
        save(damaged, path)

    monkeypatch.setattr(Model, "save", damaging_save)
    done = cli(command, SAMPLE, *EDITS[command], "-o", "new.xml", "-i", SAMPLES / "scene.png")
    assert done.status == 1 and "Mismatch" in done.out
    assert not list(Path().iterdir())


@every_edit
def test_without_weights_the_xml_is_edited_unverified(command, cli, sample):
    sample.with_suffix(".bin").rename("elsewhere.bin")
    done = cli(command, sample, *EDITS[command], "-o", "new.xml")
    assert done.status == 0 and "is not verified" in done.out
    assert not Path("new.bin").exists()
    assert irkit.lint(irkit.load("new.xml", weights="elsewhere.bin")).ok


@pytest.mark.parametrize("existing", ["new.xml", "new.bin"])
def test_nothing_is_overwritten_without_force(existing, cli):
    Path(existing).write_text("mine")
    done = cli("cut", SAMPLE, "--output", "scores", "-o", "new.xml")
    assert done.status == 2 and "--force" in done.err and Path(existing).read_text() == "mine"
    done = cli("cut", SAMPLE, "--output", "scores", "-o", "new.xml", "--force", "--no-verify")
    assert done.status == 0 and "is not verified" in done.out


def test_a_model_can_be_cut_in_place(cli, sample):
    assert cli("cut", "-m", sample, "--input", "conv2", "--output", "conv3", "-o", sample, "--force").status == 0
    assert names(irkit.load(sample).layers) == ["pool1", "conv2", "relu2", "conv3"]


@pytest.mark.parametrize("where, method", [(["--output", "relu2"], "run"), (["--input", "conv4"], "structure")])
def test_a_cut_of_a_model_that_cannot_run_verifies_what_it_can(where, method, cli, sample):
    model = irkit.load(sample)
    next(layer for layer in model.layers if layer.name == "relu3").type = "Mystery"
    model.save(sample)
    assert cli("cut", sample, *where, "-o", "new.xml", "--json").json["verification"]["method"] == method
    assert Path("new.xml").exists()


def test_input_that_does_not_fit_is_an_error(cli):
    np.save("x.npy", np.zeros((1, 3, 4, 4)))
    done = cli("cut", SAMPLE, "--output", "scores", "-o", "new.xml", "-i", "x.npy")
    assert done.status == 2 and "[1,3,4,4]" in done.err and not Path("new.xml").exists()


def test_the_proof_by_structure_can_fail():
    model = branching()
    model.layers[2].type = "Mystery"
    made = irkit.cut(model, outputs=["sum", "branch"])
    assert verify_cut(model, made).ok
    made.layers[1].attributes["strides"] = "2,2"
    assert not verify_cut(model, made).ok


def test_the_scores_under_an_empty_list_of_boxes_are_compared():
    model = detector(16)
    model.layers[-1].attributes["confidence_threshold"] = "1e9"
    damaged = model.copy()
    next(layer for layer in damaged.layers if layer.name == "scores/moved").attributes["order"] = "0,3,2,1"
    assert verify(model, model.copy()).ok and not verify(model, damaged).ok


def test_a_drop_that_changes_the_numbers_says_so_and_is_written(cli):
    done = cli("drop", "-m", SAMPLE, "relu?", "-o", "new.xml", "-i", SAMPLES / "scene.png")
    assert done.status == 0 and "the result changes by" in done.out
    assert "ReLU" not in {layer.type for layer in irkit.load("new.xml").layers}


def test_reshape_lists_its_repairs(cli):
    pyramid(12, 24).save("old.xml")
    done = cli("reshape", "old.xml", "--input_shape", "[1,3,24,36]", "-o", "new.xml")
    assert done.status == 0 and "Repaired full (Interp): size 12x24 is now 24x36" in done.out


def test_an_edit_that_cannot_be_verified_is_not_written(cli, sample):
    model = irkit.load(sample)
    model.layers[3].type = "Mystery"
    model.save(sample)
    done = cli("rename", sample, *EDITS["rename"], "-o", "new.xml")
    assert done.status == 2 and "--no-verify" in done.err and not Path("new.xml").exists()


def test_a_verified_cut_does_not_import_numba(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "irkit", "cut", SAMPLE, "--output", "scores", "-o", "new.xml"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "Verified by running" in done.stdout and "numba" not in done.stderr


@pytest.mark.parametrize(
    ("command", "is_changed"),
    [
        (["reshape", "--input_shape", "[1,3,64,96]", "-o", "new.xml"], True),
        (["convert", "-o", "new.xml"], True),
        (["convert", "-o", "new.onnx", "--no-verify"], True),
        (["fit", "-d", "CPU", "--release", "2021.4", "-o", "plan"], True),
        (["cut", "--output", "scores", "-o", "new.xml"], False),
    ],
)
def test_an_edit_shows_lints_warnings_about_the_layers_that_it_changes(command, is_changed, cli, sample):
    model = irkit.load(sample)
    next(layer for layer in model.layers if layer.name == "pool1").attributes["kernel"] = "4,4"
    model.save(sample)
    [warning] = [each for each in irkit.lint(sample).findings if each.severity == "warning"]
    assert (warning.message in cli(command[0], sample, *command[1:]).out) == is_changed
    assert (
        warning.to_dict() in cli(command[0], sample, *command[1:], "--force", "--json").json["findings"]
    ) == is_changed
