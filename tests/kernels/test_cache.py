"""A kernel cache that is damaged, stale, unwritable or contended costs only time."""

import os
import pickle
import signal
import subprocess
import sys
import threading

import pytest

from irkit.kernels import cache, records, second_core
from irkit.kernels.shelter import sheltered
from tests.support import ROOT

SCRIPT = """
import sys, numpy as np
from irkit.kernels import records
from irkit.runtime.native.execute import direct
y = np.ones(16 * records.SATURATING_SUMS, "f")
direct.call(records.Saturate, rounds=3, y=y)
print(y[0], "compiled" if "numba" in sys.modules else "cached")
"""


def start(folder, **options):
    environment = {**os.environ, "IRKIT_CACHE_DIR": str(folder)}
    return subprocess.Popen(
        [sys.executable, "-c", SCRIPT], cwd=ROOT, env=environment, stdout=subprocess.PIPE, text=True, **options
    )


def outcome(process):
    return process.communicate()[0].strip()


def test_two_writers_then_a_warm_start_then_damage(tmp_path):
    assert {outcome(each).split()[0] for each in [start(tmp_path), start(tmp_path)]} == {"4.0"}
    assert outcome(start(tmp_path)) == "4.0 cached"
    (stored,) = (path for path in tmp_path.rglob("*") if path.is_file())
    stored.write_bytes(stored.read_bytes()[:-40] + bytes(40))
    assert outcome(start(tmp_path)) == "4.0 compiled"
    assert outcome(start(tmp_path)) == "4.0 cached"


def test_a_second_process_compiles_from_the_other_end(tmp_path, monkeypatch):
    monkeypatch.setenv("IRKIT_CACHE_DIR", str(tmp_path))
    wanted = pickle.dumps([("irkit_saturate", (records.Saturate, None))])
    with second_core._start() as process:
        process.stdin.write(wanted)
        assert process.wait() == 0
    assert outcome(start(tmp_path)) == "4.0 cached"


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
def test_ctrl_c_ends_the_wait_for_a_compile_and_leaves_numba_alone():
    interrupted, finished = threading.Event(), threading.Event()

    def compiling():
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        interrupted.wait()
        finished.set()

    with pytest.raises(KeyboardInterrupt):
        sheltered(compiling)
    interrupted.set()
    assert sheltered(finished.is_set)


def test_a_cache_that_cannot_be_written(tmp_path):
    (tmp_path / "file").touch()
    assert outcome(start(tmp_path / "file" / "cache")) == "4.0 compiled"


def test_an_entry_made_from_other_sources_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setenv("IRKIT_CACHE_DIR", str(tmp_path))
    cache.remember("kernel", b"code")
    assert cache.recall("kernel") == b"code"
    (folder,) = tmp_path.iterdir()
    folder.rename(tmp_path / "newer")
    monkeypatch.setattr(cache, "_fingerprint", lambda: "newer")
    assert cache.recall("kernel") is None


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a pseudo-terminal")
def test_the_first_compile_shows_progress_on_a_terminal_only(tmp_path, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    screen, terminal = os.openpty()
    assert outcome(start(tmp_path / "shown", stderr=terminal)) == "4.0 compiled"
    assert b"Compiling kernels" in os.read(screen, 1 << 16)
    os.close(screen), os.close(terminal)
    assert start(tmp_path / "quiet", stderr=subprocess.PIPE).communicate() == ("4.0 compiled\n", "")
