"""What a model's graph says of its tensors: which hold labels, which were joined, and which are rows in score order."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from irkit.analysis.dataflow import Dataflow, is_float
from irkit.ir.graph import ancestors, running_order
from irkit.ir.model import Layer, Model, Ref, Shape
from irkit.verify.differences import Kind, whole_numbers
from irkit.verify.quantities import Join
from irkit.verify.rows import RowLayout


@dataclass(frozen=True)
class RowOrder:
    """The TopK or suppression that gave a tensor's rows their order."""

    layer: Layer
    count: int
    """How many rows there are, or -1 if that is not known."""

    @property
    def items(self) -> int:
        """How many lists it orders, each by itself. Below 1 if that is not known."""
        shape = self.layer.outputs[0].shape
        if self.count < 0:
            return math.prod(self.layer.inputs[0].shape[:1])
        return -1 if -1 in shape else math.prod(shape) // self.count

    def axis_in(self, declared: Shape, shape: Shape) -> int | None:
        """The one of the right length; else the one whose length is open; else the first after the batch."""
        if self.count in shape:
            return shape.index(self.count)
        if len(declared) != len(shape) or (self.count > 0 and -1 not in declared):
            return None
        is_batched = declared[:2] == (-1, -1) or (len(declared) > 1 and declared[0] == self.items > 0)
        axes = [axis for axis in range(1 if is_batched else 0, len(shape)) if declared[axis] != 1]
        return next((axis for axis in axes if declared[axis] == -1), axes[0] if axes else None)


class Structure:
    def __init__(self, model: Model) -> None:
        self.model, self.flow, self._layers = model, Dataflow(model), running_order(model)

    def kind(self, ref: Ref, expected: np.ndarray, actual: np.ndarray) -> Kind:
        """`labels` or `tensor`: how the values compare place by place."""
        if "f" not in (expected.dtype.kind, actual.dtype.kind):
            return "labels"
        return "labels" if self._holds_indices(ref) and whole_numbers(expected) and whole_numbers(actual) else "tensor"

    def holds_detections(self, ref: Ref) -> bool:
        return self.model.layer(self._original(ref).layer).kind == "detectionoutput"

    def joins(self, ref: Ref) -> set[Join]:
        """The Concats whose members may still lie side by side in a tensor, since no product has mixed them."""
        found, seen, pending = set(), {ref}, [ref]
        while pending:
            layer = self.model.layer(pending.pop().layer)
            traits = self.flow.traits[layer.id]
            if traits.is_heavy or traits.reads_only_shapes:
                continue
            if (axis := _joined_axis(layer)) is not None:
                found.add(Join(self._widths(layer, axis), math.prod(layer.outputs[0].shape[axis + 1 :])))
            pending += [source for source in traits.data_operands(layer) if source not in seen]
            seen.update(pending)
        return found

    def row_layout(self, ref: Ref, shape: Shape) -> tuple[Layer, RowLayout] | None:
        """For rows in score order: the layer that ordered them, and where they lie in a value of this shape."""
        order = self._row_orders.get(ref)
        if order is None or (axis := order.axis_in(self.model.port(ref).shape, shape)) is None:
            return None
        batch_axes = next((count for count in range(axis) if math.prod(shape[:count]) == order.items), axis)
        return order.layer, RowLayout(batch_axes, axis)

    def candidates(self, ref: Ref) -> list[Ref]:
        """What the labels or rows of a tensor were first chosen from."""
        if not (self._holds_indices(ref) or ref in self._row_orders):
            return []
        above, chosen, found = ancestors(self.model, [ref]), set(), []
        for layer in (each for each in self._layers if each.id in above):
            traits = self.flow.traits[layer.id]
            chooses = traits.score_operand is not None or layer.id == self._original(ref).layer
            if chooses:
                found += [source for source in traits.data_operands(layer)[:2] if source.layer not in chosen]
            if chooses or traits.shape_depends_on_data or any(source.layer in chosen for source in layer.sources):
                chosen.add(layer.id)
        return [source for source in found if self.model.layer(source.layer).inputs]

    def _holds_indices(self, ref: Ref) -> bool:
        return ref in self.flow.float_indices or not is_float(self.model, ref)

    def _original(self, ref: Ref) -> Ref:
        """The tensor of which this one is only a rearranged or converted copy."""
        while self.flow.traits[ref.layer].keeps_values and (layer := self.model.layer(ref.layer)).inputs:
            ref = layer.sources[0]
        return ref

    def _widths(self, concat: Layer, axis: int) -> tuple[int, ...]:
        widths: list[int] = []
        pending = concat.sources[::-1]
        while pending:
            member = pending.pop()
            if _joined_axis(maker := self.model.layer(member.layer)) == axis:
                pending += maker.sources[::-1]
            elif width := self.model.port(member).shape[axis]:
                widths.append(width)
        return tuple(widths)

    @cached_property
    def _row_orders(self) -> dict[Ref, RowOrder]:
        found: dict[Ref, RowOrder] = {}
        places: dict[int, int] = {}
        for place, layer in enumerate(self._layers):
            traits = self.flow.traits[layer.id]
            inherited = [found[port.source] for port in layer.inputs if port.source in found]
            if traits.score_operand is not None and layer.outputs and (count := _kept_rows(layer)) not in (0, 1):
                places[layer.id] = place
                found.update(dict.fromkeys(layer.refs, RowOrder(layer, count)))
            elif inherited and not traits.reads_only_shapes:
                latest = max(inherited, key=lambda each: places[each.layer.id])
                for ref, port in zip(layer.refs, layer.outputs, strict=True):
                    if latest.count < 0 or any(size < 0 or size % latest.count == 0 for size in port.shape):
                        found[ref] = latest
                    elif traits.moves_values:  # such as the first few rows
                        found[ref] = RowOrder(latest.layer, -1)
        return found


def _kept_rows(layer: Layer) -> int:
    """A TopK keeps a known number along its axis. A suppression keeps what the data allow."""
    axis, shape = layer.attributes.integer("axis", None), layer.outputs[0].shape
    return shape[axis] if axis is not None and -len(shape) <= axis < len(shape) else -1


def _joined_axis(layer: Layer) -> int | None:
    """For a Concat whose members have known widths."""
    if layer.kind != "concat" or len({len(port.shape) for port in (*layer.inputs, *layer.outputs)}) != 1:
        return None
    for axis, length in enumerate(layer.outputs[0].shape):
        widths = [port.shape[axis] for port in layer.inputs]
        if min(widths) >= 0 and max(widths) < length == sum(widths):
            return axis
    return None
