import math

import numpy as np

from tests.ops.drawing import Case, Const, const, draws


def _window(draw, rank, dilated=True, pooling=False):
    """The kernel, an input size that holds it, and the attributes."""
    kernel = draw.one_of(draw.integers(rank, 1, 4), [3] * rank, [1] * rank)
    dilations = draw.one_of([1] * rank, draw.integers(rank, 1, 3)) if dilated else [1] * rank
    size = [(k - 1) * d + draw.integer(1, 12 if rank < 3 else 4) for k, d in zip(kernel, dilations, strict=True)]
    attributes = {
        "strides": draw.one_of([1] * rank, draw.integers(rank, 1, 3)),
        "pads_begin": [draw.integer(0, k - 1 if pooling else 2) for k in kernel],
        "pads_end": [draw.integer(0, k - 1 if pooling else 2) for k in kernel],
        "auto_pad": draw.one_of("explicit", "explicit", "explicit", "valid", "same_upper", "same_lower"),
    }
    return kernel, size, attributes | ({"dilations": dilations} if dilated else {})


def _output_size(size, kernel, attributes):
    lists = [attributes[name] for name in ("strides", "dilations", "pads_begin", "pads_end")]
    return [(n + a + b - (k - 1) * d - 1) // s + 1 for n, k, s, d, a, b in zip(size, kernel, *lists, strict=True)]


def _rank(draw):
    return draw.one_of(1, 2, 2, 2, 3)


def _groups(draw):
    """The leading axes of the weights, and the channels in and out of each group."""
    if not draw.name.startswith("Group"):
        return [], draw.channels(), draw.channels()
    return draw.one_of(([draw.channels() + 1], 1, 1), ([draw.integer(2, 4)], draw.integer(1, 9), draw.integer(1, 17)))


@draws("Convolution", "GroupConvolution")
def convolution(draw):
    (kernel, size, attributes), (groups, inputs, outputs) = _window(draw, _rank(draw)), _groups(draw)
    x = draw.floats([draw.integer(1, 2), math.prod(groups) * inputs, *size])
    return Case(x, draw.weights(draw.floats([*groups, outputs, inputs, *kernel])), **attributes)


@draws("ConvolutionBackpropData", "GroupConvolutionBackpropData")
def transposed_convolution(draw):
    (kernel, size, attributes), (groups, inputs, outputs) = _window(draw, _rank(draw), pooling=True), _groups(draw)
    size = [each + 3 for each in size]
    strides, dilations = attributes["strides"], attributes["dilations"]
    attributes["output_padding"] = [draw.integer(0, stride - 1) for stride in strides]
    wanted = None
    if attributes["auto_pad"].startswith("same") and draw.flag():
        full = [(n - 1) * s + (k - 1) * d + 1 for n, s, k, d in zip(size, strides, kernel, dilations, strict=True)]
        wanted = const([each - draw.integer(0, k - 1) for each, k in zip(full, kernel, strict=True)])
    x = draw.floats([draw.integer(1, 2), math.prod(groups) * inputs, *size])
    return Case(x, Const(draw.floats([*groups, inputs, outputs, *kernel])), wanted, **attributes)


@draws("DeformableConvolution", "DeformableConvolution-8")
def deformable_convolution(draw):
    kernel, size, attributes = _window(draw, 2)
    attributes |= {"auto_pad": "explicit", "group": draw.integer(1, 2), "deformable_group": draw.integer(1, 2)}
    space = _output_size(size, kernel, attributes)
    batch, taps, mask = draw.integer(1, 2), attributes["deformable_group"] * kernel[0] * kernel[1], None
    if draw.version == 8:
        attributes["bilinear_interpolation_pad"], mask = draw.flag(), draw.maybe(draw.floats([batch, taps, *space]))
    weights = Const(draw.floats([6, 4 // attributes["group"], *kernel]))
    return Case(draw.floats([batch, 4, *size]), draw.floats([batch, 2 * taps, *space]), weights, mask, **attributes)


@draws("MaxPool", "MaxPool-8", "MaxPool-14", "AvgPool", "AvgPool-14", "AvgPool-16")
def pooling(draw):
    is_max = draw.name == "MaxPool"
    kernel, size, attributes = _window(draw, _rank(draw), draw.version >= (8 if is_max else 16), pooling=True)
    attributes["rounding_type"] = draw.one_of("floor", "ceil", *["ceil_torch"] * (draw.version >= 14))
    if attributes["rounding_type"] == "ceil":  # a window wholly outside its input has no defined value
        attributes["strides"] = [min(stride, k) for stride, k in zip(attributes["strides"], kernel, strict=True)]
        attributes["pads_end"] = [
            min(p, k - s) for p, k, s in zip(attributes["pads_end"], kernel, attributes["strides"], strict=True)
        ]
    if not is_max:
        attributes["exclude-pad"] = draw.flag()
    elif draw.version > 1:
        attributes |= {"index_element_type": draw.one_of("i32", "i64"), "axis": draw.integer(0, 2)}
    return Case(draw.floats([draw.integer(1, 2), draw.channels(), *size]), kernel=kernel, **attributes)


@draws("AdaptiveAvgPool-8", "AdaptiveMaxPool-8")
def adaptive_pooling(draw):
    shape = draw.shape(3, 5)
    attributes = {"index_element_type": "i32"} if "Max" in draw.name else {}
    return Case(draw.floats(shape), draw.setting(draw.integers(len(shape) - 2, 1, 5), np.int32), **attributes)


@draws("ExtractImagePatches-3")
def patches(draw):
    kernel, size, attributes = _window(draw, 2)
    lists = {"sizes": kernel, "strides": attributes["strides"], "rates": attributes["dilations"]}
    return Case(draw.data([2, 3, *size]), **lists, auto_pad=draw.one_of("valid", "same_upper", "same_lower"))


@draws("Interpolate")
def interpolate_1(draw):
    shape = [draw.integer(1, 2), draw.channels(), *draw.integers(2, 1, 9)]
    mode = draw.one_of("nearest", "linear", "cubic")
    target = const(draw.integers(2, 1, 14))
    return Case(draw.floats(shape), target, axes=[2, 3], mode=mode, align_corners=draw.flag(), antialias=draw.flag())


@draws("Interpolate-4", "Interpolate-11")
def interpolate(draw):
    pillows = ["bilinear_pillow", "bicubic_pillow"] * (draw.version == 11)
    mode = draw.one_of("nearest", "nearest", "linear", "linear_onnx", "linear_onnx", "cubic", *pillows)
    spatial = 2 if "cubic" in mode or mode in pillows else _rank(draw)
    shape, axes = [draw.integer(1, 2), draw.channels(), *draw.integers(spatial, 3, 9)], list(range(2, 2 + spatial))
    padded = mode not in pillows and draw.integer(0, 3) == 0
    attributes = {
        "mode": mode,
        "shape_calculation_mode": draw.one_of("sizes", "scales"),
        "coordinate_transformation_mode": draw.one_of(
            "half_pixel", "pytorch_half_pixel", "asymmetric", "tf_half_pixel_for_nn", "align_corners"
        ),
        "nearest_mode": draw.one_of("round_prefer_floor", "round_prefer_ceil", "floor", "ceil", "simple"),
        "antialias": draw.flag(),
        "cube_coeff": draw.one_of(-0.75, -0.5),
        "pads_begin": [0, 0, *draw.integers(spatial, 0, 2 * padded)],
        "pads_end": [0, 0, *draw.integers(spatial, 0, 2 * padded)],
    }
    sizes = draw.setting(draw.integers(spatial, 1, 14))
    scales = draw.setting([draw.one_of(1 / 3, 0.5, 0.75, 1, 1.1, 1.5, 2, 3) for _ in axes], np.float32)
    targets = (
        [sizes, scales] if draw.version == 4 else [sizes if attributes["shape_calculation_mode"] == "sizes" else scales]
    )
    strays = mode == "linear" and attributes["antialias"]  # the plugin ignores it
    return Case(draw.floats(shape), *targets, const(axes), judge="reference" if strays else "CPU", **attributes)


@draws("GridSample-9")
def grid_sample(draw):
    shape = draw.shape(4, 4)
    return Case(
        draw.floats(shape),
        draw.floats([shape[0], *draw.shape(2, 2), 2], -2.5, 2.5),
        align_corners=draw.flag(),
        mode=draw.one_of("bilinear", "bicubic", "nearest"),
        padding_mode=draw.one_of("zeros", "border", "reflection"),
    )


def _boxes(draw, count, reach):
    corners = draw.floats([count, 2], -1, reach)
    return np.concatenate([corners, corners + draw.floats([count, 2], 0.1, reach)], 1)


@draws("ROIAlign-3", "ROIAlign-9")
def roi_align(draw):
    count = draw.integer(1, 4)
    attributes = {"pooled_h": draw.integer(1, 3), "pooled_w": draw.integer(1, 3), "sampling_ratio": draw.integer(0, 3)}
    attributes |= {"spatial_scale": draw.one_of(1.0, 0.5), "mode": draw.one_of("avg", "max")}
    if draw.version == 9:
        attributes["aligned_mode"] = draw.one_of("asymmetric", "half_pixel_for_nn", "half_pixel")
    return Case(draw.floats([2, 3, 8, 9]), _boxes(draw, count, 7), draw.whole([count], 0, 1), **attributes)


@draws("DeformablePSROIPooling")
def deformable_roi_pooling(draw):
    count, bins = draw.integer(1, 3), draw.integer(1, 3)
    boxes = np.concatenate([draw.whole([count, 1], 0, 1, np.float32), _boxes(draw, count, 7)], 1)
    attributes = {"output_dim": 4, "group_size": bins, "part_size": bins, "spatial_scale": draw.one_of(0.93, 0.47)}
    attributes |= {"spatial_bins_x": draw.integer(1, 3), "spatial_bins_y": draw.integer(1, 3), "trans_std": 0.1}
    offsets = draw.maybe(draw.floats([count, draw.one_of(2, 4), bins, bins]))
    return Case(
        draw.floats([2, 4 * bins**2, 8, 9]), boxes, offsets, mode="bilinear_deformable", static=True, **attributes
    )


@draws(*(f"NonMaxSuppression-{version}" for version in (1, 3, 4, 5, 9)))
def suppression(draw):
    images, classes, count = draw.integer(1, 2), draw.integer(1, 3), draw.integer(1, 20)
    boxes = _boxes(draw, images * count, 4).reshape(images, count, 4)
    settings = [
        const(draw.integer(1, 8)),
        const(draw.one_of(0.1, 0.5), np.float32),
        const(draw.one_of(0, 0.4), np.float32),
    ]
    if draw.version >= 5:
        settings.append(const(draw.one_of(0, 0, 0.5), np.float32))
    attributes = {"box_encoding": draw.one_of("corner", "center"), "sort_result_descending": draw.flag()}
    if draw.version > 1:
        attributes["output_type"] = draw.one_of("i32", "i64")
    return Case(boxes, draw.floats([images, classes, count], 0, 1), *settings, **attributes)


@draws("ExperimentalDetectronTopKROIs-6")
def best_boxes(draw):
    count = draw.integer(4, 9)
    return Case(_boxes(draw, count, 5), draw.floats([count]), max_rois=draw.integer(1, 4))


@draws("Col2Im-15")
def patches_to_map(draw):
    kernel, size, attributes = _window(draw, 2)
    del attributes["auto_pad"]
    x = draw.floats([*draw.shape(0, 1), 2 * math.prod(kernel), math.prod(_output_size(size, kernel, attributes))])
    return Case(x, const(size), const(kernel), static=True, **attributes)


@draws("NV12toRGB-8", "NV12toBGR-8", "I420toRGB-8", "I420toBGR-8")
def colours(draw):
    (batch, height, width), planes = draw.shape(3, 3), 1 if "NV12" in draw.name else 2
    separate = [[batch, 2 * height, 2 * width, 1], *[[batch, height, width, 2 // planes]] * planes]
    return Case(*(draw.floats(shape, 0, 255) for shape in draw.one_of(separate, [[batch, 3 * height, 2 * width, 1]])))
