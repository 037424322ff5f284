"""Interpolate. Every version and mode is separable, so it comes down to a table of taps for each axis."""

from collections.abc import Container, Mapping
from typing import NamedTuple

import numpy as np

from irkit.errors import UnsupportedError
from irkit.ir.attributes import Attributes
from irkit.ops.base import Fact, Op
from irkit.ops.definitions.casting import converted
from irkit.ops.definitions.unary import round_half_away
from irkit.ops.scaling import HOMOGENEOUS
from irkit.ops.shape_checks import (
    Operand,
    integers,
    normal_axes,
    numbers,
    per_channel,
    replaced,
    require,
    require_room,
    sizes,
)
from irkit.ops.table import op
from irkit.ops.traits import AFTER_THE_FIRST, Family

_MODES = ("nearest", "linear", "linear_onnx", "cubic", "bilinear_pillow", "bicubic_pillow")
_COORDINATES = ("half_pixel", "pytorch_half_pixel", "asymmetric", "tf_half_pixel_for_nn", "align_corners")
_ROUNDINGS = ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil", "simple")
_SCALE_SLACK = np.float32(1e-6)  # so that a third of 3 is 1


class Resize(NamedTuple):
    """One axis: its size with the pads, its new size, and the scale that maps coordinates."""

    size: int
    output: int
    scale: np.float32


class Taps(NamedTuple):
    """Place p of the output is `sum(weights[p] * input[indices[p]])`. Every index lies inside the unpadded input."""

    indices: np.ndarray
    weights: np.ndarray


def cubic_weights(distance: np.ndarray, a: float) -> np.ndarray:
    """The cubic convolution kernel of Keys."""
    near = ((a + 2) * distance - (a + 3)) * distance**2 + 1
    far = (((distance - 5) * distance + 8) * distance - 4) * a
    return np.where(distance < 1, near, np.where(distance < 2, far, 0))


