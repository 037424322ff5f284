"""Single kernel calls on NumPy arrays, for the few uses outside a plan."""

from typing import Any

import numpy as np

from irkit.kernels import library, records
from irkit.runtime.native.schedule.encoding import record_words
from irkit.runtime.native.tile_ops.loops import Address
from irkit.runtime.native.views import Buffer


def _address(array: np.ndarray) -> Address:
    return Address(Buffer(array.size, array.dtype, records.WEIGHTS_SLOT, array.ctypes.data, has_slack=False))


def call(kind: type[records.Record], **fields: Any) -> None:
    """Arrays must be contiguous, and end in the slack that kernels read."""
    record = kind(**{name: _address(each) if isinstance(each, np.ndarray) else each for name, each in fields.items()})
    words = np.array(record_words(record), np.int64)
    faults, bases = np.zeros(records.SLACK, np.int64), np.zeros(records.FIRST_ARRAY_SLOT, np.int64)
    bases[records.FAULT_SLOT] = faults.ctypes.data
    library.Entry(library.address((kind, None)))(words.ctypes.data, bases.ctypes.data)
    require_in_bounds(faults)


def require_in_bounds(faults: np.ndarray) -> None:
    if faults[0]:
        raise IndexError("A kernel went outside its buffer. This is a fault in irkit.")


def suppress(boxes: np.ndarray, groups: np.ndarray, threshold: float, limit: int, border: float) -> np.ndarray:
    """As `irkit.ops.boxes.suppress`."""
    count, limit = len(boxes), max(min(limit, len(boxes)), 0)
    kept = np.empty(limit + 1, np.int64)
    call(
        records.Suppress,
        boxes=np.ascontiguousarray(boxes, np.float32).reshape(count, 4),
        groups=np.ascontiguousarray(groups, np.int64).reshape(count),
        count=count,
        limit=limit,
        threshold=threshold,
        border=border,
        kept=kept,
        notes=np.zeros((6, limit + records.SLACK), np.float32),
    )
    return kept[1 : 1 + kept[0]]


def bin_means(features: np.ndarray, images: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """As `irkit.ops.boxes.bin_means`."""
    (_, channels, height, width), (count, grid, _) = features.shape, starts.shape
    means = np.empty((count, channels // grid**2, grid, grid), np.float32)
    call(
        records.BinMeans,
        x=np.ascontiguousarray(np.moveaxis(features, 1, -1), np.float32),
        y=means,
        first_rows=np.ascontiguousarray(images * height, np.int64),
        starts=np.ascontiguousarray(starts, np.int64),
        ends=np.ascontiguousarray(ends, np.int64),
        count=count,
        grid=grid,
        channels=channels,
        width=width,
    )
    return means
