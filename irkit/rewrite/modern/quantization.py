"""Quantised ops as float arithmetic that gives the same levels."""

import numpy as np

from irkit.ir.element_types import EXACT_HALF_INTEGERS
from irkit.ir.model import Ref
from irkit.ops.definitions.casting import FakeQuantize
from irkit.ops.definitions.convolutions import BinaryConvolution
from irkit.rewrite.patch import Patch, only_if
from irkit.rewrite.table import equivalent


def quantizer_bounds(g: Patch, op: FakeQuantize, x: Ref, *bounds: Ref) -> list[np.ndarray]:
    shapes = op.aligned(g.shape(x), *map(g.shape, bounds))[1:]
    return [g.fact(ref).value.astype(np.float32).reshape(shape) for ref, shape in zip(bounds, shapes, strict=True)]


def _is_above(g: Patch, x: Ref, threshold: np.ndarray | float) -> Ref:
    return g.cast(g.add("Greater", x, threshold), g.dtype(x))


@equivalent("FakeQuantize")
def fake_quantize(g: Patch, op: FakeQuantize, x: Ref, *bounds: Ref) -> Ref:
    low, high, output_low, output_high = quantizer_bounds(g, op, x, *bounds)
    if (low == high).all():
        return g.affine(_is_above(g, x, low), output_high - output_low, output_low)
    only_if((low < high).all(), "its input range is empty or inverted")
    only_if(op.levels - 1 <= EXACT_HALF_INTEGERS, "FP16 cannot count its levels")
    steps = op.steps(low, high, output_low, output_high)
    level = g.add("Clamp", g.affine(x, steps.input_scale, steps.input_shift), min=0, max=op.levels - 1)
    return g.affine(g.add("Round", level, mode="half_to_even"), steps.output_scale, steps.output_shift)


@equivalent("BinaryConvolution")
def binary_convolution(g: Patch, op: BinaryConvolution, x: Ref, weights: Ref) -> Ref:
    geometry = op.geometry(g.fact(x), g.fact(weights))
    signs, begin, end = g.affine(_is_above(g, x, 0), 2, -1), geometry.pads_begin, geometry.pads_end
    if op.pad_value and any(begin + end):
        signs = g.add("Pad", signs, [0, 0, *begin], [0, 0, *end], op.pad_value, pad_mode="constant")
        begin = end = (0,) * len(begin)
    kernel = op.signs(g.fact(weights).value)
    return g.add(
        "Convolution",
        signs,
        kernel,
        strides=geometry.strides,
        dilations=geometry.dilations,
        pads_begin=begin,
        pads_end=end,
    )
