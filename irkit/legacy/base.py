"""What an entry of the legacy table is."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import ClassVar

import numpy as np

from irkit.errors import ModelError
from irkit.ir.attributes import Attributes
from irkit.ir.model import Layer, Model, Ref, Shape
from irkit.ops.base import Undetermined
from irkit.ops.shape_checks import require
from irkit.ops.traits import AFTER_THE_FIRST, MANY, MovesValues, Traits
from irkit.text import shape_text

WEIGHT_NAMES = ("weights", "biases")


class LegacyLayer(Traits):
    """One layer of an IR v2 to v7 file. `parse` reads the attributes.

    `infer` takes one shape per input and gives the output shapes that the attributes imply. It raises a ModelError
    for operands that the layer does not accept, and Undetermined if it needs a constant that it cannot read.
    `upgrade` takes an Emitter and one tensor per input, after the checks have passed, and rewrites the layer as
    IR v11 ops. The caller casts and reshapes what it returns to the output ports, and names it.
    """

    types: ClassVar[tuple[str, ...]]
    """The type and its aliases."""
    operands: ClassVar[tuple[int, int]] = (1, 1)
    """The fewest and the most inputs."""
    optional_outputs: ClassVar[int] = 0
    """How many of the last outputs a file may leave out."""
    takes_integers: ClassVar[bool] = False
    """Otherwise, `upgrade` gets every input as float32."""
    has_weights: ClassVar[bool] = False
    takes_weights_as_inputs: ClassVar[bool] = False
    """Whether its second and third input can stand in for those blobs."""
    needs_only_ports: ClassVar[bool] = False
    """Whether the old engine runs the layer even if `infer` finds its attributes senseless."""
    infer: Callable[..., Shape | list[Shape]]
    upgrade: Callable[..., Ref | list[Ref]]

    def __init__(self, model: Model, layer: Layer) -> None:
        self.model, self.layer = model, layer
        self.inputs = [port.shape for port in layer.inputs]
        self.outputs = [port.shape for port in layer.outputs]
        self.parse(layer.attributes)

    def parse(self, attributes: Attributes) -> None:
        """Stores the attributes as fields."""

    def check_sizes(self) -> None:
        """Raises a ModelError if the blobs or the output ports do not fit the input ports. No weights are read."""

    def weights_shape(self) -> Shape:
        """What the flat <weights> stand for."""
        return (-1,)

    @classmethod
    def sizes_from_weights(cls, attributes: Attributes, shape: Shape) -> dict[str, object]:
        """The attributes that weights of this shape imply."""
        return {}

    def obeys_port(self, inferred: Shape, declared: Shape) -> bool:
        """Whether the old engine computes an output as its port declares it, where the attributes say otherwise."""
        return [size for size in inferred if size != 1] == [size for size in declared if size != 1]

    def check_window(self) -> str | None:
        """Raises a WindowError if a window misses the input. Returns a remark on one that is merely odd."""
        return None

    def attribute_scale(self) -> tuple[float, ...] | None:
        """For a layer with sizes in its attributes: how many times larger than the ports' maps are those they suit."""
        return None

    def flops(self) -> int:
        """A multiply-add counts 2. The default is one operation for each output value."""
        return sum(map(math.prod, self.outputs))

    def constant(self, position: int) -> np.ndarray:
        """The value of an input that is a Const."""
        source = self.layer.inputs[position].source
        maker = None if source is None else self.model.layer(source.layer)
        if maker is None or not maker.is_constant or not all(blob.available for blob in maker.blobs.values()):
            raise Undetermined
        return self.model.constant(maker)

    def integers(self, position: int) -> Shape:
        """A constant input of sizes or axes. Files before v6 hold these as floats."""
        values = self.constant(position).ravel()
        require(np.isfinite(values).all(), f"Input {position} must hold whole numbers, but holds NaN or infinity.")
        return tuple(int(value) for value in values.tolist())

    def expect_values(self, name: str, *counts: int, position: int = MANY, optional: bool = False) -> None:
        """The blob `name`, or the input at `position` in its place, must hold one of `counts` values."""
        if position < len(self.inputs):
            if math.prod(self.inputs[position]) not in counts:
                shape = shape_text(self.inputs[position])
                raise BlobSizeError(f"Its {name} (input {position}) are {shape}, but it needs {counts[0]:,} values.")
        elif name in self.layer.blobs:
            kind, size = self.model.blob_type(self.layer, name), self.layer.blobs[name].size
            if size not in map(kind.bytes_for, counts):
                raise BlobSizeError(
                    f"Its <{name}> blob has {size:,} bytes, but the layer needs {counts[0]:,} {kind.precision} values, "
                    f"which take {kind.bytes_for(counts[0]):,}."
                )
        elif not optional:
            raise BlobSizeError(f"It has no <{name}> blob, but needs {counts[0]:,} values.")

    def values(self, name: str) -> np.ndarray:
        """A blob as a flat array of its stored type."""
        return self.layer.blobs[name].decoded(self.model.blob_type(self.layer, name))

    def stored_count(self, name: str) -> int:
        """The number of values in a blob."""
        return self.layer.blobs[name].size * 8 // self.model.blob_type(self.layer, name).bits


class KeepsShape(LegacyLayer):
    """A layer whose output has the shape of its first input."""

    def infer(self, data: Shape, *others: Shape) -> Shape:
        return data


class MovesData(MovesValues, LegacyLayer):
    """A layer that does no arithmetic, and so works on any element type."""

    index_operands = AFTER_THE_FIRST
    takes_integers = True

    def flops(self) -> int:
        return 0


class BlobSizeError(ModelError):
    """The weights do not fit their layer."""


class WindowError(ModelError):
    """The output port asks for a window that lies wholly outside the input."""


def operands_text(operands: tuple[int, int]) -> str:
    fewest, most = operands
    if most == MANY:
        return f"{fewest} or more"
    return str(fewest) if fewest == most else f"{fewest} to {most}"


def require_rank(shape: Shape, *ranks: int, what: str = "Its input") -> None:
    if len(shape) not in ranks:
        raise ModelError(f"{what} must have rank {' or '.join(map(str, ranks))}, but is {shape_text(shape)}.")


def positive(attributes: Attributes, name: str, default: int | None = None) -> int:
    value = attributes.integer(name) if default is None else attributes.integer(name, default)
    require(value > 0, f"The attribute {name}={value} must be positive.")
    return value


def channels(shape: Shape) -> int:
    """The size of axis 1, or of the only axis."""
    return shape[1] if len(shape) > 1 else math.prod(shape)


def differ_only_in_map(first: Shape, second: Shape) -> bool:
    """Whether two shapes have the same rank, batch and channels."""
    return len(first) == len(second) and first[:2] == second[:2]
