"""The stages of two-stage detectors, and suppression of whole detections or of rotated boxes."""

import numpy as np

from tests.ops.drawing import Case, const, draws


def _boxes(draw, *shape, extent=40):
    """On a coarse grid, some coincide, touch, or overlap by exactly a threshold."""
    if draw.flag():
        start = draw.whole((*shape, 2), 0, 3, np.float32) / 8
        return np.concatenate([start, start + draw.whole((*shape, 2), 1, 4, np.float32) / 8], -1) * extent
    start = draw.floats((*shape, 2), -0.1, 0.6)
    return np.concatenate([start, start + draw.floats((*shape, 2), 0.05, 0.5)], -1) * extent


def _distinct(draw, *shape):
    """For the ops whose order of equal scores is that of an unstable sort."""
    count = int(np.prod(shape))
    return ((draw.rng.permutation(count) + 1) / np.float32(count)).astype(np.float32).reshape(shape)


def _scores(draw, *shape):
    return draw.one_of(_distinct(draw, *shape), draw.whole(shape, 0, 8, np.float32) / 8)


def _classwise(draw):
    return {
        "sort_result_type": draw.one_of("classid", "score"),
        "sort_result_across_batch": draw.flag(),
        "output_type": draw.one_of("i32", "i64"),
        "score_threshold": draw.one_of(0.01, 0.3, 0.3, 2.0),
        "nms_top_k": draw.one_of(-1, 4),
        "keep_top_k": draw.one_of(-1, 5),
        "background_class": draw.one_of(-1, 0),
        "normalized": draw.flag(),
    }


@draws("MulticlassNms-8", "MulticlassNms-9")
def multiclass_nms(draw):
    batch, classes, count = draw.integer(1, 3), draw.integer(2, 4), draw.integer(3, 20)
    operands = [_boxes(draw, batch, count), _scores(draw, batch, classes, count)]
    if draw.version == 9 and draw.flag():
        operands = [_boxes(draw, classes, count), _scores(draw, classes, count), np.int32([2, 0, count - 2])]
    thresholds = {"iou_threshold": draw.one_of(0.25, 0.5, 0.8), "nms_eta": draw.one_of(1.0, 0.8)}
    return Case(*operands, **thresholds, **_classwise(draw))


@draws("MatrixNms-8")
def matrix_nms(draw):
    batch, classes, count = draw.integer(1, 3), draw.integer(2, 4), draw.integer(1, 20)
    decay = {"decay_function": draw.one_of("linear", "gaussian"), "gaussian_sigma": draw.one_of(2.0, 0.7)}
    operands = _boxes(draw, batch, count), _distinct(draw, batch, classes, count)
    return Case(*operands, post_threshold=draw.one_of(0.001, 0.213), **decay, **_classwise(draw))


def _rotated(draw, *shape):
    parts = [draw.floats((*shape, 2), 0, 12), draw.floats((*shape, 2), 0.5, 9), draw.floats((*shape, 1), -4, 4)]
    return np.concatenate(parts, -1)


@draws("NMSRotated-13")
def nms_rotated(draw):
    batch, classes, count = draw.integer(1, 2), draw.integer(1, 3), draw.integer(2, 25)
    boxes = _rotated(draw, batch, count)
    if draw.flag():
        boxes = np.ceil(boxes / 2) * np.float32([2, 2, 2, 2, 0])
    settings = const(draw.integer(1, 20)), const(draw.one_of(0, 0.25, 0.5), "f4"), const(draw.one_of(0, 0.25), "f4")
    options = {"sort_result_descending": draw.flag(), "clockwise": draw.flag(), "output_type": "i64"}
    return Case(boxes, _scores(draw, batch, classes, count), *settings, **options)


