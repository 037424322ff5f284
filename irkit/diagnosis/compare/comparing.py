"""Compares a model, layer by layer, with itself in FP16, with another model or with saved tensors."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from irkit.diagnosis.compare import verdicts
from irkit.diagnosis.compare.comparison import Comparison, LayerDifference, OutputDifference
from irkit.diagnosis.compare.counterparts import OtherRun, SavedTensors, inputs_of_other, pair_tensors
from irkit.diagnosis.compare.gaps import Tolerance
from irkit.diagnosis.compare.remedies import Trials
from irkit.diagnosis.compare.tracing import Trace, Tracer
from irkit.diagnosis.compare.underflow import UnderflowWatch
from irkit.errors import InputError
from irkit.ir.element_types import find_element_type
from irkit.ir.model import Model, Ref
from irkit.loading import ModelSource, as_model
from irkit.media.tensor_files import holds_tensors, read_tensors
from irkit.runtime.backend import Options
from irkit.runtime.inputs import Inlet, random_inputs
from irkit.runtime.stepper import Stepper

HALF_RTOL, SINGLE_RTOL = 0.03, 0.001


def compare(
    model: ModelSource,
    x: Any = None,
    precision: str | None = None,
    against: ModelSource | Mapping[str, Any] | None = None,
    *,
    rtol: float | None = None,
    atol: float = 0.0,
    threads: int | None = None,
    backend: str = "numba",
) -> Comparison:
    """Finds where a model's numbers go wrong. Without `x`, the input is seeded random values.

    precision: how `model` runs. By default "fp16" when it is compared with itself, and "fp32" with `against`.
    against: another model, which runs in FP32; or tensors by name, as a mapping or the path of a .npz.
    rtol, atol: a tensor passes if no value is off by more than atol + rtol times the tensor's largest value. Labels
        pass if at most the share rtol of them differ. rtol is 0.03 where FP16 or a device takes part, and else 0.001.
    """
    model = as_model(model)
    options = Options(precision or ("fp16" if against is None else "fp32"), threads, backend)
    arrays = Inlet(model).arrays(random_inputs(model) if x is None else x)
    other = None if against is None else _opened(model, against)
    all_single = isinstance(other, Model) and options.precision == "fp32" and _stores_half(model) == _stores_half(other)
    tolerance = Tolerance((SINGLE_RTOL if all_single else HALF_RTOL) if rtol is None else rtol, atol)
    setting = _Setting(model, arrays, options, tolerance)
    if isinstance(other, Model):
        return _with_model(setting, other)
    if other is not None:
        return _with_saved(setting, SavedTensors(model, other))
    if options.precision != "fp16":
        raise InputError(
            "FP32 against FP32 cannot differ. Ask for fp16, or name a model or tensors to compare against."
        )
    return _half_with_single(setting, {port.ref: port.name for port in model.outputs})[0]


def _opened(model: Model, against: ModelSource | Mapping[str, Any]) -> Model | Mapping[str, Any]:
    if isinstance(against, Mapping):
        return against
    if not (isinstance(against, (str, os.PathLike)) and holds_tensors(Path(against))):
        return as_model(against)
    content = read_tensors(Path(against))
    if isinstance(content, dict):
        return content
    if len(model.outputs) != 1:
        raise InputError(
            f"{against} is one array, and the model has {len(model.outputs)} outputs. Save a .npz by name."
        )
    return {model.outputs[0].name: content}


def _stores_half(model: Model) -> bool:
    kinds = (find_element_type(model.precision_of(ref)) for layer in model.layers for ref in layer.refs)
    return any(kind and kind.name == "f16" for kind in kinds)


@dataclass(frozen=True)
class _Setting:
    model: Model
    arrays: Sequence[np.ndarray]
    options: Options
    tolerance: Tolerance

    def stepper(self, outputs: Collection[Ref], precision: str | None = None) -> Stepper:
        return Stepper(self.model, list(outputs), replace(self.options, precision=precision or self.options.precision))

    def comparison(
        self, subject: str, traces: Sequence[Trace], judged: Mapping[Ref, str], underflows: Collection[int] = ()
    ) -> Comparison:
        """With the plainest verdict, and no remedies or notes yet."""
        gaps = {ref: gap for trace in traces for ref, gap in trace.gaps.items()}
        outputs = [
            OutputDifference(name, gaps[ref].kind, gaps[ref].error, gaps[ref].within(self.tolerance))
            for ref, name in judged.items()
            if ref in gaps
        ]
        if not outputs:
            raise InputError("There is nothing to compare: no output that depends on the input has a counterpart.")
        layers = [_layer_difference(trace, trace.step.layer.id in underflows) for trace in traces]
        rtol, atol = float(self.tolerance.relative), float(self.tolerance.absolute)
        return Comparison(subject, verdicts.agreement(layers, outputs, rtol), rtol, atol, layers, outputs, [], [])


def _layer_difference(trace: Trace, underflows_unseen: bool) -> LayerDifference:
    worst = max(trace.gaps.values(), key=lambda gap: gap.error)
    own = trace.own_gaps.values()
    layer = trace.step.layer
    return LayerDifference(
        name=layer.name,
        type=layer.type,
        kind=worst.kind,
        error=worst.error,
        own_error=max(gap.error for gap in own),
        inherited_error=trace.inherited,
        size=worst.size,
        overflow=any(gap.overflow for gap in own) or (worst.overflow and trace.inherited < np.inf),
        underflow=underflows_unseen or any(gap.underflow for gap in own),
    )


def _half_with_single(setting: _Setting, judged: Mapping[Ref, str]) -> tuple[Comparison, LayerDifference | None]:
    """The comparison and, if it fails, the layer at which the failure starts."""
    exact, half = setting.stepper(judged, "fp32"), setting.stepper(judged, "fp16")
    single_run = OtherRun(exact, setting.arrays, {ref: ref for ref in exact.tensors})
    watch = UnderflowWatch(exact, half)
    traces = Tracer(half, single_run, counterpart_is_expected=True).run(setting.arrays, watch)
    del single_run  # it holds the outputs, which the trials below have no room for
    found = setting.comparison("FP16 against FP32", traces, judged, watch.causes.values())
    found = replace(found, notes=list(exact.notes))
    if found.ok:
        return replace(found, verdict=verdicts.half_pass(found.layers, found.outputs)), None

    layers = {trace.step.layer.id: layer for trace, layer in zip(traces, found.layers, strict=True)}
    out_of_range = [each for each, layer in layers.items() if layer.overflow or layer.underflow]
    path = [watch.causes.get(each, each) for each in _path_of_error(traces, judged, setting.tolerance)]
    origin = layers[next((each for each in path if each in out_of_range), path[0])]
    trials = Trials(exact, half, setting.arrays, setting.tolerance)
    if origin.overflow or origin.underflow:
        tried = [trials.input_scale(origin.size), trials.cut_above(out_of_range)]
    else:
        tried = [trials.cut_above(())]
    remedies = list(filter(None, tried))
    verdict = verdicts.half_failure(found.outputs, origin)
    if not remedies:
        verdict += " No input scale or cut that irkit tried mends it: run this model in FP32."
    return replace(found, verdict=verdict, remedies=remedies), origin


def _path_of_error(traces: Sequence[Trace], judged: Collection[Ref], tolerance: Tolerance) -> list[int]:
    """The ids of the layers that carry too much error to the worst output. A fault elsewhere is not to blame."""
    ends = [(gap, trace) for trace in traces for ref, gap in trace.gaps.items() if ref in judged]
    path = [max(ends, key=lambda end: (not end[0].within(tolerance), end[0].error))[1]]
    while path[-1].source and path[-1].inherited > tolerance.relative:
        path.append(path[-1].source)
    return [trace.step.layer.id for trace in reversed(path)]


def _with_model(setting: _Setting, other: Model) -> Comparison:
    model, precision = setting.model, setting.options.precision
    pairs = pair_tensors(model, other)
    their_outputs = {port.ref for port in other.outputs}
    judged = {ref: model.tensor_name(ref) for ref, theirs in pairs.items() if theirs in their_outputs}
    judged |= {port.ref: port.name for port in model.outputs if port.ref in pairs}
    if not judged:
        mine, theirs = ([port.name for port in each.outputs] for each in (model, other))
        raise InputError(f"The models have no output in common: one makes {mine}, and the other {theirs}.")
    stepper = setting.stepper(judged)
    their_stepper = Stepper(other, [pairs[ref] for ref in judged], replace(setting.options, precision="fp32"))
    their_run = OtherRun(their_stepper, inputs_of_other(model, other, setting.arrays), pairs)
    traces = Tracer(stepper, their_run, counterpart_is_expected=precision == "fp16").run(setting.arrays)
    name = other.path.name if other.path else "another model"
    found = setting.comparison(f"{precision.upper()} against {name}", traces, judged)
    alone = [port.name for port in model.outputs if port.ref not in pairs]
    alone += [port.name for port in other.outputs if port.ref not in pairs.values()]
    notes = dict.fromkeys([*stepper.notes, *their_stepper.notes, *_not_compared(alone, "only one model has them")])
    return replace(found, notes=list(notes))


def _with_saved(setting: _Setting, saved: SavedTensors) -> Comparison:
    stepper = setting.stepper(saved.names)
    traces = Tracer(stepper, saved, counterpart_is_expected=False).run(setting.arrays)
    found = setting.comparison(f"{setting.options.precision.upper()} against saved tensors", traces, saved.names)
    compared = {output.name for output in found.outputs}
    skipped = [*saved.unmatched, *(name for name in saved.names.values() if name not in compared)]
    found = replace(found, notes=[*stepper.notes, *_not_compared(skipped, "the model computes no such tensor")])
    if found.ok:
        return found
    in_half, origin = _half_with_single(setting, saved.names)
    if origin is None or not verdicts.half_explains(found.outputs, in_half.outputs):
        return replace(found, verdict=f"{found.verdict} {verdicts.half_excuse(in_half.outputs)}")
    cause = verdicts.half_cause(origin)
    return replace(found, verdict=f"{found.verdict} FP16 can explain it. {cause}", remedies=in_half.remedies)


def _not_compared(names: Sequence[str], reason: str) -> list[str]:
    return [f"Not compared, because {reason}: {', '.join(map(repr, names))}."] if names else []
