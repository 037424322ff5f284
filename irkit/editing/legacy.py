"""Edits of IR v2 to v7."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from irkit.editing.arguments import converted, numbers
from irkit.editing.dialect import Dialect, NewLayer, Operand, unknown_shapes
from irkit.errors import InputError, ModelError, unknown_name
from irkit.ir.attributes import Attributes
from irkit.ir.model import Layer, Model, Port, Ref, Shape
from irkit.legacy.base import WEIGHT_NAMES, BlobSizeError, LegacyLayer
from irkit.legacy.builder import LegacyBuilder
from irkit.legacy.layers.activations import ACTIVATION_TYPES
from irkit.legacy.layers.elementwise import Eltwise
from irkit.legacy.layers.normalising import SoftMax
from irkit.legacy.layers.slicing import Split
from irkit.legacy.shapes import compare_with_ports, infer_layer
from irkit.legacy.table import LEGACY_LAYERS, effective_kind, find_legacy, make_legacy
from irkit.ops.base import Undetermined
from irkit.ops.shape_checks import broadcast, require
from irkit.ops.table import OPS
from irkit.text import shape_text

_FIRST_WITH_INTEGERS = 6
_WINDOW_OF_V2 = {
    "kernel": ("kernel-y", "kernel-x"),
    "strides": ("stride-y", "stride-x"),
    "dilations": ("dilation-y", "dilation-x"),
    "pads_begin": ("pad-y", "pad-x"),
    "pads_end": ("pad-b", "pad-r"),
}


class LegacyDialect(Dialect):
    builder: LegacyBuilder

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.builder = LegacyBuilder(model)
        makers = (Ref(layer.id) for layer in model.layers if layer.outputs)
        self._float = next((ref for ref in makers if self._is_float(ref)), None)
        """Any tensor in the file's float precision."""

    def _is_float(self, ref: Ref) -> bool:
        return (kind := self.model.type_of(ref)) is not None and kind.dtype.kind == "f"

    def _take_precision(self, like: Ref | None) -> None:
        """An Input may be U8, but what follows it computes in floats."""
        if like is None or self.model.precision_of(like) == "U8":
            like = self._float
        if like is None:
            raise InputError("The model has no float tensor, whose precision a new layer could take.")
        self.builder.like = like

    def input(self, name: str, shape: Shape, dtype: np.dtype) -> Ref:
        if -1 in shape:
            raise InputError("Legacy IR has no dynamic sizes. Convert the model to IR v11 first.")
        self._take_precision(None)
        stored_as = None if dtype.kind == "f" else "U8" if dtype == np.uint8 else "I32"
        return self.builder.add("Input", shape=shape, name=name, stored_as=stored_as)

    def constant(self, values: np.ndarray, like: Ref) -> Ref:
        self._take_precision(like)
        return self.builder.const(converted(np.atleast_1d(values), self.builder.precision.dtype))

    def add(self, new: NewLayer) -> Layer:
        is_activation = new.type.lower() == "activation"
        entry = _activation(new.attributes.get("type")) if is_activation else LEGACY_LAYERS.get(new.type)
        if entry is None and new.type in OPS:
            raise InputError(
                f"This is an op of IR v10 and v11, but the model is IR v{self.model.ir_version}. "
                "Use a legacy layer, such as Eltwise, Power or Pooling, or call irkit.convert first."
            )
        if entry is None or not entry.operands[0]:
            known = [name for each in LEGACY_LAYERS.values() if each.operands[0] for name in each.types]
            raise unknown_name(f"layer type of IR v{self.model.ir_version}", new.type, known)
        tensors = [each for each in new.operands if isinstance(each, Ref)]
        if not tensors or new.opset is not None:
            raise InputError("A legacy layer needs a tensor among its operands, and has no opset.")
        attributes = dict(new.attributes)
        operands, arrays = _without_weights(entry, new.operands, attributes)
        inputs = self._inputs(entry, operands, tensors[0])
        self._take_precision(tensors[0])
        spelling = next(each for each in (*entry.types, "Activation") if each.lower() == new.type.lower())
        shapes = new.output_shapes or [self.builder.shape(inputs[0])]
        layer = self.model.layer(self.builder.add_many(spelling, *inputs, shapes=shapes, name=new.name)[0].layer)
        # Its definition is found by the one, and its weights are read by the other.
        layer.attributes = Attributes.of(type=attributes.get("type"), group=attributes.get("group"))
        with self.watching(layer, self._spelled(layer, self._store(layer, arrays) | attributes)):
            if new.output_shapes is None:
                self._open_ports(layer)
            self._check(layer)
            self._require_weights_shape(layer, arrays)
        for ref in layer.refs[1:]:
            if entry.index_range(self.model, ref):
                self.model.port(ref).precision = "I32"
        return layer

    def _inputs(self, entry: type[LegacyLayer], operands: Sequence[Operand], like: Ref) -> list[Ref]:
        def constant(at: int, values: np.ndarray) -> Ref:
            if at in entry.index_operands and self.model.ir_version >= _FIRST_WITH_INTEGERS:
                self._take_precision(like)
                return self.builder.const(converted(np.atleast_1d(values), np.int32))
            if entry is Eltwise:  # the engines of 2018 do not broadcast
                values = np.broadcast_to(values, broadcast(self.builder.shape(like), values.shape))
            return self.constant(values, like)

        return [each if isinstance(each, Ref) else constant(at, each) for at, each in enumerate(operands)]

    def _open_ports(self, layer: Layer) -> None:
        """Replaces the one provisional port of a new layer."""
        legacy = make_legacy(self.model, layer)
        if isinstance(legacy, Split):  # only its ports say where it divides
            raise unknown_shapes()
        try:
            found = legacy.infer(*legacy.inputs)
        except Undetermined:
            raise unknown_shapes() from None
        shapes, first = found if isinstance(found, list) else [found], layer.outputs[0]
        layer.outputs = [Port(port_id, shape, first.precision) for port_id, shape in enumerate(shapes, first.id)]

    def _spelled(self, layer: Layer, attributes: Mapping[str, Any]) -> dict[str, object]:
        """As the old engine reads them: with no negative axis, and in IR v2 with one attribute for each direction."""
        spelled, entry, rank = dict(attributes), find_legacy(layer), len(layer.inputs[0].shape) if layer.inputs else 0
        axis = spelled.get("axis")
        keeps_axes = entry is SoftMax or (entry and entry.moves_values and not entry.keeps_values)
        if keeps_axes and isinstance(axis, int) and -rank <= axis < 0:
            spelled["axis"] = axis + rank
        if "kernel-x" in layer.attributes or (self.model.ir_version <= 2 and "kernel" not in layer.attributes):
            for name, parts in _WINDOW_OF_V2.items():
                if np.shape(spelled.get(name, ())) == (2,):
                    spelled.update(zip(parts, spelled.pop(name), strict=True))
        return spelled

    def set(self, layer: Layer, attributes: Mapping[str, object]) -> None:
        with self.watching(layer, self._spelled(layer, attributes)), suppress(BlobSizeError):  # weights may follow
            self._resize(layer)
            self._check(layer)

    def set_weights(self, layer: Layer, arrays: Mapping[str, np.ndarray]) -> None:
        entry = find_legacy(layer)
        if not (entry and entry.has_weights):
            return super().set_weights(layer, arrays)
        if unknown := [name for name in arrays if name not in WEIGHT_NAMES]:
            raise unknown_name("array of weights", unknown[0], WEIGHT_NAMES)
        self._take_precision(Ref(layer.id))
        before = layer.attributes.copy()
        with self.watching(layer, self._spelled(layer, self._store(layer, arrays))):
            if layer.attributes != before or self.has_new_inputs(layer):
                self._resize(layer)
            self._require_weights_shape(layer, arrays)
            self._check(layer)

    def _store(self, layer: Layer, arrays: Mapping[str, np.ndarray]) -> dict[str, object]:
        """Gives the layer these weights, and returns the attributes that they imply."""
        entry = LEGACY_LAYERS[effective_kind(layer)]
        for name, values in arrays.items():
            position = 1 + WEIGHT_NAMES.index(name)
            if entry.takes_weights_as_inputs and position < len(layer.inputs):
                layer.inputs[position].source = self.constant(values, Ref(layer.id))
            else:
                layer.blobs[name] = self.builder.weights(converted(values, self.builder.precision.dtype))
        has_shape = "weights" in arrays and arrays["weights"].ndim > 1
        return entry.sizes_from_weights(layer.attributes, arrays["weights"].shape) if has_shape else {}

    def _require_weights_shape(self, layer: Layer, arrays: Mapping[str, np.ndarray]) -> None:
        """A blob is flat, so its size alone would let transposed weights pass."""
        needed, given = make_legacy(self.model, layer).weights_shape(), arrays.get("weights", np.empty(0)).shape
        if len(needed) > 1 and len(given) > 1 and given != needed:
            raise ModelError(f"It needs weights of {shape_text(needed)}, not {shape_text(given)}.")

    def infer(self, layer: Layer) -> bool:
        """A legacy layer runs by its ports, so they stay unless something that they follow from has changed."""
        before, entry = [port.shape for port in layer.outputs], find_legacy(layer)
        has_indices = entry and any(at in entry.index_operands for at in range(len(layer.inputs)))
        if self.has_new_inputs(layer) or has_indices:
            self._resize(layer)
        self._check(layer)
        return before != [port.shape for port in layer.outputs]

    def _resize(self, layer: Layer) -> None:
        try:
            shapes = infer_layer(self.model, layer, [self.model.port(ref).shape for ref in layer.sources])
        except Undetermined:
            if self.has_new_inputs(layer):
                raise unknown_shapes() from None
            return
        for shape in shapes:
            require(min(shape, default=1) > 0, f"Its output would be {shape_text(shape)}.")
        self.follow_inputs(layer)
        for port, shape in zip(layer.outputs, shapes, strict=True):
            port.shape = shape

    def _check(self, layer: Layer) -> None:
        if find_legacy(layer):
            legacy = make_legacy(self.model, layer)
            compare_with_ports(legacy)
            legacy.check_window()
            legacy.check_sizes()


def _activation(kind: object) -> type[LegacyLayer]:
    if kind not in ACTIVATION_TYPES:
        raise InputError(f"Its attribute 'type' must be one of {', '.join(ACTIVATION_TYPES)}, not {kind!r}.")
    return LEGACY_LAYERS[str(kind)]


def _without_weights(
    entry: type[LegacyLayer], operands: Sequence[Operand], attributes: dict[str, object]
) -> tuple[Sequence[Operand], dict[str, np.ndarray]]:
    """Takes out the weights, given by position or by name: the old engine wants them as blobs."""
    if not entry.has_weights:
        return operands, {}
    arrays = [each for each in operands[1:] if not isinstance(each, Ref)]
    is_positional = len(operands) - 1 == len(arrays) <= len(WEIGHT_NAMES) and entry.operands[0] == 1
    weights = dict(zip(WEIGHT_NAMES, arrays, strict=False)) if is_positional else {}
    weights |= {name: numbers(attributes.pop(name)) for name in WEIGHT_NAMES if name in attributes}
    return operands[:1] if is_positional else operands, weights
