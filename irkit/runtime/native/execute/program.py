"""Runs the steps that were planned for one set of input shapes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from irkit.kernels.records import (
    ARENA_SLOT,
    COUNTER_GAP,
    FAULT_SLOT,
    FIRST_ARRAY_SLOT,
    SCRATCH_SLOT,
    SLACK,
    Job,
    layout,
)
from irkit.runtime.native.execute.direct import require_in_bounds
from irkit.runtime.native.execute.thread_pool import MAILBOX_WORDS, clock, give_way, scheduler, thread_pool
from irkit.runtime.native.schedule.assembly import Assembly, NativeStep
from irkit.runtime.native.schedule.encoding import record_words
from irkit.runtime.native.schedule.memory import Recycler, allocate
from irkit.runtime.native.sizes import Size, corner
from irkit.runtime.native.tile_ops.base import HostOp
from irkit.runtime.native.views import View

_BRIEF_CYCLES = 5e7
"""Steps that cost less in all are over before anyone could press Ctrl-C, so they never look at the clock."""


class Workspace:
    """The memory of one run at a time. The plans of a network take turns in it."""

    def __init__(self) -> None:
        self.memory = allocate(0)
        self.results = Recycler()
        self._frames: WeakKeyDictionary[Program, Frame] = WeakKeyDictionary()

    def frame(self, program: Program) -> Frame:
        frame = self._frames.get(program)
        if frame is None:
            if len(self.memory) < program.memory_bytes:
                self._frames.clear()
                self.memory = allocate(0)  # the old block goes before the new one comes
                self.memory = allocate(program.memory_bytes)
            frame = self._frames[program] = Frame(program, self.memory)
        return frame


class Stretch:
    """Native steps with no Python between them, ready for the scheduler."""

    def __init__(self, steps: Sequence[NativeStep], bases: np.ndarray) -> None:
        self._threads = min(len(bases), max(len(step.table) for step in steps))
        self._tables = [step.table for step in steps]  # the scheduler has only their addresses
        self._steps = np.array([(step.table.ctypes.data, *step.table.shape) for step in steps], np.int64)
        self._counters = np.zeros(COUNTER_GAP + self._threads * (len(steps) + COUNTER_GAP), np.int64)
        self._own_mailbox = np.zeros(MAILBOX_WORDS, np.int64)
        self._tasks = sum(len(step.table) for step in steps)
        self._clock = clock() if sum(step.cycles for step in steps) > _BRIEF_CYCLES else 0
        job = Job(
            mailbox=self._own_mailbox.ctypes.data,
            give_way=give_way(),
            steps=self._steps.ctypes.data,
            step_count=len(steps),
            threads=self._threads,
            counters=self._counters.ctypes.data,
            bases=bases.ctypes.data,
            base_count=bases.shape[1],
            clock=self._clock,
        )
        self._jobs = np.array([record_words(job)] * 2, np.int64)
        self._alone, self._shared = (row.ctypes.data for row in self._jobs)
        self._mailbox_word = layout(Job)["mailbox"][1]
        self._run = scheduler()

    def __call__(self, _: Frame) -> None:
        if not self._clock:
            return self._run_slice()
        self._counters[:] = 0
        while self._counters[0] < self._tasks:
            self._run_slice()

    def _run_slice(self) -> None:
        pool = thread_pool()
        if self._threads == 1 or not pool.lock.acquire(blocking=False):
            return self._run(self._alone, 0)
        try:
            self._jobs[1, self._mailbox_word] = pool.mailbox
            pool.wake(self._threads)
            self._run(self._shared, 0)
        finally:
            pool.lock.release()


class HostCall:
    def __init__(self, step: HostOp) -> None:
        self._step = step

    def __call__(self, frame: Frame) -> None:
        results = self._step.compute([frame.array(view) for view in self._step.inputs])
        for view, result in zip(self._step.outputs, results, strict=True):
            np.copyto(frame.array(view), result, casting="unsafe")


class _Blanks:
    """A frame's own copy of the tables that each call fills in, all in one array."""

    def __init__(self, steps: Sequence[NativeStep | HostOp]) -> None:
        self._words = np.empty(
            sum(step.table.size for step in steps if isinstance(step, NativeStep) and step.blanks), np.int64
        )
        self.steps, start, places = list(steps), 0, defaultdict(list)
        for index, step in enumerate(steps):
            if isinstance(step, NativeStep) and step.blanks:
                end = start + step.table.size
                self._words[start:end] = step.table.ravel()
                self.steps[index] = replace(step, table=self._words[start:end].reshape(step.table.shape))
                for column, lazy in step.blanks.items():
                    places[lazy.index, len(step.table)].append(range(start + column, end, step.table.shape[1]))
                start = end
        self._places = [(index, np.array(each)) for (index, _), each in places.items()]

    def fill(self, sizes: Sequence[Any]) -> None:
        for index, places in self._places:
            self._words[places] = sizes[index]


