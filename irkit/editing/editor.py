"""`irkit.edit`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from irkit.analysis.weights import weight_operands
from irkit.editing.arguments import numbers
from irkit.editing.dialect import NewLayer, Operand
from irkit.editing.draft import Draft, explained
from irkit.errors import InputError
from irkit.ir.element_types import named_element_type
from irkit.ir.graph import ancestors, consumers
from irkit.ir.model import MOST_DIMENSIONS, Layer, Model, Ref, Shape, Tensor
from irkit.ir.names import Names, own_layer
from irkit.loading import ModelSource, as_model
from irkit.ops.base import guarded
from irkit.surgery.boundaries import by_output_name
from irkit.text import shape_text

_NEWEST_VERSION = 11


def edit(model: ModelSource | None = None) -> Edit:
    """Starts an edit of a copy of the model, in its own IR version, or of an empty IR v11 model."""
    return Edit(Model(_NEWEST_VERSION, "model") if model is None else as_model(model))


@dataclass(frozen=True, repr=False)
class Value:
    """A tensor of one edit. Its shape follows later changes."""

    _draft: Draft
    _ref: Ref

    @property
    def name(self) -> str:
        return self._draft.model.tensor_name(self._ref)

    @property
    def shape(self) -> Shape:
        self._draft.require_shapes([self._ref.layer])
        return self._draft.model.port(self._ref).shape

    @property
    def dtype(self) -> np.dtype:
        return self._draft.model.describe(self.name, self._ref).dtype

    def __repr__(self) -> str:
        return f"<Tensor {self.name!r} {shape_text(self._draft.model.port(self._ref).shape)} {self.dtype}>"


TensorLike = Value | str | Layer | Tensor


class Edit:
    """Changes to a graph. A call that fails changes nothing, and the source model never changes."""

    def __init__(self, source: Model) -> None:
        self._draft = Draft(source)

    def __getitem__(self, name: TensorLike) -> Value:
        """A tensor, by its own name, by its layer, or as `layer:i` for another output than the first."""
        return Value(self._draft, self._ref(name))

    def input(self, name: str, shape: Sequence[int | None], dtype: DTypeLike = np.float32) -> Value:
        """A new input. A size of -1 or None is dynamic."""
        self._require_free(name)
        with self._draft.adding():
            ref = self._draft.dialect.input(name, _shape(shape), named_element_type(dtype).dtype)
        return self._named(ref)

    def add(
        self,
        type: str,
        /,
        *operands: TensorLike | ArrayLike,
        name: str | None = None,
        opset: int | None = None,
        output_shapes: Iterable[Sequence[int]] | None = None,
        **attributes: object,
    ) -> Any:
        """A new layer's tensor, or a tuple if it makes several. Arrays and numbers become constants."""
        draft = self._draft
        if not isinstance(type, str):
            raise InputError(f"A layer's type must be text, not {type!r}.")
        if name is not None:
            self._require_free(name)
        with draft.adding():
            subject = Layer(-1, name or draft.dialect.builder.unused_name(type), type)
            with guarded(subject):
                inputs = [self._operand(each) for each in operands]
                stated = None if output_shapes is None else list(map(_shape, output_shapes))
            draft.require_shapes(each.layer for each in inputs if isinstance(each, Ref))
            shapes = [draft.model.port(each).shape if isinstance(each, Ref) else each.shape for each in inputs]
            with explained(subject, shapes):
                layer = draft.dialect.add(NewLayer(type, subject.name, inputs, attributes, opset, stated))
        if name is None:
            draft.unnamed.add(layer.id)
        if len(layer.outputs) > 1:
            return tuple(Value(draft, ref) for ref in layer.refs)
        return Value(draft, Ref(layer.id)) if name is None else self._named(Ref(layer.id))

    def replace(self, old: TensorLike, new: TensorLike | ArrayLike) -> None:
        """Makes the readers of `old` read `new`, except those that `new` needs. An output counts as a reader."""
        draft, before, after = self._draft, self._ref(old), self._operand(new)
        known = {fault.layer for fault in draft.faults_in_use()}
        with draft.transaction():
            self._rewire(before, after if isinstance(after, Ref) else draft.dialect.constant(after, before))
            for fault in draft.faults_in_use():
                if fault.layer not in known:
                    raise fault

    def set(self, layer: Layer | str, /, **attributes: object) -> None:
        """Changes attributes. None removes one."""
        draft, found = self._draft, own_layer(self._draft.model, layer)
        if found.is_terminal:
            remedy = "set_weights" if found.is_constant else "irkit.reshape" if found.is_input else "set_outputs"
            raise InputError(f"Layer {found.name!r} ({found.type}) is changed with {remedy}.").at(found.name)
        draft.require_shapes(ref.layer for ref in found.connected)
        with draft.transaction():
            with explained(found, draft.operand_shapes(found)):
                draft.dialect.set(found, attributes)
            draft.infer([found, *draft.model.consumers(found)])

    def set_weights(self, layer: Layer | str, /, **arrays: ArrayLike) -> None:
        """Replaces weights, under the names that `Model.weights` gives them. Their shapes may change."""
        draft, found = self._draft, own_layer(self._draft.model, layer)
        with draft.transaction():
            with guarded(found):
                values = {name: numbers(each) for name, each in arrays.items()}
            if found.is_constant:
                return self._set_constant(found, values)
            draft.require_shapes(ref.layer for ref in found.connected)
            replaced = [at for name, at in weight_operands(draft.model, found).items() if name in values]
            kept = [shape for at, shape in enumerate(draft.operand_shapes(found)) if at not in replaced]
            with explained(found, [*kept, *(each.shape for each in values.values())]):
                draft.dialect.set_weights(found, values)
            draft.infer([found, *draft.model.consumers(found)])

    def set_outputs(self, outputs: TensorLike | Iterable[TensorLike]) -> None:
        """The model's outputs, in this order, in place of the present ones."""
        draft = self._draft
        is_one = isinstance(outputs, str) or not isinstance(outputs, Iterable)
        given: list[Any] = [outputs] if is_one else list(outputs)  # type: ignore[arg-type]
        if not given:
            raise InputError("A model needs at least one output.")
        asked = [(each if isinstance(each, str) else self[each].name, self._ref(each)) for each in given]
        draft.outputs = by_output_name(draft.model, asked)

    def finish(self) -> Model:
        """The edited model, without what its outputs do not need. The edit can go on afterwards."""
        return self._draft.finished()

    def _set_constant(self, layer: Layer, arrays: Mapping[str, np.ndarray]) -> None:
        draft = self._draft
        with guarded(layer):
            if list(arrays) != ["weights"]:
                raise InputError("A constant has one array, named 'weights'.")
            made = draft.model.layer(draft.dialect.constant(arrays["weights"], Ref(layer.id)).layer)
        made.name, layer.name = layer.name, made.name
        made.outputs[0].names, layer.outputs[0].names = layer.outputs[0].names, ()
        self._rewire(Ref(layer.id), Ref(made.id))

    def _rewire(self, old: Ref, new: Ref) -> None:
        draft, model = self._draft, self._draft.model
        needed = ancestors(model, [new])
        readers = [(each, at) for each, at in consumers(model)[old] if each.id not in needed and not each.is_result]
        for reader, position in readers:
            reader.inputs[position].source = new
        draft.move_output(old, new)
        draft.infer(reader for reader, _ in readers)

    def _ref(self, tensor: object) -> Ref:
        model = self._draft.model
        if isinstance(tensor, Value):
            if tensor._draft is not self._draft:
                raise InputError(f"The tensor {tensor.name!r} belongs to another edit. irkit.join chains two models.")
            return tensor._ref
        if isinstance(tensor, Layer) and (layer := own_layer(model, tensor)).outputs:
            return Ref(layer.id)
        name = tensor.name if isinstance(tensor, (Layer, Tensor)) else tensor
        if not isinstance(name, str):
            raise InputError(f"Expected a tensor or its name, not {repr(tensor)[:80]}.")
        return Names(model).tensor(name)

    def _operand(self, value: object) -> Operand:
        return self._ref(value) if isinstance(value, TensorLike) else numbers(value)

    def _require_free(self, name: object) -> None:
        if not isinstance(name, str) or not name.strip() or not name.isprintable():
            raise InputError(f"A name must be printable text, not {name!r}.")
        if name in self._draft.dialect.builder.taken_names:
            raise InputError(f"A layer or tensor is named {name!r} already.").at(name)

    def _named(self, ref: Ref) -> Value:
        model = self._draft.model
        if model.ir_version == _NEWEST_VERSION:  # its readers know a tensor only by its own names
            model.port(ref).names = (model.layer(ref.layer).name,)
        return Value(self._draft, ref)


def _shape(sizes: Any) -> Shape:
    shape = [-1 if size is None else size for size in sizes] if isinstance(sizes, Iterable) else [0]
    is_sound = all(isinstance(size, Integral) and (size == -1 or 0 < int(size) < 2**63) for size in shape)
    if not is_sound or len(shape) > MOST_DIMENSIONS:
        raise InputError(f"A shape is a list of positive sizes, with -1 for a dynamic one, not {sizes!r}.")
    return tuple(map(int, shape))
