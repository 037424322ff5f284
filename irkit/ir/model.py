"""The graph: layers, ports and blobs as the file has them, whatever the IR version."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from irkit.errors import IrkitError, ModelError
from irkit.ir.attributes import Attributes, parse_size
from irkit.ir.bounds import Bounds, Dimension, bounds_text, parse_range, sizes_of
from irkit.ir.element_types import ElementType, element_type, find_element_type
from irkit.ir.metadata import recorded_layout, rt_info
from irkit.ir.weights import Blob, WeightsFile

if TYPE_CHECKING:
    import networkx

Shape = tuple[int, ...]
"""-1 stands for a dynamic dimension."""
FIRST_MODERN_VERSION = 10
MOST_DIMENSIONS = 32  # as in NumPy 1
REPLACED_KINDS: set[str] = set()
"""The built-in types that `register_layer` has defined anew, in lower case. Such a layer keeps no state."""


class Ref(NamedTuple):
    """A tensor: an output port, by its layer's id and its position. It stays valid in copies of the model."""

    layer: int
    port: int = 0


@dataclass(frozen=True)
class Element:
    """XML that the graph does not model (metadata, port maps, statistics), kept to be written again."""

    tag: str
    attributes: Attributes = field(default_factory=Attributes)
    children: tuple[Element, ...] = ()
    text: str | None = None
    blob: Blob | None = None
    """The bytes of a mean image; its offset and size are written from this."""

    def find(self, tag: str) -> Element | None:
        return find_element(self.children, tag)

    def find_all(self, tag: str) -> list[Element]:
        return [child for child in self.children if child.tag == tag]


def find_element(elements: Iterable[Element], tag: str) -> Element | None:
    return next((element for element in elements if element.tag == tag), None)


@dataclass
class Port:
    id: int
    shape: Shape
    precision: str | None = None
    names: tuple[str, ...] = ()
    source: Ref | None = None
    """On an input port: the tensor that feeds it."""
    tag_attributes: dict[str, str] = field(default_factory=dict, repr=False)
    extras: tuple[Element, ...] = field(default=(), repr=False)
    edge_attributes: dict[str, str] | None = field(default=None, repr=False)
    """What the <edge> that feeds the port has beside its two ends."""

    @property
    def rt_info(self) -> dict[str, Any]:
        return rt_info(self.extras)

    def copy(self) -> Port:
        return Port(**vars(self))  # several times quicker than `replace`


