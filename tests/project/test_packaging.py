"""What a user gets from a wheel or a git URL, away from the checkout."""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

import irkit
from tests.support import ROOT, SAMPLES

PIP = [sys.executable, "-m", "pip", "--quiet"]
OFFLINE = ["--no-deps", "--no-build-isolation", "--no-index"]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    pytest.importorskip("hatchling")
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([*PIP, "wheel", *OFFLINE, "--wheel-dir", folder, ROOT], check=True)
    [path] = folder.glob("irkit_openvino-*-py3-none-any.whl")
    return path


def play_the_story(scripts, folder, environment=None):
    def run(script, *arguments):
        command = [shutil.which(script, path=scripts), *arguments]
        return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)

    refusal = run("check-model", SAMPLES / "segmenter.xml", "-d", "MYRIAD")
    assert refusal.returncode == 1
    assert "--output scores" in refusal.stdout, refusal.stderr
    for command in (
        ("irkit", "cut", SAMPLES / "segmenter.xml", "--output", "scores", "-o", "cut.xml"),
        ("check-model", "cut.xml", "-d", "MYRIAD", "--html", "report.html"),
        ("irkit", "run", "cut.xml", "-i", SAMPLES / "scene.png", "-o", "labels.png"),
    ):
        done = run(*command)
        assert done.returncode == 0, done.stderr
    assert (folder / "labels.png").exists()


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_plays_the_story(source, wheel, tmp_path):
    if source == "git" and not ((ROOT / ".git").exists() and shutil.which("git")):
        pytest.skip("this is not a git checkout")
    site = tmp_path / "site"
    requirement = wheel if source == "wheel" else f"git+{ROOT.as_uri()}"
    subprocess.run([*PIP, "install", *OFFLINE, "--target", site, requirement], check=True)
    environment = {**os.environ, "PYTHONPATH": str(site)}
    where = [sys.executable, "-c", "import irkit; print(irkit.__file__, end='')"]
    found = subprocess.run(where, cwd=tmp_path, env=environment, capture_output=True, text=True).stdout
    assert Path(found).parent == site / "irkit"
    assert (site / "irkit/py.typed").exists()
    assert (site / f"irkit_openvino-{irkit.__version__}.dist-info/licenses/LICENSE").exists()
    play_the_story(site / "bin", tmp_path, environment)


@pytest.mark.skipif(not os.environ.get("IRKIT_TEST_DOWNLOADS"), reason="`make test-install` runs it; it downloads")
def test_with_the_onnx_extra_check_model_is_still_ours(wheel, tmp_path):
    venv.create(tmp_path / "venv", with_pip=True)
    scripts = tmp_path / "venv" / ("Scripts" if os.name == "nt" else "bin")
    subprocess.run([scripts / "python", "-m", "pip", "install", "--quiet", f"{wheel}[onnx]"], check=True)
    subprocess.run([scripts / "irkit", "convert", SAMPLES / "segmenter.xml", "-o", tmp_path / "m.onnx"], check=True)
    play_the_story(scripts, tmp_path)
