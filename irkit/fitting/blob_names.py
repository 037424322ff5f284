"""A .blob names its inputs and outputs after layers, so those layers take the names that the user knows."""

import re
from dataclasses import replace
from typing import TypeVar

import numpy as np

from irkit.fitting.parts import PlanContents, wanted_names
from irkit.ir.building import BaseBuilder
from irkit.ir.model import Model, Ref, Tensor
from irkit.media.layout import image_layout
from irkit.surgery.boundaries import own_copy

AnyPlan = TypeVar("AnyPlan", bound=PlanContents)
TENSOR_NAMES_FROM = "2022.1"
"""From this release, `-iop` takes the names of tensors. Before, it takes those of layers."""
_SMALLEST_IMAGE = 8


def spelled_for_tools(name: str, release: str) -> str:
    """The name without what `-iop` splits on or drops, and without the quote that PowerShell cannot pass on."""
    return re.sub(r'[,\s"]' if release >= TENSOR_NAMES_FROM else r'[,\s":]', "_", name)


def is_image(tensor: Tensor) -> bool:
    layout = image_layout(tensor.shape) if len(tensor.shape) == 4 and tensor.dtype.kind == "f" else None
    return layout is not None and min(tensor.shape[layout.height], tensor.shape[layout.width]) >= _SMALLEST_IMAGE


def with_blob_names(plan: AnyPlan) -> AnyPlan:
    """Renames layers of the parts in place. One that `-iop` may have to name gets a spelling that the tool takes."""
    models = [part.model for part in plan.parts if part.compiles_to_blob and not part.model.is_legacy]
    own = {edge.names[0] for edge in plan._inputs}
    taken = {name for part in plan.parts for name in wanted_names(part.model)} | own
    renamed: dict[str, str] = {}
    for model in models:
        for link, tensor in zip(wanted_names(model), model.inputs, strict=True):
            is_listed = len(model.inputs) > 1 and not (is_image(tensor) or tensor.dtype == np.uint8)
            name = spelled_for_tools(tensor.name, plan.release) if is_listed else tensor.name
            if link in own and link not in renamed and name not in taken:
                taken.add(renamed.setdefault(link, name))
    for part in plan.parts:
        for link, tensor in zip(wanted_names(part.model), part.model.inputs, strict=True):
            if link in renamed:
                _name_layer(part.model, tensor.ref, tensor.name, renamed[link])
    for model in models:
        _name_outputs(model, plan.release)
    inputs = (
        replace(edge, names=tuple(dict.fromkeys((renamed.get(edge.names[0], edge.names[0]), *edge.names))))
        for edge in plan._inputs
    )
    return replace(plan, _inputs=tuple(inputs))


def _name_outputs(model: Model, release: str) -> None:
    inputs = set(wanted_names(model))
    for (result, ref), tensor in zip(model.results, model.outputs, strict=True):
        name = spelled_for_tools(tensor.name, release) if tensor.dtype.kind in "iu" else tensor.name
        if name == model.engine_name(ref) or name in inputs:
            continue
        if len((maker := model.layer(ref.layer)).outputs) > 1 or maker.is_input:
            port, ref = model.port(ref), own_copy(model, ref, BaseBuilder(model).unused_name(name))
            result.inputs[0].source = ref
            if not maker.is_input:
                model.port(ref).names, port.names = port.names, ()
        _name_layer(model, ref, tensor.name, name)


def _name_layer(model: Model, ref: Ref, tensor_name: str, name: str) -> None:
    """The tensor keeps `tensor_name`, and another layer that has the new name steps aside."""
    maker, port = model.layer(ref.layer), model.port(ref)
    for layer in model.layers:
        if layer.name == name and layer is not maker:
            layer.name = BaseBuilder(model).unused_name(name)
    maker.name, port.names = name, tuple(dict.fromkeys((tensor_name, *port.names)))
