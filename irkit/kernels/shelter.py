"""Keeps Ctrl-C out of Numba, where it would wait for LLVM, be lost in a callback, or leave a module half imported."""

import os
import threading
from collections.abc import Callable
from typing import TypeVar

Made = TypeVar("Made")

_WAIT_SECONDS = 0.1
_lock = threading.RLock()

if hasattr(os, "register_at_fork"):  # a child must not inherit half of the work
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


def sheltered(work: Callable[[], Made]) -> Made:
    """Does `work` on another thread, so that Ctrl-C ends only the wait for it."""
    from concurrent.futures import Future, wait  # a warm start does without

    future: Future[Made] = Future()

    def run() -> None:
        with _lock:
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)

    try:
        threading.Thread(target=run, name="irkit-compiler", daemon=True).start()
    except RuntimeError:  # no more threads to be had
        run()
    while not future.done():
        wait([future], _WAIT_SECONDS)  # on Windows, Ctrl-C does not end a wait
    return future.result()
