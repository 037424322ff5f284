"""The .bin, mapped on first use, and the blobs that point into it."""

from __future__ import annotations

import errno
import mmap
import os
import weakref
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from irkit.errors import InputError, ModelError, WeightsError
from irkit.ir.atomic import open_shared
from irkit.ir.element_types import ElementType, decode, element_type, element_type_of
from irkit.ir.packing import decode_early, early_size
from irkit.ir.recognise import recognise_placeholder

SUPPLY_THE_WEIGHTS = "Put it beside the .xml, or name it with -w (weights= in Python)."
_MAPPED_TOGETHER = 2 << 20
"""Reading one page may map its neighbours in a run of this many bytes."""
# Not a WeakSet: this can be listed while other threads add to it, with no lock for a fork to inherit.
_LIVE_FILES: weakref.WeakValueDictionary[int, WeightsFile] = weakref.WeakValueDictionary()


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return (status.st_size, status.st_mtime_ns) if path.is_file() else None


class WeightsFile:
    """A .bin that may be absent. Nothing is opened until a blob is read."""

    def __init__(self, path: Path, content: bytes | None = None) -> None:
        """With `content`, the path only names it in messages."""
        self.path = Path(os.path.abspath(path))
        self.bytes_needed = 0
        """The end of the last blob that the XML names."""
        self._identity = _identity(self.path)
        self._content = None if content is None else np.frombuffer(content, np.uint8)
        _LIVE_FILES[id(self)] = self

    @property
    def size(self) -> int | None:
        """The bytes present, or None if there is no file."""
        if self._content is not None:
            return len(self._content)
        identity = _identity(self.path)
        return identity and identity[0]

    def content(self) -> np.ndarray:
        """The whole file as read-only bytes."""
        if self._content is None:
            self._content = self._map()
        return self._content

    def release(self, start: int, end: int) -> None:
        mapping = getattr(getattr(self._content, "base", None), "obj", None)
        if isinstance(mapping, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED") and start < end <= len(mapping):
            start -= start % _MAPPED_TOGETHER
            mapping.madvise(mmap.MADV_DONTNEED, start, end - start + -end % _MAPPED_TOGETHER)

    def _map(self) -> np.ndarray:
        identity = _identity(self.path)
        if identity is None:
            raise WeightsError(
                f"The weights file {self.path} is missing; the model needs {self.bytes_needed:,} bytes from it. "
                + SUPPLY_THE_WEIGHTS
            )
        if self._identity not in (None, identity):
            raise WeightsError(f"{self.path} has changed since the model was loaded. Load the model again.")
        if identity[0] == 0:
            return np.frombuffer(b"", np.uint8)
        try:
            with open_shared(self.path) as file:
                content = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)
        except (OSError, ValueError) as error:
            if isinstance(error, ValueError) or error.errno == errno.ENOMEM:
                raise WeightsError(
                    f"{self.path} has {identity[0]:,} bytes, more than this process has room to map. "
                    "A 32-bit Python maps less than 2 GB, so use a 64-bit one, or raise the limit on its memory."
                ) from None
            raise WeightsError(f"Cannot read {self.path}: {error.strerror}.") from None
        if placeholder := recognise_placeholder(content[:4096].tobytes()):
            raise WeightsError(f"{self.path} is {placeholder}")
        return content

    def __getstate__(self) -> dict[str, Any]:
        # By value: the process that unpickles may not see the same file.
        try:
            return {**vars(self), "_content": self.content().tobytes()}
        except WeightsError:  # it can still be checked, and says the same if its values are needed
            return vars(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if state["_content"] is not None:
            self._content = np.frombuffer(state["_content"], np.uint8)


def keep_loaded_models_valid(path: Path) -> None:
    """Lets every model that reads `path` keep the present bytes, before a save replaces the file."""
    for reference in _LIVE_FILES.valuerefs():
        file = reference()
        if file is not None and os.path.realpath(file.path) == os.path.realpath(path):
            with suppress(WeightsError):
                file.content()


@dataclass(frozen=True, eq=False)
class Blob:
    """A run of bytes, in a .bin or in memory. Blobs never change, so copies of a model share them."""

    source: WeightsFile | np.ndarray
    offset: int
    size: int
    precision: str | None = None
    """The element type, where the blob states its own."""
    tag_attributes: dict[str, str] = field(default_factory=dict, repr=False)
    inherited_precision: str | None = field(default=None, repr=False)
    """The element type that its layer gives it. It is not saved."""
    is_packed_early: bool = field(default=False, repr=False)
    """Whether its bits are in the order of earlier releases. The file's maker stands for this when it is saved."""

    @classmethod
    def of(cls, values: np.ndarray) -> Blob:
        stored = np.ascontiguousarray(values, values.dtype.newbyteorder("<")).reshape(-1).view(np.uint8)
        stored.flags.writeable = False
        return cls(stored, 0, len(stored), element_type_of(values.dtype).precision)

    @property
    def available(self) -> bool:
        """Whether the bytes are there to be read."""
        if isinstance(self.source, WeightsFile):
            return self.size == 0 or self.offset + self.size <= (self.source.size or 0)
        return True

    def raw(self) -> np.ndarray:
        """The bytes, read-only. This is the one place that reads weights, so the one that checks their range."""
        if not isinstance(self.source, WeightsFile):
            return self.source[self.offset : self.offset + self.size]
        if self.size == 0:
            return np.frombuffer(b"", np.uint8)
        content = self.source.content()
        if self.offset + self.size > len(content):
            raise WeightsError(
                f"Its weights end at byte {self.offset + self.size:,}, but {self.source.path} is too short: "
                f"the model needs {self.source.bytes_needed:,} bytes and the file has {len(content):,}. "
                "Download it again, and check that it has the same precision as the .xml."
            )
        return content[self.offset : self.offset + self.size]

    def values(self, precision: str | None = None) -> np.ndarray:
        """A flat array of the stored values, converted if another precision is given."""
        if not isinstance(precision, (str, type(None))):
            raise InputError(f"A precision is a name such as 'FP32', not {precision!r}.")
        stored = self.decoded(self.inherited_precision or self.precision or precision or "FP32")
        return stored.astype(element_type(precision).dtype, copy=False) if precision else stored

    def decoded(self, kind: ElementType | str, count: int | None = None) -> np.ndarray:
        """The bytes read as this type. With `count`, it must hold exactly that many values."""
        kind = element_type(kind) if isinstance(kind, str) else kind
        expected = self.size * 8 // kind.bits if count is None else count
        return (decode_early if self.is_packed_early else decode)(self.require(kind, expected), kind, expected)

    def size_for(self, kind: ElementType, count: int) -> int:
        """The bytes that it would need for `count` values."""
        return early_size(kind, count) if self.is_packed_early else kind.bytes_for(count)

    def require(self, kind: ElementType, count: int) -> np.ndarray:
        """The bytes, which must be there and hold exactly `count` values."""
        if self.size_for(kind, count) != self.size:
            raise ModelError(size_mismatch(self.size, kind, count))
        return self.raw()

    def release(self) -> None:
        """Gives the pages that were read back to the system. They are read again if they are needed again."""
        if isinstance(self.source, WeightsFile):
            self.source.release(self.offset, self.offset + self.size)


def size_mismatch(size: int, kind: ElementType, count: int) -> str:
    return f"Its blob has {size:,} bytes, but {count:,} {kind.precision} values take {kind.bytes_for(count):,}."
