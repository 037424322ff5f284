"""Cuts a model to new outputs and inputs."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property

from irkit.analysis.dataflow import Dataflow, reads_static_shape
from irkit.errors import InputError
from irkit.ir.element_types import element_type
from irkit.ir.graph import ancestors, has_weights
from irkit.ir.model import Layer, Model, Ref
from irkit.ir.names import Names
from irkit.ir.state import needed_layers, variables
from irkit.loading import ModelSource, as_model
from irkit.media.layout import image_layout
from irkit.ops.base import guarded
from irkit.ops.builder import Builder
from irkit.surgery.boundaries import by_name, by_output_name, move_to_end, open_inputs, set_outputs
from irkit.surgery.folding_record import forget_decoding, forget_image
from irkit.text import counted

NameList = str | Iterable[str]


def cut(model: ModelSource, outputs: NameList | None = None, inputs: NameList | None = None) -> Model:
    """The part of a model between new inputs and new outputs. Names mean what they do to Model Optimizer.

    In `outputs`, `layer` is its first output. In `inputs`, `layer` is kept, and each of its operands that is not
    constant becomes an input. In both, `layer:1` is an output port, `1:layer` is an input port, and a tensor's name is
    that tensor. A new input is named for the tensor that it replaces. An old input stays if it is still needed.
    """
    model = as_model(model)
    names = CutNames(model)
    output_names, input_names = names.listed(outputs), names.listed(inputs)
    if not output_names and not input_names:
        raise InputError("Name where to cut: new outputs, new inputs, or both.")
    starts = {name: names.inputs(name) for name in input_names}
    given = [ref for refs in starts.values() for ref in refs]
    ends = {name: names.tensor(name) for name in output_names}
    wanted = _outputs(model, ends)
    _require_used(model, starts, list(wanted.values()))
    made = _cut_in_place(model.copy(), by_name(model, given), wanted)
    for name, ref in ends.items():
        _keep_findable(made, ref, name)
    forget_decoding(model, made)
    return made


class Extractor:
    """Takes many parts from one model, each in a time that depends on its own size alone."""

    def __init__(self, model: Model) -> None:
        self._model, self._names = model, Names(model)
        self._place = {layer.id: place for place, layer in enumerate(model.layers)}
        self._inputs = [tensor.ref.layer for tensor in model.inputs]
        self._results: defaultdict[Ref, list[int]] = defaultdict(list)
        for result, ref in model.results:
            self._results[ref].append(result.id)

    def extract(self, layers: Sequence[Layer], inputs: Sequence[Ref], outputs: Sequence[Ref]) -> Model:
        """`layers`, with the constants that they need. They keep their ids, and every tensor its name.

        Inputs that the outputs do not need are left out, and an old input that they do need stays.
        """
        model = self._model
        inside = ancestors(model, [*outputs, *(ref for layer in layers for ref in layer.connected)], set(inputs))
        inside.update((layer.id for layer in layers), self._inputs, *(self._results[ref] for ref in outputs))
        makers = {ref.layer for ref in inputs} - inside
        excerpt = model.copy(map(model.layer, sorted(inside | makers, key=self._place.__getitem__)))
        for maker in makers:  # it is there only to describe an input
            excerpt.layer(maker).inputs = []
        return _cut_in_place(excerpt, by_name(model, inputs, self._names), by_name(model, outputs, self._names))


def _outputs(model: Model, ends: Mapping[str, Ref]) -> dict[str, Ref]:
    """A cut that names no outputs keeps the model's."""
    return by_output_name(model, list(ends.items()) or [(tensor.name, tensor.ref) for tensor in model.outputs])


def _cut_in_place(made: Model, inputs: Mapping[str, Ref], outputs: Mapping[str, Ref]) -> Model:
    images = [tensor.ref.layer for tensor in made.inputs if image_layout(tensor.shape)]
    opened = open_inputs(made, inputs)
    wanted = {name: opened.get(ref, ref) for name, ref in outputs.items()}
    if opened:
        _freeze_shapes(made, list(wanted.values()))
    set_outputs(made, wanted)
    if images and not any(layer in made for layer in images):
        forget_image(made)
    if opened:  # inputs lead the file, in the order asked for
        rank = {opened.get(ref, ref).layer: place for place, ref in enumerate(inputs.values())}
        move_to_end(made, sorted(made.layers, key=lambda layer: (not layer.is_input, rank.get(layer.id, len(rank)))))
    return made


