"""Layers that a device would accept, but that a sound plan keeps on the host. Each comes with the reason."""

import math
from collections.abc import Iterator

from irkit.checker.profiles import Target
from irkit.checker.survey import Survey
from irkit.checker.verdicts import DeviceFinding
from irkit.fitting.partition import Stage, Workload
from irkit.ir.element_types import EXACT_HALF_INTEGERS, find_element_type
from irkit.ir.model import Layer, Model, Ref

Reasons = Iterator[tuple[int, str]]
_MOVES_VALUES = (
    "convert", "reshape", "squeeze", "unsqueeze", "flatten", "transpose", "permute", "concat", "split", "slice",
    "variadicsplit", "stridedslice", "crop", "tile", "broadcast", "gather", "copy",
)  # fmt: skip
_INTEGER_ARITHMETIC = ("add", "subtract", "multiply", "maximum", "minimum")


def data_dependent_layers(flow: Workload, target: Target) -> Reasons:
    """Before 2022.1, an engine pads such a tensor to its largest size, which gives other numbers."""
    if max(target.ir_versions) <= 10:
        for layer_id in Survey(flow.model).varying:
            yield layer_id, "Its shape depends on the data."


def unknown_layers(flow: Workload, findings: list[DeviceFinding]) -> Reasons:
    """The host surely runs them. Where even a convolution is in doubt, the evidence is too thin to plan by."""
    unknown = {each.layer_id: each.message for each in findings if each.rule == "unknown-layer"}
    if not any(layer.kind == "convolution" and layer.id in unknown for layer in flow.working):
        yield from ((layer.id, unknown[layer.id]) for layer in flow.working if layer.id in unknown)


def rounded_indices(flow: Workload, target: Target) -> Reasons:
    """The layers that make or read indices held as floats, where these can be too large for FP16."""
    model = flow.model
    largest: dict[Ref, int] = {}
    for layer in flow.working:
        for ref in layer.refs:
            if bound := _largest_index(model, layer, ref) or _inherited(model, layer, largest):
                largest[ref] = bound
    for ref, bound in largest.items():
        kind = find_element_type(model.precision_of(ref))
        in_half = kind and kind.dtype.kind == "f" and (kind.name == "f16" or target.device == "myriad")
        if in_half and bound > EXACT_HALF_INTEGERS:
            reason = f"It has indices up to {bound:,} as floats, and FP16 is exact only up to {EXACT_HALF_INTEGERS:,}."
            for layer in (model.layer(ref.layer), *flow.readers[ref]):
                yield layer.id, reason


def _largest_index(model: Model, layer: Layer, ref: Ref) -> int:
    """0 for a tensor that holds no indices."""
    shape = layer.inputs[0].shape
    is_integer = _is_integer(model, ref)
    if layer.kind == "argmax":
        axis = layer.attributes.integer("axis", None)
        if axis is None:
            return math.prod(shape[1:]) - 1
        return 0 if layer.attributes.flag("out_max_val", False) else shape[axis] - 1
    if layer.kind == "topk" and (ref.port == 1 or (model.is_legacy and is_integer)):
        return shape[layer.attributes.integer("axis", -1)] - 1
    return shape[-1] - 1 if layer.kind.startswith("ctcgreedydecoder") and ref.port == 0 else 0


def _inherited(model: Model, layer: Layer, largest: dict[Ref, int]) -> int:
    keeps = layer.kind in _MOVES_VALUES or (layer.kind in _INTEGER_ARITHMETIC and _is_integer(model, Ref(layer.id)))
    sources = layer.sources[:1] if layer.kind == "gather" else layer.sources
    return max(largest.get(ref, 0) for ref in sources) if keeps else 0


def _is_integer(model: Model, ref: Ref) -> bool:
    kind = find_element_type(model.precision_of(ref))
    return bool(kind and kind.dtype.kind in "iu")


def awkward_crossings(flow: Workload, stages: list[Stage]) -> Reasons:
    """Old engines cannot take truth values in or give them out, and have no layout for a scalar."""
    model = flow.model
    edges = {tensor.ref for tensor in (*model.inputs, *model.outputs)}
    for stage in (each for each in stages if each.on_device):
        members = {layer.id for layer in stage.layers}
        for ref in {*stage.inputs, *stage.outputs} - edges:
            kind = find_element_type(model.precision_of(ref))
            if (kind and kind.name == "boolean") or not model.port(ref).shape:
                touching = {ref.layer} if ref.layer in members else {each.id for each in flow.readers[ref]} & members
                for layer_id in touching:
                    yield layer_id, "Its truth values or scalars would have to pass between the device and the host."
