"""Writes kernel calls as the words that the scheduler walks."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from irkit.kernels import library
from irkit.kernels.processor import processor
from irkit.kernels.records import FLOAT, SLOT_SHIFT, Record, layout
from irkit.runtime.native.sizes import Lazy
from irkit.runtime.native.tile_ops.loops import Address


def addresses(record: Record) -> Iterator[Address]:
    return (value for value in vars(record).values() if isinstance(value, Address))


def record_words(record: Record) -> list[Any]:
    """Each word is a number, or an array with one for each task. Operands that the record leaves out come last."""
    words: list[Any] = []
    record_class: Any = type(record)
    for name, ((kind, dtype), _) in layout(record_class).items():
        value = getattr(record, name)
        if value is None:
            break
        if kind != "value":
            buffer = value.buffer
            assert dtype is None or buffer.dtype == dtype, (
                f"{record_class.__name__}.{name} takes {dtype}, not {buffer.dtype}"
            )
            words.append((buffer.slot << SLOT_SHIFT) + buffer.position + value.offset * buffer.dtype.itemsize)
            if processor().checked:
                words += [value.offset, buffer.size // buffer.dtype.itemsize]
            if kind == "grid":
                words += value.steps
        elif dtype == FLOAT:
            with np.errstate(over="ignore"):
                words.append(int(np.float32(value).view(np.uint32)))
        else:
            words.append(value)
    return words


def task_table(records: Sequence[Record], tasks: int) -> tuple[np.ndarray, dict[int, Lazy]]:
    """[task, word], and the words that each call must fill in."""
    words: list[Any] = []
    for record in records:
        own = record_words(record)
        words += [library.address((type(record), record.variant)), len(own) + 2, *own]
    varying = [index for index, word in enumerate(words) if isinstance(word, np.ndarray)]
    table = np.empty((tasks, len(words)), np.int64)
    table[:] = [0 if isinstance(word, (np.ndarray, Lazy)) else word for word in words]
    for index in varying:
        table[:, index] = words[index]
    return table, {index: word for index, word in enumerate(words) if isinstance(word, Lazy)}
