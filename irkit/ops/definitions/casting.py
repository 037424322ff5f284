"""Changes of element type, and quantisation."""

from typing import ClassVar, NamedTuple

import numpy as np

from irkit.errors import UnsupportedError
from irkit.ir.attributes import Attributes
from irkit.ir.element_types import compute_dtype, element_type
from irkit.ir.model import Shape
from irkit.ops.base import Fact, Op
from irkit.ops.definitions.elementwise import Elementwise
from irkit.ops.scaling import alike
from irkit.ops.shape_checks import Operand, common_type, require, require_broadcast_to, require_float
from irkit.ops.table import op
from irkit.ops.traits import Family, KeepsValues


def converted(x: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Floats are truncated toward zero, and stop at the ends of an integer type."""
    if x.dtype.kind != "f" or dtype.kind not in "iu":
        return x.astype(compute_dtype(dtype), copy=False)
    held = np.iinfo(dtype)
    wide = np.where(np.isnan(x), 0, x).astype(np.float64)
    return np.where(wide >= held.max, dtype.type(held.max), np.maximum(wide, held.min).astype(dtype))


@op("Convert")
class Convert(KeepsValues, Op):
    """Every float is FP32 in a run, so a change between float types does not round."""

    def parse(self, attributes: Attributes) -> None:
        destination = element_type(attributes.text("destination_type"))
        if destination.bits != 8 * destination.dtype.itemsize and destination.name != "bf16":
            raise UnsupportedError(f"The attribute destination_type={destination.name!r} is not implemented.")
        self.dtype = destination.dtype

    def infer(self, x: Fact) -> Fact:
        return Fact(x.shape, self.dtype)

    def run(self, x: np.ndarray) -> np.ndarray:
        return converted(x, self.dtype)


@op("ConvertLike")
class ConvertLike(KeepsValues, Op):
    type_operands = (1,)
    unread_in_2020 = True

    def infer(self, x: Fact, like: Fact) -> Fact:
        return Fact(x.shape, like.dtype)

    def run(self, x: np.ndarray, like: np.ndarray) -> np.ndarray:
        return converted(x, like.dtype)


@op("ConvertPromoteTypes", 14)
class ConvertPromoteTypes(Op):
    """Converts both operands to one type. OpenVINO has judged `promote_unsafe` before it wrote the file."""

    selects_values = True

    def parse(self, attributes: Attributes) -> None:
        self.scalars_yield = attributes.flag("pytorch_scalar_promotion", False)
        self.beyond_integers = element_type(attributes.text("u64_integer_promotion_target", "f32")).dtype

    def promoted(self, a: Operand, b: Operand) -> np.dtype:
        # Truth values yield to integers, and those to floats.
        kinds = ["bif".index(each.dtype.kind.replace("u", "i")) for each in (a, b)]
        if kinds[0] != kinds[1]:
            return a.dtype if kinds[0] > kinds[1] else b.dtype
        if self.scalars_yield and bool(a.shape) != bool(b.shape):
            return a.dtype if a.shape else b.dtype
        widest = np.promote_types(a.dtype, b.dtype)
        return self.beyond_integers if widest.kind == "f" != a.dtype.kind else widest

    def infer(self, a: Fact, b: Fact) -> list[Fact]:
        return [Fact(each.shape, self.promoted(a, b)) for each in (a, b)]

    def run(self, a: np.ndarray, b: np.ndarray) -> list[np.ndarray]:
        return [converted(each, self.promoted(a, b)) for each in (a, b)]


@op("FakeConvert", 13)
class FakeConvert(Op):
    """Scales and shifts, rounds to an 8-bit float by way of FP16 as OpenVINO does, and undoes the shift and scale."""

    _FORMATS: ClassVar = {"f8e4m3": (4, 2.0**-9, 448), "f8e5m2": (3, 2.0**-16, 57344)}

    def parse(self, attributes: Attributes) -> None:
        kind = attributes.choice("destination_type", self._FORMATS, "f8e4m3")
        self.digits, self.smallest, self.largest = self._FORMATS[kind]

    def infer(self, x: Fact, scale: Fact, shift: Fact | None = None) -> Fact:
        require_float(x)
        require_broadcast_to(scale, "scale", x.shape)
        require_broadcast_to(shift or scale, "shift", x.shape)
        return Fact(x.shape, common_type(x, scale, shift or scale))

    def run(self, x: np.ndarray, scale: np.ndarray, shift: np.ndarray | float = 0) -> np.ndarray:
        half = np.clip(x * scale - shift, -self.largest, self.largest).astype(np.float16).astype(np.float32)
        step = np.maximum(np.ldexp(np.float32(1), np.frexp(half)[1] - self.digits), np.float32(self.smallest))
        return (np.rint(half / step) * step + shift) / scale


class Steps(NamedTuple):
    """FakeQuantize as `rint(clip(x) * input_scale + input_shift) * output_scale + output_shift`."""

    input_scale: np.ndarray
    input_shift: np.ndarray
    output_scale: np.ndarray
    output_shift: np.ndarray


@op("FakeQuantize")
class FakeQuantize(Elementwise):
    """Rounds as OpenVINO's CPU plugin does: one fused multiply-add in FP32, then half to even."""

    scaling = alike(range(5))
    family = Family.QUANTIZER

    def parse(self, attributes: Attributes) -> None:
        super().parse(attributes)
        self.levels = attributes.integer("levels")
        require(2 <= self.levels <= 2**32, f"It has {self.levels} levels, but needs 2 to 2^32.")

    def infer(self, x: Fact, input_low: Fact, input_high: Fact, output_low: Fact, output_high: Fact) -> Fact:
        bounds = (input_low, input_high, output_low, output_high)
        require_float(x)
        shapes: list[Shape] = self.aligned(x.shape, *(each.shape for each in bounds))
        for shape in shapes[1:]:
            require_broadcast_to(Fact(shape, x.dtype), "bounds", shapes[0])
        return Fact(x.shape, common_type(x, *bounds))

    def run(self, *operands: np.ndarray) -> np.ndarray:
        return super().run(*operands).reshape(operands[0].shape)

    def steps(self, low: np.ndarray, high: np.ndarray, output_low: np.ndarray, output_high: np.ndarray) -> Steps:
        """From float32 bounds. Where `low` equals `high` the layer is a threshold, and the steps are not finite."""
        top = np.float32(self.levels - 1)
        with np.errstate(all="ignore"):
            return Steps(top / (high - low), -low * top / (high - low), (output_high - output_low) / top, output_low)

    def compute(
        self, x: np.ndarray, low: np.ndarray, high: np.ndarray, output_low: np.ndarray, output_high: np.ndarray
    ) -> np.ndarray:
        steps = self.steps(low, high, output_low, output_high)
        level = np.rint(_fused(x, steps.input_scale, steps.input_shift))
        inside = _fused(level, steps.output_scale, steps.output_shift)
        return np.where(
            x <= np.minimum(low, high), output_low, np.where(x > np.maximum(low, high), output_high, inside)
        )


def _fused(x: np.ndarray, scale: np.ndarray, shift: np.ndarray) -> np.ndarray:
    return (x.astype(np.float64) * scale + shift).astype(np.float32)
