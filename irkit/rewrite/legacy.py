"""Exact replacements for legacy layers that a device refuses, in layers that old releases have."""

import math
from functools import reduce

import numpy as np

from irkit.ir.model import Layer, Ref
from irkit.legacy.base import LegacyLayer
from irkit.legacy.builder import LegacyBuilder
from irkit.legacy.layers import activations, elementwise, ranking, reshaping
from irkit.legacy.table import effective_kind
from irkit.ops.shape_checks import replaced
from irkit.registry import Registry
from irkit.rewrite.legacy_driver import LegacyRewrite
from irkit.rewrite.patch import only_if

LEGACY_EQUIVALENT: Registry[LegacyRewrite] = Registry(__name__)
equivalent = LEGACY_EQUIVALENT.register
_MAIN_NAMES = {"innerproduct": "FullyConnected", "lrn": "Norm", "logistic": "Sigmoid"}
_ACTIVATIONS = {"sigmoid": "Sigmoid", "tanh": "TanH", "elu": "ELU", "relu": "ReLU", "clamp": "Clamp"}


@equivalent(*_MAIN_NAMES, *_ACTIVATIONS)
def _renamed(g: LegacyBuilder, legacy: LegacyLayer, *inputs: Ref) -> Ref:
    kind = effective_kind(legacy.layer)
    only_if(kind in _MAIN_NAMES or legacy.layer.kind == "activation")
    return g.restate(legacy.layer, *inputs, as_type={**_MAIN_NAMES, **_ACTIVATIONS}[kind], type=None)


@equivalent("Squeeze", "Unsqueeze")
def reshape_by_attribute(g: LegacyBuilder, legacy: LegacyLayer, x: Ref, *target: Ref) -> Ref:
    only_if(all(g.model.layer(ref.layer).is_constant for ref in target))
    return g.reshape(x, legacy.outputs[0])


@equivalent("ReLU6")
def _relu6(g: LegacyBuilder, legacy: activations.ReLU6, x: Ref) -> Ref:
    return g.add("Clamp", x, min=0, max=legacy.high)


@equivalent("Abs")
def _abs(g: LegacyBuilder, legacy: LegacyLayer, x: Ref) -> Ref:
    return g.add("Eltwise", x, g.power(x, scale=-1), operation="max")


@equivalent("Neg")
def _negative(g: LegacyBuilder, legacy: LegacyLayer, x: Ref) -> Ref:
    return g.power(x, scale=-1)


@equivalent("Reciprocal")
def _reciprocal(g: LegacyBuilder, legacy: LegacyLayer, x: Ref) -> Ref:
    return g.power(x, power=-1)


@equivalent("Ceil")
def _ceiling(g: LegacyBuilder, legacy: LegacyLayer, x: Ref) -> Ref:
    return g.power(g.add("Floor", g.power(x, scale=-1)), scale=-1)


@equivalent("SoftSign")
def _soft_sign(g: LegacyBuilder, legacy: LegacyLayer, x: Ref) -> Ref:
    return g.add("Eltwise", x, g.power(_abs(g, legacy, x), shift=1, power=-1), operation="mul")


@equivalent("SoftPlus")
def _soft_plus(g: LegacyBuilder, legacy: LegacyLayer, x: Ref) -> Ref:
    decay = g.add("Exp", g.power(_abs(g, legacy, x), scale=-1))
    return g.add("Eltwise", g.add("ReLU", x), g.add("Log", g.power(decay, shift=1)), operation="sum")


@equivalent("HardSigmoid")
def _hard_sigmoid(g: LegacyBuilder, legacy: activations.HardSigmoid, x: Ref) -> Ref:
    return g.add("Clamp", g.power(x, scale=legacy.alpha, shift=legacy.beta), min=0, max=1)


@equivalent("Selu")
def _selu(g: LegacyBuilder, legacy: activations.Selu, x: Ref) -> Ref:
    return g.power(g.add("ELU", x, alpha=legacy.alpha), scale=legacy.gamma)


@equivalent("ScaleShift")
def _scale_shift(g: LegacyBuilder, legacy: activations.ScaleShift, x: Ref, *weights: Ref) -> Ref:
    """Despite `broadcast`, a blob may hold a value for each channel, and the engine then uses them all."""
    only_if(legacy.shared and not weights)
    only_if(all(np.unique(legacy.values(name)).size == 1 for name in legacy.layer.blobs))
    scale, shift = (
        float(legacy.values(name)[0]) if name in legacy.layer.blobs else absent
        for name, absent in (("weights", 1), ("biases", 0))
    )
    return g.power(x, scale=scale, shift=shift)


@equivalent("Eltwise")
def _eltwise_in_pairs(g: LegacyBuilder, legacy: elementwise.Eltwise, *inputs: Ref) -> Ref:
    only_if(len(inputs) > 2 and set(legacy.coefficients) == {1} and len(set(legacy.inputs)) == 1)
    return reduce(lambda a, b: g.add("Eltwise", a, b, operation=legacy.operation), inputs)


