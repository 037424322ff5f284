"""Says in plain words what a comparison found."""

from collections.abc import Sequence

from irkit.diagnosis.comparison import LayerDifference, OutputDifference
from irkit.diagnosis.gaps import LARGEST_HALF, SMALLEST_NORMAL_HALF

_AMPLIFIES = 10
_SAME_ORDER = 4


def half_verdict(layers: Sequence[LayerDifference], outputs: Sequence[OutputDifference], rtol: float) -> str:
    if not all(output.ok for output in outputs):
        return f"FP16 explains a difference: {_worst(outputs)}. {half_cause(layers, rtol)}"
    verdict = f"FP16 does not explain a difference on this input: {_worst(outputs)}, which is within the tolerance."
    if fault := _range_fault(layers):
        return f"{verdict} {fault} Another input may carry that to the outputs."
    return f"{verdict} If a device disagrees, look at its preprocessing, channel order and layout."


def half_cause(layers: Sequence[LayerDifference], rtol: float) -> str:
    if fault := _range_fault(layers):
        return fault
    layer = first_beyond(layers, rtol)
    if layer is None:
        return "Nothing overflows or underflows."
    if layer.kind != "tensor":
        return f"Nothing overflows or underflows, but rounding decides close calls at {layer.name!r}."
    if layer.error > _AMPLIFIES * max(layer.inherited_error, layer.own_error):
        return f"Nothing overflows or underflows, but {layer.name!r} magnifies the rounding of its inputs."
    return f"Nothing overflows or underflows, but rounding adds up, and passes the tolerance at {layer.name!r}."


def agreement(layers: Sequence[LayerDifference], outputs: Sequence[OutputDifference], rtol: float) -> str:
    if all(output.ok for output in outputs):
        return f"They agree: {_worst(outputs)}, which is within the tolerance."
    first = first_beyond(layers, rtol)
    return f"They differ: {_worst(outputs)}." + (f" The first layer that differs is {first.name!r}." if first else "")


def half_explains(seen: Sequence[OutputDifference], in_half: Sequence[OutputDifference]) -> bool:
    """Whether FP16 alone moves each failed tensor about as far. Its model is not a device's bits, so no closer."""
    moved = {output.name: output for output in in_half}
    return all(
        not moved[output.name].ok and _SAME_ORDER * moved[output.name].error >= output.error
        for output in seen
        if not output.ok
    )


def half_excuse(in_half: Sequence[OutputDifference]) -> str:
    return (
        f"FP16 does not explain it: in FP16, {_worst(in_half)}. "
        "Look at the device's preprocessing, channel order and layout."
    )


def first_beyond(layers: Sequence[LayerDifference], rtol: float) -> LayerDifference | None:
    return next((layer for layer in layers if layer.error > rtol), None)


def _range_fault(layers: Sequence[LayerDifference]) -> str:
    layer = next((each for each in layers if each.overflow or each.underflow), None)
    if layer is None:
        return ""
    if layer.underflow:
        if layer.size < SMALLEST_NORMAL_HALF:
            lost = f"its values reach only {layer.size:.3g}, and FP16 loses digits below {SMALLEST_NORMAL_HALF:.2g}"
        else:
            lost = f"some of its weights or values are below {SMALLEST_NORMAL_HALF:.2g}, and they matter"
        return f"Layer {layer.name!r} underflows: {lost}."
    if layer.size > LARGEST_HALF:
        return (
            f"Layer {layer.name!r} overflows: its values reach {layer.size:.3g}, and FP16 ends at {LARGEST_HALF:.0f}."
        )
    return f"Layer {layer.name!r} overflows: a weight or a rounded input makes it infinite or NaN."


def _worst(outputs: Sequence[OutputDifference]) -> str:
    output = max(outputs, key=lambda each: (not each.ok, each.error))
    if output.error == float("inf"):
        faults = "a box with no partner" if output.kind == "detections" else "infinities, NaNs or another shape"
        return f"{output.name!r} has {faults}"
    if output.kind == "labels":
        return f"{100 * output.error:.3g}% of the labels in {output.name!r} change"
    if output.kind == "detections":
        return f"the scores and boxes in {output.name!r} move by up to {output.error:.2g}"
    return f"{output.name!r} moves by {100 * output.error:.3g}% of its largest value"
