"""Seeded random IR v10 models, each around one op, to put to a device's compiler."""

import math
import random

import numpy as np

from irkit.errors import IrkitError
from irkit.ir.model import Model
from irkit.ops.base import Fact
from irkit.ops.builder import Builder

RECIPES = []


def recipe(types, ranks=(1, 2, 3, 4, 4, 4, 4, 5, 6), into=RECIPES):
    """Enters `make(graph, type, x)` for each of the op types."""

    def enter(make):
        into.extend((name, ranks, make) for name in types.split())
        return make

    return enter


class Graph(Builder):
    def __init__(self, seed=0, ir_version=10):
        super().__init__(Model(ir_version, "probe"))
        self.random = random.Random(seed)

    def pick(self, *options):
        return self.random.choice(options)

    def chance(self, share):
        return self.random.random() < share

    def input(self, shape, dtype=np.float16):
        return self.parameter(self.unused_name("input"), tuple(shape), dtype)

    def dtype(self, ref):
        return self.fact(ref).dtype

    def filled(self, shape, dtype):
        return self.const((np.arange(math.prod(shape)) % 5 + 2).reshape(shape), dtype)

    def operand(self, shape, dtype, constant=0.5):
        return self.filled(shape, dtype) if self.chance(constant) else self.input(shape, dtype)

    def indices(self, shape):
        dtype = self.pick(np.int32, np.int64)
        return self.const(np.zeros(shape), dtype) if self.chance(0.5) else self.input(shape, dtype)

    def axis(self, x):
        rank = len(self.shape(x))
        return self.random.randrange(rank) - (rank if self.chance(0.2) else 0)

    def axes(self, x):
        rank = len(self.shape(x))
        if self.chance(0.6):
            return list(range(self.random.randrange(rank), rank))
        return sorted(self.random.sample(range(rank), self.random.randint(1, rank)))

    def ints(self, values):
        return self.const(values, np.int64)

    def finished(self, *outputs):
        for ref in outputs:
            self.result(ref)
        return self.model


@recipe(
    "Abs Acos Asinh Ceiling Cos Cosh Erf Exp Floor Gelu HSigmoid HSwish Log Mish Negative Relu Sigmoid Sign SoftPlus "
    "Sqrt Swish Tanh ShapeOf"
)
def unary(g, name, x):
    return g.add(name, x)


@recipe("Clamp Elu Round GRN Softmax LogSoftmax")
def unary_with_attributes(g, name, x):
    axis = g.axis(x) % len(g.shape(x))
    attributes = {"Clamp": {"min": 0, "max": 6}, "Elu": {"alpha": 1}, "GRN": {"bias": 1e-3}}
    attributes["Round"] = {"mode": g.pick("half_to_even", "half_away_from_zero")}
    return g.add(name, x, **attributes.get(name, {"axis": axis}))


def broadcastable(g, x):
    shape = g.shape(x)
    by_channel = tuple(size if axis == 1 else 1 for axis, size in enumerate(shape))
    return g.pick(shape, shape, (), (1,), by_channel, shape[-1:], (1,) * len(shape))


@recipe(
    "Add Subtract Multiply Divide Power Maximum Minimum FloorMod Mod SquaredDifference Equal NotEqual Less LessEqual "
    "Greater GreaterEqual"
)
def binary(g, name, x):
    other = g.operand(broadcastable(g, x), g.dtype(x))
    return g.add(name, *g.pick((x, other), (x, other), (other, x)), auto_broadcast="numpy")


def truth(g, x):
    return g.input(g.shape(x), bool) if g.chance(0.3) else g.add("Greater", x, g.filled((), g.dtype(x)))


@recipe("LogicalAnd LogicalOr LogicalXor LogicalNot ReduceLogicalAnd Select")
def logical(g, name, x):
    if name == "Select":
        return g.add(name, truth(g, x), x, g.operand(broadcastable(g, x), g.dtype(x)), auto_broadcast="numpy")
    if name == "ReduceLogicalAnd":
        return g.add(name, truth(g, x), g.ints(g.axes(x)), keep_dims=g.chance(0.5))
    return g.add(name, truth(g, x), *([] if name == "LogicalNot" else [truth(g, x)]))


@recipe("PRelu")
def prelu(g, name, x):
    return g.add(name, x, g.operand(g.pick(g.shape(x)[1:2] or (1,), (1,), broadcastable(g, x)), g.dtype(x), 0.85))


