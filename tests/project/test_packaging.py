"""What a user gets from a wheel or a git URL, away from the checkout."""

import os
import shutil
import subprocess
import sys
import venv
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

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


@pytest.mark.parametrize(
    ("system", "machine", "kernel", "python", "newest"),
    [
        ("linux", "x86_64", "6.1.0-28-amd64", "3.11", "0.68"),
        ("linux", "aarch64", "6.8.0-1010-raspi", "3.12", "0.68"),
        ("linux", "aarch64", "6.6.51+rpt-rpi-2712", "3.11", None),
        ("linux", "aarch64", "6.1.21-v8+", "3.11", None),
        ("linux", "armv7l", "6.6.51+rpt-rpi-v7", "3.11", None),
        ("linux", "i686", "6.1.0-28-686", "3.11", None),
        ("darwin", "arm64", "24.1.0", "3.13", "0.68"),
        ("darwin", "x86_64", "24.1.0", "3.13", "0.62"),
        ("darwin", "x86_64", "24.1.0", "3.14", None),
        ("win32", "AMD64", "11", "3.10", "0.68"),
        ("win32", "x86", "10", "3.11", None),
        ("win32", "ARM64", "11", "3.11", None),
        ("win32", "ARM64", "11", "3.12", "0.68"),
    ],
)
def test_numba_is_required_only_where_it_has_wheels(system, machine, kernel, python, newest, wheel):
    [distribution] = metadata.distributions(path=[str(wheel)])
    there = {"sys_platform": system, "platform_machine": machine, "platform_release": kernel, "python_version": python}
    numbas = [each for each in map(Requirement, distribution.requires) if each.name == "numba"]
    series = [f"0.{minor}" for minor in range(60, 80)]
    found = [max(each.specifier.filter(series)) for each in numbas if each.marker.evaluate({**there, "extra": ""})]
    assert found == ([newest] if newest else [])
