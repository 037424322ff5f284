"""LLVM only links the kernels, but its library would stay the largest part of a small network's memory."""

import ctypes
import mmap
import re
import sys
from contextlib import suppress
from pathlib import Path

_READ_ONLY = re.compile(rb"^(\w+)-(\w+) r-.p .*/libllvmlite\.so$", re.MULTILINE)


def release_llvm() -> None:
    """Gives the library's code and constants back to the system. They are read again if they are needed again."""
    if sys.platform == "linux":
        with suppress(OSError):
            # The last read-only part holds addresses that the system's loader wrote, which are not in the file.
            for start, end in _READ_ONLY.findall(Path("/proc/self/maps").read_bytes())[:-1]:
                first, size = int(start, 16), int(end, 16) - int(start, 16)
                ctypes.CDLL(None).madvise(ctypes.c_void_p(first), ctypes.c_size_t(size), mmap.MADV_DONTNEED)
