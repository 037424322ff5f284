"""Tells the kinds of detector apart by the shapes and values of their outputs, and brings them to one form."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from irkit.media.framing import Size

_YOLO_STRIDES = ((8, 16, 32), (8, 16, 32, 64), (4, 8, 16, 32))
_FEWEST_PROTOTYPES = 8
_FEWEST_QUERIES, _MOST_QUERIES = 10, 1000
_TELLING_SCORE, _ORDERED_SHARE = 0.25, 0.9
_SURE = 0.8


@dataclass(frozen=True)
class Context:
    """What is known beside the tensor itself."""

    others: Mapping[str, np.ndarray]
    """The model's other outputs."""
    size: Size
    """That of the input."""
    label_count: int

    def only(self, fits: Callable[[np.ndarray], bool]) -> str | None:
        names = [name for name, other in self.others.items() if fits(other)]
        return names[0] if len(names) == 1 else None

    def prototypes(self, batch: int, count: int) -> str | None:
        """The output with this many maps, of which each mask is a weighted sum."""
        if count < _FEWEST_PROTOTYPES:
            return None
        return self.only(lambda other: other.ndim == 4 and other.shape[:2] == (batch, count) and other.size > 0)

    def in_pixels(self, corners: np.ndarray) -> np.ndarray:
        return np.asarray(corners * np.tile(self.size[::-1], 2))


@dataclass(frozen=True)
class Candidates:
    rows: Sequence[np.ndarray] | np.ndarray
    """For each item of the batch: corners in the input's pixels, score, class, then keypoints or a mask's weights."""
    read_as: str
    partner: str | None = None
    may_overlap: bool = False
    """Whether the model leaves non-maximum suppression to the application."""
    prototypes: np.ndarray | None = None
    values_per_keypoint: int = 0
    is_yolo: bool = False


def detection_output(array: np.ndarray, context: Context) -> Candidates | None:
    """The one kind whose shape is enough, without an image among the inputs."""
    if array.ndim != 4 or array.shape[:2] != (1, 1) or array.shape[3] != 7 or not array.size:
        return None
    rows = array[0, 0][np.logical_and.accumulate(array[0, 0, :, 0] >= 0)]  # a negative image number ends the list
    if (rows[:, :2] % 1).any() or rows[:, 0].max(initial=0) >= array.shape[2]:
        return None
    table = np.column_stack([context.in_pixels(rows[:, 3:]), rows[:, 2], rows[:, 1]])
    items = range(int(rows[:, 0].max(initial=0)) + 1)
    return Candidates([table[rows[:, 0] == item] for item in items], "rows of image, class, score and corners")


def find_candidates(array: np.ndarray, context: Context) -> Candidates | None:
    """None if the tensor does not hold boxes."""
    if array.dtype.kind != "f" or array.ndim not in (2, 3):
        return detection_output(array, context)
    readers = (_yolo_head, _finished_rows, _rows_and_classes, _queries) if array.ndim == 3 else (_rows_and_classes,)
    return next(filter(None, (reader(array, context) for reader in readers)), None)


