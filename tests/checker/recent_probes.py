"""Seeded random IR v11 models, each around one op, with more ops, types and ranks than `modern_probes` has.

OpenVINO reads each draft and writes it again, so the shapes in a probe are the vendor's.
"""

import math
import random
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import openvino as ov

import irkit
from irkit.errors import IrkitError
from irkit.ir.graph import remove_unused
from irkit.ops.base import Fact, Undetermined
from tests.checker import modern_probes
from tests.checker.modern_probes import Graph, broadcastable, truth, window

RECENT = [each for each in modern_probes.RECIPES if each[0] != "LSTMSequence"]  # that one names no activations
recipe = partial(modern_probes.recipe, into=RECENT)
RARE_TYPES = ("i4", "i4", "i4", "i8", "i8", "i8", "u1", "u1", "i1", "i2", "u2", "u4", "u8", "f8", "?")


def op(g, versioned, *operands, count=1, **attributes):
    """`versioned` is `Pad-12`. The outputs are placeholders."""
    name, opset = versioned.split("-")
    return g.add_many(name, *operands, opset=int(opset), outputs=[Fact((), np.float32)] * count, **attributes)


def like(g, x, *shapes, constant=0.5):
    return [g.operand(shape, g.dtype(x), constant) for shape in shapes]


@recipe(
    "Acosh-4 Asin-1 Atan-1 Atanh-4 Sin-1 Sinh-1 Tan-1 SoftSign-9 IsNaN-10 IsInf-10 IsFinite-10 Identity-16 ErfInv-17 "
    "ShapeOf-3 Gelu-7 Selu-1 HardSigmoid-1 Swish-4 ConvertLike-1"
)
def unary(g, name, x):
    scalars = {"Selu-1": [(1,), (1,)], "HardSigmoid-1": [(), ()], "Swish-4": [()], "ConvertLike-1": [()]}
    kind = {"output_type": "i64"} if name == "ShapeOf-3" else {}
    return op(g, name, x, *like(g, x, *scalars.get(name, ()), constant=1), **kind)


@recipe("BitwiseAnd-13 BitwiseOr-13 BitwiseXor-13 BitwiseNot-13 BitwiseLeftShift-15 BitwiseRightShift-15")
def bitwise(g, name, x):
    x = g.input(g.shape(x), g.pick("i4", "i4", *RARE_TYPES))
    return op(g, name, x, *([] if "Not" in name else like(g, x, broadcastable(g, x))))


@recipe("Softmax-8 Softmax-8 LogSoftmax-5 TopK-11 Gather-8 Gather-8 Roll-7 Unique-10 ScatterElementsUpdate-12 CumSum-3")
def along_an_axis(g, name, x):
    axis, shape = g.axis(x), g.shape(x)
    if name == "TopK-11":
        return op(g, name, x, g.ints(1), count=2, axis=axis, mode=g.pick("max", "min"), sort=g.pick("value", "index"))
    if name == "Gather-8":
        batch = int(axis % len(shape) > 0 and g.chance(0.3))
        return op(g, name, x, g.indices((*shape[:batch], 3)), g.ints(axis), batch_dims=batch)
    if name == "Roll-7":
        return op(g, name, x, [1], [axis])
    if name == "Unique-10":
        return op(g, name, x, count=4, sorted=True)
    if name == "CumSum-3":
        return op(g, name, x, g.ints(axis), exclusive=g.chance(0.5), reverse=g.chance(0.5))
    if name == "ScatterElementsUpdate-12":
        reduction = g.pick("none", "sum", "prod", "min", "max", "mean")
        operands = g.indices(shape), *like(g, x, shape), g.ints(axis)
        return op(g, name, x, *operands, reduction=reduction, use_init_val=g.chance(0.7))
    return op(g, name, x, axis=axis)


@recipe("Slice-8 Slice-8 SliceScatter-15 Pad-12 Pad-12 Squeeze-15 Reverse-1 ReduceLogicalOr-1 FakeQuantize-1")
def on_several_axes(g, name, x):
    shape, axes = g.shape(x), g.axes(x)
    if name == "Pad-12":
        pads = [[g.pick(0, 1, 1, 1, -1) * (axis in axes) for axis in range(len(shape))] for _ in range(2)]
        mode = g.pick("constant", "constant", "edge", "reflect", "symmetric")
        return op(g, name, x, *pads, *([g.const(0, g.dtype(x))] if mode == "constant" else []), pad_mode=mode)
    if name == "Squeeze-15":
        return op(g, name, x, [0], allow_axis_skip=g.chance(0.5))
    if name == "Reverse-1":
        return op(g, name, x, axes, mode="index")
    if name == "ReduceLogicalOr-1":
        return op(g, name, truth(g, x), axes, keep_dims=g.chance(0.5))
    if name == "FakeQuantize-1":
        limits = [g.const(np.full(form, end), g.dtype(x)) for form in [broadcastable(g, x)] * 2 for end in (0, 6)]
        return op(g, name, x, *limits, levels=g.pick(256, 256, 255, 16, 2))
    bounds = [[each] * len(axes) for each in g.pick((0, 9, 1), (0, 2, 1), (0, 99, 2), (-1, -99, -1))]
    return op(g, name, x, *([x] if "Scatter" in name else []), *bounds, axes)


