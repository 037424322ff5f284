"""From fused groups to steps that can run: every buffer placed, every kernel loaded, every call written."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from irkit.kernels import library
from irkit.kernels.records import ARENA_SLOT, SCRATCH_SLOT, WEIGHTS_SLOT, Job, Record
from irkit.runtime.native.schedule.encoding import addresses, task_table
from irkit.runtime.native.schedule.fused_group import FusedGroup
from irkit.runtime.native.schedule.grouping import TiledGroup, untiled
from irkit.runtime.native.schedule.memory import share_memory, store_constants
from irkit.runtime.native.schedule.tiling import tiles
from irkit.runtime.native.sizes import Lazy
from irkit.runtime.native.tile_ops.base import HostOp, TileOp
from irkit.runtime.native.views import Buffer, View


class Share(NamedTuple):
    """What a profile says of one tile op."""

    label: str
    layers: Sequence[str]
    bytes_read: int
    bytes_written: int
    precision: str


@dataclass(eq=False)
class NativeStep:
    table: np.ndarray
    shares: list[Share]
    """One for each call of a task."""
    kernels: Sequence[str] = ()
    blanks: Mapping[int, Lazy] = field(default_factory=dict)
    """The columns of the table that depend on the sizes of a call."""
    cycles: float = 0


@dataclass(eq=False)
class Assembly:
    steps: list[NativeStep | HostOp]
    arena_bytes: int
    scratch_bytes: int
    """For each thread."""
    constants: list[Buffer]


def assemble(stages: Sequence[HostOp | TiledGroup]) -> Assembly:
    calls = {
        id(stage): list(stage.group.calls(tiles(stage.group, stage.tiling.counts)))
        for stage in stages
        if isinstance(stage, TiledGroup)
    }
    records = [record for each in calls.values() for _, record in each]
    arena = _place_tensors(untiled(stages))
    scratch = max((_place_scratch([record for _, record in each]) for each in calls.values()), default=0)
    used = [each.buffer for record in records for each in addresses(record)]
    used += [view.buffer for stage in stages if isinstance(stage, HostOp) for view in stage.inputs]
    constants = [buffer for buffer in dict.fromkeys(used) if buffer.slot == WEIGHTS_SLOT]
    store_constants(constants)
    library.load([(Job, None), *((type(record), record.variant) for record in records)])
    steps = [stage if isinstance(stage, HostOp) else _native_step(stage, calls[id(stage)]) for stage in stages]
    return Assembly(steps, arena, scratch, constants)


def _native_step(stage: TiledGroup, calls: Sequence[tuple[TileOp, Record]]) -> NativeStep:
    table, blanks = task_table([record for _, record in calls], math.prod(stage.tiling.counts))
    shares = {tile_op: _share(tile_op) for tile_op, _ in calls}
    kernels = [type(call).__name__ for _, call in calls]
    return NativeStep(table, [shares[tile_op] for tile_op, _ in calls], kernels, blanks, stage.tiling.cycles)


def _share(tile_op: TileOp) -> Share:
    read = sum(view.nbytes for view in tile_op.inputs) + tile_op.weight_bytes(tile_op.output.shape)
    return Share(tile_op.label, tile_op.layers, read, tile_op.output.nbytes, tile_op.precision)


def _extend(lifetimes: dict[Buffer, tuple[int, int]], buffers: Iterable[Buffer], slot: int, time: int) -> None:
    for buffer in buffers:
        if buffer.slot == slot:
            lifetimes[buffer] = lifetimes.get(buffer, (time, time))[0], time


def _place_scratch(records: Sequence[Record]) -> int:
    lifetimes: dict[Buffer, tuple[int, int]] = {}
    for time, record in enumerate(records):
        _extend(lifetimes, (each.buffer for each in addresses(record)), SCRATCH_SLOT, time)
    return share_memory(lifetimes)


def _place_tensors(stages: Sequence[HostOp | FusedGroup]) -> int:
    lifetimes: dict[Buffer, tuple[int, int]] = {}
    for time, stage in enumerate(stages):
        _extend(lifetimes, (view.buffer for view in (*stage.inputs, *stage.outputs)), ARENA_SLOT, time)

    # An output that takes over a dying input's memory finds it in cache already.
    owners: dict[Buffer, Buffer] = {}
    for time, stage in enumerate(stages):
        if isinstance(stage, FusedGroup) and (dying := _dying_input(stage, time, lifetimes, owners)):
            owner = owners[stage.output.buffer] = owners.get(dying.buffer, dying.buffer)
            lifetimes[owner] = lifetimes[owner][0], lifetimes[stage.output.buffer][1]
    size = share_memory({buffer: lifetime for buffer, lifetime in lifetimes.items() if buffer not in owners})
    for heir, owner in owners.items():
        heir.position = owner.position
    return size


def _dying_input(
    group: FusedGroup, time: int, lifetimes: dict[Buffer, tuple[int, int]], owners: dict[Buffer, Buffer]
) -> View | None:
    output = group.output
    if output.buffer.slot != ARENA_SLOT or lifetimes[output.buffer][0] != time or not output.fills_buffer:
        return None
    for view in group.overwritable:
        if (
            view.buffer.slot == ARENA_SLOT
            and lifetimes[owners.get(view.buffer, view.buffer)][1] == time
            and (view.shape, view.strides, view.buffer.size) == (output.shape, output.strides, output.buffer.size)
        ):
            return view
    return None
