"""The threads that help with a run. There is one pool in a process; a run that finds it busy works alone."""

import atexit
import ctypes
import os
import threading
from contextlib import suppress
from functools import cache

import numpy as np

from irkit.kernels import library
from irkit.kernels.records import HELPING, STOPPING, Job
from irkit.runtime.native.schedule.encoding import record_words

MAILBOX_WORDS = 2 * HELPING


@cache
def scheduler() -> library.Entry:
    return library.Entry(library.address((Job, None)))


@cache
def give_way() -> int:
    """The address of the system's call that hands a core to another thread, or 0."""
    return _c_function("kernel32", "SwitchToThread") if os.name == "nt" else _c_function(None, "sched_yield")


@cache
def clock() -> int:
    """The address of C's `timespec_get`, or 0."""
    return _c_function("ucrtbase", "_timespec64_get") if os.name == "nt" else _c_function(None, "timespec_get")


def _c_function(library_name: str | None, name: str) -> int:
    with suppress(OSError, AttributeError):
        return ctypes.cast(ctypes.CDLL(library_name)[name], ctypes.c_void_p).value or 0
    return 0


class _Worker:
    """Waits for jobs in native code for a moment after each, and otherwise sleeps."""

    def __init__(self, index: int, mailbox: np.ndarray) -> None:
        self.alarm = threading.Lock()
        self._mailbox = mailbox
        self._job = np.array(
            record_words(Job(thread=index, mailbox=mailbox.ctypes.data, give_way=give_way())), np.int64
        )
        self.thread = threading.Thread(target=self._serve, name=f"irkit-{index}", daemon=True)
        self.thread.start()

    def _serve(self) -> None:
        run, job = scheduler(), self._job.ctypes.data
        while self.alarm.acquire() and not self._mailbox[STOPPING]:
            run(job, 0)

    def wake(self) -> None:
        if self.alarm.locked():
            self.alarm.release()


class ThreadPool:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        """Held by the run that has the pool."""
        self._mailbox = np.zeros(MAILBOX_WORDS, np.int64)
        self.mailbox = self._mailbox.ctypes.data
        self._workers: list[_Worker] = []

    def wake(self, threads: int) -> None:
        with suppress(RuntimeError):  # no more threads to be had: the others take their share
            while len(self._workers) < threads - 1:
                self._workers.append(_Worker(len(self._workers) + 1, self._mailbox))
        for worker in self._workers[: threads - 1]:
            worker.wake()

    def shut_down(self) -> None:
        """No worker may still be reading the mailbox when Python frees it."""
        self._mailbox[STOPPING] = 1
        for worker in self._workers:
            worker.wake()
            worker.thread.join(1)


@cache
def thread_pool() -> ThreadPool:
    return ThreadPool()


atexit.register(lambda: thread_pool().shut_down())
if hasattr(os, "register_at_fork"):  # a child has none of its parent's threads
    os.register_at_fork(after_in_child=thread_pool.cache_clear)
