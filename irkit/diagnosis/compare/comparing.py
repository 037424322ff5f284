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
from irkit.diagnosis.compare.remedies import Trials
from irkit.diagnosis.compare.tracing import Trace, Tracer
from irkit.diagnosis.compare.underflow import UnderflowWatch
from irkit.errors import InputError
from irkit.ir.element_types import find_element_type
from irkit.ir.graph import ancestors
from irkit.ir.model import Model, Ref
from irkit.ir.state import variables
from irkit.loading import ModelSource, as_model
from irkit.media.tensor_files import holds_tensors, read_tensors
from irkit.ops.generators import one_seed
from irkit.runtime.backend import Options
from irkit.runtime.inputs import Inlet, random_inputs
from irkit.runtime.stepper import Stepper
from irkit.verify import tolerances
from irkit.verify.differences import Difference, allowances
from irkit.verify.judging import Judge
from irkit.verify.tolerances import Tolerance


@one_seed()
def compare(
    model: ModelSource,
    x: Any = None,
    precision: str | None = None,
    against: ModelSource | Mapping[str, Any] | None = None,
    *,
    rtol: float | None = None,
    atol: float = 0.0,
    threads: int | None = None,
    backend: str | None = None,
) -> Comparison:
    """Finds where a model's numbers go wrong. Without `x`, the input is seeded random values.

    precision: how `model` runs. By default "fp16" when it is compared with itself, and "fp32" with `against`.
    against: another model, which runs in FP32; or tensors by name, as a mapping or the path of a .npz.
    rtol, atol: a value may be off by atol + rtol times the size of its quantity, and the share rtol of labels may
        differ. rtol is 0.03 where FP16 or a device takes part, and else 0.001; for a quantised model, 0.1.
    """
    model = as_model(model)
    options = Options(precision or ("fp16" if against is None else "fp32"), threads, backend)
    arrays = Inlet(model).arrays(random_inputs(model) if x is None else x)
    other = None if against is None else _opened(model, against)
    all_single = isinstance(other, Model) and options.precision == "fp32" and _stores_half(model) == _stores_half(other)
    if rtol is None:
        rtol = max(tolerances.FAST_KERNELS, tolerances.tolerance(model, rounds_weights=not all_single))
    setting = _Setting(model, arrays, options, Tolerance(rtol, atol))
    if isinstance(other, Model):
        return _with_model(setting, other)
    if other is not None:
        return _with_saved(setting, SavedTensors(model, other))
    if options.precision != "fp16":
        raise InputError(
            "FP32 against FP32 cannot differ. Ask for fp16, or name a model or tensors to compare against."
        )
    return _half_with_single(setting, {port.ref: port.name for port in model.outputs} | _only_stored(model)).comparison


def _only_stored(model: Model) -> dict[Ref, str]:
    """The new values of variables, where no output would show their error before the next call."""
    stored = [ref for each in variables(model) if (ref := each.new_value)]
    shown = ancestors(model, [port.ref for port in model.outputs])
    return {ref: model.tensor_name(ref) for ref in stored if ref.layer not in shown}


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

    def judge(self) -> Judge:
        return Judge(self.model, self.tolerance, self.arrays)


@dataclass(frozen=True)
class _Findings:
    comparison: Comparison
    differences: list[Difference]
    """Those of the outputs."""
    origin: LayerDifference | None = None
    """Where a failure in FP16 starts."""

    def amended(self, **changes: Any) -> "_Findings":
        return replace(self, comparison=replace(self.comparison, **changes))


def _findings(
    subject: str,
    traces: Sequence[Trace],
    judged: Mapping[Ref, Difference],
    tolerance: Tolerance,
    underflows: Collection[int] = (),
) -> _Findings:
    """With the plainest verdict, and no remedies yet. The traces take over the errors of `judged`."""
    if not judged:
        raise InputError("There is nothing to compare: no output that depends on the input has a counterpart.")
    for trace in traces:
        for ref in judged.keys() & trace.gaps.keys():
            found = judged[ref]
            trace.gaps[ref] = replace(trace.gaps[ref], kind=found.kind, error=found.error, tolerance=found.tolerance)
    differences = list(judged.values())
    outputs = [OutputDifference(each.output, each.kind, each.error, each.ok) for each in differences]
    layers = [_layer_difference(trace, trace.step.layer.id in underflows) for trace in traces]
    rtol, atol = float(tolerance.relative), float(tolerance.absolute)
    agrees = all(each.ok for each in differences)
    first = None if agrees else next((layer.name for layer in layers if layer.error > rtol), None)
    verdict = verdicts.agreement(differences, first)
    notes = list(allowances(differences))
    return _Findings(Comparison(subject, verdict, rtol, atol, layers, outputs, [], notes, first), differences)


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
        rounds_index=any(gap.rounds_index for gap in own),
    )


