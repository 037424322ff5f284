"""The passes that find one kernel function where an exporter has spelled it out in several ops.

The function takes the place of the last of those ops. The earlier ones stay only if something else reads them.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from irkit.ir.model import Ref
from irkit.kernels.records import FLOAT
from irkit.ops.definitions.casting import Convert
from irkit.ops.definitions.elementwise import Elementwise, Greater
from irkit.runtime.graph import Node
from irkit.runtime.native.graph.binding import BoundGraph
from irkit.runtime.native.graph.maps import aligned_operands
from irkit.runtime.native.graph.nodes import MapNode, Operand, Variable


class Threshold(NamedTuple):
    """A tensor that is `above` where x exceeds `edge`, and else `below`."""

    x: Variable
    edge: np.ndarray
    below: np.ndarray
    above: np.ndarray


def with_thresholds(graph: BoundGraph) -> BoundGraph:
    """A comparison with a constant and all that is computed from it alone, as in the signs of a binary network."""
    known, idioms = dict[Ref, Threshold](), dict[Node, MapNode]()
    for node in graph.nodes:
        if found := _threshold(graph, node, known):
            known[node.outputs[0]] = found
            if found.above.dtype == FLOAT:
                idioms[node] = _in_place_of(graph, node, "threshold", *found)
    return graph.with_replaced(idioms)


def _threshold(graph: BoundGraph, node: Node, known: Mapping[Ref, Threshold]) -> Threshold | None:
    op, variables = node.op, [ref for ref in node.inputs if ref not in graph.constants]
    if not isinstance(op, (Elementwise, Convert)) or len(variables) != 1 or graph.rounds(node):
        return None
    ref, shape, dtype = variables[0], graph.shape(node), graph.facts[node.outputs[0]].dtype
    if not (shape and graph.facts[ref].shape == shape and graph.suits_kernels(node, any_type=True)):
        return None
    if (source := known.get(ref)) and dtype.kind in "bf":  # integers could fail on a side that the data never takes
        below, above = (_applied(graph, node, side) for side in (source.below, source.above))
        return source._replace(below=below, above=above) if above.dtype == dtype else None
    if isinstance(op, Greater) and ref == node.inputs[0] and graph.facts[ref].dtype == FLOAT:
        edge, ones = np.asarray(aligned_operands(graph, node)[1]), (1,) * len(shape)
        return Threshold(Variable(ref, shape), edge, np.zeros(ones, bool), np.ones(ones, bool))
    return None


def _applied(graph: BoundGraph, node: Node, side: np.ndarray) -> np.ndarray:
    """The node's result where its one variable is `side`."""
    operands = [side if isinstance(each, Variable) else each for each in aligned_operands(graph, node)]
    with np.errstate(all="ignore"):
        return node.op.run(*np.broadcast_arrays(*operands))


def with_slopes(graph: BoundGraph) -> BoundGraph:
    """`relu(x) + c * relu(-x)`, as Keras writes PReLU, and `max(x, c * x)`, as TensorFlow writes a leaky ReLU."""
    idioms: dict[Node, MapNode] = {
        node: _in_place_of(graph, node, "leaky", *found)
        for node in graph.nodes
        if isinstance(node, MapNode) and node.function in ("add", "maximum") and not graph.rounds(node)
        for first, second in (node.operands, node.operands[::-1])
        if (found := _slope(graph, node.function, first, second))
    }
    return graph.with_replaced(idioms)


def _slope(graph: BoundGraph, function: str, first: Operand, second: Operand) -> tuple[Variable, np.ndarray] | None:
    if not (isinstance(first, Variable) and (scaled := _product(graph, second))):
        return None
    term, factor = scaled
    if function == "maximum":
        return scaled if term == first and ((factor > 0) & (factor <= 1)).all() else None
    x, negated = _rectified(graph, first), _product(graph, _rectified(graph, term))
    if not (x and negated and negated[0] == x and term.shape == x.shape):
        return None
    return (x, -factor) if (negated[1] == -1).all() else None


def _operands(graph: BoundGraph, result: Operand | None, function: str) -> tuple[Operand, ...]:
    """Those of the map that makes `result`, if it is that function."""
    if not isinstance(result, Variable) or result.ref not in graph.places:
        return ()
    maker = graph.nodes[graph.places[result.ref]]
    if not isinstance(maker, MapNode) or maker.function != function or graph.rounds(maker):
        return ()
    return maker.operands if graph.shape(maker) == result.shape else ()


def _rectified(graph: BoundGraph, result: Operand) -> Variable | None:
    match _operands(graph, result, "clamp"):
        case Variable() as x, float(0), float(math.inf):
            return x
    return None


def _product(graph: BoundGraph, result: Operand | None) -> tuple[Variable, np.ndarray] | None:
    match _operands(graph, result, "multiply"):
        case (Variable() as x, np.ndarray() as factor) | (np.ndarray() as factor, Variable() as x):
            return (x, factor) if np.isfinite(factor).all() else None
    return None


def _in_place_of(graph: BoundGraph, last: Node, function: str, x: Variable, *constants: np.ndarray) -> MapNode:
    origins = tuple(dict.fromkeys(each.origin for each in graph.part([x.ref], last.outputs).nodes))
    return MapNode(last.op, (x.ref,), last.outputs, origins, function, (x, *constants))
