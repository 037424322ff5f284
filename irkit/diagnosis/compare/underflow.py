"""Finds underflow that is small beside its own tensor, and does harm only in the layer that reads it.

A logarithm, a division or a large weight can blow up values that FP16 lost. Where the error jumps, the layer runs again
in FP32 with nothing changed but the tiny values of one operand. If that alone does the harm, it is the cause.
"""

from dataclasses import replace

import numpy as np

from irkit.diagnosis.compare.gaps import HARMFUL_UNDERFLOW
from irkit.diagnosis.compare.tracing import Trace
from irkit.ir.element_types import SMALLEST_NORMAL_HALF
from irkit.ir.model import Ref
from irkit.ops.interpreter import Values
from irkit.runtime.half import round_to_half
from irkit.runtime.stepper import Step, Stepper
from irkit.verify.differences import difference
from irkit.verify.tolerances import Tolerance

_JUMP = 4


class UnderflowWatch:
    """An observer for the tracer of an FP16 run."""

    def __init__(self, exact: Stepper, half: Stepper) -> None:
        self.causes: dict[int, int] = {}
        """By layer id: for a layer that shows the harm, the one whose output or weights underflow."""
        self._exact, self._rounded = exact, half.graph.rounded
        self._steps = {step.layer.id: step for step in exact.steps}
        self._makers = {ref: step for step in reversed(exact.steps) for ref in step.part.outputs}

    def __call__(self, trace: Trace, values: Values) -> None:
        floor = max(HARMFUL_UNDERFLOW, _JUMP * trace.inherited)
        if not any(gap.kind == "tensor" and gap.error > floor for gap in trace.gaps.values()):
            return
        step = self._steps[trace.step.layer.id]
        operands = {**step.part.constants, **{ref: values[ref] for ref in step.part.inputs}}
        for ref, value in operands.items():
            if value.dtype.kind == "f" and self._does_harm(step, operands, ref):
                self.causes[step.layer.id] = (step if ref in step.part.constants else self._rounder_of(ref)).layer.id
                return

    def _does_harm(self, step: Step, operands: Values, ref: Ref) -> bool:
        value = operands[ref]
        flushed = np.where(np.abs(value) < SMALLEST_NORMAL_HALF, round_to_half(value), value)
        if np.array_equal(flushed, value, equal_nan=True):
            return False
        results = zip(self._run(step, operands), self._run(step, {**operands, ref: flushed}), strict=True)
        return not all(difference("", "tensor", *sides, Tolerance(HARMFUL_UNDERFLOW)).ok for sides in results)

    def _run(self, step: Step, operands: Values) -> list[np.ndarray]:
        part = replace(step.part, constants={ref: operands[ref] for ref in step.part.constants})
        return self._exact.backend.executor(part)(step.operands(operands))

    def _rounder_of(self, ref: Ref) -> Step:
        """The nearest layer at or above a tensor that rounds. Those between only move values."""
        step = self._makers[ref]
        while ref not in self._rounded and not step.layer.is_input and len(step.part.inputs) == 1:
            ref = step.part.inputs[0]
            step = self._makers[ref]
        return step
