"""Pooling over one to three spatial axes. Each works one axis at a time."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from irkit.ir.attributes import Attributes
from irkit.ir.model import Model, Ref, Shape
from irkit.ops.base import Fact, Op
from irkit.ops.scaling import HOMOGENEOUS
from irkit.ops.shape_checks import (
    Operand,
    along,
    index_type,
    normal_axis,
    per_channel,
    require,
    require_float,
    require_rank,
    require_room,
    size_of,
    sizes,
)
from irkit.ops.table import op
from irkit.ops.traits import AFTER_THE_FIRST, Family
from irkit.ops.windows import Geometry, Window, padded

_MOST_TAPS_BY_LOOP = 32


class Pool(Op):
    family = Family.POOLING

    def parse(self, attributes: Attributes) -> None:
        self.window = Window(attributes, attributes.choice("rounding_type", ("floor", "ceil", "ceil_torch"), "floor"))
        self.kernel = attributes.integers("kernel")
        require(min(self.kernel, default=0) > 0, f"Its kernel is {list(self.kernel)}, but must be positive.")
        pads = self.window.pads_begin + self.window.pads_end
        require(min(pads, default=0) >= 0, f"Its pads are {list(pads)}, but none may be negative.")

    def geometry(self, x: Operand) -> Geometry:
        require_rank(x, "input", 3, 5)
        return self.window.geometry(x.shape[2:], self.kernel)

    def flops(self, inputs: Sequence[Shape], outputs: Sequence[Shape]) -> int:
        return math.prod(outputs[0]) * math.prod(self.kernel)


def _windows(x: np.ndarray, geometry: Geometry, axis: int, fill: object) -> np.ndarray:
    """A view of the windows along one spatial axis, with the taps as a new last axis."""
    x = padded(x, [geometry.pads_begin[axis]], [geometry.pads_end[axis]], fill, first_axis=axis + 2)
    gap = geometry.dilations[axis]
    view = sliding_window_view(x, (geometry.kernel[axis] - 1) * gap + 1, axis + 2)
    return view[along(axis + 2, slice(None, None, geometry.strides[axis]))][..., ::gap]


def _pooled(x: np.ndarray, geometry: Geometry, combine: np.ufunc, fill: object) -> np.ndarray:
    for axis, taps in enumerate(geometry.kernel):
        windows = _windows(x, geometry, axis, fill)
        if taps > _MOST_TAPS_BY_LOOP:
            x = combine.reduce(windows, -1)
            continue
        x = windows[..., 0].copy()  # NumPy is slow to reduce a short last axis
        for tap in range(1, taps):
            combine(x, windows[..., tap], out=x)
    return x


def _lowest(dtype: np.dtype) -> float:
    return float(np.finfo(dtype).min) if dtype.kind == "f" else np.iinfo(dtype).min


@op("MaxPool", 1, 8, 14)
class MaxPool(Pool):
    """From version 8, a second output holds the index of each maximum in the input, flattened from `axis` on."""

    selects_values = True

    def parse(self, attributes: Attributes) -> None:
        super().parse(attributes)
        self.index_type = index_type(attributes, "index_element_type")
        self.axis = attributes.integer("axis", 0)

    def infer(self, x: Fact) -> list[Fact]:
        shape = x.shape[:2] + self.geometry(x).output
        normal_axis(self.axis, x.rank)
        return [Fact(shape, x.dtype), Fact(shape, self.index_type)][: 1 if self.version == 1 else 2]

    def run(self, x: np.ndarray) -> list[np.ndarray]:
        geometry = self.geometry(x)
        if self.version == 1:
            return [_pooled(x, geometry, np.maximum, _lowest(x.dtype))]
        flattened = x.shape[self.axis :]
        indices = np.broadcast_to(np.arange(math.prod(flattened)).reshape(flattened), x.shape)
        for axis in reversed(range(x.ndim - 2)):  # the last axis first, so that the first of equal values wins
            windows, places = _windows(x, geometry, axis, _lowest(x.dtype)), _windows(indices, geometry, axis, 0)
            require_room(windows.shape, x.dtype, "Its windows")
            best = windows.argmax(-1)[..., None]
            x, indices = np.take_along_axis(windows, best, -1)[..., 0], np.take_along_axis(places, best, -1)[..., 0]
        return [x, indices]

    @classmethod
    def index_range(cls, model: Model, ref: Ref) -> int:
        layer = model.layer(ref.layer)
        return size_of(layer.inputs[0].shape[layer.attributes.integer("axis", 0) :]) if ref.port else 0


@op("AvgPool", 1, 14, 16)
class AvgPool(Pool):
    scaling = HOMOGENEOUS

    def parse(self, attributes: Attributes) -> None:
        super().parse(attributes)
        self.exclude_pad = attributes.flag("exclude-pad", attributes.flag("exclude_pad", False))

    def divisors(self, geometry: Geometry, *, inside_only: bool = False) -> list[np.ndarray]:
        """For each axis, the taps that count at each output place. The product over the axes divides the sum.

        The overhang that rounding up adds counts only where there are pads and they count, as in OpenVINO.
        A window with nothing to count has the divisor 1.
        """
        window, found = self.window, []
        counts_overhang = window.rounding != "floor" and any(window.pads_begin + window.pads_end)
        for axis, (size, taps, stride, gap, begin, end, count) in enumerate(zip(*geometry, strict=True)):
            if not (counts_overhang or window.auto_pad.startswith("same")):
                end = window.pads_end[axis]
            low, high = (0, size) if self.exclude_pad or inside_only else (-begin, size + end)
            starts = np.arange(count) * stride - begin
            first, stop = (np.clip(-((starts - edge) // gap), 0, taps) for edge in (low, high))
            found.append(np.maximum(stop - first, 1))
        return found

    def infer(self, x: Fact) -> Fact:
        require_float(x)
        return Fact(x.shape[:2] + self.geometry(x).output, x.dtype)

    def run(self, x: np.ndarray) -> np.ndarray:
        geometry = self.geometry(x)
        counts = math.prod(per_channel(each, x.ndim, axis) for axis, each in enumerate(self.divisors(geometry), 2))
        return _pooled(x, geometry, np.add, 0) / np.asarray(counts, np.float32)


class AdaptivePool(Op):
    index_operands = AFTER_THE_FIRST

    def output_shape(self, x: Fact, size: Fact) -> Shape:
        require_rank(x, "input", 3, 5)
        require(0 not in x.shape[2:], f"Its input {list(x.shape)} is empty.")
        return (*x.shape[:2], *sizes(size, "output size", x.rank - 2, lowest=1))

    @staticmethod
    def bins(size: int, count: int) -> Iterator[slice]:
        """The part of an axis that each output place covers."""
        return (slice(place * size // count, -(-(place + 1) * size // count)) for place in range(count))


@op("AdaptiveAvgPool", 8)
class AdaptiveAvgPool(AdaptivePool):
    scaling = HOMOGENEOUS

    def infer(self, x: Fact, size: Fact) -> Fact:
        require_float(x)
        return Fact(self.output_shape(x, size), x.dtype)

    def run(self, x: np.ndarray, size: np.ndarray) -> np.ndarray:
        for axis, count in enumerate(sizes(size, "output size"), 2):
            x = np.stack([x[along(axis, part)].mean(axis) for part in self.bins(x.shape[axis], count)], axis)
        return x


@op("AdaptiveMaxPool", 8)
class AdaptiveMaxPool(AdaptivePool):
    selects_values = True

    def parse(self, attributes: Attributes) -> None:
        self.index_type = index_type(attributes, "index_element_type")

    def infer(self, x: Fact, size: Fact) -> list[Fact]:
        shape = self.output_shape(x, size)
        return [Fact(shape, x.dtype), Fact(shape, self.index_type)]

    def run(self, x: np.ndarray, size: np.ndarray) -> list[np.ndarray]:
        indices = np.broadcast_to(np.arange(math.prod(x.shape[2:])).reshape(x.shape[2:]), x.shape)
        for axis, count in reversed(list(enumerate(sizes(size, "output size"), 2))):
            parts = self.bins(x.shape[axis], count)
            best = np.stack([x[along(axis, part)].argmax(axis) + part.start for part in parts], axis)
            x, indices = np.take_along_axis(x, best, axis), np.take_along_axis(indices, best, axis)
        return [x, indices]

    @classmethod
    def index_range(cls, model: Model, ref: Ref) -> int:
        return size_of(model.layer(ref.layer).inputs[0].shape[2:]) if ref.port else 0
