import os
import re
import shutil
from importlib import metadata

import pytest
from packaging.version import Version

from tests.support import SAMPLES

os.environ["CI"] = "true"  # keeps OpenVINO's telemetry off
os.environ["IRKIT_DEBUG"] = "verify"  # every plan of the native back end is checked


# Old Pythons and `make test-lowest` bring old peers. A row: package, a version that is right, tests, fault.
OLD_PEER_FAULTS = [
    ("openvino", "2026.5", r"\[Divide-1", "truncates an integer Divide that should round down"),
    ("onnx", "1.24", r"tests.onnx.*\[(Pad-12|BatchToSpace)", "cannot evaluate a Pad that crops"),
    ("onnx", "1.20", r"tests.onnx.*\[HardSigmoid", "evaluates HardSigmoid in the wrong type"),
    ("numpy", "2", r"tests.onnx.*\[DeformableConv", "broadcasts too few arrays for onnx's DeformConv"),
]


def pytest_collection_modifyitems(items):
    for package, right, pattern, fault in OLD_PEER_FAULTS:
        installed = next((each.version for each in metadata.distributions(name=package)), right)
        if Version(installed) < Version(right):
            for item in (each for each in items if re.search(pattern, each.nodeid)):
                item.add_marker(pytest.mark.skip(reason=f"{package} {installed} {fault}"))


@pytest.fixture
def sample(tmp_path):
    """The .xml of a copy of the sample segmenter, alone with its .bin in a scratch folder."""
    for suffix in (".xml", ".bin"):
        shutil.copy(SAMPLES / f"segmenter{suffix}", tmp_path / f"model{suffix}")
    return tmp_path / "model.xml"
