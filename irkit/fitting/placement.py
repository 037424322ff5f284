"""Layers that a device would accept, but that a sound plan keeps on the host. Each comes with the reason."""

from collections.abc import Iterator

from irkit.analysis.open_sizes import open_inputs
from irkit.checker.profiles import Target
from irkit.checker.verdicts import DeviceFinding
from irkit.fitting.partition import Stage, Workload
from irkit.ir.element_types import EXACT_HALF_INTEGERS, F16
from irkit.ir.model import Model, Ref
from irkit.ir.precise import is_precise

Reasons = Iterator[tuple[int, str]]


def data_dependent_layers(flow: Workload, target: Target) -> Reasons:
    """Before 2022.1, an engine pads such a tensor to its largest size, which gives other numbers."""
    if max(target.ir_versions) <= 10 or target.profile.prefers_static_shapes:
        is_static = not open_inputs(flow.model)  # only then does an open size come from the data
        for layer in flow.layers:
            is_open = any(-1 in port.shape for port in (*layer.inputs, *layer.outputs))
            if layer.id in flow.varying or (is_static and is_open):
                yield layer.id, "Its shape depends on the data."


def unknown_layers(flow: Workload, findings: list[DeviceFinding]) -> Reasons:
    """The host surely runs them. Where even a convolution is in doubt, the evidence is too thin to plan by."""
    unknown = {each.layer_id: each.message for each in findings if each.rule == "unknown-layer"}
    if not any(layer.kind == "convolution" and layer.id in unknown for layer in flow.working):
        yield from ((layer.id, unknown[layer.id]) for layer in flow.working if layer.id in unknown)


def precise_layers(flow: Workload, target: Target) -> Reasons:
    if target.profile.computes_in_fp16:
        marked = (layer for layer in flow.working if is_precise(layer) and layer.id not in flow.constant)
        yield from ((layer.id, "It needs FP32, which the device does not have.") for layer in marked)


def rounded_indices(flow: Workload, target: Target) -> Reasons:
    """The layers that make or read indices held as floats, where these can be too large for FP16."""
    outputs = {tensor.ref for tensor in flow.model.outputs}
    for ref, places in flow.float_indices.items():
        is_used = flow.readers[ref] or ref in outputs  # a MaxPool has a port for indices that few models read
        if is_used and (reason := _why_rounded(flow.model, ref, places, target)):
            makers = _builders(flow, ref)
            yield from ((each, reason) for each in (*makers, *(reader.id for reader in flow.readers[ref])))
    for layer in flow.working:
        for inner, ref, places in flow.float_indices_inside(layer):
            if reason := _why_rounded(inner.model, ref, places, target):
                yield layer.id, reason


def _why_rounded(model: Model, ref: Ref, places: int, target: Target) -> str | None:
    in_half = target.profile.computes_in_fp16 or model.type_of(ref) == F16
    if in_half and (top := places - 1) > EXACT_HALF_INTEGERS:
        return f"It has indices up to {top:,} as floats, and FP16 is exact only up to {EXACT_HALF_INTEGERS:,}."
    return None


def _builders(flow: Workload, index: Ref) -> set[int]:
    """The maker of an index, and the sums and products above it whose size nothing tells."""
    found, pending = {index.layer}, [index]
    while pending:
        ref = pending.pop()
        if flow.index_arithmetic(ref):
            for term in flow.reads[ref.layer]:
                if flow.index_arithmetic(term) and term not in flow.float_indices and term.layer not in found:
                    found.add(term.layer)
                    pending.append(term)
    return found


def awkward_crossings(flow: Workload, stages: list[Stage]) -> Reasons:
    """The device's layers that touch a tensor which cannot pass between two parts."""
    model = flow.model
    edges = {tensor.ref for tensor in (*model.inputs, *model.outputs)}
    for stage in (each for each in stages if each.on_device):
        members = {layer.id for layer in stage.layers}
        for ref in {*stage.inputs, *stage.outputs} - edges:
            if reason := _why_awkward(flow, ref):
                touching = {ref.layer} if ref.layer in members else {each.id for each in flow.readers[ref]} & members
                yield from ((layer_id, reason) for layer_id in touching)


def _why_awkward(flow: Workload, ref: Ref) -> str | None:
    """Old engines cannot take truth values in or give them out, and have no layout for a scalar."""
    kind, shape = flow.model.type_of(ref), flow.model.port(ref).shape
    if (kind and kind.name == "boolean") or not shape:
        return "Its truth values or scalars would have to pass between the device and the host."
    if ref.layer in flow.varying and -1 not in shape:  # a port from IR v10 holds only an upper bound
        return "Its shape depends on the data."
    return None
