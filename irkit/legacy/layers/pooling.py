"""Max and average pooling."""

import math
from typing import Any

import numpy as np

from irkit import limits
from irkit.ir.attributes import Attributes
from irkit.ir.model import Ref, Shape
from irkit.legacy.base import LegacyLayer, differ_only_in_map
from irkit.legacy.emitter import Emitter
from irkit.legacy.table import legacy_layer
from irkit.legacy.window import Axis, LegacyWindow, end_pads, sizes_text
from irkit.ops.scaling import HOMOGENEOUS
from irkit.ops.traits import Family


@legacy_layer("Pooling")
class Pooling(LegacyLayer):
    """Max or average over a window that is clipped to the input. Sizes round up by default."""

    scaling = HOMOGENEOUS
    family = Family.POOLING

    def parse(self, attributes: Attributes) -> None:
        self.window = LegacyWindow.read(attributes).undilated()
        self.method = attributes.choice("pool-method", ("max", "avg"), "max")
        self.excludes_pad = attributes.flag("exclude-pad", False)
        spelling = "rounding_type" if "rounding_type" in attributes else "rounding-type"
        self.rounds_up = attributes.choice(spelling, ("ceil", "floor"), "ceil") == "ceil"

    def infer(self, data: Shape) -> Shape:
        return (*data[:2], *map(self._count, self.window.axes(data)))

    def _count(self, axis: Axis) -> int:
        rounds_up = self.rounds_up and self.window.has_written_pads
        steps = -(-axis.slack // axis.stride) if rounds_up else axis.slack // axis.stride
        starts_outside = steps * axis.stride >= axis.size + axis.begin
        return max(steps if starts_outside else steps + 1, 0)

    def obeys_port(self, inferred: Shape, declared: Shape) -> bool:
        return differ_only_in_map(inferred, declared)

    def check_window(self) -> str | None:
        data, kernel = self.inputs[0], self.window.kernel
        self.window.require_inside(data, self.outputs[0])
        if any(axis.slack < 0 for axis in self.window.axes(data)):
            return f"Its {sizes_text(kernel)} window is larger than its {sizes_text(data[2:])} input."
        return None

    def attribute_scale(self) -> tuple[float, ...] | None:
        if not differ_only_in_map(self.inputs[0], self.outputs[0]) or len(self.window.kernel) + 2 != len(
            self.inputs[0]
        ):
            return None
        pairs = zip(self.window.axes(self.inputs[0]), self.outputs[0][2:], strict=True)
        return tuple(1 + (axis.end_for(count) - axis.end) / axis.size for axis, count in pairs)

    def flops(self) -> int:
        return math.prod(self.outputs[0]) * math.prod(self.window.kernel)

    def upgrade(self, out: Emitter, data: Ref) -> Ref:
        axes, output = self.window.axes(self.inputs[0]), self.outputs[0]
        ends = [min(end, axis.extent - 1) for axis, end in zip(axes, end_pads(axes, output), strict=True)]
        options: dict[str, Any] = {
            "kernel": self.window.kernel,
            "strides": self.window.strides,
            "pads_begin": [axis.begin for axis in axes],
            "pads_end": ends,
            "rounding_type": "floor",
            "auto_pad": "explicit",
        }
        if self.method == "max":
            return out.cropped(out.add("MaxPool", data, **options), output)
        options["exclude-pad"] = excludes = self.excludes_pad or not any(axis.begin for axis in axes)
        result = out.cropped(out.add("AvgPool", data, **options), output)
        if excludes or all(axis.end_for(count) <= axis.begin for axis, count in zip(axes, output[2:], strict=True)):
            return result
        return out.add("Multiply", result, out.const(_divisor_correction(axes, output[2:])))


def _divisor_correction(axes: list[Axis], counts: Shape) -> np.ndarray:
    """AvgPool divides by the whole window; the old engine, by its part within the begin pad of either edge."""
    limits.TENSOR_BYTES.enforce(8 * math.prod(counts), "Its output map")
    factors = np.ones((1, 1))
    for axis, count in zip(axes, counts, strict=True):
        covered = np.minimum(axis.extent, axis.size + 2 * axis.begin - axis.stride * np.arange(count))
        factors = np.multiply.outer(factors, axis.extent / covered)
    return factors