@equivalent("ArgMax")
def _arg_max(g: LegacyBuilder, legacy: ranking.ArgMax, x: Ref) -> Ref:
    shape, axis, count, gives_values = legacy.inputs[0], legacy.axis, legacy.count, legacy.gives_values
    if axis is None:
        only_if(not gives_values)
        x, axis = g.reshape(x, (shape[0], math.prod(shape[1:]))), 1
    axis %= len(g.shape(x))
    kept = replaced(g.shape(x), axis, count)
    k = g.const(np.array([count], np.int32))
    values, places = g.add_many("TopK", x, k, shapes=[kept, kept], axis=axis, mode="max", sort="value")
    g.model.port(places).precision = "I32"
    indices = g.add("Convert", places, precision=g.precision.precision)
    # Myriad needs both outputs, and one that nothing read would become an output of the model.
    both = g.add("Concat", values, indices, shape=replaced(kept, axis, 2 * count), axis=axis)
    found = g.add("Crop", both, shape=kept, axis=axis, offset=0 if gives_values else count, dim=count)
    return found if kept == legacy.outputs[0] else g.reshape(found, legacy.outputs[0])


@equivalent("ShuffleChannels")
def _shuffle_channels(g: LegacyBuilder, legacy: reshaping.ShuffleChannels, x: Ref) -> Ref:
    shape, groups = legacy.inputs[0], legacy.groups
    axis = legacy.axis % len(shape)
    outer, width, inner = math.prod(shape[:axis]), shape[axis] // groups, math.prod(shape[axis + 1 :])
    split = g.reshape(x, (outer, groups, width, inner))
    return g.reshape(g.add("Permute", split, shape=(outer, width, groups, inner), order=(0, 2, 1, 3)), shape)


def _window(g: LegacyBuilder, kernel: tuple[int, ...], strides: tuple[int, ...]) -> dict[str, object]:
    """In the spelling of the file's version."""
    if g.model.ir_version > 2:
        return {"kernel": kernel, "strides": strides, "pads_begin": (0, 0), "pads_end": (0, 0)}
    sizes = {"kernel": kernel, "stride": strides, "pad": (0, 0)}
    return {f"{name}-{axis}": pair[place] for name, pair in sizes.items() for place, axis in enumerate("yx")}


@equivalent("Resample")
def _repeated_pixels(g: LegacyBuilder, legacy: LegacyLayer, x: Ref, *size: Ref) -> Ref:
    """Nearest by a whole factor is a depthwise Deconvolution with a kernel of ones."""
    before, after = legacy.inputs[0], legacy.outputs[0]
    only_if(legacy.layer.attributes.text("type", "").upper().endswith("NEAREST") and len(before) == 4)
    only_if(after[2] % before[2] == after[3] % before[3] == 0)
    factors, channels = (after[2] // before[2], after[3] // before[3]), before[1]
    ones = {"weights": g.weights(np.ones(channels * math.prod(factors)))}
    window = _window(g, factors, factors)
    return g.add("Deconvolution", x, shape=after, blobs=ones, output=channels, group=channels, **window)


@equivalent("ReduceMean", "ReduceMax", "ReduceSum")
def _reduction_as_pooling(g: LegacyBuilder, legacy: LegacyLayer, x: Ref, axes: Ref) -> Ref:
    shape = legacy.inputs[0]
    reduced = sorted(set(legacy.integers(1)))
    only_if(reduced and reduced[0] > 0 and reduced == list(range(reduced[0], reduced[-1] + 1)))
    first, stop = reduced[0], reduced[-1] + 1
    kernel = (math.prod(shape[first:stop]), 1)
    planes = (shape[0], math.prod(shape[1:first]), kernel[0], math.prod(shape[stop:]))
    if (len(shape), reduced) == (4, [2, 3]):
        planes, kernel = (shape[0], shape[1], shape[2], shape[3]), (shape[2], shape[3])
    pooled = (*planes[:2], 1, planes[3] // kernel[1])
    method = {"pool-method": "max" if legacy.layer.kind == "reducemax" else "avg", "exclude-pad": True}
    source = x if planes == shape else g.reshape(x, planes)
    made = g.add("Pooling", source, shape=pooled, **method, **_window(g, kernel, (1, 1)))
    if legacy.layer.kind == "reducesum":
        made = g.power(made, scale=math.prod(kernel))
    return made if pooled == legacy.outputs[0] else g.reshape(made, legacy.outputs[0])


@equivalent("ReduceMean", "ReduceMax", "ReduceMin", "ReduceSum")
def _axes_from_start(g: LegacyBuilder, legacy: LegacyLayer, x: Ref, axes: Ref) -> Ref:
    named = legacy.integers(1)
    only_if(min(named, default=0) < 0)
    return g.restate(legacy.layer, x, g.const(np.array([axis % len(legacy.inputs[0]) for axis in named], np.int32)))


def legacy_equivalents(layer: Layer) -> list[LegacyRewrite]:
    return LEGACY_EQUIVALENT.all(effective_kind(layer))