@recipe(
    "GatherND-8 GatherND-8 ScatterNDUpdate-4 ScatterNDUpdate-15 OneHot-16 Bucketize-3 SearchSorted-15", (1, 2, 3, 4, 5)
)
def indexing(g, name, x):
    shape = g.shape(x)
    depth = g.random.randint(1, len(shape))
    if name == "GatherND-8":
        batch = int(g.chance(0.3))
        return op(g, name, x, g.indices((*shape[:batch], 3, depth)), batch_dims=batch)
    if name == "OneHot-16":
        return op(g, name, g.input(shape, "i8"), g.ints(5), *like(g, x, (), (), constant=1), axis=g.pick(-1, 0))
    if "Scatter" not in name:
        return op(g, name, *(x, *like(g, x, (5,)))[:: 1 if name == "Bucketize-3" else -1], output_type="i64")
    reduction = {"reduction": g.pick("none", "none", "sum", "max")} if name.endswith("15") else {}
    return op(g, name, x, g.indices((1, depth)), *like(g, x, (1, *shape[depth:])), **reduction)


@recipe("MaxPool-8 MaxPool-8 MaxPool-14 AvgPool-14 AvgPool-16 AdaptiveAvgPool-8 AdaptiveMaxPool-8", (3, 4, 4, 4, 5))
def pooling(g, name, x):
    count, outputs = len(g.shape(x)) - 2, 1 + ("Max" in name)
    if "Adaptive" in name:
        return op(g, name, x, [g.pick(1, 2, 3)] * count, count=outputs)[: g.pick(1, 1, 2)]
    rounding = g.pick("floor", "ceil", "floor" if name == "MaxPool-8" else "ceil_torch")
    attributes = {"dilations": [g.pick(1, 1, 2)] * count, "exclude-pad": g.chance(0.5), **window(g, count)}
    made = op(g, name, x, count=outputs, kernel=[g.pick(2, 3)] * count, rounding_type=rounding, **attributes)
    return made[: g.pick(1, 1, 2)]


@recipe("Interpolate-11 Interpolate-11 Interpolate-11 GroupNormalization-12", (2, 3, 4, 4, 4, 4, 5))
def resampling(g, name, x):
    shape = g.shape(x)
    if name == "GroupNormalization-12":
        return op(g, name, x, *like(g, x, shape[1:2], shape[1:2], constant=1), num_groups=2, epsilon=1e-5)
    axes = g.pick(*[list(range(min(2, len(shape) - 1), len(shape)))] * 3, g.axes(x))
    by, target = g.pick(("sizes", [shape[axis] * 2 for axis in axes]), ("scales", g.const([2.0] * len(axes))))
    mode = g.pick("nearest", "nearest", "linear", "linear_onnx", "cubic", "bilinear_pillow", "bicubic_pillow")
    transform = g.pick("half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners")
    return op(g, name, x, target, axes, mode=mode, shape_calculation_mode=by, coordinate_transformation_mode=transform)


@recipe(
    "ScaledDotProductAttention-13 ScaledDotProductAttention-13 Einsum-7 Inverse-14 Eye-9 FakeConvert-13", (2, 3, 4, 5)
)
def matrices(g, name, x):
    *batch, rows, _ = shape = g.shape(x)
    if name == "Einsum-7":
        return op(g, name, x, *like(g, x, shape), equation=g.pick("...ij,...kj->...ik", "...ij,...ij->...i"))
    if name == "Inverse-14":
        return op(g, name, g.input((*batch, rows, rows), g.dtype(x)), adjoint=g.chance(0.3))
    if name == "Eye-9":
        return [g.add("Add", g.input((4, 4), "f4"), *op(g, name, [4], [4], [0], output_type="f32"), output=g.fact(x))]
    if name == "FakeConvert-13":
        return op(g, name, x, 2.0, destination_type=g.pick("f8e4m3", "f8e5m2"))
    mask = g.pick([], [g.input((rows, rows), g.pick(bool, g.dtype(x)))])
    return op(g, name, x, *like(g, x, shape, shape, constant=0.1), *mask, causal=not mask and g.chance(0.5))


