"""Arithmetic, parameters and bytes, from the ports alone, for any IR version.

An open size counts as 1, which makes the result a lower bound. It serves to rank layers, not as a figure to show.
"""

import math

from irkit.analysis.facts import stored_precision
from irkit.analysis.open_sizes import open_inputs
from irkit.errors import IrkitError
from irkit.ir.element_types import find_element_type
from irkit.ir.graph import all_layers
from irkit.ir.model import Layer, Model, Port, Ref, Shape
from irkit.legacy.table import make_legacy
from irkit.ops.base import guarded
from irkit.ops.table import make_op
from irkit.text import percent, quantity


def layer_flops(model: Model, layer: Layer) -> int:
    """A multiply-add counts 2. An unknown or malformed layer counts one operation for each output value."""
    if layer.is_terminal:
        return 0
    try:
        with guarded(layer):
            if model.is_legacy:
                return make_legacy(model, layer).flops()
            return make_op(layer).flops(_shapes(layer.inputs), _shapes(layer.outputs))
    except IrkitError:  # lint names the fault
        return sum(map(math.prod, _shapes(layer.outputs)))


def has_open_size(layer: Layer) -> bool:
    return any(-1 in port.shape for port in (*layer.inputs, *layer.outputs))


def flops_text(model: Model) -> str:
    """The FLOPs of one run, as far as the file tells them."""
    if open_inputs(model):
        return "depend on the input's size"
    total = quantity(sum(layer_flops(model, layer) for layer in model.layers))
    return f"at least {total}" if any(map(has_open_size, model.layers)) else total


def share_of_flops(share: float, model: Model) -> str:
    """`99.7% of the FLOPs`, unless the figure would need the sizes of an open input."""
    return "some of the FLOPs" if 0 < share < 1 and open_inputs(model) else f"{percent(share)} of the FLOPs"


def parameter_count(model: Model) -> int:
    """The stored weights. Integer constants of rank 0 or 1 are shapes and axes, and do not count."""
    return sum(_layer_parameters(graph, layer) for graph, layer in all_layers(model))


def tensor_bytes(model: Model, ref: Ref) -> int:
    """The size of a tensor in the precision that the file gives it."""
    kind = model.type_of(ref)
    count = math.prod(_shapes([model.port(ref)])[0])
    return kind.bytes_for(count) if kind else 4 * count


def _shapes(ports: list[Port]) -> list[Shape]:
    return [tuple(map(abs, port.shape)) for port in ports]


def _layer_parameters(model: Model, layer: Layer) -> int:
    if not layer.is_constant:
        return sum(_blob_values(model, layer, name) for name in layer.blobs)
    if not layer.outputs:
        return 0
    kind, shape = model.type_of(Ref(layer.id)), _shapes(layer.outputs)[0]
    return 0 if kind and kind.dtype.kind != "f" and len(shape) < 2 else math.prod(shape)


def _blob_values(model: Model, layer: Layer, name: str) -> int:
    kind = find_element_type(stored_precision(model, layer, name))
    return layer.blobs[name].size * 8 // (kind.bits if kind else 32)
