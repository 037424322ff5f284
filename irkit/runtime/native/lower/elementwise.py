"""Elementwise ops. Each first tries to join the tile op that makes its input."""

import math
from typing import Any

import numpy as np

from irkit.ir.model import Ref
from irkit.runtime.graph import Node
from irkit.runtime.native.lower.context import Lowering, Operand, rule
from irkit.runtime.native.lower.kernel_sets import maps
from irkit.runtime.native.tile_ops.linear import LinearOp
from irkit.runtime.native.tile_ops.maps import MapOp
from irkit.runtime.native.views import FLOAT, View

_PLAIN = {
    "Abs": "absolute", "Sqrt": "sqrt", "Exp": "exp", "Erf": "erf", "Tanh": "tanh", "Sigmoid": "sigmoid", "Mish": "mish",
    "Log": "log", "SoftPlus": "softplus", "HSigmoid": "hard_sigmoid", "HSwish": "hard_swish",
}  # fmt: skip
_BINARY = {"Maximum": "maximum", "Minimum": "minimum", "SquaredDifference": "squared_difference", "Divide": "divide"}
_MOST_LEVELS = 2**22


def _aligned(lowering: Lowering, node: Node, op: Any) -> list[View | np.ndarray]:
    shapes = op.aligned(*(fact.shape for fact in lowering.operands(node)))
    operands = [lowering.operand(ref) for ref in node.inputs]
    return [
        lowering.reshaped(each, shape) if isinstance(each, View) else each.reshape(shape)
        for each, shape in zip(operands, shapes, strict=True)
    ]


def _applied(lowering: Lowering, node: Node, function: str, *operands: Operand) -> View:
    made = lowering.map(function, *operands, half=lowering.rounds(node))
    return lowering.reshaped(made, lowering.shape(node))


def _linear_maker(lowering: Lowering, node: Node, ref: Ref) -> LinearOp | None:
    maker = lowering.sole_maker(ref)
    return maker if isinstance(maker, LinearOp) and maker.output.shape == lowering.shape(node) else None


def _per_channel(tile_op: LinearOp, values: np.ndarray) -> np.ndarray | None:
    """One value for each channel, if the constant varies with nothing else."""
    if values.ndim and values.size != values.shape[tile_op.channel_axis]:
        return None
    return np.broadcast_to(values.reshape(-1), tile_op.tail.channels)


def _with_constant(lowering: Lowering, node: Node, ref: Ref, x: View, function: str, values: np.ndarray) -> View:
    """Adds, multiplies or leaks by a constant."""
    rounds = lowering.rounds(node)
    if (tile_op := _linear_maker(lowering, node, ref)) and (channels := _per_channel(tile_op, values)) is not None:
        take = {"add": tile_op.tail.take_shift, "multiply": tile_op.tail.take_scale, "leaky": tile_op.tail.take_slope}[
            function
        ]
        if (function != "multiply" or tile_op.can_scale) and take(channels, rounds):
            return lowering.absorbed(tile_op, rounds)
    if function == "add" and (scaling := _open_map(lowering, node, ref, "multiply")):
        return _extended(lowering, node, scaling, "affine", values)
    return _applied(lowering, node, function, x, values)


def _open_map(lowering: Lowering, node: Node, ref: Ref, function: str) -> MapOp | None:
    maker = lowering.sole_maker(ref)
    if isinstance(maker, MapOp) and maker.function == function and maker.output.shape == lowering.shape(node):
        return None if maker.half else maker
    return None


def _extended(lowering: Lowering, node: Node, tile_op: MapOp, function: str, *operands: Operand) -> View:
    tile_op.function, tile_op.half = function, lowering.rounds(node)
    for each in operands:
        lowering.feed(tile_op, lowering.map_operand(each, tile_op.output))
    return lowering.absorbed(tile_op, tile_op.half)


