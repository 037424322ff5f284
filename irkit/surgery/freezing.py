"""Replaces inputs by constants."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from irkit.errors import InputError, UnsupportedError, unknown_name
from irkit.ir.element_types import element_type
from irkit.ir.graph import consumers, redirect, require_sound_structure
from irkit.ir.model import Model, Ref, Tensor
from irkit.ir.names import inputs_by_name
from irkit.legacy.builder import LegacyBuilder
from irkit.legacy.preprocess import preprocessed_input
from irkit.ops.builder import Builder
from irkit.ops.shape_checks import require_room
from irkit.runtime.inputs import cast_input


def with_values(model: Model, values: Mapping[str, ArrayLike]) -> Model:
    """A copy in which each named input is a Const. No other layer changes."""
    require_sound_structure(model)
    if not isinstance(values, Mapping):
        raise InputError(f"Give the values in a mapping by input name, not {values!r}.")
    made, inputs = model.copy(), inputs_by_name(model)
    for name, value in values.items():
        if name not in inputs:
            raise unknown_name("input", name, [tensor.name for tensor in model.inputs])
        tensor = inputs[name]
        if tensor.ref.layer not in made:
            raise InputError(f"The input {tensor.name!r} was given two values.")
        layer = made.layer(tensor.ref.layer)
        if tensor.name == preprocessed_input(model):
            raise UnsupportedError(f"The input {tensor.name!r} has a <pre-process>, which a constant cannot have.")
        constant = _constant(made, tensor, _as_input(tensor, value, layer.has_any_rank))
        made.layer(constant.layer).name, made.port(constant).names = layer.name, layer.outputs[0].names
        if model.is_legacy and not consumers(model)[tensor.ref]:  # the constant would be an output
            made.remove(made.layer(constant.layer))
        made.remove(layer)
        redirect(made, {tensor.ref: constant})
    return made


def _constant(model: Model, tensor: Tensor, values: np.ndarray) -> Ref:
    if model.is_legacy:
        legacy = LegacyBuilder(model)
        legacy.like = tensor.ref
        return legacy.const(values)
    builder, kind = Builder(model), element_type(model.precision_of(tensor.ref))
    made = builder.const(values, tensor.dtype)
    return made if model.type_of(made) == kind else builder.add("Convert", made, destination_type=kind.name)


def _as_input(tensor: Tensor, value: ArrayLike, any_rank: bool) -> np.ndarray:
    """One number fills a static input, and a flat list is read in row order."""
    array = cast_input(tensor, value, any_rank=True)
    if tensor.dtype.kind != "f" and not np.array_equal(array, value):
        raise InputError(f"Input {tensor.name!r} has the type {tensor.dtype}, which cannot hold {value!r}.")
    if not any_rank and -1 not in tensor.shape and array.ndim < 2:
        require_room(tensor.shape, array.dtype, f"Input {tensor.name!r}")
        if array.size in (1, np.prod(tensor.shape)):
            array = np.resize(array, tensor.shape)
    return cast_input(tensor, array, any_rank)
