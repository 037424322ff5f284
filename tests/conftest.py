import os
import shutil

import pytest

from tests.support import SAMPLES

os.environ["CI"] = "true"  # keeps OpenVINO's telemetry off


@pytest.fixture
def sample(tmp_path):
    """The .xml of a copy of the sample segmenter, alone with its .bin in a scratch folder."""
    for suffix in (".xml", ".bin"):
        shutil.copy(SAMPLES / f"segmenter{suffix}", tmp_path / f"model{suffix}")
    return tmp_path / "model.xml"
