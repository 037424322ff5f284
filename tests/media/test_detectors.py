"""One object, written by hand as each kind of detector writes it, must come back at its place in the picture."""

import numpy as np
import pytest
from PIL import Image

from irkit.media.boxes import Detections
from irkit.media.drawing import class_colour, draw
from irkit.media.framing import Framing
from irkit.media.readings import interpret
from tests.support import CORPUS, needs_corpus

# A picture of 256x128 lies in the input of 64x64 at a quarter of its size, below 16 rows of padding.
PICTURE = Image.new("RGB", (256, 128))
FRAMING = Framing.of((128, 256), (64, 64), "fit_to_window_letterbox")
CELLS = 8 * 8 + 4 * 4 + 2 * 2
CORNERS, CENTRE = np.array([16, 24, 48, 40]), np.array([32, 32, 32, 16])
IN_PICTURE = (0.25, 0.25, 0.75, 0.75)
SPECK = (0.5, 0.5, 0.1, 0.1)
LOGIT = np.log(0.9 / 0.1)


def table(count, first, other=0):
    rows = np.zeros((1, count, len(first)), np.float32) + np.float32(other)
    rows[0, 0] = first
    return rows


def head(*values):
    return table(CELLS, [*CENTRE, *values]).transpose(0, 2, 1)


def read(*outputs, label_count=0, framing=FRAMING, threshold=0.5):
    readings = interpret(dict(zip("ab", outputs, strict=False)), framing, label_count, threshold, 0.45)
    return [each for each in readings.values() if isinstance(each, Detections)]


KINDS = {
    "DetectionOutput": [table(5, [0, 1, 0.9, *CORNERS / 64])[None]],
    "YOLOv8": [head(0.1, 0.9)],
    "YOLOv8 with a fourth grid": [table(CELLS + 1, [*CENTRE, 0.1, 0.9]).transpose(0, 2, 1)],
    "YOLOv8 in fractions": [table(CELLS, [*CENTRE / 64, 0.1, 0.9]).transpose(0, 2, 1)],
    "rows that are padded with -1": [table(300, [*CORNERS, 0.9, 1], -1)],
    "an SSD's probabilities": [table(30, [0.1, 0.9], [1, 0]), table(30, CORNERS / 64, (0, 0, 0.1, 0.1))],
    "DETR's probabilities": [table(30, [0, 0.9, 0.1], [0, 0, 1]), table(30, CENTRE / 64, SPECK)],
    "YOLOv5": [table(3 * CELLS, [*CENTRE, 0.9, 0.1, 1])],
    "YOLOv10": [table(300, [*CORNERS, 0.9, 1])],
    "rows of centres": [table(300, [*CENTRE, 0.9, 1])],
    "rows in fractions": [table(300, [*CORNERS / 64, 0.9, 1])],
    "RT-DETR's best rows": [table(300, [*CENTRE / 64, 0.9, 1], [*SPECK, 0, 0])],
    "RT-DETR's queries": [table(300, [*CENTRE / 64, 0.1, 0.9], [*SPECK, 0.1, 0.1])],
    "OTX": [table(9, [*CORNERS, 0.9]), np.ones((1, 9), np.int64)],
    "OTX without a batch": [np.ones(9, np.int64), table(9, [*CORNERS, 0.9])[0]],
    "sigmoid logits": [table(30, [-5, LOGIT, -5], -5), table(30, CENTRE / 64, SPECK)],
    "softmax logits": [table(30, [-30, LOGIT, 0], [1, 1, 6]), table(30, CENTRE / 64, SPECK)],
}


@pytest.mark.parametrize("outputs", KINDS.values(), ids=KINDS)
def test_each_kind_gives_the_same_box(outputs):
    [found] = read(*outputs, label_count=2)
    [box] = found.boxes
    assert (box.class_id, box.score, *box.corners) == pytest.approx((1, 0.9, *IN_PICTURE))


