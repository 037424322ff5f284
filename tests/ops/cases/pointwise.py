import numpy as np

from tests.ops.drawing import Case, Const, const, draws


def _shape(draw):
    return draw.one_of(draw.shape(0, 5), [draw.integer(1, 2), draw.channels(), *draw.shape(2, 2)])


@draws("Exp", "Sin", "Cos", "Atan", "Sinh", "Cosh", "Tanh", "Asinh-4", "Erf", "Floor", "Ceiling", "Sigmoid")
@draws("Gelu-2", "HSigmoid-5", "HSwish-4", "SoftPlus-4", "Mish-4", "SoftSign-9")
def real(draw):
    return Case(draw.floats(_shape(draw)) * draw.one_of(np.ones((), np.float32), np.full((), 8, np.float32)))


@draws("Tan", "Asin", "Acos", "Atanh-4")
def within_one(draw):
    return Case(draw.floats(_shape(draw), -0.99, 0.99))


@draws("Log", "Sqrt", "Acosh-4")
def above_one(draw):
    return Case(draw.floats(_shape(draw), 1, 50))


@draws("Abs", "Negative", "Sign", "ReLU", "Identity-16")
def any_number(draw):
    return Case(draw.data(_shape(draw), draw.number_type()))


@draws("Round-5")
def rounding(draw):
    return Case(
        draw.whole(draw.shape(), -20, 20, np.float32) / 4, mode=draw.one_of("half_to_even", "half_away_from_zero")
    )


@draws("IsNaN-10", "IsFinite-10", "IsInf-10")
def predicates(draw):
    x = draw.rng.choice(np.array([0, -2, np.nan, np.inf, -np.inf], np.float32), draw.shape())
    return Case(x, **{"detect_negative": draw.flag(), "detect_positive": draw.flag()} if draw.name == "IsInf" else {})


@draws("LogicalNot")
def logical_not(draw):
    return Case(draw.truths(draw.shape()))


@draws("BitwiseNot-13")
def bitwise_not(draw):
    return Case(draw.whole(draw.shape(), 0, 99, draw.one_of(bool, np.uint8, np.int32)))


@draws("Clamp")
def clamp(draw):
    return Case(draw.data(_shape(draw), draw.number_type()), min=draw.one_of(-1.5, 0.0), max=draw.one_of(1.5, 6.0))


@draws("Elu")
def elu(draw):
    return Case(draw.floats(_shape(draw)), alpha=draw.one_of(1.0, 0.25))


@draws("Gelu-7")
def gelu(draw):
    return Case(draw.floats(_shape(draw), -6, 6), approximation_mode=draw.one_of("ERF", "TANH"))


@draws("Swish-4")
def swish(draw):
    return Case(draw.floats(_shape(draw)), draw.maybe(Const(draw.floats((), 0.5, 2))))


@draws("Selu", "HardSigmoid")
def two_parameters(draw):
    shape = [1] * (draw.name == "Selu")
    return Case(draw.floats(_shape(draw)), Const(draw.floats(shape, 0.1, 2)), Const(draw.floats(shape, 0.1, 1)))


@draws("SoftMax", "SoftMax-8", "LogSoftmax-5")
def softmax(draw):
    shape = _shape(draw) or [4]
    axis = draw.axis(len(shape))
    return Case(draw.floats(shape, -20, 20), axis=axis if draw.version > 1 else axis % len(shape))


def _pair(draw, make):
    shape = _shape(draw)
    if draw.integer(0, 3) == 0:
        return Case(make(shape), make(shape), auto_broadcast="none")
    if draw.flag():
        return Case(make(shape), draw.weights(make(draw.broadcastable(shape))), auto_broadcast="numpy")
    return Case(make(draw.broadcastable(shape)), make(draw.broadcastable(shape)), auto_broadcast="numpy")


@draws("Add", "Subtract", "Multiply", "Maximum", "Minimum", "SquaredDifference")
def arithmetic(draw):
    dtype = draw.number_type()
    return _pair(draw, lambda shape: draw.data(shape, dtype))


@draws("Divide", "Mod", "FloorMod")
def division(draw):
    dtype = draw.number_type()
    return _pair(draw, lambda shape: np.asarray(draw.whole(shape, 1, 9) * (draw.whole(shape, 0, 1) * 2 - 1), dtype))


