"""PaddleDetection's suppression, which gives whole detections where NonMaxSuppression gives indices."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import DTypeLike

from irkit.ir.attributes import Attributes
from irkit.ops.base import DataDependent, Fact
from irkit.ops.boxes import best_first, overlaps
from irkit.ops.shape_checks import index_type, require, require_float, require_shape, sizes
from irkit.ops.table import op

_ROW = np.dtype([("image", "i8"), ("label", "i8"), ("index", "i8"), ("score", "f4"), ("box", "f4", 4)])
Candidates = tuple[int, int, np.ndarray, np.ndarray, np.ndarray]
"""An image and a class, with their boxes, the scores of these, and their indices."""


class ClasswiseSuppression(DataDependent):
    """Gives a row of class, score and box for each kept box, its index among all boxes, and each image's count."""

    score_operand = 1
    shape_depends_on_data = True
    numbers_batch_items = True

    passes: Callable[..., np.ndarray]
    """Compares scores with the threshold."""
    kept: Callable[..., tuple[np.ndarray, np.ndarray]]
    """From one class's boxes and scores, best first, to the positions of those that stay, and their scores."""

    def parse(self, attributes: Attributes) -> None:
        self.order = attributes.choice("sort_result_type", ("none", "classid", "score"), "none")
        self.across_batch = attributes.flag("sort_result_across_batch", False)
        self.dtype = index_type(attributes, "output_type")
        self.score_threshold = attributes.number("score_threshold", 0)
        self.background = attributes.integer("background_class", -1)
        self.border = 0.0 if attributes.flag("normalized", True) else 1.0
        limits = (attributes.integer(name, -1) for name in ("nms_top_k", "keep_top_k"))
        self.most_candidates, self.most_per_image = (None if limit < 0 else limit for limit in limits)

    def output_types(self, boxes: Fact, scores: Fact, counts: Fact | None = None) -> list[DTypeLike]:
        """With the number of boxes of each image, each class has boxes of its own, those of all images in a row."""
        require_float(boxes, "boxes")
        require_float(scores, "scores")
        require_shape(boxes, "boxes", (-1, -1, 4))
        require_shape(scores, "scores", boxes.shape[:2] if counts else (boxes.shape[0], -1, boxes.shape[1]))
        return [boxes.dtype, self.dtype, self.dtype]

    def run(self, boxes: np.ndarray, scores: np.ndarray, counts: np.ndarray | None = None) -> list[np.ndarray]:
        tables = [np.zeros(0, _ROW) for _ in range(len(boxes) if counts is None else counts.size)]
        for image, label, *candidates in _shared(boxes, scores) if counts is None else _own(boxes, scores, counts):
            if label != self.background:
                tables[image] = np.concatenate([tables[image], self._rows(image, label, *candidates)])
        tables = [each[np.lexsort((each["index"], each["label"], -each["score"]))] for each in tables]
        tables = [each[: self.most_per_image] for each in tables]
        rows = np.concatenate([np.zeros(0, _ROW), *tables])
        if self.order != "none":
            key = rows["label"] if self.order == "classid" else -rows["score"]
            rows = rows[np.lexsort((key,) if self.across_batch else (key, rows["image"]))]
        detections = np.column_stack([rows["label"], rows["score"], rows["box"]])
        return [detections, rows["index"][:, None], np.array([len(each) for each in tables])]

    def _rows(self, image: int, label: int, boxes: np.ndarray, scores: np.ndarray, indices: np.ndarray) -> np.ndarray:
        alive = np.flatnonzero(self.passes(scores, np.float32(self.score_threshold)))
        best = alive[best_first(scores[alive], self.most_candidates)]
        places, final_scores = self.kept(boxes[best], scores[best])
        rows = np.zeros(len(places), _ROW)
        rows["image"], rows["label"], rows["score"] = image, label, final_scores
        rows["index"], rows["box"] = indices[best[places]], boxes[best[places]]
        return rows


def _shared(boxes: np.ndarray, scores: np.ndarray) -> Iterator[Candidates]:
    count = boxes.shape[1]
    for image, label in np.ndindex(scores.shape[:2]):
        yield image, label, boxes[image], scores[image, label], image * count + np.arange(count)


def _own(boxes: np.ndarray, scores: np.ndarray, counts: np.ndarray) -> Iterator[Candidates]:
    edges = np.cumsum([0, *sizes(counts, "numbers of boxes")])
    require(edges[-1] <= boxes.shape[1], f"Its images have {edges[-1]} boxes, but there are {boxes.shape[1]}.")
    for image, label in np.ndindex(counts.size, len(boxes)):
        own = np.arange(edges[image], edges[image + 1])
        yield image, label, boxes[label, own], scores[label, own], own * len(boxes) + label


@op("MulticlassNms", 8, 9)
class MulticlassNms(ClasswiseSuppression):
    """With an `nms_eta` below 1, each kept box lowers a threshold that is above one half."""

    passes = np.greater_equal

    def parse(self, attributes: Attributes) -> None:
        super().parse(attributes)
        self.iou_threshold, self.eta = attributes.number("iou_threshold", 0), attributes.number("nms_eta", 1)
        require(0 <= self.eta <= 1, f"Its nms_eta is {self.eta}, but must be from 0 to 1.")

    def kept(self, boxes: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        waiting, covered = np.arange(len(boxes)), np.zeros(len(boxes), np.float32)
        threshold, kept = np.float32(self.iou_threshold), []
        while len(waiting):
            best, waiting = waiting[0], waiting[1:]
            kept.append(best)
            threshold *= np.float32(self.eta if threshold > 0.5 else 1)
            covered[waiting] = np.maximum(covered[waiting], overlaps(boxes[best], boxes[waiting], self.border))
            waiting = waiting[covered[waiting] < threshold]
        return np.array(kept, np.intp), scores[kept]


@op("MatrixNms", 8)
class MatrixNms(ClasswiseSuppression):
    """A better box lowers a score by their overlap, the less so the more it is covered itself."""

    passes = np.greater

    def parse(self, attributes: Attributes) -> None:
        super().parse(attributes)
        self.order = self.order if self.across_batch else "score"  # as in OpenVINO, which never sorts an image by class
        self.is_gaussian = attributes.choice("decay_function", ("linear", "gaussian"), "linear") == "gaussian"
        self.sigma, self.post_threshold = attributes.number("gaussian_sigma", 2), attributes.number("post_threshold", 0)

    def kept(self, boxes: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        covered, decay = np.zeros(len(boxes), np.float32), np.ones(len(boxes), np.float32)
        for at, box in enumerate(boxes):
            worse = slice(at + 1, None)
            touch = (np.maximum(box[:2], boxes[worse, :2]) <= np.minimum(box[2:], boxes[worse, 2:])).all(1)
            shares = overlaps(box, boxes[worse], self.border) * touch
            if self.is_gaussian:
                factors = np.exp((covered[at] ** 2 - shares**2) * self.sigma)
            else:
                factors = (1 - shares) / (1 - covered[at] + 1e-10)
            covered[worse], decay[worse] = np.maximum(covered[worse], shares), np.minimum(decay[worse], factors)
        places = np.flatnonzero(scores * decay > np.float32(self.post_threshold))
        return places, (scores * decay)[places]
