"""Compiles a kernel with Numba, down to object code that needs neither Numba nor Python to run."""

import gc
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from llvmlite import binding
from numba import njit, types

from irkit.errors import UnsupportedError
from irkit.kernels.processor import new_target_machine
from irkit.kernels.records import Record
from irkit.kernels.source.llvm import Call

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "boundscheck": False, "_nrt": False}


def inline(function: Callable[..., Any]) -> Any:
    """Marks a part of a kernel. It is compiled with its caller, so tiles stay in registers."""
    return njit(inline="always", **_OPTIONS)(function)


@contextmanager
def _no_collection() -> Iterator[None]:
    """Numba makes so many small objects that Python's cycle collector would take a good part of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def build(record: type[Record], variant: object, symbol: str) -> bytes:
    module, name = record.source.split(".")
    function = getattr(import_module(f"irkit.kernels.source.{module}"), name)
    if variant is not None:
        function = function(variant)
    kernel = njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, no_rewrites=True, **_OPTIONS)(function)
    if kernel is function:
        raise UnsupportedError("NUMBA_DISABLE_JIT is set, so no kernel can be built. Use the reference back end.")
    with _no_collection():
        kernel.compile(types.none(Call(record)))
    code = binding.parse_assembly(kernel.inspect_llvm(kernel.signatures[0]))
    (entry,) = (each for each in code.functions if not each.is_declaration)
    entry.name = symbol
    for each in code.functions:
        if each.is_declaration and not re.match(r"llvm\.", each.name):
            raise RuntimeError(f"The kernel {symbol} calls {each.name}, which is not there without Numba.")
    return new_target_machine().emit_object(code)
