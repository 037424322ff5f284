"""What an output tensor means to a person. IR does not say, so shape and values decide."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from irkit.media.boxes import Box, find_boxes

Size = tuple[int, int]
"""Height and width."""
_MOST_CLASSES = 1 << 16
_SMALLEST_MAP = 4
_ASPECT_SLACK = 1.15


@dataclass(frozen=True)
class Ranking:
    """One score for each class, in each item of the batch."""

    scores: np.ndarray
    are_probabilities: bool


@dataclass(frozen=True)
class Detections:
    boxes: list[Box]


@dataclass(frozen=True)
class Segmentation:
    """The class of each pixel, in the first item of the batch."""

    classes: np.ndarray
    channels: int | None
    """How many scores each pixel had, if the model left the ArgMax to us."""


@dataclass(frozen=True)
class Picture:
    """A mask, a depth map or a restored image: height by width by one or three channels."""

    pixels: np.ndarray


Reading = Ranking | Detections | Segmentation | Picture


def interpret(array: np.ndarray, input_size: Size | None, threshold: float, *, labelled: bool) -> Reading | None:
    """`input_size` is that of the model's image input, if it has one. `labelled` says that classes have names."""
    if not array.size or not np.isfinite(array).all():
        return None
    if (boxes := find_boxes(array, input_size, threshold)) is not None:
        return Detections(boxes)
    if input_size and (pixels := _as_map(array, input_size)) is not None:
        return _read_map(pixels, labelled)
    if array.dtype.kind == "f" and (scores := _score_rows(array)) is not None:
        return Ranking(scores, _sum_to_one(scores))
    return None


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


def _read_map(pixels: np.ndarray, labelled: bool) -> Reading:
    channels = pixels.shape[-1]
    if channels == 1:
        is_classes = pixels.min() >= 0 and pixels.max() < _MOST_CLASSES and not (pixels % 1).any()
        return Segmentation(pixels[..., 0].astype(np.intp), None) if is_classes else Picture(pixels)
    # Three channels may be colours or classes. Raw scores go well below zero, and colours do not.
    if channels == 3 and not labelled and not _sum_to_one(pixels) and pixels.min() >= -0.25 * pixels.max():
        return Picture(pixels)
    return Segmentation(pixels.argmax(-1), channels)
