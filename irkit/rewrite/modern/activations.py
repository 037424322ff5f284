"""Functions of one value, in simpler ones."""

import math

from irkit.ir.model import Ref
from irkit.ops.base import Op
from irkit.ops.definitions.activations import Gelu, LogSoftmax, SoftMax
from irkit.ops.definitions.unary import Round
from irkit.rewrite.patch import Patch, only_if
from irkit.rewrite.table import equivalent, older


def negated(g: Patch, x: Ref) -> Ref:
    return g.apply("Multiply", x, -1)


def magnitude(g: Patch, x: Ref) -> Ref:
    return x if g.dtype(x).kind == "u" else g.apply("Maximum", x, negated(g, x))


def is_negative(g: Patch, x: Ref) -> Ref:
    """1 or 0, for signed integers. Myriad can neither compare nor clamp them, and fuses a Minimum and a Maximum."""
    return g.apply("Minimum", negated(g, g.apply("Minimum", x, 0)), 1)


def signum(g: Patch, x: Ref) -> Ref:
    if g.dtype(x).kind == "u":
        return g.apply("Minimum", x, 1)
    if not g.is_float(x):
        return g.apply("Subtract", is_negative(g, negated(g, x)), is_negative(g, x))
    above, below = (g.convert(g.apply(test, x, 0), g.dtype(x)) for test in ("Greater", "Less"))
    return g.apply("Subtract", above, below)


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
    return g.apply("Maximum", x, 0)


@equivalent("Ceiling")
def ceiling(g: Patch, op: Op, x: Ref) -> Ref:
    return negated(g, g.apply("Floor", negated(g, x))) if g.is_float(x) else x


@equivalent("Round")
def rounded(g: Patch, op: Round, x: Ref) -> Ref:
    def half_up(value: Ref) -> Ref:  # adding a half first would round the largest value below it
        whole = g.apply("Floor", value)
        return g.apply("Add", whole, g.apply("Floor", g.apply("Multiply", g.apply("Subtract", value, whole), 2)))

    if not g.is_float(x):
        return x
    if op.mode == "half_away_from_zero":
        return g.apply("Subtract", half_up(g.apply("ReLU", x)), half_up(g.apply("ReLU", negated(g, x))))
    up, down = half_up(x), negated(g, half_up(negated(g, x)))
    is_odd = g.apply("Subtract", up, g.apply("Multiply", g.apply("Floor", g.apply("Multiply", up, 0.5)), 2))
    return g.apply("Subtract", up, g.apply("Multiply", g.apply("Subtract", up, down), is_odd))


@equivalent("HardSigmoid")
def hard_sigmoid(g: Patch, op: Op, x: Ref, alpha: Ref, beta: Ref) -> Ref:
    return g.apply("Clamp", g.affine(x, g.reshape(alpha, ()), g.reshape(beta, ())), min=0, max=1)


@equivalent("HSigmoid")
def h_sigmoid(g: Patch, op: Op, x: Ref) -> Ref:
    return g.apply("Multiply", g.apply("Clamp", g.apply("Add", x, 3), min=0, max=6), 1 / 6)


@equivalent("HSwish")
def h_swish(g: Patch, op: Op, x: Ref) -> Ref:
    return g.apply("Multiply", x, h_sigmoid(g, op, x))


@equivalent("Swish")
def swish(g: Patch, op: Op, x: Ref, beta: Ref | None = None) -> Ref:
    scaled = x if beta is None else g.apply("Multiply", x, g.reshape(beta, ()))
    return g.apply("Multiply", x, g.apply("Sigmoid", scaled))


@equivalent("SoftPlus")
def soft_plus(g: Patch, op: Op, x: Ref) -> Ref:
    decay = g.apply("Exp", negated(g, magnitude(g, x)))  # never above 1, so it cannot overflow
    return g.apply("Add", g.apply("ReLU", x), g.apply("Log", g.apply("Add", decay, 1)))


@equivalent("Mish")
def mish(g: Patch, op: Op, x: Ref) -> Ref:
    return g.apply("Multiply", x, g.apply("Tanh", soft_plus(g, op, x)))


@equivalent("SoftSign")
def soft_sign(g: Patch, op: Op, x: Ref) -> Ref:
    return g.apply("Divide", x, g.apply("Add", magnitude(g, x), 1))


@equivalent("Selu")
def selu(g: Patch, op: Op, x: Ref, alpha: Ref, scale: Ref) -> Ref:
    return g.apply("Multiply", g.apply("Elu", x, alpha=g.fact(alpha).value.item()), g.reshape(scale, ()))


@older("Gelu")
def gelu_2(g: Patch, op: Gelu, x: Ref) -> list[Ref]:
    only_if(op.version == 7 and op.approximation == "erf")
    return g.restate(op, 2, [x], without=["approximation_mode"])


@equivalent("Gelu")
def gelu(g: Patch, op: Gelu, x: Ref) -> Ref:
    if op.approximation == "erf":
        curve = g.apply("Erf", g.apply("Multiply", x, math.sqrt(0.5)))
    else:
        root = math.sqrt(2 / math.pi)
        curve = g.apply("Tanh", g.apply("Multiply", x, g.affine(g.apply("Multiply", x, x), 0.044715 * root, root)))
    return g.apply("Multiply", x, g.affine(curve, 0.5, 0.5))


@equivalent("PReLU")
def prelu(g: Patch, op: Op, x: Ref, slope: Ref) -> Ref:
    if g.rank(slope) == 1 and g.rank(x) > 1 and g.shape(slope) == g.shape(x)[1:2]:
        slope = g.reshape(slope, (-1, *[1] * (g.rank(x) - 2)))
    return g.apply("Add", g.apply("ReLU", x), g.apply("Multiply", g.apply("Minimum", x, 0), slope))


@equivalent("Sinh", "Cosh")
def hyperbolic(g: Patch, op: Op, x: Ref) -> Ref:
    only_if(g.is_float(x))
    rising, falling = g.apply("Exp", x), g.apply("Exp", negated(g, x))
    return g.apply("Multiply", g.apply("Subtract" if op.type == "Sinh" else "Add", rising, falling), 0.5)


@equivalent("Asinh", "Acosh")
def inverse_hyperbolic(g: Patch, op: Op, x: Ref) -> Ref:
    only_if(g.is_float(x))
    size = magnitude(g, x) if op.type == "Asinh" else x
    root = g.apply("Sqrt", g.apply("Add", g.apply("Multiply", x, x), 1 if op.type == "Asinh" else -1))
    found = g.apply("Log", g.apply("Add", size, root))
    return g.apply("Multiply", found, signum(g, x)) if op.type == "Asinh" else found


@equivalent("Atanh")
def atanh(g: Patch, op: Op, x: Ref) -> Ref:
    only_if(g.is_float(x))
    return g.apply("Multiply", g.apply("Log", g.apply("Divide", g.apply("Add", x, 1), g.affine(x, -1, 1))), 0.5)


@older("SoftMax")
def softmax_1(g: Patch, op: SoftMax, x: Ref) -> list[Ref]:
    return g.restate(op, 1, [x], axis=op.axis % g.rank(x))


@equivalent("LogSoftmax")
def log_softmax(g: Patch, op: LogSoftmax, x: Ref) -> Ref:
    axes = [op.axis % g.rank(x)]
    shifted = g.apply("Subtract", x, g.reduce("ReduceMax", x, axes))
    return g.apply("Subtract", shifted, g.apply("Log", g.reduce("ReduceSum", g.apply("Exp", shifted), axes)))
