"""Finds weights that are stored in a narrow type, and the layers that widen them. Only the XML is read."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from irkit.ir.element_types import ElementType, find_element_type
from irkit.ir.graph import sortable_layers
from irkit.ir.model import Layer, Model, Ref
from irkit.ops.definitions.casting import Convert, FakeQuantize
from irkit.ops.definitions.elementwise import Multiply, Subtract
from irkit.ops.definitions.shapes import Reshape
from irkit.ops.table import find_op


@dataclass(frozen=True)
class Dequantisation:
    """The floats `(constant - zero_point) * scale`, or `quantizer(constant)`, perhaps in another shape.

    The zero point and the scale may each be absent. They follow from constants alone, and NumPy's broadcasting gives
    them the constant's shape: so one that has a size of 1 on the last of three axes works by groups.
    """

    layers: tuple[Layer, ...]
    """From the Const on. Each reads the one before it."""
    stored: ElementType
    zero_point: Ref | None = None
    scale: Ref | None = None
    quantizer: Layer | None = None
    """A FakeQuantize, which is how older tools store quantised weights."""
    is_reshaped: bool = False

    @property
    def constant(self) -> Layer:
        return self.layers[0]


def dequantisations(model: Model) -> dict[Ref, Dequantisation]:
    """Every float tensor that is one, also those on the way to another. A float Const is the shortest kind."""
    chains: dict[Ref, Dequantisation] = {}
    fixed: set[int] = set()
    for layer in () if model.is_legacy else sortable_layers(model):
        if layer.is_constant:
            fixed.add(layer.id)
            if len(layer.outputs) == 1 and (stored := model.type_of(Ref(layer.id))):
                chains[Ref(layer.id)] = Dequantisation((layer,), stored)
        elif 0 < len(layer.connected) == len(layer.inputs) and all(ref.layer in fixed for ref in layer.connected):
            if (op := find_op(layer)) and op.is_pure:
                fixed.add(layer.id)
            if longer := next(_continued(model, layer, chains), None):
                chains[Ref(layer.id)] = replace(longer, layers=(*longer.layers, layer))
    return {ref: chain for ref, chain in chains.items() if len(chain.layers) > 1 or chain.stored.dtype.kind == "f"}


def _continued(model: Model, layer: Layer, chains: dict[Ref, Dequantisation]) -> Iterator[Dequantisation]:
    """The chains that a layer of constant operands carries on."""
    op, sources = find_op(layer), layer.connected
    if len(layer.outputs) != 1 or layer.attributes.get("auto_broadcast", "numpy").lower() == "pdpd":
        return
    for first, *others in [sources, sources[::-1]] if op is Multiply else [sources]:
        chain = chains.get(first)
        if chain is None:
            continue
        if op is Convert and _makes_floats(layer):
            yield chain
        if len(chain.layers) == 1 and chain.stored.dtype.kind != "f":  # integers compute as integers
            continue
        if op is Reshape:
            yield replace(chain, is_reshaped=True)
        if chain.is_reshaped or chain.quantizer or chain.scale or layer.outputs[0].shape != model.port(first).shape:
            continue
        is_integer = chain.stored.dtype.kind in "iu" and len(others) == 1
        if op is Multiply and is_integer:
            yield replace(chain, scale=others[0])
        elif op is Subtract and is_integer and not chain.zero_point:
            yield replace(chain, zero_point=others[0])
        elif op is FakeQuantize and not chain.zero_point:
            yield replace(chain, quantizer=layer)


def _makes_floats(convert: Layer) -> bool:
    kind = find_element_type(convert.attributes.get("destination_type"))
    return kind is not None and kind.dtype.kind == "f" and kind.bits >= 16
