"""Gives buffers their places."""

import weakref
from collections.abc import Iterable, Mapping

import numpy as np

from irkit.errors import LimitError
from irkit.ir.model import Shape
from irkit.runtime.native.views import Buffer

ALIGNMENT = 64
_HUGE_PAGE = 2 << 20
_RECYCLED_BYTES = 1 << 20


def aligned_size(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT


def allocate(size: int) -> np.ndarray:
    """Bytes that start on a cache line. Large ones start on a huge page, which NumPy asks the system for."""
    alignment = _HUGE_PAGE if size >= _HUGE_PAGE // 4 else ALIGNMENT
    try:
        raw = np.empty(size + 2 * alignment, np.uint8)
    except (MemoryError, ValueError):
        raise LimitError(f"The model needs {size:,} bytes at once, and this machine cannot give them.") from None
    start = -raw.ctypes.data % alignment
    return raw[start : start + size]


class Recycler:
    """Gives out result arrays. The memory of a large one is used again once the caller has let go of every view of it,
    because fresh pages from the system can cost more than the layer that fills them."""

    def __init__(self) -> None:
        self._lent: dict[int, list[tuple[np.ndarray, weakref.ref[np.ndarray]]]] = {}

    def array(self, output: int, shape: Shape, dtype: np.dtype, room: int) -> np.ndarray:
        if room < _RECYCLED_BYTES:
            return np.ndarray(shape, dtype, np.empty(room, np.uint8))
        lent = [each for each in self._lent.get(output, ()) if len(each[0]) == room]
        block = next((block for block, loan in lent if loan() is None), None)
        block = allocate(room) if block is None else block
        loan = np.frombuffer(block.data, np.uint8)  # through a memoryview, so that views keep the loan alive
        # Two serve a loop that holds one result while it makes the next.
        self._lent[output] = [(block, weakref.ref(loan)), *(each for each in lent if each[0] is not block)][:2]
        return np.ndarray(shape, dtype, loan)


def share_memory(lifetimes: Mapping[Buffer, tuple[int, int]]) -> int:
    """Places buffers, largest first, so that those alive at the same time do not overlap. Gives the room needed."""
    alive: dict[int, list[Buffer]] = {}
    total = 0
    for buffer in sorted(lifetimes, key=lambda each: -each.size):
        times = range(lifetimes[buffer][0], lifetimes[buffer][1] + 1)
        position = 0
        for other in sorted({each for time in times for each in alive.get(time, ())}, key=lambda each: each.position):
            if position + buffer.size <= other.position:
                break
            position = max(position, aligned_size(other.position + other.size))
        buffer.position, total = position, max(total, position + buffer.size)
        for time in times:
            alive.setdefault(time, []).append(buffer)
    return aligned_size(total)


def store_constants(buffers: Iterable[Buffer]) -> None:
    """Writes those that have no place yet into one block, in the order given, which is the order of use."""
    fresh = [buffer for buffer in dict.fromkeys(buffers) if buffer.memory is None]
    block = allocate(sum(aligned_size(buffer.size) for buffer in fresh))
    start, position = block.ctypes.data, 0
    for buffer in fresh:
        memory = block[position : position + buffer.size]
        memory[:] = 0
        if buffer.fill:
            with np.errstate(all="ignore"):
                buffer.fill(np.frombuffer(memory, buffer.dtype, buffer.count))
        buffer.memory, buffer.position, buffer.fill = memory, start + position, None
        position += aligned_size(buffer.size)
