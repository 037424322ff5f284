"""Some exporters merge the batch with the length around each product. The merged axis has no corner to stretch."""

from collections.abc import Container
from dataclasses import replace

from irkit.ir.model import Ref
from irkit.ops.definitions.elementwise import Elementwise, PReLU
from irkit.ops.definitions.products import MatMul
from irkit.ops.definitions.shapes import Reshape
from irkit.runtime.graph import Graph, Node
from irkit.runtime.native.graph.binding import BoundGraph


def unmerged(graph: Graph, probed: BoundGraph, marks: Container[int]) -> Graph:
    """Without each Reshape to a matrix whose readers, up to the Reshape back, work on any number of leading axes."""
    seen = {*graph.outputs, *(node.inputs[0] for node in graph.nodes if node.op.reads_only_shapes)}
    sources: dict[Ref, Ref] = {}
    for node in probed.nodes:
        if isinstance(node.op, Reshape) and node.inputs[1] in graph.constants and -1 in graph.constants[node.inputs[1]]:
            before, after = probed.facts[node.inputs[0]].shape, probed.shape(node)
            merges = len(before) > 2 and after[1:] == before[-1:] and after[0] not in marks and after[1] not in marks
            if (
                merges
                and any(size in marks for size in before)
                and _ends_in_reshapes(graph, probed, seen, node.outputs[0])
            ):
                sources[node.outputs[0]] = sources.get(node.inputs[0], node.inputs[0])
    if not sources:
        return graph
    nodes = [
        replace(node, inputs=tuple(sources.get(ref, ref) for ref in node.inputs))
        if sources.keys() & node.inputs
        else node
        for node in graph.nodes
        if node.outputs[0] not in sources
    ]
    return replace(graph, nodes=tuple(nodes))


def _ends_in_reshapes(graph: Graph, probed: BoundGraph, seen: Container[Ref], ref: Ref) -> bool:
    """`seen` are the tensors whose shapes must stay."""
    return ref not in seen and all(_takes(graph, probed, seen, ref, each) for each in probed.readers[ref])


def _takes(graph: Graph, probed: BoundGraph, seen: Container[Ref], ref: Ref, node: Node) -> bool:
    others = [each for each in node.inputs if each != ref]
    if isinstance(node.op, Reshape):  # a zero would copy another axis
        return len(others) == 1 and probed.facts[others[0]].has_value and bool(probed.facts[others[0]].value.all())
    if len(others) != 1 or others[0] not in graph.constants:
        return False
    shape = probed.facts[others[0]].shape
    if isinstance(node.op, MatMul):
        by_rows = node.inputs[0] == ref and not node.op.transpose_a and len(shape) == 2
    elif isinstance(node.op, PReLU):  # a vector of slopes belongs to axis 1, which would be another
        by_rows = shape in ((), (1,))
    else:
        by_rows = isinstance(node.op, Elementwise) and node.op.auto_broadcast == "numpy" and shape[:-1] in ((), (1,))
    return by_rows and _ends_in_reshapes(graph, probed, seen, node.outputs[0])
