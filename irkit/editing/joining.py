"""`irkit.join`."""

from collections.abc import Mapping

from irkit.analysis.facts import weights_precision
from irkit.conversion.converting import convert
from irkit.editing.draft import Draft
from irkit.errors import InputError, UnsupportedError, unknown_name
from irkit.ir.building import BaseBuilder
from irkit.ir.graph import redirect, require_sound_structure
from irkit.ir.model import Model, Ref, Tensor
from irkit.ir.names import Names, inputs_by_name
from irkit.ir.state import variables
from irkit.legacy.preprocess import recorded_means
from irkit.loading import ModelSource, as_model
from irkit.ops.builder import Builder
from irkit.ops.shape_checks import agree
from irkit.surgery.annotations import rename_layer
from irkit.surgery.folding_record import forget_decoding
from irkit.text import shape_text


def join(first: ModelSource, second: ModelSource, connect: Mapping[str, str] | None = None) -> Model:
    """One model in which tensors of `first` feed inputs of `second`.

    `connect` maps the one to the other by name. By default equal names connect, or else one output and one input.
    The outputs are those of `second`, then those of `first` that were not connected.
    """
    first, second = _in_one_version(as_model(first), as_model(second))
    feeds = _feeds(first, second, connect)
    made = first.copy()
    remaining = {tensor.name: tensor.ref for tensor in first.outputs if tensor.ref not in feeds.values()}
    for result, ref in made.results:
        if ref not in remaining.values():
            made.remove(result)
    _yield_names(made, {tensor.name for tensor in second.outputs} - {*remaining, *(each.name for each in made.inputs)})
    sources = {tensor.ref: _fitted(made, ref, tensor) for tensor, ref in feeds.items()}
    moved = _append(made, second, sources)
    outputs = {made.tensor_name(moved[tensor.ref]): moved[tensor.ref] for tensor in second.outputs}
    draft = Draft(made)
    draft.outputs = outputs | remaining
    draft.kept_inputs = {tensor.ref.layer for tensor in made.inputs}
    draft.infer(layer for layer in draft.model.layers if not set(sources.values()).isdisjoint(layer.connected))
    forget_decoding(first, joined := draft.finished())
    return joined


def _in_one_version(first: Model, second: Model) -> tuple[Model, Model]:
    require_sound_structure(second)
    version = max(first.ir_version, second.ir_version)
    if not (first.is_legacy and second.is_legacy):
        first, second = (each if each.ir_version == version else convert(each, version) for each in (first, second))
        return first, second
    if recorded_means(second):
        raise UnsupportedError("The second model has a mean in <pre-process>. Convert it to IR v11 first.")
    precisions = [weights_precision(each) for each in (first, second)]
    if set(precisions) == {"FP16", "FP32"}:
        raise InputError(
            f"The first model is {precisions[0]} and the second {precisions[1]}, but a legacy file has one precision. "
            "Convert one of them with irkit.convert."
        )
    first = first.copy()
    first.ir_version = version
    return first, second


def _feeds(first: Model, second: Model, connect: Mapping[str, str] | None) -> dict[Tensor, Ref]:
    """For each connected input of `second`, the tensor of `first`."""
    names, inputs = Names(first), inputs_by_name(second)
    if connect is None:
        connect = {tensor.name: tensor.name for tensor in first.outputs if tensor.name in inputs}
        if not connect and len(first.outputs) == len(second.inputs) == 1:
            connect = {first.outputs[0].name: second.inputs[0].name}
    if not isinstance(connect, Mapping) or not connect:
        outputs, taken = ([each.name for each in side] for side in (first.outputs, second.inputs))
        raise InputError(f"Say with connect={{output: input}} which of {outputs} feeds which of {taken}.")
    feeds = {}
    for output, name in connect.items():
        if not isinstance(name, str) or name not in inputs:
            raise unknown_name("input of the second model", name, [each.name for each in second.inputs])
        if inputs[name] in feeds:
            raise InputError(f"Two tensors would feed the input {name!r}.")
        feeds[inputs[name]] = names.tensor(output)
    return feeds


def _fitted(model: Model, ref: Ref, wanted: Tensor) -> Ref:
    """The tensor, converted if it is another kind of float than the input takes."""
    given = model.describe(model.tensor_name(ref), ref)
    is_castable = given.dtype == wanted.dtype or given.dtype.kind == wanted.dtype.kind == "f"
    if not (is_castable and agree(given.shape, wanted.shape)):
        raise InputError(
            f"{given.name!r} is {shape_text(given.shape)} {given.dtype}, but the input {wanted.name!r} takes "
            f"{wanted.shape_text} {wanted.dtype}."
        ).at(wanted.name)
    return ref if model.is_legacy else Builder(model).cast(ref, wanted.dtype)


def _yield_names(model: Model, names: set[str]) -> None:
    """Inner layers and tensors give up the names that outputs of the second model have."""
    builder = BaseBuilder(model)
    for layer in model.layers:
        if layer.name in names:
            rename_layer(model, layer, builder.unused_name(layer.name))
        for port in layer.outputs:
            port.names = tuple(each for each in port.names if each not in names)


def _append(model: Model, other: Model, sources: Mapping[Ref, Ref]) -> dict[Ref, Ref]:
    """Copies the layers of `other`, with unused names, and returns what has become of each of its tensors."""
    builder, moved = BaseBuilder(model), dict(sources)
    layers = [layer.copy() for layer in other.layers if Ref(layer.id) not in sources and not layer.is_result]
    taken, own_state = set(builder.taken_names), {each.id for each in variables(model)}
    builder.taken_names |= BaseBuilder(other).taken_names | own_state
    renamed = {name: builder.unused_name(name) for name in sorted(taken & BaseBuilder(other).taken_names | own_state)}
    for layer in layers:
        old_refs, layer.id = layer.refs, model.new_id()
        moved.update(zip(old_refs, layer.refs, strict=True))
        layer.name = renamed.get(layer.name, layer.name)
        for port in layer.outputs:
            port.names = tuple(renamed.get(name, name) for name in port.names)
        if layer.variable_id in own_state:
            layer.attributes["id" if model.is_legacy else "variable_id"] = renamed[layer.variable_id]
        if model.is_legacy:
            layer.precision = layer.precision or other.precision
    redirect(Model(model.ir_version, layers=layers), moved)
    for layer in layers:
        model.add(layer)
    return moved
