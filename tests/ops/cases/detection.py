"""Prior boxes, detection heads and region pooling."""

import numpy as np

from tests.ops.drawing import Case, const, draws


def _common_prior_attributes(draw):
    variance = draw.one_of([0.3], [0.1, 0.1, 0.2, 0.2])
    return {"clip": draw.flag(), "offset": draw.one_of(0.5, 0.25), "variance": variance}


def _map_and_image(draw):
    return const(draw.integers(2, 1, 5)), const(draw.integers(2, 20, 90))


def _some(draw, *values):
    return [float(each) for each in values[: draw.integer(1, len(values))]]


@draws("PriorBox", "PriorBox-8")
def prior_box(draw):
    ratios = draw.one_of([], [2.0], [2.0, 0.5, 1.0], [1.5, 3.0])
    attributes = {"aspect_ratio": ratios, "flip": draw.flag(), "step": draw.one_of(0.0, 8.0)}
    form = draw.one_of("caffe", "caffe", "mxnet", "dense")
    if form == "caffe":
        smallest = _some(draw, 9, 20.5)
        attributes |= {"min_size": smallest, "max_size": [30.0, 44.0][: draw.integer(0, len(smallest))]}
    elif form == "mxnet":
        attributes |= {"min_size": _some(draw, 0.2, 0.35), "step": draw.one_of(-1.0, 0.1)}
    else:
        sizes = _some(draw, 8, 15.5)
        attributes |= {"fixed_size": sizes, "density": [3.0, 2.0][: len(sizes)]}
        if draw.flag():  # OpenVINO sizes its output by the number of aspect ratios, even then
            attributes |= {"fixed_ratio": [1.0, 3.0], "aspect_ratio": [2.0], "flip": False}
    if draw.version == 8:
        attributes["min_max_aspect_ratios_order"] = draw.flag()
    return Case(*_map_and_image(draw), scale_all_sizes=form != "mxnet", **attributes, **_common_prior_attributes(draw))


@draws("PriorBoxClustered")
def prior_box_clustered(draw):
    count = draw.integer(1, 3)
    sizes = {name: draw.floats(count, 2, 30).tolist() for name in ("width", "height")}
    steps = {"step": 0.0, "step_w": 0.0, "step_h": 0.0} | draw.one_of({}, {"step": 7.0}, {"step_w": 5.0, "step_h": 9.0})
    return Case(*_map_and_image(draw), **sizes, **steps, **_common_prior_attributes(draw))


def _corners(draw, shape, extent=1.0):
    start = draw.floats((*shape, 2), -0.1, 0.6)
    return np.concatenate([start, start + draw.floats((*shape, 2), 0.1, 0.5)], -1) * np.float32(extent)


def _priors(draw, batch, count, normalized, has_variances):
    boxes = _corners(draw, (batch, count), 1 if normalized else 50)
    boxes = boxes if normalized else np.concatenate([np.zeros((batch, count, 1), np.float32), boxes], -1)
    if not normalized and batch == 1 and draw.flag():
        boxes[0, draw.integer(0, count - 1), 0] = -1
    boxes = boxes.reshape(batch, 1, -1)
    return np.concatenate([boxes, draw.floats(boxes.shape, 0.1, 0.3)], 1) if has_variances else boxes


@draws("DetectionOutput", "DetectionOutput-8")
def detection_output(draw):
    batch, count, classes = draw.integer(1, 2), draw.integer(1, 40), draw.integer(2, 5)
    shared, normalized, has_variances, best_class_only = (draw.flag() for _ in range(4))
    offsets = (batch, 4 * count * (1 if shared else classes))
    priors = _priors(draw, draw.one_of(1, batch), count, normalized, has_variances)
    operands = [draw.floats(offsets, -0.5, 0.5), draw.floats((batch, count * classes), 0, 1), priors]
    if shared and draw.flag():
        operands += [draw.floats((batch, 2 * count), 0, 1), draw.floats(offsets, -0.5, 0.5)]
    return Case(
        *operands,
        **({"num_classes": classes} if draw.version == 1 else {}),
        background_label_id=0 if best_class_only else draw.integer(-1, classes - 1),
        top_k=draw.one_of(-1, 3, 20),
        keep_top_k=[draw.one_of(-1, 5, 60)],
        code_type="caffe.PriorBoxParameter." + draw.one_of("CORNER", "CENTER_SIZE"),
        variance_encoded_in_target=not has_variances,
        share_location=shared,
        nms_threshold=draw.one_of(0.2, 0.45),
        confidence_threshold=draw.one_of(0.01, 0.6),
        clip_after_nms=draw.flag(),
        clip_before_nms=draw.flag(),
        decrease_label_id=best_class_only,
        normalized=normalized,
        input_height=45,
        input_width=55,
        objectness_score=0.3,
    )


