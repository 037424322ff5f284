"""Seeded random legacy IR models, each around one layer, to put to a device's compiler."""

import math
import random

import numpy as np

from irkit.ir.attributes import Attributes
from irkit.ir.model import Layer, Model, Port, Ref
from irkit.ir.weights import Blob

RECIPES = []


def recipe(types, ranks=(2, 3, 4, 4, 4, 4, 5)):
    """Enters `make(graph, type, x)` for each of the layer types."""

    def enter(make):
        RECIPES.extend((name, ranks, make) for name in types.split())
        return make

    return enter


class LegacyGraph:
    def __init__(self, seed=0, ir_version=5, precision="FP16"):
        self.model, self.precision, self.random = Model(ir_version, "probe"), precision, random.Random(seed)
        self.model.tag_attributes["batch"] = "1"

    def pick(self, *options):
        return self.random.choice(options)

    def shape(self, ref):
        return self.model.port(ref).shape

    def blob(self, count):
        return Blob.of(np.ones(count, "f2" if self.precision == "FP16" else "f4"))

    def add(self, type, /, *inputs, shapes=None, name=None, blobs=None, precision=None, **attributes):
        """By default the layer has one output, shaped as its first input."""
        layer_id = self.model.new_id()
        ports = [Port(place, self.shape(ref), source=ref) for place, ref in enumerate(inputs)]
        outputs = [Port(len(ports) + place, tuple(shape)) for place, shape in enumerate(shapes or [ports[0].shape])]
        layer = Layer(layer_id, name or f"{type}_{layer_id}", type, None, Attributes.of(**attributes), ports, outputs)
        layer.precision, layer.blobs = precision or self.precision, blobs or {}
        return Ref(self.model.add(layer).id)

    def input(self, shape):
        return self.add("Input", shapes=[shape])

    def const(self, shape):
        return self.add("Const", shapes=[shape], blobs={"custom": self.blob(math.prod(shape))})

    def ints(self, values):
        blobs = {"custom": Blob.of(np.array(values, np.int32))}
        return self.add("Const", shapes=[(len(values),)], blobs=blobs, precision="I32")

    def weights(self, count, biases):
        return {"weights": self.blob(count), **({"biases": self.blob(biases)} if self.pick(0, 1, 1) else {})}


def resized(shape, axis, size):
    return (*shape[:axis], size, *shape[axis + 1 :])


@recipe(
    "ReLU Sigmoid TanH ELU Clamp ReLU6 Power Exp Log Floor Erf Abs Ceil Neg Sin Selu Softsign HardSigmoid GRN "
    "Activation Activation SoftMax LogSoftmax MVN Norm LRN"
)
def same_shape(g, name, x):
    lrn = {"alpha": 1e-4, "beta": 0.75, "local-size": 3, "region": g.pick("across", "same")}
    attributes = {
        "ReLU": {"negative_slope": g.pick(0, 0.1)},
        "ELU": {"alpha": 1},
        "Clamp": {"min": 0, "max": 6},
        "Power": {"power": g.pick(1, 2, 0.5), "scale": 2, "shift": 1},
        "GRN": {"bias": 1},
        "Activation": {"type": g.pick("sigmoid", "tanh", "elu", "relu6", "exp", "relu"), "alpha": 1},
        "SoftMax": {"axis": g.random.randrange(len(g.shape(x)))},
        "MVN": {"eps": 1e-6, "across_channels": g.pick(0, 1), "normalize_variance": g.pick(0, 1)},
        "Norm": lrn,
        "LRN": lrn,
    }
    return g.add(name, x, **attributes.get(name, {}))


@recipe("ScaleShift PReLU Normalize BatchNormalization")
def per_channel(g, name, x):
    shared = g.pick(0, 0, 1)
    count = 1 if shared and name != "BatchNormalization" else g.shape(x)[1]
    if name == "ScaleShift":
        return g.add(name, x, blobs=g.weights(count, count), broadcast=shared)
    if name == "BatchNormalization":
        return g.add(name, x, blobs={"weights": g.blob(count), "biases": g.blob(count)}, epsilon=1e-5)
    extra = {"across_spatial": g.pick(0, 1), "eps": 1e-6} if name == "Normalize" else {}
    return g.add(name, x, blobs={"weights": g.blob(count)}, channel_shared=shared, **extra)


@recipe("Eltwise " * 6)
def eltwise(g, name, x):
    operations = "sum sum mul prod max min sub div pow squared_diff floor_mod equal not_equal less less_equal greater"
    operation = g.pick(*operations.split(), "greater_equal", "logical_and", "logical_or", "logical_xor")
    shape = g.shape(x)
    other = g.pick(shape, shape, shape, (*shape[:2], *[1] * (len(shape) - 2)))
    others = [g.pick(g.input, g.input, g.const)(other) for _ in range(g.pick(1, 1, 2))]
    return g.add(name, x, *others, operation=operation, coeff=g.pick(None, None, None, [0.5, -2, 1][: len(others) + 1]))


