"""Keeps compressed weights as the file stores them, and widens them in the graph."""

import math
from collections.abc import Mapping

import numpy as np

from irkit.analysis.compression import Dequantisation, dequantisations
from irkit.ir.element_types import F16, ElementType, code_values, element_type
from irkit.ir.graph import running_order
from irkit.ir.model import Layer, Model, Ref
from irkit.onnx.graph import OnnxGraph, Stored, Value
from irkit.ops.base import Fact
from irkit.ops.definitions.elementwise import Add, Multiply, Subtract
from irkit.ops.table import find_op
from irkit.runtime.compressed import can_stay, compress, side_operands

_FEW_VALUES = 32
"""So few floats are rather a setting than weights, and runtimes want to see those as constants."""


class CompressedWeights:
    """The constant tensors of a model that the export computes, as folding would make them larger."""

    def __init__(self, model: Model, facts: Mapping[Ref, Fact]) -> None:
        self._model, self._facts = model, facts
        self.chains = {
            ref: chain for ref, chain in dequantisations(model).items() if facts[ref].has_value and _stays(chain)
        }
        self.unfolded = set(self.chains)
        """Those, and what is then made of them by moving or scaling their values."""
        for layer in running_order(model):
            if self._carries_on(layer):
                self.unfolded.add(Ref(layer.id))

    def _carries_on(self, layer: Layer) -> bool:
        op = find_op(layer)
        if op is None or not (op.keeps_values or op in (Add, Subtract, Multiply)) or not layer.outputs:
            return False
        made = self._facts[Ref(layer.id)]
        sizes = [math.prod(self._facts[ref].shape) for ref in op.data_operands(layer) if ref in self.unfolded]
        return made.has_value and made.dtype.kind == "f" and math.prod(made.shape) in sizes

    def widened(self, graph: OnnxGraph, ref: Ref) -> Value:
        """The tensor at the end of one of the `chains`."""
        chain = self.chains[ref]
        weights = compress(self._model, chain, {each: self._facts[each].value for each in side_operands(chain)})
        if weights is None:
            return graph.value(self._facts[ref].value)
        if not weights.is_quantised:
            found = _floats(graph, weights.codes(), weights.stored)
            return found if weights.shape == weights.stored_shape else found.reshape(weights.shape)
        # ONNX Runtime fuses DequantizeLinear with a MatMul right after it, and then rounds the data to 8 bits too.
        # A Reshape costs nothing, and keeps the two apart.
        found = _dequantised(graph, weights.codes(), weights.stored.bits, weights.zero_point, weights.scale)
        return found.reshape(weights.shape)


def _stays(chain: Dequantisation) -> bool:
    count = math.prod(chain.constant.outputs[0].shape)
    if chain.quantizer:
        return count > 1 and can_stay(chain, rounded=())
    if chain.stored.dtype.kind in "iu":
        return count > 1 and chain.stored.bits <= 8
    return count > _FEW_VALUES and chain.stored.dtype.kind == "f" and chain.stored.bits <= 16


def _floats(graph: OnnxGraph, values: np.ndarray, kind: ElementType) -> Value:
    if kind.bits == 16:
        items = values if kind is F16 else (values.view(np.uint32) >> 16).astype(np.uint16)
        return graph.node("Cast", [Stored(graph, items, kind)], [np.float32], to=np.dtype(np.float32))[0]
    # Runtimes have no NF4 and few small floats, so each code looks up its value.
    table = code_values(kind)
    order = np.argsort(table).astype(np.uint8)
    codes = order[np.searchsorted(table[order], values)]
    places = _dequantised(graph, codes, kind.bits, np.zeros(()), np.ones(())).cast(np.int32)
    return graph.value(table).then("Gather", places, axis=0)


def _dequantised(graph: OnnxGraph, codes: np.ndarray, bits: int, zero_point: np.ndarray, scale: np.ndarray) -> Value:
    """`(codes - zero_point) * scale`. What DequantizeLinear cannot take of these follows it as arithmetic."""
    bits, sign = 4 if bits <= 4 else 8, codes.dtype.kind
    kind, lowest = element_type(f"{sign}{bits}"), -(2 ** (bits - 1)) if sign == "i" else 0
    sizes = np.broadcast_shapes(zero_point.shape, scale.shape, (1,) * codes.ndim)
    varying = [axis for axis, size in enumerate(sizes) if size > 1]
    constant = [axis for axis, size in enumerate(sizes) if size != codes.shape[axis]]
    is_code = np.isin(zero_point, lowest + np.arange(2**bits)).all()
    if not is_code or (len(varying) > 1 and len(constant) > 1):
        plain = _dequantised(graph, codes, bits, np.zeros(()), np.ones(()))
        return (plain - _narrowest(graph, zero_point) if zero_point.any() else plain) * _narrowest(graph, scale)
    if len(varying) > 1:
        axis = constant[0] if constant else 0
        shape, layout = sizes, {"axis": axis, "block_size": codes.shape[axis] // sizes[axis]}
    else:
        shape, layout = tuple(sizes[axis] for axis in varying), {"axis": varying[0]} if varying else {}
    zero_point, scale = (np.broadcast_to(each, sizes).reshape(shape) for each in (zero_point, scale))
    zeros = [Stored(graph, zero_point.astype(codes.dtype), kind)] if zero_point.any() else []
    operands = [Stored(graph, codes, kind), _narrowest(graph, scale), *zeros]
    return graph.node("DequantizeLinear", operands, [np.float32], **layout)[0]


def _narrowest(graph: OnnxGraph, factors: np.ndarray) -> Value:
    """In FP16 where that loses nothing. They are widened first, so that the product is not rounded."""
    with np.errstate(over="ignore"):
        half = factors.astype(np.float16)
    return _floats(graph, half, F16) if half.size > _FEW_VALUES and (half == factors).all() else graph.value(factors)
