"""An estimate of the memory that a model needs on a device. `docs/devices.md` says how close it comes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from irkit.analysis.cost import parameter_count
from irkit.analysis.open_sizes import open_inputs
from irkit.checker.profiles import Target
from irkit.checker.survey import Survey
from irkit.checker.verdicts import DeviceFinding
from irkit.errors import ModelError
from irkit.ir.model import Layer, Ref
from irkit.ops.traits import Family

MEMORY_RULE = "device-memory"
_MEGABYTE = 10**6
# The estimate can be this far under and over what the compiler asks for. Between them, only a compile can tell.
_LEAST_RATIO, _MOST_RATIO = 0.65, 1.25
_LARGEST_SPREAD_KERNEL = 15


@dataclass(frozen=True)
class MemoryNeed:
    """In bytes."""

    tensors: int
    """The inputs, and the other tensors that are alive together at the busiest layer."""
    weights: int
    busiest: Layer | None

    @property
    def total(self) -> int:
        return self.tensors + self.weights


def memory_need(survey: Survey, float_bytes: int) -> MemoryNeed:
    """The layers run in the file's order, on one item of a batch at a time. A dynamic dimension counts as 1."""
    model = survey.model

    def size(ref: Ref) -> int:
        kind = model.type_of(ref)
        width = min(kind.dtype.itemsize, 4) if kind and kind.dtype.kind in "iu" else float_bytes
        return width * abs(math.prod(model.port(ref).shape))

    running = [layer for layer in survey.layers if layer.id in survey.running]
    inputs = sum(size(ref) for layer in running if layer.is_input for ref in layer.refs)
    layers = [layer for layer in running if not layer.is_terminal]
    last_reader = {ref: layer for layer in layers for ref in (*layer.refs, *layer.connected)}
    alive: dict[Ref, int] = {}
    held, peak, busiest = 0, 0, None
    for layer in layers:
        alive.update((ref, size(ref)) for ref in layer.refs)
        held += sum(alive[ref] for ref in layer.refs)
        if (busy := held + float_bytes * _spread_input(survey, layer)) > peak:
            peak, busiest = busy, layer
        for ref in {*layer.connected, *layer.refs}:
            if last_reader[ref] is layer and ref not in survey.outputs:
                held -= alive.pop(ref, 0)
    return MemoryNeed(inputs + peak // survey.batch, float_bytes * parameter_count(model), busiest)


def _spread_input(survey: Survey, layer: Layer) -> int:
    """Myriad makes most transposed convolutions plain ones, on an input spread to the output's size: its values."""
    if survey.model.is_legacy or survey.traits[layer.id].family is not Family.TRANSPOSED_CONVOLUTION:
        return 0
    try:
        data, weights, output = (survey.model.port(ref).shape for ref in (*layer.connected[:2], *layer.refs))
        is_padded = any(layer.attributes.integers("output_padding", ()))
    except (ModelError, ValueError):  # lint names a bad attribute or a missing port
        return 0
    is_depthwise = len(weights) > len(data) and weights[1] == 1
    if is_depthwise or is_padded or max(weights[-2:], default=0) > _LARGEST_SPREAD_KERNEL:
        return 0
    return abs(math.prod((*data[:2], *output[2:])))


def memory_findings(survey: Survey, target: Target) -> Iterator[DeviceFinding]:
    """An error if the model cannot fit, and a warning if it may not."""
    if not (megabytes := target.profile.memory_mb):
        return
    need = memory_need(survey, 2 if target.profile.computes_in_fp16 else 4)
    if (ratio := need.total / (megabytes * _MEGABYTE)) < _LEAST_RATIO:
        return
    is_certain = ratio > _MOST_RATIO
    amount = "at least" if open_inputs(survey.model) else "about"
    message = f"The model needs {amount} {need.total / _MEGABYTE:.0f} MB, and {target.title} has {megabytes} MB. "
    message += "The compiler may take it, but it will not load." if is_certain else "It may not load."
    if need.weights > need.tensors or need.busiest is None:
        message, step = f"{message} Most of that is weights.", "Use a smaller model."
    else:
        message += f" The most is held at layer {need.busiest.name!r}."
        step = "Give the model a smaller input: irkit reshape --input_shape."
    yield DeviceFinding(MEMORY_RULE, "error" if is_certain else "warning", None, message, step)