@recipe("DFT-7 IDFT-7 RDFT-9 IRDFT-9 STFT-15 ISTFT-16", (1, 2, 3, 4))
def fourier(g, name, x):
    if "ST" in name:
        signal = g.input((2, 64) if name == "STFT-15" else (2, 9, 7, 2), g.dtype(x))
        flags = {"transpose_frames": g.chance(0.5)} if name == "STFT-15" else {"center": False, "normalized": False}
        return op(g, name, signal, *like(g, x, (16,)), g.ints(16), g.ints(8), **flags)
    return op(g, name, x if name == "RDFT-9" else g.input((*g.shape(x), 2), g.dtype(x)), g.axes(x)[-2:])


@recipe("GridSample-9 GridSample-9 ROIAlign-9 DeformableConvolution-1 DeformableConvolution-8", (4,))
def sampling(g, name, x):
    batch, channels, height, width = g.shape(x)
    if name == "GridSample-9":
        modes = {
            "mode": g.pick("bilinear", "nearest", "bicubic"),
            "padding_mode": g.pick("zeros", "border", "reflection"),
        }
        return op(g, name, x, *like(g, x, (batch, 5, 5, 2)), align_corners=g.chance(0.5), **modes)
    if name == "ROIAlign-9":
        sizes = {"pooled_h": 2, "pooled_w": 2, "sampling_ratio": 2, "spatial_scale": 1}
        modes = {"mode": g.pick("avg", "max"), "aligned_mode": g.pick("asymmetric", "half_pixel")}
        return op(g, name, x, *like(g, x, (3, 4)), g.indices((3,)), **sizes, **modes)
    mask = [(batch, 9, height, width)] if name.endswith("8") and g.chance(0.7) else []
    offsets, *mask = like(g, x, (batch, 18, height, width), *mask, constant=0)
    ones = dict.fromkeys(("strides", "dilations", "pads_begin", "pads_end"), (1, 1))
    return op(
        g, name, x, offsets, g.filled((8, channels, 3, 3), g.dtype(x)), *mask, group=1, deformable_group=1, **ones
    )


@recipe("NonMaxSuppression-9 NonMaxSuppression-9 MatrixNms-8 MulticlassNms-9 DetectionOutput-8 DetectionOutput-8", (1,))
def boxes(g, name, x):
    if name == "DetectionOutput-8":
        options = {"top_k": g.pick(-1, 10, 100), "keep_top_k": g.pick(10, 100), "background_label_id": g.pick(0, 1)}
        options |= {"decrease_label_id": g.chance(0.2), "code_type": "caffe.PriorBoxParameter.CENTER_SIZE"}
        operands = *like(g, x, (1, 80), (1, 60), constant=0), *like(g, x, (1, 2, 80))
        return op(g, name, *operands, normalized=g.chance(0.8), share_location=True, nms_threshold=0.5, **options)
    operands = like(g, x, (1, 20, 4), (1, g.pick(1, 3), 20), constant=0)
    limits = [g.ints(5), 0.5, 0.1] if name.startswith("Non") else []
    return op(g, name, *operands, *limits, count=3)[: g.pick(1, 3)]


