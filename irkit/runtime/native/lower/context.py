"""The state that rules share while they say a bound graph as tile ops."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from irkit.ir.model import Ref, Shape
from irkit.kernels.library import Kernel
from irkit.ops.base import Fact
from irkit.runtime.graph import Graph, Node
from irkit.runtime.native.tile_ops.base import HostOp, Operation, TileOp
from irkit.runtime.native.tile_ops.copies import CopyOp
from irkit.runtime.native.tile_ops.linear import LinearOp, WeightStore
from irkit.runtime.native.tile_ops.maps import MapOp
from irkit.runtime.native.views import FLOAT, View, constant, matching_axes, new_view

Operand = View | np.ndarray | float
Rule = Callable[["Lowering", Node, Any], View | Sequence[View] | None]
"""Takes the node and its op. Returns the outputs, or None to leave the node to its NumPy definition."""
RuleT = TypeVar("RuleT", bound=Rule)
Uses = Sequence[Kernel] | Callable[[Graph, Node], Sequence[Kernel]]
_SHORT_RUN = 32
_MOST_REPEATED = 1 << 14


class Entry(NamedTuple):
    function: Rule
    uses: Uses
    any_type: bool


_RULES: dict[str, Entry] = {}


def rule(*types: str, uses: Uses = (), any_type: bool = False) -> Callable[[RuleT], RuleT]:
    """Enters a rule, with the kernels that it may use. It sees only floats, unless it takes `any_type`."""

    def enter(function: RuleT) -> RuleT:
        _RULES.update(dict.fromkeys(types, Entry(function, uses, any_type)))
        return function

    return enter


def rule_for(node: Node) -> Entry | None:
    return None if node.op.is_custom else _RULES.get(node.op.type)


@dataclass
class Settings:
    store: WeightStore
    choose: Callable[[Sequence[LinearOp]], LinearOp]
    """Picks one of several methods for the same convolution."""


class Lowering:
    def __init__(self, graph: Graph, facts: dict[Ref, Fact], settings: Settings) -> None:
        self.graph, self.facts, self.settings = graph, facts, settings
        self.views: dict[Ref, View] = {}
        self.readers = Counter([*(ref for node in graph.nodes for ref in node.inputs), *graph.outputs])
        self.layer: str | None = None
        """The user's layer that new items are a part of."""
        self.made: list[View] = []
        self.enclosing_layer: str | None = None
        self.rounded: set[View] = set()
        """Views whose maker already rounds them to binary16."""
        self.as_floats: dict[View, View] = {}
        """For integer tensors that were made as floats, the floats."""
        self.names: Counter[View] = Counter()
        """How many tensors of the graph each view stands for."""

    def for_body(self, graph: Graph, facts: dict[Ref, Fact]) -> Lowering:
        """For one turn of a loop. Its inputs may have readers outside it."""
        inner = Lowering(graph, facts, self.settings)
        inner.layer = inner.enclosing_layer = self.layer
        inner.rounded, inner.made = self.rounded, self.made
        inner.readers.update(graph.inputs)
        return inner

    def operands(self, node: Node) -> list[Fact]:
        return [self.facts[ref] for ref in node.inputs]

    def shape(self, node: Node) -> Shape:
        return self.facts[node.outputs[0]].shape

    def rounds(self, node: Node) -> bool:
        return node.outputs[0] in self.graph.rounded

    def value(self, ref: Ref) -> np.ndarray | None:
        return self.graph.constants.get(ref)

    def view(self, ref: Ref) -> View:
        return self.views[ref] if ref in self.views else constant(self.graph.constants[ref])

    def operand(self, ref: Ref) -> View | np.ndarray:
        return self.views[ref] if ref in self.views else self.graph.constants[ref]

    def sole_maker(self, ref: Ref) -> Operation | None:
        """The item that makes a tensor, if the node at hand is its only reader, and so may be merged into it."""
        view = self.views.get(ref)
        if view is None or not view.is_private or view.members or view.is_read:
            return None
        if self.readers[ref] != 1 or self.names[view] != 1:
            return None
        return view.makers[0]

    def absorbed(self, tile_op: TileOp, rounds: bool) -> View:
        """The output of a tile op that has taken the node at hand into itself."""
        self.credit(tile_op)
        self.names[tile_op.output] -= 1
        self.rounded.discard(tile_op.output)
        if rounds:
            self.rounded.add(tile_op.output)
        return tile_op.output

    def credit(self, item: Operation) -> None:
        if self.layer is not None and self.layer not in item.layers:
            item.layers.append(self.layer)

    def _note_maker(self, view: View, item: Operation) -> None:
        view.makers.append(item)
        self.made.append(view)

    def forget_makers(self) -> None:
        """Views and their makers refer to each other, which would keep the weights alive after their network."""
        for view in self.made:
            view.makers.clear()

    def add(self, tile_op: TileOp) -> View:
        if not isinstance(tile_op, CopyOp) or tile_op.transposes:
            tile_op.inputs = [self.readable(view) for view in tile_op.inputs]
        for view in tile_op.inputs:
            view.is_read = True
        self._note_maker(tile_op.output, tile_op)
        self.credit(tile_op)
        return tile_op.output

    def feed(self, tile_op: TileOp, view: View) -> None:
        """Gives a tile op one more input."""
        view.is_read = True
        tile_op.inputs.append(self.readable(view))

    def on_host(
        self,
        label: str,
        compute: Callable[[list[np.ndarray]], Sequence[np.ndarray]],
        inputs: list[View],
        outputs: list[View],
    ) -> list[View]:
        step = HostOp(inputs=inputs, outputs=outputs, compute=compute, label=label)
        self.credit(step)
        for view in inputs:
            view.is_read = True
        for view in outputs:
            self._note_maker(view, step)
        return outputs

    def readable(self, view: View) -> View:
        """Kernels read a little beyond their operands, which the caller's own arrays do not allow."""
        if not view.buffer.is_input:
            return view
        copy = CopyOp(inputs=[view], output=new_view(view.shape, view.order))
        self._note_maker(copy.output, copy)
        return copy.output

    def copy_into(self, view: View, target: View) -> View:
        if view.dtype != FLOAT or not view.size or not view.rank:
            return self.on_host("numpy copy", lambda arrays: arrays, [view], [target])[0]
        return self.add(CopyOp(inputs=[view], output=target))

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
        shape = np.broadcast_shapes(*(each.shape for each in operands if not isinstance(each, float)))
        output = new_view(shape, lead.order)
        tile_op = MapOp(
            inputs=[self.map_operand(each, output) for each in operands], output=output, function=function, half=half
        )
        if half:
            self.rounded.add(output)
        return self.add(tile_op)

    def map_operand(self, operand: Operand, output: View) -> View:
        order = output.order
        if isinstance(operand, View):
            fits = operand.strides[order[-1]] == 0 or operand.is_contiguous_along(order[-1])
            return self.readable(operand) if fits else self.copied(operand, order)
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
