"""The head of an SSD."""

import math
from collections.abc import Sequence

import numpy as np

from irkit.ir.attributes import Attributes
from irkit.ir.model import Shape
from irkit.ops.base import Fact, Op
from irkit.ops.boxes import best_first, moved
from irkit.ops.shape_checks import divided, require, require_float, require_rank, require_shape
from irkit.ops.table import op

CORNER, CENTER_SIZE = "caffe.PriorBoxParameter.CORNER", "caffe.PriorBoxParameter.CENTER_SIZE"


@op("DetectionOutput", 1, 8)
class DetectionOutput(Op):
    """Inputs: offsets, scores, priors, and for a RefineDet the first stage's scores and offsets.

    An output row is image, label, score and box. A row that starts with -1 ends the list.
    """

    score_operand = 1
    numeric_flags_in_2020 = True

    def parse(self, attributes: Attributes) -> None:
        self.stated_classes = attributes.integer("num_classes") if self.version == 1 else None
        self.background = attributes.integer("background_label_id", 0)
        self.top_k, self.keep_top_k = attributes.integer("top_k", -1), (*attributes.integers("keep_top_k"), -1)[0]
        self.nms_threshold = attributes.number("nms_threshold")
        self.confidence_threshold = attributes.number("confidence_threshold", 0)
        self.objectness_threshold = attributes.number("objectness_score", 0)
        self.by_centre = attributes.choice("code_type", (CORNER, CENTER_SIZE), CORNER) == CENTER_SIZE
        self.has_variances = not attributes.flag("variance_encoded_in_target", False)
        self.shares_location = attributes.flag("share_location", True)
        self.clips_before = attributes.flag("clip_before_nms", False)
        self.clips_after = attributes.flag("clip_after_nms", False)
        self.best_class_only = attributes.flag("decrease_label_id", False)
        self.normalized = attributes.flag("normalized", False)
        self.image_size = attributes.integer("input_width", 1), attributes.integer("input_height", 1)
        self.prior_length = 4 if self.normalized else 5
        require(not (self.best_class_only and self.background), "decrease_label_id needs background_label_id=0.")

    def infer(self, offsets: Fact, scores: Fact, priors: Fact, *first_stage: Fact) -> Fact:
        require(len(first_stage) in (0, 2), "It takes three inputs or five.")
        for operand, what, rank in ((offsets, "offsets", 2), (scores, "scores", 2), (priors, "priors", 3)):
            require_float(operand, what)
            require_rank(operand, what, rank)
        batch = max(offsets.shape[0], scores.shape[0])
        count = divided(priors.shape[2], self.prior_length, "priors")
        if min(count, scores.shape[1]) < 0:
            return Fact((1, 1, self.row_count(batch, -1, -1), 7), offsets.dtype)
        classes = self.stated_classes or divided(scores.shape[1], count, "scores")
        require(min(count, classes) > 0, "It needs at least one prior and one class.")
        require_shape(scores, "scores", (batch, count * classes))
        require_shape(offsets, "offsets", (batch, 4 * count * (1 if self.shares_location else classes)))
        rows = 2 if self.has_variances or priors.shape[1] == 2 else 1
        require_shape(priors, "priors", (1 if priors.shape[0] == 1 else batch, rows, -1))
        if first_stage:
            require_shape(first_stage[0], "first stage's scores", (batch, 2 * count))
            require_shape(first_stage[1], "first stage's offsets", offsets.shape)
        return Fact((1, 1, self.row_count(batch, classes, count), 7), offsets.dtype)

    def row_count(self, batch: int, classes: int, priors: int) -> int:
        factors = [self.keep_top_k] if self.keep_top_k > 0 else [classes, self.top_k if self.top_k > 0 else priors]
        return -1 if min(batch, *factors) < 0 else batch * math.prod(factors)

    def flops(self, inputs: Sequence[Shape], outputs: Sequence[Shape]) -> int:
        return math.prod(inputs[0]) + math.prod(inputs[1])

    def run(self, offsets: np.ndarray, scores: np.ndarray, priors: np.ndarray, *first_stage: np.ndarray) -> np.ndarray:
        batch, count = len(scores), priors.shape[2] // self.prior_length
        classes = scores.shape[1] // count
        result = np.zeros((self.row_count(batch, classes, count), 7), np.float32)
        filled = 0
        for image in range(batch):
            table = scores[image].reshape(count, classes)
            stages = [offsets[image]]
            if first_stage:
                is_background = first_stage[0][image, 1::2] < self.objectness_threshold
                table = np.where(is_background[:, None], np.float32(0), table)
                stages.insert(0, first_stage[1][image])
            labels, confidences, boxes = self._detect(table, stages, priors[image % len(priors)])
            rows = result[filled : filled + len(labels)]
            rows[:, 0], rows[:, 1], rows[:, 2], rows[:, 3:] = image, labels, confidences, boxes
            filled += len(labels)
        result[filled : filled + 1, 0] = -1
        return result[None, None]

    def _detect(self, table: np.ndarray, stages: list[np.ndarray], priors: np.ndarray) -> tuple[np.ndarray, ...]:
        """The labels, scores and boxes of one image, by label and then by falling score."""
        classes = table.shape[1]
        if not self.normalized:  # these priors are a Proposal's rows, which may end early
            table = table[: np.append(priors[0, ::5] == -1, True).argmax()]
        places = self._candidates(table)
        indices = places // classes
        labels = places - indices * classes
        boxes = self._decoded(stages, priors, indices, indices if self.shares_location else places)
        limit = self.keep_top_k if self.keep_top_k >= 0 else len(places)
        kept = self.engine.suppress(boxes, labels, self.nms_threshold, limit, 0.0)
        kept = kept[np.argsort(labels[kept], kind="stable")]
        boxes = boxes[kept].clip(0, 1) if self.clips_after else boxes[kept]
        return labels[kept] - int(self.best_class_only), table.ravel()[places[kept]], boxes

    def _candidates(self, table: np.ndarray) -> np.ndarray:
        """The flat positions in the score table that go on to suppression, best first."""
        count, classes = table.shape
        if self.best_class_only and classes > 1:
            places = np.arange(count) * classes + table[:, 1:].argmax(1) + 1
            places = places[table.ravel()[places] >= self.confidence_threshold]
            return places[best_first(table.ravel()[places], None if self.top_k < 0 else self.top_k)]
        passing = table > self.confidence_threshold
        if 0 <= self.background < classes:
            passing[:, self.background] = False
        places = np.flatnonzero(passing)
        places = places[best_first(table.ravel()[places])]
        if 0 <= self.top_k < len(places):
            places = places[_ranks_in_group((places % classes).astype(np.min_scalar_type(classes))) < self.top_k]
        return places

    def _decoded(
        self, stages: list[np.ndarray], priors: np.ndarray, indices: np.ndarray, rows: np.ndarray
    ) -> np.ndarray:
        """The boxes of the priors `indices`, moved by the offsets in `rows`."""
        boxes = priors[0].reshape(-1, self.prior_length).take(indices, 0)[:, -4:]
        for stage in stages:
            if not self.normalized:  # OpenVINO divides at each stage
                boxes = boxes / np.array(self.image_size * 2, np.float32)
            offsets = stage.reshape(-1, 4).take(rows, 0)
            if self.has_variances:
                offsets *= priors[1, : priors.shape[1] // self.prior_length * 4].reshape(-1, 4).take(indices, 0)
            boxes = moved(boxes, offsets) if self.by_centre else boxes + offsets
            boxes = boxes.clip(0, 1) if self.clips_before else boxes
        return boxes


def _ranks_in_group(groups: np.ndarray) -> np.ndarray:
    """For each item, how many earlier ones have its group."""
    counts = np.bincount(groups)
    ranks = np.empty(len(groups), np.intp)
    ranks[np.argsort(groups, kind="stable")] = np.arange(len(groups)) - np.repeat(np.cumsum(counts) - counts, counts)
    return ranks
