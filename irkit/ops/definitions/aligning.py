"""ROIAlign, which pools samples from between the pixels of a region."""

import math

import numpy as np

from irkit.ir.attributes import Attributes
from irkit.ops.base import Fact, Op
from irkit.ops.definitions.sampling import AxisTaps, linear_taps, require_map, sampled
from irkit.ops.shape_checks import checked_indices, require, require_room, require_shape
from irkit.ops.table import op


class Aligning(Op):
    pooled: tuple[int, ...]
    """Height and width. A subclass reads them first."""
    mode = "avg"

    def parse(self, attributes: Attributes) -> None:
        self.sampling_ratio = attributes.integer("sampling_ratio")
        require(
            min(self.pooled) > 0 <= self.sampling_ratio, "Its pooled size must be positive, and its ratio not negative."
        )

    def grid(self, start: np.ndarray, size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From a corner and a size, x first, to the y and x of the samples, by [row, sample, column, sample]."""
        ys, xs = self._places(start[1], size[1], self.pooled[0]), self._places(start[0], size[0], self.pooled[1])
        return ys[:, :, None, None], xs

    def pool(self, image: np.ndarray, ys: np.ndarray, xs: np.ndarray) -> np.ndarray | float:
        if not (ys.size and xs.size):
            return 0
        samples = sampled(image, _taps(ys, image.shape[1]), _taps(xs, image.shape[2]))
        return samples.mean((2, 4)) if self.mode == "avg" else samples.max((2, 4), initial=0)

    def _places(self, start: np.float32, length: np.float32, bins: int) -> np.ndarray:
        width = length / np.float32(bins)
        count = self.sampling_ratio or max(math.ceil(width), 0)
        require_room((bins, count), np.dtype(np.float32), "Its samples")
        within = (np.arange(count, dtype=np.float32) + 0.5) * (width / np.float32(max(count, 1)))
        return start + np.arange(bins, dtype=np.float32)[:, None] * width + within


def _taps(places: np.ndarray, size: int) -> AxisTaps:
    near = (places >= -1) & (places <= size)
    return [(tap, weights * near) for tap, weights in linear_taps(np.clip(places, 0, size - 1))]


@op("ROIAlign", 3, 9)
class ROIAlign(Aligning):
    index_operands = (2,)
    coordinates = 4

    def parse(self, attributes: Attributes) -> None:
        self.pooled = attributes.integer("pooled_h"), attributes.integer("pooled_w")
        super().parse(attributes)
        self.spatial_scale = attributes.number("spatial_scale")
        self.mode = attributes.choice("mode", ("avg", "max"), "avg")
        self.aligned_mode = attributes.choice(
            "aligned_mode", ("asymmetric", "half_pixel_for_nn", "half_pixel"), "asymmetric"
        )

    def infer(self, x: Fact, boxes: Fact, images: Fact) -> Fact:
        require_map(x)
        require_shape(boxes, "boxes", (-1, self.coordinates))
        require_shape(images, "batch indices", boxes.shape[:1])
        return Fact((boxes.shape[0], x.shape[1], *self.pooled), x.dtype)

    def run(self, x: np.ndarray, boxes: np.ndarray, images: np.ndarray) -> np.ndarray:
        require(np.isfinite(boxes * self.spatial_scale).all(), "Its scaled boxes are not finite.")
        result = np.zeros((len(boxes), x.shape[1], *self.pooled), np.float32)
        for at, image in enumerate(checked_indices(images, len(x), lowest=0)):
            result[at] = self.pool(x[image], *self.samples(boxes[at]))
        return result

    def samples(self, box: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        box = (box + 0.5 if self.aligned_mode == "half_pixel" else box) * self.spatial_scale
        if self.aligned_mode == "asymmetric":
            return self.grid(box[:2], np.maximum(box[2:] - box[:2], 1))
        box -= 0.5
        return self.grid(box[:2], box[2:] - box[:2])


@op("ROIAlignRotated", 15)
class ROIAlignRotated(ROIAlign):
    """A box is its centre, width, height and angle."""

    coordinates = 5

    def parse(self, attributes: Attributes) -> None:
        super().parse(attributes)
        self.clockwise = attributes.flag("clockwise_mode", False)

    def samples(self, box: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        centre, size = box[:2] * self.spatial_scale - 0.5, box[2:4] * self.spatial_scale
        ys, xs = self.grid(-size / 2, size)
        require_room((ys.size, xs.size), ys.dtype, "Its samples")
        cos, sin = np.cos(box[4]), np.sin(-box[4] if self.clockwise else box[4])
        return ys * cos - xs * sin + centre[1], ys * sin + xs * cos + centre[0]
