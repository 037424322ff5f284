"""Chooses between the methods for one convolution. The choice never depends on the number of threads."""

from collections.abc import Sequence

from irkit.runtime.native.works.linear import LinearWork

_COLD_BYTE_CYCLES = 0.2


def by_cost(methods: Sequence[LinearWork]) -> LinearWork:
    """Weights come from memory once in each run. That overlaps with the arithmetic, but not fully."""

    def cycles(work: LinearWork) -> float:
        shape = work.output.shape
        arithmetic, fetching = work.cycles(shape), work.weight_bytes(shape) * _COLD_BYTE_CYCLES
        return max(arithmetic, fetching) + min(arithmetic, fetching) / 4

    return min(methods, key=cycles)
