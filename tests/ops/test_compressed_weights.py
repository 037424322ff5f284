"""Weights stored small, and widened by the subgraphs that OpenVINO's compression writes."""

import numpy as np
import pytest

from tests.ops import peer
from tests.ops.building import floats

ov = peer.ov
ops = ov.opset13
RANGES = {"u8": (0, 255), "i8": (-128, 127), "u4": (0, 15), "i4": (-8, 7), "u2": (0, 3)}


@pytest.mark.parametrize("kind", [*RANGES, "f16", "bf16", "nf4", "f8e4m3", "f8e5m2", "f4e2m1"])
def test_weights_in_groups_with_a_zero_point_and_a_scale(kind, tmp_path):
    shape = [5, 2, 16]
    values = (
        np.random.default_rng(0).integers(*RANGES[kind], shape, endpoint=True) if kind in RANGES else floats(*shape)
    )
    stored = ov.op.Constant(getattr(ov.Type, kind), ov.Shape(shape), values.ravel().tolist())
    zero_points, scales = np.ones((5, 2, 1), np.float32), floats(5, 2, 1)
    weights = ops.reshape((ops.convert(stored, "f32") - zero_points) * scales, [5, 32], False)
    x = ops.parameter([3, 32], np.float32)
    peer.assert_agrees(ov.Model([ops.matmul(x, weights, False, True)], [x]), [floats(3, 32)], tmp_path, compress=True)
