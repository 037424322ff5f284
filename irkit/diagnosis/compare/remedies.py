"""Ways round a failure in FP16. Each is tried on the user's input, and offered only if it works."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from irkit.analysis.cost import layer_flops, share_of_flops
from irkit.analysis.dataflow import Dataflow
from irkit.errors import IrkitError
from irkit.ir.element_types import LARGEST_HALF
from irkit.ir.graph import descendants
from irkit.ir.model import Ref
from irkit.mending.mending import mend_on
from irkit.runtime.stepper import Step, Stepper
from irkit.text import counted
from irkit.verify.judging import Judge, Output
from irkit.verify.tolerances import Tolerance


@dataclass(frozen=True)
class Remedy:
    kind: str
    """`mend`, `scale` or `cut`."""
    message: str
    scale: float | None = None
    """What to divide the input by."""
    outputs: tuple[str, ...] = ()
    """Where to cut, ready to pass to `irkit.cut`."""


class Trials:
    """Runs the whole model in both precisions, with one thing changed."""

    def __init__(self, exact: Stepper, half: Stepper, arrays: Sequence[np.ndarray], tolerance: Tolerance) -> None:
        self._exact, self._half, self._arrays, self._tolerance = exact, half, list(arrays), tolerance
        self._model = exact.model
        self._shape_layers = Dataflow(exact.model).shape_only
        self._expected = _run(exact, arrays)

    def mending(self) -> Remedy | None:
        try:
            mended = mend_on(self._model, [self._arrays], self._tolerance)
        except IrkitError:  # a layer below the compared tensors may be one that irkit cannot run
            return None
        if not mended.kept_in_fp32:
            message = "Mend the model: scaled by powers of two, it runs wholly in FP16 and the outputs agree."
            return Remedy("mend", message) if mended.rescaled_layers else None
        message = (
            f"Mend the model: with {counted(len(mended.kept_in_fp32), 'layer')} kept in FP32, on a GPU or on the host, "
            f"the outputs agree. That leaves {share_of_flops(mended.share_in_fp16, self._model)} in FP16."
        )
        return Remedy("mend", message) if mended.share_in_fp16 else None

    def input_scale(self, size: float) -> Remedy | None:
        """`size` is that of the first tensor that leaves the range of FP16."""
        for divisor in _divisors(size):
            with np.errstate(all="ignore"):
                arrays = [
                    np.asarray(each / divisor, each.dtype) if each.dtype.kind == "f" else each for each in self._arrays
                ]
            scaled = _run(self._exact, arrays)
            if self._agree(scaled, _run(self._half, arrays), arrays):
                action = (
                    f"Divide the input by {divisor:.0f}" if divisor > 1 else f"Multiply the input by {1 / divisor:.0f}"
                )
                message = f"{action}: with that input scale, FP16 agrees with FP32. {self._effect(scaled, divisor)}"
                return Remedy("scale", message, scale=divisor)
        return None

    def _effect(self, scaled: list[np.ndarray], divisor: float) -> str:
        if self._agree(self._expected, scaled):
            return "The outputs stay the same, within the tolerance."
        if self._agree(self._expected, [each * divisor for each in scaled]):
            return "The outputs change by the same factor, so scale them back."
        return "It changes the outputs in FP32 too, so it is right only if the model was trained on input of that size."

    def cut_above(self, culprits: Collection[int]) -> Remedy | None:
        """Just above `culprits`, which are layer ids. If that is not enough, as late in running order as will do."""
        if remedy := self._try_cut(set(culprits)):
            return remedy
        order = [step.layer.id for step in self._exact.steps if not step.layer.is_input]
        works, fails = 0, len(order)
        while fails - works > 1:
            middle = (works + fails) // 2
            if found := self._try_cut(set(order[middle:])):
                works, remedy = middle, found
            else:
                fails = middle
        return remedy

    def _try_cut(self, moved: set[int]) -> Remedy | None:
        host = self._host_layers(moved)
        border = [ref for ref, step in self._border(host).items() if not step.layer.is_input]
        if not (host and border and self._agree(self._expected, self._run_halves(border))):
            return None
        flops = {step.layer.id: layer_flops(self._model, step.layer) for step in self._exact.steps}
        share = sum(cost for layer, cost in flops.items() if layer not in host) / (sum(flops.values()) or 1)
        first = next(step.layer.name for step in self._exact.steps if step.layer.id in host)
        message = (
            f"Make a cut above {first!r} and run the rest on the host, in FP32: the outputs then agree. "
            f"That leaves {share_of_flops(share, self._model)} in FP16."
        )
        return Remedy("cut", message, outputs=tuple(map(self._model.tensor_name, border)))

    def _host_layers(self, moved: set[int]) -> set[int]:
        """`moved`, all that follows, and the shape arithmetic that they read: a cut never goes through that."""
        host = descendants(self._model, moved)
        while shapes := {ref.layer for ref in self._read_by(host)} & self._shape_layers:
            host = descendants(self._model, host | shapes)
        return host

    def _read_by(self, host: set[int]) -> dict[Ref, Step]:
        read = {source for step in self._exact.steps if step.layer.id in host for source in step.layer.sources}
        return {ref: step for ref, step in self._device_tensors(host) if ref in read}

    def _border(self, host: set[int]) -> dict[Ref, Step]:
        """What the device must hand over: the tensors that the host reads, and its own share of the outputs."""
        finished = {ref: step for ref, step in self._device_tensors(host) if ref in self._exact.outputs}
        return self._read_by(host) | finished

    def _device_tensors(self, host: set[int]) -> Iterator[tuple[Ref, Step]]:
        return ((ref, step) for step in self._exact.steps if step.layer.id not in host for ref in step.tensors)

    def _run_halves(self, border: list[Ref]) -> list[np.ndarray]:
        exact, half = self._exact, self._half
        handed = [exact.tensors[ref] for ref in border]
        head = half.backend.executor(half.graph.between(half.graph.inputs, handed))(self._arrays)
        tail = exact.graph.between([*exact.graph.inputs, *handed], exact.graph.outputs)
        return exact.backend.executor(tail)([*self._arrays, *head])

    def _agree(self, expected: Sequence[np.ndarray], actual: Sequence[np.ndarray], inputs: object = None) -> bool:
        outputs = [Output("", *each) for each in zip(self._exact.outputs, expected, actual, strict=True)]
        judge = Judge(self._model, self._tolerance, inputs or self._arrays)
        return all(each.ok for each in judge.differences(outputs))


def _run(stepper: Stepper, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
    return stepper.backend.executor(stepper.graph)(arrays)


def _divisors(size: float) -> list[float]:
    """Powers of two, which scale without rounding, mildest first. A later layer may need more room than this one."""
    if not size:
        return []
    if size > LARGEST_HALF:
        least = math.ceil(math.log2(size / LARGEST_HALF)) + 1
        powers = [(least + 1) // 2, least, least + 4, least + 8]  # half as much serves a layer that squares
    else:
        unit = math.floor(math.log2(size))
        powers = [power for power in (unit + 10, unit // 2, unit) if power < 0]
    return [2.0**power for power in dict.fromkeys(powers) if abs(power) < 100]
