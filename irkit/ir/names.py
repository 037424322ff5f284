"""From the names that users type to layers and tensors."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from irkit.errors import InputError, unknown_name
from irkit.ir.model import Layer, Model, Ref, Tensor


class Names:
    """An index of a model's names. Build it again after an edit."""

    def __init__(self, model: Model) -> None:
        self._layers: dict[str, Layer] = {}
        self._tensors: dict[str, Ref] = {}
        for tensor in (*model.outputs, *model.inputs):
            self._tensors.setdefault(tensor.name, tensor.ref)
        for tensor in model.inputs:
            self._tensors.setdefault(model.layer(tensor.ref.layer).name, tensor.ref)
        for layer in model.layers:
            if layer.name not in self._layers or self._layers[layer.name].is_result:
                self._layers[layer.name] = layer
            for ref, port in zip(layer.refs, layer.outputs, strict=True):
                for name in port.names:
                    self._tensors.setdefault(name, ref)

    def layer(self, name: str) -> Layer:
        if name not in self._layers:
            raise unknown_name("layer", name, self._layers)
        return self._layers[name]

    def find(self, name: str) -> Ref | None:
        """A tensor's name; else a layer's, for its first output; else `layer:i` or `layer.i`, for output i."""
        if name in self._tensors:
            return self._tensors[name]
        if layer := self._layers.get(name):
            if layer.outputs:
                return Ref(layer.id)
            return layer.inputs[0].source if layer.inputs else None
        if (match := re.fullmatch(r"(.*)[:.](\d{1,9})", name, re.DOTALL)) and (layer := self._layers.get(match[1])):
            return Ref(layer.id, int(match[2])) if int(match[2]) < len(layer.outputs) else None
        return None

    def tensor(self, name: str) -> Ref:
        if not isinstance(name, str):
            raise InputError(f"A name must be text, not {name!r}.")
        ref = self.find(name)
        if ref is None:
            raise unknown_name("layer or tensor", name, [*self._layers, *self._tensors])
        return ref

    def split(self, text: str) -> list[str]:
        """A comma-separated list of names. Real names hold commas, so the longest known name wins."""
        parts, names = text.split(","), []
        while parts:
            known = (n for n in range(len(parts), 1, -1) if self.find(",".join(parts[:n])) is not None)
            length = next(known, 1)
            name, parts = ",".join(parts[:length]), parts[length:]
            names.append(name if self.find(name) is not None else name.strip())
        return names


def find_layers(model: Model, pattern: str | None, type: str | None) -> list[Layer]:
    """By a glob and a type. Real names hold brackets, so a pattern also matches itself."""
    if not all(isinstance(each, str) for each in (pattern, type) if each is not None):
        raise InputError(f"A name and a type must be text, not {pattern!r} and {type!r}.")
    typed = (layer for layer in model.layers if type is None or layer.kind == type.lower())
    return [layer for layer in typed if pattern in (None, layer.name) or fnmatchcase(layer.name, pattern or "")]


def own_layer(model: Model, layer: Layer | str) -> Layer:
    """The layer with this name, or the model's copy of this layer."""
    if isinstance(layer, Layer):
        is_here = layer.id in model and model.layer(layer.id).name == layer.name
        return model.layer(layer.id) if is_here else Names(model).layer(layer.name)
    if not isinstance(layer, str):
        raise InputError(f"Expected a layer or its name, not {layer!r}.")
    return Names(model).layer(layer)


def aliases(model: Model, ref: Ref) -> list[str]:
    """Every name of one tensor, its main one first."""
    layer = model.layer(ref.layer)
    by_port = [f"{layer.name}:{ref.port}", f"{layer.name}.{ref.port}"]
    by_layer = [layer.name] if ref.port == 0 else []
    return list(dict.fromkeys([model.tensor_name(ref), *model.port(ref).names, *by_layer, *by_port]))


def names_of(model: Model, tensors: Sequence[Tensor]) -> list[tuple[str, ...]]:
    """What each of some inputs or outputs answers to, its own name first.

    After its aliases come the names of the layer that makes it and of its Result layers, where no other has them.
    """
    own = [[tensor.name, *aliases(model, tensor.ref)] for tensor in tensors]
    taken = {name for names in own for name in names}
    results = [layer for layer in model.layers if layer.is_result]
    for tensor, names in zip(tensors, own, strict=True):
        layers = [model.layer(tensor.ref.layer), *(each for each in results if tensor.ref in each.connected)]
        names += [layer.name for layer in layers if layer.name not in taken]
    return [tuple(dict.fromkeys(names)) for names in own]


def positions(names: Iterable[Sequence[str]]) -> dict[str, int]:
    """The position for each name in such a list. A first name outranks the others, and then the earlier one wins."""
    last_first = list(enumerate(names))[::-1]
    by_any = {name: position for position, each in last_first for name in each}
    return by_any | {each[0]: position for position, each in last_first}


def twin_inputs(model: Model, other: Model) -> list[int | None]:
    """For each input of `other`, the position of the input of `model` that has one of its names."""
    places = positions(names_of(model, model.inputs))
    return [next((places[name] for name in names if name in places), None) for names in names_of(other, other.inputs)]


def inputs_by_name(model: Model) -> dict[str, Tensor]:
    """The input for every name that one answers to."""
    inputs = model.inputs
    return {name: inputs[position] for name, position in positions(names_of(model, inputs)).items()}