class Frame:
    """A program laid out in a workspace."""

    def __init__(self, program: Program, memory: np.ndarray) -> None:
        assembly, start = program.assembly, memory.ctypes.data
        self._memory = memory
        self._arrays: Sequence[np.ndarray] = ()
        self._views: dict[View, np.ndarray] = {}
        self.faults = np.zeros(SLACK, np.int64)
        self.bases = np.zeros((program.threads, FIRST_ARRAY_SLOT + program.array_count), np.int64)
        self.bases[:, FAULT_SLOT], self.bases[:, ARENA_SLOT] = self.faults.ctypes.data, start
        self.bases[:, SCRATCH_SLOT] = start + assembly.arena_bytes + np.arange(program.threads) * assembly.scratch_bytes
        self._sizes: Sequence[Any] = ()
        self._blanks = _Blanks(assembly.steps)
        self.parts: list[Stretch | HostCall] = []
        for _, steps in groupby(self._blanks.steps, type):
            alike = list(steps)
            native = [step for step in alike if isinstance(step, NativeStep)]
            self.parts += [Stretch(native, self.bases)] if native else []
            self.parts += [HostCall(step) for step in alike if isinstance(step, HostOp)]

    def point_at(self, arrays: Sequence[np.ndarray]) -> None:
        """`arrays` are the inputs and then the outputs, each contiguous."""
        self._arrays = arrays
        if arrays:
            self.bases[:, FIRST_ARRAY_SLOT:] = [array.ctypes.data for array in arrays]

    def resize(self, sizes: Sequence[Any]) -> None:
        """`sizes` are the values of the program's worksheet."""
        self._sizes = sizes
        self._blanks.fill(sizes)

    def array(self, view: View) -> np.ndarray:
        whole = self._whole(view)
        if not self._sizes:
            return whole
        return corner(whole, (self._sizes[each.used.index] if isinstance(each, Size) else each for each in view.shape))

    def _whole(self, view: View) -> np.ndarray:
        if view in self._views:
            return self._views[view]
        buffer, item = view.buffer, view.dtype.itemsize
        if not view.size:
            return np.empty(view.shape, view.dtype)
        memory, start = (self._memory, buffer.position) if buffer.memory is None else (buffer.memory, 0)
        if buffer.is_array:
            memory = self._arrays[buffer.slot - FIRST_ARRAY_SLOT]
        array = np.ndarray(
            view.shape, view.dtype, memory, start + view.offset * item, [each * item for each in view.strides]
        )
        return array if buffer.is_array else self._views.setdefault(view, array)


class Program:
    def __init__(self, assembly: Assembly, input_count: int, outputs: Sequence[View], threads: int) -> None:
        self.assembly, self.threads = assembly, threads
        self.array_count = input_count + len(outputs)
        self.memory_bytes = assembly.arena_bytes + threads * assembly.scratch_bytes
        self._outputs = [(index, view.shape, view.dtype, view.buffer.size) for index, view in enumerate(outputs)]

    def start(self, arrays: Sequence[np.ndarray], workspace: Workspace) -> tuple[Frame, list[np.ndarray]]:
        """A frame that reads `arrays`, and the new arrays that it will write."""
        outputs = [workspace.results.array(*each) for each in self._outputs]
        inputs = [
            each if each.flags.c_contiguous and each.flags.aligned else np.array(each, order="C") for each in arrays
        ]
        frame = workspace.frame(self)
        frame.point_at(inputs + outputs)
        return frame, outputs

    def __call__(
        self, arrays: Sequence[np.ndarray], workspace: Workspace, sizes: Sequence[Any] = ()
    ) -> list[np.ndarray]:
        frame, outputs = self.start(arrays, workspace)
        frame.resize(sizes)
        try:
            for part in frame.parts:
                part(frame)
        finally:
            frame.point_at(())
        require_in_bounds(frame.faults)
        return outputs
