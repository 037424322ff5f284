"""The stages of Mask R-CNN and its kin, as Detectron and PaddleDetection have them. Boxes are in pixels."""

import math

import numpy as np
from numpy.typing import DTypeLike

from irkit.errors import UnsupportedError
from irkit.ir.attributes import Attributes
from irkit.ops.base import DataDependent, Fact, Op
from irkit.ops.boxes import best_first, moved
from irkit.ops.definitions.aligning import Aligning
from irkit.ops.definitions.sampling import require_map
from irkit.ops.shape_checks import (
    index_type,
    require,
    require_float,
    require_rank,
    require_shape,
    size_of,
    static_shape,
)
from irkit.ops.table import op

_LARGEST_LOG_GROWTH = math.log(1000 / 16)
_LEVEL_2_SIDE = 224  # a feature pyramid reads a region of this side from its third map


def _refined(boxes: np.ndarray, deltas: np.ndarray, largest_growth: float, border: float) -> np.ndarray:
    limits = np.array([np.inf, np.inf, largest_growth, largest_growth], np.float32)
    found = moved(boxes, np.minimum(deltas, limits), border)
    found[:, 2:] -= border
    return found


def _filled(rows: np.ndarray, count: int) -> np.ndarray:
    """With rows of zeros up to `count`."""
    return np.pad(rows, [(0, count - len(rows))] + [(0, 0)] * (rows.ndim - 1))


@op("ExperimentalDetectronPriorGridGenerator", 6)
class ExperimentalDetectronPriorGridGenerator(Op):
    """Moves each prior box to the centre of each cell of a map."""

    def parse(self, attributes: Attributes) -> None:
        self.flatten = attributes.flag("flatten", True)
        self.cells = attributes.integer("h", 0), attributes.integer("w", 0)
        self.strides = attributes.number("stride_y", 0), attributes.number("stride_x", 0)

    def infer(self, priors: Fact, features: Fact, image: Fact) -> Fact:
        require_float(priors, "priors")
        require_shape(priors, "priors", (-1, 4))
        require_map(features)
        require_rank(image, "image", 4)
        if any(cells not in (0, size) for cells, size in zip(self.cells, features.shape[2:], strict=True) if size > 0):
            raise UnsupportedError("Its h and w differ from the size of its map, which leaves its output undefined.")
        grid = (*features.shape[2:], priors.shape[0])
        return Fact((size_of(grid), 4) if self.flatten else (*grid, 4), priors.dtype)

    def centres(self, features: Fact | np.ndarray, image: Fact | np.ndarray) -> np.ndarray:
        """[y, x, 1, 4]."""
        y, x = (
            (np.arange(cells, dtype=np.float32) + 0.5) * np.float32(stride or pixels / cells)
            for cells, pixels, stride in zip(
                static_shape(features)[2:], static_shape(image)[2:], self.strides, strict=True
            )
        )
        return np.stack([*np.meshgrid(x, y)] * 2, -1)[:, :, None]

    def run(self, priors: np.ndarray, features: np.ndarray, image: np.ndarray) -> np.ndarray:
        boxes = self.centres(features, image) + priors
        return boxes.reshape(-1, 4) if self.flatten else boxes


