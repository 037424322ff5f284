"""Gives a model other inputs and outputs, in place. Every edit is built on these."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from irkit.errors import InputError, ModelError
from irkit.ir.building import BaseBuilder
from irkit.ir.element_types import element_type
from irkit.ir.graph import redirect, running_order
from irkit.ir.model import Layer, Model, Ref, blame
from irkit.ir.names import Names
from irkit.ir.state import needed_layers
from irkit.legacy.builder import LegacyBuilder
from irkit.legacy.preprocess import preprocessed_input
from irkit.ops.builder import Builder
from irkit.surgery.annotations import attach_preprocessing, prune_statistics, rename_layer, share_statistics


def by_name(model: Model, tensors: Iterable[Ref], names: Names | None = None) -> dict[str, Ref]:
    """The names that these tensors have as inputs or outputs.

    A tensor with no name of its own has its layer's. Where that is the name of another tensor, it is `layer:port`.
    """
    names, named = names or Names(model), dict[str, Ref]()
    for ref in tensors:
        name, by_port = model.tensor_name(ref), f"{model.layer(ref.layer).name}:{ref.port}"
        if names.find(name) != ref == names.find(by_port):
            name = by_port
        if named.setdefault(name, ref) != ref:
            raise InputError(f"Two inputs or two outputs would both be named {name!r}. Cut at one of them.")
    return named


def by_output_name(model: Model, tensors: Sequence[tuple[str, Ref]]) -> dict[str, Ref]:
    """As `by_name`, for tensors with the names that they were asked for by. That of an output stays."""
    kept = {(tensor.name, tensor.ref) for tensor in model.outputs if tensor.name != model.tensor_name(tensor.ref)}
    names = {ref: name for name, ref in by_name(model, (ref for _, ref in tensors)).items()}
    return {name if (name, ref) in kept else names[ref]: ref for name, ref in tensors}


def with_separate_outputs(model: Model) -> Model:
    """A copy in which a Convert gives an output its own tensor, if it shared one or had another name than that."""
    made, exposed = model.copy(), set[Ref]()
    builder, layer_names = Builder(made), {layer.name for layer in made.layers if not layer.is_result}
    for (result, ref), tensor in zip(made.results, model.outputs, strict=False):
        port, own_name = made.port(ref), model.tensor_name(ref)
        if ref in exposed or tensor.name != own_name:
            is_named = tensor.name != own_name and tensor.name in port.names
            names = result.output_names if is_named else (builder.unused_name(tensor.name),)
            name = builder.unused_name(names[0]) if names[0] in layer_names else names[0]
            copy = builder.add("Convert", ref, name=name, destination_type=element_type(made.precision_of(ref)).name)
            port.names = tuple(each for each in port.names if each not in names)
            result.inputs[0].source, result.output_names, made.port(copy).names = copy, (), names
        exposed.add(ref)
    return made


def open_inputs(model: Model, inputs: Mapping[str, Ref]) -> dict[Ref, Ref]:
    """Feeds the readers of each tensor from a new input. Returns the new tensor for each old one."""
    attach_preprocessing(model, preprocessed_input(model))  # or its default could move to a new input
    builder, made = LegacyBuilder(model) if model.is_legacy else Builder(model), {}
    for name, ref in inputs.items():
        if not model.layer(ref.layer).is_input:
            made[ref] = _input_like(builder, ref, name)
    redirect(model, made)
    return made


def _input_like(builder: Builder | LegacyBuilder, ref: Ref, name: str) -> Ref:
    model = builder.model
    port = model.port(ref)
    with blame(model.layer(ref.layer)):
        kind = element_type(model.precision_of(ref))
    if isinstance(builder, LegacyBuilder):
        builder.like = ref
        return builder.add("Input", shape=port.shape, name=name)
    made = builder.parameter(name, port.shape, kind.dtype)
    if port.names or model.ir_version > 10:
        model.port(made).names = port.names if name in port.names else (name, *port.names)
    port.names = ()
    if not port.shape and any(layer.has_any_rank for layer in model.layers):  # its port looks like a scalar's
        model.layer(made.layer).attributes["shape"] = "..."
    return made


def set_outputs(model: Model, outputs: Mapping[str, Ref], *, keep_inputs: bool = False) -> None:
    """Makes these tensors the outputs, under these names and in this order, and removes what they do not need."""
    if not outputs:
        raise InputError("This would leave a model with no outputs.")
    results = model.results
    preprocessed = preprocessed_input(model)
    needed = needed_layers(model, outputs.values())
    for layer in model.layers:
        if layer.id not in needed and not (keep_inputs and layer.is_input):
            model.remove(layer)
    _require_sound_remainder(model)
    _free_input_names(model)
    if model.is_legacy:
        _expose_legacy(model, outputs)
    else:
        _expose_modern(model, outputs, results)
    attach_preprocessing(model, preprocessed)
    prune_statistics(model)


def _require_sound_remainder(model: Model) -> None:
    """Faults in the part that went are no obstacle: cutting them off is one way to mend a file."""
    names = {layer.name for layer in model.layers}
    for defect in model.defects:
        if defect.layer in names and defect.rule != "dangling-edge":
            raise ModelError(f"{defect.message} `irkit lint` lists every fault of the file.")
    model.defects = ()
    for layer in running_order(model):
        _ = layer.sources  # refuses a port that is not connected


def _free_input_names(model: Model) -> None:
    """A layer stays beside the input that replaced one of its tensors if another of them is still needed."""
    taken, builder = {layer.name for layer in model.layers if layer.is_input}, BaseBuilder(model)
    for layer in model.layers:
        if not layer.is_input and taken & _engine_names(model, layer):
            _step_aside(builder, layer)


def _engine_names(model: Model, layer: Layer) -> set[str]:
    return {layer.name, *map(model.engine_name, layer.refs)}


def _step_aside(builder: BaseBuilder, layer: Layer) -> None:
    rename_layer(builder.model, layer, builder.unused_name(f"{layer.name}/inner"))


def _expose_modern(model: Model, outputs: Mapping[str, Ref], results: list[tuple[Layer, Ref]]) -> None:
    """An old Result is used again where there is one, for the sake of its name."""
    builder, exposed = Builder(model), set[Ref]()
    for name, ref in outputs.items():
        port = model.port(ref)
        if model.tensor_name(ref) != name or (model.ir_version > 10 and not port.names):
            port.names = tuple(dict.fromkeys((*port.names, name) if ref in exposed else (name, *port.names)))
        exposed.add(ref)
        spare = [result for result, source in results if source == ref and result.id not in model]
        spare.sort(key=lambda result: name not in result.output_names)
        result = model.add(spare[0]) if spare else builder.result(ref)
        if name in result.output_names:
            result.output_names = tuple(each for each in result.output_names if each in port.names or each == name)
        elif result.output_names or name != model.tensor_name(ref):
            result.output_names = (name,)


def _expose_legacy(model: Model, outputs: Mapping[str, Ref]) -> None:
    """A legacy output is a port that feeds nothing, named for its layer. Any other needs a copying layer."""
    builder = LegacyBuilder(model)
    used = {port.source for layer in model.layers for port in layer.inputs}
    wanted: defaultdict[int, dict[str, Ref]] = defaultdict(dict)
    for name, ref in outputs.items():
        wanted[ref.layer][name] = ref
    makers: dict[str, Layer] = {}
    for layer_id, tensors in wanted.items():
        layer = model.layer(layer_id)
        if layer.is_input:
            raise InputError(f"{layer.name!r} would be an input and an output at once, which legacy IR cannot express.")
        loose = used.isdisjoint(tensors.values())
        if loose and len(tensors) == len(layer.outputs) == 1:
            rename_layer(model, layer, next(iter(tensors)))
        if loose and all(model.tensor_name(ref) == name for name, ref in tensors.items()):
            makers.update(dict.fromkeys(tensors, layer))
            continue
        if tensors.keys() & _engine_names(model, layer):
            _step_aside(builder, layer)
        makers.update({name: _copying_layer(builder, ref, name) for name, ref in tensors.items()})
    if [tensor.name for tensor in model.outputs] != list(outputs):
        move_to_end(model, [makers[name] for name in outputs])


def own_copy(model: Model, ref: Ref, name: str) -> Ref:
    """A new tensor with the same values, for an output that cannot be the tensor itself."""
    if model.is_legacy:
        return Ref(_copying_layer(LegacyBuilder(model), ref, name).id)
    return Builder(model).add("Convert", ref, name=name, destination_type=element_type(model.precision_of(ref)).name)


def _copying_layer(builder: LegacyBuilder, ref: Ref, name: str) -> Layer:
    model, builder.like = builder.model, ref
    if len((source := model.layer(ref.layer)).outputs) == 1:
        share_statistics(model, source.name, name)
    if builder.precision.dtype.kind == "f":  # the old engine's Power takes only floats
        return model.layer(builder.power(ref, name=name).layer)
    return model.layer(builder.add("Reshape", ref, name=name, dim=[0] * builder.rank(ref)).layer)


def move_to_end(model: Model, layers: Sequence[Layer]) -> None:
    for layer in layers:
        model.remove(layer)
        model.add(layer)
