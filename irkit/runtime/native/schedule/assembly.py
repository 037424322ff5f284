"""From chains to steps that can run: every buffer placed, every kernel loaded, every call written."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from irkit.kernels import library
from irkit.kernels.records import ARENA_SLOT, SCRATCH_SLOT, WEIGHTS_SLOT, Job, Record
from irkit.runtime.native.schedule.encoding import addresses, task_table
from irkit.runtime.native.schedule.fused_group import Chain
from irkit.runtime.native.schedule.grouping import TiledChain
from irkit.runtime.native.schedule.memory import share_memory, store_constants
from irkit.runtime.native.schedule.tiling import tiles
from irkit.runtime.native.tile_ops.base import HostStep, Work
from irkit.runtime.native.views import Buffer, View


class Share(NamedTuple):
    """What a profile says of one work."""

    label: str
    layers: Sequence[str]
    bytes_read: int
    bytes_written: int


@dataclass(eq=False)
class NativeStep:
    table: np.ndarray
    shares: list[Share]
    """One for each call of a task."""


@dataclass(eq=False)
class Assembly:
    steps: list[NativeStep | HostStep]
    arena_bytes: int
    scratch_bytes: int
    """For each thread."""
    constants: list[Buffer]


def assemble(planned: Iterable[HostStep | TiledChain]) -> Assembly:
    stages = list(planned)
    calls = {
        id(stage): list(stage.chain.calls(tiles(stage.chain, stage.tiling.counts)))
        for stage in stages
        if isinstance(stage, TiledChain)
    }
    records = [record for each in calls.values() for _, record in each]
    arena = _place_tensors([stage if isinstance(stage, HostStep) else stage.chain for stage in stages])
    scratch = max((_place_scratch([record for _, record in each]) for each in calls.values()), default=0)
    used = [each.buffer for record in records for each in addresses(record)]
    used += [view.buffer for stage in stages if isinstance(stage, HostStep) for view in stage.inputs]
    constants = [buffer for buffer in dict.fromkeys(used) if buffer.slot == WEIGHTS_SLOT]
    store_constants(constants)
    library.load([(Job, None), *((type(record), record.variant) for record in records)])
    steps = [stage if isinstance(stage, HostStep) else _native_step(stage, calls[id(stage)]) for stage in stages]
    return Assembly(steps, arena, scratch, constants)


def _native_step(stage: TiledChain, calls: Sequence[tuple[Work, Record]]) -> NativeStep:
    table = task_table([record for _, record in calls], math.prod(stage.tiling.counts))
    shares = {work: _share(work) for work, _ in calls}
    return NativeStep(table, [shares[work] for work, _ in calls])


def _share(work: Work) -> Share:
    read = sum(4 * view.size for view in work.inputs) + work.weight_bytes(work.output.shape)
    return Share(work.label, work.layers, read, 4 * work.output.size)


def _extend(lifetimes: dict[Buffer, tuple[int, int]], buffers: Iterable[Buffer], slot: int, time: int) -> None:
    for buffer in buffers:
        if buffer.slot == slot:
            lifetimes[buffer] = lifetimes.get(buffer, (time, time))[0], time


def _place_scratch(records: Sequence[Record]) -> int:
    lifetimes: dict[Buffer, tuple[int, int]] = {}
    for time, record in enumerate(records):
        _extend(lifetimes, (each.buffer for each in addresses(record)), SCRATCH_SLOT, time)
    return share_memory(lifetimes)


def _place_tensors(stages: Sequence[HostStep | Chain]) -> int:
    lifetimes: dict[Buffer, tuple[int, int]] = {}
    for time, stage in enumerate(stages):
        outputs = stage.outputs if isinstance(stage, HostStep) else [stage.output]
        _extend(lifetimes, (view.buffer for view in (*stage.inputs, *outputs)), ARENA_SLOT, time)

    # An output that takes over a dying input's memory finds it in cache already.
    owners: dict[Buffer, Buffer] = {}
    for time, stage in enumerate(stages):
        if isinstance(stage, Chain) and (dying := _dying_input(stage, time, lifetimes, owners)):
            owner = owners[stage.output.buffer] = owners.get(dying.buffer, dying.buffer)
            lifetimes[owner] = lifetimes[owner][0], lifetimes[stage.output.buffer][1]
    size = share_memory({buffer: lifetime for buffer, lifetime in lifetimes.items() if buffer not in owners})
    for heir, owner in owners.items():
        heir.position = owner.position
    return size


def _dying_input(
    chain: Chain, time: int, lifetimes: dict[Buffer, tuple[int, int]], owners: dict[Buffer, Buffer]
) -> View | None:
    output, inputs = chain.output, chain.inputs
    if output.buffer.slot != ARENA_SLOT or lifetimes[output.buffer][0] != time:
        return None
    for view in chain.links[-1].work.overwritable:
        if (
            view in inputs
            and view.buffer.slot == ARENA_SLOT
            and lifetimes[owners.get(view.buffer, view.buffer)][1] == time
            and (view.shape, view.strides, view.offset, view.buffer.size)
            == (output.shape, output.strides, output.offset, output.buffer.size)
            and view.buffer.size < 4 * view.size + 128
            and sum(each.buffer is view.buffer for each in inputs) == 1
        ):
            return view
    return None
