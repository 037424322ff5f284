"""Faster R-CNN's region proposals."""

import math

import numpy as np

from irkit.ir.attributes import Attributes
from irkit.ops.base import Fact, Op
from irkit.ops.boxes import best_first, moved
from irkit.ops.shape_checks import agree, require, require_float, require_shape, size_of
from irkit.ops.table import op


@op("Proposal", 1, 4)
class Proposal(Op):
    """Inputs: scores, offsets, and the image's height, width and scales. An output row is image and box."""

    score_operand = 0
    numbers_batch_items = True
    numeric_flags_in_2020 = True

    def parse(self, attributes: Attributes) -> None:
        self.base_size, self.stride = attributes.integer("base_size"), attributes.integer("feat_stride")
        self.min_size, self.nms_threshold = attributes.integer("min_size"), attributes.number("nms_thresh")
        self.before_nms, self.after_nms = attributes.integer("pre_nms_topn"), attributes.integer("post_nms_topn")
        self.ratios, self.scales = attributes.numbers("ratio"), attributes.numbers("scale")
        self.clips_before = attributes.flag("clip_before_nms", True)
        self.clips_after = attributes.flag("clip_after_nms", False)
        self.normalizes = attributes.flag("normalize", False)
        self.divisors = np.repeat([attributes.number(f"box_{of}_scale", 1) for of in ("coordinate", "size")], 2)
        self.is_tensorflow = attributes.choice("framework", ("caffe", "tensorflow"), "caffe") == "tensorflow"
        self.border = 0.0 if self.is_tensorflow else 1.0
        require(min(self.before_nms, self.after_nms) > 0, "Its pre_nms_topn and post_nms_topn must be positive.")
        require(
            self.scales and self.ratios and all(0 < ratio < math.inf for ratio in self.ratios),
            "It needs a scale and a positive ratio.",
        )

    def infer(self, scores: Fact, offsets: Fact, image: Fact) -> list[Fact]:
        count = len(self.ratios) * len(self.scales)
        require_float(scores, "scores")
        require_shape(scores, "scores", (-1, 2 * count, -1, -1))
        require_shape(offsets, "offsets", (scores.shape[0], 4 * count, *scores.shape[2:]))
        require(agree(image.shape, (3,)) or agree(image.shape, (4,)), "Its image info must be 3 or 4 numbers.")
        rows = size_of((scores.shape[0], self.after_nms))
        return [Fact((rows, 5), scores.dtype), Fact((rows,), scores.dtype)][: 1 if self.version == 1 else 2]

    def run(self, scores: np.ndarray, offsets: np.ndarray, image: np.ndarray) -> list[np.ndarray]:
        batch, channels, height, width = scores.shape
        extent = np.tile(image[:2] if self.is_tensorflow else image[1::-1], 2).astype(np.float32)
        smallest = self.min_size * image[[-1, 2]]
        anchors = self.anchors(height, width)
        anchors = anchors.clip(0, extent) if self.is_tensorflow else anchors
        rows, confidences = np.zeros((batch, self.after_nms, 5), "f4"), np.zeros((batch, self.after_nms), "f4")
        for item in range(batch):
            steps = offsets[item].transpose(1, 2, 0).reshape(-1, 4) / self.divisors.astype(np.float32)
            boxes = moved(anchors, steps, self.border)
            boxes = boxes.clip(0, extent - self.border) if self.clips_before else boxes
            wide, tall = (boxes[:, 2 + i] - boxes[:, i] + self.border >= smallest[i] for i in (0, 1))
            objectness = scores[item, channels // 2 :].transpose(1, 2, 0).ravel() * (wide & tall)
            best = best_first(objectness, self.before_nms)
            groups = np.zeros(len(best), np.int64)
            kept = best[self.engine.suppress(boxes[best], groups, self.nms_threshold, self.after_nms, self.border)]
            boxes = boxes[kept].clip(0, extent) if self.clips_after else boxes[kept]
            rows[item, : len(kept), 0], confidences[item, : len(kept)] = item, objectness[kept]
            rows[item, : len(kept), 1:] = boxes / extent if self.normalizes else boxes
            rows[item, len(kept) : len(kept) + 1, 0] = -1
        return [rows.reshape(-1, 5), confidences.ravel()][: 1 if self.version == 1 else 2]

    def anchors(self, height: int, width: int) -> np.ndarray:
        """A box for each cell, ratio and scale. TensorFlow's have y before x."""
        ratios = np.array(self.ratios, np.float32)
        widths = np.sqrt(self.base_size**2 / ratios)
        widths = widths if self.is_tensorflow else np.floor(widths + 0.5)
        heights = widths * ratios if self.is_tensorflow else np.floor(widths * ratios + 0.5)
        sides = np.stack([np.outer(each, self.scales).ravel() for each in (widths, heights)], 1) - self.border
        centre = 0 if self.is_tensorflow else (self.base_size - 1) / 2
        x, y = np.meshgrid(np.arange(width) * float(self.stride), np.arange(height) * float(self.stride))
        cells = np.stack([y, x, y, x] if self.is_tensorflow else [x, y, x, y], -1).reshape(-1, 4)
        corners = np.concatenate([-sides, sides], 1).ravel() / 2 + centre
        return (np.tile(cells, len(sides)) + corners).reshape(-1, 4).astype(np.float32)
