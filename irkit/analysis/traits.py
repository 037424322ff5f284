"""Finds the traits of any layer, in any IR version."""

from irkit.ir.graph import all_layers
from irkit.ir.model import Layer, Model
from irkit.legacy.table import find_legacy
from irkit.ops.table import find_op
from irkit.ops.traits import Traits
from irkit.ops.undefined import UNDEFINED


def traits_of(model: Model, layer: Layer) -> type[Traits]:
    """A table look-up that never fails. A type that only the other kind of IR defines has the traits it has there."""
    if layer.is_terminal:
        return Traits
    first, second = (find_legacy, find_op) if model.is_legacy else (find_op, find_legacy)
    return first(layer) or second(layer) or UNDEFINED.get(layer.kind, Traits)


def is_pure(model: Model, layer: Layer) -> bool:
    """The trait of that name, which a layer also loses to one in its body."""
    inner = (each for body in layer.bodies.values() for each in all_layers(body))
    return traits_of(model, layer).is_pure and all(traits_of(*each).is_pure for each in inner)
