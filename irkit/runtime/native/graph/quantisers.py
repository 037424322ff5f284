"""The passes that bring quantisers into the form that tails and integer kernels take: one FakeQuantize, of one step."""

from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from irkit.ir.model import Ref
from irkit.kernels.records import FLOAT
from irkit.ops.base import Fact
from irkit.ops.definitions.casting import Convert, FakeQuantize
from irkit.ops.definitions.convolutions import Filter
from irkit.ops.definitions.elementwise import Multiply, Subtract
from irkit.runtime.compressed import Compressed
from irkit.runtime.graph import Node
from irkit.runtime.native.graph.binding import BoundGraph
from irkit.runtime.native.graph.levels import Levels
from irkit.runtime.native.graph.maps import aligned_operands


class _Changes:
    def __init__(self, graph: BoundGraph) -> None:
        self._graph, self._nodes, self._constants = graph, dict[Node, Node](), dict[Ref, np.ndarray]()

    def put(self, old: Node, like: Node, kept: int, *constants: np.ndarray) -> None:
        """`like` takes the place of `old`, with the constants after its first inputs. They stand at negative ports."""
        refs = [Ref(old.outputs[0].layer, -port) for port in range(1, len(constants) + 1)]
        self._constants.update(zip(refs, constants, strict=True))
        self._nodes[old] = Node(like.op, (*like.inputs[:kept], *refs), old.outputs)

    def applied(self) -> BoundGraph:
        if not self._nodes:
            return self._graph
        facts = {**self._graph.facts, **{ref: Fact.of(value) for ref, value in self._constants.items()}}
        graph = replace(self._graph, constants={**self._graph.constants, **self._constants}, facts=facts)
        return graph.with_replaced(self._nodes)


class _Codes(NamedTuple):
    """A tensor that `quantiser` would give, with these for its output bounds."""

    quantiser: Node
    low: np.ndarray
    high: np.ndarray


def with_pairs_joined(graph: BoundGraph) -> BoundGraph:
    """ONNX's pairs quantise to an integer type, convert back, subtract a zero point and multiply by a scale."""
    changes, known = _Changes(graph), dict[Ref, _Codes]()
    for node in () if graph.rounded else graph.nodes:
        source = known.get(node.inputs[0]) if node.inputs else None
        if codes := _dequantised(graph, node, source) if source else _as_integers(graph, node):
            known[node.outputs[0]] = codes
            if graph.facts[node.outputs[0]].dtype == FLOAT:
                changes.put(node, codes.quantiser, 3, codes.low, codes.high)
    return changes.applied()


def _as_integers(graph: BoundGraph, node: Node) -> _Codes | None:
    """For a Convert to an integer type that holds the levels of the FakeQuantize before it."""
    if not (isinstance(node.op, Convert) and node.op.dtype.kind in "iu" and node.inputs[0] in graph.places):
        return None
    maker, room = graph.nodes[graph.places[node.inputs[0]]], np.iinfo(node.op.dtype)
    if not (isinstance(maker.op, FakeQuantize) and all(ref in graph.constants for ref in maker.inputs[3:])):
        return None
    low, high = (graph.constants[ref] for ref in maker.inputs[3:])
    fits = (low == np.rint(low)) & (high - low == maker.op.levels - 1) & (low >= room.min) & (high <= room.max)
    return _Codes(maker, low, high) if fits.all() and graph.suits_kernels(maker) else None


def _dequantised(graph: BoundGraph, node: Node, codes: _Codes) -> _Codes | None:
    op, shape = node.op, graph.shape(node)
    if graph.facts[node.outputs[0]].dtype != FLOAT or shape != graph.shape(codes.quantiser):
        return None
    if isinstance(op, Convert):
        return codes
    if not (isinstance(op, (Subtract, Multiply)) and node.inputs[1] in graph.constants):
        return None
    factor = np.asarray(aligned_operands(graph, node)[1])
    low, high = (each - factor if isinstance(op, Subtract) else each * factor for each in (codes.low, codes.high))
    return codes._replace(low=low, high=high) if np.isfinite(high - low).all() else None


def with_steps_in_weights(graph: BoundGraph) -> BoundGraph:
    """A depthwise filter never mixes channels, so a step for each channel can join the scales of its weights.

    The FakeQuantize then gives whole numbers.
    """
    changes = _Changes(graph)
    for node in () if graph.rounded else graph.nodes:
        if not (ladders := _ladders(graph, node)):
            continue
        steps = np.array([each.step for each in ladders], FLOAT)
        changes.put(node, node, 3, np.array(ladders[0].first, FLOAT), np.array(ladders[0].last, FLOAT))
        for reader in graph.readers[node.outputs[0]]:
            weights = cast(Compressed, graph.constants[reader.inputs[1]])
            scaled = replace(weights, scale=weights.scale * steps.reshape(-1, *[1] * (weights.scale.ndim - 1)))
            changes.put(reader, reader, 1, cast(np.ndarray, scaled))
    return changes.applied()


def _ladders(graph: BoundGraph, node: Node) -> list[Levels]:
    """The levels of each channel, if only their steps differ and only depthwise convolutions read them."""
    if not isinstance(node.op, FakeQuantize) or node.outputs[0] in graph.outputs:
        return []
    shape, bounds = graph.shape(node), [graph.constants[ref] for ref in node.inputs[3:] if ref in graph.constants]
    if len(shape) < 3 or not all(_is_depthwise(graph, reader, shape[1]) for reader in graph.readers[node.outputs[0]]):
        return []
    by_channel = (1, shape[1], *[1] * (len(shape) - 2))
    if len(bounds) < 2 or not all(each.size == 1 or each.shape == by_channel for each in bounds):
        return []
    lows, highs = (np.broadcast_to(np.ravel(each), shape[1]).tolist() for each in bounds)
    found = [Levels.between(low, high, node.op.levels) for low, high in zip(lows, highs, strict=True) if low < high]
    ladders = [each for each in found if each and not each.fraction]
    differ_in_steps = len({each.first for each in ladders}) == 1 and len({each.step for each in ladders}) > 1
    return ladders if len(ladders) == shape[1] and differ_in_steps else []


def _is_depthwise(graph: BoundGraph, node: Node, channels: int) -> bool:
    if not (isinstance(node.op, Filter) and node.op.grouped and len(node.inputs) == 2):
        return False
    weights = graph.constants.get(node.inputs[1])
    return (
        isinstance(weights, Compressed)
        and weights.is_quantised
        and weights.shape[0] == weights.stored_shape[0] == channels
    )
