"""What an output tensor means to a person. IR does not say, so shape and values decide."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from irkit.media.boxes import Detections, select_boxes
from irkit.media.detectors import Context, detection_output, find_candidates
from irkit.media.framing import Framing, Size

_MOST_CLASSES = 1 << 16
_SMALLEST_MAP = 4
_ASPECT_SLACK = 1.15


@dataclass(frozen=True)
class Ranking:
    """One score for each class, in each item of the batch."""

    scores: np.ndarray
    are_probabilities: bool


@dataclass(frozen=True)
class Segmentation:
    """The class of each pixel, in the first item of the batch."""

    classes: np.ndarray
    channels: int | None
    """How many scores each pixel had, if the model left the ArgMax to us."""
    framing: Framing

    @property
    def shares(self) -> np.ndarray:
        """That of each class in the pixels of the picture. Padding does not count."""
        classes = self.framing.without_padding(self.classes)
        return np.bincount(classes.ravel()) / classes.size


@dataclass(frozen=True)
class Picture:
    """A mask, a depth map or a restored image: height by width by one or three channels."""

    pixels: np.ndarray


Reading = Ranking | Detections | Segmentation | Picture


def interpret(
    outputs: Mapping[str, np.ndarray], framing: Framing | None, label_count: int, threshold: float, iou_threshold: float
) -> dict[str, Reading]:
    """For each output that means something by itself. `framing` is that of the model's image input, if it has one."""
    finite = {name: array for name, array in outputs.items() if np.isfinite(array).all()}
    frame, readings = framing or Framing.of((1, 1), (1, 1)), dict[str, Reading]()
    for name, array in finite.items():
        context = Context({key: other for key, other in finite.items() if key != name}, frame.size, label_count)
        found = (find_candidates if framing else detection_output)(array, context)
        pixels = _as_map(array, frame.size) if framing and array.size else None
        if found and (pixels is None or (array % 1).any()):  # a map of classes may pass for rows of boxes
            readings[name] = select_boxes(found, frame, threshold, iou_threshold)
        elif pixels is not None:
            readings[name] = _read_map(pixels, frame, label_count)
        elif array.size and array.dtype.kind == "f" and (scores := _score_rows(array)) is not None:
            readings[name] = Ranking(scores, _sum_to_one(scores))
    partners = {each.partner for each in readings.values() if isinstance(each, Detections)}
    return {name: reading for name, reading in readings.items() if name not in partners}


def class_count(reading: Reading) -> int | None:
    """None where the output does not show it."""
    if isinstance(reading, Ranking):
        return int(reading.scores.shape[1])
    return reading.channels if isinstance(reading, Segmentation) else None


def _score_rows(array: np.ndarray) -> np.ndarray | None:
    if array.size > 1 and array.size == max(array.shape):
        return array.reshape(1, -1) if array.ndim == 1 or len(array) == 1 else None
    if array.ndim >= 2 and array.shape[1] > 1 and array.size == len(array) * array.shape[1]:
        return array.reshape(len(array), -1)
    return None


def _sum_to_one(scores: np.ndarray) -> bool:
    return bool(scores.min() >= 0 and np.allclose(scores.sum(-1), 1, atol=0.02))


def _as_map(array: np.ndarray, input_size: Size) -> np.ndarray | None:
    """The first item as height by width by channels, on the two axes that have the input's proportions."""
    if array.ndim == 4:
        layouts = [array[0].transpose(1, 2, 0), array[0]]
    elif array.ndim == 3:
        layouts = [array[0][..., None], *([array] if array.shape[2] == 1 else [])]
    else:
        return None

    def distortion(pixels: np.ndarray) -> float:
        ratio = pixels.shape[0] * input_size[1] / (pixels.shape[1] * input_size[0])
        return max(ratio, 1 / ratio)

    best = min(layouts, key=distortion)
    return best if distortion(best) <= _ASPECT_SLACK and min(best.shape[:2]) >= _SMALLEST_MAP else None


def _read_map(pixels: np.ndarray, framing: Framing, label_count: int) -> Reading:
    channels, picture = pixels.shape[-1], Picture(framing.without_padding(pixels))
    if channels == 1:
        is_classes = pixels.min() >= 0 and pixels.max() < _MOST_CLASSES and not (pixels % 1).any()
        return Segmentation(pixels[..., 0].astype(np.intp), None, framing) if is_classes else picture
    # Three channels may be colours or classes. Raw scores go well below zero, and colours do not.
    if channels == 3 and not label_count and not _sum_to_one(pixels) and pixels.min() >= -0.25 * pixels.max():
        return picture
    return Segmentation(pixels.argmax(-1), channels, framing)