@dataclass(eq=False)
class Layer:
    id: int
    name: str
    type: str
    version: str | None = None
    """The opset, in IR v10 and v11."""
    attributes: Attributes = field(default_factory=Attributes)
    inputs: list[Port] = field(default_factory=list)
    """In operand order."""
    outputs: list[Port] = field(default_factory=list)
    blobs: dict[str, Blob] = field(default_factory=dict, repr=False)
    """By element name. A Const has one, named "custom", in every IR version."""
    precision: str | None = None
    bodies: dict[str, Model] = field(default_factory=dict, repr=False)
    """Subgraphs by element name: "body", "then_body", "else_body"."""
    extras: tuple[Element, ...] = field(default=(), repr=False)
    tag_attributes: dict[str, str] = field(default_factory=dict, repr=False)
    data_element: Element | None = field(default=None, repr=False)
    """The tag and children of the attribute element, where they are not a plain <data>."""
    output_names: tuple[str, ...] = field(default=(), repr=False)
    """A Result's own names for its tensor, in IR v11. They tell apart two outputs that share one."""
    origin: str | None = field(default=None, repr=False)
    """The layer of the user's file that a rewrite made this one from. It is not saved."""

    @property
    def kind(self) -> str:
        """The type in lower case: readers match types without regard to case."""
        return self.type.lower()

    @property
    def opset(self) -> int | None:
        """N of `version="opsetN"`; None for legacy layers and extensions."""
        number = (self.version or "").removeprefix("opset")
        return int(number) if number.isdecimal() and len(number) < 9 else None

    @property
    def rt_info(self) -> dict[str, Any]:
        return rt_info(self.extras)

    @property
    def is_input(self) -> bool:
        return self.kind in ("input", "parameter")

    @property
    def is_constant(self) -> bool:
        return self.kind in ("const", "constant")

    @property
    def is_result(self) -> bool:
        return self.kind == "result"

    @property
    def reads_state(self) -> bool:
        """Whether it is a ReadValue, or the Memory layer of a pair that has the output."""
        is_reader = self.kind == "readvalue" or (self.kind == "memory" and not self.inputs)
        return is_reader and bool(self.outputs) and self.kind not in REPLACED_KINDS

    @property
    def writes_state(self) -> bool:
        is_writer = self.kind == "assign" or (self.kind == "memory" and bool(self.inputs))
        return is_writer and self.kind not in REPLACED_KINDS

    @property
    def variable_id(self) -> str:
        """The variable that it reads or writes."""
        return self.attributes.get("id" if self.kind == "memory" else "variable_id", "")

    @property
    def is_terminal(self) -> bool:
        """Whether it is an input, a constant or a Result, and so computes nothing."""
        return self.is_input or self.is_constant or self.is_result

    @property
    def name_in_file(self) -> str:
        """The name by which the user knows it, even if a rewrite made it."""
        return self.origin or self.name

    @property
    def has_any_rank(self) -> bool:
        """Whether it is an input whose rank is open. Its port has no sizes, like a scalar's."""
        return self.is_input and self.attributes.words("shape", ()) == ("...",)

    @property
    def stated_shape(self) -> Shape:
        """The shape of a Parameter or Const: its attribute's, or its port's where that cannot be read."""
        sizes = () if self.has_any_rank else tuple(map(parse_size, self.attributes.words("shape", ["absent"])))
        known = tuple(size for size in sizes if size is not None)
        return known if len(known) == len(sizes) <= MOST_DIMENSIONS else self.outputs[0].shape

    @property
    def stated_bounds(self) -> Bounds:
        """The sizes that a Parameter or a variable takes. Only an attribute has them: ports say -1."""
        shape, words = self.stated_shape, self.attributes.words("variable_shape" if self.reads_state else "shape", ())
        ranges = map(parse_range, words) if len(words) == len(shape) else [None] * len(shape)
        return tuple(stated or Dimension.of(size) for stated, size in zip(ranges, shape, strict=True))

    def state_shape(self, shape: Shape) -> None:
        """Gives an input another shape. If that is its present one, its bounds stay."""
        if shape != self.stated_shape:
            self.state_bounds(tuple(map(Dimension.of, shape)))
        self.outputs[0].shape = shape

    def state_bounds(self, bounds: Bounds) -> None:
        if "shape" in self.attributes and bounds != self.stated_bounds:
            self.attributes["shape"] = bounds_text(bounds).strip("[]")
        self.outputs[0].shape = sizes_of(bounds)

    @property
    def sources(self) -> list[Ref]:
        """The tensors that feed the layer, in operand order."""
        for port in self.inputs:
            if port.source is None:
                with blame(self):
                    raise ModelError(f"Its input port {port.id} is not connected. `irkit lint` lists such faults.")
        return self.connected

    @property
    def connected(self) -> list[Ref]:
        """As `sources`, for code that leaves an unconnected port to lint."""
        return [port.source for port in self.inputs if port.source is not None]

    @property
    def refs(self) -> list[Ref]:
        """The tensors that the layer makes."""
        return [Ref(self.id, position) for position in range(len(self.outputs))]

    def copy(self) -> Layer:
        return replace(
            self,
            attributes=self.attributes.copy(),
            inputs=[port.copy() for port in self.inputs],
            outputs=[port.copy() for port in self.outputs],
            blobs=dict(self.blobs),
            bodies={tag: body.copy() for tag, body in self.bodies.items()},
            tag_attributes=dict(self.tag_attributes),
        )


@contextmanager
def blame(layer: Layer) -> Iterator[None]:
    """Names the layer in any IrkitError that does not name one yet."""
    try:
        yield
    except IrkitError as error:
        if error.layer is None:
            error.layer = layer.name_in_file
            kind = "" if layer.origin else f" ({layer.type})"  # the type of a rewrite's part is not in the user's file
            error.args = (f"Layer {error.layer!r}{kind}: {error}",)
        raise


@dataclass(frozen=True)
class Tensor:
    """An input or an output of a model."""

    name: str
    shape: Shape
    dtype: np.dtype
    ref: Ref = field(repr=False, compare=False)
    _ranges: Bounds = field(default=(), repr=False, compare=False)
    """What a Parameter says of the sizes that `shape` leaves open."""
    layout: str | None = field(default=None, repr=False, compare=False)
    """Such as "NCHW", if the file records it."""

    @property
    def bounds(self) -> Bounds:
        """For each axis, the least and the most that its size may be."""
        ranges = self._ranges if len(self._ranges) == len(self.shape) else ()
        return tuple(
            ranges[axis] if ranges and size < 0 else Dimension.of(size) for axis, size in enumerate(self.shape)
        )

    @property
    def shape_text(self) -> str:
        return bounds_text(self.bounds)


@dataclass(frozen=True)
class Defect:
    """A fault of structure that the reader stepped over, so that lint can list them all."""

    rule: str
    layer: str | None
    message: str
    edge: Element | None = None
    """An edge that joins nothing. It is saved again as it was."""


