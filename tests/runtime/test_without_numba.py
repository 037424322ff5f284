"""Where Numba cannot be had, everything runs on the NumPy back end."""

import json
import os
import subprocess
import sys

import pytest

from tests.support import ROOT, SAMPLES

MODEL, SCENE = SAMPLES / "segmenter.xml", SAMPLES / "scene.png"
NOTICE = "Models run on the NumPy back end"
LIBRARY = """
import pickle, sys, numpy as np, irkit
from irkit.inference_engine import IECore
path, x = sys.argv[1], np.zeros((1, 3, 128, 192), "f")
network = irkit.compile(path, tune=True)
expected = pickle.loads(pickle.dumps(network))(x)[0]
assert (irkit.fit(path, "MYRIAD", "2018R4")(x)[0] == expected).all()
old = IECore().load_network(IECore().read_network(path), "CPU")
assert (next(iter(old.infer({network.inputs[0].name: x}).values())) == expected).all()
assert old.requests[0].get_perf_counts()
print(network)
"""


@pytest.fixture
def python(tmp_path):
    """Runs a Python in which these packages cannot be imported, as if they were not installed."""

    def run(*arguments, hidden=("numba", "llvmlite")):
        (tmp_path / "sitecustomize.py").write_text(f"import sys; sys.modules.update(dict.fromkeys({hidden}))")
        environment = {**os.environ, "PYTHONPATH": f"{tmp_path}{os.pathsep}{ROOT}"}
        return subprocess.run(
            [sys.executable, *arguments], cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    return run


@pytest.mark.parametrize("command", [["run"], ["compare", "--rtol", "0.5"], ["profile", "--repeats", "1"]], ids=str)
def test_a_command_says_so_once_and_apart_from_its_json(command, python):
    done = python("-m", "irkit", *command, MODEL, "-i", SCENE, "--json")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) and NOTICE not in done.stdout
    assert done.stderr.startswith(f"Warning: {NOTICE}") and done.stderr.count("\n") == 1


@pytest.mark.parametrize(
    "command", [["cut", "--output", "scores", "-o", "a.xml"], ["fit", "-d", "OAK", "-o", "a"], ["mend", "-o", "a.xml"]]
)
def test_edits_never_needed_it(command, python):
    done = python("-m", "irkit", *command, MODEL, "-i", SCENE)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("hidden", [("numba",), ("llvmlite",)], ids=str)
def test_the_library_says_so_once(hidden, python):
    done = python("-W", "always", "-c", LIBRARY, MODEL, hidden=hidden)
    assert "on reference" in done.stdout, done.stderr
    assert done.stderr.count(NOTICE) == 1


def test_a_numba_that_does_not_import(python, tmp_path, monkeypatch):
    (tmp_path / "numba.py").write_text("raise ImportError('Numba needs another NumPy')")
    monkeypatch.setenv("IRKIT_CACHE_DIR", str(tmp_path / "cache"))
    done = python("-m", "irkit", "run", MODEL, hidden=())
    assert done.returncode == 0 and "needs another NumPy" in done.stderr


def test_asking_for_the_kernels_is_an_error(python):
    done = python("-m", "irkit", "run", MODEL, "--backend", "numba")
    assert done.returncode == 2
    assert done.stderr.startswith("Error: The numba back end cannot run here. Numba cannot be loaded")
