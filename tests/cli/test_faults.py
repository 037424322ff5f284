"""Faults of the machine reach the user as a message and an exit status, never as a traceback."""

import errno
import os
import subprocess
import sys

import pytest

from tests.cli.models import passing
from tests.support import SAMPLES

IRKIT = [sys.executable, "-m", "irkit"]
INFO = ["info", SAMPLES / "segmenter.xml"]


@pytest.mark.parametrize(
    ("fault", "status", "expected"),
    [
        (MemoryError(), 2, "Out of memory"),
        (OSError(errno.EIO, "Input/output error", "model.xml"), 2, "model.xml: Input/output error"),
        (KeyboardInterrupt(), 130, "Interrupted"),
    ],
)
def test_a_fault_is_one_line(fault, status, expected, cli, monkeypatch):
    def failing(*arguments):
        raise fault

    monkeypatch.setattr("irkit.ir.reader.parse_file", failing)
    done = cli(*INFO)
    assert done.status == status
    assert expected in done.err


@pytest.mark.skipif(os.name == "nt", reason="Windows reports a closed pipe in another way")
def test_a_closed_pipe_ends_the_command_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*IRKIT, *INFO], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no device that is always full")
def test_a_full_disk_under_stdout_is_reported():
    with open("/dev/full", "w") as full:
        done = subprocess.run([*IRKIT, *INFO], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (2, "Error: Reading or writing failed: No space left on device.\n")


def test_a_name_that_the_console_cannot_show_is_escaped(tmp_path):
    model = passing(tmp_path / "m.xml", 入力=(1,))
    done = subprocess.run(
        [*IRKIT, "info", model], capture_output=True, env={**os.environ, "PYTHONIOENCODING": "cp1252"}
    )
    assert done.returncode == 0
    assert rb"\u5165\u529b" in done.stdout
