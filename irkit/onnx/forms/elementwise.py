"""Functions of one or several values, activations, casts and quantisation."""

import math

import numpy as np

from irkit.onnx.graph import Operand, Value
from irkit.onnx.translation import form, refuse
from irkit.ops.base import Op
from irkit.ops.definitions import activations, casting, elementwise, unary
from irkit.ops.shape_checks import number

_REAL = ("Exp", "Log", "Sqrt", "Sin", "Cos", "Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh", "Tanh", "Erf", "Sigmoid")
_UNARY = {
    "Abs": "Abs", "Negative": "Neg", "Sign": "Sign", "Identity": "Identity", "HSwish": "HardSwish",
    "SoftPlus": "Softplus", "SoftSign": "Softsign", "Mish": "Mish",
}  # fmt: skip
_ARITHMETIC = {"Add": "Add", "Subtract": "Sub", "Multiply": "Mul", "Maximum": "Max", "Minimum": "Min", "Power": "Pow"}
_COMPARISONS = {
    "Equal": "Equal", "Less": "Less", "LessEqual": "LessOrEqual", "Greater": "Greater", "GreaterEqual": "GreaterOrEqual"
}  # fmt: skip
_LOGIC = {"LogicalAnd": "And", "LogicalOr": "Or", "LogicalXor": "Xor", "Xor": "Xor"}


def round_half_away(x: Value) -> Value:
    size = x.then("Abs")
    whole = size.then("Floor")
    return (whole + (size - whole >= 0.5)) * x.then("Sign")


def widened(x: Value) -> Value:
    """Runtimes compute on few of the narrow and unsigned types. The result of a form is cast back."""
    if x.type.kind == "f" or x.type in (np.int32, np.int64):
        return x
    return x.cast(np.int32 if x.type.itemsize < 4 else np.int64)


def _aligned(op: elementwise.Elementwise, *operands: Operand) -> list[Value]:
    """The operands with the trailing axes that NumPy's broadcasting would not supply."""
    found: list[Value] = []
    for operand, shape in zip(operands, op.aligned(*(each.shape for each in operands)), strict=True):
        ends = range(len(shape), operand.rank - 1, -1)
        end = next(end for end in ends if shape[end - operand.rank : end] == operand.shape)
        found.append(operand.unsqueeze(*range(operand.rank, operand.rank + len(shape) - end)))
    return found


def _pair(op: elementwise.Elementwise, a: Operand, b: Operand) -> tuple[Value, Value]:
    left, right = _aligned(op, a, b)
    left = widened(left)
    return left, left.like(right)


@form(*_REAL, "Asinh", "Acosh", "Atanh")
def real(op: Op, x: Operand) -> Value:
    found = x.cast(np.float32).then(op.type)
    return found if x.type.kind == "f" else round_half_away(found)


@form(*_UNARY)
def plain(op: Op, x: Operand) -> Value:
    return widened(x).then(_UNARY[op.type])


@form("Floor", "Ceiling")
def rounding(op: Op, x: Operand) -> Value:
    return x.then("Floor" if op.type == "Floor" else "Ceil") if x.type.kind == "f" else x


@form("Round")
def round_(op: unary.Round, x: Operand) -> Value:
    if x.type.kind != "f":
        return x
    return x.then("Round") if op.mode == "half_to_even" else round_half_away(x)


@form("LogicalNot", "BitwiseNot")
def negation(op: Op, x: Operand) -> Value:
    return ~x.cast(bool) if op.type == "LogicalNot" or x.type.kind == "b" else x.then("BitwiseNot")


@form("IsNaN")
def is_nan(op: Op, x: Operand) -> Value:
    return x.cast(np.float32).then("IsNaN", dtype=bool)


@form("IsFinite")
def is_finite(op: Op, x: Operand) -> Value:
    return x.cast(np.float32).then("Abs") < np.inf


@form("IsInf")
def is_inf(op: unary.IsInf, x: Operand) -> Value:
    signs = {"detect_negative": op.detect_negative, "detect_positive": op.detect_positive}
    return x.cast(np.float32).then("IsInf", dtype=bool, **signs)


@form(*_ARITHMETIC, "BitwiseAnd", "BitwiseOr", "BitwiseXor")
def arithmetic(op: elementwise.Elementwise, a: Operand, b: Operand) -> Value:
    left, right = _pair(op, a, b)
    return left.then(_ARITHMETIC.get(op.type, op.type), right)


@form("Divide")
def divide(op: elementwise.Divide, a: Operand, b: Operand) -> Value:
    left, right = _pair(op, a, b)
    return left / right if a.type.kind == "f" or not op.rounds_down else (left - left % right) / right


@form("Mod", "FloorMod")
def modulo(op: elementwise.Elementwise, a: Operand, b: Operand) -> Value:
    left, right = _pair(op, a, b)
    if a.type.kind != "f":
        right = right.where(~right.equals(0), 1)  # the rest is then 0, as in a run, and no runtime traps
        return left % right if op.type == "FloorMod" else left - left / right * right
    rest = left.then("Mod", right, fmod=True)
    return rest if op.type == "Mod" else (rest + right).where(rest.then("Sign") * right < 0, rest)


@form("SquaredDifference")
def squared_difference(op: elementwise.Elementwise, a: Operand, b: Operand) -> Value:
    left, right = _pair(op, a, b)
    difference = left - right
    return difference * difference


