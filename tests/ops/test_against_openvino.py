"""Every op and version beside today's OpenVINO, on both back ends. IRKIT_EXAMPLES=200 makes the run longer."""

import os

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, note, settings
from hypothesis import strategies as st

from tests.ops import peer
from tests.ops.building import floats
from tests.ops.cases import MAKERS
from tests.ops.drawing import Case, Draw, const

EXAMPLES = int(os.environ.get("IRKIT_EXAMPLES", 3))
# These have the most forms, or kernels of their own.
RICH = ("Convolution", "Pool", "Interpolate", "MatMul", "StridedSlice")


@pytest.mark.parametrize(("name", "version"), sorted(MAKERS))
def test_op_agrees_with_openvino(name, version, tmp_path):
    @settings(
        max_examples=EXAMPLES * (4 if any(word in name for word in RICH) else 1),
        derandomize=True,
        deadline=None,
        database=None,
        phases=[Phase.generate],  # a smaller seed is no simpler
        suppress_health_check=list(HealthCheck),
    )
    @given(st.integers(0, 2**32))
    def compare(seed):
        draw = Draw(name, version, seed)
        case = MAKERS[name, version](draw)
        note(repr(case))
        model, feed = peer.one_layer_model(name, version, case, dynamic=draw.integer(0, 3) == 0)
        peer.assert_agrees(model, feed, tmp_path, case.judge)

    compare()


@pytest.mark.parametrize("rounding", ["ceil", "ceil_torch"])
@pytest.mark.parametrize("exclude_pad", [False, True])
@pytest.mark.parametrize("pads", [[0, 0], [1, 0], [1, 1]])
def test_the_divisor_of_a_window_that_overhangs(rounding, exclude_pad, pads, tmp_path):
    window = {"kernel": [3, 3], "strides": [2, 2], "pads_begin": pads, "pads_end": pads, "rounding_type": rounding}
    case = Case(floats(1, 3, 6, 8), **window, **{"exclude-pad": exclude_pad})
    peer.assert_agrees(*peer.one_layer_model("AvgPool", 14, case), tmp_path)


@pytest.mark.parametrize("threshold", [0.25, 0.5, 1])
def test_suppression_of_boxes_that_tie(threshold, tmp_path):
    """On whole numbers, many overlaps equal the threshold, and many boxes touch or have no area."""
    random = np.random.default_rng(0)
    boxes, scores = random.integers(0, 4, (2, 40, 4)), random.permutation(160).reshape(2, 2, 40) / 160
    settings = const(30), const(threshold, np.float32), const(0.1, np.float32)
    case = Case(boxes.astype(np.float32), scores.astype(np.float32), *settings)
    peer.assert_agrees(*peer.one_layer_model("NonMaxSuppression", 9, case), tmp_path)
