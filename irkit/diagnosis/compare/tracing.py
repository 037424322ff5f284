"""Follows the error through a model, and separates what each layer makes from what it inherits.

Two runs move together. The free run is an ordinary one. In the corrected run, each tensor is replaced by its
counterpart as soon as it is made, so the gap at a layer is that layer's own.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from irkit.diagnosis.compare.counterparts import OtherRun, SavedTensors
from irkit.diagnosis.compare.gaps import Gap, with_cause
from irkit.ir.model import Ref
from irkit.ops.interpreter import Values
from irkit.runtime.stepper import Step, Stepper
from irkit.verify.differences import Difference, difference
from irkit.verify.judging import Judge, Output
from irkit.verify.structure import Structure
from irkit.verify.tolerances import Tolerance


@dataclass(frozen=True, eq=False)
class Trace:
    """The gaps at one layer, for those of its outputs that have a counterpart."""

    step: Step
    gaps: dict[Ref, Gap]
    own_gaps: dict[Ref, Gap]
    inherited: float
    """The largest error among the nearest compared tensors above the layer."""
    source: Trace | None = field(repr=False)
    """Where that error was seen."""


Observer = Callable[[Trace, Values], None]
"""Is shown each layer, and the corrected run as it stood before that layer."""


class Tracer:
    def __init__(
        self,
        stepper: Stepper,
        counterpart: OtherRun | SavedTensors,
        judged: Mapping[Ref, str],
        tolerance: Tolerance,
        *,
        counterpart_is_expected: bool,
    ) -> None:
        """Errors are relative to the size of the expected side."""
        self._stepper, self._counterpart, self._judged, self._tolerance = stepper, counterpart, judged, tolerance
        self._counterpart_is_expected = counterpart_is_expected
        self._structure = Structure(stepper.model)
        self.outputs: dict[Ref, Output] = {}
        """After a run: both values of each judged tensor that has a counterpart."""

    def run(self, arrays: Sequence[np.ndarray], observe: Observer | None = None) -> list[Trace]:
        free, corrected = self._stepper.start(arrays), self._stepper.start(arrays)
        seen: dict[Ref, tuple[float, Trace | None]] = {}
        traces = []
        for step in self._stepper.steps:
            above = (seen[ref] for ref in step.part.inputs if ref in seen)
            worst = max(above, key=lambda each: each[0], default=(0.0, None))
            trace = Trace(step, {}, {}, *worst)
            self._take_step(trace, free, corrected, observe)
            for ref, made in zip(step.tensors, step.part.outputs, strict=True):
                seen[made] = (trace.gaps[ref].error, trace) if ref in trace.gaps else worst
            if trace.gaps:
                traces.append(trace)
        return traces

    def judged_by(self, judge: Judge, counterparts: Mapping[Ref, Ref] | None = None) -> dict[Ref, Difference]:
        """After a run. If the judge has the other model, `counterparts` gives its tensor for each of this one's."""
        refs = [ref for ref in self._judged if ref in self.outputs]
        outputs = [replace(self.outputs[ref], ref=counterparts[ref] if counterparts else ref) for ref in refs]
        return dict(zip(refs, judge.differences(outputs), strict=True))

    def _take_step(self, trace: Trace, free: Values, corrected: Values, observe: Observer | None) -> None:
        step = trace.step
        execute = self._stepper.backend.executor(step.part)
        runs_agree = all(free[ref] is corrected[ref] for ref in step.part.inputs)
        results = execute(step.operands(free))
        self._stepper.advance(step, free, results)
        own_results = results if runs_agree else execute(step.operands(corrected))
        del execute  # its buffers go before the counterpart makes its own
        corrections = []
        for ref, value, own in zip(step.tensors, results, own_results, strict=True):
            other = self._counterpart.take(ref, value)
            if other is not None:
                if ref in self._judged:
                    self.outputs[ref] = Output(self._judged[ref], ref, *self._sides(value, other))
                trace.gaps[ref] = self._gap(ref, value, other)
                trace.own_gaps[ref] = trace.gaps[ref] if own is value else self._gap(ref, own, other)
            corrections.append(own if other is None or other.shape != own.shape else _as_type_of(own, other))
        if observe and trace.gaps:
            observe(trace, corrected)
        self._stepper.advance(step, corrected, corrections)

    def _gap(self, ref: Ref, value: np.ndarray, other: np.ndarray) -> Gap:
        expected, actual = self._sides(value, other)
        if self._structure.holds_detections(ref):
            [found] = Judge(self._stepper.model, self._tolerance).differences([Output("", ref, expected, actual)])
        else:
            found = difference("", self._structure.kind(ref, expected, actual), expected, actual, self._tolerance)
        return with_cause(found, expected, actual, is_float_index=ref in self._structure.flow.float_indices)

    def _sides(self, value: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The expected value, then the actual one."""
        return (other, value) if self._counterpart_is_expected else (value, other)


def _as_type_of(own: np.ndarray, other: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        return other.astype(own.dtype, copy=False)
