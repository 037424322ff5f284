"""The stages of a plan as text, which `IRKIT_DEBUG=plan` prints."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from irkit.kernels.records import ARENA_SLOT, FIRST_ARRAY_SLOT
from irkit.runtime.native.graph.binding import BoundGraph
from irkit.runtime.native.graph.nodes import FusedNode, MapNode
from irkit.runtime.native.schedule.assembly import Assembly, NativeStep
from irkit.runtime.native.schedule.grouping import TiledGroup
from irkit.runtime.native.tile_ops.base import HostOp, Operation
from irkit.runtime.native.views import Buffer, View


def _sizes(shape: Sequence[int]) -> str:
    return f"[{','.join(map(str, shape))}]"


def graph_lines(title: str, graph: BoundGraph) -> Iterator[str]:
    yield f"{title}:"
    for node in graph.nodes:
        kind = node.function if isinstance(node, MapNode) else node.op.type
        layers = node.origins if isinstance(node, FusedNode) else [node.origin]
        yield f"  {kind} {_sizes(graph.shape(node))}  <- {', '.join(layers)}"


def operation_lines(operations: Sequence[Operation]) -> Iterator[str]:
    numbers: dict[Buffer, int] = {}

    def shown(view: View) -> str:
        buffer = view.buffer
        if buffer.slot == ARENA_SLOT:
            name = f"t{numbers.setdefault(buffer, len(numbers))}"
        else:
            name = f"array{buffer.slot - FIRST_ARRAY_SLOT}" if buffer.is_array else "constant"
        return f"{name}{f'+{view.offset}' if view.offset else ''} {_sizes(view.shape)} by {_sizes(view.strides)}"

    yield "Tile ops:"
    for each in operations:
        inputs, outputs = (", ".join(map(shown, views)) for views in (each.inputs, each.outputs))
        yield f"  {each.label}: {inputs} -> {outputs}"


def step_lines(scheduled: Sequence[HostOp | TiledGroup], assembly: Assembly) -> Iterator[str]:
    yield f"Steps, with {assembly.arena_bytes:,} bytes of arena and {assembly.scratch_bytes:,} of scratch a thread:"
    for planned, step in zip(scheduled, assembly.steps, strict=True):
        if isinstance(planned, TiledGroup) and isinstance(step, NativeStep):
            counts = planned.tiling.counts
            calls = ", ".join(f"{count} {kernel}" for kernel, count in Counter(step.kernels).items())
            yield f"  {planned.group.label}: tiles {_sizes(counts)} = {math.prod(counts)}, each calling {calls}"
        elif isinstance(step, HostOp):
            yield f"  {step.label}: in Python"
