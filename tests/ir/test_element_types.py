import numpy as np
import pytest

from irkit.ir.element_types import decode, element_type

EVERY_BYTE = np.arange(256, dtype=np.uint8)


@pytest.mark.parametrize(
    ("name", "peer_name"),
    [
        ("bf16", "bfloat16"),
        ("f8e4m3", "float8_e4m3fn"),
        ("f8e5m2", "float8_e5m2"),
        ("f8e8m0", "float8_e8m0fnu"),
    ],
)
def test_small_floats_decode_as_ml_dtypes_does(name, peer_name):
    expected = EVERY_BYTE.view(getattr(pytest.importorskip("ml_dtypes", "0.5"), peer_name)).astype(np.float32)
    np.testing.assert_array_equal(decode(EVERY_BYTE, element_type(name), len(expected)), expected)


@pytest.mark.parametrize("name", ["u1", "u2", "u4", "i4", "nf4", "f4e2m1"])
def test_packed_types_decode_as_openvino_does(name):
    ov = pytest.importorskip("openvino")
    kind = element_type(name)
    count = 256 * 8 // kind.bits
    packed = ov.Tensor(getattr(ov.Type, name), [count])
    packed.data.view(np.uint8)[:] = EVERY_BYTE
    converted = ov.opset13.convert(ov.op.Constant(packed), "f32")
    expected = [ov.Tensor(ov.Type.f32, [count])]
    assert converted.evaluate(expected, [packed])
    np.testing.assert_array_equal(decode(EVERY_BYTE, kind, count), expected[0].data)
