"""Which layers depend on a model's inputs."""

from collections.abc import Callable, Iterable

from irkit.ir.graph import sortable_layers
from irkit.ir.model import Layer, Model


def descendants(
    model: Model, starts: Iterable[int], stop_at: Callable[[Layer], bool] = lambda layer: False
) -> set[int]:
    """The ids of `starts` and of the layers after them, short of those that `stop_at` accepts."""
    found = set(starts)
    for layer in sortable_layers(model):
        if any(port.source and port.source.layer in found for port in layer.inputs) and not stop_at(layer):
            found.add(layer.id)
    return found


def fed_by_inputs(model: Model, stop_at: Callable[[Layer], bool] = lambda layer: False) -> set[int]:
    return descendants(model, (tensor.ref.layer for tensor in model.inputs), stop_at)


def reads_shape(layer: Layer) -> bool:
    return layer.kind in ("shapeof", "shape")