@pytest.mark.parametrize(
    ("resize_type", "expected"),
    [
        ("standard", (0.25, 0.375, 0.75, 0.625)),
        ("fit_to_window", (0.25, 0.75, 0.75, 1)),
        ("crop", (0.375, 0.375, 0.625, 0.625)),
    ],
)
def test_a_box_comes_back_through_each_kind_of_resizing(resize_type, expected):
    [found] = read(*KINDS["YOLOv10"], framing=Framing.of((128, 256), (64, 64), resize_type))
    assert found.boxes[0].corners == expected


@pytest.mark.parametrize(
    "outputs",
    [
        [head(0.1, 0.9, -0.5)],
        [table(300, [*CENTRE, 0.9, 1, 1.2])],
        KINDS["RT-DETR's queries"],
        [table(9, [*CORNERS, 0.9])],
        [np.float32([[0.1, 0.1, 0.2, 0.2, 0.4]]), np.array([4])],
    ],
    ids=["rotated head", "rotated rows", "queries without labels", "no classes", "a classifier and its ArgMax"],
)
def test_what_could_be_something_else_is_not_read_as_boxes(outputs):
    assert not read(*outputs)


def test_one_hot_rows_of_six_classes_are_not_boxes():
    assert not read(np.eye(6, dtype=np.float32)[None, [0, 4, 2, 4, 5, 1, 3]])


@pytest.mark.parametrize(
    "outputs", [[np.zeros((1, 300, 6))], [np.zeros((1, 300, 57))], [np.zeros((0, 5)), np.zeros(0, np.int64)]]
)
def test_a_detector_may_find_nothing(outputs):
    assert [each.boxes for each in read(*outputs)] == [[]]


@pytest.mark.parametrize(
    "output", [head(0.9, 24, 28, 0.8, 40, 36, 0.1), table(300, [*CORNERS, 0.9, 0, 24, 28, 0.8, 40, 36, 0.1])]
)
def test_keypoints_are_placed_and_the_sure_ones_drawn(output):
    [found] = read(output)
    np.testing.assert_allclose(found.boxes[0].keypoints, [[0.375, 0.375, 0.8], [0.625, 0.625, 0.1]], rtol=1e-6)
    drawn = draw(found, PICTURE, {}, 1, rgb=False)
    assert [drawn.getpixel(place) for place in [(96, 48), (160, 80)]] == [(255, 255, 255), (0, 0, 0)]


@pytest.mark.parametrize("rows", [head(0.1, 0.9, *[0.5] * 8), table(300, [*CORNERS, 0.9, 1, *[0.5] * 8])])
def test_a_mask_is_the_weighted_sum_of_prototypes_within_its_box(rows):
    prototypes = np.zeros((1, 8, 16, 16), np.float32)
    prototypes[0, 0], prototypes[0, 1, 8:, :8] = -1, 2  # the lower left quarter of the input
    [found] = read(rows, prototypes)
    is_coloured = (np.asarray(draw(found, PICTURE, {}, 1, rgb=False)) == class_colour(1)).all(-1)
    assert is_coloured[68:96, 64:124].all()
    assert not is_coloured[36:64, 68:188].any() and not is_coloured[36:92, 128:188].any()
    assert not is_coloured[97:].any() and not is_coloured[:, :63].any()


@needs_corpus
@pytest.mark.parametrize(
    ("case", "side", "expected"),
    [
        ("yolov8n", 160, "a YOLO head of 80 classes ("),
        ("yolo11n_seg", 160, "a YOLO head of 80 classes, with masks"),
        ("yolov10n", 160, "rows of corners, score and class ("),
        ("yolov8n_nms", 160, "rows of centre and size, score and class ("),
        ("rtdetr", 128, "rows of centre and size in fractions, with scores from the sigmoid"),
    ],
)
def test_the_outputs_of_exported_detectors_are_recognised(case, side, expected):
    with np.load(CORPUS / "vision" / case / "expected.npz") as stored:
        [found] = read(*stored.values(), framing=Framing.of((side, side), (side, side)), threshold=0.01)
    assert found.read_as.startswith(expected)
    assert found.boxes