def cut_notes(before: Model, after: Model, outputs: Sequence[str], inputs: Sequence[str]) -> list[str]:
    """What a user may not expect in the result of `cut`."""
    names, notes = CutNames(before), []
    given = by_name(before, (ref for name in inputs for ref in names.inputs(name)))
    if inputs:
        kept = [tensor.name for tensor in after.inputs if tensor.name not in given]
        notes += [f"The input {name!r} stays, because the outputs still depend on it." for name in kept]
    for name in outputs:
        layer, maker = names.computing.get(name), before.layer(names.tensor(name).layer)
        if layer and layer is not maker:
            notes.append(
                f"{name!r} is the tensor that {maker.name!r} makes. For the layer of that name, write {name}:0."
            )
    if state := variables(after):
        notes.append(f"The cut reads {counted(len(state), 'variable')}, so the layers that write there stay.")
    if after.is_legacy and inputs and not _is_connected(after):
        notes.append("The model falls into separate parts, which the old engine refuses. Name the outputs of one.")
    return notes + side_effects(before, after, _outputs(before, {name: names.tensor(name) for name in outputs}))


def _is_connected(model: Model) -> bool:
    import networkx as nx  # slow to import

    makers: dict[int, Iterable[int]] = {layer.id: [ref.layer for ref in layer.connected] for layer in model.layers}
    return bool(nx.is_connected(nx.Graph(makers)))


def side_effects(before: Model, after: Model, outputs: Collection[str]) -> list[str]:
    """What the format forced on an edit that was to have just these outputs."""
    spare = [
        f"{tensor.name!r} is an output too: in legacy IR, every port that feeds nothing is one."
        for tensor in after.outputs
        if tensor.name not in outputs
    ]
    renamed = [
        f"The layer {before.layer(layer.id).name!r} is now {layer.name!r}, since an input or output has its name."
        for layer in after.layers
        if layer.id in before and before.layer(layer.id).name != layer.name
    ]
    return spare + renamed


class CutNames(Names):
    """Adds Model Optimizer's `1:layer`, and its meaning of a layer's name as an input."""

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._model = model
        self.computing = {layer.name: layer for layer in reversed(model.layers) if not layer.is_result}

    def find(self, name: str) -> Ref | None:
        found = super().find(name)
        match = re.fullmatch(r"(\d{1,9}):(.*)", name, re.DOTALL)
        if found is None and match and (layer := self.computing.get(match[2])) and int(match[1]) < len(layer.inputs):
            return layer.sources[int(match[1])]
        return found

    def listed(self, names: NameList | None) -> list[str]:
        """One string is a list with commas, as on the command line."""
        if names is None:
            return []
        if isinstance(names, str):
            return self.split(names)
        listed = list(names) if isinstance(names, Iterable) else [names]
        if not all(isinstance(name, str) for name in listed):
            raise InputError(f"Expected a list of names, not {names!r}.")
        return listed

    def inputs(self, name: str) -> list[Ref]:
        layer = self.computing.get(name)
        if layer is None or not layer.inputs:
            return [self.tensor(name)]
        return [ref for ref in layer.sources if ref.layer in self._unfixed] or layer.sources[:1]

    @cached_property
    def _unfixed(self) -> set[int]:
        """The layers that depend on an input, other than through a shape that a cut can freeze."""
        flow = Dataflow(self._model)
        return flow.from_inputs - flow.fixed if has_weights(self._model) else flow.from_inputs


def _freeze_shapes(model: Model, outputs: Sequence[Ref]) -> None:
    """Makes a constant of each ShapeOf that alone would keep the layers above the cut alive."""
    readers = [layer for layer in model.layers if reads_static_shape(model, layer)]
    if not readers or not has_weights(model):
        return
    needed, builder = needed_layers(model, outputs, [Ref(layer.id) for layer in readers]), Builder(model)
    for reader in readers:
        if reader.sources[0].layer not in needed:
            with guarded(reader):  # a size may not fit the type
                dtype = element_type(model.precision_of(Ref(reader.id))).dtype
                constant = model.layer(builder.const(builder.shape(reader.sources[0]), dtype, reader.name).layer)
            model.remove(constant)
            constant.id, constant.outputs[0].names = reader.id, reader.outputs[0].names
            model.add(constant)


def _require_used(model: Model, starts: dict[str, list[Ref]], outputs: Sequence[Ref]) -> None:
    needed = needed_layers(model, outputs, (ref for refs in starts.values() for ref in refs))
    read = {*outputs, *(port.source for each in needed for port in model.layer(each).inputs)}
    for name, refs in starts.items():
        if read.isdisjoint(refs):
            raise InputError(
                f"No output depends on an input at {name!r}: it lies after the outputs, on another branch, "
                "or above another new input."
            )


def _keep_findable(model: Model, ref: Ref, name: str) -> None:
    """Today's OpenVINO finds outputs only by tensor name, so the layer's name that was asked for becomes one."""
    if model.is_legacy or ref.layer not in model or model.layer(ref.layer).name != name:
        return
    port = model.port(ref)
    if port.names and name not in port.names:
        port.names = (*port.names, name)