@draws("Power")
def power(draw):
    if draw.flag():
        return Case(draw.floats(_shape(draw)), const(draw.one_of(1, 2, 3), np.float32))
    return _pair(draw, lambda shape: draw.floats(shape, 0.2, 3))


@draws("Equal", "NotEqual", "Less", "LessEqual", "Greater", "GreaterEqual")
def comparison(draw):
    dtype = draw.number_type()
    return _pair(draw, lambda shape: draw.whole(shape, -2, 2, dtype))


@draws("LogicalAnd", "LogicalOr", "LogicalXor", "Xor")
def logical(draw):
    return _pair(draw, draw.truths)


@draws("BitwiseAnd-13", "BitwiseOr-13", "BitwiseXor-13", "BitwiseLeftShift-15", "BitwiseRightShift-15")
def bitwise(draw):
    dtype = draw.one_of(np.uint8, np.int32)
    return _pair(draw, lambda shape: draw.whole(shape, 0, 5, dtype))


@draws("PReLU")
def prelu(draw):
    shape = [draw.integer(1, 2), draw.channels(), *draw.shape(0, 3)]
    slopes = draw.one_of([1], shape[1:2], [1, shape[1]] + [1] * (len(shape) - 2), shape)
    return Case(draw.floats(shape), draw.weights(draw.floats(slopes)))


@draws("Select")
def select(draw):
    shape, dtype = draw.shape(), draw.number_type()
    return Case(
        draw.truths(draw.broadcastable(shape)), draw.data(draw.broadcastable(shape), dtype), draw.data(shape, dtype)
    )


@draws("Convert")
def convert(draw):
    destination = draw.one_of("f32", "i32", "i64", "u8", "i8", "boolean")
    dtype = draw.one_of(np.float32, np.int32, np.uint8, bool)
    lowest = (
        0 if destination == "u8" else -99
    )  # out of range, OpenVINO wraps or saturates as the shape is static or not
    x = draw.floats(draw.shape(), lowest, 99) if dtype == np.float32 else draw.whole(draw.shape(), 0, 99, dtype)
    return Case(x, destination_type=destination)


@draws("ConvertLike")
def convert_like(draw):
    return Case(draw.data(draw.shape(), draw.number_type()), draw.data([1], draw.number_type()))


@draws("FakeQuantize")
def fake_quantize(draw):
    shape = [draw.integer(1, 2), draw.channels(), *draw.shape(0, 2)]
    per_channel = [1, shape[1]] + [1] * (len(shape) - 2)
    inner, outer = draw.one_of([], per_channel), draw.one_of([], per_channel)
    bounds = draw.floats(inner, -3, -1), draw.floats(inner, 1, 3), draw.floats(outer, -3, -1), draw.floats(outer, 1, 3)
    return Case(draw.floats(shape, -4, 4), *map(Const, bounds), levels=draw.one_of(2, 16, 255, 256))


@draws("ErfInv-17")
def erf_inv(draw):
    x = draw.floats(draw.shape(), -0.95, 0.95)  # further out, OpenVINO's polynomial is off by up to 0.4%
    return Case(np.append(x, np.float32([0, 1e-20, 1, -1, 1.5])) if draw.flag() else x)


@draws("FakeConvert-13")
def fake_convert(draw):
    """Scales are powers of two, so that a fused multiply-add rounds alike."""
    shape = draw.shape()
    x = draw.one_of(draw.floats(shape), draw.whole(shape, -64, 64, np.float32) / 16)  # the second has ties
    scale = 2 ** draw.whole(draw.broadcastable(shape), *draw.one_of((-2, 3), (-16, -7), (7, 16)), np.float32)
    shift = draw.maybe(Const(np.asarray(scale * draw.floats(scale.shape))))
    return Case(x, draw.weights(np.asarray(scale)), shift, destination_type=draw.one_of("f8e4m3", "f8e5m2"))


@draws("ConvertPromoteTypes-14")
def promote_types(draw):
    types = np.float32, np.int8, np.uint8, np.int32, np.uint32, np.int64, np.uint64, bool
    kinds = [draw.one_of(*types) for _ in range(2)]
    operands = [draw.whole(draw.shape(0, 1), 0, 100, np.int32).astype(kind) for kind in kinds]
    options = {"promote_unsafe": True, "pytorch_scalar_promotion": draw.flag()}
    return Case(*operands, u64_integer_promotion_target=draw.one_of("f32", "i64"), **options)
