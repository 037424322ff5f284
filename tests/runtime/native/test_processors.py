"""The tests of the fast paths again, with bounds checks on, for each kind of processor."""

import os
import platform
import subprocess
import sys

import numpy as np
import pytest
from llvmlite import binding

from irkit.kernels.processor import processor
from tests.support import ROOT

FAST_PATHS = [
    "tests/runtime/native/test_elastic.py",
    "tests/runtime/native/test_typed.py",
    "tests/runtime/native/test_attention.py",
    "tests/runtime/native/test_integers.py",
    "tests/runtime/native/test_kernels.py",
    "tests/runtime/native/test_widening.py",
    "tests/runtime/test_random_networks.py",
]
on_x86 = pytest.mark.skipif(platform.machine().lower() not in ("x86_64", "amd64"), reason="needs an x86-64 processor")


def rerun(paths, settings):
    wanted = filter(None, settings.get("NUMBA_CPU_FEATURES", "").replace("+", "").split(","))
    if lacking := [feature for feature in wanted if not binding.get_host_cpu_features().get(feature)]:
        pytest.skip(f"this processor has no {lacking[0]}")
    environment = {**os.environ, **settings, "NUMBA_BOUNDSCHECK": "1", "IRKIT_EXAMPLES": "20"}
    command = [sys.executable, "-m", "pytest", "-q", "-x", "-p", "no:cacheprovider", *paths]
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout[-3000:]


@pytest.mark.parametrize(
    "settings",
    [
        pytest.param(
            {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+f16c"}, id="avx2", marks=on_x86
        ),
        pytest.param({"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}, id="plain"),
        pytest.param({"IRKIT_TEST_VECTORS": "16x32"}, id="tiles-of-avx512"),
        pytest.param({"IRKIT_TEST_VECTORS": "4x32"}, id="tiles-of-neon"),
    ],
)
def test_fast_paths_stay_right_and_in_bounds(settings):
    rerun(FAST_PATHS, settings)


@on_x86
@pytest.mark.parametrize(
    ("name", "features"),
    [("alderlake", "+avx2,+avxvnni"), ("skylake-avx512", "+avx512f,+avx512bw,+avx512dq,+avx512vl")],
)
def test_integers_stay_right_with_vnni_alone_or_avx512_alone(name, features):
    settings = {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": f"+avx,+fma,+f16c,{features}"}
    rerun(["tests/runtime/native/test_integers.py"], settings)


@on_x86
@pytest.mark.parametrize(
    ("name", "features"), [("cascadelake", "+avx512f,+avx512bw,+avx512vnni"), ("alderlake", "+avx2,+avxvnni")]
)
def test_the_product_of_bytes_compiles_for_vnni(name, features):
    """LLVM ends the process at an instruction that it cannot select. Running it takes such a processor."""
    script = (
        "from irkit.kernels import records; from irkit.kernels.source.building import build\n"
        "build(records.ConvolveWords, (1, 4), 'product')"
    )
    environment = {**os.environ, "NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": features}
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, env=environment, check=True)


@pytest.mark.parametrize(("listed_as", "is_there"), [("baseline", True), ("found", True), ("not found", False)])
def test_arms_dot_product_is_found_though_llvm_does_not_report_it(listed_as, is_there, monkeypatch):
    monkeypatch.delenv("NUMBA_CPU_NAME", raising=False)
    monkeypatch.delenv("NUMBA_CPU_FEATURES", raising=False)
    monkeypatch.setattr(np, "show_config", lambda _: {"SIMD Extensions": {listed_as: ["ASIMDDP"]}})
    assert processor.__wrapped__().has("dotprod") == is_there


def test_the_bounds_check_catches_a_short_buffer():
    script = (
        "import numpy as np; from irkit.kernels import records; from irkit.runtime.native.execute import direct\n"
        "direct.call(records.Saturate, rounds=1, y=np.zeros(16 * records.SATURATING_SUMS, 'f')); print('fits')\n"
        "direct.call(records.Saturate, rounds=1, y=np.zeros(1000, 'f')[:20])"
    )
    environment = {**os.environ, "NUMBA_BOUNDSCHECK": "1"}
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT, env=environment, capture_output=True, text=True, check=False
    )
    assert done.stdout == "fits\n"
    assert "went outside its buffer" in done.stderr
