"""Lets users define a layer type of their own."""

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from irkit.errors import InputError, ModelError
from irkit.ir.attributes import Attributes
from irkit.ir.element_types import element_type
from irkit.ir.model import REPLACED_KINDS, Shape
from irkit.ops.base import Fact, Op, computable
from irkit.ops.definitions import REPLACEABLE
from irkit.ops.shape_checks import require, static_shape
from irkit.ops.table import OPS, op

_GRAPH_TYPES = ("input", "parameter", "const", "constant", "result")


def register_layer(
    type: str,
    shape: Callable[..., Sequence[int] | Sequence[Sequence[int]]],
    run: Callable[..., Any],
    *,
    attributes: Mapping[str, Callable[[str], Any]] | None = None,
    blobs: Iterable[str] = (),
) -> None:
    """Defines a layer type that irkit does not know, for every IR version and for the rest of this process.

    `shape(*input_shapes, **attributes)` returns the shape of the output, or a list of shapes.
    `run(*inputs, **attributes, **blobs)` returns an array, or a tuple of arrays. It may be compiled with Numba.
    `attributes` maps the name of each wanted attribute to a reader of its text, such as `float`.
    `blobs` names the weights of a legacy layer, which arrive as flat arrays.
    What a layer lacks is left out, so that the functions' defaults apply. Floats are float32.
    """
    readers, blob_names = dict(attributes or {}), [blobs] if isinstance(blobs, str) else list(blobs)
    if not (isinstance(type, str) and type.strip() and all(map(callable, (shape, run, *readers.values())))):
        raise InputError("register_layer takes a type name, two functions, and a function for each attribute.")
    taken, kind = OPS.get(type), type.lower()
    if kind in map(str.lower, REPLACEABLE):
        REPLACED_KINDS.add(kind)
    elif kind in _GRAPH_TYPES or (taken and not taken.is_custom):
        raise InputError(f"irkit defines the layer type {type!r} itself. Give yours another type in the .xml.")

    @op(type)
    class Registered(CustomOp):
        shape_rule, function = staticmethod(shape), staticmethod(run)
        attribute_readers, wanted_blobs = readers, blob_names


class CustomOp(Op):
    is_custom = True
    shape_rule: Callable[..., Any]
    function: Callable[..., Any]
    attribute_readers: Mapping[str, Callable[[str], Any]]
    wanted_blobs: Sequence[str]

    def parse(self, attributes: Attributes) -> None:
        self.settings = {}
        for name, read in self.attribute_readers.items():
            if name in attributes:
                try:
                    self.settings[name] = attributes.flag(name) if read is bool else read(attributes[name])
                except ValueError as error:
                    raise ModelError(f"The attribute {name}={attributes[name][:80]!r} is not valid: {error}") from None

    def infer(self, *inputs: Fact) -> list[Fact]:
        found = list(self.shape_rule(*map(static_shape, inputs), **self.settings))
        shapes: list[Shape] = [tuple(map(operator.index, each)) for each in (found if _nested(found) else [found])]
        require(all(size >= 0 for shape in shapes for size in shape), f"Its shape rule gave {found}.")
        declared = [port.precision for port in self.layer.outputs] + [None] * len(shapes)
        default = inputs[0].dtype if inputs else np.float32
        return [
            Fact(shape, element_type(kind).dtype if kind else default)
            for shape, kind in zip(shapes, declared, strict=False)
        ]

    def run(self, *inputs: np.ndarray) -> Any:
        # Copies, so that the function can spoil nothing, and Numba compiles it for one kind of array.
        weights = {
            name: computable(blob.decoded(blob.precision or "FP32")).copy()
            for name, blob in self.layer.blobs.items()
            if name in self.wanted_blobs
        }
        return self.function(*(each.copy() for each in inputs), **self.settings, **weights)


def _nested(items: Sequence[object]) -> bool:
    return any(isinstance(item, (Sequence, np.ndarray)) for item in items)