class Model:
    """An IR file in memory. Edits work on a copy."""

    def __init__(self, ir_version: int, name: str = "", layers: Iterable[Layer] = ()) -> None:
        self.ir_version = ir_version
        self.name = name
        self.precision: str | None = None
        """The `precision` of <net>, on which legacy layers fall back."""
        self.tag_attributes: dict[str, str] = {}
        self.extras: tuple[Element, ...] = ()
        self.defects: tuple[Defect, ...] = ()
        self.path: Path | None = None
        """The file that the model was loaded from; None after an edit."""
        self.as_written: Model | None = None
        """The model with the file's own ports and blobs, where loading overruled any; None after an edit."""
        self.weights_file: WeightsFile | None = None
        self._by_id: dict[int, Layer] = {}
        self._ordered: tuple[Layer, ...] | None = None
        self._next_id = 0
        for layer in layers:
            self.add(layer)

    @property
    def is_legacy(self) -> bool:
        return self.ir_version < FIRST_MODERN_VERSION

    @property
    def layers(self) -> tuple[Layer, ...]:
        """In file order, which need not be running order."""
        if self._ordered is None:
            self._ordered = tuple(self._by_id.values())
        return self._ordered

    @property
    def inputs(self) -> list[Tensor]:
        layers = [layer for layer in self.layers if layer.is_input and layer.outputs]
        names = [self._input_name(layer) for layer in layers]
        if len(set(names)) < len(names):  # nothing stops a file from giving two tensors one name
            names = [layer.name for layer in layers]
        return [self.describe(name, Ref(layer.id)) for name, layer in zip(names, layers, strict=True)]

    def _input_name(self, layer: Layer) -> str:
        """Its tensor's name, which the exporter gave it, unless the layer's is one of those.

        In IR v10, TensorFlow's `input:0` counts as `input`.
        """
        names = layer.outputs[0].names
        stems = [name.removesuffix(":0") for name in names] if self.ir_version == FIRST_MODERN_VERSION else ()
        return layer.name if self.is_legacy or not names or layer.name in (*names, *stems) else names[0]

    @property
    def outputs(self) -> list[Tensor]:
        if not self.is_legacy:
            return [self._output(result, ref) for result, ref in self.results]
        used = {port.source for layer in self.layers for port in layer.inputs}
        refs = [ref for layer in self.layers if not layer.is_input for ref in layer.refs if ref not in used]
        return [self.describe(self.tensor_name(ref), ref) for ref in refs]

    @property
    def sinks(self) -> list[Layer]:
        """The layers that keep others alive: each Result, and each layer that writes state."""
        return [layer for layer in self.layers if layer.is_result or layer.writes_state]

    @property
    def results(self) -> list[tuple[Layer, Ref]]:
        """Each Result that is fed, with its tensor, in the order of the outputs."""
        return [(layer, ref) for layer in self.layers if layer.is_result for ref in layer.connected]

    def _output(self, result: Layer, ref: Ref) -> Tensor:
        tensor, layout = self.describe(self._output_name(result, ref), ref), recorded_layout(result.inputs[0])
        return replace(tensor, layout=layout) if layout else tensor

    def _output_name(self, result: Layer, ref: Ref) -> str:
        """The tensor's name, unless the Result has picked others from among its names."""
        name, picked = self.tensor_name(ref), result.output_names
        return picked[0] if picked and name not in picked and set(self.port(ref).names) > set(picked) else name

    def describe(self, name: str, ref: Ref) -> Tensor:
        """Any tensor in the form of an input or output."""
        kind = self.type_of(ref)
        dtype: np.dtype
        if self.is_legacy:  # the old engine's edges are float32 whatever the storage
            dtype = np.dtype(np.int32 if kind and kind.name in ("i32", "i64") else np.float32)
        else:
            dtype = kind.dtype if kind else np.dtype(object)
        layer, shape = self.layer(ref.layer), self.port(ref).shape
        ranges = layer.stated_bounds if layer.is_input and -1 in shape else ()
        return Tensor(name, shape, dtype, ref, ranges, recorded_layout(self.port(ref)))

    @property
    def rt_info(self) -> dict[str, Any]:
        """The metadata, as nested dictionaries of text."""
        return rt_info(self.extras)

    # The modules that do the work of the next six need this one.

    def find(self, name: str | None = None, type: str | None = None) -> list[Layer]:
        """The layers that match a glob and a type, in file order."""
        from irkit.ir.names import find_layers

        return find_layers(self, name, type)

    def producers(self, layer: Layer | str) -> list[Layer]:
        """The layers that feed this one, each once and in operand order."""
        from irkit.ir.names import own_layer

        return list(dict.fromkeys(self.layer(ref.layer) for ref in own_layer(self, layer).connected))

    def consumers(self, layer: Layer | str) -> list[Layer]:
        """The layers that read this one, in file order."""
        from irkit.ir.names import own_layer

        made = set(own_layer(self, layer).refs)
        return [each for each in self.layers if not made.isdisjoint(each.connected)]

    def weights(self, layer: Layer | str) -> dict[str, np.ndarray]:
        """A layer's weights by name, in their real shapes, widened and dequantised. The arrays are the caller's."""
        from irkit.analysis.weights import weights_of
        from irkit.ir.names import own_layer

        return weights_of(self, own_layer(self, layer))

    def to_networkx(self) -> networkx.MultiDiGraph:
        """A node for each layer, under its name, and an edge for each operand."""
        from irkit.ir.graph import as_networkx

        return as_networkx(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the .xml and the .bin beside it, in the model's own IR version."""
        from irkit.ir.writer import save

        save(self, path)

    def copy(self, layers: Iterable[Layer] | None = None) -> Model:
        """An independent model with the same metadata, and copies of `layers` (by default, all)."""
        made = Model(
            self.ir_version, self.name, (layer.copy() for layer in (self.layers if layers is None else layers))
        )
        made.precision, made.tag_attributes = self.precision, dict(self.tag_attributes)
        made.extras, made.defects, made.weights_file = self.extras, self.defects, self.weights_file
        made._next_id = max(made._next_id, self._next_id)
        return made

    def new_id(self) -> int:
        self._next_id += 1
        return self._next_id - 1

    def add(self, layer: Layer) -> Layer:
        """Appends a layer, or replaces the one with the same id."""
        self._by_id[layer.id] = layer
        self._next_id = max(self._next_id, layer.id + 1)
        self._ordered = None
        return layer

    def remove(self, layer: Layer) -> None:
        del self._by_id[layer.id]
        self._ordered = None

    def __contains__(self, layer_id: int) -> bool:
        return layer_id in self._by_id

    def layer(self, layer_id: int) -> Layer:
        return self._by_id[layer_id]

    def port(self, ref: Ref) -> Port:
        return self._by_id[ref.layer].outputs[ref.port]

    def tensor_name(self, ref: Ref) -> str:
        """The port's first name, or else the engine's name. An input has the name that `inputs` gives it."""
        layer, names = self.layer(ref.layer), self.port(ref).names
        if layer.is_input and len(layer.outputs) == 1:
            return self._input_name(layer)
        return names[0] if names else self.engine_name(ref)

    def engine_name(self, ref: Ref) -> str:
        """What releases before 2022.1 call a tensor: `layer`, or `layer.i` if the layer has several outputs."""
        layer = self.layer(ref.layer)
        return layer.name if len(layer.outputs) == 1 else f"{layer.name}.{ref.port}"

    def precision_of(self, ref: Ref) -> str:
        """A tensor's element type as the file spells it."""
        layer = self.layer(ref.layer)
        declared = layer.attributes.get("element_type") if layer.is_input or layer.is_constant else None
        return declared or layer.outputs[ref.port].precision or layer.precision or self.precision or "FP32"

    def type_of(self, ref: Ref) -> ElementType | None:
        """A tensor's element type, if irkit knows it."""
        return find_element_type(self.precision_of(ref))

    def blob_type(self, layer: Layer, name: str) -> ElementType:
        return element_type(self.blob_precision(layer, name))

    def blob_precision(self, layer: Layer, name: str) -> str:
        """A blob's own precision, else its layer's, else the output port's, else the net's."""
        of_output = self.precision_of(Ref(layer.id)) if layer.outputs else self.precision
        if not self.is_legacy:
            return of_output or "FP32"
        return layer.blobs[name].precision or layer.precision or of_output or "FP32"

    def constant(self, layer: Layer) -> np.ndarray:
        """The value of a Const layer, in its stored type. It is read-only where it is mapped."""
        with blame(layer):
            if len(layer.outputs) != 1 or min(layer.outputs[0].shape, default=0) < 0:
                raise ModelError("A constant needs one output port, with a static shape.")
            shape = layer.outputs[0].shape
            if 0 in shape:  # OpenVINO still gives it a blob, of one byte
                return np.zeros(shape, element_type(self.precision_of(Ref(layer.id))).dtype)
            if not layer.blobs:
                raise ModelError("It has no data.")
            name = "custom" if "custom" in layer.blobs else next(iter(layer.blobs))
            return layer.blobs[name].decoded(self.blob_type(layer, name), math.prod(shape)).reshape(shape)

    def __str__(self) -> str:
        from irkit.reporting.model_view import model_text

        return model_text(self)

    def _repr_html_(self) -> str:
        from irkit.reporting.model_view import model_cell

        return model_cell(self)

    def __repr__(self) -> str:
        def listed(tensors: list[Tensor]) -> str:
            return ", ".join(f"{tensor.name!r} {list(tensor.shape)}" for tensor in tensors)

        return (
            f"<Model {self.name!r}: IR v{self.ir_version}, {len(self.layers)} layers, "
            f"{listed(self.inputs)} -> {listed(self.outputs)}>"
        )
