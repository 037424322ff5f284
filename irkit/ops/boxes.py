"""What detection heads share. A box is a row of x0, y0, x1, y1."""

import numpy as np


def suppress(boxes: np.ndarray, groups: np.ndarray, threshold: float, limit: int, border: float) -> np.ndarray:
    """The rising positions of the first `limit` boxes that no earlier kept box of their group covers.

    `boxes` is float32 [n, 4], best first, and `groups` is int64 [n]. A box covers another if they touch and
    their intersection over union is above `threshold`. `border` is added to every width and height.
    """
    x0, y0, x1, y1 = np.ascontiguousarray(boxes.T)
    areas = (x1 - x0 + border) * (y1 - y0 + border)
    waiting, kept = np.arange(len(boxes)), list[int]()
    while len(waiting) and len(kept) < limit:
        best, waiting = waiting[0], waiting[1:]
        kept.append(best)
        places = np.flatnonzero(groups[waiting] == groups[best])
        rivals = waiting[places]
        width = np.minimum(x1[rivals], x1[best]) - np.maximum(x0[rivals], x0[best])
        height = np.minimum(y1[rivals], y1[best]) - np.maximum(y0[rivals], y0[best])
        shared = (width + border) * (height + border)
        overlap = shared / (areas[rivals] + areas[best] - shared)
        waiting = np.delete(waiting, places[(width >= 0) & (height >= 0) & (overlap > threshold)])
    return np.array(kept, np.intp)


def best_first(scores: np.ndarray, count: int | None = None) -> np.ndarray:
    """The places of the highest float32 scores along the last axis. Of equals the lower comes first, and NaN last."""
    # A plain sort of score and index packed in one integer is several times faster than a stable argsort.
    falling = np.float32(0) - scores
    falling[np.isnan(falling)] = np.nan  # the one without a sign
    bits = falling.view(np.int32)
    keys = (bits ^ ((bits >> 31) & 0x7FFFFFFF)).astype(np.int64) << 32 | np.arange(scores.shape[-1])
    if count is not None and 0 <= count < scores.shape[-1]:
        keys.partition(count)
    return np.sort(keys[..., :count]) & 0xFFFFFFFF


def moved(boxes: np.ndarray, offsets: np.ndarray, border: float = 0) -> np.ndarray:
    """Shifts each centre by the first two offsets times the size, and scales the size by the exp of the last two."""
    # Coordinates first: NumPy is slow on an innermost axis of two.
    corners, offsets = np.ascontiguousarray(boxes.T), np.ascontiguousarray(offsets.T)
    size = corners[2:] - corners[:2] + border
    centre = corners[:2] + 0.5 * size + offsets[:2] * size
    half = 0.5 * np.exp(offsets[2:]) * size
    return np.ascontiguousarray(np.concatenate([centre - half, centre + half]).T)


def overlaps(box: np.ndarray, boxes: np.ndarray, border: float = 0) -> np.ndarray:
    """Intersection over union. A box with no area overlaps nothing."""
    sides = np.maximum(np.minimum(box[2:], boxes[:, 2:]) - np.maximum(box[:2], boxes[:, :2]) + border, 0)
    shared = sides[:, 0] * sides[:, 1]
    areas = (boxes[:, 2] - boxes[:, 0] + border) * (boxes[:, 3] - boxes[:, 1] + border)
    return np.where(shared > 0, shared / ((box[2] - box[0] + border) * (box[3] - box[1] + border) + areas - shared), 0)


def rotated_overlaps(box: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """As `overlaps`, for rows of centre, width, height and clockwise angle.

    Seen from `box`, another's outline is pressed into it, and then encloses just what they share. Between the places
    where it crosses the line of a side, the pressed outline is straight.
    """
    box, boxes = box.astype(np.float64), boxes.astype(np.float64)
    x, y, width, height, angle = boxes.T[:, :, None]
    corners = (width * [-1, 1, 1, -1] + 1j * height * [-1, -1, 1, 1]) / 2 * np.exp(1j * angle)
    corners = (corners + 1j * (y - box[1]) + (x - box[0])) * np.exp(-1j * box[4])
    starts, half = np.stack([corners.real, corners.imag], -1), box[2:4] / 2
    edges = np.roll(starts, -1, 1) - starts
    crossings = np.concatenate([(half - starts) / edges, (-half - starts) / edges, np.zeros_like(starts[..., :1])], -1)
    stops = np.sort(np.nan_to_num(crossings).clip(0, 1))
    outline = (starts[:, :, None] + stops[..., None] * edges[:, :, None]).clip(-half, half).reshape(-1, 20, 2)
    following = np.roll(outline, -1, 1)
    shared = np.abs((outline[..., 0] * following[..., 1] - outline[..., 1] * following[..., 0]).sum(1)) / 2
    area, areas = box[2] * box[3], boxes[:, 2] * boxes[:, 3]
    found = np.where(np.minimum(area, areas) > 0, shared / (area + areas - shared), 0)
    return found.round(12)  # boxes that lie apart leave a trace of rounding


def bin_means(features: np.ndarray, images: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """[region, depth, row, column]: each bin's mean of its own channel, or 0 for an empty bin.

    `starts` and `ends` are [region, bin, x and y]. With running sums, a bin of any size takes four look-ups.
    """
    sums, grid = features.cumsum(2, np.float64).cumsum(3), starts.shape[1]
    sums = np.pad(sums, ((0, 0), (0, 0), (1, 0), (1, 0)))
    top, bottom = (each[:, None, :, None, 1] for each in (starts, ends))
    left, right = (each[:, None, None, :, 0] for each in (starts, ends))
    own = images.reshape(-1, 1, 1, 1), np.arange(features.shape[1]).reshape(-1, grid, grid)

    def corner(row: np.ndarray, column: np.ndarray) -> np.ndarray:
        return sums[(*own, row, column)]

    total = corner(bottom, right) - corner(top, right) - corner(bottom, left) + corner(top, left)
    return total / np.maximum((bottom - top) * (right - left), 1)