@draws("Proposal", "Proposal-4")
def proposal(draw):
    ratios, scales = _some(draw, 0.5, 1, 2.669), _some(draw, 1, 2.5)
    batch, anchors = draw.integer(1, 2), len(ratios) * len(scales)
    cells = draw.integers(2, 4, 7)  # OpenVINO crashes with fewer than 8 candidates
    image = np.array([16 * cells[0], 16 * cells[1], 1, 1.5][: draw.integer(3, 4)], np.float32)
    candidates = anchors * cells[0] * cells[1]
    # Boxes below min_size tie at score 0, in no defined order. With a small min_size, few are.
    min_size, before = draw.one_of((1, 6000), (1, 12), (6, max(candidates // 4, 8)))
    return Case(
        draw.floats((batch, 2 * anchors, *cells), 0.01, 1),
        draw.floats((batch, 4 * anchors, *cells), -0.3, 0.3),
        image,
        base_size=draw.one_of(16, 21),
        feat_stride=16,
        min_size=min_size,
        pre_nms_topn=before,
        post_nms_topn=draw.one_of(4, 50) if draw.version == 1 else 2,  # OpenVINO leaves spare scores unset
        nms_thresh=draw.one_of(0.31, 0.69),
        ratio=ratios,
        scale=scales,
        clip_before_nms=draw.flag(),
        clip_after_nms=draw.flag(),
        normalize=draw.flag(),
        box_size_scale=draw.one_of(1.0, 5.0),
        box_coordinate_scale=draw.one_of(1.0, 10.0),
        framework=draw.one_of("", "tensorflow"),
    )


def _map_and_regions(draw, channels, extent):
    batch, count = draw.integer(1, 2), draw.integer(1, 5)
    regions = np.concatenate([draw.whole((count, 1), 0, batch - 1, np.float32), _corners(draw, (count,), extent)], 1)
    if count > 1 and draw.flag():
        regions[-1, 0] = -1
    return draw.floats((batch, channels, *draw.integers(2, 4, 12))), regions


@draws("ROIPooling-2")
def roi_pooling(draw):
    method, scale, extent = draw.one_of(("max", 1.0, 12), ("max", 0.0625, 200), ("bilinear", 1.0, 1))
    rows, columns = draw.integers(2, 1, 4)
    operands = _map_and_regions(draw, draw.channels(), extent)
    return Case(*operands, pooled_h=rows, pooled_w=columns, spatial_scale=scale, method=method)


@draws("PSROIPooling")
def psroi_pooling(draw):
    mode, scale, extent = draw.one_of(("average", 1.0, 12), ("average", 0.0625, 200), ("bilinear", 1.0, 1))
    depth, grid, rows, columns = draw.integers(4, 1, 3)
    operands = _map_and_regions(draw, depth * (grid**2 if mode == "average" else rows * columns), extent)
    bins = {"spatial_bins_x": columns, "spatial_bins_y": rows}
    return Case(*operands, output_dim=depth, group_size=grid, spatial_scale=scale, mode=mode, static=True, **bins)


@draws("RegionYolo")
def region_yolo(draw):
    softmax, anchors, classes = draw.flag(), draw.integer(1, 3), draw.integer(1, 20)
    return Case(
        draw.floats((draw.integer(1, 2), anchors * (5 + classes), *draw.integers(2, 1, 6))),
        coords=4,
        classes=classes,
        num=anchors if softmax else 9,
        do_softmax=softmax,
        mask=[] if softmax else list(range(anchors)),
        axis=draw.integer(1, 2),
        end_axis=draw.one_of(2, 3, -1),
        anchors=[],
    )


@draws("ReorgYolo-2")
def reorg_yolo(draw):
    stride = draw.integer(1, 3)
    batch, channels, height, width = draw.integers(4, 1, 3)
    return Case(draw.floats((batch, channels * stride**2, height * stride, width * stride)), stride=[stride, stride])
