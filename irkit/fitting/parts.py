"""What a plan holds: its parts, its inputs and outputs, and what became of the model's layers."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from irkit.ir.bounds import Bounds, sizes_of
from irkit.ir.element_types import compute_dtype
from irkit.ir.model import Model, Tensor
from irkit.ir.names import names_of
from irkit.ops.builder import Builder

HOST = "host"


@dataclass(frozen=True)
class Part:
    model: Model
    device: str
    """The device's name in lower case, or "host"."""
    plugin: str | None = None
    """The name under which OpenVINO loads the part, if that is not the device's."""
    compiles_to_blob: bool = False

    @property
    def place(self) -> str:
        return "the host" if self.device == HOST else self.device.upper()

    @property
    def engine_device(self) -> str:
        return self.plugin or self.device.upper()


@dataclass(frozen=True)
class Change:
    """What became of one layer of the original model."""

    layer: str
    type: str
    action: Literal["rewritten", "host"]
    detail: str
    refused: bool = False
    """Whether the layer is on the host because the device cannot run it."""


@dataclass(frozen=True)
class Edge:
    """An input or an output of the whole plan. The first name is the one by which the parts know it."""

    names: tuple[str, ...]
    bounds: Bounds
    dtype: np.dtype


def describe_edges(model: Model) -> tuple[tuple[Edge, ...], tuple[Edge, ...]]:
    def described(tensors: list[Tensor], firsts: list[str]) -> tuple[Edge, ...]:
        return tuple(
            Edge(tuple(dict.fromkeys((first, *names))), tensor.bounds, tensor.dtype)
            for first, names, tensor in zip(firsts, names_of(model, tensors), tensors, strict=True)
        )

    return described(model.inputs, wanted_names(model)), described(model.outputs, [each.name for each in model.outputs])


def wanted_names(model: Model) -> list[str]:
    """The names under which a plan passes tensors to a part: those of its input layers, which old engines go by."""
    return [model.layer(tensor.ref.layer).name for tensor in model.inputs]


def edges_as_model(edges: Sequence[Edge], main_names: Mapping[str, str]) -> Model:
    """A model of inputs alone, so that data is matched and checked as it is for a Network.

    An edge goes by its first name, unless `main_names` has another for that.
    """
    builder = Builder(Model(11))
    for edge in edges:
        made = builder.parameter(main_names.get(edge.names[0], edge.names[0]), sizes_of(edge.bounds), edge.dtype)
        builder.model.port(made).names = edge.names
        builder.model.layer(made.layer).state_bounds(edge.bounds)
    return builder.model


@dataclass(frozen=True, repr=False)
class PlanContents:
    """All that a plan's folder stores."""

    device: str
    release: str
    parts: tuple[Part, ...]
    """In running order."""
    _inputs: tuple[Edge, ...]
    _outputs: tuple[Edge, ...]
    changes: tuple[Change, ...] = field(default=(), kw_only=True)
    notes: tuple[str, ...] = field(default=(), kw_only=True)
    exact: bool = field(default=True, kw_only=True)
    """False if weights were rounded to FP16, or quantisation was stripped."""
    device_share: float = field(default=0.0, kw_only=True)
    """The share of the FLOPs that the device does."""

    @cached_property
    def _input_model(self) -> Model:
        """Its inputs are named as the parts' are."""
        models = [part.model for part in self.parts]
        main_names = {each.layer(port.ref.layer).name: port.name for each in models for port in each.inputs}
        return edges_as_model(self._inputs, main_names)

    @property
    def inputs(self) -> list[Tensor]:
        return self._input_model.inputs

    @property
    def outputs(self) -> list[Tensor]:
        return [replace(each, dtype=compute_dtype(each.dtype)) for each in edges_as_model(self._outputs, {}).inputs]


def part_file(plan: PlanContents, place: int) -> str:
    return f"part{place + 1}_{re.sub('[^a-z0-9]', '', plan.parts[place].device)}.xml"
