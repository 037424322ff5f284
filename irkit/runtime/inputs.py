"""The boundary where a caller's data becomes checked arrays of the model's types."""

import math
import warnings
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from irkit import limits
from irkit.errors import InputError, InputWarning, UnsupportedError, unknown_name
from irkit.ir.bounds import allows, example_shape
from irkit.ir.element_types import compute_dtype
from irkit.ir.model import Model, Shape, Tensor
from irkit.ir.names import names_of, positions
from irkit.ops.base import Fact
from irkit.text import shape_text


class Inlet:
    """Matches an array, a list of arrays or a mapping by name to a model's inputs."""

    def __init__(self, model: Model, optional: Collection[int] = ()) -> None:
        """`optional` holds the positions of inputs that no wanted output depends on."""
        self.ports = model.inputs
        self.required = [index for index in range(len(self.ports)) if index not in optional]
        self._any_rank = [model.layer(port.ref.layer).has_any_rank for port in self.ports]
        self._positions = positions(names_of(model, self.ports))

    def arrays(self, data: Any) -> list[np.ndarray]:
        """One array for each required input."""
        return list(self.some(data, self.required).values())

    def some(self, data: Any, wanted: Sequence[int]) -> dict[int, np.ndarray]:
        """The arrays for the inputs at these positions. The data may lack the others."""
        given = self._by_position(data)
        missing = [self.ports[index] for index in wanted if index not in given]
        if missing:
            listed = ", ".join(f"{port.name!r} {port.shape_text}" for port in missing)
            raise InputError(f"No data was given for {listed}. Pass a mapping with an array for each input's name.")
        return {index: cast_input(self.ports[index], given[index], self._any_rank[index]) for index in wanted}

    def _by_position(self, data: Any) -> dict[int, Any]:
        if isinstance(data, np.ndarray) and len(self.required) == 1:
            return {self.required[0]: data}
        if isinstance(data, Mapping):
            return {self._position(key): data[key] for key in data}
        if data is None:
            return {}
        if isinstance(data, (list, tuple)) and len(data) == len(self.ports):
            # For one input, [x] may be a list of one array or the values themselves, with a batch of one.
            is_values = len(data) == 1 and not (
                isinstance(data[0], np.ndarray) and data[0].ndim == len(self.ports[0].shape)
            )
            if not is_values:
                return dict(enumerate(data))
        if len(self.required) > 1:
            names = ", ".join(repr(port.name) for port in self.ports)
            raise InputError(f"The model has {len(self.ports)} inputs: {names}. Pass an array for each, by name.")
        return dict.fromkeys(self.required, data)

    def _position(self, key: object) -> int:
        if isinstance(key, Tensor):
            key = key.name
        if isinstance(key, int) and 0 <= key < len(self.ports):
            return key
        if not isinstance(key, str) or key not in self._positions:
            raise unknown_name("input", key, [port.name for port in self.ports])
        return self._positions[key]


def input_fact(model: Model, port: Tensor) -> Fact:
    """What is known of an input or a variable before any data comes."""
    return Fact((-1,) if model.layer(port.ref.layer).has_any_rank else port.shape, _run_dtype(port))


def cast_input(port: Tensor, data: Any, any_rank: bool = False, role: str = "Input") -> np.ndarray:
    subject = f"{role} {port.name!r}"
    try:
        array = np.asarray(data)
    except (ValueError, TypeError) as error:
        raise InputError(f"The data for {role.lower()} {port.name!r} is not an array: {error}") from None
    if array.dtype.kind not in "fiub":
        raise InputError(f"{subject} takes real numbers, but the data has the type {array.dtype}.")
    if array.shape != port.shape and not any_rank:
        _check_shape(port, array.shape, subject)
    dtype = _run_dtype(port)
    return array if array.dtype == dtype else _converted(array, dtype, subject)


def _converted(array: np.ndarray, dtype: np.dtype, subject: str) -> np.ndarray:
    """Refuses what the type cannot hold, and warns of what it holds only roughly. A float may lose its last digits."""
    with np.errstate(all="ignore"):
        made = array.astype(dtype, order="C")
        if not array.size or (np.can_cast(array.dtype, dtype) and dtype.itemsize > array.itemsize):
            return made
        if dtype.kind == array.dtype.kind == "f":
            beyond, changed = array[np.isinf(made) & np.isfinite(array)].tolist(), np.empty(0)
        else:
            extremes = array.min().item(), array.max().item()  # Python's numbers compare exactly
            beyond = [value for value in extremes if not _holds(dtype, value)]
            changed = array[made.astype(array.dtype) != array]
    if beyond:
        raise InputError(
            f"{subject} has the type {dtype}, which cannot hold the value {beyond[0]}. Scale or clip the data."
        )
    if changed.size:
        loss = "drops its fractions" if dtype.kind in "iu" else "changes it"
        example = f"{changed[0]!s} becomes {changed[0].astype(dtype)!s}"
        message = f"{subject} has the type {dtype}, and casting the {array.dtype} data {loss}: {example}."
        warnings.warn(message, InputWarning, stacklevel=2)
    return made


def _holds(dtype: np.dtype, value: float) -> bool:
    if dtype.kind in "iu":
        return math.isfinite(value) and np.iinfo(dtype).min <= math.trunc(value) <= np.iinfo(dtype).max
    return not math.isnan(value)


def _run_dtype(port: Tensor) -> np.dtype:
    if port.dtype.kind not in "fiub":
        raise UnsupportedError(f"Input {port.name!r} is not of a numeric type, and irkit computes only with numbers.")
    return compute_dtype(port.dtype)


def fits(declared: Shape, shape: Shape) -> bool:
    return len(declared) == len(shape) and all(want in (-1, size) for want, size in zip(declared, shape, strict=True))


def _check_shape(port: Tensor, shape: Shape, subject: str) -> None:
    if allows(port.bounds, shape):
        return
    advice = "Resize the data, or give the model another size with `irkit reshape`."
    if fits(port.shape, (1, *shape)):
        advice = "Add the batch axis: x[None]."
    elif len(shape) == 4 and fits(port.shape, (shape[0], shape[3], shape[1], shape[2])):
        advice = "The model takes channels first: x.transpose(0, 3, 1, 2)."
    raise InputError(f"{subject} has the shape {port.shape_text}, but the data has {shape_text(shape)}. {advice}")


def random_inputs(
    model: Model, seed: int = 0, shapes: Mapping[str, Sequence[int]] | None = None
) -> dict[str, np.ndarray]:
    """Seeded data: floats in 0..1, bytes over their range, and 0 or 1 for integers, which may be indices or masks.

    Where `shapes` is silent, dynamic sizes are those of `example_shape`.
    """
    generator = np.random.default_rng(seed)
    made = {}
    for port in model.inputs:
        shape = tuple((shapes or {}).get(port.name) or example_shape(port.bounds))
        dtype = _run_dtype(port)
        limits.TENSOR_BYTES.enforce(int(np.prod(shape, dtype=object)) * dtype.itemsize, f"Input {port.name!r}")
        if dtype.kind == "f":
            made[port.name] = np.asarray(generator.random(shape, np.float32))
        else:
            made[port.name] = np.asarray(generator.integers(0, 256 if dtype == np.uint8 else 2, shape, dtype))
    return made
