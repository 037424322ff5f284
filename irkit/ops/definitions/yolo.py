"""The two layers that Darknet's YOLO brought."""

from collections.abc import Sequence

import numpy as np

from irkit.ir.attributes import Attributes
from irkit.ir.model import Shape
from irkit.ops.base import Fact, Op
from irkit.ops.shape_checks import divided, normal_axis, require, require_float, require_rank, size_of
from irkit.ops.table import op
from irkit.ops.traits import MovesValues


@op("RegionYolo")
class RegionYolo(Op):
    """Each anchor has channels for x, y, w, h, objectness and classes. All but w and h become probabilities."""

    numeric_flags_in_2020 = True

    def parse(self, attributes: Attributes) -> None:
        self.coordinates, self.classes = attributes.integer("coords"), attributes.integer("classes")
        self.softmax = attributes.flag("do_softmax", True)
        self.anchors = attributes.integer("num") if self.softmax else len(attributes.integers("mask", ()))
        if self.softmax:
            self.flattened = normal_axis(attributes.integer("axis"), 4), normal_axis(attributes.integer("end_axis"), 4)
            require(self.flattened[0] <= self.flattened[1], "Its axis lies after its end_axis.")
        require(self.coordinates >= 2 and self.classes >= 0, "It needs at least 2 coords, and no negative classes.")

    def infer(self, data: Fact) -> Fact:
        require_float(data)
        require_rank(data, "input", 4)
        needed = self.anchors * (self.coordinates + 1 + self.classes)
        require(
            data.shape[1] in (needed, -1),
            f"Its {self.anchors} anchors with {self.classes} classes need {needed} channels, "
            f"but its input has {data.shape[1]}.",
        )
        return Fact(self._shape(data.shape), data.dtype)

    def _shape(self, shape: Shape) -> Shape:
        if not self.softmax:
            return shape
        first, last = self.flattened
        return (*shape[:first], size_of(shape[first : last + 1]), *shape[last + 1 :])

    def run(self, data: np.ndarray) -> np.ndarray:
        raw = data.reshape(len(data), self.anchors, self.coordinates + 1 + self.classes, *data.shape[2:])
        result = 1 / (1 + np.exp(-raw))
        result[:, :, 2 : self.coordinates] = raw[:, :, 2 : self.coordinates]
        if self.softmax and self.classes:
            logits = raw[:, :, -self.classes :]
            weights = np.exp(logits - logits.max(2, keepdims=True))
            result[:, :, -self.classes :] = weights / weights.sum(2, keepdims=True)
        return result.reshape(self._shape(data.shape))


@op("ReorgYolo", 2)
class ReorgYolo(MovesValues, Op):
    """It has the shape of SpaceToDepth, but Darknet's own order."""

    def parse(self, attributes: Attributes) -> None:
        self.stride = (*attributes.integers("stride"), 0)[0]
        require(self.stride > 0, "Its stride must be positive.")

    def infer(self, data: Fact) -> Fact:
        require_rank(data, "input", 4)
        batch, channels, *sides = data.shape
        divided(channels, self.stride**2, "channel axis")
        sides = [divided(side, self.stride, "map") for side in sides]
        return Fact((batch, size_of((channels, self.stride**2)), *sides), data.dtype)

    def flops(self, inputs: Sequence[Shape], outputs: Sequence[Shape]) -> int:
        return 0

    def run(self, data: np.ndarray) -> np.ndarray:
        (batch, channels, height, width), step = data.shape, self.stride
        blocks = data.reshape(batch, channels // step**2, height, step, width, step).transpose(0, 3, 5, 1, 2, 4)
        return blocks.reshape(batch, channels * step**2, height // step, width // step)
