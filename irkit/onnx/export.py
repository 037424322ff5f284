"""`irkit.to_onnx`."""

from __future__ import annotations

import os
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from irkit.conversion.stateless import Stateless
from irkit.errors import ModelError, UnsupportedError
from irkit.ir.graph import has_weights, require_sound_structure
from irkit.ir.model import blame
from irkit.legacy.upgrade import upgrade
from irkit.loading import ModelSource, as_model
from irkit.onnx.graph import OnnxGraph
from irkit.onnx.translation import placeholder, translate
from irkit.ops.table import require_known_types

if TYPE_CHECKING:
    import onnx


def to_onnx(model: ModelSource, path: str | os.PathLike[str] | None = None) -> onnx.ModelProto:
    """The model in standard ONNX ops, with the same input and output names. It needs the extra "onnx".

    It computes in FP32, compressed weights stay as they are stored, and dynamic sizes stay dynamic.
    ONNX has no state, so variables become inputs and outputs, as with `convert(stateless=True)`.
    With a `path` it is also saved: above 2 GiB, with its weights beside it in `<path>.data`.
    """
    if find_spec("onnx") is None:
        raise UnsupportedError("Export to ONNX needs the onnx package: pip install onnx")
    from irkit.onnx.saving import save_onnx  # these import onnx
    from irkit.onnx.writing import model_proto

    model = as_model(model)
    require_sound_structure(model)
    if model.weights_file and not has_weights(model):
        model.weights_file.content()  # says which file is missing
    if not model.outputs:
        raise ModelError("The model has no outputs. Give it some with `irkit cut --output`.")
    for layer in (each for each in model.layers if each.has_any_rank):
        with blame(layer):
            raise UnsupportedError(
                "Its rank is dynamic, and an export needs one. Give it a shape with `irkit reshape`."
            )
    model = Stateless(model).convert()
    modern, graph = upgrade(model).model, OnnxGraph()
    require_known_types(modern)
    inputs = [placeholder(graph, tensor.shape, tensor.dtype) for tensor in modern.inputs]
    outputs = translate(graph, modern, inputs)
    proto = model_proto(
        model.name,
        graph,
        {tensor.name: operand for tensor, operand in zip(model.inputs, inputs, strict=True)},
        {tensor.name: operand for tensor, operand in zip(model.outputs, outputs, strict=True)},
    )
    if path is not None:
        save_onnx(proto, Path(path))
    return proto
