"""Passes that merge a node into the one before it. Whether that is legal is read from the graph alone."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from irkit.ir.model import Ref, Shape
from irkit.ops.definitions.convolutions import BinaryConvolution, ConvolutionBackpropData, Filter
from irkit.ops.definitions.products import MatMul
from irkit.runtime.compressed import Compressed
from irkit.runtime.graph import Node
from irkit.runtime.native.graph.binding import BoundGraph
from irkit.runtime.native.graph.branches import by_branches
from irkit.runtime.native.graph.idioms import with_slopes, with_thresholds
from irkit.runtime.native.graph.levels import Levels, find_levels
from irkit.runtime.native.graph.maps import as_maps
from irkit.runtime.native.graph.nodes import FusedNode, LinearNode, MapNode, Operand, Tail, Variable
from irkit.runtime.native.graph.quantisers import with_pairs_joined, with_steps_in_weights

Merge = Callable[[BoundGraph, FusedNode, MapNode, list[Operand]], FusedNode | None]
"""Takes a node, its only reader, and that reader's other operands. Gives the node that does both, if there is one."""
_MOST_PHASES = 4096
_EITHER_ORDER = ("add", "multiply")


def fuse(graph: BoundGraph) -> BoundGraph:
    graph = with_steps_in_weights(with_pairs_joined(graph))
    levels = find_levels(graph)
    graph = by_branches(with_slopes(as_maps(with_thresholds(graph))), levels)
    graph = replace(graph, nodes=tuple(_as_linear(graph, node, levels) or node for node in graph.nodes))
    graph = _merged(graph, _into_tail)
    return _merged(graph, _into_affine)


def _as_linear(graph: BoundGraph, node: Node, levels: Mapping[Ref, Levels]) -> LinearNode | None:
    """None leaves the node to its definition, which still multiplies on the kernels."""
    op = node.op
    if not (isinstance(op, (Filter, MatMul)) and graph.suits_kernels(node)):
        return None
    weights, axis = graph.constants.get(node.inputs[1]), None
    if isinstance(op, Filter):
        is_transposed = isinstance(op, ConvolutionBackpropData)
        if weights is None or (is_transposed and math.prod(op.geometry(*graph.operands(node)).strides) > _MOST_PHASES):
            return None
        axis = 1
    elif all(fact.rank > 1 for fact in graph.operands(node)):
        axis = len(graph.shape(node)) - 1
    counts = weights is None or isinstance(op, BinaryConvolution) or _counts(weights)
    tail = Tail(graph.rounds(node))
    return LinearNode(
        op, node.inputs, node.outputs, (node.origin,), node, tail, axis, counts, levels.get(node.inputs[0])
    )


def _counts(weights: np.ndarray | Compressed) -> bool:
    """Whether each filter has whole weights, or one weight in all the places that it looks at, as a mask's do."""

    def is_plain(taps: np.ndarray) -> bool:
        sizes = np.abs(taps)
        return (sizes == np.rint(sizes)).all() or (sizes.size > 1 and ((sizes == sizes.max()) | (sizes == 0)).all())

    if isinstance(weights, Compressed):  # the first filter nearly always tells, which spares widening the rest
        return is_plain(weights.take(np.zeros(1, np.intp))) and _counts(np.asarray(weights))
    return all(map(is_plain, weights))


def _merged(graph: BoundGraph, merge: Merge) -> BoundGraph:
    """A merged node stands where the later of the two stood, so all its operands are made before it."""
    makers: dict[Ref, Node] = {}
    for node in graph.nodes:
        for ref, others in _sole_operands(graph, node):
            maker = makers.get(ref)
            assert isinstance(node, MapNode)
            if isinstance(maker, FusedNode) and (both := merge(graph, maker, node, others)):
                inputs = (*maker.inputs, *(each.ref for each in others if isinstance(each, Variable)))
                origins = tuple(dict.fromkeys(maker.origins + node.origins))
                node = replace(both, inputs=inputs, outputs=node.outputs, origins=origins)
                del makers[ref]
                break
        makers[node.outputs[0]] = node
    return replace(graph, nodes=tuple(makers.values()))


def _sole_operands(graph: BoundGraph, node: Node) -> list[tuple[Ref, list[Operand]]]:
    """The tensors that a map could take as its first operand, unbroadcast, and that nothing else needs."""
    if not isinstance(node, MapNode):
        return []
    orders = [node.operands, node.operands[::-1]] if node.function in _EITHER_ORDER else [node.operands]
    return [
        (x.ref, others)
        for x, *others in orders
        if isinstance(x, Variable)
        and graph.facts[x.ref].shape == graph.shape(node)
        and len(graph.readers[x.ref]) == 1
        and x.ref not in graph.outputs
    ]


def _into_tail(graph: BoundGraph, maker: FusedNode, node: MapNode, others: list[Operand]) -> LinearNode | None:
    if not isinstance(maker, LinearNode) or maker.channel_axis is None:
        return None
    shape, rounds, tail = graph.shape(node), graph.rounds(node), None
    match node.function, others:
        case "clamp", [float(low), float(high)]:
            tail = maker.tail.then_clamp(low, high, rounds)
        case "add", [Variable(ref, _)] if graph.facts[ref].shape == shape:
            tail = maker.tail.then_residual(rounds)
        case "fake_quantize", _ if levels := _by_channel(others, shape, maker.channel_axis):
            tail = maker.tail.then_levels(np.array(levels), rounds)
        case function, [np.ndarray()] if found := _by_channel(others, shape, maker.channel_axis):
            (channels,) = found
            if function == "add" and not _spoils_count(maker, channels):
                tail = maker.tail.then_shift(channels, rounds)
            elif function == "leaky":
                tail = maker.tail.then_slope(channels, rounds)
            elif function == "multiply" and maker.inputs[1] in graph.constants and not maker.counts:
                tail = maker.tail.then_scale(channels, rounds)
    return replace(maker, tail=tail) if tail else None


def _by_channel(constants: list[Operand], shape: Shape, axis: int) -> list[np.ndarray] | None:
    """Each with a value for each channel. None if one changes along another axis."""
    arrays = [np.asarray(each, np.float32) for each in constants]
    if any(each.ndim and each.size != each.shape[axis] for each in arrays):
        return None
    return [np.broadcast_to(each.reshape(-1), shape[axis]) for each in arrays]


def _spoils_count(maker: LinearNode, shift: np.ndarray) -> bool:
    """Sums start from a folded shift, so a fraction would be rounded at each term, and lost where they cancel."""
    return maker.counts and not maker.tail.half and not (shift == np.rint(shift)).all()


def _into_affine(graph: BoundGraph, maker: FusedNode, node: MapNode, others: list[Operand]) -> MapNode | None:
    if not isinstance(maker, MapNode) or graph.rounds(maker):
        return None
    match maker.function, maker.operands, node.function:
        case "multiply", operands, "add":
            return replace(maker, function="affine", operands=(*operands, *others))
        case "add", (x, shift), "clamp":
            return replace(maker, function="affine_clamp", operands=(x, 1.0, shift, *others))
        case "multiply", operands, "clamp":
            return replace(maker, function="affine_clamp", operands=(*operands, 0.0, *others))
        case "multiply", (x, np.ndarray() as sign), "fake_quantize" if (np.abs(sign) == 1).all():
            scale, *rest = others
            return replace(maker, function="fake_quantize", operands=(x, sign * np.asarray(scale), *rest))
        case "affine", operands, "clamp":
            return replace(maker, function="affine_clamp", operands=(*operands, *others))
    return None
