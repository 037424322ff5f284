"""Times a network's steps, and the machine that it runs on."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from irkit.ir.element_types import element_type_of
from irkit.runtime.backend import Executor, ReferenceExecutor
from irkit.runtime.graph import Node
from irkit.runtime.network import Network

_PEAK_ROUNDS = 2_000_000
_PEAK_SIDE = 384
_STREAMED_BYTES = 96 << 20
_TRIALS = 15


class StepTime(NamedTuple):
    kernel: str
    layers: tuple[str, ...]
    """The user's layers that the step is a part of, the main one first. A change of layout may have none."""
    seconds: float
    bytes_read: int
    bytes_written: int
    precision: str


@dataclass
class Measurement:
    steps: list[StepTime] = field(default_factory=list)
    """In running order. A layer may take several steps, or none if it is only another view of its input."""
    working_bytes: int = 0
    weight_bytes: int = 0
    threads: int = 1


def measure(network: Network, x: Any, repeats: int) -> Measurement:
    """Medians over `repeats` runs."""
    found = Measurement()
    _measure(network._executor, network._main.operands(*network._start(x, {})), repeats, found)
    return found


def _measure(executor: Executor, arrays: Sequence[np.ndarray], repeats: int, found: Measurement) -> list[np.ndarray]:
    if isinstance(executor, ReferenceExecutor):
        return executor(arrays, partial(_timed, executor, repeats, found))
    # Imported here and below, since they need LLVM.
    from irkit.runtime.native.execute.program import Workspace
    from irkit.runtime.native.execute.timing import time_program
    from irkit.runtime.native.executor import NativeExecutor

    assert isinstance(executor, NativeExecutor)
    program, later = executor.plan(arrays)
    for share, seconds in time_program(program, arrays, repeats):
        moved = share.bytes_read, share.bytes_written
        found.steps.append(StepTime(share.label, tuple(share.layers), seconds, *moved, share.precision))
    found.working_bytes += program.memory_bytes
    found.weight_bytes += sum(buffer.size for buffer in program.assembly.constants)
    found.threads = program.threads
    results = program(arrays, Workspace())
    for each in later:
        results = _measure(each, results, repeats, found)
    return results


def _timed(
    executor: ReferenceExecutor, repeats: int, found: Measurement, node: Node, operands: list[np.ndarray]
) -> list[np.ndarray]:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        results = executor.compute(node, operands)
        times.append(time.perf_counter() - start)
    read, written = (sum(each.nbytes for each in arrays) for arrays in (operands, results))
    seconds, precision = float(np.median(times)), element_type_of(results[0].dtype).precision
    found.steps.append(StepTime(f"numpy {node.op.type}", (node.origin,), seconds, read, written, precision))
    return results


def _best_seconds(task: Callable[[int], object], threads: int) -> float:
    times = []
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(_TRIALS):
            start = time.perf_counter()
            list(pool.map(task, range(threads)))
            times.append(time.perf_counter() - start)
    return min(times)


@cache
def peak_flops(threads: int, backend: str | None = "numba") -> float:
    """Operations a second in multiply-adds that never leave the registers, or else in NumPy's matrix product."""
    if backend == "reference":
        square = np.ones((_PEAK_SIDE, _PEAK_SIDE), np.float32)
        return 2 * _PEAK_SIDE**3 / _best_seconds(lambda _: square @ square, 1)
    from irkit.kernels import records
    from irkit.kernels.processor import processor
    from irkit.runtime.native.execute import direct

    lanes = processor().lanes

    def saturate(_: int) -> None:
        direct.call(records.Saturate, rounds=_PEAK_ROUNDS, y=np.zeros(records.SATURATING_SUMS * lanes, np.float32))

    return threads * 2 * lanes * records.SATURATING_SUMS * _PEAK_ROUNDS / _best_seconds(saturate, threads)


@cache
def memory_bandwidth(threads: int) -> float:
    """Bytes read and written a second, in a copy that is larger than the caches."""
    source, target = np.ones((2, threads, _STREAMED_BYTES // threads), np.uint8)
    return 2 * source.size / _best_seconds(lambda thread: np.copyto(target[thread], source[thread]), threads)
