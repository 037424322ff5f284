"""Edits of IR v10 and v11."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from irkit.editing.arguments import WatchedAttributes, converted
from irkit.editing.dialect import Dialect, NewLayer, Operand, unknown_shapes
from irkit.errors import InputError, IrkitError, unknown_name
from irkit.ir.attributes import Attributes
from irkit.ir.graph import running_order
from irkit.ir.model import Layer, Model, Ref, Shape
from irkit.loading import infer_bodies, spelled_precision
from irkit.ops.base import DataDependent, Fact, Op, Undetermined
from irkit.ops.builder import Builder
from irkit.ops.definitions.state import ReadValue
from irkit.ops.inference import Inference
from irkit.ops.reference import infer_op
from irkit.ops.table import OPS, find_op, make_op
from irkit.ops.traits import Family

_OPSET_OF_V11 = 8  # every reader of IR v11 has it
# An earlier version of an op would ignore these attributes, where irkit's one definition of the op obeys them.
_FIRST_OPSET_WITH = {
    "index_element_type": 3,
    "output_type": 3,
    "approximation_mode": 7,
    "batch_dims": 7,
    "dilations": 8,
    "bilinear_interpolation_pad": 8,
    "aligned_mode": 9,
    "stable": 11,
    "reduction": 12,
}
_NEUTRAL_WINDOW = {"dilations": 1, "pads_begin": 0, "pads_end": 0}


class ModernDialect(Dialect):
    builder: Builder

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.builder, self._inference = Builder(model), Inference(model, {})
        in_use = max((layer.opset or 1 for layer in model.layers), default=1)
        self._safe_opset = in_use if model.ir_version == 10 else _OPSET_OF_V11
        for layer in running_order(model):
            try:
                self._inference.visit(layer)
            except IrkitError:  # the edit may be about to remove it
                self._inference.fall_back(layer)

    def input(self, name: str, shape: Shape, dtype: np.dtype) -> Ref:
        if self.model.ir_version == 10 and -1 in shape:
            raise InputError("IR v10 has no dynamic sizes. Convert the model to IR v11 first.")
        return self._known(self.builder.parameter(name, shape, dtype))

    def constant(self, values: np.ndarray, like: Ref) -> Ref:
        return self._constant(converted(values, self.builder.dtype(like)))

    def _constant(self, values: np.ndarray) -> Ref:
        return self._known(self.builder.const(values, values.dtype))

    def _known(self, source: Ref) -> Ref:
        self._inference.visit(self.model.layer(source.layer))
        return source

    def add(self, new: NewLayer) -> Layer:
        if new.type not in OPS:
            raise unknown_name("op", new.type, [each.type for each in OPS.values()])
        entry = OPS[new.type]
        drafts, errors = [], []
        for opset in self._opsets(entry, new):
            try:
                layer = self.builder.layer(entry.type, self._inputs(entry, opset, new), opset, Attributes(), new.name)
                with self.watching(layer, self._attributes(entry, layer, new.attributes)) as watched:
                    outputs = self._outputs(layer, new.output_shapes)
                    if (layer.writes_state or entry is ReadValue) and not layer.variable_id:
                        raise InputError("It needs a variable_id, which pairs a ReadValue with its Assign.")
                layer.attributes.update(_implied(entry, opset, watched))
                drafts.append((layer, outputs))
            except IrkitError as error:
                errors.append(error)
        if not drafts:
            raise errors[0]
        layer, outputs = min(drafts, key=lambda draft: len(draft[1]))  # later versions of MaxPool add indices
        self.builder.finish(layer, outputs)
        self._inference.visit(layer)
        return layer

    def _opsets(self, entry: type[Op], new: NewLayer) -> list[int]:
        """The versions to try: first the newest that asks no more of a reader than the file does."""
        if new.opset is not None:
            if not isinstance(new.opset, int) or new.opset < entry.versions[0]:
                raise InputError(f"{entry.type} exists from opset {entry.versions[0]} on, not in {new.opset!r}.")
            return [new.opset]
        versions = _versions_with(entry, new.attributes)
        return sorted(versions, key=lambda each: -each if each <= self._safe_opset else each)

    def _inputs(self, entry: type[Op], opset: int, new: NewLayer) -> list[Ref]:
        """Numbers take the type of the data beside them. OpenVINO wants integers as indices, and floats as scales."""
        data = [each for at, each in enumerate(new.operands) if at not in entry.index_operands]
        like = next((each for each in data if isinstance(each, Ref) and self.builder.dtype(each).kind != "b"), None)
        fractional = entry.fractional_operands(opset, new.attributes)

        def operand(at: int, given: Operand) -> Ref:
            is_index = at in entry.index_operands and at not in fractional
            if isinstance(given, Ref):
                if is_index and self.builder.dtype(given).kind == "f":
                    raise InputError(f"Its operand {at} must hold integers. Convert it first.")
                return given
            if is_index:
                return self._constant(converted(given, np.int64 if given.dtype.kind == "f" else given.dtype))
            if like is None or given.dtype == bool:
                return self._constant(given.copy())
            return self._constant(converted(given, np.float32)) if at in fractional else self.constant(given, like)

        return [operand(at, each) for at, each in enumerate(new.operands)]

    def _attributes(self, entry: type[Op] | None, layer: Layer, given: Mapping[str, object]) -> Mapping[str, object]:
        """The first Softmax counts its axis only from the front."""
        axis, rank = given.get("axis"), len(layer.inputs[0].shape) if layer.inputs else 0
        if entry and entry.family is Family.PROBABILITY and isinstance(axis, int) and -rank <= axis < 0:
            return {**given, "axis": axis + rank}
        return given

    def _outputs(self, layer: Layer, stated: Sequence[Shape] | None) -> list[Fact]:
        op, operands = make_op(layer), [self._inference.facts[ref] for ref in layer.sources]
        try:
            return infer_op(op, operands)
        except Undetermined:
            if stated is None:
                raise unknown_shapes() from None
        types = op.output_types(*operands) if isinstance(op, DataDependent) else [operands[0].dtype] * len(stated)
        return [Fact(shape, dtype) for shape, dtype in zip(stated, types, strict=False)]

    def set(self, layer: Layer, attributes: Mapping[str, object]) -> None:
        entry = find_op(layer)
        if entry and (first := _versions_with(entry, attributes)[0]) > max(layer.opset or 1, entry.versions[0]):
            layer.version = f"opset{first}"
        super().set(layer, self._attributes(entry, layer, attributes))

    def infer(self, layer: Layer) -> bool:
        inference, is_resized = self._inference, self.has_new_inputs(layer)
        if is_resized and not layer.is_result and find_op(layer) is None:
            raise unknown_shapes()
        before = [(port.shape, port.precision) for port in layer.outputs]
        inference.visit_again(layer, trusts_ports=not is_resized)
        self.follow_inputs(layer)
        for ref, port in zip(layer.refs, layer.outputs, strict=True):
            fact = inference.facts[ref]
            port.shape, port.precision = fact.shape, spelled_precision(port.precision, fact)
        if is_resized:
            infer_bodies(layer)
        is_constant = any(inference.facts[ref].has_value for ref in layer.refs)
        return is_constant or before != [(port.shape, port.precision) for port in layer.outputs]


def _versions_with(entry: type[Op], attributes: Iterable[str]) -> Sequence[int]:
    """The versions of the op that have these attributes."""
    first = max((_FIRST_OPSET_WITH.get(name, 1) for name in attributes), default=1)
    return [each for each in entry.versions if each >= first] or entry.versions


def _implied(entry: type[Op], opset: int, watched: WatchedAttributes) -> Attributes:
    """The defaults, to be written out. Old readers demand some, and leave others, such as MatMul's flags, unset."""
    axes = len(watched.integers("strides", ()))
    window = {name: [value] * axes for name, value in _NEUTRAL_WINDOW.items() if axes and name in watched.asked}
    absent = {name: value for name, value in (watched.defaults | window).items() if name not in watched}
    if "auto_broadcast" in absent:  # its axis belongs to another mode
        absent = {name: value for name, value in absent.items() if not name.endswith("axis")}
    return Attributes.of(**{name: value for name, value in absent.items() if _versions_with(entry, [name])[0] <= opset})
