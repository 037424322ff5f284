"""Finds the head convolutions of a YOLO by the shape of the graph, never by names."""

from collections import Counter

from irkit.checker.survey import Survey
from irkit.ir.model import Layer, Ref
from irkit.ops.traits import Family

_ANCHORS_PER_CELL, _VALUES_PER_BOX = 3, 5
# An anchor-free head gives four sides, each as a distance or as a distribution over 16 or 17 bins.
_BOX_CHANNELS = (4, 64, 68)


def head_tensors(survey: Survey) -> list[Ref]:
    """The output of each head, after its bias. The list is empty if the model is no YOLO."""
    running = [layer for layer in survey.layers if layer.id in survey.running and layer.outputs]
    if regions := [ref for layer in running if layer.kind == "regionyolo" for ref in layer.connected[:1]]:
        return list(dict.fromkeys(_above_moves(survey, ref) for ref in regions))
    if any(layer.kind == "detectionoutput" for layer in running):
        return []
    last = _last_convolutions(survey, running)
    ends = [(layer, _after_bias(survey, layer)) for layer in last]
    heads = [(layer, end) for layer, end in ends if not _is_activated(survey, end)]
    if not heads or not all(_is_pointwise(survey, layer) for layer, _ in heads):
        return []
    shapes = [survey.model.port(end).shape for _, end in heads]
    return [end for _, end in heads] if _form_a_pyramid(shapes) else []


def _last_convolutions(survey: Survey, running: list[Layer]) -> list[Layer]:
    """Those that feed no other, but for the one with which an anchor-free decoder averages its bins."""
    feeds_one: set[int] = set()
    last = []
    for layer in reversed(running):
        is_convolution = survey.traits[layer.id].family is Family.CONVOLUTION
        counts = is_convolution and bool(layer.connected) and not _averages_bins(survey, layer)
        if counts and layer.id not in feeds_one:
            last.append(layer)
        if counts or layer.id in feeds_one:
            feeds_one.update(ref.layer for ref in layer.connected)
    return last[::-1]


def _averages_bins(survey: Survey, convolution: Layer) -> bool:
    source = _above_moves(survey, convolution.connected[0])
    return convolution.outputs[0].shape[1:2] == (1,) and survey.model.layer(source.layer).kind == "softmax"


def _above_moves(survey: Survey, ref: Ref) -> Ref:
    while operands := survey.model.layer(ref.layer).connected:
        traits = survey.traits[ref.layer]
        if not (traits.keeps_values or traits.family is Family.QUANTIZER):
            break
        ref = operands[0]
    return ref


def _after_bias(survey: Survey, convolution: Layer) -> Ref:
    readers = survey.readers.get(Ref(convolution.id), [])
    adds = [layer for layer in readers if layer.kind == "add" and layer.outputs]
    biased = len(readers) == len(adds) == 1 and any(ref.layer in survey.constant for ref in adds[0].connected)
    return Ref(adds[0].id if biased else convolution.id)


def _is_activated(survey: Survey, ref: Ref) -> bool:
    readers = survey.readers.get(ref, [])
    gates = {Ref(layer.id) for layer in readers if layer.kind == "sigmoid"}
    is_swish = any(layer.kind == "multiply" and not gates.isdisjoint(layer.connected) for layer in readers)
    return is_swish or any(survey.traits[layer.id].family is Family.RECTIFIER for layer in readers)


def _is_pointwise(survey: Survey, convolution: Layer) -> bool:
    if not survey.model.is_legacy:
        return len(convolution.inputs) == 2 and convolution.inputs[1].shape[2:] == (1, 1)
    kernel = convolution.attributes.get("kernel") or convolution.attributes.get("kernel-x", "")
    return {size.strip() for size in kernel.split(",")} == {"1"}


def _form_a_pyramid(shapes: list[tuple[int, ...]]) -> bool:
    """Whether the same heads repeat on maps of two or more sizes, with a YOLO's channel counts."""
    if any(len(shape) != 4 for shape in shapes):
        return False
    channels = Counter(shape[1] for shape in shapes)
    sizes = {shape[2:] for shape in shapes}
    levels = min(channels.values()) if any(-1 in size for size in sizes) else len(sizes)
    if levels < 2 or any(count % levels for count in channels.values()):
        return False
    if len(shapes) > levels:
        return not channels.keys().isdisjoint(_BOX_CHANNELS)
    per_anchor, rest = divmod(shapes[0][1], _ANCHORS_PER_CELL)
    return not rest and per_anchor > _VALUES_PER_BOX
