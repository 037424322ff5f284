"""Weights stored small, and widened by the subgraphs that OpenVINO's compression writes."""

import numpy as np
import pytest

from tests.ops import peer
from tests.ops.building import floats

ov = peer.ov
ops = ov.opset13
RANGES = {"u8": (0, 255), "i8": (-128, 127), "u4": (0, 15), "i4": (-8, 7), "u2": (0, 3), "u3": (0, 7), "u6": (0, 63)}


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


def binary_convolution_model(channels, pad_value):
    bits = floats(8, channels, 3, 3) > 0
    weights = ov.op.Constant(ov.Type.u1, ov.Shape(bits.shape), bits.ravel().astype(int).tolist())
    x = ops.parameter([1, channels, 5, 6], np.float32)
    signs = ops.fake_quantize(x, *(np.full((1, 1, 1, 1), bound, np.float32) for bound in (0, 0, 0, 1)), 2)
    layer = ops.binary_convolution(signs, weights, [1, 1], [1, 1], [1, 1], [1, 1], "xnor-popcount", pad_value)
    return ov.Model([layer], [x]), [floats(1, channels, 5, 6)]


@pytest.mark.parametrize(("channels", "pad_value"), [(8, 1.0), (16, -1.0), (32, 0.0)])
def test_binary_convolution_reads_bits_as_the_cpu_plugin_does(channels, pad_value, tmp_path):
    peer.assert_agrees(*binary_convolution_model(channels, pad_value), tmp_path)
