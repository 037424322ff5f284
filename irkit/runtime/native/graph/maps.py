"""The pass that turns elementwise ops into the kernels' own functions, so that later passes see one kind of node."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from irkit.ir.model import Ref
from irkit.kernels.records import FLOAT
from irkit.ops.base import Fact, Op
from irkit.ops.definitions.activations import Clamp, Elu, Gelu
from irkit.ops.definitions.casting import FakeQuantize
from irkit.ops.definitions.elementwise import Elementwise
from irkit.ops.definitions.normalization import BatchNormInference
from irkit.ops.shape_checks import broadcast
from irkit.registry import Registry
from irkit.runtime.graph import Node
from irkit.runtime.native.graph.binding import BoundGraph
from irkit.runtime.native.graph.nodes import MapNode, Operand, Variable

_MOST_LEVELS = 2**22


class Call(NamedTuple):
    """A function of operands, of which one may be another call."""

    function: str
    operands: tuple["Call | Operand", ...]


class Formula(NamedTuple):
    write: Callable[..., Call | None]
    """Takes the op and its operands. None leaves the op to its NumPy definition."""
    functions: tuple[str, ...]
    """All that it may call, and that fusion may make of those."""


FORMULAS: Registry[Formula] = Registry(__name__)
Writer = TypeVar("Writer", bound=Callable[..., Call | None])


def as_maps(graph: BoundGraph) -> BoundGraph:
    nodes: list[Node] = []
    facts = dict(graph.facts)
    for node in graph.nodes:
        entry = None if isinstance(node, MapNode) else FORMULAS.get(node.op.type)
        if entry and graph.suits_kernels(node) and (written := entry.write(node.op, *aligned_operands(graph, node))):
            _add_maps(node, written, node.outputs[0], nodes, facts)
        else:
            nodes.append(node)
    return replace(graph, nodes=tuple(nodes), facts=facts)


def _add_maps(node: Node, written: Call, output: Ref, nodes: list[Node], facts: dict[Ref, Fact]) -> Variable:
    """The result of an inner call is a tensor at a negative port, which no layer has."""
    operands = tuple(
        _add_maps(node, each, Ref(output.layer, min(output.port, 0) - 1), nodes, facts)
        if isinstance(each, Call)
        else each
        for each in written.operands
    )
    shape = broadcast(*(each.shape for each in operands if isinstance(each, (Variable, np.ndarray))))
    facts.setdefault(output, Fact(shape, FLOAT))
    inputs = tuple(each.ref for each in operands if isinstance(each, Variable))
    nodes.append(MapNode(node.op, inputs, (output,), (node.origin,), written.function, operands))
    return Variable(output, shape)


def aligned_operands(graph: BoundGraph, node: Node) -> list[Variable | np.ndarray]:
    """In the shapes in which NumPy's broadcasting lines them up as the op does."""
    shapes = [fact.shape for fact in graph.operands(node)]
    if isinstance(node.op, Elementwise):
        shapes = node.op.aligned(*shapes)
    return [
        graph.constants[ref].reshape(shape) if ref in graph.constants else Variable(ref, shape)
        for ref, shape in zip(node.inputs, shapes, strict=True)
    ]


def call(function: str, *operands: Call | Operand) -> Call:
    return Call(function, operands)


def formula(name: str, *functions: str) -> Callable[[Writer], Writer]:
    def enter(write: Writer) -> Writer:
        FORMULAS.add(Formula(write, functions), name)
        return write

    return enter


def _is(name: str, function: str, *fused: str) -> None:
    """The op is one function, with the same operands."""
    formula(name, function, *fused)(lambda _, *operands: Call(function, operands))


