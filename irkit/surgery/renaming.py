"""Gives a model's outputs other names."""

from collections.abc import Mapping

from irkit.errors import InputError, unknown_name
from irkit.ir.model import Model
from irkit.ir.names import Names
from irkit.loading import ModelSource, as_model
from irkit.surgery.boundaries import set_outputs


def rename_outputs(model: ModelSource, names: Mapping[str, str]) -> Model:
    """`names` maps present names to new ones. The outputs keep their order."""
    model = as_model(model)
    renamed, made = new_names(model, names), model.copy()
    outputs = {renamed.get(tensor.name, tensor.name): tensor.ref for tensor in model.outputs}
    for tensor in model.outputs:
        if tensor.name in renamed and not model.is_legacy:
            port, layer = made.port(tensor.ref), made.layer(tensor.ref.layer)
            port.names = tuple(name for name, ref in outputs.items() if ref == tensor.ref)
            if len(layer.outputs) == 1:  # releases before 2022.1, and the old API after it, go by the layer's name
                layer.name = port.names[0]
    set_outputs(made, outputs, keep_inputs=True)
    return made


def new_names(model: Model, names: Mapping[str, str]) -> dict[str, str]:
    """`names`, checked, and keyed by the main name of each output."""
    if not isinstance(names, Mapping) or not all(isinstance(name, str) and name for name in names.values()):
        raise InputError(f"Expected a mapping from each present name to a new one, not {names!r}.")
    index, outputs = Names(model), {tensor.name: tensor.ref for tensor in model.outputs}
    renamed: dict[str, str] = {}
    for old, new in names.items():
        ref = index.find(old) if isinstance(old, str) else None
        if ref is None or ref not in outputs.values():
            raise unknown_name("output", old, outputs)
        if model.layer(ref.layer).is_input:
            raise InputError(f"The output {old!r} is an input as well, and keeps that name.")
        renamed[old if old in outputs else next(name for name in outputs if outputs[name] == ref)] = new
    freed, final = {None, *(outputs[old] for old in renamed)}, [renamed.get(name, name) for name in outputs]
    for old, new in renamed.items():
        if index.find(new) not in freed or final.count(new) > 1:
            raise InputError(f"{old!r} cannot be named {new!r}: another layer or tensor has that name.")
    return renamed
