"""Takes the state out of a model of IR v10 or v11, which leaves the function that one call computes."""

from collections.abc import Container

import numpy as np

from irkit.errors import UnsupportedError
from irkit.ir.element_types import element_type
from irkit.ir.graph import ancestors, graphs
from irkit.ir.model import Layer, Model, Ref, blame
from irkit.ir.state import Variable, variables
from irkit.ops.builder import Builder
from irkit.ops.inference import infer_model


def remove_state(model: Model, fed: Container[str] = ()) -> None:
    """In place. The variables in `fed` become inputs, and the others take their initial values.

    Every tensor keeps its `Ref`.
    """
    refuse_state_in_bodies(model)
    out = Builder(model)
    for variable in variables(model):
        first = variable.readers[0]
        out.start(first)
        if variable.id in fed:
            _replace(out, first, out.parameter(first.name, first.outputs[0].shape, out.dtype(variable.value)))
        else:
            _pass_on(out, first, _initial_value(out, variable))
        for reader in variable.readers[1:]:
            _pass_on(out, reader, variable.value)
    for writer in [layer for layer in model.layers if layer.writes_state]:
        if writer.outputs and writer.inputs:
            _pass_on(out, writer, writer.sources[0])
        else:
            model.remove(writer)


def constant_value(model: Model, initial: Ref) -> np.ndarray | None:
    """What an initialiser makes, if that depends on no input."""
    fact = infer_model(model.copy(map(model.layer, ancestors(model, [initial]))))[initial]
    return fact.value if fact.has_value else None


def _initial_value(out: Builder, variable: Variable) -> Ref:
    """The reader's operand. Without one a variable starts as zeros, as small as its bounds allow."""
    reader = variable.readers[0]
    if reader.inputs:
        return reader.sources[0]
    with blame(reader):
        return out.zeros(tuple(each.least for each in variable.bounds), out.dtype(variable.value))


def _pass_on(out: Builder, layer: Layer, source: Ref) -> None:
    fact = out.fact(Ref(layer.id))
    kind = out.model.precision_of(Ref(layer.id))
    _replace(out, layer, out.add("Convert", source, output=fact, destination_type=element_type(kind).name))


def _replace(out: Builder, old: Layer, made: Ref) -> None:
    """Moves a new layer into the place of an old one, under its name and with the names of its tensor."""
    new = out.model.layer(made.layer)
    out.model.remove(new)
    new.id, new.name, new.origin, new.outputs[0].names = old.id, old.name, old.origin, old.outputs[0].names
    out.model.add(new)


def refuse_state_in_bodies(model: Model) -> None:
    for body in list(graphs(model))[1:]:
        for layer in body.layers:
            if layer.reads_state or layer.writes_state:
                with blame(layer):
                    raise UnsupportedError(
                        "irkit keeps no state inside the body of a loop or an If. Move the variable to the outer graph."
                    )
