"""The objects that a detector has found, placed on the picture: boxes, with their keypoints or masks."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from irkit.media.detectors import Candidates
from irkit.media.framing import Framing

_MOST_KEPT = 300


@dataclass(frozen=True)
class Box:
    item: int
    """The place of its image in the batch."""
    class_id: int
    score: float
    corners: tuple[float, ...]
    """Left, top, right and bottom, as fractions of the image."""
    keypoints: np.ndarray | None = None
    """Rows of x and y, as fractions of the image, and a score."""
    mask: np.ndarray | None = None
    """A map over the whole input. Within the box, it is above zero on the object."""


@dataclass(frozen=True)
class Detections:
    boxes: list[Box]
    """Best first, in each item of the batch."""
    framing: Framing
    read_as: str
    """What the numbers were taken for, to tell the user."""
    partner: str | None
    """The other output that was read for them."""
    is_yolo: bool


def select_boxes(found: Candidates, framing: Framing, threshold: float, iou_threshold: float) -> Detections:
    """Those that score at least `threshold`."""
    boxes = []
    for item, table in enumerate(found.rows):
        rows = table[table[:, 4] >= threshold]
        rows = rows[np.argsort(-rows[:, 4], kind="stable")]
        chosen: Iterable[np.ndarray] = _suppressed(rows, iou_threshold) if found.may_overlap else rows
        boxes += [_box(item, row, found, framing) for row in chosen]
    limits = f"threshold {threshold:g}" + (f", IoU {iou_threshold:g}" if found.may_overlap else "")
    return Detections(boxes, framing, f"{found.read_as} ({limits})", found.partner, found.is_yolo)


def _box(item: int, row: np.ndarray, found: Candidates, framing: Framing) -> Box:
    corners, keypoints, mask = framing.to_picture(row[:4]), None, None
    if found.prototypes is not None:
        mask = np.tensordot(row[6:].astype(np.float32), found.prototypes[item], 1)
    elif found.values_per_keypoint:
        points = row[6:].reshape(-1, found.values_per_keypoint)
        scores = points[:, 2] if found.values_per_keypoint == 3 else np.ones(len(points))
        keypoints = np.column_stack([framing.to_picture(points[:, :2]), scores])
    corners = corners.clip(0, 1) if framing.is_padded else corners
    return Box(item, int(row[5]), float(row[4]), tuple(corners.tolist()), keypoints, mask)


def _suppressed(rows: np.ndarray, iou_threshold: float) -> list[np.ndarray]:
    """Of rows that are best first, those that no better one of their class overlaps."""
    low, high, kept = rows[:, :2], rows[:, 2:4], list[np.ndarray]()
    areas, waiting = (high - low).prod(-1), np.arange(len(rows))
    while len(waiting) and len(kept) < _MOST_KEPT:
        best, waiting = waiting[0], waiting[1:]
        kept.append(rows[best])
        shared = (np.minimum(high[best], high[waiting]) - np.maximum(low[best], low[waiting])).clip(0).prod(-1)
        overlaps = shared > iou_threshold * (areas[best] + areas[waiting] - shared)
        waiting = waiting[~overlaps | (rows[waiting, 5] != rows[best, 5])]
    return kept
