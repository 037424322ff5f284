"""Interp and Resample."""

import math
from fractions import Fraction

import numpy as np

from irkit.errors import UnsupportedError
from irkit.ir.attributes import Attributes
from irkit.ir.model import Ref, Shape
from irkit.legacy.base import LegacyLayer, differ_only_in_map, require_rank
from irkit.legacy.emitter import Emitter
from irkit.legacy.table import legacy_layer
from irkit.ops.base import Undetermined
from irkit.ops.scaling import HOMOGENEOUS
from irkit.ops.shape_checks import require, require_room
from irkit.ops.traits import AFTER_THE_FIRST, Family
from irkit.text import shape_text

_ROUNDING_SLACK = 1e-4  # a factor is m/n in a few decimals, so n times it may fall just short of m


class _Resize(LegacyLayer):
    scaling = HOMOGENEOUS
    family = Family.RESIZE
    index_operands = AFTER_THE_FIRST
    operands = (1, 2)
    sizes: Shape
    """The output sizes that the attributes fix, ending with height and width; 0 where they fix none."""

    def attribute_scale(self) -> tuple[float, ...] | None:
        if not all(self.sizes[-2:]):
            return None
        return tuple(fixed / size for fixed, size in zip(self.sizes[-2:], self.outputs[0][-2:], strict=False))

    def obeys_port(self, inferred: Shape, declared: Shape) -> bool:
        return differ_only_in_map(inferred, declared)

    def check_sizes(self) -> None:
        require(differ_only_in_map(self.inputs[0], self.outputs[0]), "Its ports differ in rank, batch or channels.")

    def scaled(self, size: int, factor: float) -> int:
        require(0 < factor < math.inf, f"Its factor {factor} is not a positive number.")
        return math.floor(size * factor + _ROUNDING_SLACK)

    def interpolate(self, out: Emitter, data: Ref, mode: str, coordinates: str) -> Ref:
        sizes = self.outputs[0][2:]
        scales = np.divide(sizes, out.shape(data)[2:])
        no_pads = [0] * len(self.outputs[0])
        return out.add(
            "Interpolate",
            data,
            out.sizes(sizes),
            out.const(scales),
            out.sizes(range(2, len(no_pads))),
            opset=4,
            mode=mode,
            shape_calculation_mode="sizes",
            coordinate_transformation_mode=coordinates,
            nearest_mode="floor" if coordinates == "asymmetric" else "round_prefer_ceil",
            antialias=False,
            pads_begin=no_pads,
            pads_end=no_pads,
            cube_coeff=-0.75,
        )


@legacy_layer("Interp")
class Interp(_Resize):
    """Bilinear resizing with no half-pixel offset. Negative pads crop first."""

    def parse(self, attributes: Attributes) -> None:
        self.aligned = attributes.flag("align_corners", True)
        self.pad_begin, self.pad_end = attributes.integer("pad_beg", 0), attributes.integer("pad_end", 0)
        self.sizes = attributes.integer("height", 0), attributes.integer("width", 0)
        self.factor = attributes.number("factor", 1) or 1
        self.zoom, self.shrink = attributes.number("zoom_factor", 1) or 1, attributes.number("shrink_factor", 1) or 1

    def infer(self, data: Shape, target: Shape | None = None) -> Shape:
        require_rank(data, 4)
        if target is not None:  # as in Caffe, a second map lends its size
            return (*data[:2], *(target[2:] if len(target) == 4 else self.integers(1)[-2:]))
        declared = self.outputs[0][2:] if data == self.inputs[0] else ()
        readings = self._readings(data[2:])
        return (*data[:2], *(declared if declared in readings else readings[0]))

    def _readings(self, sizes: Shape) -> list[Shape]:
        """The output sizes as the converter and as the engine compute them. A sound file holds either."""
        by_engine = tuple(
            fixed or self.scaled(size, self.factor if self.factor != 1 else self.zoom / self.shrink)
            for fixed, size in zip(self.sizes, sizes, strict=True)
        )
        if self.factor != 1 or self.zoom == self.shrink == 1:
            cropped = tuple(size + self.pad_begin + self.pad_end for size in sizes)
            return [by_engine] if self.factor != 1 or any(self.sizes) else [cropped, by_engine]
        shrunk = [self.scaled(size + self.pad_begin + self.pad_end - 1, 1 / self.shrink) + 1 for size in sizes]
        if self.shrink == 1:
            return [tuple(self.scaled(size, self.zoom) for size in shrunk), by_engine]
        return [tuple(self.scaled(size - 1, self.zoom) + 1 for size in shrunk), by_engine]

    def flops(self) -> int:
        return 8 * math.prod(self.outputs[0])

    def upgrade(self, out: Emitter, data: Ref, target: Ref | None = None) -> Ref:
        if max(self.pad_begin, self.pad_end) > 0:
            raise UnsupportedError(
                "A positive pad_beg or pad_end is not implemented: the old engine reads out of bounds."
            )
        shape = self.inputs[0]
        kept = [size + self.pad_begin + self.pad_end for size in shape[2:]]
        require(min(kept) > 0, f"Its negative pads leave nothing of the input {shape_text(shape)}.")
        data = out.cropped(data, (*shape[:2], *kept), (0, 0, -self.pad_begin, -self.pad_begin))
        return self.interpolate(out, data, "linear_onnx", "align_corners" if self.aligned else "asymmetric")


