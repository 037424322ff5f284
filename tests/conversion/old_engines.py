"""Drives the vendor's old engines, which $ORACLES names."""

import json
import subprocess

import numpy as np

from tests.support import CORPUS, ORACLES


def run_on(release, path, feed):
    """The outputs of the release's CPU plugin, by name."""
    given, made = path.with_suffix(".in.npz"), path.with_suffix(".out.npz")
    np.savez(given, **feed)
    if release in ("2021.4", "2022.3"):
        command = [ORACLES / f"python-{release}", CORPUS.parent / "oracles/run_cpu.py", path, given, made]
    else:
        command = [ORACLES / "legacy", path, path.with_suffix(".bin"), given, made, "--release", release]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert not done.returncode, done.stderr[-500:]
    with np.load(made) as stored:
        return dict(stored)


def assert_compiles_for_myriad(path):
    done = subprocess.run([ORACLES / "myriad", path], capture_output=True, text=True, check=True, timeout=300)
    verdict = json.loads(done.stdout)[0]
    assert verdict["compiles"], verdict["message"]
