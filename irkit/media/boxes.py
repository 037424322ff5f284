"""Boxes from a DetectionOutput layer, or from the decoded head of an Ultralytics YOLO."""

from dataclasses import dataclass

import numpy as np

_YOLO_STRIDES = (8, 16, 32)
_YOLO_OVERLAP = 0.45
_MOST_YOLO_BOXES = 300


@dataclass(frozen=True)
class Box:
    item: int
    """The place of its image in the batch."""
    class_id: int
    score: float
    corners: tuple[float, ...]
    """Left, top, right and bottom, as fractions of the image."""


def find_boxes(array: np.ndarray, input_size: tuple[int, int] | None, threshold: float) -> list[Box] | None:
    """The boxes that score at least `threshold`, best first; None if the tensor does not hold boxes."""
    if array.ndim == 4 and array.shape[:2] == (1, 1) and array.shape[3] == 7:
        return _detection_rows(array[0, 0], threshold)
    if array.ndim == 3 and input_size and (heads := _yolo_rows(array, input_size)) is not None:
        return [box for item, rows in enumerate(heads) for box in _suppressed(item, rows, input_size, threshold)]
    return None


def _detection_rows(rows: np.ndarray, threshold: float) -> list[Box] | None:
    rows = rows[np.logical_and.accumulate(rows[:, 0] >= 0)]  # a negative image number ends the list
    if (rows[:, :2] % 1).any():
        return None
    kept = sorted(rows[rows[:, 2] >= threshold].tolist(), key=lambda row: (row[0], -row[2]))
    return [Box(int(row[0]), int(row[1]), row[2], tuple(row[3:])) for row in kept]


def _yolo_rows(array: np.ndarray, input_size: tuple[int, int]) -> np.ndarray | None:
    """Rows of centre, size and class scores. The count of grid cells tells these heads from other tensors."""
    cells = sum((input_size[0] // stride) * (input_size[1] // stride) for stride in _YOLO_STRIDES)
    if array.shape[2] == cells and array.shape[1] > 4:  # v8 and later
        rows = array.transpose(0, 2, 1)
    elif array.shape[1] == 3 * cells and array.shape[2] > 5:  # v5 and v7: three anchors, and an objectness
        rows = np.concatenate([array[..., :4], array[..., 4:5] * array[..., 5:]], axis=-1)
    else:
        return None
    return rows if rows[..., 4:].min() >= 0 and rows[..., 4:].max() <= 1 else None


def _suppressed(item: int, rows: np.ndarray, input_size: tuple[int, int], threshold: float) -> list[Box]:
    rows = rows[rows[:, 4:].max(-1) >= threshold]
    scores, classes = rows[:, 4:].max(-1), rows[:, 4:].argmax(-1)
    low, high = rows[:, :2] - rows[:, 2:4] / 2, rows[:, :2] + rows[:, 2:4] / 2
    areas, boxes = rows[:, 2] * rows[:, 3], list[Box]()
    waiting = np.argsort(-scores, kind="stable")
    while len(waiting) and len(boxes) < _MOST_YOLO_BOXES:
        best, waiting = waiting[0], waiting[1:]
        corners = np.append(low[best], high[best]) / np.tile(input_size[::-1], 2)
        boxes.append(Box(item, int(classes[best]), float(scores[best]), tuple(corners.tolist())))
        shared = (np.minimum(high[best], high[waiting]) - np.maximum(low[best], low[waiting])).clip(0).prod(-1)
        overlaps = shared > _YOLO_OVERLAP * (areas[best] + areas[waiting] - shared)
        waiting = waiting[~overlaps | (classes[waiting] != classes[best])]
    return boxes