def _yolo_head(array: np.ndarray, context: Context) -> Candidates | None:
    """Centre, size and class scores for each cell of some grids. The count of cells tells it from other tensors."""
    height, width = context.size
    counts = [sum((height // stride) * (width // stride) for stride in strides) for strides in _YOLO_STRIDES]
    if array.shape[2] in counts and array.shape[1] > 4:  # v8 and later
        places, objectness, rest = array[:, :4].transpose(0, 2, 1), np.ones(1), array[:, 4:].transpose(0, 2, 1)
    elif array.shape[1] / 3 in counts and array.shape[2] > 5:  # v5 and v7 have three anchors
        places, objectness, rest = array[..., :4], array[..., 4:5], array[..., 5:]
    else:
        return None
    # The classes end where the weights of a mask begin, or else where values leave the range of a score.
    columns = rest.shape[-1]
    by_range = next((count for count in range(columns) if not _are_fractions(rest[..., count])), columns)
    classes = next((count for count in range(1, columns) if context.prototypes(len(array), columns - count)), by_range)
    if not 0 < classes <= by_range or not _are_fractions(objectness):
        return None
    places = places if _are_pixels(places) else context.in_pixels(places)  # an export for TensorFlow Lite has fractions
    rows = _with_best_class(_from_centres(places), rest[..., :classes] * objectness)
    read_as = f"a YOLO head of {classes} {'class' if classes == 1 else 'classes'}"
    return _extended(Candidates(rows, read_as, may_overlap=True, is_yolo=True), rest[..., classes:], context)


def _finished_rows(array: np.ndarray, context: Context) -> Candidates | None:
    """Place, score and class in each row: YOLOv10 and its heirs, and any YOLO that was exported with its NMS."""
    array = np.where((array == -1).all(-1, keepdims=True), 0, array)  # rows of padding
    if array.shape[2] < 6 or not _are_fractions(array[..., 4]) or not _are_classes(array[..., 5]):
        return None
    if not (placed := _placed(array[..., :4], array[..., 4], context)):
        return None
    corners, form = placed
    found = Candidates(np.concatenate([corners, array[..., 4:6]], -1), f"rows of {form}, score and class", is_yolo=True)
    return _extended(found, array[..., 6:], context)


def _rows_and_classes(array: np.ndarray, context: Context) -> Candidates | None:
    """Corners and score in each row, and the classes in an output of their own: OTX, Geti and MMDetection."""
    if array.shape[-1] != 5 or not _are_fractions(array[..., 4]):
        return None
    name = context.only(lambda other: other.shape == array.shape[:-1] and _are_classes(other))
    placed = _placed(array[..., :4], array[..., 4], context)
    if name is None or placed is None or placed[1] != "corners":
        return None
    rows = np.concatenate([array, context.others[name][..., None]], -1)
    read_as = f"rows of corners and score, with classes from {name}"
    return Candidates(rows if rows.ndim == 3 else rows[None], read_as, name)


def _queries(array: np.ndarray, context: Context) -> Candidates | None:
    """DETR and its kin: a place in fractions for each query, with class scores beside it or in another output."""
    if array.shape[1] < _FEWEST_QUERIES or not _are_fractions(array):
        return None
    name = context.only(lambda other: other.ndim == 3 and other.shape[:2] == array.shape[:2] and other.size > 0)
    if array.shape[2] == 4 and name:
        scores, function = _query_scores(context.others[name].astype(np.float64))
        source = f"with scores from {function}{name}"
    elif array.shape[2] - 4 == context.label_count > 0:  # nothing else tells this from any table of probabilities
        scores, source, name = array[..., 4:], "and a score for each class", None
    else:
        return None
    if not (placed := _placed(array[..., :4], scores.max(-1), context)):
        return None
    corners, form = placed
    return Candidates(
        _with_best_class(corners, scores), f"rows of {form}, {source}", name, len(corners[0]) > _MOST_QUERIES
    )


def _query_scores(values: np.ndarray) -> tuple[np.ndarray, str]:
    if _are_fractions(values):
        return _without_background(values), ""
    powers = np.exp(values - values.max(-1, keepdims=True))
    shares = powers / powers.sum(-1, keepdims=True)
    # Most queries find nothing. The first DETR is then sure of a last class, while its heirs keep all logits negative.
    if values.shape[-1] > 1 and np.mean((shares[..., -1] > _SURE) & (values[..., -1] > 0)) > 0.5:
        return shares[..., :-1], "the softmax of "
    return 0.5 + 0.5 * np.tanh(values / 2), "the sigmoid of "


def _without_background(scores: np.ndarray) -> np.ndarray:
    """After a softmax, most rows are sure of the class that means "nothing": an SSD's first, or DETR's last."""
    is_softmax = scores.shape[-1] > 1 and np.allclose(scores.sum(-1), 1, atol=0.01)
    is_background = np.mean(scores > _SURE, axis=(0, 1)) > 0.5
    is_background[1:-1] = False
    return np.where(is_softmax & is_background, 0, scores)


def _extended(found: Candidates, extras: np.ndarray, context: Context) -> Candidates | None:
    """With what follows the classes. None if that is neither a mask nor keypoints, as a rotated box's angle is not."""
    count = extras.shape[-1]
    if not count:
        return found
    found = replace(found, rows=np.concatenate([np.asarray(found.rows), extras], -1))
    if name := context.prototypes(len(extras), count):
        read_as = f"{found.read_as}, with masks from {name}"
        return replace(found, read_as=read_as, partner=name, prototypes=context.others[name])
    are_scores = [_are_fractions(extras[..., column]) for column in range(count)]
    for pattern in ([False, False, True], [False, False]):  # x, y and maybe a score
        points, rest = divmod(count, len(pattern))
        if not rest and (are_scores == pattern * points or not np.any(found.rows)):  # zeros are padding
            return replace(found, read_as=f"{found.read_as}, with {points} keypoints", values_per_keypoint=len(pattern))
    return None


def _placed(places: np.ndarray, scores: np.ndarray, context: Context) -> tuple[np.ndarray, str] | None:
    """Corners in pixels, and the form that they had. Only a centre and a size can seem to end before they begin."""
    if not places.any():
        return places, "corners"
    are_pixels, sure = _are_pixels(places), places[scores >= _TELLING_SCORE]
    if sure.size and not sure[..., 2:].all(-1).any():  # they all end at zero or have no size, as in one-hot rows
        return None
    # In pixels, rows that score little are padding or noise.
    telling = places[scores >= min(_TELLING_SCORE, scores.max())] if are_pixels else places
    pixels, unit = (places, "") if are_pixels else (context.in_pixels(places), " in fractions")
    if (telling[..., 2:] >= telling[..., :2]).all(-1).mean() >= _ORDERED_SHARE:
        return pixels, f"corners{unit}"
    return (_from_centres(pixels), f"centre and size{unit}") if telling[..., 2:].min() >= 0 else None


def _with_best_class(corners: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return np.concatenate([corners, scores.max(-1)[..., None], scores.argmax(-1)[..., None]], -1)


def _from_centres(places: np.ndarray) -> np.ndarray:
    return np.concatenate([places[..., :2] - places[..., 2:] / 2, places[..., :2] + places[..., 2:] / 2], -1)


def _are_pixels(places: np.ndarray) -> bool:
    """Fractions may reach a little beyond the picture."""
    return bool(np.abs(places).max(initial=0) > 2)


def _are_fractions(values: np.ndarray) -> bool:
    return bool(((values >= 0) & (values <= 1)).all())


def _are_classes(values: np.ndarray) -> bool:
    """Rows of padding may have -1."""
    return bool(((values >= -1) & (values % 1 == 0)).all())
