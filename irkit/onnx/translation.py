"""The table of ONNX forms, and the walk that applies them to a graph of IR v10 or v11 layers."""

from collections.abc import Callable, Sequence
from typing import Any

from irkit.errors import UnsupportedError
from irkit.ir.graph import ancestors, running_order
from irkit.ir.model import Layer, Model, Ref, blame
from irkit.onnx.compression import CompressedWeights
from irkit.onnx.graph import OnnxGraph, Operand, Value
from irkit.ops.base import Fact, Undetermined, guarded
from irkit.ops.inference import infer_graph
from irkit.ops.table import make_op
from irkit.registry import Registry

FORMS: Registry[Callable[..., Value | Sequence[Value]]] = Registry("irkit.onnx.forms")
"""Each takes an op and its operands. What it returns is cast to the types of the layer's outputs."""
form = FORMS.register
_REMEDY = "Cut the model above it with `irkit cut`, and export that."


def refuse(what: str) -> UnsupportedError:
    return UnsupportedError(f"irkit has no exact ONNX form for {what}. {_REMEDY}")


def translate(graph: OnnxGraph, model: Model, inputs: Sequence[Value]) -> list[Operand]:
    """Adds a model, or the body of a layer, to the graph. Whatever is constant and not compressed is folded."""
    given = dict(zip((tensor.ref for tensor in model.inputs), inputs, strict=True))
    facts = infer_graph(model, {ref: value for ref, value in given.items() if isinstance(value, Operand)})
    operands = {ref: Operand(graph, facts[ref], value.cast(facts[ref].dtype)) for ref, value in given.items()}
    outputs = [tensor.ref for tensor in model.outputs]
    compressed = CompressedWeights(model, facts)
    constants = {ref for ref, fact in facts.items() if fact.has_value} - compressed.unfolded
    needed = ancestors(model, outputs, stop_at={*constants, *compressed.chains})
    read = {*outputs, *(ref for each in needed for ref in model.layer(each).sources)}
    outer_scope = graph.scope
    for layer in running_order(model):
        graph.scope = f"{layer.name}/step"
        wanted = [ref for ref in layer.refs if ref in read and ref not in operands]
        if wanted and wanted[0] in compressed.chains:
            results = [compressed.widened(graph, wanted[0])]
        else:
            results = _applied(layer, operands, wanted) if set(wanted) - constants else []
        for ref in wanted:
            source = None if ref in constants else results[ref.port].cast(facts[ref].dtype)
            operands[ref] = _named(Operand(graph, facts[ref], source), model.tensor_name(ref), layer)
    graph.scope = outer_scope
    return [operands[ref] for ref in outputs]


def _named(operand: Operand, name: str, layer: Layer) -> Operand:
    if operand.constant:
        with blame(layer):
            operand.constant()  # now, so that a fault in the weights names its layer
    (operand.source or operand).hint = name
    return operand


def _applied(layer: Layer, operands: dict[Ref, Operand], wanted: Sequence[Ref]) -> list[Value]:
    op = make_op(layer)
    with guarded(layer):
        function = None if op.is_custom else FORMS.get(op.type)
        if function is None:
            raise refuse("this type of layer")
        try:
            found = function(op, *(operands[ref] for ref in layer.sources))
        except Undetermined:
            raise UnsupportedError(
                "Its ONNX form needs a size or an operand that is known only at run time. "
                "Give the model fixed input shapes with `irkit reshape`, or cut it above this layer."
            ) from None
        results = [found] if isinstance(found, Value) else list(found)
        if wanted[-1].port >= len(results):
            raise refuse(f"its output {wanted[-1].port}")
        return results


def placeholder(graph: OnnxGraph, shape: Sequence[int], dtype: Any) -> Operand:
    """An input of the model or of a subgraph."""
    return Operand(graph, Fact(shape, dtype))