@op("Interpolate", 1, 4, 11)
class Interpolate(Op):
    scaling = HOMOGENEOUS
    family = Family.RESIZE
    index_operands = AFTER_THE_FIRST
    numeric_flags_in_2020 = True

    def parse(self, attributes: Attributes) -> None:
        self.pads_begin, self.pads_end = attributes.integers("pads_begin", ()), attributes.integers("pads_end", ())
        require(min(self.pads_begin + self.pads_end, default=0) >= 0, "Its pads may not be negative.")
        self.antialias = attributes.flag("antialias", False)
        self.mode = attributes.choice("mode", _MODES if self.version == 11 else _MODES[:4])
        # PyTorch models come with -0.75 here, yet mean Pillow's own coefficient; OpenVINO's CPU plugin uses that too.
        self.cube_coeff = -0.5 if self.mode == "bicubic_pillow" else attributes.number("cube_coeff", -0.75)
        if self.version == 1:
            self.axes = attributes.integers("axes")
            self.mode = "linear_onnx" if self.mode == "linear" else self.mode
            self.by_scales, self.nearest_mode = False, "simple"
            self.coordinates = "align_corners" if attributes.flag("align_corners", True) else "asymmetric"
        else:
            self.by_scales = attributes.choice("shape_calculation_mode", ("sizes", "scales"), "sizes") == "scales"
            self.nearest_mode = attributes.choice("nearest_mode", _ROUNDINGS, "round_prefer_floor")
            self.coordinates = attributes.choice("coordinate_transformation_mode", _COORDINATES, "half_pixel")

    @classmethod
    def fractional_operands(cls, opset: int, attributes: Mapping[str, object]) -> Container[int]:
        if opset >= 11:
            return (1,) if attributes.get("shape_calculation_mode") == "scales" else ()
        return (2,) if opset >= 4 else ()

    def resizes(self, x: Operand, *operands: Operand) -> list[Resize]:
        """One for each axis of the input. Takes the layer's operands."""
        rank = len(x.shape)
        axes, target = self.axes_and_target(rank, operands)
        found = []
        for axis, size in enumerate(x.shape):
            size += sum(self._pads(axis)) if size >= 0 and self.version > 1 else 0
            found.append(Resize(size, size, np.float32(1)))
        if self.by_scales:
            for axis, factor in zip(axes, numbers(target, "scales", len(axes)), strict=True):
                require(0 < factor < 2**31, f"Its scale {factor} is not a positive number of a sane size.")
                size, scale = found[axis].size, np.float32(factor)
                output = size if size < 0 or factor == 1 else int(np.float32(size) * (scale + _SCALE_SLACK))
                found[axis] = Resize(size, output, scale)
        else:
            for axis, output in zip(axes, sizes(target, "sizes", len(axes)), strict=True):
                size = found[axis].size
                require(size or not output, f"Its input {list(x.shape)} is empty.")
                found[axis] = Resize(size, output, np.float32(output) / np.float32(max(size, 1)))
        return found

    def axes_and_target(self, rank: int, operands: tuple[Operand, ...]) -> tuple[tuple[int, ...], Operand]:
        counts = {1: (1,), 4: (2, 3), 11: (1, 2)}[self.version]
        wanted = " or ".join(str(count + 1) for count in counts)
        require(len(operands) in counts, f"It has {len(operands) + 1} inputs, but takes {wanted}.")
        if self.version == 1:
            return normal_axes(self.axes, rank), operands[0]
        axes = integers(operands[-1], "axes") if len(operands) == counts[1] else range(rank)
        return normal_axes(axes, rank), operands[self.version == 4 and self.by_scales]

    def _pads(self, axis: int) -> tuple[int, int]:
        return sum(self.pads_begin[axis : axis + 1]), sum(self.pads_end[axis : axis + 1])

    def taps(self, x: Operand, *operands: Operand) -> dict[int, Taps]:
        """The table of each axis that changes. Takes the layer's operands, with a static input shape."""
        if self.version == 1 and any(self.pads_begin + self.pads_end):  # its shape rule and its engines disagree
            raise UnsupportedError("The attributes pads_begin and pads_end are not implemented for opset 1.")
        resizes = self.resizes(x, *operands)
        antialias = self.antialias and any(each.scale < 1 for each in resizes)
        tables = {}
        for axis, resize in enumerate(resizes):
            if resize.output == resize.size == x.shape[axis]:
                continue
            indices, weights = self._table(resize, antialias)
            indices = np.clip(indices, 0, resize.size - 1).astype(np.int64) - self._pads(axis)[0]
            weights = np.where((indices >= 0) & (indices < x.shape[axis]), weights, 0).astype(np.float32)
            used = weights.any(0) if weights.any() else slice(1)
            tables[axis] = Taps(np.clip(indices, 0, x.shape[axis] - 1)[:, used].copy(), weights[:, used].copy())
        return tables

    def _table(self, resize: Resize, antialias: bool) -> tuple[np.ndarray, np.ndarray]:
        require_room((resize.output, 4), np.dtype(np.int64), "Its table of taps")
        if resize.output in (resize.size, 0):
            return np.arange(resize.output)[:, None], np.ones((resize.output, 1))
        if self.mode.endswith("pillow"):
            stretch = resize.size / resize.output
            centres = (np.arange(resize.output)[:, None] + 0.5) * stretch - 0.5
            return self._filtered(centres, max(stretch, 1), resize.size)
        centres = self._centres(resize)[:, None]
        if self.mode == "nearest":
            return self._nearest(centres, resize.scale), np.ones_like(centres)
        if self.mode == "linear":
            return self._filtered(centres, 1 / float(resize.scale) if antialias else 1, resize.size)
        if self.mode == "cubic":
            indices = np.floor(centres) + np.arange(-1, 3)
            return indices, cubic_weights(np.abs(indices - centres), self.cube_coeff)
        centres = np.clip(centres, 0, resize.size - 1)
        indices = np.floor(centres) + np.arange(2)
        return indices, 1 - np.abs(indices - centres)

    def _centres(self, resize: Resize) -> np.ndarray:
        """Where each output place lies on the input. In FP32, since that decides ties in the nearest mode."""
        places = np.arange(resize.output, dtype=np.float32)
        if resize.output == 1 and self.coordinates in ("align_corners", "pytorch_half_pixel"):
            return places
        if self.coordinates == "align_corners":
            return places * (np.float32(resize.size - 1) / np.float32(resize.output - 1))
        if self.coordinates == "asymmetric":
            return places / resize.scale
        return (places + 0.5) / resize.scale - (0 if self.coordinates == "tf_half_pixel_for_nn" else 0.5)

    def _nearest(self, centres: np.ndarray, scale: np.float32) -> np.ndarray:
        if self.nearest_mode == "round_prefer_floor":
            return np.ceil(centres.astype(np.float64) - 0.5)
        if self.nearest_mode == "round_prefer_ceil":
            return round_half_away(centres)
        rounds_up = self.nearest_mode == "ceil" or (self.nearest_mode == "simple" and scale < 1)
        return np.ceil(centres) if rounds_up else np.floor(centres)

    def _filtered(self, centres: np.ndarray, width: float, size: int) -> tuple[np.ndarray, np.ndarray]:
        """A filter stretched by `width`, cut at the edges, and made to sum to one."""
        cubic = self.mode == "bicubic_pillow"
        reach = min(int(np.ceil(width * (2 if cubic else 1))), size + 1)
        indices = np.floor(centres) + np.arange(1 - reach, reach + 1)
        distances = np.abs(indices - centres) / width
        weights = cubic_weights(distances, self.cube_coeff) if cubic else np.maximum(1 - distances, 0)
        weights *= (indices >= 0) & (indices < size)
        total = weights.sum(1, keepdims=True)
        return indices, weights / np.where(total == 0, 1, total)

    def infer(self, x: Fact, *operands: Fact) -> Fact:
        return Fact([each.output for each in self.resizes(x, *operands)], x.dtype)

    def run(self, x: np.ndarray, *operands: np.ndarray) -> np.ndarray:
        result = x
        for axis, table in self.taps(x, *operands).items():
            require_room(replaced(result.shape, axis, len(table.indices)), result.dtype, "Its partly resized input")
            result = _resampled(result, axis, table)
        return converted(round_half_away(result), x.dtype) if result.dtype.kind != x.dtype.kind else result


def _resampled(x: np.ndarray, axis: int, table: Taps) -> np.ndarray:
    if table.weights.shape[1] == 1 and (table.weights == 1).all():
        return x.take(table.indices[:, 0], axis)
    total = np.zeros(replaced(x.shape, axis, len(table.indices)), np.float32)
    for indices, weights in zip(table.indices.T, table.weights.T, strict=True):
        total += x.take(indices, axis) * per_channel(weights, x.ndim, axis)
    return total