@draws("ROIAlignRotated-15")
def roi_align_rotated(draw):
    batch, count = draw.integer(1, 2), draw.integer(1, 5)
    x = draw.floats((batch, draw.integer(1, 3), *draw.integers(2, 3, 12)))
    pooled = {"pooled_h": draw.integer(1, 3), "pooled_w": draw.integer(1, 3), "sampling_ratio": draw.integer(0, 2)}
    options = {"spatial_scale": draw.one_of(1.0, 0.4), "clockwise_mode": draw.flag()}
    return Case(x, _rotated(draw, count), draw.whole(count, 0, batch - 1), **pooled, **options)


@draws("ExperimentalDetectronPriorGridGenerator-6")
def prior_grid(draw):
    height, width = draw.integers(2, 1, 5)
    maps = draw.floats((1, 2, height, width)), draw.floats((1, 3, 21, 30))
    cells = draw.one_of({"h": 0, "w": 0}, {"h": height, "w": width})
    strides = {"stride_x": draw.one_of(0.0, 4.0), "stride_y": draw.one_of(0.0, 2.5)}
    return Case(draw.weights(_boxes(draw, draw.integer(1, 3))), *maps, flatten=draw.flag(), **cells, **strides)


def _proposing(draw, candidates):
    counts = {"pre_nms_count": draw.integer(1, candidates), "post_nms_count": draw.integer(1, 30)}
    return {"min_size": draw.one_of(0.0, 3.0), "nms_threshold": draw.one_of(0.3, 0.7), **counts}


@draws("ExperimentalDetectronGenerateProposalsSingleImage-6")
def single_image_proposals(draw):
    count, height, width = draw.integer(2, 3), *draw.integers(2, 3, 5)
    operands = _boxes(draw, count * height * width), draw.floats((4 * count, height, width), -0.4, 0.4)
    options = _proposing(draw, count * height * width // 2)  # the order of the boxes that score 0 is open
    return Case(np.float32([36, 44, 1]), *operands, _distinct(draw, count, height, width), **options)


@draws("GenerateProposals-9")
def generate_proposals(draw):
    batch, count, height, width = draw.integers(4, 1, 4)
    images = np.concatenate([draw.floats((batch, 2), 30, 50), draw.floats((batch, draw.integer(1, 2)), 0.5, 3)], 1)
    deltas = draw.floats((batch, 4 * count, height, width), -1, draw.one_of(1, 6))
    operands = _boxes(draw, height, width, count), deltas, _distinct(draw, batch, count, height, width)
    options = {"normalized": draw.flag(), "nms_eta": 1.0, "roi_num_type": draw.one_of("i32", "i64")}
    return Case(images, *operands, **options, **_proposing(draw, 70))


@draws("ExperimentalDetectronROIFeatureExtractor-6")
def roi_features(draw):
    scales, channels = [32, 64, 128, 256][: draw.integer(1, 4)], draw.integer(1, 3)
    boxes = _boxes(draw, draw.integer(2, 8), extent=896)
    boxes[0, 2] = draw.one_of(boxes[0, 0], boxes[0, 0] + 3)
    maps = [draw.floats((1, channels, 896 // scale, 768 // scale)) for scale in scales]
    options = {"output_size": draw.integer(1, 4), "sampling_ratio": draw.integer(0, 2), "aligned": draw.flag()}
    return Case(boxes, *maps, pyramid_scales=scales, **options)


@draws("ExperimentalDetectronDetectionOutput-6")
def detectron_output(draw):
    count, classes = draw.integer(1, 20), draw.integer(2, 5)
    boxes = _boxes(draw, count)
    boxes[0, 2] = draw.one_of(boxes[0, 0], boxes[0, 2])
    return Case(
        *(boxes, draw.floats((count, 4 * classes)), _distinct(draw, count, classes), np.float32([[30, 30, 1]])),
        score_threshold=draw.one_of(0.0, 0.5),
        nms_threshold=draw.one_of(0.2, 0.5),
        max_delta_log_wh=draw.one_of(4.135, 0.2),
        num_classes=classes,
        post_nms_count=draw.one_of(3, 100),
        max_detections_per_image=draw.one_of(4, 60),
        class_agnostic_box_regression=draw.flag(),
        deltas_weights=[10.0, 8.0, 5.0, 4.0],
    )
