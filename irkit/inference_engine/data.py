"""Descriptions of tensors, and the memory that holds them."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy

import numpy as np

from irkit.inference_engine.errors import ArgumentError, Partial
from irkit.inference_engine.preprocessing import PreProcessInfo
from irkit.ir.element_types import element_type

_PRECISIONS = ("FP32", "FP64", "FP16", "I64", "U64", "I32", "U32", "I16", "I8", "U16", "U8", "BOOL")
_LAYOUT_BY_RANK = ("SCALAR", "C", "NC", "CHW", "NCHW", "NCDHW")
_CHANNELS_LAST = ("NHWC", "NDHWC")
_LAYOUTS = (*_LAYOUT_BY_RANK, *_CHANNELS_LAST, "HW", "OIHW", "ANY", "BLOCKED")


def default_layout(shape: Sequence[int]) -> str:
    return _LAYOUT_BY_RANK[len(shape)] if len(shape) < len(_LAYOUT_BY_RANK) else "BLOCKED"


class _Described(Partial):
    def __setattr__(self, name: str, value: object) -> None:
        allowed = {"precision": _PRECISIONS, "layout": _LAYOUTS}.get(name)
        if allowed and value not in allowed:
            raise ArgumentError(f"Unsupported {name} {value}! irkit.inference_engine takes: {', '.join(allowed)}.")
        super().__setattr__(name, value)


class _Sizes:
    """Each read gives a new list, as the engine's did: scripts change it to make the argument of `reshape`."""

    def __get__(self, owner: _Described, _: type) -> list[int]:
        return list(vars(owner)["_sizes"])

    def __set__(self, owner: _Described, sizes: Sequence[int]) -> None:
        vars(owner)["_sizes"] = tuple(map(int, sizes))


class TensorDesc(_Described):
    dims = _Sizes()
    """With the channels first, whatever the layout."""

    def __init__(self, precision: str, dims: Sequence[int], layout: str) -> None:
        self.precision, self.dims, self.layout = precision, dims, layout

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TensorDesc) and vars(self) == vars(other)

    def __repr__(self) -> str:
        return f"TensorDesc({self.precision!r}, {self.dims}, {self.layout!r})"


class DataPtr(_Described):
    shape = _Sizes()
    initialized = True

    def __init__(self, name: str, precision: str, shape: Sequence[int], layout: str) -> None:
        self.name, self.precision, self.shape, self.layout = name, precision, shape, layout

    @property
    def tensor_desc(self) -> TensorDesc:
        return TensorDesc(self.precision, self.shape, self.layout)


class InputInfoPtr(DataPtr):
    """Releases before 2020.4 had no `input_data` between an input and its shape."""

    def __init__(self, data: DataPtr) -> None:
        super().__init__(data.name, data.precision, data.shape, data.layout)
        self.preprocess_info = PreProcessInfo()

    @property
    def input_data(self) -> DataPtr:
        return self


class Blob(Partial):
    """Memory for one tensor. The buffer has the shape of `dims`, even if its bytes lie with the channels last."""

    def __init__(self, tensor_desc: TensorDesc, array: np.ndarray | None = None) -> None:
        dtype = element_type(tensor_desc.precision).dtype
        if array is None:
            array = np.zeros(tensor_desc.dims, dtype)
        if array.dtype != dtype:
            raise ArgumentError(
                f"Data type {array.dtype} of provided numpy array doesn't match to TensorDesc precision "
                f"{tensor_desc.precision}"
            )
        if array.size != np.prod(tensor_desc.dims):
            raise ArgumentError(f"An array of {list(array.shape)} does not fill a blob of {tensor_desc.dims}.")
        self._tensor_desc, self.buffer = copy(tensor_desc), np.asarray(array, order="C")

    @property
    def tensor_desc(self) -> TensorDesc:
        return copy(self._tensor_desc)


def tensor_in(blob: Blob) -> np.ndarray:
    """A view of the blob with the model's own axes."""
    dims = blob.tensor_desc.dims
    if blob.tensor_desc.layout in _CHANNELS_LAST:
        return np.moveaxis(blob.buffer.reshape(dims[0], *dims[2:], dims[1]), -1, 1)
    return blob.buffer.reshape(dims)


def blob_of(values: np.ndarray, data: DataPtr) -> Blob:
    """An output in the precision and layout that the script has asked for. Integers saturate."""
    blob = Blob(TensorDesc(data.precision, list(values.shape), data.layout))
    if blob.buffer.dtype.kind in "iu" and not np.can_cast(values.dtype, blob.buffer.dtype):
        limits = np.iinfo(blob.buffer.dtype)
        values = np.clip(values.astype(np.float64), limits.min, limits.max)
    with np.errstate(all="ignore"):
        tensor_in(blob)[...] = values
    return blob