@form(*_COMPARISONS, "NotEqual")
def comparison(op: elementwise.Elementwise, a: Operand, b: Operand) -> Value:
    left, right = _pair(op, a, b)
    return ~left.equals(right) if op.type == "NotEqual" else left.then(_COMPARISONS[op.type], right, dtype=bool)


@form(*_LOGIC)
def logic(op: elementwise.Elementwise, a: Operand, b: Operand) -> Value:
    left, right = _aligned(op, a, b)
    return left.cast(bool).then(_LOGIC[op.type], right.cast(bool))


@form("BitwiseLeftShift", "BitwiseRightShift")
def shift(op: elementwise.Elementwise, a: Operand, b: Operand) -> Value:
    """ONNX shifts only unsigned types, so a negative number is inverted before and after a shift to the right."""
    left, right = (each.cast(np.int64) for each in _aligned(op, a, b))
    direction = "LEFT" if op.type == "BitwiseLeftShift" else "RIGHT"
    sign = -(left < 0).cast(np.int64) if direction == "RIGHT" and a.type.kind == "i" else left.like(0)
    moved = left.then("BitwiseXor", sign).cast(np.uint64).then("BitShift", right.cast(np.uint64), direction=direction)
    return moved.cast(np.int64).then("BitwiseXor", sign)


@form("Select")
def select(op: elementwise.Select, condition: Operand, chosen: Operand, otherwise: Operand) -> Value:
    mask, first, second = _aligned(op, condition, chosen, otherwise)
    return widened(first).where(mask, second)


@form("PReLU")
def prelu(op: elementwise.PReLU, x: Operand, slope: Operand) -> Value:
    if x.type.kind != "f" or slope.rank > x.rank:
        raise refuse("a PReLU on integers, or with more axes of slopes than of data")
    if slope.has_value and slope.value.size == 1:
        return x.then("LeakyRelu", alpha=number(slope, "slope"))
    return x.then("PRelu", _aligned(op, x, slope)[1])


@form("ReLU")
def relu(op: Op, x: Operand) -> Value:
    return x.then("Relu") if x.type.kind == "f" else widened(x).maximum(0)


@form("Clamp")
def clamp(op: activations.Clamp, x: Operand) -> Value:
    if x.type.kind == "f":
        return x.then("Clip", op.min, op.max)
    held = np.iinfo(x.type)
    return widened(x).clip(math.ceil(max(op.min, held.min)), math.floor(min(op.max, held.max)))


@form("Elu")
def elu(op: activations.Elu, x: Operand) -> Value:
    return x.then("Elu", alpha=op.alpha)


@form("Selu")
def selu(op: Op, x: Operand, alpha: Operand, scale: Operand) -> Value:
    return x.then("Selu", alpha=number(alpha, "alpha"), gamma=number(scale, "scale"))


@form("Gelu")
def gelu(op: activations.Gelu, x: Operand) -> Value:
    if op.approximation == "tanh":
        gate = ((x + x * x * x * 0.044715) * math.sqrt(2 / math.pi)).then("Tanh")
    else:
        gate = (x / math.sqrt(2)).then("Erf")
    return x * (gate + 1) * 0.5


@form("Swish")
def swish(op: Op, x: Operand, beta: Operand | None = None) -> Value:
    return x * (x if beta is None else x * beta.reshape()).then("Sigmoid")


@form("HardSigmoid")
def hard_sigmoid(op: Op, x: Operand, alpha: Operand, beta: Operand) -> Value:
    return x.then("HardSigmoid", alpha=number(alpha, "alpha"), beta=number(beta, "beta"))


@form("HSigmoid")
def h_sigmoid(op: Op, x: Operand) -> Value:
    return x.then("HardSigmoid", alpha=1 / 6, beta=0.5)


@form("SoftMax", "LogSoftmax")
def softmax(op: activations.AlongAxis, x: Operand) -> Value:
    return x.then("Softmax" if op.type == "SoftMax" else "LogSoftmax", axis=op.axis)


def converted(x: Value, dtype: np.dtype) -> Value:
    """A float stops at the ends of a narrow integer type, where ONNX leaves the result open."""
    if x.type.kind == "f" and dtype.kind in "iu" and dtype.itemsize < 4:
        x = x.then("Clip", np.iinfo(dtype).min, np.iinfo(dtype).max)
    return x.cast(dtype)


@form("Convert")
def convert(op: casting.Convert, x: Operand) -> Value:
    return converted(x, op.dtype)


@form("ConvertLike")
def convert_like(op: Op, x: Operand, like: Operand) -> Value:
    return converted(x, like.type)


@form("ConvertPromoteTypes")
def promote_types(op: casting.ConvertPromoteTypes, a: Operand, b: Operand) -> list[Value]:
    return [each.cast(op.promoted(a, b)) for each in (a, b)]


@form("FakeQuantize")
def fake_quantize(op: casting.FakeQuantize, *operands: Operand) -> Value:
    x, low, high, output_low, output_high = _aligned(op, *operands)
    top, width = op.levels - 1, high - low
    level = (x * (x.like(top) / width) + low * -top / width).then("Round")
    inside = level * ((output_high - output_low) / top) + output_low
    return output_low.where(x <= low.minimum(high), output_high.where(x > low.maximum(high), inside))
