"""What lowerings are written with. A lowering only ever appends operations, and never changes an earlier one."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from irkit.ir.model import Ref, Shape
from irkit.kernels.records import FLOAT
from irkit.ops.shape_checks import broadcast
from irkit.runtime.native.graph.binding import BoundGraph
from irkit.runtime.native.graph.levels import one_number
from irkit.runtime.native.tile_ops.base import HostCopy, HostOp, Operation, TileOp
from irkit.runtime.native.tile_ops.copies import CopyOp
from irkit.runtime.native.tile_ops.linear import LinearOp, WeightStore
from irkit.runtime.native.tile_ops.maps import MapOp
from irkit.runtime.native.tile_ops.typed import TYPES, TypedOp
from irkit.runtime.native.views import View, constant, matching_axes, new_view

Operand = View | np.ndarray | float
_SHORT_RUN = 32
_MOST_REPEATED = 1 << 14


class Settings(NamedTuple):
    store: WeightStore
    choose: Callable[[Sequence[LinearOp]], LinearOp]
    """Picks one of several methods for the same convolution."""


@dataclass
class Lowering:
    graph: BoundGraph
    settings: Settings
    operations: list[Operation] = field(default_factory=list)
    """All that write a buffer come before all that read it."""
    enclosing: tuple[str, ...] = ()
    """The loop whose body this is."""
    layers: tuple[str, ...] = ()
    """The user's layers that new operations are a part of."""
    views: dict[Ref, View] = field(default_factory=dict)
    as_floats: dict[View, View] = field(default_factory=dict)
    """For integer tensors that were made as floats, the floats."""
    as_words: dict[Hashable, View] = field(default_factory=dict)
    """Quantised tensors as the integer kernels read them."""
    mask_terms: dict[Ref, View] = field(default_factory=dict)
    """For the masks of attention, what they add to the scores."""

    def value(self, ref: Ref) -> np.ndarray | None:
        return self.graph.constants.get(ref)

    def view(self, ref: Ref) -> View:
        return self.views[ref] if ref in self.views else constant(self.graph.constants[ref])

    def operand(self, ref: Ref) -> View | np.ndarray:
        return self.views[ref] if ref in self.views else self.graph.constants[ref]

    def _append(self, operation: Operation) -> list[View]:
        operation.layers = self.layers
        self.operations.append(operation)
        return operation.outputs

    def add(self, tile_op: TileOp) -> View:
        if tile_op.reads_beyond:
            tile_op.inputs = [self.readable(view) for view in tile_op.inputs]
        return self._append(tile_op)[0]

    def on_host(
        self,
        name: str,
        compute: Callable[[list[np.ndarray]], Sequence[np.ndarray]],
        inputs: list[View],
        outputs: list[View],
    ) -> list[View]:
        return self._append(HostOp(inputs=inputs, outputs=outputs, compute=compute, name=name))

    def readable(self, view: View) -> View:
        """Kernels read a little beyond their operands, which the caller's own arrays do not allow."""
        if view.buffer.has_slack:
            return view
        self.operations.append(copy := CopyOp(inputs=[view], outputs=[new_view(view.shape, view.order)]))
        return copy.output

    def copy_into(self, view: View, target: View) -> View:
        """A float that goes into an integer type must fit it."""
        if not (view.size and view.rank and TYPES.issuperset([view.dtype, target.dtype])):
            return self._append(HostCopy(inputs=[view], outputs=[target]))[0]
        if view.dtype == target.dtype == FLOAT:
            return self.add(CopyOp(inputs=[view], outputs=[target]))
        return self.add(TypedOp(inputs=[view], outputs=[target], function="cast"))

    def typed(self, function: str, operands: Sequence[View], dtype: np.dtype) -> View:
        """As `map`, for `irkit.kernels.source.typed`."""
        order = max(operands, key=lambda view: view.size).order
        output = new_view(broadcast(*(each.shape for each in operands)), order, dtype)
        return self.add(TypedOp(inputs=list(operands), outputs=[output], function=function))

    def copied(self, view: View, order: Sequence[int] | None = None) -> View:
        return self.copy_into(view, new_view(view.shape, order, view.dtype))

    def contiguous(self, view: View, axis: int) -> View:
        """The tensor with `axis` innermost and without gaps."""
        if view.is_contiguous_along(axis):
            return view
        return self.copied(view, [*(each for each in view.order if each != axis), axis])

    def reshaped(self, view: View, shape: Shape) -> View:
        """Where a copy is needed, it moves the axes as little as it can: channels that were last stay last."""
        if (same := view.reshaped(shape)) is not None:
            return same
        groups = sorted(
            (old for old, _ in matching_axes(view.shape, shape)),
            key=lambda old: -min(abs(view.strides[axis]) for axis in old),
        )
        order = [axis for axis in range(view.rank) if view.shape[axis] == 1] + [axis for old in groups for axis in old]
        made = self.copied(view, order).reshaped(shape)
        assert made is not None
        return made

    def map(self, function: str, *operands: Operand, half: bool = False) -> View:
        """An elementwise function of operands of one rank. The result lies as the largest view does."""
        lead = max((each for each in operands if isinstance(each, View)), key=lambda view: view.size)
        shape = broadcast(*(each.shape for each in operands if isinstance(each, (View, np.ndarray))))
        output = new_view(shape, lead.order)
        inputs = [self._map_operand(each, output) for each in operands]
        numbers = [math.nan if isinstance(each, View) else one_number(each) for each in operands]
        return self.add(MapOp(inputs=inputs, outputs=[output], function=function, half=half, numbers=numbers))

    def _map_operand(self, operand: Operand, output: View) -> View:
        order = output.order
        if isinstance(operand, View):
            fits = operand.strides[order[-1]] == 0 or operand.is_contiguous_along(order[-1])
            return operand if fits else self.copied(operand, order)
        values = np.asarray(operand, np.float32)
        values = values.reshape((1,) * (output.rank - values.ndim) + values.shape)
        if output.rank > 1 and 1 < values.shape[order[-1]] < _SHORT_RUN:
            # Repeated along the next axis, a few channels make one long run.
            repeated = tuple(
                output.shape[axis] if axis == order[-2] else size for axis, size in enumerate(values.shape)
            )
            if np.prod(repeated) <= _MOST_REPEATED:
                values = np.broadcast_to(values, repeated)
        return constant(values, order)
