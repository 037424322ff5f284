"""`irkit mend`, and the commands that lead to it."""

import json
import shlex

import numpy as np
import pytest
from click.testing import CliRunner

import irkit
from irkit.cli import main
from tests.mending.test_mend import X, convolutions, exponential, half_error


def invoke(*words):
    return CliRunner().invoke(main, list(words))


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    convolutions(300).save("large.xml")
    exponential().save("exp.xml")
    (tmp_path / "data").mkdir()
    np.save("data/calm.npy", X / 1000)
    np.save("data/wild.npy", X)


@pytest.mark.parametrize("data", [["-i", "data"], ["-i", "data/calm.npy", "-i", "data/wild.npy"]])
def test_every_sample_is_measured(data):
    report = json.loads(invoke("mend", "large.xml", *data, "-o", "safe.xml", "--json").stdout)
    assert (report["ok"], report["samples"], report["kept_in_fp32"]) == (True, 2, [])
    assert half_error("safe.xml", "large.xml", X) < 0.01


@pytest.mark.parametrize(("device", "words"), [("GPU", "in FP32 on a GPU"), ("NCS2", "has no FP32")])
def test_it_says_what_becomes_of_the_marked_layers(device, words):
    result = invoke("mend", "exp.xml", "-i", "data/wild.npy", "-d", device, "-o", "safe.xml")
    assert result.exit_code == 0 and "'powers'" in result.stdout and words in result.stdout


def test_compare_offers_it_first_with_a_command_that_works():
    lines = invoke("compare", "large.xml", "-i", "data/calm.npy", "--scale_values", "0.001").stdout.splitlines()
    command = next(line for line in lines if line.strip().startswith("irkit "))
    assert invoke(*shlex.split(command)[1:]).exit_code == 0
    assert irkit.compare("mended.xml", X).ok


@pytest.mark.parametrize(("file", "parts"), [("large.xml", 1), ("exp.xml", 2)])
@pytest.mark.parametrize("device", [["MYRIAD", "--release", "2021.4"], ["NPU"]])
def test_fit_mends_a_plan_that_is_wrong_in_fp16(file, parts, device):
    result = invoke("fit", file, "-d", *device, "-i", "data/wild.npy", "-o", "out")
    assert result.exit_code == 0 and "was mended" in result.stdout
    plan, wanted = irkit.load_plan("out"), irkit.run(file, X, backend="reference")[0]
    found = plan.compile("fp16", backend="reference")(X)[0]
    np.testing.assert_allclose(found, wanted, atol=0.03 * np.abs(wanted).max())
    assert len(plan.parts) == parts


def test_fit_says_whether_it_checked_fp16():
    sound = invoke("fit", "exp.xml", "-d", "NPU", "-i", "data/calm.npy", "-o", "calm").stdout
    assert "layers in FP16, the largest difference" in sound and "mended" not in sound
    assert "was not checked" in invoke("fit", "exp.xml", "-d", "NPU", "-o", "blind").stdout


def test_fit_leaves_marked_layers_to_the_host_only_without_fp32():
    marked = irkit.mend("exp.xml", [X])
    on_host = [
        {each.layer for each in irkit.fit(marked, device).changes if each.action == "host"} for device in ("NPU", "GPU")
    ]
    assert "powers" in on_host[0] and not on_host[1]
