"""Gives variables the shapes that suit a model's new inputs."""

from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar

import numpy as np

from irkit.errors import InputError, UnsupportedError
from irkit.ir.attributes import Attributes
from irkit.ir.bounds import Dimension, bounds_text
from irkit.ir.element_types import element_type
from irkit.ir.graph import ancestors
from irkit.ir.model import Layer, Model, Ref, Shape, blame
from irkit.ir.state import Variable, variables
from irkit.ops.builder import Builder
from irkit.ops.state import constant_value

Shapes = Mapping[Ref, Shape]
Extra = TypeVar("Extra")


def with_resized_variables(
    model: Model, wanted: Shapes, reshaped: Callable[[Model, Shapes], tuple[Model, Extra]]
) -> tuple[Model, Extra]:
    """What `reshaped` gives, which knows nothing of state: it sees each variable as one more input."""
    if not (state := variables(model)):
        return reshaped(model, wanted)
    opened, failures = _readers_as_inputs(model), []
    for shapes in _first_guesses(model, state, wanted):
        try:
            for _ in range(len(state) + 2):  # a variable may follow another
                made, extra = reshaped(opened, {**wanted, **shapes})
                if (found := _shapes_stored(model, made, state)) == shapes:
                    return _with_readers(model, made, state), extra
                shapes, unsettled = found, next(each for each in state if found[each.value] != shapes[each.value])
            raise InputError(f"With this shape, the variable {unsettled.id!r} would change its own at every call.")
        except InputError as error:
            failures.append(error)
    raise failures[0]


def _readers_as_inputs(model: Model) -> Model:
    made = model.copy()
    for layer in (each for each in made.layers if each.reads_state):
        layer.type, layer.inputs, layer.attributes = "Input" if made.is_legacy else "Parameter", [], Attributes()
    return made


def _first_guesses(model: Model, state: list[Variable], wanted: Shapes) -> Iterator[Shapes]:
    """The shapes as they are; then, for each input that changes, the shapes that grow with it."""
    present = {Ref(layer.id): layer.outputs[0].shape for each in state for layer in each.readers}
    yield present
    for ref, new in wanted.items():
        if (old := model.port(ref).shape) != new and len(old) == len(new):
            yield {value: _grown(shape, old, new) for value, shape in present.items()}


def _grown(shape: Shape, old: Shape, new: Shape) -> Shape:
    if len(shape) != len(old):  # only the batch can be told
        return (new[0], *shape[1:]) if shape[:1] == old[:1] else shape
    return tuple(
        size if before == after or min(size, before) < 1 else max(size * after // before, -1)
        for size, before, after in zip(shape, old, new, strict=True)
    )


def _shapes_stored(model: Model, made: Model, state: list[Variable]) -> Shapes:
    """A variable's fixed sizes follow those of its values that have changed. Its open sizes stay open."""
    found = {}
    for variable in state:
        shape = made.port(variable.value).shape
        for source in (ref for layer in variable.layers for ref in layer.connected):
            if (now := made.port(source).shape) != model.port(source).shape and len(now) == len(shape):
                declared = model.port(variable.value).shape
                shape = tuple(-1 if old < 0 else size for old, size in zip(declared, now, strict=True))
        found.update({Ref(layer.id): shape for layer in variable.readers})
    return found


def _with_readers(model: Model, made: Model, state: list[Variable]) -> Model:
    resized = []
    for old in (layer for each in state for layer in each.readers):
        reader = old.copy()
        reader.outputs = made.layer(old.id).outputs
        made.add(reader)
        for port in reader.inputs:
            port.shape = made.port(port.source).shape if port.source else port.shape
        if reader.outputs[0].shape != old.outputs[0].shape and not made.is_legacy:
            resized.append(reader)
    for reader in resized:
        with blame(reader):
            _resize(made, reader)
    return made


def _resize(model: Model, reader: Layer) -> None:
    shape = reader.outputs[0].shape
    if -1 in shape and (reader.opset or 0) < 6:
        raise UnsupportedError("Before opset 6 a variable has a fixed shape. Run `irkit convert --stateless` first.")
    if "variable_shape" in reader.attributes or -1 in shape:
        reader.attributes["variable_shape"] = bounds_text(map(Dimension.of, shape)).strip("[]")
        reader.attributes["variable_type"] = element_type(model.precision_of(Ref(reader.id))).name
    for port, source in zip(reader.inputs, reader.sources, strict=True):
        start = tuple(old if new < 0 else new for old, new in zip(port.shape, shape, strict=True))
        if start != port.shape:
            builder = Builder(model)
            builder.start(reader)
            port.source, port.shape = builder.const(_spread(model, source, start), builder.dtype(source)), start
            _remove_unread(model, source)


def _spread(model: Model, initial: Ref, shape: Shape) -> np.ndarray:
    """A constant initial value at another size, if it does not vary along the axes that change."""
    value = constant_value(model, initial)
    if value is not None and value.size:
        kept = value[tuple(slice(old if old == new else 1) for old, new in zip(value.shape, shape, strict=True))]
        if (value == kept).all():
            return np.broadcast_to(kept, shape)
    raise UnsupportedError(
        "irkit cannot tell its initial value at the new size. Run `irkit convert --stateless` first, "
        "and give the new input a shape too."
    )


def _remove_unread(model: Model, initial: Ref) -> None:
    replaced = ancestors(model, [initial])
    others = [Ref(layer.id) for layer in model.layers if layer.id not in replaced or layer.is_input]
    for layer_id in replaced - ancestors(model, others):
        model.remove(model.layer(layer_id))
