"""The threads that help with a run. There is one pool in a process; a run that finds it busy works alone."""

import atexit
import ctypes
import math
import os
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

from irkit.kernels import library
from irkit.kernels.processor import usable_cores
from irkit.kernels.records import HELPING, STOPPING, Job
from irkit.runtime.native.schedule.encoding import record_words

MAILBOX_WORDS = 2 * HELPING


@cache
def scheduler() -> library.Entry:
    return library.Entry(library.address((Job, None)))


@cache
def give_way() -> int:
    """The address of the system's call that hands a core to another thread, or 0."""
    with suppress(OSError, AttributeError):
        function = ctypes.CDLL("kernel32").SwitchToThread if os.name == "nt" else ctypes.CDLL(None).sched_yield
        return ctypes.cast(function, ctypes.c_void_p).value or 0
    return 0


def default_threads() -> int:
    """The cores that this process may use, by its affinity and by its container's quota."""
    cores = usable_cores()
    with suppress(ValueError):
        cores = min(cores, int(os.environ.get("NUMBA_NUM_THREADS", cores)))
    return max(1, min([cores, *container_quotas(Path("/sys/fs/cgroup"), Path("/proc/self/cgroup"))]))


def container_quotas(root: Path, membership: Path) -> list[int]:
    """The CPU limits, in cores, of this process's control group and of those above it."""
    folders = [root, root / "cpu"]
    with suppress(OSError, IndexError):
        for line in membership.read_text().splitlines():
            group = Path(line.split(":", 2)[2].lstrip("/"))
            folders += [base / each for base in (root, root / "cpu") for each in (group, *group.parents)]
    quotas = []
    for folder in dict.fromkeys(folders):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError, ZeroDivisionError):
                quota, period = map(int, " ".join((folder / name).read_text() for name in names).split())
                if quota > 0:
                    quotas.append(math.ceil(quota / period))
    return quotas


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
