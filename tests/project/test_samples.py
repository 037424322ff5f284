import importlib
import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import irkit
from irkit.cli import main
from tests.project.segmenter import LABELS, MODEL, PIXELS, SCENE, as_input, assert_engine_labels
from tests.support import ORACLES, SAMPLES, needs_oracles


@pytest.fixture
def recipe(monkeypatch):
    monkeypatch.syspath_prepend(SAMPLES)
    return importlib.import_module("make_segmenter")


@needs_oracles
def test_the_stored_labels_are_those_of_the_original_engine(tmp_path):
    np.savez(tmp_path / "in.npz", data=PIXELS)
    files = [MODEL, MODEL.with_suffix(".bin"), tmp_path / "in.npz", tmp_path / "out.npz"]
    subprocess.run([ORACLES / "legacy", *files], check=True)
    assert_engine_labels(np.load(tmp_path / "out.npz")["argmax"])


def test_the_segmenter_is_right_about_scenes_that_it_never_saw(recipe):
    network = irkit.compile(MODEL, backend="reference")
    for seed in range(2000, 2004):
        scene = recipe.Scene(np.random.default_rng(seed))
        truth = scene.labels.resize((192, 128), Image.Resampling.NEAREST)
        assert np.mean(network(as_input(scene.picture))[0] == np.asarray(truth)) > 0.97


def test_the_detector_puts_a_box_on_the_nearest_car_of_scenes_that_it_never_saw(recipe, tmp_path):
    for seed in range(2000, 2004):
        scene = recipe.Scene(np.random.default_rng(seed))
        scene.picture.save(path := tmp_path / f"{seed}.png")
        words = ["run", str(SAMPLES / "detector.xml"), "-i", str(path), "--json", "--backend", "reference"]
        boxes = json.loads(CliRunner().invoke(main, words).stdout)["outputs"][0]["boxes"]
        found = np.array([box["corners"] for box in boxes if box["label"] == "car"]) * np.tile(scene.picture.size, 2)
        assert np.abs(found - scene.boxes[-1][1:]).max(1).min() < 12


def test_the_script_writes_the_network_that_it_trains(recipe, tmp_path, monkeypatch):
    monkeypatch.setattr(recipe, "STEPS", 3)
    monkeypatch.setattr(recipe, "SCENES", 2)
    rng = np.random.default_rng(0)
    layers = recipe.build(rng)
    recipe.train(layers[:-1], rng)
    recipe.run(layers, PIXELS.transpose(0, 2, 3, 1))
    recipe.write(layers, tmp_path / "segmenter.xml")
    assert (tmp_path / "segmenter.xml").read_text() == MODEL.read_text()
    expected = layers[-2].value.transpose(0, 3, 1, 2)
    scores = irkit.run(tmp_path / "segmenter.xml", PIXELS, outputs=["scores"], backend="reference")[0]
    np.testing.assert_allclose(scores, expected, atol=2e-3 * abs(expected).max())  # the weights became FP16


def test_the_dask_example_checks_a_zoo_and_runs_images(tmp_path):
    pytest.importorskip("distributed")
    irkit.load(MODEL).save(tmp_path / "whole.xml")
    irkit.cut(MODEL, outputs=["scores"]).save(tmp_path / "cut.xml")
    shutil.copy(SCENE, tmp_path / "junk.xml")
    command = [sys.executable, SAMPLES / "dask_zoo.py", ".", MODEL, *[SCENE] * 4]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    verdicts = dict(re.findall(r"^(\w+)\.xml: (\w+)", done.stdout, re.MULTILINE))
    assert verdicts == {"whole": "refused", "cut": "supported", "junk": "unreadable"}
    means = [float(each) for each in re.findall(r"mean (\S+)", done.stdout)]
    assert means == pytest.approx([LABELS.mean()] * 4, abs=5e-3)
