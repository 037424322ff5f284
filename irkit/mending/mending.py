"""`mend`: measures, rescales, checks in FP16, and marks what is still wrong."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any

from irkit.analysis.dataflow import Dataflow
from irkit.checker.profiles import Device, resolve_target
from irkit.errors import UnsupportedError
from irkit.ir.model import Layer, Model
from irkit.loading import ModelSource, as_model
from irkit.mending.exponents import choose_exponents
from irkit.mending.marking import layers_to_mark, with_marks
from irkit.mending.mended import Mended
from irkit.mending.ranges import measure
from irkit.mending.rescaling import rescaled
from irkit.mending.rules import Rules
from irkit.mending.streams import Streams
from irkit.mending.trial import HalfTrial
from irkit.ops.generators import one_seed
from irkit.surgery.folding_record import forget_steps_in_graph
from irkit.verify.tolerances import Tolerance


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
    mended = mend_on(model, samples)
    if on_note:
        for note in mended.notes(target):
            on_note(note)
    return mended.model


@one_seed()
def mend_on(model: Model, samples: Sequence[Any], tolerance: Tolerance | None = None) -> Mended:
    """`tolerance` is what FP16 may differ by."""
    return _mended(model, HalfTrial(model, samples, tolerance))


@one_seed()
def mend_device_share(model: Model, host: Collection[Layer], samples: Sequence[Any], rtol: float | None) -> Mended:
    """For a plan, whose `host` layers run in FP32 anyway. It changes only a model that is wrong."""
    trial, marked = HalfTrial(model, samples, None if rtol is None else Tolerance(rtol)), with_marks(model, host)
    found = trial.difference(marked)
    return Mended(model, found) if found.ok else replace(_mended(marked, trial), unmended=found)


def _mended(model: Model, trial: HalfTrial) -> Mended:
    forget_steps_in_graph(model := model.copy())  # their constants may be scaled
    rules = Rules(Dataflow(model), measure(model, trial.samples))
    exponents = choose_exponents(rules, Streams(rules))
    count = sum(map(bool, exponents.slots.values()))
    scaled = rescaled(rules, exponents) if count else model
    if (found := trial.difference(scaled)).ok:
        return Mended(scaled, found, count)
    if count and (found := trial.difference(model)).ok:  # it has less headroom, but loses no small values that matter
        return Mended(model, found)
    kept = layers_to_mark(scaled, trial.samples, lambda each: trial.difference(each).ok)
    marked = with_marks(scaled, kept)
    if not (found := trial.difference(marked)).ok:
        raise UnsupportedError(f"FP16 differs by {found} even with every layer marked to stay in FP32.")
    return Mended(marked, found, count, [layer.name for layer in kept])