@recipe("Convert Convert Convert")
def convert(g, name, x):
    return g.add(name, x, destination_type=g.pick("f16", "f32", "i32", "i64", "u8", "i8", "boolean", "i16"))


@recipe("ReduceMax ReduceMean ReduceMin ReduceSum ReduceL2 ReduceL1 ReduceProd")
def reduce(g, name, x):
    return g.add(name, x, g.ints(g.axes(x)), keep_dims=g.chance(0.5))


def window(g, count):
    pad = g.pick(0, 0, 1)
    return {
        "strides": [g.pick(1, 1, 2, 3)] * count if g.chance(0.8) else [g.pick(1, 2) for _ in range(count)],
        "pads_begin": [pad] * count,
        "pads_end": [g.pick(pad, pad, 1)] * count,
        "auto_pad": g.pick("explicit", "explicit", "explicit", "same_upper", "valid"),
    }


@recipe(
    "Convolution Convolution GroupConvolution ConvolutionBackpropData GroupConvolutionBackpropData", (3, 4, 4, 4, 5)
)
def convolution(g, name, x):
    _, channels, *sizes = g.shape(x)
    groups = g.pick(channels, 2, 1) if "Group" in name else 1
    pair = [g.pick(1, 2, 4, 8), channels // groups][:: -1 if "Backprop" in name else 1]
    kernel = [*([groups] if "Group" in name else []), *pair, *[g.pick(1, 2, 3, 3, 5)] * len(sizes)]
    weights = g.operand(kernel, g.dtype(x), 0.95)
    y = g.add(name, x, weights, dilations=[g.pick(1, 1, 1, 2)] * len(sizes), **window(g, len(sizes)))
    bias = [1, g.shape(y)[1]] + [1] * len(sizes)
    return g.add("Add", y, g.filled(bias, g.dtype(y))) if g.chance(0.5) else y


@recipe("MaxPool AvgPool", (3, 4, 4, 4, 5))
def pooling(g, name, x):
    count = len(g.shape(x)) - 2
    extra = {"exclude-pad": g.chance(0.5)} if name == "AvgPool" else {}
    kernel = g.pick([2] * count, [3] * count, g.shape(x)[2:])
    return g.add(name, x, kernel=kernel, rounding_type=g.pick("floor", "ceil"), **window(g, count), **extra)


@recipe("MatMul MatMul")
def matmul(g, name, x):
    shape, flip = g.shape(x), g.chance(0.3)
    matrix = (6, shape[-1]) if flip else (shape[-1], 6)
    other = g.pick(matrix, matrix, (*shape[:-2], *matrix), shape[-1:])
    return g.add(name, x, g.operand(other, g.dtype(x)), transpose_a=False, transpose_b=flip)


@recipe("Interpolate Interpolate Interpolate", (2, 3, 4, 4, 4, 4, 5))
def interpolate(g, name, x):
    shape = g.shape(x)
    spatial = list(range(min(2, len(shape) - 1), len(shape)))
    axes = g.pick(spatial, spatial, spatial, list(range(len(shape))), g.axes(x))
    scales = [g.pick(2, 2, 0.5) if axis in spatial or g.chance(0.3) else 1 for axis in axes]
    sizes = [int(shape[axis] * scale) for axis, scale in zip(axes, scales, strict=True)]
    if g.chance(0.4):
        result = Fact([sizes[axes.index(i)] if i in axes else size for i, size in enumerate(shape)], g.dtype(x))
        mode = g.pick("nearest", "linear", "linear", "cubic", "area")
        common = {"align_corners": g.pick(0, 1), "antialias": 0, "pads_begin": 0, "pads_end": 0}
        return g.add(name, x, g.ints(sizes), output=result, axes=axes, mode=mode, **common)
    pads = [0] * (len(shape) - 1) + [int(g.chance(0.08))]
    return g.add(
        name, x, g.ints(sizes), g.const(scales, np.float32), g.ints(axes), opset=4,
        mode=g.pick("nearest", "nearest", "linear", "linear_onnx", "cubic"),
        shape_calculation_mode=g.pick("sizes", "scales"), antialias=g.chance(0.1), pads_begin=pads, pads_end=pads,
        coordinate_transformation_mode=g.pick(
            "half_pixel", "pytorch_half_pixel", "asymmetric", "tf_half_pixel_for_nn", "align_corners"
        ),
        nearest_mode=g.pick("round_prefer_floor", "round_prefer_ceil", "floor", "ceil", "simple"), cube_coeff=-0.75,
    )  # fmt: skip


@recipe("MVN MVN NormalizeL2 LRN", (2, 3, 4, 4, 4, 5))
def normalise(g, name, x):
    axes = g.ints(g.pick([1], g.axes(x), g.axes(x), g.axes(x), [-1]))
    if name == "NormalizeL2":
        return g.add(name, x, axes, eps=1e-6, eps_mode=g.pick("add", "max"))
    if name == "LRN":
        return g.add(name, x, axes, output=g.fact(x), alpha=1e-4, beta=0.75, bias=1, size=g.pick(3, 5))
    if g.chance(0.15):
        return g.add(name, x, eps=1e-6, across_channels=g.chance(0.5), normalize_variance=True)
    mode = g.pick("inside_sqrt", "outside_sqrt")
    return g.add(name, x, axes, opset=6, eps=1e-6, normalize_variance=g.chance(0.8), eps_mode=mode)


@recipe("BatchNormInference", (2, 3, 4, 4, 5))
def batch_norm(g, name, x):
    return g.add(name, x, *(g.filled(g.shape(x)[1:2], g.dtype(x)) for _ in range(4)), opset=5, epsilon=1e-5)


@recipe("Pad Pad", (2, 3, 4, 4, 4, 5))
def pad(g, name, x):
    padded, mode = g.axes(x), g.pick("constant", "constant", "edge", "reflect", "symmetric")
    pads = [g.ints([g.pick(0, 1, 1) * (axis in padded) for axis in range(len(g.shape(x)))]) for _ in range(2)]
    return g.add(name, x, *pads, *([g.const(0, g.dtype(x))] if mode == "constant" else []), pad_mode=mode)


@recipe("Reshape Reshape Squeeze Unsqueeze Transpose Tile Broadcast Concat")
def move(g, name, x):
    shape = g.shape(x)
    if name == "Reshape":
        target = g.pick([-1], [0, -1], [shape[0], -1], [1, -1], [-1, shape[-1]], [*shape, 1], shape[::-1])
        return g.add(name, x, g.ints(target), special_zero=True)
    if name == "Transpose":
        return g.add(name, x, g.ints(g.random.sample(range(len(shape)), len(shape))))
    if name == "Tile":
        return g.add(name, x, g.ints([g.pick(1, 1, 2) for _ in shape]))
    if name == "Broadcast":
        target = [*g.pick([], [2]), *(3 if size == 1 else size for size in shape)]
        return g.add(name, x, g.ints(target), opset=g.pick(1, 3), mode="numpy")
    if name == "Concat":
        return g.add(name, x, g.operand(shape, g.dtype(x), 0.3), axis=g.axis(x))
    return g.add(name, x, g.ints([g.axis(x) if name == "Unsqueeze" else 0]))


@recipe("Split VariadicSplit TopK CumSum Gather Gather GatherElements ScatterUpdate ScatterElementsUpdate")
def along_an_axis(g, name, x):
    shape, axis = g.shape(x), g.axis(x)
    if name == "Split":
        return g.add_many(name, x, g.ints(axis), num_splits=2)[: g.pick(1, 2)]
    if name == "VariadicSplit":
        return g.add_many(name, x, g.ints(axis), g.ints([1, -1]))
    if name == "TopK":
        mode, sort, index = g.pick("max", "min"), g.pick("value", "index", "none"), g.pick("i32", "i64")
        both = g.add_many(
            name, x, g.ints(g.pick(1, 2)), opset=3, axis=axis, mode=mode, sort=sort, index_element_type=index
        )
        return g.pick(both, both[:1], both[1:])
    if name == "CumSum":
        return g.add(name, x, g.ints(axis), exclusive=False, reverse=False)
    if name == "Gather":
        version = g.pick({}, {"opset": 7, "batch_dims": 0})
        return g.add(name, x, g.indices(g.pick((), (3,), (2, 3))), g.ints(axis), **version)
    if name == "GatherElements":
        return g.add(name, x, g.indices(shape), axis=axis)
    updated = list(shape)
    updated[axis] = 1
    places = g.indices((1,) if name == "ScatterUpdate" else updated)
    return g.add(name, x, places, g.operand(updated, g.dtype(x)), g.ints(axis), output=g.fact(x), opset=3)


@recipe("GatherND OneHot ReverseSequence", (1, 2, 2, 3, 4))
def indexing(g, name, x):
    shape = g.shape(x)
    if name == "GatherND":
        return g.add(name, x, g.indices((3, g.random.randint(1, len(shape)))), batch_dims=0)
    if name == "OneHot":
        values = [g.const(value, g.dtype(x)) for value in (1, 0)]
        return g.add(name, g.input(shape, g.pick(np.int32, np.int64)), g.ints(5), *values, axis=g.pick(-1, 0, 1))
    lengths = g.operand(shape[:1], g.pick(np.int32, g.dtype(x)))
    return g.add(name, x, lengths, output=g.fact(x), batch_axis=0, seq_axis=1)


@recipe("StridedSlice StridedSlice")
def strided_slice(g, name, x):
    count = g.random.randint(1, len(g.shape(x)))
    steps = [g.pick(1, 1, 1, 2, -1) for _ in range(count)]
    masks = {key: [0] * count for key in ("new_axis_mask", "shrink_axis_mask", "ellipsis_mask")}
    if g.chance(0.4):
        masks[g.pick(*masks)][g.random.randrange(count)] = 1
    whole = [int(step < 0 or g.chance(0.5)) for step in steps]
    bounds = [g.ints([0] * count), g.ints([g.pick(1, 2, 100) for _ in steps]), g.ints(steps)]
    return g.add(name, x, *bounds, begin_mask=whole, end_mask=whole, **masks)


@recipe("DepthToSpace SpaceToDepth ShuffleChannels SpaceToBatch BatchToSpace ExtractImagePatches", (3, 4, 4, 4, 5))
def blocks(g, name, x):
    rank = len(g.shape(x))
    if name == "ShuffleChannels":
        return g.add(name, x, axis=g.pick(1, 1, -1), group=2, opset=g.pick(1, 3))
    if name == "ExtractImagePatches":
        return g.add(name, x, sizes=[2, 2], strides=[g.pick(2, 2, 1)] * 2, rates=[1, 1], auto_pad="valid")
    if "Depth" in name:
        return g.add(name, x, block_size=2, mode=g.pick("blocks_first", "depth_first"))
    margins = [0] * (rank - 1) + [g.pick(0, 2)]
    return g.add(name, x, g.ints([1] * (rank - 1) + [2]), g.ints(margins), g.ints(margins))


@recipe("NonZero NonZero", (1, 2, 3, 4))
def data_dependent(g, name, x):
    found = Fact((len(g.shape(x)), math.prod(g.shape(x))), np.int32)
    y = g.add(name, x, output=found, output_type="i32")
    if g.chance(0.2):
        return y
    y = g.add("Convert", y, destination_type="f16")
    follower, _, make = g.pick(*(each for each in RECIPES if 2 in each[1] and each[2] is not data_dependent))
    return make(g, follower, y)


@recipe("NonMaxSuppression", (3,))
def suppression(g, name, x):
    boxes, scores = g.input((1, 20, 4), g.dtype(x)), g.input((1, g.pick(1, 3), 20), g.dtype(x))
    limits = [g.ints(5), g.const(0.5, g.dtype(x)), g.const(0.1, g.dtype(x))][: g.pick(1, 3, 3)]
    opset = g.pick(3, 4, 5, 5)
    outputs = [Fact((5, 3), np.int32), Fact((5, 3), g.dtype(x)), Fact((1,), np.int32)][: 3 if opset == 5 else 1]
    attributes = {"box_encoding": g.pick("corner", "center"), "sort_result_descending": g.chance(0.3)}
    return g.add_many(name, boxes, scores, *limits, opset=opset, outputs=outputs, output_type="i32", **attributes)[:1]


@recipe("ROIPooling ROIAlign PSROIPooling ReorgYolo RegionYolo", (4,))
def detection(g, name, x):
    (batch, channels, height, width), dtype = g.shape(x), g.dtype(x)
    if name == "ReorgYolo":
        return g.add(name, x, opset=2, output=Fact((batch, channels * 4, height // 2, width // 2), dtype), stride=2)
    if name == "RegionYolo":
        head = g.input((batch, 21, height, width), dtype)
        sizes = {"coords": 4, "classes": 2, "num": 3, "mask": [0, 1, 2], "anchors": [1] * 6, "axis": 1, "end_axis": 3}
        return g.add(name, head, opset=1, output=g.fact(head), do_softmax=False, **sizes)
    if name == "PSROIPooling":
        sizes = {"output_dim": channels // 4, "group_size": 2, "spatial_bins_x": 1, "spatial_bins_y": 1}
        result, rois = Fact((3, channels // 4, 2, 2), dtype), g.input((3, 5), dtype)
        return g.add(name, x, rois, opset=1, output=result, spatial_scale=1, mode="average", **sizes)
    common = {"output": Fact((3, channels, 2, 2), dtype), "pooled_h": 2, "pooled_w": 2, "spatial_scale": 1}
    if name == "ROIPooling":
        return g.add(name, x, g.input((3, 5), dtype), opset=2, method=g.pick("max", "bilinear"), **common)
    rois = [g.input((3, 4), dtype), g.indices((3,))]
    return g.add(name, x, *rois, opset=3, sampling_ratio=2, mode=g.pick("avg", "max"), **common)


@recipe("LSTMCell LSTMSequence GRUCell", (2,))
def recurrent(g, name, x):
    dtype, batch, size = g.dtype(x), g.pick(1, 1, 2), 4
    gates = size * (3 if name == "GRUCell" else 4)
    ways = () if "Cell" in name else (g.pick(1, 1, 2),)
    steps, state = (5,) * len(ways), Fact((batch, *ways, size), dtype)
    states = [g.operand(state.shape, dtype, 0.3) for _ in range(gates // size - 2)]
    weights = [g.filled((*ways, gates, *rest), dtype) for rest in ((8,), (size,), ())]
    data, outputs = g.input((batch, *steps, 8), dtype), [state] * len(states)
    if not ways:
        return g.add_many(name, data, *states, *weights, opset=4, outputs=outputs, hidden_size=size)
    direction = "bidirectional" if ways == (2,) else g.pick("forward", "reverse")
    outputs, lengths = [Fact((batch, *ways, 5, size), dtype), *outputs], g.const([5] * batch, np.int32)
    return g.add_many(
        name, data, *states, lengths, *weights, opset=5, outputs=outputs, hidden_size=size, direction=direction
    )


def _start(g, rank):
    """The op's first operand: an input, a layer's output, or a constant."""
    shape = [g.pick(4, 6, 8, 16) for _ in range(rank)]
    shape[:-3] = [g.pick(2, 4) for _ in shape[:-3]]
    if rank > 1:
        shape[:2] = g.pick(1, 1, 1, 1, 1, 2), g.pick(4, 8, 8, 16)
    dtype = g.pick(*[np.float16] * 9, *[np.float32] * 3, *[np.int32] * 3, np.int64)
    if g.chance(0.06):
        return g.filled(shape, dtype)
    x = g.input(shape, dtype)
    return g.add("Maximum", x, g.filled((), dtype)) if g.chance(0.25) else x


def _finish(g, y):
    """The op's result as an output, or read by another layer."""
    dtype, shape = g.dtype(y), g.shape(y)
    if g.model.inputs and g.chance(0.65):
        return y
    if dtype == np.dtype(bool):
        return g.add("Select", y, g.input(shape), g.filled((), np.float16))
    return g.add("Add", y, g.input(shape, dtype)) if dtype.itemsize > 1 else g.add("Convert", y, destination_type="f16")


def modern_probe(seed):
    """The name of an op and a model around it. A draw that breaks the op's own definition is drawn again."""
    chooser = random.Random(seed)
    name, ranks, make = chooser.choice(RECIPES)
    while True:
        g = Graph(chooser.random())
        try:
            made = make(g, name, _start(g, g.pick(*ranks)))
            outputs = [_finish(g, y) for y in (made if isinstance(made, list) else [made])]
        except IrkitError:
            name, ranks, make = chooser.choice(RECIPES) if chooser.random() < 0.1 else (name, ranks, make)
            continue
        used = {port.source for layer in g.model.layers for port in layer.inputs}
        for layer in g.model.layers:
            if not layer.inputs and used.isdisjoint(layer.refs):
                g.model.remove(layer)
        if all(math.prod(port.shape) for layer in g.model.layers for port in layer.outputs):
            return name, g.finished(*outputs)
