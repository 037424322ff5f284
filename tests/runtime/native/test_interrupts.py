"""A long run comes back to Python between slices, so that Ctrl-C can end it."""

import ctypes
import itertools
import os
import signal
import subprocess
import sys
import time

import pytest

import irkit
from irkit.runtime.native.execute import program
from irkit.runtime.native.schedule import tiling
from tests.runtime.native.test_elastic import Transformer
from tests.runtime.networks import Net, assert_close
from tests.support import ROOT


@pytest.fixture
def slices(monkeypatch):
    """Every run is long, by a clock on which each look takes 20 ms. Gives a list that grows with each slice."""
    ticks, made, run_slice = itertools.count(), [], program.Stretch._run_slice

    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(ctypes.c_int64), ctypes.c_int)
    def timespec_get(moment, base):
        moment[0], moment[1] = divmod(next(ticks) * 20_000_000, 10**9)
        return base

    monkeypatch.setattr(program, "clock", lambda: ctypes.cast(timespec_get, ctypes.c_void_p).value)
    monkeypatch.setattr(program, "_BRIEF_CYCLES", 0)
    monkeypatch.setattr(tiling, "_LONGEST_TASK_CYCLES", 3000)
    monkeypatch.setattr(program.Stretch, "_run_slice", lambda self: made.append(run_slice(self)))
    return made


@pytest.mark.parametrize("threads", [1, 3])
def test_a_network_that_was_interrupted_runs_on(threads, slices, monkeypatch):
    net = Net()
    network = net.agrees(net.conv(net.conv(net.input(1, 16, 192, 12), 32, 3), 16, 3), threads=threads)
    expected = network(net.feed)
    assert len(slices) > 6

    def one_slice_only(self):
        run_slice(self)
        raise KeyboardInterrupt

    run_slice = program.Stretch._run_slice
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(program.Stretch, "_run_slice", one_slice_only)
        network(net.values((1, 16, 192, 12)))
    assert_close(network(net.feed), expected, 0)


@pytest.mark.parametrize("threads", [1, 3])
def test_a_program_for_every_length_has_short_tasks_too(threads, slices):
    net = Transformer()
    model = net.finished(net.add("SoftMax", net.linear(net.parameter("x", (1, -1, 24)), 800), axis=2))
    network = irkit.compile(model, threads=threads)
    for length in (1, 90, 37):
        x = net.values((1, length, 24))
        assert_close(network(x), irkit.run(model, x, backend="reference"), 1e-4)
    assert len(slices) > 6 and network._executor.plans.cache_info().currsize == 0


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
@pytest.mark.parametrize("threads", ["1", "2"])
def test_ctrl_c_ends_a_command_inside_a_step_of_many_minutes(threads, tmp_path):
    net = Net()
    x = net.parameter("x", (1, 16, 1400, 1400))
    net.finished(net.conv(x, 16, 201, pad=0)).save(tmp_path / "slow.xml")
    command = [sys.executable, "-m", "irkit", "run", tmp_path / "slow.xml", "--threads", threads]
    environment = {**os.environ, "IRKIT_DEBUG": "plan"}
    with subprocess.Popen(command, cwd=ROOT, env=environment, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any(line.startswith("Steps") for line in process.stderr)
            time.sleep(1)
            process.send_signal(signal.SIGINT)
            assert process.wait(20) == 130
            assert process.stderr.read().endswith("\nInterrupted.\n")
        finally:
            process.kill()
