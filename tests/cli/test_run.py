import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from irkit.media.drawing import class_colour
from tests.cli.models import passing
from tests.project.segmenter import LABELS, MODEL, SCENE, assert_engine_labels
from tests.support import SAMPLES

CLASSES = SAMPLES / "classes.txt"
RUN = ("run", MODEL, "--backend", "reference")


@pytest.mark.parametrize(("options", "allowed"), [([], 1e-3), (["--precision", "f16", "--threads", "2"], 5e-3)])
def test_the_sample_gives_the_labels_of_the_original_engine(options, allowed, cli):
    done = cli("run", MODEL, "-i", SCENE, "-o", "out.npy", *options)
    assert done.status == 0
    assert "resized to 192x128, BGR, 0 to 255, NCHW" in done.out
    assert np.mean(np.load("out.npy")[0, 0] != LABELS) <= allowed


@pytest.mark.parametrize("output", ["argmax", "scores"])
def test_a_segmentation_is_drawn_from_labels_or_scores(output, cli):
    assert cli(*RUN, "-i", SCENE, "--output", output, "-o", "out.png", "--opacity", "1").status == 0
    expected = np.array([class_colour(index) for index in range(5)])[LABELS].repeat(2, 0).repeat(2, 1)
    assert np.mean(np.asarray(Image.open("out.png")) != expected) <= 1e-3


def test_json_gives_the_share_of_each_class(cli):
    [output] = cli(*RUN, "-i", SCENE, "--labels", CLASSES, "--json").json["outputs"]
    expected = dict(zip(CLASSES.read_text().split(), np.bincount(LABELS.ravel()) / LABELS.size, strict=True))
    assert {each["label"]: each["share"] for each in output["segments"]} == pytest.approx(expected, abs=1e-3)


def test_inner_values_come_back_by_name(cli):
    assert cli(*RUN, "--output", "conv1,relu1", "--output", "pool1", "-o", "out.npz").status == 0
    with np.load("out.npz") as stored:
        assert list(stored) == ["conv1", "relu1", "pool1"]
        assert stored["conv1"].min() < 0
        np.testing.assert_array_equal(stored["relu1"], np.maximum(stored["conv1"], 0))


@pytest.mark.parametrize("given", ["out/plan.json", "out"])
def test_a_plan_runs_as_the_model_does(given, cli):
    assert cli("fit", MODEL, "-d", "MYRIAD", "--release", "2018R5", "-o", "out", "--no-verify").status == 0
    assert cli("run", given, "-i", SCENE, "-o", "out.npy").status == 0
    assert_engine_labels(np.load("out.npy"))
    assert "one part" in cli("run", given, "--output", "conv1").err


def test_top_classes_are_named_and_a_wrong_count_of_labels_is_noted(cli, tmp_path):
    np.save("x.npy", [[0.1, 0.7, 0.2]])
    Path("names.txt").write_text("ant\r\n[red]bee\x1b[0m\r\ncat\r\ndog\r\n", encoding="utf-16")
    model = passing(tmp_path / "m.xml", x=(1, 3))
    lines = cli("run", model, "-i", "x.npy", "--labels", "names.txt", "--top", "2").out.splitlines()
    assert lines[2:4] == [r"   70.0%  [red]bee\x1b[0m (1)", "   20.0%  cat (2)"]
    assert "3 classes and the labels file has 4" in lines[4]


def test_nothing_is_overwritten_without_force(cli):
    Path("out.npy").write_text("mine")
    done = cli(*RUN, "-o", "out.npy")
    assert (done.status, Path("out.npy").read_text()) == (2, "mine")
    assert "--force" in done.err
    assert cli(*RUN, "-o", "out.npy", "--force").status == 0
    assert np.load("out.npy").shape == (1, 1, 128, 192)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["-o", "scores"], "use --output"),
        (["--output", "conv1,conv2", "-o", "x.npy"], "Write a .npz"),
        (["--output", "scoers"], "Nearest: 'scores'"),
        (["--labels", "nothing.txt"], "Cannot read nothing.txt"),
        (["--precision", "int8"], "'int8'"),
        (["-i", "."], "holds no images"),
        (["-i", SAMPLES, "-o", "x.png"], "names a folder"),
        (["-i", SAMPLES, "-o", SAMPLES], "would replace the inputs"),
    ],
)
def test_a_mistake_is_refused_and_writes_nothing(arguments, expected, cli):
    done = cli(*RUN, *arguments)
    assert done.status == 2
    assert expected in done.err
    assert not os.listdir()


@pytest.fixture
def photos(tmp_path):
    folder = tmp_path / "photos"
    folder.mkdir()
    for name in ("a.png", "c.png", "c.JPG", "notes.txt", ".hidden.png"):
        shutil.copy(SCENE, folder / name)
    (folder / "b.png").write_bytes(SCENE.read_bytes()[:3000])
    return folder


def test_one_bad_image_does_not_lose_the_rest(cli, photos):
    done = cli(*RUN, "-i", photos, "-o", "out", "--json")
    assert done.status == 2
    assert ["error" in each for each in done.json["results"]] == [False, True, False, False]
    assert done.err.count("\n") == 1
    assert "b.png" in done.err
    assert sorted(os.listdir("out")) == ["a.png", "c.JPG.png", "c.png.png"]


def test_a_folder_can_be_written_as_arrays(cli, photos):
    assert "Ran 3 of 4 files." in cli(*RUN, "-i", photos, "-o", "out", "--format", "npy").out
    assert_engine_labels(np.load("out/a.npy"))


def test_progress_goes_to_a_terminal_and_results_to_stdout(photos):
    master, terminal = pytest.importorskip("pty").openpty()
    command = [sys.executable, "-m", "irkit", *RUN, "-i", photos]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=terminal, env={**os.environ, "TERM": "xterm"})
    shown = os.read(master, 1 << 16)
    os.close(master)
    os.close(terminal)
    assert b"/4" in shown
    assert done.stdout.count(b"Output argmax") == 3
    assert b"\x1b" not in done.stdout
