"""Functions of one value, in simpler ones."""

import math

from irkit.ir.model import Ref
from irkit.ops.base import Op
from irkit.ops.definitions.activations import Gelu, LogSoftmax, SoftMax
from irkit.ops.definitions.unary import Round
from irkit.rewrite.patch import Patch, only_if
from irkit.rewrite.table import equivalent, older


def negated(g: Patch, x: Ref) -> Ref:
    return g.add("Multiply", x, -1)


def magnitude(g: Patch, x: Ref) -> Ref:
    return x if g.dtype(x).kind == "u" else g.add("Maximum", x, negated(g, x))


def is_negative(g: Patch, x: Ref) -> Ref:
    """1 or 0, for signed integers. Myriad can neither compare nor clamp them, and fuses a Minimum and a Maximum."""
    return g.add("Minimum", negated(g, g.add("Minimum", x, 0)), 1)


def signum(g: Patch, x: Ref) -> Ref:
    if g.dtype(x).kind == "u":
        return g.add("Minimum", x, 1)
    if not g.is_float(x):
        return g.add("Subtract", is_negative(g, negated(g, x)), is_negative(g, x))
    above = g.cast(g.add("Greater", x, 0), g.dtype(x))
    below = g.cast(g.add("Less", x, 0), g.dtype(x))
    return g.add("Subtract", above, below)


@equivalent("Identity")
def identity(g: Patch, op: Op, x: Ref) -> Ref:
    return x


@equivalent("Abs")
def absolute(g: Patch, op: Op, x: Ref) -> Ref:
    return magnitude(g, x)


@equivalent("Sign")
def sign(g: Patch, op: Op, x: Ref) -> Ref:
    return signum(g, x)


@equivalent("Negative")
def negative(g: Patch, op: Op, x: Ref) -> Ref:
    only_if(g.dtype(x).kind != "u")
    return negated(g, x)


@equivalent("ReLU")
def integer_relu(g: Patch, op: Op, x: Ref) -> Ref:
    only_if(not g.is_float(x))
    return g.add("Maximum", x, 0)


@equivalent("Floor")
def integer_floor(g: Patch, op: Op, x: Ref) -> Ref:
    only_if(not g.is_float(x))
    return x


@equivalent("Ceiling")
def ceiling(g: Patch, op: Op, x: Ref) -> Ref:
    return negated(g, g.add("Floor", negated(g, x))) if g.is_float(x) else x


@equivalent("Round")
def rounded(g: Patch, op: Round, x: Ref) -> Ref:
    def half_up(value: Ref) -> Ref:  # adding a half first would round the largest value below it
        whole = g.add("Floor", value)
        return g.add("Add", whole, g.add("Floor", g.add("Multiply", g.add("Subtract", value, whole), 2)))

    if not g.is_float(x):
        return x
    if op.mode == "half_away_from_zero":
        return g.add("Subtract", half_up(g.add("ReLU", x)), half_up(g.add("ReLU", negated(g, x))))
    up, down = half_up(x), negated(g, half_up(negated(g, x)))
    is_odd = g.add("Subtract", up, g.add("Multiply", g.add("Floor", g.add("Multiply", up, 0.5)), 2))
    return g.add("Subtract", up, g.add("Multiply", g.add("Subtract", up, down), is_odd))


@equivalent("HardSigmoid")
def hard_sigmoid(g: Patch, op: Op, x: Ref, alpha: Ref, beta: Ref) -> Ref:
    return g.add("Clamp", g.affine(x, g.reshape(alpha, ()), g.reshape(beta, ())), min=0, max=1)


@equivalent("HSigmoid")
def h_sigmoid(g: Patch, op: Op, x: Ref) -> Ref:
    return g.add("Multiply", g.add("Clamp", g.add("Add", x, 3), min=0, max=6), 1 / 6)


@equivalent("HSwish")
def h_swish(g: Patch, op: Op, x: Ref) -> Ref:
    return g.add("Multiply", x, h_sigmoid(g, op, x))


@equivalent("Swish")
def swish(g: Patch, op: Op, x: Ref, beta: Ref | None = None) -> Ref:
    scaled = x if beta is None else g.add("Multiply", x, g.reshape(beta, ()))
    return g.add("Multiply", x, g.add("Sigmoid", scaled))


@equivalent("SoftPlus")
def soft_plus(g: Patch, op: Op, x: Ref) -> Ref:
    decay = g.add("Exp", negated(g, magnitude(g, x)))  # never above 1, so it cannot overflow
    return g.add("Add", g.add("ReLU", x), g.add("Log", g.add("Add", decay, 1)))


