"""Detection heads, built around ONNX's NonMaxSuppression. A box is x0, y0, x1, y1 along the last axis."""

import numpy as np

from irkit.onnx.graph import LAST, Operand, Value
from irkit.onnx.translation import form, refuse
from irkit.ops.definitions import detection_output, proposals, suppression, yolo
from irkit.ops.shape_checks import number, static_shape

_RULED_OUT = float(np.finfo(np.float32).min)
"""The score of a candidate that takes no part."""


def _halves(boxes: Value) -> tuple[Value, Value]:
    return boxes.slice(-1, 0, 2), boxes.slice(-1, 2, 4)


def _moved(boxes: Value, offsets: Value, border: float = 0) -> Value:
    (near, far), (shift, growth) = _halves(boxes), _halves(offsets)
    size = far - near + border
    centre, half = near + size * 0.5 + shift * size, growth.then("Exp") * 0.5 * size
    return boxes.graph.concat([centre - half, centre + half], -1)


def _survivors(boxes: Value, scores: Value, threshold: float, most: int, border: float = 0) -> Value:
    """Suppresses within each group of [group, box]. Returns the flat positions kept, by group and then best first."""
    near, far = _halves(boxes)
    # ONNX would turn an inverted box around. An empty one overlaps nothing, as the inverted one should.
    sound = boxes.graph.concat([near, (far + border).maximum(near)], -1)
    limits = boxes.graph.vector(most), [min(threshold, 1)], [_RULED_OUT]
    chosen = sound.then("NonMaxSuppression", scores.unsqueeze(1), *limits, dtype=np.int64)
    return chosen.take(0, 1) * scores.size(1) + chosen.take(2, 1)


def _ended(rows: Value, width: int, count: Value | int) -> Value:
    """`count` rows: those given, then one that starts with -1, then zeros."""
    graph = rows.graph
    marked = graph.concat([rows, rows.like([[-1] + [0] * (width - 1)])], 0)
    return marked.pad(graph.vector(0, 0, count, 0)).slice(0, 0, count)


@form("DetectionOutput")
def detections(
    op: detection_output.DetectionOutput, offsets: Operand, scores: Operand, priors: Operand, *first_stage: Operand
) -> Value:
    graph, batch, count = scores.graph, scores.size(0), priors.size(2) / op.prior_length
    table, classes = scores.reshape(0, count, -1), scores.size(1) / count
    if first_stage:
        table = table.where(first_stage[0].reshape(0, -1, 2).slice(2, 1, 2) >= op.objectness_threshold, 0)
    table = table.where(_candidates(op, table, priors, count, classes), _RULED_OUT)
    each_class = count if op.top_k < 0 else count.minimum(op.top_k)
    best, indices = table.transpose(0, 2, 1).top(each_class)
    if not op.shares_location:
        indices = indices * classes + graph.arange(classes).unsqueeze(1)
    decoded = _decoded(op, [*first_stage[1:], offsets], priors, count).reshape(0, -1, 4)
    boxes = decoded.then("GatherND", indices.unsqueeze(3), batch_dims=1)

    most = LAST if op.keep_top_k < 0 else op.keep_top_k
    kept = _survivors(boxes.reshape(-1, each_class, 4), best.reshape(-1, each_class), op.nms_threshold, most)
    flat, each_image = best.reshape(-1), classes * each_class
    left = flat.like(_RULED_OUT).expand(flat.sizes()).then("ScatterElements", kept, flat.take(kept))
    _, winners = left.reshape(batch, -1).top(each_image.minimum(most))
    in_order, _ = winners.top(each_image.minimum(most), largest=False)  # by label, and within it best first
    places = (in_order + (graph.arange(batch) * each_image).unsqueeze(1)).reshape(-1)
    places = places.then("Compress", left.take(places) > _RULED_OUT, axis=0)

    found = boxes.reshape(-1, 4).take(places)
    labels = places / each_class % classes - int(op.best_class_only)
    head = graph.stack([flat.like(places / each_image), flat.like(labels), flat.take(places)], 1)
    rows = graph.concat([head, found.clip(0, 1) if op.clips_after else found], 1)
    total = batch * (op.keep_top_k if op.keep_top_k > 0 else classes * (op.top_k if op.top_k > 0 else count))
    return _ended(rows, 7, total).reshape(1, 1, total, 7)


def _candidates(
    op: detection_output.DetectionOutput, table: Value, priors: Operand, count: Value, classes: Value
) -> Value:
    """Which scores of [image, prior, class] go on to suppression."""
    labels, live = table.graph.arange(classes), table.graph.value(True, bool)
    if not op.normalized:  # these priors are a Proposal's rows, which may end early
        ends = priors.take(0, 1).reshape(0, -1, 5).slice(2, 0, 1).equals(-1)
        live = ends.cast(np.int64).then("CumSum", 1).equals(0)
    if not op.best_class_only:
        return (table > op.confidence_threshold) & ~labels.equals(op.background) & live
    objects = table.slice(2, 1, LAST)
    best = objects.reduce("Max", [2]).where(live, _RULED_OUT)
    _, order = best.top(count, 1)
    _, ranks = order.top(count, 1, largest=False)
    passing = (best >= op.confidence_threshold) & (ranks < (LAST if op.top_k < 0 else op.top_k))
    return passing & labels.equals(objects.argmax(2, keep=True) + 1)