@rule("Add", "Multiply", uses=maps("add", "multiply", "affine"))
def add_or_multiply(lowering: Lowering, node: Node, op: Any) -> View:
    function, (a, b) = op.type.lower(), _aligned(lowering, node, op)
    for ref, x, other in ((node.inputs[0], a, b), (node.inputs[1], b, a)):
        if isinstance(x, View) and isinstance(other, np.ndarray):
            return _with_constant(lowering, node, ref, x, function, other)
    assert isinstance(a, View) and isinstance(b, View)
    if function == "add":
        for ref, other in ((node.inputs[0], b), (node.inputs[1], a)):
            tile_op = _linear_maker(lowering, node, ref)
            if tile_op and other.shape == tile_op.output.shape and tile_op.tail.take_residual(lowering.rounds(node)):
                lowering.feed(tile_op, lowering.contiguous(other, tile_op.channel_axis))
                return lowering.absorbed(tile_op, lowering.rounds(node))
        for ref, other in ((node.inputs[0], b), (node.inputs[1], a)):
            if scaling := _open_map(lowering, node, ref, "multiply"):
                return _extended(lowering, node, scaling, "affine", other)
    return _applied(lowering, node, function, a, b)


@rule("Subtract", uses=maps("subtract", "add", "affine"))
def subtract(lowering: Lowering, node: Node, op: Any) -> View:
    a, b = _aligned(lowering, node, op)
    if isinstance(a, View) and isinstance(b, np.ndarray):
        return _with_constant(lowering, node, node.inputs[0], a, "add", -b)
    return _applied(lowering, node, "subtract", a, b)


@rule("Negative", uses=maps("multiply"))
def negative(lowering: Lowering, node: Node, _: Any) -> View:
    return _with_constant(
        lowering, node, node.inputs[0], lowering.view(node.inputs[0]), "multiply", np.array(-1, FLOAT)
    )


@rule("PReLU", uses=maps("leaky"))
def leaky(lowering: Lowering, node: Node, op: Any) -> View:
    x, slope = _aligned(lowering, node, op)
    if isinstance(x, View) and isinstance(slope, np.ndarray):
        return _with_constant(lowering, node, node.inputs[0], x, "leaky", slope)
    return _applied(lowering, node, "leaky", x, slope)


@rule("ReLU", "Clamp", uses=maps("clamp", "affine_clamp"))
def clamp(lowering: Lowering, node: Node, op: Any) -> View:
    low, high = (0.0, math.inf) if op.type == "ReLU" else (op.min, op.max)
    ref, rounds = node.inputs[0], lowering.rounds(node)
    if (tile_op := _linear_maker(lowering, node, ref)) and tile_op.tail.take_clamp(low, high, rounds):
        return lowering.absorbed(tile_op, rounds)
    for function in ("add", "multiply", "affine"):
        if maker := _open_map(lowering, node, ref, function):
            if function == "add":
                maker.inputs.insert(1, lowering.map_operand(1.0, maker.output))
            return _extended(lowering, node, maker, "affine_clamp", *[0.0] * (function == "multiply"), low, high)
    return _applied(lowering, node, "clamp", lowering.view(ref), low, high)


@rule(*_PLAIN, uses=lambda _, node: maps(_PLAIN[node.op.type]))
def plain_function(lowering: Lowering, node: Node, op: Any) -> View:
    return _applied(lowering, node, _PLAIN[op.type], lowering.view(node.inputs[0]))


@rule(*_BINARY, uses=lambda _, node: maps(_BINARY[node.op.type]))
def binary_function(lowering: Lowering, node: Node, op: Any) -> View:
    return _applied(lowering, node, _BINARY[op.type], *_aligned(lowering, node, op))


@rule("Elu", uses=maps("elu"))
def elu(lowering: Lowering, node: Node, op: Any) -> View:
    return _applied(lowering, node, "elu", lowering.view(node.inputs[0]), op.alpha)


@rule("Gelu", uses=maps("gelu", "gelu_tanh"))
def gelu(lowering: Lowering, node: Node, op: Any) -> View:
    return _applied(lowering, node, "gelu" if op.approximation == "erf" else "gelu_tanh", lowering.view(node.inputs[0]))


