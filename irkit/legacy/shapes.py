"""Shapes of legacy layers from their attributes, and how these compare with the ports."""

from collections.abc import Sequence
from typing import NamedTuple

from irkit.errors import ModelError
from irkit.ir.model import Layer, Model, Port, Ref, Shape
from irkit.legacy.base import LegacyLayer
from irkit.legacy.table import find_legacy, make_legacy
from irkit.ops.base import Undetermined, guarded
from irkit.ops.shape_checks import require
from irkit.text import shape_text


class Disagreement(NamedTuple):
    """An output that the old engine computes as its port declares, although the attributes give another shape."""

    inferred: Shape
    declared: Shape


def infer_layer(model: Model, layer: Layer, input_shapes: Sequence[Shape]) -> list[Shape]:
    """The output shapes that the attributes imply.

    Raises Undetermined for an unknown type, and where a constant is needed that the model does not have at hand.
    """
    if find_legacy(layer) is None:
        raise Undetermined
    with guarded(layer):
        return _infer(make_legacy(model, layer), input_shapes)


def compare_with_ports(legacy: LegacyLayer) -> list[Disagreement]:
    """The disagreements that a run settles in favour of the ports. Any other is a ModelError."""
    try:
        shapes = _infer(legacy, legacy.inputs)
    except Undetermined:
        return []
    except ModelError:
        if legacy.needs_only_ports and len(legacy.outputs) == 1:
            return []
        raise
    found = [Disagreement(*pair) for pair in zip(shapes, legacy.outputs, strict=True) if pair[0] != pair[1]]
    for inferred, declared in found:
        if not legacy.obeys_port(inferred, declared):
            raise ModelError(disagreement_text(legacy.layer, inferred, declared))
    # Legacy files write a scalar as [1] or as no dimension at all.
    return [each for each in found if {*each} != {(), (1,)}]


def disagreement_text(layer: Layer, inferred: Shape, declared: Shape) -> str:
    inputs = ", ".join(shape_text(port.shape) for port in layer.inputs[:4])
    return (
        f"Its output is declared {shape_text(declared)}, but its attributes give {shape_text(inferred)} from {inputs}."
    )


def edge_text(model: Model, port: Port, source: Ref) -> str:
    """For an edge whose two ends disagree."""
    given = f"{model.tensor_name(source)!r} gives {shape_text(model.port(source).shape)}"
    return f"Its input port {port.id} is declared {shape_text(port.shape)}, but {given}."


def _infer(legacy: LegacyLayer, input_shapes: Sequence[Shape]) -> list[Shape]:
    found = legacy.infer(*map(tuple, input_shapes))
    shapes, count = found if isinstance(found, list) else [found], len(legacy.outputs)
    require(
        len(shapes) - legacy.optional_outputs <= count <= len(shapes),
        f"It has {count} output ports, but makes {len(shapes)}.",
    )
    return shapes[:count]
