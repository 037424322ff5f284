"""Forms that OpenVINO cannot judge, against their definitions."""

import math

import numpy as np
import pytest

from irkit.errors import ModelError
from irkit.ops.base import Fact, Undetermined
from irkit.ops.reference import infer_op, run_op
from tests.ops.building import floats, ints, parsed

SQUARE = {"strides": [1, 1], "dilations": [1, 1], "pads_begin": [0, 0], "pads_end": [0, 0]}


def test_erf_is_close_in_relative_terms():
    x = np.float32([0, 1e-30, 1e-6, -0.05, 0.099, 0.101, 0.5, -1, 3, 30])
    np.testing.assert_allclose(run_op(parsed("Erf"), [x])[0], [math.erf(each) for each in x], rtol=2e-6)


def test_a_negative_pad_crops():
    x = floats(1, 1, 4, 4)
    op = parsed("Convolution", **SQUARE | {"pads_begin": [-1, 0], "pads_end": [0, -2]})
    np.testing.assert_array_equal(run_op(op, [x, np.ones((1, 1, 1, 1), np.float32)])[0], x[..., 1:, :2])


def test_pdpd_broadcasting_starts_at_its_axis():
    a, b = floats(2, 3, 4), floats(3)
    op = parsed("Add", auto_broadcast="pdpd", **{"auto_broadcast.axis": 1})
    np.testing.assert_array_equal(run_op(op, [a, b])[0], a + b[:, None])


@pytest.mark.parametrize(("rounds_down", "wanted"), [(True, [3, -4, 2**61]), (False, [3, -3, 2**61])])
def test_integer_division_is_exact(rounds_down, wanted):
    assert run_op(parsed("Divide", m_pythondiv=rounds_down), [ints(7, -7, 2**62 + 1), ints(2)])[0].tolist() == wanted


def test_convert_saturates():
    x = np.float32([-1e30, -1.9, 1.9, 1e30])
    assert run_op(parsed("Convert", destination_type="u8"), [x])[0].tolist() == [0, 0, 1, 255]
    assert run_op(parsed("Convert", destination_type="i64"), [x])[0].tolist() == [-(2**63), -1, 1, 2**63 - 1]


def test_fake_quantize_with_equal_bounds_is_a_threshold():
    bounds = np.float32([[0.5], [0.5], [-1], [1]])
    assert run_op(parsed("FakeQuantize", levels=2), [np.float32([0, 0.5, 0.6]), *bounds])[0].tolist() == [-1, -1, 1]


@pytest.mark.parametrize("length", [4, 5, 9])
def test_a_real_transform_cuts_or_fills_its_signal(length):
    x = floats(6)
    signal = np.pad(x, (0, 3))[:length]
    angles = -2 * np.pi * np.outer(np.arange(length // 2 + 1), np.arange(length)) / length
    spectrum = run_op(parsed("RDFT", 9), [x, ints(0), ints(length)])[0]
    np.testing.assert_allclose(spectrum, np.stack([np.cos(angles) @ signal, np.sin(angles) @ signal], -1), atol=1e-6)
    np.testing.assert_allclose(run_op(parsed("IRDFT", 9), [spectrum, ints(0), ints(length)])[0], signal, atol=1e-6)


def test_a_query_that_sees_no_key_gives_zeros():
    value = floats(2, 3)
    mask = np.array([[False, False], [False, True]])
    found = run_op(parsed("ScaledDotProductAttention", 13), [floats(2, 4), floats(2, 4), value, mask])[0]
    np.testing.assert_array_equal(found, [[0, 0, 0], value[1]])


def test_an_op_whose_shape_depends_on_data_is_computed_once(monkeypatch):
    op, calls = parsed("NonZero", 3), []
    with pytest.raises(Undetermined):
        infer_op(op, [Fact((3,), np.int64)])
    run = op.run
    monkeypatch.setattr(op, "run", lambda x: calls.append(x) or run(x))
    assert run_op(op, [ints(5, 0, 7)])[0].tolist() == [[0, 2]]
    assert len(calls) == 1


def test_unknown_sizes_pass_through_a_window():
    facts = [Fact((-1, 3, -1, 9), np.float16), Fact((8, 3, 3, 3), np.float16)]
    (found,) = infer_op(parsed("Convolution", **SQUARE), facts)
    assert (found.shape, found.dtype) == ((-1, 8, -1, 7), np.float16)


def test_suppression_refuses_scores_that_are_not_floats():
    with pytest.raises(ModelError, match="scores is int64, but must be a float"):
        run_op(parsed("NonMaxSuppression", 9), [floats(1, 3, 4), ints([[1, 3, 2]]), ints(5), np.float32([0.5])])
