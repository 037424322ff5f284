"""The geometry of sliding windows, shared by convolutions and pooling. Every tuple covers the spatial axes only."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from irkit.errors import ModelError
from irkit.ir.attributes import Attributes
from irkit.ir.model import Shape
from irkit.ops.shape_checks import require_room

_LARGEST_STEP = 2**31 - 1


class Geometry(NamedTuple):
    """A window with `auto_pad` and rounding settled. Tap k of place p lies at `p * stride + k * dilation - pad_begin`.

    The places are those of the output, and the taps lie on the input; a transposed convolution swaps the two.
    The pads are those with which the plain formula gives `output`: rounding down, and with no output padding.
    A negative pad crops. On an axis of unknown size, the output is -1.
    """

    input: Shape
    kernel: Shape
    strides: Shape
    dilations: Shape
    pads_begin: Shape
    pads_end: Shape
    output: Shape

    def taps(self, places: Shape) -> Iterator[tuple[slice, ...]]:
        """For each tap, in row-major order: where it falls for all places, on a padded map with two leading axes."""
        for tap in np.ndindex(self.kernel):
            axes = zip(tap, self.dilations, self.strides, places, strict=True)
            yield (slice(None),) * 2 + tuple(
                slice(k * gap, k * gap + count * step, step) for k, gap, step, count in axes
            )


class Window:
    """The attributes of a window, as the file has them."""

    def __init__(self, attributes: Attributes, rounding: str = "floor") -> None:
        self.strides = attributes.integers("strides")
        self.dilations = attributes.integers("dilations", ()) or (1,) * len(self.strides)
        auto_pad = attributes.choice(
            "auto_pad", ("explicit", "notset", "valid", "same_upper", "same_lower"), "explicit"
        )
        self.auto_pad = "explicit" if auto_pad == "notset" else auto_pad
        self.rounding = rounding
        self.pads_begin = self.pads_end = zeros = (0,) * len(self.strides)
        if self.auto_pad == "explicit":
            self.pads_begin = attributes.integers("pads_begin", ()) or zeros
            self.pads_end = attributes.integers("pads_end", ()) or zeros

    def geometry(self, sizes: Shape, kernel: Shape) -> Geometry:
        axes = []
        for size, span, stride, begin, end in self._axes(sizes, kernel):
            if size < 0 or span < 0:
                axes.append((begin, end, -1))
                continue
            if self.auto_pad.startswith("same"):
                begin, end = self._shared((-(-size // stride) - 1) * stride + span - size)
            room = size + begin + end - span
            if room < 0:
                raise ModelError(
                    f"Its window {list(kernel)} with dilations {list(self.dilations)} is larger than its input "
                    f"{list(sizes)} with pads {list(self.pads_begin)} and {list(self.pads_end)}."
                )
            count = self._places(room, stride, size + begin)
            if count != room // stride + 1:
                end = (count - 1) * stride + span - size - begin
            axes.append((begin, end, count))
        return Geometry(sizes, kernel, self.strides, self.dilations, *zip(*axes, strict=True))

    def transposed(self, sizes: Shape, kernel: Shape, extra: Shape, wanted: Sequence[int] | None) -> Geometry:
        """`extra` is the output padding, and `wanted` the output size if the layer is given one."""
        axes = []
        for axis, (size, span, stride, begin, end) in enumerate(self._axes(sizes, kernel)):
            if size < 0 or span < 0:
                axes.append((begin, end, wanted[axis] if wanted else -1))
                continue
            full = (size - 1) * stride + span
            count = wanted[axis] if wanted else full + extra[axis] - begin - end
            if wanted and self.auto_pad.startswith("same"):
                _, begin = self._shared(full + extra[axis] - count)  # here, same_upper crops more at the start
            if count < 1 or size < 1:
                raise ModelError(f"Its input {list(sizes)}, kernel {list(kernel)} and pads leave no output.")
            axes.append((begin, full - begin - count, count))
        return Geometry(sizes, kernel, self.strides, self.dilations, *zip(*axes, strict=True))

    def _places(self, room: int, stride: int, input_end: int) -> int:
        if self.rounding == "floor" or self.auto_pad.startswith("same"):
            return room // stride + 1
        last = -(-room // stride)
        return last if self.rounding == "ceil_torch" and last * stride >= input_end else last + 1

    def _shared(self, total: int) -> tuple[int, int]:
        total = max(total, 0)
        begin = total // 2 if self.auto_pad == "same_upper" else total - total // 2
        return begin, total - begin

    def _axes(self, sizes: Shape, kernel: Shape) -> Iterator[tuple[int, int, int, int, int]]:
        lists = {"kernel": kernel, "strides": self.strides, "dilations": self.dilations}
        for name, values in {**lists, "pads_begin": self.pads_begin, "pads_end": self.pads_end}.items():
            if len(values) != len(sizes):
                raise ModelError(f"It has {name} {list(values)}, but its input has the spatial size {list(sizes)}.")
            if max(map(abs, values)) > _LARGEST_STEP:
                raise ModelError(f"It has {name} {list(values)}, which is far too large.")
        if min(self.strides + self.dilations) < 1 or 0 in kernel:
            found = ", ".join(f"{name} {list(values)}" for name, values in lists.items())
            raise ModelError(f"It has {found}, but all must be positive.")
        spans = [(size - 1) * gap + 1 if size > 0 else -1 for size, gap in zip(kernel, self.dilations, strict=True)]
        return zip(sizes, spans, self.strides, self.pads_begin, self.pads_end, strict=True)


def padded(
    x: np.ndarray, begin: Sequence[int], end: Sequence[int], fill: object = 0, first_axis: int = 2
) -> np.ndarray:
    """`x` with pads on the axes from `first_axis` on. A negative pad crops."""
    if not any(begin) and not any(end):
        return x
    shape, source, target = list(x.shape), [slice(None)] * x.ndim, [slice(None)] * x.ndim
    for axis, (before, after) in enumerate(zip(begin, end, strict=True), first_axis):
        shape[axis] += before + after
        kept = max(x.shape[axis] + min(before, 0) + min(after, 0), 0)
        source[axis] = slice(max(-before, 0), max(-before, 0) + kept)
        target[axis] = slice(max(before, 0), max(before, 0) + kept)
    require_room(shape, x.dtype, "Its padded input")
    result = np.full(shape, fill, x.dtype)
    result[tuple(target)] = x[tuple(source)]
    return result


def cropped(x: np.ndarray, begin: Sequence[int], end: Sequence[int], first_axis: int = 2) -> np.ndarray:
    return padded(x, [-each for each in begin], [-each for each in end], first_axis=first_axis)
