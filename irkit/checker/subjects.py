"""The facts that a limit's condition may ask about a layer and its tensors. `docs/devices.md` lists them."""

from __future__ import annotations

import math
import re
from functools import cached_property
from typing import Any

from irkit.checker.survey import Survey
from irkit.ir.graph import all_elements
from irkit.ir.model import Layer, Ref, Shape
from irkit.ops.base import Undetermined

_INTEGER_TYPES = ("i32", "i64", "u32", "u64", "boolean")
_MOST_VALUES = 4096


class TensorFacts:
    def __init__(self, survey: Survey, ref: Ref) -> None:
        self._survey, self._ref = survey, ref

    @property
    def shape(self) -> Shape:
        return self._survey.model.port(self._ref).shape

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return abs(math.prod(self.shape))

    @property
    def type(self) -> str:
        kind = self._survey.model.type_of(self._ref)
        return kind.name if kind else self._survey.model.precision_of(self._ref).lower()

    @property
    def integer(self) -> bool:
        return self.type in _INTEGER_TYPES

    @property
    def constant(self) -> bool:
        return self._ref.layer in self._survey.constant

    @property
    def values(self) -> tuple[Any, ...]:
        if not self.constant:
            raise Undetermined
        return tuple(self._survey.value(self._ref).ravel()[:_MOST_VALUES].tolist())

    @property
    def dynamic(self) -> bool:
        return -1 in self.shape or self._survey.model.layer(self._ref.layer).has_any_rank

    @property
    def any_rank(self) -> bool:
        return self._survey.model.layer(self._ref.layer).has_any_rank

    @property
    def bounded(self) -> bool:
        """Whether no size is without an upper bound. Only an input can state one."""
        return self._ref.layer in self._survey.bounded_inputs or not self.dynamic

    @property
    def layout(self) -> tuple[str, ...]:
        """The names of its axes, in lower case, if the file records them."""
        recorded = all_elements(self._survey.model.port(self._ref).extras)
        text = next((each.attributes["layout"] for each in recorded if "layout" in each.attributes), "")
        return tuple(re.findall(r"[\w?.]+", text.lower()))

    @property
    def floating(self) -> bool:
        kind = self._survey.model.type_of(self._ref)
        return bool(kind and kind.dtype.kind == "f")

    @property
    def varies(self) -> bool:
        return self._ref.layer in self._survey.varying

    @property
    def is_input(self) -> bool:
        return self._survey.model.layer(self._ref.layer).is_input and not self._survey.is_body

    @property
    def is_output(self) -> bool:
        return self._ref in self._survey.outputs and not self._survey.is_body  # a body's results stay on the device

    @property
    def used(self) -> bool:
        return self._ref in self._survey.outputs or bool(self._survey.readers.get(self._ref))

    @property
    def maker(self) -> LayerFacts:
        return LayerFacts(self._survey, self._survey.model.layer(self._ref.layer))

    @property
    def readers(self) -> tuple[LayerFacts, ...]:
        return tuple(LayerFacts(self._survey, layer) for layer in self._survey.readers.get(self._ref, ()))


class LayerFacts:
    def __init__(self, survey: Survey, layer: Layer) -> None:
        self._survey, self._layer = survey, layer

    @property
    def kind(self) -> str:
        return self._layer.kind

    @property
    def ir_version(self) -> int:
        return self._survey.model.ir_version

    @property
    def in_body(self) -> bool:
        return self._survey.is_body

    @property
    def model_inputs(self) -> tuple[TensorFacts, ...]:
        return tuple(TensorFacts(self._survey, ref) for ref in self._survey.inputs)

    @cached_property
    def inputs(self) -> tuple[TensorFacts, ...]:
        return tuple(TensorFacts(self._survey, ref) for ref in self._layer.sources)

    @cached_property
    def outputs(self) -> tuple[TensorFacts, ...]:
        return tuple(TensorFacts(self._survey, ref) for ref in self._layer.refs)

    @property
    def x(self) -> TensorFacts:
        return self.inputs[0]

    @property
    def y(self) -> TensorFacts:
        return self.outputs[0]

    @property
    def needs_batch(self) -> bool:
        """Whether the layer's operands stop fitting when the model is given one item of its batch."""
        return self._survey.batch > 1 and self._layer.id in self._survey.needing_batch

    @property
    def weighted_rows(self) -> int:
        """The rows that it multiplies by one constant matrix."""
        return self._survey.weighted_rows.get(self._layer.id, 0)

    @property
    def model_weighted_rows(self) -> int:
        return sum(self._survey.weighted_rows.values())

    @property
    def body_kinds(self) -> tuple[str, ...]:
        return tuple(layer.kind for body in self._layer.bodies.values() for layer in body.layers)

    @property
    def has_back_edges(self) -> bool:
        return any(each.tag == "back_edges" and each.children for each in self._layer.extras)

    def attr(self, name: str, default: object) -> object:
        """An attribute, read as the type of `default`. Text comes in lower case."""
        attributes = self._layer.attributes
        if isinstance(default, bool):
            return attributes.flag(name, default)
        if isinstance(default, (int, float)):
            number = float(attributes.number(name, default))
            return int(number) if number.is_integer() else number  # so that it can be an index
        if isinstance(default, tuple):
            return attributes.numbers(name, default)
        return attributes.text(name, str(default)).lower()

    def from_data(self, *operands: int) -> bool:
        """Whether one of these inputs is present and known only at run time."""
        return any(not each.constant for place, each in enumerate(self.inputs) if place in operands)

    def has_blob(self, name: str) -> bool:
        return name in self._layer.blobs

    def axes(self, operand: int) -> tuple[int, ...]:
        """An input's values as axes of the first input: none negative, in rising order."""
        return tuple(sorted({int(axis) % self.x.rank for axis in self.inputs[operand].values}))


LAYER_FACTS = tuple(name for name in vars(LayerFacts) if not name.startswith("_"))
TENSOR_FACTS = tuple(name for name in vars(TensorFacts) if not name.startswith("_"))
