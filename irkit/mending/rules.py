"""The scaling rule of each layer of a model, cut down to the slots that the layer has."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from irkit.analysis.dataflow import Dataflow, is_float
from irkit.ir.element_types import F16
from irkit.ir.model import Layer, Ref
from irkit.ir.precise import is_precise
from irkit.mending.ranges import Range
from irkit.ops.scaling import Scaling, Slot, Term


class Rules:
    def __init__(self, flow: Dataflow, ranges: Mapping[Ref, Range]) -> None:
        self.flow, self.model = flow, flow.model
        self.ranges = {
            ref: each for ref, each in ranges.items() if is_float(flow.model, ref) and ref not in flow.float_indices
        }
        """The tensors that can be scaled."""
        self.outputs = {port.ref for port in self.model.outputs}
        self.by_layer = {layer: rule for layer in flow.layers if (rule := self._rule(layer))}
        """In running order."""

    def data(self, layer: Layer, slot: Slot) -> Ref | None:
        """The tensor in a slot, unless that holds constants."""
        ref = operand(layer, slot)
        return ref if ref and ref.layer not in self.flow.fixed else None

    def read_operands(self, layer: Layer) -> Iterator[tuple[int, Ref]]:
        """The operands whose values matter to a layer, with their positions."""
        traits = self.flow.traits[layer.id]
        if not traits.reads_only_shapes:
            yield from (
                (position, ref) for position, ref in enumerate(layer.sources) if position not in traits.type_operands
            )

    def range_of(self, layer: Layer, slot: Slot) -> Range | None:
        """None for a slot that cannot be scaled."""
        if ref := operand(layer, slot):
            # Old engines take weights only from a Const, so none can be scaled by a layer.
            is_folded = ref.layer in self.flow.fixed and not self.model.layer(ref.layer).is_constant
            return None if is_folded and self.model.is_legacy else self.ranges.get(ref)
        if isinstance(slot, int):
            return Range.of(np.ones(1))
        if slot in layer.blobs:
            values = layer.blobs[slot].decoded(self.model.blob_type(layer, slot))
            return Range.of(values) if values.dtype.kind == "f" else None
        with np.errstate(over="ignore"):
            return Range.of(np.array(layer.attributes.number(slot)))

    def least_exact_exponent(self, layer: Layer, slot: Slot) -> float:
        """Below this, the FP16 constants of a legacy file lose digits. Other files can keep them."""
        if ref := operand(layer, slot):
            layer, slot = self.model.layer(ref.layer), "custom"
        if not (self.model.is_legacy and isinstance(slot, str) and slot in layer.blobs):
            return -math.inf
        if self.model.blob_type(layer, slot) != F16:
            return -math.inf
        values = layer.blobs[slot].decoded(F16).astype(np.float64)
        bits = int(np.bitwise_or.reduce(np.abs(values[np.isfinite(values)] * 2**24).astype(np.int64)))
        return 1 - (bits & -bits).bit_length() if bits else -math.inf  # minus the zeros at the end of all of them

    def _rule(self, layer: Layer) -> Scaling | None:
        traits = self.flow.traits[layer.id]
        if not (layer.outputs and layer.inputs and traits.is_pure and self.flow.is_data(layer.refs[0])):
            return None
        if is_precise(layer):
            return None
        if len(layer.outputs) > 1 and not self.outputs.isdisjoint(layer.refs):  # they would lose their names or order
            return None
        rule = traits.scaling_of(self.model, layer)
        if rule is None:
            return None
        floats = [ref for ref in layer.refs if is_float(self.model, ref)]
        if not (rule.normalises or (floats and rule.terms and self.ranges.keys() >= set(floats))):
            return None

        def present(term: Term) -> Term:
            return {slot: power for slot, power in term.items() if slot == rule.implied_one or _has(layer, slot)}

        return replace(rule, terms=tuple(filter(None, map(present, rule.terms))), cancels=present(rule.cancels))


def operand(layer: Layer, slot: Slot) -> Ref | None:
    return layer.inputs[slot].source if isinstance(slot, int) and slot < len(layer.inputs) else None


def _has(layer: Layer, slot: Slot) -> bool:
    return slot < len(layer.inputs) if isinstance(slot, int) else slot in layer.blobs or slot in layer.attributes
