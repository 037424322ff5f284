"""Layers that have no input."""

import math

from irkit.ir.attributes import Attributes
from irkit.ir.model import Ref, Shape
from irkit.legacy.base import MovesData
from irkit.legacy.emitter import Emitter, edge_dtype
from irkit.legacy.table import legacy_layer


class _Source(MovesData):
    operands = (0, 0)

    def infer(self) -> Shape:
        return self.outputs[0]


@legacy_layer("Input")
class Input(_Source):
    """An input of the model. It is float32, or int32 if its port is I32."""

    def upgrade(self, out: Emitter) -> Ref:
        return out.parameter(self.layer.name, self.outputs[0], edge_dtype(self.model, Ref(self.layer.id)))


@legacy_layer("Const")
class Const(_Source):
    """A constant, with the shape of its port."""

    def parse(self, attributes: Attributes) -> None:
        self.blob = "custom" if "custom" in self.layer.blobs else next(iter(self.layer.blobs), "custom")

    def check_sizes(self) -> None:
        self.expect_values(self.blob, math.prod(self.outputs[0]))

    def upgrade(self, out: Emitter) -> Ref:
        return out.blob(self, self.blob, self.outputs[0])