@equivalent("Mish")
def mish(g: Patch, op: Op, x: Ref) -> Ref:
    return g.add("Multiply", x, g.add("Tanh", soft_plus(g, op, x)))


@equivalent("SoftSign")
def soft_sign(g: Patch, op: Op, x: Ref) -> Ref:
    return g.add("Divide", x, g.add("Add", magnitude(g, x), 1))


@equivalent("Selu")
def selu(g: Patch, op: Op, x: Ref, alpha: Ref, scale: Ref) -> Ref:
    return g.add("Multiply", g.add("Elu", x, alpha=g.fact(alpha).value.item()), g.reshape(scale, ()))


@older("Gelu")
def gelu_2(g: Patch, op: Gelu, x: Ref) -> list[Ref]:
    only_if(op.version == 7 and op.approximation == "erf")
    return g.restate(op, 2, [x], without=["approximation_mode"])


@equivalent("Gelu")
def gelu(g: Patch, op: Gelu, x: Ref) -> Ref:
    if op.approximation == "erf":
        curve = g.add("Erf", g.add("Multiply", x, math.sqrt(0.5)))
    else:
        root = math.sqrt(2 / math.pi)
        curve = g.add("Tanh", g.add("Multiply", x, g.affine(g.add("Multiply", x, x), 0.044715 * root, root)))
    return g.add("Multiply", x, g.affine(curve, 0.5, 0.5))


@equivalent("PReLU")
def prelu(g: Patch, op: Op, x: Ref, slope: Ref) -> Ref:
    if g.rank(slope) == 1 and g.rank(x) > 1 and g.shape(slope) == g.shape(x)[1:2]:
        slope = g.reshape(slope, (-1, *[1] * (g.rank(x) - 2)))
    return g.add("Add", g.add("ReLU", x), g.add("Multiply", g.add("Minimum", x, 0), slope))


@equivalent("Sinh", "Cosh")
def hyperbolic(g: Patch, op: Op, x: Ref) -> Ref:
    only_if(g.is_float(x))
    rising, falling = g.add("Exp", x), g.add("Exp", negated(g, x))
    return g.add("Multiply", g.add("Subtract" if op.type == "Sinh" else "Add", rising, falling), 0.5)


@equivalent("Asinh", "Acosh")
def inverse_hyperbolic(g: Patch, op: Op, x: Ref) -> Ref:
    only_if(g.is_float(x))
    size = magnitude(g, x) if op.type == "Asinh" else x
    root = g.add("Sqrt", g.add("Add", g.add("Multiply", x, x), 1 if op.type == "Asinh" else -1))
    found = g.add("Log", g.add("Add", size, root))
    return g.add("Multiply", found, signum(g, x)) if op.type == "Asinh" else found


@equivalent("Atanh")
def atanh(g: Patch, op: Op, x: Ref) -> Ref:
    only_if(g.is_float(x))
    return g.add("Multiply", g.add("Log", g.add("Divide", g.add("Add", x, 1), g.affine(x, -1, 1))), 0.5)


@older("SoftMax")
def softmax_1(g: Patch, op: SoftMax, x: Ref) -> list[Ref]:
    return g.restate(op, 1, [x], axis=op.axis % g.rank(x))


@equivalent("LogSoftmax")
def log_softmax(g: Patch, op: LogSoftmax, x: Ref) -> Ref:
    axes = [op.axis % g.rank(x)]
    shifted = g.add("Subtract", x, g.reduce("ReduceMax", x, axes))
    return g.add("Subtract", shifted, g.add("Log", g.reduce("ReduceSum", g.add("Exp", shifted), axes)))


@equivalent("Tan")
def tangent(g: Patch, op: Op, x: Ref) -> Ref:
    only_if(g.is_float(x))
    return g.add("Divide", g.add("Sin", x), g.add("Cos", x))


@equivalent("Power")
def integer_power(g: Patch, op: Op, x: Ref, exponent: Ref) -> Ref:
    """By repeated squaring."""
    values = set(g.fact(exponent).value.ravel().tolist())
    only_if(not g.is_float(x) and len(values) == 1 and min(values) > 0 and g.shape(x) == g.output(op).shape)
    made = x
    for digit in f"{min(values):b}"[1:]:
        made = g.add("Multiply", made, made)
        made = g.add("Multiply", made, x) if digit == "1" else made
    return made
