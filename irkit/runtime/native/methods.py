"""Chooses between the methods for one convolution. The choice never depends on the number of threads."""

import hashlib
import time
from collections.abc import Sequence
from dataclasses import replace

from irkit.kernels.cache import recall, remember
from irkit.runtime.native.execute.program import Program, Workspace
from irkit.runtime.native.graph.nodes import Tail
from irkit.runtime.native.schedule.assembly import assemble
from irkit.runtime.native.schedule.grouping import grouped
from irkit.runtime.native.schedule.memory import allocate
from irkit.runtime.native.tile_ops.linear import LinearOp, WeightStore
from irkit.runtime.native.views import new_view

_COLD_BYTE_CYCLES, _DATA_BYTE_CYCLES = 0.2, 0.05
_UNHIDDEN = 0.25
_TRIALS = 5
_EVICTING_BYTES = 64 << 20


def by_cost(methods: Sequence[LinearOp]) -> LinearOp:
    """Weights come from memory once in each run. That overlaps with the arithmetic, but not fully.

    Narrow data counts in a method's favour, since the layer before has less to store.
    """

    def cycles(tile_op: LinearOp) -> float:
        shape = tile_op.output.shape
        arithmetic, fetching = tile_op.cycles(shape), tile_op.weight_bytes(shape) * _COLD_BYTE_CYCLES
        storing = tile_op.inputs[0].nbytes * _DATA_BYTE_CYCLES
        return max(arithmetic, fetching) + _UNHIDDEN * min(arithmetic, fetching) + storing

    return min(methods, key=cycles)


def by_timing(methods: Sequence[LinearOp]) -> LinearOp:
    """The winner is remembered on disk, by the convolution's sizes."""
    sizes = [
        (tile_op.label, tile_op.inputs[0].shape, tile_op.output.shape, list(tile_op.grains)) for tile_op in methods
    ]
    name = "method_" + hashlib.sha256(repr(sizes).encode()).hexdigest()[:24]
    by_label = {_name(tile_op): tile_op for tile_op in methods}
    winner = recall(name)
    if winner not in by_label:
        winner = _name(min(methods, key=_seconds))
        remember(name, winner)
    return by_label[winner or b""]


def _name(tile_op: LinearOp) -> bytes:
    return f"{tile_op.label} {tile_op.precision}".encode()


def _seconds(tile_op: LinearOp) -> float:
    """Alone on one thread, with the weights pushed out of the cache as the rest of a network would."""
    x, y = (new_view(view.shape, view.order) for view in (tile_op.inputs[0], tile_op.output))
    alone = replace(tile_op, inputs=[x], outputs=[y], tail=Tail(), store=WeightStore())
    program = Program(assemble(list(grouped([alone], 1))), 0, [], 1)
    workspace, ballast, times = Workspace(), allocate(_EVICTING_BYTES), []
    for _ in range(_TRIALS):
        ballast += 1
        start = time.perf_counter()
        program([], workspace)
        times.append(time.perf_counter() - start)
    return min(times)
