"""NumPy twins of the ONNX ops with which forms arrange weights and sizes, so that these reach the file as constants."""

from collections.abc import Callable

import numpy as np

from irkit.ops.shape_checks import require_room


def _reshape(x: np.ndarray, target: np.ndarray, allowzero: bool | None = None) -> np.ndarray:
    return x.reshape([size if size or allowzero else x.shape[axis] for axis, size in enumerate(target)])


def _divide(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b


def _range(start: np.ndarray, stop: np.ndarray, step: np.ndarray) -> np.ndarray:
    require_room([(stop - start) // step], start.dtype, "Its table of places")
    return np.arange(start.item(), stop.item(), step.item())


FOLDS: dict[str, Callable[..., np.ndarray]] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": _divide,
    "Neg": np.negative,
    "Max": np.maximum,
    "Min": np.minimum,
    "Equal": np.equal,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
    "Not": np.logical_not,
    "Where": np.where,
    "Range": _range,
    "Reshape": _reshape,
    "Gather": np.take,
    "Transpose": lambda x, perm: x.transpose(perm),
    "Unsqueeze": lambda x, axes: np.expand_dims(x, tuple(axes)),
    "Concat": lambda *parts, axis: np.concatenate(parts, axis),
    "ReduceSum": lambda x, axes, keepdims: x.sum(tuple(axes), keepdims=keepdims),
}