class Proposing(Op):
    """Inputs: the image's height, width and scales, anchors, deltas and scores."""

    score_operand = 3

    def parse(self, attributes: Attributes) -> None:
        self.min_size, self.nms_threshold = attributes.number("min_size"), attributes.number("nms_threshold")
        self.before_nms, self.after_nms = attributes.integer("pre_nms_count"), attributes.integer("post_nms_count")
        require(min(self.before_nms, self.after_nms) > 0, "Its pre_nms_count and post_nms_count must be positive.")

    def candidates(
        self, image: np.ndarray, anchors: np.ndarray, deltas: np.ndarray, border: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """For one image: a box for each cell and anchor, and its width and height."""
        boxes = _refined(anchors.reshape(-1, 4), deltas.transpose(1, 2, 0).reshape(-1, 4), _LARGEST_LOG_GROWTH, border)
        boxes = np.minimum(boxes, np.tile(image[1::-1], 2).astype(np.float32) - border).clip(0)
        return boxes, boxes[:, 2:] - boxes[:, :2] + border

    def kept(self, boxes: np.ndarray, best: np.ndarray, border: float) -> np.ndarray:
        groups = np.zeros(len(best), np.int64)
        return best[self.engine.suppress(boxes[best], groups, self.nms_threshold, self.after_nms, border)]


@op("ExperimentalDetectronGenerateProposalsSingleImage", 6)
class ExperimentalDetectronGenerateProposalsSingleImage(Proposing):
    """A box that is too small stays a candidate, with a score of 0."""

    def infer(self, image: Fact, anchors: Fact, deltas: Fact, scores: Fact) -> list[Fact]:
        for operand, what in ((anchors, "anchors"), (deltas, "deltas"), (scores, "scores")):
            require_float(operand, what)
        require_shape(image, "image info", (3,))
        require_rank(scores, "scores", 3)
        require_shape(anchors, "anchors", (size_of(scores.shape), 4))
        require_shape(deltas, "deltas", (size_of((scores.shape[0], 4)), *scores.shape[1:]))
        return [Fact((self.after_nms, 4), scores.dtype), Fact((self.after_nms,), scores.dtype)]

    def run(self, image: np.ndarray, anchors: np.ndarray, deltas: np.ndarray, scores: np.ndarray) -> list[np.ndarray]:
        boxes, sides = self.candidates(image, anchors, deltas, border=1)
        scores = scores.transpose(1, 2, 0).ravel() * (sides >= self.min_size).all(1)
        kept = self.kept(boxes, best_first(scores, self.before_nms), border=0)
        return [_filled(boxes[kept], self.after_nms), _filled(scores[kept], self.after_nms)]


@op("GenerateProposals", 9)
class GenerateProposals(Proposing, DataDependent):
    """Gives the boxes and scores of all images in a row, and how many each has."""

    shape_depends_on_data = True
    numbers_batch_items = True

    def parse(self, attributes: Attributes) -> None:
        super().parse(attributes)
        self.border = 0.0 if attributes.flag("normalized", True) else 1.0
        self.dtype = index_type(attributes, "roi_num_type")
        if attributes.number("nms_eta", 1) != 1:
            raise UnsupportedError("An nms_eta other than 1 is not implemented.")

    def output_types(self, images: Fact, anchors: Fact, deltas: Fact, scores: Fact) -> list[DTypeLike]:
        for operand, what in ((anchors, "anchors"), (deltas, "deltas"), (scores, "scores")):
            require_float(operand, what)
        require_rank(scores, "scores", 4)
        batch, count, height, width = scores.shape
        require_shape(images, "image info", (batch, 4 if images.shape[1:] == (4,) else 3))
        require_shape(anchors, "anchors", (height, width, count, 4))
        require_shape(deltas, "deltas", (batch, size_of((count, 4)), height, width))
        return [scores.dtype, scores.dtype, self.dtype]

    def run(self, images: np.ndarray, anchors: np.ndarray, deltas: np.ndarray, scores: np.ndarray) -> list[np.ndarray]:
        rows = []
        for item, image in enumerate(images):
            boxes, sides = self.candidates(image, anchors, deltas[item], self.border)
            objectness = scores[item].transpose(1, 2, 0).ravel()
            best = best_first(objectness, self.before_nms)
            kept = self.kept(boxes, best[(sides[best] >= self.min_size * image[[-1, 2]]).all(1)], self.border)
            rows.append(np.column_stack([boxes[kept], objectness[kept]]))
        table = np.concatenate([np.zeros((0, 5), np.float32), *rows])
        return [table[:, :4], table[:, 4], np.array([len(each) for each in rows])]


@op("ExperimentalDetectronROIFeatureExtractor", 6)
class ExperimentalDetectronROIFeatureExtractor(Aligning):
    """ROIAlign of each box on the map of a pyramid that suits its size. A box with no area gives zeros."""

    def parse(self, attributes: Attributes) -> None:
        self.pooled = (attributes.integer("output_size"),) * 2
        super().parse(attributes)
        self.scales, self.offset = attributes.numbers("pyramid_scales"), 0.5 * attributes.flag("aligned", False)
        require(all(scale > 0 for scale in self.scales), "Its pyramid_scales must be positive.")

    def infer(self, boxes: Fact, *maps: Fact) -> list[Fact]:
        require_float(boxes, "boxes")
        require_shape(boxes, "boxes", (-1, 4))
        require(0 < len(maps) <= len(self.scales), f"It has {len(maps)} maps and {len(self.scales)} pyramid scales.")
        for each in maps:
            require_map(each)
            require_shape(each, "map", (1, maps[0].shape[1], -1, -1))
        return [Fact((boxes.shape[0], maps[0].shape[1], *self.pooled), boxes.dtype), Fact(boxes.shape, boxes.dtype)]

    def run(self, boxes: np.ndarray, *maps: np.ndarray) -> list[np.ndarray]:
        require(np.isfinite(boxes).all(), "Its boxes are not finite.")
        areas = (boxes[:, 2:] - boxes[:, :2]).prod(1)
        levels = np.floor(np.log2(np.sqrt(areas) / _LEVEL_2_SIDE + 1e-6) + 2).clip(0, len(maps) - 1)
        result = np.zeros((len(boxes), maps[0].shape[1], *self.pooled), np.float32)
        for at in np.flatnonzero(areas > 0):
            level = int(levels[at])
            box = boxes[at] * np.float32(1 / self.scales[level]) - self.offset
            result[at] = self.pool(maps[level][0], *self.grid(box[:2], np.maximum(box[2:] - box[:2], 1)))
        return [result, boxes]


@op("ExperimentalDetectronDetectionOutput", 6)
class ExperimentalDetectronDetectionOutput(Op):
    """Gives boxes, classes and scores: by class, or by score if there were too many. Class 0 is the background."""

    score_operand = 2

    def parse(self, attributes: Attributes) -> None:
        self.score_threshold = attributes.number("score_threshold")
        self.nms_threshold = attributes.number("nms_threshold")
        self.largest_growth, self.classes = attributes.number("max_delta_log_wh"), attributes.integer("num_classes")
        self.most_per_class = attributes.integer("post_nms_count")
        self.most = attributes.integer("max_detections_per_image")
        self.divisors = np.array(attributes.numbers("deltas_weights", counts=(4,)), np.float32)
        require(len(self.divisors) == 4, "It needs 4 deltas_weights.")
        require(min(self.most, self.classes) > 0, "Its max_detections_per_image and num_classes must be positive.")

    def infer(self, regions: Fact, deltas: Fact, scores: Fact, image: Fact) -> list[Fact]:
        for operand, what in ((regions, "boxes"), (deltas, "deltas"), (scores, "scores")):
            require_float(operand, what)
        require_shape(regions, "boxes", (-1, 4))
        require_shape(deltas, "deltas", (regions.shape[0], 4 * self.classes))
        require_shape(scores, "scores", (regions.shape[0], self.classes))
        return [Fact((self.most, 4), regions.dtype), Fact((self.most,), np.int32), Fact((self.most,), regions.dtype)]

    def run(self, regions: np.ndarray, deltas: np.ndarray, scores: np.ndarray, image: np.ndarray) -> list[np.ndarray]:
        boxes = _refined(regions.repeat(self.classes, 0), deltas.reshape(-1, 4) / self.divisors, self.largest_growth, 1)
        boxes, scores = boxes.clip(0), scores.ravel()
        alive = (regions[:, 2:] > regions[:, :2]).all(1).repeat(self.classes) & (scores > self.score_threshold)
        limit = len(regions) if self.most_per_class < 0 else self.most_per_class
        found = [np.zeros(0, np.intp)]
        for label in range(1, self.classes):
            rows = np.flatnonzero(alive[label :: self.classes]) * self.classes + label
            best = rows[best_first(scores[rows])]
            found.append(best[self.engine.suppress(boxes[best], best * 0, self.nms_threshold, limit, 1)])
        kept = np.concatenate(found)
        if len(kept) > self.most:
            kept = kept[np.lexsort((kept, -scores[kept]))[: self.most]]
        return [_filled(each, self.most) for each in (boxes[kept], kept % self.classes, scores[kept])]