_is("Abs", "absolute")
_is("Sqrt", "sqrt")
_is("Exp", "exp")
_is("Erf", "erf")
_is("Tanh", "tanh")
_is("Sigmoid", "sigmoid")
_is("Mish", "mish")
_is("Log", "log")
_is("SoftPlus", "softplus")
_is("HSigmoid", "hard_sigmoid")
_is("HSwish", "hard_swish")
_is("Maximum", "maximum")
_is("Minimum", "minimum")
_is("SquaredDifference", "squared_difference")
_is("Divide", "divide")
_is("PReLU", "leaky")
_is("Multiply", "multiply")
_is("Add", "add", "affine")


def _numbers(*operands: Operand) -> list[float] | None:
    found = [float(each.item()) for each in operands if isinstance(each, np.ndarray) and each.size == 1]
    return found if len(found) == len(operands) else None


@formula("Subtract", "subtract", "add", "affine")
def subtract(_: Op, a: Operand, b: Operand) -> Call:
    return call("add", a, -b) if isinstance(b, np.ndarray) else call("subtract", a, b)


@formula("Negative", "multiply")
def negative(_: Op, x: Variable) -> Call:
    return call("multiply", x, np.array(-1, FLOAT))


@formula("ReLU", "clamp", "affine_clamp")
def relu(_: Op, x: Variable) -> Call:
    return call("clamp", x, 0.0, math.inf)


@formula("Clamp", "clamp", "affine_clamp")
def clamp(op: Clamp, x: Variable) -> Call:
    return call("clamp", x, op.min, op.max)


@formula("Elu", "elu")
def elu(op: Elu, x: Variable) -> Call:
    return call("elu", x, op.alpha)


@formula("Gelu", "gelu", "gelu_tanh")
def gelu(op: Gelu, x: Variable) -> Call:
    return call("gelu" if op.approximation == "erf" else "gelu_tanh", x)


@formula("Swish", "swish")
def swish(_: Op, x: Operand, *given: Operand) -> Call | None:
    beta = _numbers(*given)
    return None if beta is None else call("swish", x, beta[0] if beta else 1.0)


@formula("HardSigmoid", "affine_clamp")
def hard_sigmoid(_: Op, x: Operand, *given: Operand) -> Call | None:
    line = _numbers(*given)
    return None if line is None else call("affine_clamp", x, *line, 0.0, 1.0)


@formula("Power", "sqrt", "divide", "multiply")
def power(_: Op, x: Operand, exponent: Operand) -> Call | None:
    root = call("sqrt", x)
    powers = {
        1.0: call("multiply", x, 1.0),
        2.0: call("multiply", x, x),
        0.5: root,
        -1.0: call("divide", 1.0, x),
        -0.5: call("divide", 1.0, root),
    }
    number = _numbers(exponent)
    return powers.get(number[0]) if number else None


@formula("FakeQuantize", "threshold", "fake_quantize")
def quantize(op: FakeQuantize, x: Operand, *others: Operand) -> Call | None:
    bounds = [each for each in others if isinstance(each, np.ndarray)]
    if len(bounds) < len(others) or op.levels > _MOST_LEVELS:
        return None
    low, high, output_low, output_high = bounds
    if (low == high).all():
        return call("threshold", x, low, output_low, output_high)
    steps = op.steps(*bounds)
    # A level number is exact only while the shift is small enough to leave bits for it.
    if not (
        (low < high).all()
        and all(np.isfinite(each).all() for each in steps)
        and np.abs(steps.input_shift).max() < _MOST_LEVELS / 4
    ):
        return None
    return call("fake_quantize", x, *steps[:2], op.levels - 1.0, *steps[2:])


@formula("BatchNormInference", "subtract", "affine")
def batch_norm(op: BatchNormInference, x: Variable, *given: Operand) -> Call | None:
    vectors = [each for each in given if isinstance(each, np.ndarray) and each.ndim == 1]
    if len(vectors) < len(given):
        return None
    gamma, beta, mean, variance = (each.reshape(1, -1, *[1] * (len(x.shape) - 2)) for each in vectors)
    return call("affine", call("subtract", x, mean), gamma / np.sqrt(variance + op.epsilon), beta)
