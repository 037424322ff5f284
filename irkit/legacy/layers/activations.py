"""Layers that map each value on its own."""

import math
from collections.abc import Callable

from irkit.ir.attributes import Attributes
from irkit.ir.model import Layer, Model, Ref, Shape
from irkit.legacy.base import KeepsShape, channels
from irkit.legacy.emitter import Emitter
from irkit.legacy.table import effective_kind, legacy_layer
from irkit.ops.scaling import HOMOGENEOUS, WEIGHTED_SUM, Scaling, alike, has_exact_powers
from irkit.ops.traits import Family

ACTIVATION_TYPES = ("sigmoid", "tanh", "elu", "relu", "relu6", "prelu", "clamp", "exp", "not")
"""What the `type` of an Activation layer may be."""

_SAME_NAME = ["Sigmoid", "Exp", "Log", "Abs", "Floor", "Sign", "Erf", "Sin", "Cos", "Tan"]
_SAME_NAME += ["Asin", "Acos", "Atan", "Sinh", "Cosh", "Asinh", "Acosh", "Atanh"]
_FUNCTIONS = {name: name for name in _SAME_NAME}
_FUNCTIONS |= {"Logistic": "Sigmoid", "TanH": "Tanh", "Neg": "Negative", "Ceil": "Ceiling", "Softplus": "SoftPlus"}
_OP_BY_KIND = {name.lower(): op for name, op in _FUNCTIONS.items()}


@legacy_layer(*_FUNCTIONS)
class Function(KeepsShape):
    """The function of that name."""

    def upgrade(self, out: Emitter, data: Ref) -> Ref:
        return out.add(_OP_BY_KIND[effective_kind(self.layer)], data)


@legacy_layer("Reciprocal")
class Reciprocal(KeepsShape):
    """1/x."""

    scaling = Scaling(({0: -1},))

    def upgrade(self, out: Emitter, data: Ref) -> Ref:
        return out.add("Power", data, out.scalar(-1, data))


@legacy_layer("Not")
class Not(KeepsShape):
    """1 where the input is 0, else 0."""

    def upgrade(self, out: Emitter, data: Ref) -> Ref:
        return out.add("Equal", data, out.scalar(0, data))


@legacy_layer("Softsign")
class Softsign(KeepsShape):
    """x/(1+abs(x))."""

    def upgrade(self, out: Emitter, data: Ref) -> Ref:
        return out.add("Divide", data, out.scaled(out.add("Abs", data), 1, 1))


@legacy_layer("ReLU")
class ReLU(KeepsShape):
    """Multiplies negative values by `negative_slope`, by default 0."""

    scaling = HOMOGENEOUS
    family = Family.RECTIFIER

    def parse(self, attributes: Attributes) -> None:
        self.slope = attributes.number("negative_slope", 0)

    def upgrade(self, out: Emitter, data: Ref) -> Ref:
        return out.add("PRelu", data, out.const([self.slope])) if self.slope else out.add("Relu", data)


def _counts(data: Shape, shared: bool) -> list[int]:
    """How many values a blob may have. The engine goes by the blob where a shared one has a value per channel."""
    return [1, channels(data)] if shared else [channels(data)]


@legacy_layer("PReLU")
class PReLU(KeepsShape):
    """Multiplies negative values by a learnt slope: one for each channel, or one in all."""

    scaling = HOMOGENEOUS
    has_weights = takes_weights_as_inputs = True
    family = Family.RECTIFIER
    operands = (1, 2)

    def parse(self, attributes: Attributes) -> None:
        self.shared = attributes.flag("channel_shared", False)

    def check_sizes(self) -> None:
        counts = _counts(self.inputs[0], self.shared)
        self.expect_values("weights", *counts, position=1)

    def upgrade(self, out: Emitter, data: Ref, slopes: Ref | None = None) -> Ref:
        return out.add("PRelu", data, out.per_channel(self, "weights", data, slopes))