def _half_with_single(setting: _Setting, judged: Mapping[Ref, str]) -> _Findings:
    exact, half = setting.stepper(judged, "fp32"), setting.stepper(judged, "fp16")
    single_run = OtherRun(exact, setting.arrays, {ref: ref for ref in exact.tensors})
    watch = UnderflowWatch(exact, half)
    tracer = Tracer(half, single_run, judged, setting.tolerance, counterpart_is_expected=True)
    traces = tracer.run(setting.arrays, watch)
    differences = tracer.judged_by(setting.judge())
    found = _findings("FP16 against FP32", traces, differences, setting.tolerance, watch.causes.values())
    del single_run, tracer  # they hold the outputs, which the trials below have no room for
    found = found.amended(notes=[*exact.notes, *found.comparison.notes])
    if found.comparison.ok:
        fault = next((layer for layer in found.comparison.layers if layer.exceeds_half), None)
        return found.amended(verdict=verdicts.half_pass(found.differences, fault), named_layer=fault and fault.name)

    layers = {trace.step.layer.id: layer for trace, layer in zip(traces, found.comparison.layers, strict=True)}
    out_of_range = [each for each, layer in layers.items() if layer.exceeds_half]
    path = [watch.causes.get(each, each) for each in _path_of_error(traces, judged, setting.tolerance)]
    origin = layers[next((each for each in path if each in out_of_range), path[0])]
    trials = Trials(exact, half, setting.arrays, setting.tolerance)
    if origin.overflow or origin.underflow:
        tried = [trials.mending(), trials.input_scale(origin.size), trials.cut_above(out_of_range)]
        if origin.name in {port.name for port in setting.model.inputs}:  # then the preprocessing is the first suspect
            tried.insert(1, tried.pop(0))
    else:
        tried = [trials.cut_above(out_of_range if origin.rounds_index else ())]
    remedies = list(filter(None, tried))
    verdict = verdicts.half_failure(found.differences, origin)
    if not remedies:
        verdict += f" {verdicts.NO_REMEDY}"
    return replace(found.amended(verdict=verdict, remedies=remedies, named_layer=origin.name), origin=origin)


def _path_of_error(traces: Sequence[Trace], judged: Collection[Ref], tolerance: Tolerance) -> list[int]:
    """The ids of the layers that carry too much error to the worst output. A fault elsewhere is not to blame."""
    ends = [(gap, trace) for trace in traces for ref, gap in trace.gaps.items() if ref in judged]
    path = [max(ends, key=lambda end: (not end[0].ok, end[0].error))[1]]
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
    their_inputs = inputs_of_other(model, other, setting.arrays)
    other_is_expected = precision == "fp16"
    their_run = OtherRun(their_stepper, their_inputs, pairs)
    tracer = Tracer(stepper, their_run, judged, setting.tolerance, counterpart_is_expected=other_is_expected)
    traces = tracer.run(setting.arrays)
    if other_is_expected:
        differences = tracer.judged_by(Judge(other, setting.tolerance, their_inputs), pairs)
    else:
        differences = tracer.judged_by(setting.judge())
    name = other.path.name if other.path else "another model"
    found = _findings(f"{precision.upper()} against {name}", traces, differences, setting.tolerance).comparison
    alone = [port.name for port in model.outputs if port.ref not in pairs]
    alone += [port.name for port in other.outputs if port.ref not in pairs.values()]
    notes = dict.fromkeys([*stepper.notes, *their_stepper.notes, *_not_compared(alone, "only one model has them")])
    return replace(found, notes=[*notes, *found.notes])


def _with_saved(setting: _Setting, saved: SavedTensors) -> Comparison:
    stepper = setting.stepper(saved.names)
    tracer = Tracer(stepper, saved, saved.names, setting.tolerance, counterpart_is_expected=False)
    subject = f"{setting.options.precision.upper()} against saved tensors"
    seen = _findings(subject, tracer.run(setting.arrays), tracer.judged_by(setting.judge()), setting.tolerance)
    skipped = [*saved.unmatched, *(name for ref, name in saved.names.items() if ref not in tracer.outputs)]
    notes = [*stepper.notes, *_not_compared(skipped, "the model computes no such tensor")]
    found = replace(seen.comparison, notes=[*notes, *seen.comparison.notes])
    if found.ok:
        return found
    in_half = _half_with_single(setting, saved.names)
    if in_half.origin is None or not verdicts.half_explains(seen.differences, in_half.differences):
        return replace(found, verdict=f"{found.verdict} {verdicts.half_excuse(in_half.differences)}")
    verdict = f"{found.verdict} FP16 can explain it. {verdicts.half_cause(in_half.origin)}"
    return replace(found, verdict=verdict, remedies=in_half.comparison.remedies, named_layer=in_half.origin.name)


def _not_compared(names: Sequence[str], reason: str) -> list[str]:
    return [f"Not compared, because {reason}: {', '.join(map(repr, names))}."] if names else []
