"""Says in plain words what a comparison found."""

from collections.abc import Sequence

from irkit.diagnosis.compare.comparison import LayerDifference
from irkit.ir.element_types import EXACT_HALF_INTEGERS, LARGEST_HALF, SMALLEST_NORMAL_HALF
from irkit.verify.differences import Difference, worst

_AMPLIFIES = 10
_SAME_ORDER = 4
NO_REMEDY = "No input scale or cut that irkit tried mends it. A Myriad has only FP16, so run this model on the host."


def half_pass(outputs: Sequence[Difference], fault: LayerDifference | None) -> str:
    verdict = f"FP16 agrees with FP32 on this input: {_worst(outputs)}."
    if fault:
        return f"{verdict} {half_cause(fault)} Another input may carry that to the outputs."
    return f"{verdict} If a device disagrees, look at its preprocessing, channel order and layout."


def half_failure(outputs: Sequence[Difference], origin: LayerDifference) -> str:
    return f"FP16 differs from FP32 on this input: {_worst(outputs)}. {half_cause(origin)}"


def half_cause(layer: LayerDifference) -> str:
    if layer.rounds_index:
        return (
            f"Layer {layer.name!r} holds an index in a float: its values reach {layer.size:.0f}, "
            f"and FP16 counts exactly only to {EXACT_HALF_INTEGERS}."
        )
    if layer.overflow:
        if layer.size > LARGEST_HALF:
            reason = f"its values reach {layer.size:.3g}, and FP16 ends at {LARGEST_HALF:.0f}"
        else:
            reason = "a weight or a rounded input makes it infinite or NaN"
        return f"Layer {layer.name!r} overflows: {reason}."
    if layer.underflow:
        if layer.size < SMALLEST_NORMAL_HALF:
            reason = f"its values reach only {layer.size:.3g}, and FP16 loses digits below {SMALLEST_NORMAL_HALF:.2g}"
        else:
            reason = f"some of its weights or values are below {SMALLEST_NORMAL_HALF:.2g}, and they matter"
        return f"Layer {layer.name!r} underflows: {reason}."
    if layer.kind != "tensor":
        return f"Rounding decides close calls at {layer.name!r}."
    if layer.error > _AMPLIFIES * max(layer.inherited_error, layer.own_error):
        return f"Layer {layer.name!r} magnifies the rounding of its inputs."
    return f"Rounding adds up, and passes the tolerance at {layer.name!r}."


def agreement(outputs: Sequence[Difference], first: str | None) -> str:
    if all(output.ok for output in outputs):
        return f"They agree within the tolerance: {_worst(outputs)}."
    return f"They differ: {_worst(outputs)}." + (f" The first layer that differs is {first!r}." if first else "")


def half_explains(seen: Sequence[Difference], in_half: Sequence[Difference]) -> bool:
    """Whether FP16 alone moves each failed tensor about as far. Its model is not a device's bits, so no closer."""
    moved = {output.output: output for output in in_half}
    return all(
        not moved[output.output].ok and _SAME_ORDER * moved[output.output].error >= output.error
        for output in seen
        if not output.ok
    )


def half_excuse(in_half: Sequence[Difference]) -> str:
    return (
        f"FP16 does not explain it: in FP16, {_worst(in_half)}. "
        "Look at the device's preprocessing, channel order and layout."
    )


def _worst(outputs: Sequence[Difference]) -> str:
    largest = worst(outputs)
    return f"the largest difference is {largest}" if largest.error else "no output changes"
