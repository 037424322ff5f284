"""Comparisons, truth values, remainders and changes of type."""

import numpy as np

from irkit.ir.model import Ref
from irkit.ops.base import Op
from irkit.ops.definitions.casting import ConvertPromoteTypes
from irkit.ops.definitions.elementwise import Elementwise
from irkit.ops.definitions.reductions import Reduction
from irkit.ops.definitions.unary import IsInf
from irkit.rewrite.modern.activations import magnitude, signum
from irkit.rewrite.patch import Patch, only_if
from irkit.rewrite.table import equivalent

_OPPOSITE = {"NotEqual": "Equal", "GreaterEqual": "Less", "LessEqual": "Greater"}
_LOGICAL = {
    "BitwiseAnd": "LogicalAnd",
    "BitwiseOr": "LogicalOr",
    "BitwiseXor": "LogicalXor",
    "BitwiseNot": "LogicalNot",
}


def _not(g: Patch, x: Ref) -> Ref:
    return g.add("LogicalNot", x)


def _either(g: Patch, a: Ref, b: Ref) -> Ref:
    return _not(g, g.add("LogicalAnd", _not(g, a), _not(g, b)))


def _require_numpy_broadcast(op: Elementwise) -> None:
    only_if(op.auto_broadcast != "pdpd", "it broadcasts from an axis")


@equivalent(*_OPPOSITE)
def comparison(g: Patch, op: Elementwise, a: Ref, b: Ref) -> Ref:
    _require_numpy_broadcast(op)
    equal = g.add("Equal", a, b)
    if op.type == "NotEqual":
        return _not(g, equal)
    # The opposite test alone would be true for NaN.
    return _either(g, g.add(_OPPOSITE[op.type], b, a), equal)


@equivalent("LogicalOr")
def logical_or(g: Patch, op: Elementwise, a: Ref, b: Ref) -> Ref:
    _require_numpy_broadcast(op)
    return _either(g, a, b)


@equivalent("LogicalXor", "Xor")
def logical_xor(g: Patch, op: Elementwise, a: Ref, b: Ref) -> Ref:
    _require_numpy_broadcast(op)
    return g.add("LogicalAnd", _either(g, a, b), _not(g, g.add("LogicalAnd", a, b)))


@equivalent("ReduceLogicalOr")
def any_true(g: Patch, op: Reduction, x: Ref, axes: Ref) -> Ref:
    return _not(g, g.add("ReduceLogicalAnd", _not(g, x), axes, keep_dims=op.keep_dims))


@equivalent(*_LOGICAL)
def bitwise(g: Patch, op: Op, *inputs: Ref) -> Ref:
    only_if(g.dtype(inputs[0]).kind == "b", "it works on the bits of integers")
    only_if(op.layer.attributes.get("auto_broadcast", "").lower() != "pdpd", "it broadcasts from an axis")
    return g.add(_LOGICAL[op.type], *inputs)


@equivalent("IsNaN")
def is_nan(g: Patch, op: Op, x: Ref) -> Ref:
    return _not(g, g.add("Equal", x, x))


@equivalent("IsFinite")
def is_finite(g: Patch, op: Op, x: Ref) -> Ref:
    return g.add("Less", g.add("Abs", x), np.inf)


@equivalent("IsInf")
def is_inf(g: Patch, op: IsInf, x: Ref) -> Ref:
    positive, negative = op.detect_positive, op.detect_negative
    only_if(positive or negative, "it detects nothing")
    return g.add("Equal", g.add("Abs", x) if positive and negative else x, np.inf if positive else -np.inf)


@equivalent("Mod")
def remainder(g: Patch, op: Elementwise, a: Ref, b: Ref) -> Ref:
    _require_numpy_broadcast(op)
    return g.add("Multiply", g.add("FloorMod", magnitude(g, a), magnitude(g, b)), signum(g, a))


@equivalent("SquaredDifference")
def squared_difference(g: Patch, op: Elementwise, a: Ref, b: Ref) -> Ref:
    _require_numpy_broadcast(op)
    difference = g.add("Subtract", a, b)
    return g.add("Multiply", difference, difference)


@equivalent("ConvertPromoteTypes")
def promote_types(g: Patch, op: ConvertPromoteTypes, a: Ref, b: Ref) -> list[Ref]:
    only_if(not op.is_custom)
    return [g.cast(each, op.promoted(g.fact(a), g.fact(b))) for each in (a, b)]


@equivalent("ConvertLike")
def convert_like(g: Patch, op: Op, x: Ref, like: Ref) -> Ref:
    return g.cast(x, g.dtype(like))


@equivalent("BitwiseNot")
def all_ones_less_itself(g: Patch, op: Op, x: Ref) -> Ref:
    if g.dtype(x).kind == "b":
        return g.add("LogicalNot", x)
    return g.add("Subtract", ~np.zeros((), g.dtype(x)), x)
