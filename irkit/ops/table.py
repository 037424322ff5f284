"""Finds the op that a layer names."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from typing import TypeVar

from irkit.errors import UnsupportedError
from irkit.ir.model import Layer, blame
from irkit.ops.base import Engine, Op

OpClass = TypeVar("OpClass", bound=type[Op])
_OPS: dict[str, type[Op]] = {}


def op(name: str, *versions: int) -> Callable[[OpClass], OpClass]:
    """Enters a class in the table. `versions` are the opsets that introduced a version of the op."""

    def enter(entry: OpClass) -> OpClass:
        entry.type, entry.versions = name, versions or (1,)
        _OPS[name.lower()] = entry
        return entry

    return enter


@cache
def op_table() -> dict[str, type[Op]]:
    """Every op, by its type in lower case."""
    package = import_module("irkit.ops.definitions")
    for module in iter_modules(package.__path__):
        import_module(f"{package.__name__}.{module.name}")
    return _OPS


def find_op(layer: Layer) -> type[Op] | None:
    return op_table().get(layer.kind)


def op_version(entry: type[Op], layer: Layer) -> int:
    """The version of the op that the layer's opset holds."""
    return max((each for each in entry.versions if each <= (layer.opset or 1)), default=entry.versions[0])


def make_op(layer: Layer, engine: Engine | None = None) -> Op:
    """The layer's op, with its attributes parsed. By default it computes with NumPy alone."""
    from irkit.ops.reference import REFERENCE_ENGINE  # the reference engine runs ops from this table

    with blame(layer):
        entry = find_op(layer)
        if entry is None:
            raise UnsupportedError("irkit has no definition of this type. Add one with irkit.register_layer.")
        return entry(layer, op_version(entry, layer), engine or REFERENCE_ENGINE)
