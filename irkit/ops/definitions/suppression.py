"""NonMaxSuppression in all its versions, and for rotated boxes."""

import math

import numpy as np
from numpy.typing import DTypeLike

from irkit.ir.attributes import Attributes
from irkit.ir.model import Model, Ref
from irkit.ops.base import DataDependent, Fact, Op
from irkit.ops.boxes import best_first, overlaps, rotated_overlaps
from irkit.ops.shape_checks import index_type, number, require, require_float, require_shape
from irkit.ops.table import op


@op("NonMaxSuppression", 1, 3, 4, 5, 9)
class NonMaxSuppression(DataDependent):
    """Gives a row of (image, class, box) for each kept box. From version 5, also their scores and their count."""

    score_operand = 1
    shape_depends_on_data = True
    numbers_batch_items = True
    index_operands = (2,)
    coordinates = 4

    def parse(self, attributes: Attributes) -> None:
        self.box_encoding = attributes.choice("box_encoding", ("corner", "center"), "corner")
        self.sort_descending = attributes.flag("sort_result_descending", True)
        self.dtype = index_type(attributes, "output_type")

    def output_types(
        self,
        boxes: Fact,
        scores: Fact,
        most: Fact | None = None,
        iou_threshold: Fact | None = None,
        score_threshold: Fact | None = None,
        sigma: Fact | None = None,
    ) -> list[DTypeLike]:
        require_float(boxes, "boxes")
        require_float(scores, "scores")
        require_shape(boxes, "boxes", (-1, -1, self.coordinates))
        require_shape(scores, "scores", (boxes.shape[0], -1, boxes.shape[1]))
        return [self.dtype, np.float32, self.dtype] if self.version >= 5 else [self.dtype]

    def run(self, boxes: np.ndarray, scores: np.ndarray, *settings: np.ndarray) -> list[np.ndarray]:
        most, iou, least, sigma = [number(each, "setting") for each in settings] + [0] * (4 - len(settings))
        rows = []
        for image, corners in enumerate(self._corners(boxes)):
            for label, candidates in enumerate(scores[image]):
                rows += [(image, label, *kept) for kept in self._kept(corners, candidates, most, iou, least, sigma)]
        table = np.array(rows, np.float64).reshape(-1, 4)
        if self.sort_descending:
            table = table[np.argsort(-table[:, 3], kind="stable")]
        outputs = [table[:, :3], table[:, [0, 1, 3]], np.array([len(table)])]
        return outputs if self.version >= 5 else outputs[:1]

    def _corners(self, boxes: np.ndarray) -> np.ndarray:
        first, second = boxes[..., :2], boxes[..., 2:]
        if self.box_encoding == "center":
            return np.concatenate([first - second / 2, first + second / 2], -1)
        return np.concatenate([np.minimum(first, second), np.maximum(first, second)], -1)

    def _kept(
        self, corners: np.ndarray, scores: np.ndarray, most: float, iou: float, least: float, sigma: float
    ) -> list[tuple[int, float]]:
        """Greedy choice for one class. With a sigma, overlap lowers a score rather than removes the box."""
        kept: list[tuple[int, float]] = []
        alive = np.flatnonzero(scores > least)
        if len(alive) and self.coordinates == 4 and iou > 0 and not sigma > 0:
            return self._kept_by_engine(corners, scores, alive, most, iou)
        corners, scores = corners[alive], scores[alive]
        while len(alive) and len(kept) < most:
            best = scores.argmax()
            kept.append((alive[best], scores[best]))
            if sigma > 0:
                scores = scores * np.exp(-0.5 / sigma * overlaps(corners[best], corners) ** 2)
            stays = scores > least if sigma > 0 else self._apart(corners[best], corners, iou)
            stays[best] = False
            alive, corners, scores = alive[stays], corners[stays], scores[stays]
        return kept

    def _kept_by_engine(
        self, corners: np.ndarray, scores: np.ndarray, alive: np.ndarray, most: float, iou: float
    ) -> list[tuple[int, float]]:
        """Here an overlap that equals the threshold removes a box too, so the engine gets the float below it."""
        best, below = alive[best_first(scores[alive])], np.nextafter(np.float32(iou), np.float32(0))
        limit = math.ceil(min(most, len(best))) if most > 0 else 0
        kept = best[self.engine.suppress(corners[best], np.zeros(len(best), np.int64), float(below), limit, 0)]
        return list(zip(kept.tolist(), scores[kept].tolist(), strict=True))

    def _apart(self, box: np.ndarray, boxes: np.ndarray, iou: float) -> np.ndarray:
        return overlaps(box, boxes) < iou

    @classmethod
    def index_range(cls, model: Model, ref: Ref) -> int:
        return model.layer(ref.layer).inputs[0].shape[1] if ref.port == 0 else 0


@op("NMSRotated", 13)
class NMSRotated(NonMaxSuppression):
    """A box is its centre, width, height and angle. An overlap that equals the threshold removes nothing."""

    coordinates = 5

    def parse(self, attributes: Attributes) -> None:
        super().parse(attributes)
        self.clockwise = attributes.flag("clockwise", True)

    def _corners(self, boxes: np.ndarray) -> np.ndarray:
        return boxes * np.array([1, 1, 1, 1, 1 if self.clockwise else -1], np.float32)

    def _apart(self, box: np.ndarray, boxes: np.ndarray, iou: float) -> np.ndarray:
        return rotated_overlaps(box, boxes).astype(np.float32) <= iou


@op("ExperimentalDetectronTopKROIs", 6)
class ExperimentalDetectronTopKROIs(Op):
    score_operand = 1

    def parse(self, attributes: Attributes) -> None:
        self.max_rois = attributes.integer("max_rois", 0)
        require(self.max_rois >= 0, f"Its max_rois is {self.max_rois}, but may not be negative.")

    def infer(self, boxes: Fact, scores: Fact) -> Fact:
        require_shape(boxes, "boxes", (-1, 4))
        require_shape(scores, "scores", boxes.shape[:1])
        return Fact((self.max_rois, 4), boxes.dtype)

    def run(self, boxes: np.ndarray, scores: np.ndarray) -> np.ndarray:
        best = boxes[np.argsort(-scores, kind="stable")[: self.max_rois]]
        return np.pad(best, ((0, self.max_rois - len(best)), (0, 0)))
