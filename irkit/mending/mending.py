"""`mend`: measures, rescales, checks in FP16, and marks what is still wrong."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from irkit.analysis.cost import layer_flops
from irkit.analysis.dataflow import Dataflow
from irkit.checker.profiles import Device, Target, resolve_target
from irkit.errors import InputError, UnsupportedError
from irkit.ir.model import Model
from irkit.ir.precise import is_precise
from irkit.loading import ModelSource, as_model
from irkit.mending.exponents import choose_exponents
from irkit.mending.marking import layers_to_mark, with_marks
from irkit.mending.ranges import Samples, measure
from irkit.mending.rescaling import rescaled
from irkit.mending.rules import Rules
from irkit.mending.streams import Streams
from irkit.ops.generators import one_seed
from irkit.runtime.inputs import Inlet
from irkit.runtime.network import compile
from irkit.text import counted
from irkit.verify import tolerances
from irkit.verify.differences import Difference, worst
from irkit.verify.judging import Judge, Output
from irkit.verify.tolerances import Tolerance

_NAMED = 5


@dataclass(frozen=True)
class Mended:
    model: Model
    rescaled_layers: int
    """How many layers take or give scaled values."""
    difference: Difference
    """The worst of the model's outputs in FP16, against the original's in FP32."""

    @property
    def kept_in_fp32(self) -> list[str]:
        flow = Dataflow(self.model)
        return [layer.name for layer in flow.layers if is_precise(layer) and layer.id not in flow.constant]

    @property
    def share_in_fp16(self) -> float:
        """Of the FLOPs."""
        flops = [(layer_flops(self.model, layer), is_precise(layer)) for layer in self.model.layers]
        return 1 - sum(cost for cost, precise in flops if precise) / (sum(cost for cost, _ in flops) or 1)

    def notes(self, target: Target | None = None) -> Iterator[str]:
        kept = self.kept_in_fp32
        if self.rescaled_layers:
            yield f"Moved powers of two through {counted(self.rescaled_layers, 'layer')}."
        elif not kept:
            yield "Nothing needed mending."
        if kept:
            more = f" and {len(kept) - _NAMED} more" if len(kept) > _NAMED else ""
            yield f"No scale cures {', '.join(map(repr, kept[:_NAMED]))}{more}: marked to stay in FP32."
            yield self._meaning_of_marks(target)
        how = "With those in FP32 and the rest in FP16" if kept else "Wholly in FP16"
        yield f"{how}, the largest difference from FP32 is {self.difference if self.difference.error else 0}."

    def _meaning_of_marks(self, target: Target | None) -> str:
        if target and target.profile.computes_in_fp16:
            return f"{target.title} has no FP32, so `irkit fit` leaves the marked layers to the host."
        reading = "OpenVINO keeps them in FP32 on a GPU"
        if self.model.ir_version < 11:
            reading += ", but reads the mark only after `irkit convert --ir_version 11`"
        return f"{reading}. For a device with no FP32, `irkit fit` leaves them to the host."


def mend(
    model: ModelSource,
    samples: Sequence[Any],
    device: Device | None = None,
    *,
    on_note: Callable[[str], object] | None = None,
) -> Model:
    """The same function in FP32, with its values scaled by powers of two so that it is right in FP16 too.

    samples: a list of typical inputs, each as `irkit.run` takes it. Ranges are measured and FP16 is checked on these.
    device: decides what is said of the layers that no scale cures. These are marked to stay in FP32.
    on_note: is called with each line of the report, as in `on_note=print`.
    """
    model = as_model(model)
    target = None if device is None else resolve_target(device, None, model)
    if isinstance(samples, (np.ndarray, Mapping)):
        samples = [samples]
    if not isinstance(samples, Sequence) or isinstance(samples, str) or not samples:
        raise InputError("samples must be a list of one or more inputs, on which the ranges are measured.")
    mended = mend_on(model, list(map(Inlet(model).arrays, samples)))
    if on_note:
        for note in mended.notes(target):
            on_note(note)
    return mended.model


@one_seed()
def mend_on(model: Model, samples: Samples, tolerance: Tolerance | None = None) -> Mended:
    """`tolerance` is what FP16 may differ by."""
    trial = _HalfTrial(model, samples, tolerance or Tolerance(tolerances.tolerance(model, rounds_weights=True)))
    rules = Rules(Dataflow(model), measure(model, samples))
    exponents = choose_exponents(rules, Streams(rules))
    count = sum(map(bool, exponents.slots.values()))
    scaled = rescaled(rules, exponents) if count else model.copy()
    if (found := trial.difference(scaled)).ok:
        return Mended(scaled, count, found)
    if count and (found := trial.difference(model)).ok:  # it had less headroom, but lost no small values that matter
        return Mended(model.copy(), 0, found)
    marked = with_marks(scaled, layers_to_mark(scaled, samples, lambda each: trial.difference(each).ok))
    if not (found := trial.difference(marked)).ok:
        raise UnsupportedError(f"FP16 differs by {found} even with every layer marked to stay in FP32.")
    return Mended(marked, count, found)


class _HalfTrial:
    """Sets a candidate in FP16 against the original in FP32."""

    def __init__(self, original: Model, samples: Samples, tolerance: Tolerance) -> None:
        self._ports, self._samples = original.outputs, samples
        self._judges = [Judge(original, tolerance, list(arrays)) for arrays in samples]
        self._expected = self._run(original, "fp32")

    def difference(self, candidate: Model) -> Difference:
        found = []
        for judge, expected, actual in zip(self._judges, self._expected, self._run(candidate, "fp16"), strict=True):
            sides = zip(self._ports, expected, actual, strict=True)
            found += judge.differences([Output(port.name, port.ref, *values) for port, *values in sides])
        return worst(found)

    def _run(self, model: Model, precision: str) -> list[list[np.ndarray]]:
        network = compile(model, precision, backend="reference")
        results = (network(list(arrays)) for arrays in self._samples)
        return [[result[place] for place in range(len(self._ports))] for result in results]
