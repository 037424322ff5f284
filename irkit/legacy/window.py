"""The sliding window of convolution and pooling layers, in both of its spellings."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

from irkit.errors import ModelError
from irkit.ir.attributes import Attributes
from irkit.ir.model import Shape
from irkit.legacy.base import WindowError
from irkit.ops.shape_checks import require
from irkit.text import shape_text


class Axis(NamedTuple):
    """A window along one axis of one input."""

    size: int
    extent: int
    """From the first tap to the last."""
    stride: int
    begin: int
    end: int

    @property
    def slack(self) -> int:
        """How far the window can move."""
        return self.size + self.begin + self.end - self.extent

    def end_for(self, count: int) -> int:
        """The end pad with which `count` windows just fit. It is negative if they leave some input unread."""
        return (count - 1) * self.stride + self.extent - self.size - self.begin


@dataclass(frozen=True)
class LegacyWindow:
    """Each list runs from the outermost axis to the innermost."""

    kernel: Shape
    strides: Shape
    dilations: Shape
    pads_begin: Shape
    pads_end: Shape
    auto_pad: str

    @classmethod
    def read(cls, attributes: Attributes) -> LegacyWindow:
        lists = _lists(attributes) if attributes.integers("kernel", ()) else _lists_of_v2(attributes)
        auto_pad = attributes.choice("auto_pad", ("notset", "explicit", "valid", "same_upper", "same_lower"), "notset")
        window = cls(*lists, auto_pad)
        require(min(*window.kernel, *window.strides, *window.dilations) > 0, "A kernel, stride or dilation is below 1.")
        require(min(*window.pads_begin, *window.pads_end) >= 0, "A pad is negative.")
        return window

    @property
    def is_same(self) -> bool:
        return self.auto_pad.startswith("same")

    @property
    def has_written_pads(self) -> bool:
        return not self.is_same and self.auto_pad != "valid"

    def undilated(self) -> LegacyWindow:
        return replace(self, dilations=(1,) * len(self.kernel))

    def axes(self, data: Shape) -> list[Axis]:
        """The window over a channels-first tensor, with `auto_pad` turned into pads."""
        if len(data) != len(self.kernel) + 2:
            raise ModelError(f"Its kernel {shape_text(self.kernel)} does not suit the input {shape_text(data)}.")
        return [self._axis(index, size) for index, size in enumerate(data[2:])]

    def _axis(self, index: int, size: int) -> Axis:
        extent, stride = self.dilations[index] * (self.kernel[index] - 1) + 1, self.strides[index]
        if self.has_written_pads:
            return Axis(size, extent, stride, self.pads_begin[index], self.pads_end[index])
        total = max(extent - (size % stride or stride), 0) if self.is_same else 0
        begin = total // 2 if self.auto_pad == "same_upper" else total - total // 2
        return Axis(size, extent, stride, begin, total - begin)

    def require_inside(self, data: Shape, output: Shape) -> None:
        """Every window that `output` asks for must touch the input."""
        for axis, count in zip(self.axes(data), output[2:], strict=True):
            last = (count - 1) * axis.stride - axis.begin
            if last >= axis.size or axis.begin >= axis.extent:
                raise WindowError(
                    f"Its {sizes_text(self.kernel)} window, with strides of {sizes_text(self.strides)}, must give "
                    f"{sizes_text(output[2:])} outputs from a {sizes_text(data[2:])} input. One window then starts at "
                    f"{last if last >= axis.size else -axis.begin}, wholly outside an axis of {axis.size}."
                )


def end_pads(axes: list[Axis], output: Shape) -> list[int]:
    """End pads that give the output port's sizes when rounding down: the written ones if they do."""
    return [
        axis.end if axis.slack // axis.stride + 1 == count else max(axis.end_for(count), 0)
        for axis, count in zip(axes, output[2:], strict=True)
    ]


def sizes_text(sizes: Shape) -> str:
    return "x".join(map(str, sizes))


def _lists(attributes: Attributes) -> tuple[Shape, Shape, Shape, Shape, Shape]:
    kernel = attributes.integers("kernel")

    def listed(name: str, default: Shape) -> Shape:
        values = attributes.integers(name, ()) or default
        require(len(values) == len(kernel), f"The attribute {name!r} needs one value for each axis of the kernel.")
        return values

    ones, begin = (1,) * len(kernel), listed("pads_begin", (0,) * len(kernel))
    return kernel, listed("strides", ones), listed("dilations", ones), begin, listed("pads_end", begin)


def _lists_of_v2(attributes: Attributes) -> tuple[Shape, Shape, Shape, Shape, Shape]:
    require("kernel-x" in attributes, "The attribute 'kernel' is missing.")
    read = attributes.integer
    begin = read("pad-y", 0), read("pad-x", 0)
    return (
        (read("kernel-y"), read("kernel-x")),
        (read("stride-y", 1) or 1, read("stride-x", 1) or 1),
        (read("dilation-y", 1), read("dilation-x", 1)),
        begin,
        (read("pad-b", begin[0]), read("pad-r", begin[1])),
    )
