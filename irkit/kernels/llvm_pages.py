"""LLVM only links the kernels, but its library would stay the largest part of a small network's memory."""

import ctypes
import mmap
import re
import sys
from contextlib import suppress
from pathlib import Path

_READ_ONLY = re.compile(rb"^(\w+)-(\w+) r-(.)p .*/libllvmlite\.so$", re.MULTILINE)


def release_llvm() -> None:
    """Gives the library's code and constants back to the system. They are read again if they are needed again."""
    if sys.platform != "linux":
        return
    with suppress(OSError):
        parts = _READ_ONLY.findall(Path("/proc/self/maps").read_bytes())
        # The last part of a copy of the library holds addresses that the system's loader wrote, which its file lacks.
        is_one_copy = [mode for *_, mode in parts].count(b"x") == 1
        for start, end, _ in parts[:-1] if is_one_copy else ():
            first, size = int(start, 16), int(end, 16) - int(start, 16)
            ctypes.CDLL(None).madvise(ctypes.c_void_p(first), ctypes.c_size_t(size), mmap.MADV_DONTNEED)
