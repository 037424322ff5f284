"""Layers that scale values by statistics of their neighbours."""

from typing import Any

import numpy as np

from irkit.ir.attributes import Attributes
from irkit.ir.model import Layer, Model, Ref, Shape
from irkit.legacy.base import KeepsShape, LegacyLayer, channels, positive, require_rank
from irkit.legacy.emitter import Emitter, channel_shape
from irkit.legacy.table import legacy_layer
from irkit.ops.scaling import HOMOGENEOUS, SOFTMAX, Scaling, alike, normalisation
from irkit.ops.shape_checks import normal_axis


@legacy_layer("BatchNormalization")
class BatchNormalization(KeepsShape):
    """(x-mean)/sqrt(variance+`epsilon`). The `weights` are the variance and the `biases` the mean."""

    scaling = alike([0, "biases"])
    has_weights = True

    def parse(self, attributes: Attributes) -> None:
        self.epsilon = attributes.number("epsilon")

    def check_sizes(self) -> None:
        for name in ("weights", "biases"):
            self.expect_values(name, channels(self.inputs[0]))

    def upgrade(self, out: Emitter, data: Ref) -> Ref:
        shape = channel_shape(channels(self.inputs[0]), len(self.inputs[0]))
        variance, mean = (self.values(name).astype(np.float64).reshape(shape) for name in ("weights", "biases"))
        with np.errstate(all="ignore"):
            factor = 1 / np.sqrt(variance + self.epsilon)
            return out.add("Add", out.add("Multiply", data, out.const(factor)), out.const(-mean * factor))


@legacy_layer("Norm", "LRN")
class Norm(KeepsShape):
    """Local response normalisation, across channels or within each."""

    scaling = Scaling(({0: 1}, {"alpha": -0.5}), squared=(0,))

    def parse(self, attributes: Attributes) -> None:
        self.size = positive(attributes, "local_size" if "local_size" in attributes else "local-size")
        self.alpha, self.beta = attributes.number("alpha"), attributes.number("beta")
        self.bias = np.floor(attributes.number("k", 1))  # the engine reads it as an integer
        self.across = attributes.choice("region", ("across", "same", "within"), "across") == "across"

    def upgrade(self, out: Emitter, data: Ref) -> Ref:
        axes = out.sizes([1] if self.across else range(2, len(self.inputs[0])))
        return out.add("LRN", data, axes, alpha=self.alpha, beta=self.beta, bias=self.bias, size=self.size)


@legacy_layer("Normalize")
class Normalize(KeepsShape):
    """Divides by the L2 norm over channels, or over all but the batch, and multiplies by `weights`."""

    scaling = normalisation("eps")
    has_weights = True

    def parse(self, attributes: Attributes) -> None:
        self.eps = attributes.number("eps")
        self.across_spatial = attributes.flag("across_spatial", False)
        self.shared = attributes.flag("channel_shared", False)

    def check_sizes(self) -> None:
        self.expect_values("weights", 1 if self.shared else channels(self.inputs[0]))

    def upgrade(self, out: Emitter, data: Ref) -> Ref:
        axes = out.sizes(range(1, len(self.inputs[0])) if self.across_spatial else [1])
        unit = out.add("NormalizeL2", data, axes, eps=self.eps, eps_mode="add")
        return out.add("Multiply", unit, out.per_channel(self, "weights", data))


@legacy_layer("GRN")
class GRN(KeepsShape):
    """Divides by sqrt(sum of squares over channels + `bias`)."""

    scaling = normalisation("bias")

    def parse(self, attributes: Attributes) -> None:
        self.bias = attributes.number("bias")

    def upgrade(self, out: Emitter, data: Ref) -> Ref:
        return out.add("GRN", data, bias=self.bias)


@legacy_layer("MVN")
class MVN(KeepsShape):
    """Subtracts the mean of each map, or of all maps, and by default divides by sqrt(variance+`eps`)."""

    def parse(self, attributes: Attributes) -> None:
        self.eps = attributes.number("eps")
        self.across_channels = attributes.flag("across_channels", False)
        self.divides = attributes.flag("normalize_variance", True)

    def upgrade(self, out: Emitter, data: Ref) -> Ref:
        require_rank(self.inputs[0], 2, 3, 4, 5)
        axes = range(1 if self.across_channels else 2, len(self.inputs[0]))
        if not axes:  # each value is its own mean
            return out.add("Subtract", data, data)
        options: dict[str, Any] = {"eps": self.eps, "eps_mode": "inside_sqrt", "normalize_variance": self.divides}
        return out.add("MVN", data, out.sizes(axes), opset=6, **options)

    @classmethod
    def scaling_of(cls, model: Model, layer: Layer) -> Scaling | None:
        return normalisation("eps") if layer.attributes.flag("normalize_variance", True) else HOMOGENEOUS


@legacy_layer("SoftMax", "LogSoftmax")
class SoftMax(LegacyLayer):
    """Along one `axis`: by default 1 for SoftMax, and the last for LogSoftmax."""

    scaling = SOFTMAX

    def parse(self, attributes: Attributes) -> None:
        self.type = "SoftMax" if self.layer.kind == "softmax" else "LogSoftmax"
        self.axis = attributes.integer("axis", 1 if self.type == "SoftMax" else -1)

    def infer(self, data: Shape) -> Shape:
        normal_axis(self.axis, len(data))
        return data

    def upgrade(self, out: Emitter, data: Ref) -> Ref:
        return out.add(self.type, data, axis=self.axis % len(self.inputs[0]))
