"""Which ops give the corner of their result when they are given the corners of their operands."""

from collections.abc import Container, Iterable

from irkit.ops.definitions.activations import Activation, AlongAxis
from irkit.ops.definitions.casting import Convert
from irkit.ops.definitions.elementwise import Elementwise, PReLU
from irkit.ops.definitions.gathering import Gather
from irkit.ops.definitions.movement import Concat, Splitting, Transpose
from irkit.ops.definitions.normalization import MVN, NormalizeL2
from irkit.ops.definitions.products import MatMul, ScaledDotProductAttention
from irkit.ops.definitions.reductions import Reduction
from irkit.ops.definitions.shapes import Broadcast, Reshaping
from irkit.ops.definitions.slicing import Slicing
from irkit.ops.definitions.unary import Unary
from irkit.runtime.graph import Node
from irkit.runtime.native.graph.binding import BoundGraph
from irkit.runtime.native.views import matching_axes


def stretches(graph: BoundGraph, node: Node, marks: Container[int]) -> bool:
    """`graph` is bound to a probe. An op stretches if it leaves each place on a marked axis to itself."""
    op, facts, shape = node.op, graph.operands(node), graph.shape(node)
    shapes = [graph.facts[ref].shape for ref in (*node.inputs, *node.outputs)]
    x = shapes[0]

    def are_fixed(axes: Iterable[int]) -> bool:
        return not any(x[axis] in marks for axis in axes)

    if not any(size in marks for each in shapes for size in each):
        return True
    if op.is_custom or 0 in x or 0 in shape:
        return False
    match op:
        case AlongAxis() | Concat():
            return are_fixed([op.axis])
        case PReLU() if len(x) > 2 and len(shapes[1]) == 1 and shapes[1] != (1,):
            return are_fixed([1])  # the slopes move to axis 1 whenever it is as long as they are
        case Unary() | Activation() | Elementwise() | Convert() | Transpose() | Broadcast():
            return True
        case Reshaping():
            runs = [([x[axis] for axis in old], [shape[axis] for axis in new]) for old, new in matching_axes(x, shape)]
            return all(old == new or not any(size in marks for size in old + new) for old, new in runs)
        case Slicing():
            parts = zip(op.selection(*facts).slices, x, strict=True)
            is_whole = all(part.indices(size) == (0, size, 1) for part, size in parts if size in marks)
            return is_whole and _marked(x, marks) == _marked(shape, marks)
        case Splitting():
            return are_fixed([op.parts(*facts)[0]]) and _marked(x, marks) == _marked(shape, marks)
        case Reduction() | MVN() | NormalizeL2():
            return are_fixed(op.axes(*facts))
        case Gather():
            return are_fixed(op.axes(*facts)[:1])
        case MatMul():
            return op.matrix_shapes(x, shapes[1])[0][-1] not in marks
        case ScaledDotProductAttention():  # its kernel is told how many keys there are
            return x[-1] not in marks and shape[-1] not in marks
    return False


def _marked(shape: Iterable[int], marks: Container[int]) -> list[int]:
    return [size for size in shape if size in marks]
