"""The keys and values that a decoder carries from token to token."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from irkit.ir.model import Ref, Shape
from irkit.kernels.records import FLOAT, SLACK_BYTES
from irkit.ops.base import Fact
from irkit.ops.definitions.gathering import Gather
from irkit.ops.definitions.movement import Concat
from irkit.runtime.graph import Graph, Node
from irkit.runtime.native.schedule.memory import allocate
from irkit.runtime.native.sizes import corner


class Cache(NamedTuple):
    """An output that is an input with something new joined to its end."""

    past: Ref
    reorder: Node | None
    """The Gather with which a beam search picks the items of the batch that go on."""
    join: Node
    axis: int

    @property
    def present(self) -> Ref:
        return self.join.outputs[0]


def find_caches(graph: Graph, declared: dict[Ref, Fact]) -> Iterator[Cache]:
    """`declared` holds the graph's inputs, with -1 where they are open."""
    readers: defaultdict[Ref, list[Node | None]] = defaultdict(list)  # None is the caller
    for node in graph.nodes:
        for ref in () if node.op.reads_only_shapes else node.inputs:
            readers[ref].append(node)
    for ref in graph.outputs:
        readers[ref].append(None)

    def sole_reader(ref: Ref) -> Node | None:
        node = readers[ref][0] if len(readers[ref]) == 1 else None
        return node if node and node.inputs[0] == ref else None

    for past, shape in {ref: fact.shape for ref, fact in declared.items() if fact.dtype == FLOAT}.items():
        reorder, join = None, sole_reader(past)
        if join and _reorders_batch(graph, join, declared):
            reorder, join = join, sole_reader(join.outputs[0])
        if join and isinstance(join.op, Concat) and len(join.inputs) == 2 and len(shape) > 1:
            axis = join.op.axis % len(shape)
            if axis and shape[axis] < 0 and readers[join.outputs[0]].count(None) == 1:
                yield Cache(past, reorder, join, axis)


def _reorders_batch(graph: Graph, node: Node, declared: dict[Ref, Fact]) -> bool:
    if not isinstance(node.op, Gather) or node.op.batch_dims:
        return False
    beams, axis = node.inputs[1], node.inputs[-1]
    is_list = beams in declared and declared[beams].rank == 1
    return is_list and axis in graph.constants and not graph.constants[axis].any()


def new_block(shape: Shape, dtype: np.dtype = FLOAT) -> np.ndarray:
    """Room for a tensor at its capacity, with the slack that kernels read."""
    return np.ndarray(shape, dtype, allocate(int(np.prod(shape)) * dtype.itemsize + SLACK_BYTES))


class Growing(np.ndarray):
    """The corner of a block, with the sole right to append to it."""

    block: np.ndarray

    @classmethod
    def of(cls, block: np.ndarray, index: tuple[Any, ...]) -> "Growing":
        made = block[index].view(cls)
        made.block = block
        return made


def own_block(past: np.ndarray, capacity: Shape) -> np.ndarray:
    """A block to append to: the one that the cache lies in, or a copy if that is too small or was taken before."""
    block = vars(past).pop("block", None) if isinstance(past, Growing) else None
    if block is None or block.shape != capacity:
        block = new_block(capacity)
        corner(block, past.shape)[...] = past
    return block
