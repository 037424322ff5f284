"""Gives a model's outputs other names."""

from collections.abc import Mapping

from irkit.errors import InputError, unknown_name
from irkit.ir.model import Model, Ref
from irkit.ir.names import Names
from irkit.loading import ModelSource, as_model
from irkit.surgery.boundaries import set_outputs


def rename_outputs(model: ModelSource, names: Mapping[str, str]) -> Model:
    """`names` maps present names to new ones. The outputs keep their order."""
    model = as_model(model)
    renamed = renamed_tensors(model, names)
    outputs = {renamed.get(tensor.ref, tensor.name): tensor.ref for tensor in model.outputs}
    made = model.copy()
    if not model.is_legacy:
        for ref, name in renamed.items():
            _rename_modern(made, ref, name)
    set_outputs(made, outputs, keep_inputs=True)
    return made


def renamed_tensors(model: Model, names: Mapping[str, str]) -> dict[Ref, str]:
    if not isinstance(names, Mapping) or not all(isinstance(name, str) and name for name in names.values()):
        raise InputError(f"Expected a mapping from each present name to a new one, not {names!r}.")
    index, outputs = Names(model), {tensor.ref: tensor.name for tensor in model.outputs}
    renamed: dict[Ref, str] = {}
    for old, new in names.items():
        ref = index.find(old) if isinstance(old, str) else None
        if ref is None or ref not in outputs:
            raise unknown_name("output", old, outputs.values())
        if model.layer(ref.layer).is_input:
            raise InputError(f"The output {old!r} is an input as well, and keeps that name.")
        renamed[ref] = new
    for ref, new in renamed.items():
        holder = index.find(new)
        if (holder is not None and holder not in renamed) or list(renamed.values()).count(new) > 1:
            raise InputError(f"{outputs[ref]!r} cannot be named {new!r}: another layer or tensor has that name.")
    return renamed


def _rename_modern(model: Model, ref: Ref, name: str) -> None:
    """Releases before 2022.1, and the old API after it, know an output by its layer's name."""
    layer = model.layer(ref.layer)
    if len(layer.outputs) == 1:
        layer.name = name
    model.port(ref).names = (name,)
    for result in model.layers:
        if result.is_result and result.sources == [ref] and "output_names" in result.tag_attributes:
            result.tag_attributes["output_names"] = name.replace(",", "\\,")
