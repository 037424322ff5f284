import json
import shlex
import subprocess
import sys

import pytest
from click.testing import CliRunner

from irkit.cli import main
from tests.checker.models import IMAGE, built, convolution
from tests.support import SAMPLES

SAMPLE = SAMPLES / "segmenter.xml"


def irkit_command(*arguments):
    return CliRunner().invoke(main, [str(each) for each in arguments], catch_exceptions=False)


def test_the_pasted_command_cures_the_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    refused = irkit_command("check", SAMPLE, "-d", "MYRIAD")
    assert refused.exit_code == 1
    assert 'Cannot convert layer "argmax" due to unsupported layer type "ArgMax"' in refused.output
    assert "irkit fit " in refused.output
    pasted = next(line for line in refused.output.splitlines() if line.strip().startswith("irkit cut "))
    assert irkit_command(*shlex.split(pasted)[1:]).exit_code == 0
    passed = irkit_command("check", "-m", "cut.xml", "-d", "MYRIAD")
    assert passed.exit_code == 0
    assert "cannot rule out a fault on the hardware" in passed.output


def test_the_command_names_weights_that_lie_elsewhere(tmp_path):
    (tmp_path / "m.xml").write_bytes(SAMPLE.read_bytes())
    result = irkit_command("check", tmp_path / "m.xml", "-w", SAMPLE.with_suffix(".bin"), "--json")
    assert str(SAMPLE.with_suffix(".bin")) in json.loads(result.output)["cuts"][0]["command"]


def test_blockers_are_grouped_by_cause_and_names_stay_text(tmp_path):
    def make(g):
        return g.add("Sin", g.add("Sin", convolution(g, g.input(IMAGE)), name="[red]a\nb"), name="\u202ec")

    built(make).save(tmp_path / "m.xml")
    output = irkit_command("check", tmp_path / "m.xml", "-v").output
    assert output.count("Rule: unsupported-layer") == 1
    assert r"Sin 2 cut [red]a\nb" in " ".join(output.split())
    assert r"The other layers: \u202ec" in output


def test_every_device_gives_a_matrix():
    result = irkit_command("check", SAMPLE, "-d", "all", "--release", "2020.2")
    heading, row = result.output.splitlines()[:2]
    assert result.exit_code == 1
    assert heading.split() == ["Model", "CPU", "GPU", "MYRIAD"]
    assert [word for word in row.split() if word.isalpha() and word.islower()] == ["supported", "supported", "refused"]


def test_a_verbose_matrix_gives_each_cure():
    assert "irkit cut " in irkit_command("check", SAMPLE, "-d", "all", "--release", "2018R5", "-v").output


def test_all_means_the_devices_that_a_release_has():
    reports = json.loads(irkit_command("check", SAMPLE, "-d", "all", "--release", "2026.5", "--json").output)["reports"]
    assert [each["device"] for each in reports] == ["cpu", "gpu", "npu"]


def test_one_unreadable_file_does_not_lose_the_others(tmp_path):
    result = irkit_command("check", tmp_path / "absent.xml", SAMPLE, "-d", "gpu")
    assert result.exit_code == 2
    assert "unreadable" in result.output
    assert "supported (2018R5)" in result.output


@pytest.mark.parametrize("arguments", [(), (SAMPLE, "-d", "toaster"), (SAMPLE, "-d", "all", "--release", "1999")])
def test_bad_usage(arguments):
    assert irkit_command("check", *arguments).exit_code == 2


def test_where_argmax_runs():
    assert "accepted by 2019 R1 to 2020.1" in irkit_command("devices", "argmax").output
    entries = {
        each["device"]: each for each in json.loads(irkit_command("devices", "ArgMax", "--json").output)["layers"]
    }
    assert entries["myriad"]["accepted"] == ["2019R1", "2019R2", "2019R3", "2020.1"]
    assert entries["cpu"]["extension"][0] == "2018R4"


def test_devices_lists_releases_and_limits():
    assert "2018R4" in irkit_command("devices").output
    assert "3 or 4 axes" in irkit_command("devices", "Pad-1", "-d", "OAK", "--release", "2021.4").output
    assert "'ArgMax'" in irkit_command("devices", "ArgMx").output


def test_a_check_imports_no_numba():
    script = f"import sys, irkit; irkit.check({str(SAMPLE)!r}, 'myriad'); sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
