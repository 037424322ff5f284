"""The pass that gives a depthwise convolution data with one step, where each channel was quantised with its own.

Such a filter never mixes channels, so a channel's step can join the scale of its weights.
"""

from dataclasses import replace
from typing import cast

import numpy as np

from irkit.ir.model import Ref
from irkit.ops.base import Fact
from irkit.ops.definitions.casting import FakeQuantize
from irkit.ops.definitions.convolutions import Filter
from irkit.runtime.compressed import Compressed
from irkit.runtime.graph import Node
from irkit.runtime.native.graph.binding import BoundGraph
from irkit.runtime.native.graph.levels import Levels


def with_steps_in_weights(graph: BoundGraph) -> BoundGraph:
    """The FakeQuantize then gives whole numbers. The new constants stand at negative ports, which no layer has."""
    constants, facts, changed = dict(graph.constants), dict(graph.facts), dict[Node, Node]()

    def with_constants(node: Node, first: int, *values: np.ndarray) -> Node:
        refs = [Ref(node.outputs[0].layer, -port) for port in range(1, len(values) + 1)]
        constants.update(zip(refs, values, strict=True))
        facts.update({ref: Fact.of(constants[ref]) for ref in refs})
        return replace(node, inputs=(*node.inputs[:first], *refs))

    for node in () if graph.rounded else graph.nodes:
        if not (ladders := _ladders(graph, node)):
            continue
        steps = np.array([each.step for each in ladders], np.float32)
        changed[node] = with_constants(
            node, 3, *(np.array(end, np.float32) for end in (ladders[0].first, ladders[0].last))
        )
        for reader in graph.readers[node.outputs[0]]:
            weights = cast(Compressed, constants[reader.inputs[1]])
            scaled = replace(weights, scale=weights.scale * steps.reshape(-1, *[1] * (weights.scale.ndim - 1)))
            changed[reader] = with_constants(reader, 1, cast(np.ndarray, scaled))
    return replace(
        graph, nodes=tuple(changed.get(each, each) for each in graph.nodes), constants=constants, facts=facts
    )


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
