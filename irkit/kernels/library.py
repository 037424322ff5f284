"""The kernels of this process: taken from the cache on disk, or else compiled."""

import ctypes
import os
import re
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from llvmlite import binding

from irkit.kernels.cache import recall, remember
from irkit.kernels.llvm_pages import release_llvm
from irkit.kernels.processor import new_target_machine
from irkit.kernels.records import Convolve, Job, Record
from irkit.kernels.second_core import compiling_backwards
from irkit.kernels.shelter import sheltered

Kernel = tuple[type[Record], Any]
"""A record's class and its variant."""

_addresses: dict[Kernel, int] = {}
_lock = threading.RLock()
_ENTRY = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_void_p] * 4)
_UNUSED = (ctypes.c_int64 * 2)()

if hasattr(os, "register_at_fork"):  # a child must not inherit half a compile
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


def address(kernel: Kernel) -> int:
    if kernel not in _addresses:
        load([kernel])
    return _addresses[kernel]


class Entry:
    """Calls a kernel from Python, with the addresses of a record and of a table of bases. The GIL is released."""

    def __init__(self, code: int) -> None:
        self._function, self._unused = _ENTRY(code), ctypes.addressof(_UNUSED)

    def __call__(self, record: int, bases: int) -> None:
        self._function(self._unused, self._unused, record, bases)


def load(kernels: Iterable[Kernel]) -> None:
    with _lock:
        known = len(_addresses)
        missing = [each for each in dict.fromkeys(kernels) if each not in _addresses and not _link_cached(each)]
        missing.sort(key=lambda kernel: issubclass(kernel[0], Convolve))  # these take as long as all the others
        with compiling_backwards({_symbol(kernel): kernel for kernel in missing}):
            for kernel in _with_progress(missing):
                if not _link_cached(kernel):
                    _link(kernel, sheltered(partial(_build, kernel)))
        if len(_addresses) > known:
            release_llvm()


def require_numba() -> None:
    """Raises ImportError. Importing Numba is slow, so once it has compiled something here, finding it is enough."""
    if not (find_spec("numba") and recall(_symbol((Job, None)))):
        sheltered(partial(import_module, "numba"))


def _build(kernel: Kernel) -> bytes:
    from irkit.kernels.source.building import build  # imports Numba

    code = build(*kernel, _symbol(kernel))
    remember(_symbol(kernel), code)
    return code


def _link_cached(kernel: Kernel) -> bool:
    code = recall(_symbol(kernel))
    if code:
        _link(kernel, code)
    return bool(code)


def _with_progress(kernels: Sequence[Kernel]) -> Iterator[Kernel]:
    if not (kernels and sys.stderr and sys.stderr.isatty()):
        yield from kernels
        return
    from rich.console import Console
    from rich.progress import track

    yield from track(
        kernels, "Compiling kernels, once for this processor", console=Console(stderr=True), transient=True
    )


def _symbol(kernel: Kernel) -> str:
    record, variant = kernel
    return "_".join(["irkit", record.__name__, *re.findall(r"\w+", "" if variant is None else str(variant))]).lower()


@cache
def _linker() -> binding.ExecutionEngine:
    machine = new_target_machine()
    linker = binding.create_mcjit_compiler(binding.parse_assembly(""), machine)
    # Never freed: at exit, another thread may still be inside a kernel.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(linker))
    return linker


def _link(kernel: Kernel, code: bytes) -> None:
    _linker().add_object_file(binding.ObjectFileRef.from_data(code))
    _linker().finalize_object()
    _addresses[kernel] = _linker().get_function_address(_symbol(kernel))