def _numbers(lowering: Lowering, refs: tuple[Ref, ...]) -> list[float] | None:
    values = [lowering.value(ref) for ref in refs]
    found = [float(each.item()) for each in values if each is not None and each.size == 1]
    return found if len(found) == len(refs) else None


@rule("Swish", uses=maps("swish"))
def swish(lowering: Lowering, node: Node, _: Any) -> View | None:
    beta = _numbers(lowering, node.inputs[1:])
    return None if beta is None else _applied(lowering, node, "swish", lowering.view(node.inputs[0]), *(beta or [1.0]))


@rule("HardSigmoid", uses=maps("affine_clamp"))
def hard_sigmoid(lowering: Lowering, node: Node, _: Any) -> View | None:
    line = _numbers(lowering, node.inputs[1:])
    return (
        None
        if line is None
        else _applied(lowering, node, "affine_clamp", lowering.view(node.inputs[0]), *line, 0.0, 1.0)
    )


@rule("Power", uses=maps("sqrt", "divide", "multiply"))
def power(lowering: Lowering, node: Node, op: Any) -> View | None:
    exponent = _numbers(lowering, node.inputs[1:])
    if exponent not in ([1], [2], [0.5], [-1], [-0.5]):
        return None
    x = _aligned(lowering, node, op)[0]
    if abs(exponent[0]) == 0.5:
        return (
            _applied(lowering, node, "sqrt", x)
            if exponent[0] > 0
            else _applied(lowering, node, "divide", 1.0, lowering.map("sqrt", x))
        )
    return (
        _applied(lowering, node, "divide", 1.0, x)
        if exponent[0] < 0
        else _applied(lowering, node, "multiply", x, x if exponent[0] == 2 else 1.0)
    )


@rule("FakeQuantize", uses=maps("threshold", "quantize", "affine"))
def quantize(lowering: Lowering, node: Node, op: Any) -> View | None:
    x, *others = _aligned(lowering, node, op)
    bounds = [each for each in others if isinstance(each, np.ndarray)]
    if len(bounds) < len(others) or op.levels > _MOST_LEVELS:
        return None
    low, high, output_low, output_high = bounds
    if (low == high).all():
        return _applied(lowering, node, "threshold", x, low, output_low, output_high)
    steps = op.steps(*bounds)
    # A level number is exact only while the shift is small enough to leave bits for it.
    if not (
        (low < high).all()
        and all(np.isfinite(each).all() for each in steps)
        and np.abs(steps.input_shift).max() < _MOST_LEVELS / 4
    ):
        return None
    levels = lowering.map("quantize", x, steps.input_scale, steps.input_shift, op.levels - 1.0)
    return _applied(lowering, node, "affine", levels, steps.output_scale, steps.output_shift)


@rule("BatchNormInference", uses=maps("subtract", "affine"))
def batch_norm(lowering: Lowering, node: Node, op: Any) -> View | None:
    vectors = [each for each in map(lowering.value, node.inputs[1:]) if each is not None and each.ndim == 1]
    if len(vectors) < 4:
        return None
    x = lowering.view(node.inputs[0])
    gamma, beta, mean, variance = (each.reshape(1, -1, *[1] * (x.rank - 2)) for each in vectors)
    return _applied(
        lowering, node, "affine", lowering.map("subtract", x, mean), gamma / np.sqrt(variance + op.epsilon), beta
    )


@rule("Convert", "ConvertLike", "Identity", any_type=True)
def convert(lowering: Lowering, node: Node, _: Any) -> View | None:
    """Between equal types nothing happens, and an argmax holds its indices as floats to begin with."""
    x, dtype = lowering.view(node.inputs[0]), lowering.facts[node.outputs[0]].dtype
    if dtype == FLOAT and x in lowering.as_floats:
        return lowering.as_floats[x]
    return x if x.dtype == dtype else None
