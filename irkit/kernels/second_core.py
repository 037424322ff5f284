"""Compiles kernels in a second process, since Numba compiles one at a time. The cache is all that the two share."""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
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
    with ExitStack() as at_the_end:
        if len(kernels) >= _WORTH_A_PROCESS and usable_cores() > 1 and is_python:
            with suppress(OSError):
                process = at_the_end.enter_context(_start())
                at_the_end.callback(process.kill)
                assert process.stdin
                process.stdin.write(pickle.dumps(list(kernels.items())))
        yield


def _start() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-m", __name__],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={**os.environ, "IRKIT_CACHE_DIR": os.path.abspath(cache_root())},
        cwd=os.path.dirname(os.path.dirname(os.path.dirname(__file__))),  # so that it finds this very irkit
    )


def _end_with_the_parent() -> None:
    """The parent keeps its end of stdin open, and every system closes that when the parent dies."""
    pipe = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # Windows hangs a library that looks at stdin during a read of it

    def watch() -> None:
        os.read(pipe, 1)
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()


if __name__ == "__main__":
    wanted = pickle.load(sys.stdin.buffer)
    _end_with_the_parent()
    from irkit.kernels.source.building import build

    for symbol, (record, variant) in reversed(wanted):
        if recall(symbol) is None:
            remember(symbol, build(record, variant, symbol))