@recipe("RNNCell-1 RNNSequence-5 GRUSequence-5 LSTMSequence-5", (1,))
def recurrent(g, name, x):
    batch, gates, ways = g.pick(1, 2), {"R": 4, "G": 12, "L": 16}[name[0]], [] if "Cell" in name else [g.pick(1, 2)]
    data = like(g, x, (batch, *[5] * len(ways), 8), *[(batch, *ways, 4)] * (1 + ("LSTM" in name)), constant=0)
    weights = like(g, x, (*ways, gates, 8), (*ways, gates, 4), (*ways, gates), constant=1)
    if not ways:
        return op(g, name, *data, *weights, hidden_size=4)
    direction = "bidirectional" if ways == [2] else g.pick("forward", "reverse")
    options = {"direction": direction, "clip": g.pick(0, 0, 0, 1)}
    functions = ["sigmoid", "tanh", "tanh"][: gates // 4 - 1] or ["tanh"]
    options["activations"] = ",".join(["relu", *functions[1:]] if g.chance(0.2) else functions)
    return op(g, name, *data, [5] * batch, *weights, count=len(data), hidden_size=4, **options)


FIXED = {
    "Range-4": lambda g, x: ([g.const(0.0), g.input((), "f4"), g.const(1.0)], {"output_type": g.pick("f32", "i32")}),
    "Range-1": lambda g, x: ([g.const(0, g.dtype(x)), g.input((), g.dtype(x)), 1], {}),
    "RandomUniform-8": lambda g, x: ([[2, 8], g.input((), "f4"), g.const(1.0)], {"output_type": "f32"}),
    "NV12toRGB-8": lambda g, x: ([g.input((1, 24, 16, 1), g.pick("f4", "u1"))], {}),
    "I420toBGR-8": lambda g, x: ([g.input((1, 24, 16, 1), g.pick("f4", "u1"))], {}),
    "EmbeddingBagPackedSum-3": lambda g, x: ([x, g.indices((3, 2))], {}),
    "EmbeddingBagPacked-15": lambda g, x: ([x, g.indices((3, 2))], {"reduction": g.pick("sum", "mean")}),
    "EmbeddingBagOffsetsSum-3": lambda g, x: ([x, g.input((4,), "i8"), [0, 2]], {}),
    "EmbeddingBagOffsets-15": lambda g, x: ([x, g.input((4,), "i8"), [0, 2]], {"reduction": g.pick("sum", "mean")}),
    "EmbeddingSegmentsSum-3": lambda g, x: ([x, g.input((3,), "i8"), [0, 0, 1], g.ints(2)], {}),
    "SegmentMax-16": lambda g, x: ([x, [0] * g.shape(x)[0]], {"fill_mode": "zero"}),
    "Multinomial-13": lambda g, x: ([x, [2]], {"convert_type": "i32", "with_replacement": True, "log_probs": False}),
    "CTCGreedyDecoder-1": lambda g, x: (
        [*like(g, x, (8, 1, 5), constant=0), *like(g, x, (8, 1))],
        {"ctc_merge_repeated": g.chance(0.5)},
    ),
    "CTCGreedyDecoderSeqLen-6": lambda g, x: ([g.input((1, 8, 5), g.dtype(x)), [8]], {"merge_repeated": g.chance(0.5)}),
    "GatherTree-1": lambda g, x: (like(g, x, (4, 1, 3), (4, 1, 3), (1,), (), constant=0.3), {}),
    "Col2Im-15": lambda g, x: (
        [g.input((1, 12, 9), g.dtype(x)), [4, 4], [2, 2]],
        {"strides": [1, 1], "dilations": [1, 1], "pads_begin": [0, 0], "pads_end": [0, 0]},
    ),
}


@recipe(" ".join(FIXED), (2, 2, 3))
def one_form(g, name, x):
    operands, attributes = FIXED[name](g, x)
    return op(g, name, *operands, **attributes)


def _draft(g, name, make, rank, dtype):
    shape = [g.pick(2, 3) if axis < rank - 3 else g.pick(4, 6, 8, 16) for axis in range(rank)]
    if 1 < rank < 6:
        shape[:2] = g.pick(1, 1, 1, 2), g.pick(4, 8, 8, 16)
    x = g.input(shape, dtype)
    made = make(g, name, x)
    g.finished(*(made if isinstance(made, list) else [made]))
    remove_unused(g.model)
    read = {port.source for layer in g.model.layers for port in layer.inputs}
    for layer in g.model.layers:
        if layer.is_input and read.isdisjoint(layer.refs):
            g.model.remove(layer)
    return g.model


def _vary(g, model):
    """Gives a constant as data, or opens some sizes of the first input."""
    constants = [each for each in model.get_ordered_ops() if each.get_type_name() == "Constant"]
    if constants and g.chance(0.25):
        constant = g.pick(*constants)
        data = ov.opset1.parameter(constant.shape, constant.get_element_type())
        constant.output(0).replace(data.output(0))
        model.add_parameters([data])
    elif g.chance(0.1):
        sizes = list(model.input(0).shape)
        for axis in range(len(sizes))[g.pick(slice(1), slice(-2, None), slice(1, 2))]:
            sizes[axis] = g.pick(ov.Dimension(), *[ov.Dimension(1, 2 * sizes[axis])] * 2)
        model.reshape({0: ov.PartialShape([ov.Dimension(str(each)) for each in sizes])})
    model.validate_nodes_and_infer_types()


def save_recent_probe(seed, path):
    """Writes a probe and gives its op's name. A draw that breaks the op's definition is drawn again."""
    chooser, core = random.Random(seed), ov.Core()
    while True:
        name, ranks, make = chooser.choice(RECENT)
        for _ in range(5):
            g = Graph(chooser.random(), ir_version=11)
            rank = g.pick(0, 6, 7, 8) if 6 in ranks and g.chance(0.1) else g.pick(*(each for each in ranks if each < 6))
            dtype = g.pick(*RARE_TYPES) if g.chance(0.25) else g.pick(*["f4"] * 5, "f2")
            try:
                _draft(g, name, make, rank, dtype).save(path)
                model = core.read_model(path.read_bytes(), path.with_suffix(".bin").read_bytes() + bytes(4))
                _vary(g, model)
            except (IrkitError, Undetermined, RuntimeError, LookupError, ValueError, OverflowError):
                continue
            if model.inputs and all(each.partial_shape.is_dynamic or math.prod(each.shape) for each in model.outputs):
                ov.serialize(model, path)
                return name


def recent_probe(seed):
    """The name of an op and a model around it."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "probe.xml"
        name = save_recent_probe(seed, path)
        return name, irkit.load(path.read_bytes(), path.with_suffix(".bin").read_bytes())