@legacy_layer("Resample")
class Resample(_Resize):
    """Nearest or linear resizing between pixel centres."""

    def parse(self, attributes: Attributes) -> None:
        attributes.text("type")  # required. An unknown one leaves the shapes as they are, so only a run refuses it
        self.antialias, self.factor = attributes.flag("antialias", False), attributes.number("factor", 0)
        self.sizes = tuple(attributes.integer(name, 0) for name in ("depth", "height", "width"))

    def infer(self, data: Shape, target: Shape | None = None) -> Shape:
        require_rank(data, 4, 5)
        if target is not None:
            return (*data[:2], *(target if len(target) == len(data) else self.integers(1))[2 - len(data) :])
        fixed = self.sizes[2 - len(data) :]
        if all(fixed) and self.factor in (0, 1):
            return (*data[:2], *fixed)
        if not self.factor:
            raise Undetermined
        return (*data[:2], *(self.scaled(size, self.factor) for size in data[2:]))

    def upgrade(self, out: Emitter, data: Ref, target: Ref | None = None) -> Ref:
        nearest, linear = "caffe.ResampleParameter.NEAREST", "caffe.ResampleParameter.LINEAR"
        pairs = list(zip(self.inputs[0][2:], self.outputs[0][2:], strict=True))
        if self.layer.attributes.choice("type", (nearest, linear)) == nearest:
            return self._nearest(out, data, pairs)
        require_rank(self.inputs[0], 4)
        if self.antialias and any(after < before for before, after in pairs):
            # Interpolate has the attribute, but OpenVINO's CPU plugin ignores it.
            rows, columns = (out.const(_triangle_filter(*pair)) for pair in pairs)
            return out.add("MatMul", rows, out.add("MatMul", data, columns, transpose_b=True))
        return self.interpolate(out, data, "linear_onnx", "half_pixel")

    def _nearest(self, out: Emitter, data: Ref, pairs: list[tuple[int, int]]) -> Ref:
        if all(after % before == 0 for before, after in pairs):
            return self.interpolate(out, data, "nearest", "asymmetric")
        if not any(_rounding_decides(*pair) for pair in pairs):
            return self.interpolate(out, data, "nearest", "half_pixel")
        for axis, (before, after) in enumerate(pairs, 2):
            require_room((after,), np.dtype(np.int64), "Its output axis")
            indices = (2 * np.arange(after) + 1) * before // (2 * after)
            data = out.add("Gather", data, out.const(indices), out.const(axis))
        return data


def _rounding_decides(before: int, after: int) -> bool:
    """Whether an output's centre falls exactly between two inputs, at a scale that a float cannot hold."""
    scale = Fraction(after, before)
    return scale.denominator % 2 == 0 and scale.denominator.bit_count() > 1


def _triangle_filter(before: int, after: int) -> np.ndarray:
    """[after, before]: the weight of each input in each output, under a triangle as wide as two outputs."""
    require_room((after, before), np.dtype(np.float32), "Its filter")
    centres = (np.arange(after) + 0.5) * before / after - 0.5
    weights = np.maximum(1 - np.abs(centres[:, None] - np.arange(before)) * after / before, 0)
    return weights / np.maximum(weights.sum(1, keepdims=True), np.finfo(np.float64).tiny)
