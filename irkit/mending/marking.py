"""Finds few layers to keep in FP32, where scaling alone does not make FP16 agree."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator

from irkit.analysis.dataflow import Dataflow
from irkit.ir.element_types import EXACT_HALF_INTEGERS, LARGEST_HALF
from irkit.ir.graph import all_layers
from irkit.ir.model import Layer, Model, Ref
from irkit.ir.precise import is_precise, mark_precise
from irkit.mending.ranges import Range, Samples, measure
from irkit.mending.rules import Rules
from irkit.mending.streams import Streams


def with_marks(model: Model, layers: Collection[Layer]) -> Model:
    made = model.copy()
    for layer in layers:
        mark_precise(made.layer(layer.id))
        for body in made.layer(layer.id).bodies.values():
            for _, inner in all_layers(body):
                mark_precise(inner)
    return made


def layers_to_mark(model: Model, samples: Samples, agrees: Callable[[Model], bool]) -> list[Layer]:
    """Those at tensors that FP16 cannot hold. If that is not enough, also a short stretch of the running order."""
    flow, ranges = Dataflow(model), measure(model, samples)
    rules = Rules(flow, ranges)
    working = [layer for layer in flow.layers if not (layer.is_terminal or is_precise(layer) or layer.id in flow.fixed)]
    unfit = set(_unfit_tensors(rules, ranges))
    culprits = {
        layer for layer in working if not unfit.isdisjoint([*layer.refs, *dict(rules.read_operands(layer)).values()])
    }

    def is_enough(start: int, stop: int) -> bool:
        return agrees(with_marks(model, culprits.union(working[start:stop])))

    start = stop = count = len(working)
    if not (culprits and is_enough(start, stop)):
        # Bisection only ever settles on a bound that it has seen to be enough, or on the whole model.
        start = count - bisect_left(range(count), True, 1, key=lambda length: is_enough(count - length, count))
        stop = bisect_left(range(count), True, start + 1, key=lambda end: is_enough(start, end))
    marked = culprits.union(working[start:stop])
    return [layer for layer in working if layer in marked]


def _unfit_tensors(rules: Rules, ranges: dict[Ref, Range]) -> Iterator[Ref]:
    masked = Streams(rules).masked
    for ref, measured in ranges.items():
        if ref in rules.flow.float_indices:
            fits = measured.peak <= EXACT_HALF_INTEGERS
        elif ref in masked or not rules.flow.is_data(ref):  # an epsilon or a bias may vanish, and a mask overflow
            fits = measured.highest <= LARGEST_HALF
        else:
            fits = measured.fits_half
        if not fits:
            yield ref
