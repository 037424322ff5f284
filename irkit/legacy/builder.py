"""Adds IR v2 to v7 layers to a model. Rewrites and edits of legacy files are written with it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from irkit.ir.attributes import Attributes
from irkit.ir.building import BaseBuilder, reshape_target
from irkit.ir.element_types import ElementType, element_type, element_type_of
from irkit.ir.model import Layer, Port, Ref, Shape
from irkit.ir.weights import Blob


class LegacyBuilder(BaseBuilder):
    """A legacy file runs by its ports, so the caller states the shapes."""

    like: Ref
    """The tensor whose precision new layers take. As in the rest of the file, their ports state it if its port does."""

    def start(self, layer: Layer) -> None:
        super().start(layer)
        self.like = Ref(layer.id)

    @property
    def precision(self) -> ElementType:
        return element_type(self.model.precision_of(self.like))

    def add(self, type: str, /, *inputs: Ref, shape: Shape | None = None, **options: Any) -> Ref:
        """As `add_many`, for one output. By default it has the shape of the first input."""
        return self.add_many(type, *inputs, shapes=[self.shape(inputs[0]) if shape is None else shape], **options)[0]

    def add_many(
        self,
        type: str,
        /,
        *inputs: Ref,
        shapes: Sequence[Shape],
        name: str | None = None,
        stored_as: str | None = None,
        blobs: Mapping[str, Blob] | None = None,
        **attributes: object,
    ) -> list[Ref]:
        """`stored_as` is the layer's precision, where that is not the one of `like`."""
        layer = self.draft(type, inputs, Attributes.of(**attributes), name)
        layer.precision, layer.blobs = stored_as or self.precision.precision, dict(blobs or {})
        on_ports = layer.precision if self.model.port(self.like).precision else None
        layer.outputs = [Port(position, shape, on_ports) for position, shape in enumerate(shapes, len(inputs))]
        return self.append(layer)

    def restate(
        self,
        old: Layer,
        *inputs: Ref,
        as_type: str | None = None,
        blobs: Mapping[str, Blob] | None = None,
        **changes: object,
    ) -> Ref:
        """The same layer under another type or on other operands. None removes an attribute."""
        made = self.add(as_type or old.type, *inputs, shape=old.outputs[0].shape, blobs={**old.blobs, **(blobs or {})})
        kept = {name: text for name, text in old.attributes.items() if name not in changes}
        self.model.layer(made.layer).attributes = Attributes({**kept, **Attributes.of(**changes)})
        return made

    def weights(self, values: np.ndarray) -> Blob:
        """A blob in the precision of the new layers."""
        stored = Blob.of(values.astype(self.precision.dtype))
        return Blob(stored.source, 0, stored.size, inherited_precision=stored.precision)

    def const(self, values: np.ndarray) -> Ref:
        precision = element_type_of(values.dtype).precision
        return self.add("Const", shape=values.shape, stored_as=precision, blobs={"custom": Blob.of(values)})

    def reshape(self, x: Ref, shape: Shape) -> Ref:
        dim = reshape_target(self.shape(x), shape)
        return self.add("Reshape", x, shape=shape, stored_as=self.model.precision_of(x), axis=0, dim=dim, num_axes=-1)

    def power(self, x: Ref, *, scale: float = 1, shift: float = 0, power: float = 1, name: str | None = None) -> Ref:
        return self.add("Power", x, name=name, power=power, scale=scale, shift=shift)