@legacy_layer("Clamp")
class Clamp(KeepsShape):
    """Clips to `min`..`max`."""

    scaling = alike([0, "min", "max"])
    family = Family.RECTIFIER

    def parse(self, attributes: Attributes) -> None:
        self.low, self.high = attributes.number("min"), attributes.number("max")

    def upgrade(self, out: Emitter, data: Ref) -> Ref:
        return out.add("Clamp", data, min=self.low, max=self.high)


@legacy_layer("ReLU6")
class ReLU6(Clamp):
    """Clips to 0..`n`, by default 6."""

    def parse(self, attributes: Attributes) -> None:
        self.low, self.high = 0.0, attributes.number("n", 6)

    @classmethod
    def scaling_of(cls, model: Model, layer: Layer) -> Scaling | None:
        return alike([0, "n"]) if "n" in layer.attributes else None


@legacy_layer("ELU")
class ELU(KeepsShape):
    """`alpha`(exp(x)-1) below 0."""

    family = Family.RECTIFIER

    def parse(self, attributes: Attributes) -> None:
        self.alpha = attributes.number("alpha", 1)

    def upgrade(self, out: Emitter, data: Ref) -> Ref:
        return out.add("Elu", data, alpha=self.alpha)


@legacy_layer("Selu")
class Selu(KeepsShape):
    """`gamma` times ELU."""

    def parse(self, attributes: Attributes) -> None:
        self.alpha, self.gamma = attributes.number("alpha", 1.67326), attributes.number("gamma", 1.0507)

    def upgrade(self, out: Emitter, data: Ref) -> Ref:
        return out.scaled(out.add("Elu", data, alpha=self.alpha), self.gamma)


@legacy_layer("HardSigmoid")
class HardSigmoid(KeepsShape):
    """`alpha`x+`beta`, clipped to 0..1."""

    def parse(self, attributes: Attributes) -> None:
        self.alpha, self.beta = attributes.number("alpha", 0.2), attributes.number("beta", 0.5)

    def upgrade(self, out: Emitter, data: Ref) -> Ref:
        return out.add("Clamp", out.scaled(data, self.alpha, self.beta), min=0, max=1)


@legacy_layer("Power")
class Power(KeepsShape):
    """(`scale`x+`shift`) to the `power`."""

    def parse(self, attributes: Attributes) -> None:
        self.power, self.scale, self.shift = (attributes.number(name) for name in ("power", "scale", "shift"))

    def upgrade(self, out: Emitter, data: Ref) -> Ref:
        data = out.scaled(data, self.scale, self.shift)
        return data if self.power == 1 else out.add("Power", data, out.scalar(self.power, data))

    @classmethod
    def index_arithmetic(cls, layer: Layer) -> Callable[..., float] | None:
        power, scale, shift = (layer.attributes.number(name) for name in ("power", "scale", "shift"))
        return (lambda x: scale * x + shift) if power == 1 else None

    @classmethod
    def scaling_of(cls, model: Model, layer: Layer) -> Scaling | None:
        power = layer.attributes.number("power")
        return Scaling(({0: power, "scale": power}, {"shift": power})) if has_exact_powers(power) else None


@legacy_layer("ScaleShift")
class ScaleShift(KeepsShape):
    """A factor and an offset for each channel, or with `broadcast` one of each in all."""

    scaling = WEIGHTED_SUM
    has_weights = takes_weights_as_inputs = True
    operands = (1, 3)

    def parse(self, attributes: Attributes) -> None:
        self.shared = attributes.integer("broadcast", 0) != 0

    def check_sizes(self) -> None:
        counts = _counts(self.inputs[0], self.shared)
        self.expect_values("weights", *counts, position=1, optional="biases" in self.layer.blobs)
        self.expect_values("biases", *counts, position=2, optional=True)

    def flops(self) -> int:
        return 2 * math.prod(self.outputs[0])

    def upgrade(self, out: Emitter, data: Ref, factors: Ref | None = None, offsets: Ref | None = None) -> Ref:
        if factors is not None or "weights" in self.layer.blobs:
            data = out.add("Multiply", data, out.per_channel(self, "weights", data, factors))
        return out.biased(self, data, offsets)
