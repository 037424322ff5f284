"""Compiles kernels in a second process, since Numba compiles one at a time. The cache is all that the two share."""

import os
import pickle
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from irkit.kernels.cache import cache_root, recall, remember
from irkit.kernels.cores import usable_cores

_WORTH_A_PROCESS = 4


@contextmanager
def compiling_backwards(kernels: Mapping[str, Any]) -> Iterator[None]:
    """While the caller works through `kernels`, by symbol, another process fills the cache from the other end.

    Nothing depends on it: whatever it has not made in time, the caller makes.
    """
    is_python = bool(sys.executable) and not getattr(sys, "frozen", False)
    process = None
    if len(kernels) >= _WORTH_A_PROCESS and usable_cores() > 1 and is_python:
        with suppress(OSError):
            process = subprocess.Popen(
                [sys.executable, "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env={**os.environ, "IRKIT_CACHE_DIR": os.path.abspath(cache_root())},
                cwd=os.path.dirname(os.path.dirname(os.path.dirname(__file__))),  # so that it finds this very irkit
            )
            assert process.stdin
            with process.stdin as pipe:
                pickle.dump(list(kernels.items()), pipe)
    try:
        yield
    finally:
        if process:
            process.kill()
            process.wait()


if __name__ == "__main__":
    from irkit.kernels.source.building import build

    for symbol, (record, variant) in reversed(pickle.load(sys.stdin.buffer)):
        if recall(symbol) is None:
            remember(symbol, build(record, variant, symbol))
