"""Adds IR v10 and v11 layers to a model. Upgrades, rewrites and edits are all written with it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from irkit.ir.attributes import Attributes, attribute_text
from irkit.ir.element_types import ElementType, element_type, element_type_of
from irkit.ir.model import Layer, Model, Port, Ref, Shape
from irkit.ir.weights import Blob
from irkit.ops.base import Fact
from irkit.ops.inference import declared_fact
from irkit.ops.reference import infer_op
from irkit.ops.table import OPS, make_op


class Builder:
    """Edits `model` in place. New layers remember `origin`, and take unused names that start with it."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.origin: str | None = None
        self.taken_names = {layer.name for layer in model.layers}
        self.taken_names.update(name for layer in model.layers for port in layer.outputs for name in port.names)

    def fact(self, ref: Ref) -> Fact:
        return declared_fact(self.model, ref)

    def shape(self, ref: Ref) -> Shape:
        return self.model.port(ref).shape

    def unused_name(self, stem: str) -> str:
        name, count = stem, 0
        while name in self.taken_names:
            count += 1
            name = f"{stem}_{count}"
        self.taken_names.add(name)
        return name

    def layer(self, type: str, inputs: Sequence[Ref], opset: int, name: str | None, attributes: Attributes) -> Layer:
        """A layer with its inputs connected. It has no outputs yet, and is not in the model."""
        name = name or self.unused_name(f"{self.origin}/{type}" if self.origin else type)
        self.taken_names.add(name)
        ports = [
            Port(position, self.shape(ref), element_type(self.model.precision_of(ref)).precision, source=ref)
            for position, ref in enumerate(inputs)
        ]
        return Layer(self.model.new_id(), name, type, f"opset{opset}", attributes, ports, origin=self.origin)

    def finish(self, layer: Layer, outputs: Sequence[Fact]) -> list[Ref]:
        """Gives the layer its output ports and adds it to the model."""
        layer.outputs = [
            Port(len(layer.inputs) + position, fact.shape, element_type_of(fact.dtype).precision)
            for position, fact in enumerate(outputs)
        ]
        return self.model.add(layer).refs

    def add_many(
        self,
        type: str,
        /,
        *inputs: Ref,
        opset: int | None = None,
        name: str | None = None,
        outputs: Sequence[Fact] | None = None,
        **attributes: object,
    ) -> list[Ref]:
        """Adds an op, by default in its first version. The op's shape rule fills the ports, unless `outputs` does."""
        layer = self.layer(type, inputs, opset or OPS[type].versions[0], name, Attributes.of(**attributes))
        return self.finish(layer, outputs or infer_op(make_op(layer), [self.fact(ref) for ref in inputs]))

    def add(
        self,
        type: str,
        /,
        *inputs: Ref,
        opset: int | None = None,
        name: str | None = None,
        output: Fact | None = None,
        **attributes: object,
    ) -> Ref:
        """As `add_many`, for the first output."""
        return self.add_many(type, *inputs, opset=opset, name=name, outputs=[output] if output else None, **attributes)[
            0
        ]

    def const(self, value: ArrayLike, dtype: DTypeLike | None = None, name: str | None = None) -> Ref:
        """Python floats become float32 and Python integers int64, unless `dtype` says otherwise."""
        values = np.array(value, dtype)
        if dtype is None and values.dtype == np.float64:
            values = values.astype(np.float32)
        return self.stored_const(Blob.of(values), element_type_of(values.dtype), values.shape, name)

    def stored_const(self, blob: Blob, kind: ElementType, shape: Shape, name: str | None = None) -> Ref:
        """A Const over bytes that exist already; they are not read."""
        layer = self._source("Const", kind, shape, attribute_text(shape), name)
        layer.blobs["custom"] = blob
        return Ref(layer.id)

    def parameter(self, name: str, shape: Shape, dtype: DTypeLike = np.float32) -> Ref:
        text = ",".join("?" if size < 0 else str(size) for size in shape)
        return Ref(self._source("Parameter", element_type_of(dtype), shape, text, name).id)

    def _source(self, type: str, kind: ElementType, shape: Shape, text: str, name: str | None) -> Layer:
        layer = self.layer(type, [], 1, name, Attributes(shape=text, element_type=kind.name))
        layer.outputs = [Port(0, tuple(map(int, shape)), kind.precision)]
        return self.model.add(layer)

    def result(self, ref: Ref) -> None:
        name = self.unused_name(f"{self.model.tensor_name(ref)}/sink_port_0")
        self.model.add(self.layer("Result", [ref], 1, name, Attributes()))
