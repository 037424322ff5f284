"""Writes chosen exponents into a model, in its own IR version."""

from dataclasses import replace

import numpy as np

from irkit.ir.graph import ancestors
from irkit.ir.model import Layer, Model, Port, Ref
from irkit.ir.weights import Blob
from irkit.legacy.builder import LegacyBuilder
from irkit.mending.exponents import Exponents
from irkit.mending.rules import Rules
from irkit.ops.builder import Builder

_WIDEST_STEP = 14  # FP16 holds 2**14 and 2**-14 with no loss on any device
_SUFFIX = "/scaled"


def rescaled(rules: Rules, exponents: Exponents) -> Model:
    """A name never comes to mean other values: a layer whose output is scaled gives up its own."""
    return _Rescaler(rules, exponents).run()


class _Rescaler:
    def __init__(self, rules: Rules, exponents: Exponents) -> None:
        self._rules, self._exponents, self._old = rules, exponents, rules.model
        self._model = self._old.copy()
        self._builder = (LegacyBuilder if self._model.is_legacy else Builder)(self._model)
        self._versions: dict[tuple[Ref, int], Ref] = {}
        """A tensor at each exponent that a reader has asked for."""
        self._makers: dict[int, int] = {}
        """For each new layer, the old one that it follows in the file."""

    def run(self) -> Model:
        for layer_id in dict.fromkeys(ref.layer for ref in self._exponents.tensors):
            layer = self._model.layer(layer_id)
            layer.name = self._builder.unused_name(layer.name + _SUFFIX)
            for port in layer.outputs:
                port.names = ()
        for old in self._old.layers:
            self._rescale(old, self._model.layer(old.id))
        ends = [self._at(port.ref, 0) for port in self._old.outputs]
        needed = ancestors(self._model, [*ends, *(Ref(sink.id) for sink in self._model.sinks)])
        places = {layer.id: place for place, layer in enumerate(self._old.layers)}  # a legacy file's order of outputs
        kept = [layer for layer in self._model.layers if layer.id in needed or layer.is_input]
        return self._model.copy(sorted(kept, key=lambda layer: places[self._makers.get(layer.id, layer.id)]))

    def _rescale(self, old: Layer, layer: Layer) -> None:
        slots = self._exponents.slots.get(old.id, {})
        for position, ref in self._rules.read_operands(old):
            layer.inputs[position].source = self._at(ref, slots.get(position, 0))
        for slot, exponent in slots.items():
            if slot in layer.blobs:
                self._scale_blob(layer, str(slot), exponent)
            elif isinstance(slot, str):
                layer.attributes[slot] = str(layer.attributes.number(slot) * 2.0**exponent)
            elif slot == len(old.inputs):
                self._add_operand(layer, 2.0**exponent)

    def _scale_blob(self, layer: Layer, name: str, exponent: int) -> None:
        old = layer.blobs[name]
        values = _shifted(old.decoded(self._model.blob_type(layer, name)), exponent)
        layer.blobs[name] = replace(old, source=Blob.of(values).source, offset=0)

    def _add_operand(self, layer: Layer, value: float) -> None:
        assert isinstance(self._builder, Builder)
        ref = self._builder.const(value, self._builder.dtype(layer.sources[0]), self._name(layer, "factor"))
        self._makers[ref.layer] = layer.id
        free = 1 + max(port.id for port in (*layer.inputs, *layer.outputs))
        layer.inputs.append(Port(free, (), layer.inputs[0].precision, source=ref))

    def _at(self, ref: Ref, exponent: int) -> Ref:
        """The original's tensor `ref`, times 2**exponent."""
        shift = exponent - self._exponents.tensors.get(ref, 0)
        if shift and (ref, exponent) not in self._versions:
            self._builder.made = {}
            made = self._scaled_constant(ref, shift) or self._multiplied(ref, shift)
            self._versions[ref, exponent] = made
            self._makers.update(dict.fromkeys(self._builder.made, ref.layer))
            if exponent == 0:
                self._model.layer(made.layer).name = self._old.engine_name(ref)
                self._model.port(made).names = self._old.port(ref).names
        return self._versions[ref, exponent] if shift else ref

    def _scaled_constant(self, ref: Ref, shift: int) -> Ref | None:
        """A copy of a Const, and of the Convert that widens it. None where that would round, if a layer need not."""
        maker = self._model.layer(ref.layer)
        stored = self._model.layer(maker.sources[0].layer) if maker.kind == "convert" else maker
        if not stored.is_constant or (values := self._model.constant(stored)).dtype.kind != "f":
            return None
        scaled = _shifted(values, shift)
        if not self._model.is_legacy:
            is_plain = self._model.blob_type(stored, "custom").bits == 8 * values.itemsize
            if not (is_plain and np.array_equal(_shifted(scaled, -shift), values, equal_nan=True)):
                return None
        constant = self._copy(stored)
        for name in constant.blobs:
            self._scale_blob(constant, name, shift)
        if maker is stored:
            return Ref(constant.id)
        convert = self._copy(maker)
        convert.inputs[0].source = Ref(constant.id)
        return Ref(convert.id)

    def _copy(self, layer: Layer) -> Layer:
        made = replace(layer.copy(), id=self._model.new_id(), name=self._builder.unused_name(layer.name + _SUFFIX))
        made.outputs[0].names = ()
        self._builder.append(made)
        return made

    def _multiplied(self, ref: Ref, shift: int) -> Ref:
        builder, maker = self._builder, self._old.layer(ref.layer)
        while shift:
            step = min(max(shift, -_WIDEST_STEP), _WIDEST_STEP)
            name = self._name(maker, "times")
            if isinstance(builder, LegacyBuilder):
                builder.like = ref
                ref = builder.power(ref, scale=2.0**step, name=name)
            else:
                factor = builder.const(2.0**step, builder.dtype(ref), self._name(maker, "factor"))
                ref = builder.add("Multiply", ref, factor, name=name, output=builder.fact(ref))
            shift -= step
        return ref

    def _name(self, layer: Layer, role: str) -> str:
        return self._builder.unused_name(f"{layer.name}/{role}")


def _shifted(values: np.ndarray, exponent: int) -> np.ndarray:
    with np.errstate(all="ignore"):
        return np.asarray(np.ldexp(values, exponent))
