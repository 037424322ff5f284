"""No input changes in silence."""

import warnings

import numpy as np
import pytest

import irkit
from irkit.ir.model import Model
from irkit.ops.builder import Builder


def fed(data, dtype):
    builder = Builder(Model(11))
    builder.result(builder.parameter("x", (len(data),), dtype))
    return irkit.run(builder.model, np.asarray(data), backend="reference")[0].tolist()


@pytest.mark.parametrize(
    ("data", "dtype"),
    [
        ([1, 256], np.uint8),
        ([-1, 3], np.uint8),
        (np.uint8([200]), np.int8),
        ([2**31], np.int32),
        (np.float32([2**31]), np.int32),
        (np.uint64([2**63]), np.int64),
        ([1, np.nan], np.int32),
        ([np.inf], np.int64),
        ([np.nan], np.bool_),
        ([1e300], np.float32),
    ],
)
def test_a_cast_that_would_wrap_or_meets_nan_is_refused(data, dtype):
    with pytest.raises(irkit.IrkitError, match=r"'x' has the type .* cannot hold"):
        fed(data, dtype)


@pytest.mark.parametrize(
    ("data", "dtype", "result"),
    [([1, 255.5], np.uint8, [1, 255]), ([0, 2], np.bool_, [False, True]), ([2**24 + 1], np.float32, [2**24])],
)
def test_a_cast_that_loses_digits_warns(data, dtype, result):
    with pytest.warns(UserWarning, match=f"'x' .* {data[-1]} becomes"):
        assert fed(data, dtype) == result


@pytest.mark.parametrize(
    ("data", "dtype"),
    [
        ([0.0, 255.0], np.uint8),
        ([-(2**31), 2**31 - 1], np.int32),
        ([0, 1], np.bool_),
        ([True, False], np.int8),
        ([0.1, np.nan, -np.inf], np.float32),
        ([], np.int32),
    ],
)
def test_other_casts_pass_without_a_word(data, dtype):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        np.testing.assert_allclose(fed(data, dtype), data, rtol=1e-7)
