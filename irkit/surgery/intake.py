"""Lets a model take its images as a camera gives them: in another layout, and in another element type."""

from dataclasses import dataclass, replace

import numpy as np

from irkit.errors import InputError
from irkit.ir.attributes import Attributes
from irkit.ir.element_types import ElementType, element_type, named_element_type
from irkit.ir.graph import consumers
from irkit.ir.model import Element, Model, Ref, Tensor, find_element
from irkit.legacy.builder import LegacyBuilder
from irkit.media.layout import image_layout
from irkit.ops.builder import Builder

LAYOUTS = ("NCHW", "NHWC")
TYPES = ("u8", "f16", "f32")


@dataclass(frozen=True)
class Intake:
    """What changes for one input. None leaves that as it is."""

    input: Tensor
    layout: str | None
    kind: ElementType | None

    @property
    def takes_bytes(self) -> bool:
        return self.kind is not None and self.kind.name == "u8"

    @property
    def axes(self) -> list[int]:
        """The old axis for each new one."""
        if self.layout is None:
            return list(range(len(self.input.shape)))
        return [0, 2, 3, 1] if self.layout == "NHWC" else [0, 3, 1, 2]

    @property
    def axes_back(self) -> list[int]:
        return np.argsort(self.axes).tolist()


def plan_intake(model: Model, layout: str | None, dtype: object) -> list[Intake]:
    """For each image that changes. A type alone applies to all inputs if none holds an image."""
    wanted, kind = None if layout is None else str(layout).upper(), None if dtype is None else named_element_type(dtype)
    if wanted not in (None, *LAYOUTS):
        raise InputError(f"The layout must be {' or '.join(LAYOUTS)}, not {layout!r}.")
    if kind and kind.name not in TYPES:
        raise InputError(f"The type must be one of {', '.join(TYPES)}, not {dtype!r}.")
    if kind and model.is_legacy and kind.name != "u8":
        raise InputError("An input of legacy IR can only become u8. Its floats follow the file's precision.")
    images = [tensor for tensor in model.inputs if _layout(tensor)]
    if wanted and not images:
        listed = ", ".join(f"{tensor.name!r} {tensor.shape_text}" for tensor in model.inputs)
        raise InputError(f"A layout needs an input with four axes and one or three channels. The model takes {listed}.")
    intakes = [
        Intake(each, None if wanted == _layout(each) else wanted, None if kind == model.type_of(each.ref) else kind)
        for each in images or model.inputs
    ]
    return [each for each in intakes if each.layout or each.kind]


def _layout(tensor: Tensor) -> str | None:
    """As the file records it, else as the shape suggests."""
    if len(tensor.shape) != 4:
        return None
    guess = image_layout(tensor.shape)
    return tensor.layout if tensor.layout in LAYOUTS else guess.name(4) if guess else None


def start_at_input(builder: Builder | LegacyBuilder, ref: Ref) -> None:
    """What follows a legacy Input of bytes computes in the floats of its readers."""
    model = builder.model
    builder.start(layer := model.layer(ref.layer))
    if isinstance(builder, LegacyBuilder) and model.precision_of(ref) == "U8":
        builder.like = next((each for reader in model.consumers(layer) for each in reader.refs), ref)


def add_intake(builder: Builder | LegacyBuilder, intake: Intake) -> None:
    """Changes the input, and gives its readers what they had before."""
    model, ref, old = builder.model, intake.input.ref, intake.input
    layer, readers, old_precision = model.layer(ref.layer), consumers(model)[ref], model.precision_of(ref)
    port = layer.outputs[0]
    start_at_input(builder, ref)
    if intake.layout:
        layer.state_bounds(tuple(old.bounds[axis] for axis in intake.axes))
        if model.ir_version > 10:
            port.extras = _with_layout(port.extras, intake.layout)
    if isinstance(builder, LegacyBuilder):  # the old engine converts at the edge
        ref = builder.add("Permute", ref, shape=old.shape, order=intake.axes_back) if intake.layout else ref
        if intake.kind:
            layer.precision, port.precision = intake.kind.precision, port.precision and intake.kind.precision
    else:
        if intake.kind:
            layer.attributes["element_type"], port.precision = intake.kind.name, intake.kind.precision
            ref = builder.add("Convert", ref, destination_type=element_type(old_precision).name)
        ref = builder.transpose(ref, intake.axes_back)
    for reader, position in readers:
        reader.inputs[position].source = ref


def _with_layout(extras: tuple[Element, ...], layout: str) -> tuple[Element, ...]:
    block = find_element(extras, "rt_info") or Element("rt_info")
    others = (each for each in block.children if each.attributes.get("name") != "layout")
    entry = Element("attribute", Attributes(name="layout", version="0", layout=f"[{','.join(layout)}]"))
    return (*(each for each in extras if each is not block), replace(block, children=(*others, entry)))
