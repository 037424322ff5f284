"""Times a program step by step."""

import time
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

import numpy as np

from irkit.runtime.native.execute.program import Frame, HostCall, Program, Stretch, Workspace
from irkit.runtime.native.schedule.assembly import NativeStep, Share
from irkit.runtime.native.tile_ops.base import HostOp

_SAMPLED_TASKS = 16
_TRIALS = 5


def time_program(program: Program, arrays: Sequence[np.ndarray], repeats: int) -> Iterator[tuple[Share, float]]:
    """Each step is timed within whole runs, so caches hold what they would. Its tile ops then share its time."""
    frame, _outputs = program.start(arrays, Workspace())
    steps = program.assembly.steps
    parts = [HostCall(step) if isinstance(step, HostOp) else Stretch([step], frame.bases) for step in steps]
    idle = Stretch([NativeStep(np.zeros((1, 0), np.int64), [])], frame.bases)
    runs = [[_seconds(part, frame) for part in (*parts, idle)] for _ in range(repeats + 1)]
    *times, overhead = np.median(runs[1:], 0)
    for step, seconds in zip(steps, times, strict=True):
        if isinstance(step, HostOp):
            read, written = (sum(view.nbytes for view in views) for views in (step.inputs, step.outputs))
            yield Share(step.label, step.layers, read, written, step.precision), float(seconds)
        else:
            for share, fraction in _fractions(step, frame):
                yield share, float(max(seconds - overhead, seconds / 10) * fraction)


def _seconds(part: Callable[[Frame], None], frame: Frame) -> float:
    start = time.perf_counter()
    part(frame)
    return time.perf_counter() - start


def _fractions(step: NativeStep, frame: Frame) -> list[tuple[Share, float]]:
    """What each tile op adds to the time of a few tasks that stop before it."""
    shares, bounds = [], [0]
    for _, calls in groupby(step.shares, id):
        same, end = list(calls), bounds[-1]
        for _ in same:
            end += int(step.table[0, end + 1])
        shares.append(same[0])
        bounds.append(end)
    if len(shares) == 1:
        return [(shares[0], 1.0)]
    sample = step.table[len(step.table) // 2 :][:_SAMPLED_TASKS]
    prefixes = [Stretch([NativeStep(sample[:, :end].copy(), [])], frame.bases[:1]) for end in bounds]
    best = np.min([[_seconds(part, frame) for part in prefixes] for _ in range(_TRIALS)], 0)
    gains = np.maximum(np.diff(best), best[-1] / 1000)
    return list(zip(shares, gains / gains.sum(), strict=True))
