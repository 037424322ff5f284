"""What an edit needs to know of one kind of IR."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from irkit.analysis.traits import traits_of
from irkit.analysis.weights import weight_operands
from irkit.editing.arguments import WatchedAttributes, attribute_texts
from irkit.errors import UnsupportedError, unknown_name
from irkit.ir.attributes import Attributes
from irkit.ir.building import BaseBuilder
from irkit.ir.model import Layer, Model, Ref, Shape
from irkit.ops.traits import Traits

Operand = Ref | np.ndarray


@dataclass(frozen=True)
class NewLayer:
    """The arguments of `Edit.add`."""

    type: str
    name: str
    operands: Sequence[Operand]
    attributes: Mapping[str, object]
    opset: int | None
    output_shapes: Sequence[Shape] | None


class Dialect(ABC):
    """Changes `model` in place. After an error the model may be half changed, and the caller puts it back."""

    builder: BaseBuilder

    def __init__(self, model: Model) -> None:
        self.model = model

    @abstractmethod
    def input(self, name: str, shape: Shape, dtype: np.dtype) -> Ref: ...

    @abstractmethod
    def constant(self, values: np.ndarray, like: Ref) -> Ref:
        """In the element type of `like`."""

    @abstractmethod
    def add(self, new: NewLayer) -> Layer: ...

    @abstractmethod
    def infer(self, layer: Layer) -> bool:
        """Checks a layer and gives its ports the shapes that follow. Says whether its readers must be inferred too."""

    def set(self, layer: Layer, attributes: Mapping[str, object]) -> None:
        with self.watching(layer, attributes):
            self.infer(layer)

    def set_weights(self, layer: Layer, arrays: Mapping[str, np.ndarray]) -> None:
        operands = weight_operands(self.model, layer)
        for name, values in arrays.items():
            if name not in operands:
                raise unknown_name("array of weights", name, operands)
            layer.inputs[operands[name]].source = self.constant(values, layer.sources[operands[name]])
        self.infer(layer)

    @contextmanager
    def watching(self, layer: Layer, changes: Mapping[str, object]) -> Iterator[WatchedAttributes]:
        """Gives the layer these attributes, and refuses one that its definition has not read by the end."""
        usual = {name for each in self.model.layers if each.kind == layer.kind for name in each.attributes}
        watched = WatchedAttributes(layer.attributes, attribute_texts(changes, is_legacy=self.model.is_legacy))
        layer.attributes = watched
        try:
            yield watched
        finally:
            layer.attributes = Attributes(watched)
        if traits_of(self.model, layer) is not Traits:  # an unknown layer may have any
            watched.require_known(usual)

    def has_new_inputs(self, layer: Layer) -> bool:
        """Whether a tensor that feeds the layer has another shape than its port was written for."""
        return any(port.source and port.shape != self.model.port(port.source).shape for port in layer.inputs)

    def follow_inputs(self, layer: Layer) -> None:
        for port, ref in zip(layer.inputs, layer.sources, strict=True):
            port.shape = self.model.port(ref).shape
            port.precision = port.precision and self.model.port(ref).precision


def unknown_shapes() -> UnsupportedError:
    return UnsupportedError(
        "irkit cannot tell the shapes of its outputs. Add it with output_shapes=[...], "
        "or if its type is unknown, define that with irkit.register_layer."
    )
