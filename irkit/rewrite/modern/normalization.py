"""Normalisations and reductions."""

import math

import numpy as np

from irkit.ir.model import Ref
from irkit.ops.base import Op
from irkit.ops.definitions.normalization import MVN, BatchNormInference, GroupNormalization, NormalizeL2
from irkit.ops.definitions.reductions import Reduction
from irkit.rewrite.modern.activations import magnitude
from irkit.rewrite.patch import Patch, only_if
from irkit.rewrite.table import equivalent, older


def _per_channel(g: Patch, vector: Ref, like: Ref) -> Ref:
    return g.reshape(vector, (1, -1, *[1] * (g.rank(like) - 2)))


def _as_planes(g: Patch, x: Ref, axes: tuple[int, ...]) -> tuple[int, ...]:
    """A 4-D shape whose last two axes hold the normalised ones."""
    shape = g.static_shape(x)
    only_if(axes and axes == tuple(range(axes[0], len(shape))), "it does not normalise the last axes")
    batch = shape[0] if axes[0] else 1
    return batch, math.prod(shape[: axes[0]]) // batch, math.prod(shape[axes[0] : -1]), shape[-1]


@older("MVN")
def mvn_2(g: Patch, op: MVN, x: Ref, axes: Ref | None = None) -> Ref:
    only_if(axes and op.eps_inside and g.highest_opset >= 2)
    planes = g.reshape(x, _as_planes(g, x, op.axes(*map(g.fact, op.layer.sources))))
    made = g.add("MVN", planes, opset=2, eps=op.eps, normalize_variance=op.normalize_variance, across_channels=False)
    return g.reshape(made, g.shape(x))


@equivalent("MVN")
def mvn_over_planes(g: Patch, op: MVN, x: Ref, *rest: Ref) -> Ref:
    """A device's own MVN sums in FP32, where separate squares would overflow FP16."""
    axes = op.axes(*map(g.fact, (x, *rest)))
    only_if(g.highest_opset >= 6 and (op.version, g.rank(x), axes) != (6, 4, (2, 3)))
    planes, mode = g.reshape(x, _as_planes(g, x, axes)), "INSIDE_SQRT" if op.eps_inside else "OUTSIDE_SQRT"
    made = g.add("MVN", planes, [2, 3], opset=6, eps=op.eps, normalize_variance=op.normalize_variance, eps_mode=mode)
    return g.reshape(made, g.shape(x))


@equivalent("MVN")
def mvn(g: Patch, op: MVN, x: Ref, *rest: Ref) -> Ref:
    axes = op.axes(*map(g.fact, (x, *rest)))
    centred = g.add("Subtract", x, g.reduce("ReduceMean", x, axes))
    if not op.normalize_variance:
        return centred
    variance = g.reduce("ReduceMean", g.add("Multiply", centred, centred), axes)
    # Written with Divide, compilers would fuse it back into the MVN that they refuse.
    if op.eps_inside:
        return g.add("Multiply", centred, g.add("Power", g.add("Add", variance, op.eps), -0.5))
    return g.add("Multiply", centred, g.add("Power", g.add("Add", g.add("Sqrt", variance), op.eps), -1))


@equivalent("NormalizeL2")
def normalize_l2(g: Patch, op: NormalizeL2, x: Ref, axes: Ref) -> Ref:
    reduced = op.axes(g.fact(x), g.fact(axes))
    only_if(reduced, "it has no axes")
    total = g.reduce("ReduceSum", g.add("Multiply", x, x), reduced)
    safe = g.add("Add" if op.eps_mode == "add" else "Maximum", total, op.eps)
    return g.add("Multiply", x, g.add("Power", safe, -0.5))


@equivalent("GroupNormalization")
def group_normalization(g: Patch, op: GroupNormalization, x: Ref, scale: Ref, bias: Ref) -> Ref:
    groups = g.add("Reshape", x, [0, op.groups, g.shape(x)[1] // op.groups, -1], special_zero=True)
    normal = g.add("MVN", groups, [2, 3], opset=6, eps=op.epsilon, normalize_variance=True, eps_mode="INSIDE_SQRT")
    if g.fact(x).is_static:
        restored = g.reshape(normal, g.shape(x))
    else:
        restored = g.add("Reshape", normal, g.add("ShapeOf", x), output=g.output(op), special_zero=False)
    return g.affine(restored, _per_channel(g, scale, x), _per_channel(g, bias, x))


@equivalent("BatchNormInference")
def batch_normalization(g: Patch, op: BatchNormInference, *inputs: Ref) -> Ref:
    vectors = list(inputs)
    x = vectors.pop(0 if g.rank(inputs[0]) > 1 else 2)
    gamma, beta, mean, variance = (_per_channel(g, each, x) for each in vectors)
    scale = g.add("Divide", gamma, g.add("Sqrt", g.add("Add", variance, op.epsilon)))
    return g.affine(x, scale, g.add("Subtract", beta, g.add("Multiply", mean, scale)))


@equivalent("ReduceL1", "ReduceL2")
def norm(g: Patch, op: Reduction, x: Ref, axes: Ref) -> Ref:
    if op.type == "ReduceL1":
        return g.add("ReduceSum", magnitude(g, x), axes, keep_dims=op.keep_dims)
    only_if(g.is_float(x), "it takes the root of integers")
    return g.add("Sqrt", g.add("ReduceSum", g.add("Multiply", x, x), axes, keep_dims=op.keep_dims))


@equivalent("ReduceProd")
def product(g: Patch, op: Op, x: Ref, axes: Ref) -> Ref:
    """Multiplies the two halves of an axis until one item is left."""
    only_if(0 not in g.static_shape(x), "its input is empty")
    for axis in np.unique(g.fact(axes).value % max(g.rank(x), 1)).tolist():
        while (size := g.shape(x)[axis]) > 1:
            half = size // 2
            pairs = g.add("Multiply", g.slice(x, axis, 0, half), g.slice(x, axis, half, 2 * half))
            x = g.concat([pairs, g.slice(x, axis, size - 1, size)], axis) if size % 2 else pairs
    return g.reshape(x, g.output(op).shape)
