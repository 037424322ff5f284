import re
import subprocess
import sys

from tests.support import ROOT

CASES = 300


def test_damaged_models_raise_only_irkit_errors(tmp_path):
    command = ["-m", "tests.fuzz.campaign", "--count", str(CASES), "--minutes", "10", "--folder", tmp_path]
    done = subprocess.run([sys.executable, *command], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr[-3000:]
    passed, refused = map(int, re.search(r"kernels: (\d+) passed, (\d+) refused", done.stdout).groups())
    assert min(passed, refused) > CASES / 20, "the damage is too light or too heavy to test the kernels"
