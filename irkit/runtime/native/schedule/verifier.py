"""Checks a finished schedule, knowing nothing of how it was made. `IRKIT_DEBUG=verify` turns it on, as the tests do."""

from collections.abc import Sequence

import numpy as np

from irkit.kernels.records import ARENA_SLOT
from irkit.runtime.native.schedule.fused_group import FusedGroup
from irkit.runtime.native.tile_ops.base import HostOp
from irkit.runtime.native.tile_ops.copies import AppendOp, CopyOp
from irkit.runtime.native.views import Buffer, View


class UnsoundPlan(AssertionError):
    """A fault in irkit, and never in the model."""


class _Shadow:
    """Stands for the memory of a run. Each item holds the number of the buffer that last wrote it, or 0."""

    def __init__(self, views: Sequence[View]) -> None:
        buffers = dict.fromkeys(view.buffer for view in views if _is_written(view))
        self.numbers = {buffer: number for number, buffer in enumerate(buffers, 1)}
        self._grain = min((buffer.dtype.itemsize for buffer in buffers), default=1)
        ends: dict[int, int] = {}
        for buffer in buffers:
            ends[buffer.slot] = max(ends.get(buffer.slot, 0), buffer.position + buffer.size)
        kind = np.min_scalar_type(len(buffers))
        self._slots = {slot: np.zeros(end // self._grain, kind) for slot, end in ends.items()}

    def items(self, view: View) -> np.ndarray:
        buffer, width = view.buffer, view.dtype.itemsize // self._grain
        own = self._slots[buffer.slot][buffer.position // self._grain :][: buffer.count * width]
        strides = [stride * width * own.itemsize for stride in view.strides]
        return np.ndarray(
            (*view.shape, width), own.dtype, own, view.offset * width * own.itemsize, (*strides, own.itemsize)
        )

    def holds(self, view: View) -> bool:
        return not _is_written(view) or bool((self.items(view) == self.numbers[view.buffer]).all())


def _is_written(view: View) -> bool:
    return view.size > 0 and (view.buffer.slot == ARENA_SLOT or (view.buffer.is_array and not view.buffer.is_input))


def _place(view: View) -> tuple[object, ...]:
    buffer: Buffer = view.buffer
    return buffer.slot, buffer.position, view.offset, view.shape, view.strides


def _lies_in_buffer(view: View) -> bool:
    reaches = [(size - 1) * stride for size, stride in zip(view.shape, view.strides, strict=True)]
    first = view.offset + sum(reach for reach in reaches if reach < 0)
    last = view.offset + sum(reach for reach in reaches if reach > 0)
    return not view.size or (first >= 0 and last < view.buffer.count)


def _overreads_input(group: FusedGroup) -> bool:
    """A copy from such an array falls back on the kernel that reads no further than its operand."""
    others = (
        member for member in group.members if member.tile_op.reads_beyond and not isinstance(member.tile_op, CopyOp)
    )
    return any(not view.buffer.has_slack and view not in group.inner for member in others for view in member.inputs)


def _appends(step: HostOp | FusedGroup) -> bool:
    return isinstance(step, FusedGroup) and isinstance(step.members[-1].tile_op, AppendOp)


def verify(steps: Sequence[HostOp | FusedGroup], results: Sequence[View]) -> None:
    """Every read is of memory that an earlier step wrote and nothing has reused, and every result is written whole."""
    shadow = _Shadow([*results, *(view for step in steps for view in (*step.inputs, *step.outputs))])
    for index, step in enumerate(steps):
        name = f"Step {index} ({step.label})"
        if not all(map(_lies_in_buffer, (*step.inputs, *step.outputs))):
            raise UnsoundPlan(f"{name} has a view that reaches beyond its buffer.")
        if isinstance(step, FusedGroup) and _overreads_input(step):
            raise UnsoundPlan(f"{name} computes on the caller's own array, which has no slack after it.")
        reads = [part for view in step.inputs for part in step.used(view)]
        if not all(map(shadow.holds, reads)):
            raise UnsoundPlan(f"{name} reads memory that was never written, or has been reused.")
        for view in (each for each in step.outputs if each.size and not _appends(step)):
            if not _is_written(view) or (shadow.items(view) == shadow.numbers[view.buffer]).any():
                raise UnsoundPlan(f"{name} writes over an input, a constant or an earlier step's part of its output.")
            shadow.items(view)[...] = shadow.numbers[view.buffer]
        in_place = [view for view in step.overwritable if _place(view) == _place(step.outputs[0])]
        if not all(shadow.holds(view) for view in reads if view not in in_place):
            raise UnsoundPlan(f"{name} writes over what it still reads.")
    if not all(map(shadow.holds, results)):
        raise UnsoundPlan("A result is not written whole.")