@recipe("Convolution Convolution Deconvolution Pooling Pooling", (4, 4, 4, 4, 5))
def windowed(g, name, x):
    batch, channels, *sizes = g.shape(x)
    kernel, stride, pad = g.pick(1, 2, 3, 3), g.pick(1, 1, 2, 3), g.pick(0, 0, 1)
    dilation = 1 if name == "Pooling" else g.pick(1, 1, 1, 2 if min(sizes) > 4 else 1)
    reach = dilation * (kernel - 1) + 1
    window = {"kernel": kernel, "strides": stride, "pads_begin": pad, "pads_end": pad, "dilations": dilation}
    attributes = {key: [value] * len(sizes) for key, value in window.items()}
    if name == "Deconvolution":
        sizes = [stride * (size - 1) + reach - 2 * pad for size in sizes]
    else:
        sizes = [(size + 2 * pad - reach) // stride + 1 for size in sizes]
    if name == "Pooling":
        attributes |= {"pool-method": g.pick("max", "avg"), "exclude-pad": g.pick(True, False)}
        return g.add(name, x, shapes=[(batch, channels, *sizes)], rounding_type="floor", **attributes)
    groups = g.pick(1, 1, 2, channels)
    made = groups * g.pick(1, 2, 4)
    blobs = g.weights(made * channels // groups * kernel ** len(sizes), made)
    return g.add(name, x, shapes=[(batch, made, *sizes)], blobs=blobs, output=made, group=groups, **attributes)


@recipe("FullyConnected Gemm")
def product(g, name, x):
    shape = g.shape(x)
    if name == "Gemm":
        return g.add(name, x, g.input(resized(shape, len(shape) - 2, shape[-1])), transpose_a=False, transpose_b=False)
    return g.add(name, x, shapes=[(shape[0], 6)], blobs=g.weights(6 * math.prod(shape[1:]), 6), **{"out-size": 6})


@recipe("Interp Resample Resample ReorgYolo", (4,))
def resize(g, name, x):
    batch, channels, height, width = g.shape(x)
    if name == "ReorgYolo":
        return g.add(name, x, shapes=[(batch, channels * 4, height // 2, width // 2)], stride=2)
    factor = g.pick(2, 2, 0.5, 1.5)
    shapes = [(batch, channels, int(height * factor), int(width * factor))]
    if name == "Interp":
        return g.add(name, x, shapes=shapes, factor=factor, align_corners=g.pick(0, 1), pad_beg=0, pad_end=0)
    method = "caffe.ResampleParameter." + g.pick("NEAREST", "NEAREST", "LINEAR", "CUBIC")
    return g.add(name, x, shapes=shapes, factor=factor, antialias=g.pick(0, 0, 1), type=method)


@recipe("Permute Permute Reshape Flatten Pad Pad")
def rearrange(g, name, x):
    shape = g.shape(x)
    if name == "Permute":
        order = g.pick(
            [0, *g.random.sample(range(1, len(shape)), len(shape) - 1)], g.random.sample(range(len(shape)), len(shape))
        )
        return g.add(name, x, shapes=[[shape[axis] for axis in order]], order=order)
    if name == "Pad":
        pads = [g.pick(0, 0, 0, 1) if axis < 2 else 1 for axis in range(len(shape))]
        padded = [size + 2 * pad for size, pad in zip(shape, pads, strict=True)]
        mode = g.pick("constant", "edge", "reflect", "symmetric")
        return g.add(name, x, shapes=[padded], pads_begin=pads, pads_end=pads, pad_mode=mode, pad_value=0)
    flat = (shape[0], math.prod(shape[1:]))
    if name == "Flatten":
        return g.add(name, x, shapes=[flat], axis=1, end_axis=-1)
    target = g.pick(flat, (*shape, 1), (1, math.prod(shape)), (shape[0], 2, flat[1] // 2))
    return g.add(name, x, shapes=[target], dim=target)


@recipe("Concat Split Crop Tile ArgMax ArgMax Gather ReduceMean ReduceSum ReduceMax ReduceMin ReduceProd")
def along_an_axis(g, name, x):
    shape = g.shape(x)
    axis = g.random.randrange(shape[0] == 1, len(shape))
    doubled, halved = (resized(shape, axis, size) for size in (shape[axis] * 2, shape[axis] // 2))
    if name == "Concat":
        return g.add(name, x, g.input(shape), shapes=[doubled], axis=axis)
    if name == "Split":
        return g.add(name, x, shapes=[halved, halved], axis=axis)
    if name == "Crop":
        return g.add(name, x, shapes=[halved], axis=[axis], offset=[1], dim=[halved[axis]])
    if name == "Tile":
        return g.add(name, x, shapes=[doubled], axis=axis, tiles=2)
    if name == "Gather":
        return g.add(name, x, g.pick(g.input, g.const)((3,)), shapes=[resized(shape, axis, 3)], axis=axis)
    if name == "ArgMax":
        count = g.pick(1, 1, 2)
        return g.add(name, x, shapes=[resized(shape, axis, count)], axis=axis, top_k=count, out_max_val=g.pick(0, 1))
    return g.add(name, x, g.ints([axis]), shapes=[resized(shape, axis, 1)], keep_dims=True)


def legacy_probe(seed):
    """The name of a layer type and a model around it."""
    chooser = random.Random(seed)
    name, ranks, make = chooser.choice(RECIPES)
    g = LegacyGraph(chooser.random(), chooser.choice([4, 5, 5, 6]), chooser.choice(["FP16", "FP16", "FP16", "FP32"]))
    shape = (g.pick(1, 1, 1, 1, 1, 2), *(g.pick(4, 6, 8, 16) for _ in range(g.pick(*ranks) - 1)))
    position = g.pick(*["alone"] * 10, *["inside"] * 5, "constant")
    if position == "alone":
        make(g, name, g.input(shape))
    else:
        y = make(g, name, g.const(shape) if position == "constant" else g.add("Sigmoid", g.input(shape)))
        g.add("Eltwise", y, g.input(g.shape(y)), operation="sum")
    return name, g.model