def _decoded(op: detection_output.DetectionOutput, stages: list[Operand], priors: Operand, count: Value) -> Value:
    """The boxes, as [image, prior, class or 1, 4]."""
    boxes = priors.take(0, 1).reshape(0, -1, 1, op.prior_length)
    boxes = boxes if op.normalized else boxes.slice(3, 1, 5)
    for stage in stages:
        boxes = boxes if op.normalized else boxes / (op.image_size * 2)
        offsets = stage.reshape(0, count, -1, 4)
        if op.has_variances:
            offsets = offsets * priors.take(1, 1).slice(1, 0, count * 4).reshape(0, -1, 1, 4)
        boxes = _moved(boxes, offsets) if op.by_centre else boxes + offsets
        boxes = boxes.clip(0, 1) if op.clips_before else boxes
    return boxes


@form("Proposal")
def proposal(op: proposals.Proposal, scores: Operand, offsets: Operand, image: Operand) -> list[Value]:
    graph, (batch, channels, height, width) = scores.graph, static_shape(scores)
    extent, smallest = image.take([0, 1, 0, 1] if op.is_tensorflow else [1, 0, 1, 0]), image.take([-1, 2]) * op.min_size
    anchors = scores.like(op.anchors(height, width))
    anchors = anchors.clip(0, extent) if op.is_tensorflow else anchors
    rows, confidences = [], []
    for item in range(batch):
        boxes = _moved(anchors, offsets.take(item).transpose(1, 2, 0).reshape(-1, 4) / op.divisors, op.border)
        boxes = boxes.clip(0, extent - op.border) if op.clips_before else boxes
        near, far = _halves(boxes)
        large = scores.like(far - near + op.border >= smallest).reduce("Min", [1], keep=False)
        objectness = scores.take(item).slice(0, channels // 2, LAST).transpose(1, 2, 0).reshape(-1) * large
        best, order = objectness.top(min(op.before_nms, channels // 2 * height * width))
        kept = _survivors(boxes.take(order).unsqueeze(0), best.unsqueeze(0), op.nms_threshold, op.after_nms, op.border)
        boxes = boxes.take(order.take(kept))
        boxes = boxes.clip(0, extent) if op.clips_after else boxes
        boxes = boxes / extent if op.normalizes else boxes
        rows.append(_ended(boxes.pad(graph.vector(0, 1, 0, 0), item), 5, op.after_nms))
        confidences.append(best.take(kept).pad(graph.vector(0, op.after_nms)).slice(0, 0, op.after_nms))
    return [graph.concat(rows, 0).reshape(batch * op.after_nms, 5), graph.concat(confidences, 0)]


@form("NonMaxSuppression")
def non_max_suppression(
    op: suppression.NonMaxSuppression, boxes: Operand, scores: Operand, *settings: Operand
) -> list[Value]:
    graph = boxes.graph
    if len(settings) > 3 and number(settings[3], "sigma") > 0:
        raise refuse("soft suppression")
    most, overlap, least = [each.reshape(1) for each in settings[:3]] + [graph.value([0])] * (3 - len(settings))
    if overlap.constant and not overlap.constant().all() and settings:
        raise refuse("an IoU threshold of 0")
    # ONNX keeps a box whose overlap equals the threshold, so this is the next float below it.
    limits = most.cast(np.int64), boxes.like(overlap) * (1 - 2**-24), boxes.like(least)
    chosen = boxes.then(
        "NonMaxSuppression", scores, *limits, dtype=np.int64, center_point_box=op.box_encoding == "center"
    )
    found = scores.reshape(-1).take(
        (chosen.take(0, 1) * scores.size(1) + chosen.take(1, 1)) * scores.size(2) + chosen.take(2, 1)
    )
    if op.sort_descending:
        found, order = found.top(chosen.size(0))
        chosen = chosen.take(order)
    return [chosen, graph.concat([found.like(chosen.slice(1, 0, 2)), found.unsqueeze(1)], 1), chosen.sizes(0, 1)]


@form("ExperimentalDetectronTopKROIs")
def best_regions(op: suppression.ExperimentalDetectronTopKROIs, boxes: Operand, scores: Operand) -> Value:
    _, order = scores.top(scores.size(0).minimum(op.max_rois))
    return boxes.take(order).pad(boxes.graph.vector(0, 0, op.max_rois, 0)).slice(0, 0, op.max_rois)


@form("RegionYolo")
def region(op: yolo.RegionYolo, data: Operand) -> Value:
    raw, scored = data.reshape(0, op.anchors, -1, data.sizes(2)), op.coordinates + 1
    classes = raw.slice(2, scored, LAST)
    parts = [
        raw.slice(2, 0, 2).then("Sigmoid"),
        raw.slice(2, 2, op.coordinates),
        raw.slice(2, op.coordinates, scored).then("Sigmoid"),
        classes.then("Softmax", axis=2) if op.softmax and op.classes else classes.then("Sigmoid"),
    ]
    shape = (data.sizes(0, op.flattened[0]), -1, data.sizes(op.flattened[1] + 1)) if op.softmax else (data.sizes(),)
    return data.graph.concat(parts, 2).reshape(*shape)


@form("ReorgYolo")
def reorg(op: yolo.ReorgYolo, data: Operand) -> Value:
    height, width, step = data.size(2), data.size(3), op.stride
    blocks = data.reshape(0, -1, height, step, width, step).transpose(0, 3, 5, 1, 2, 4)
    return blocks.reshape(0, -1, height / step, width / step)
