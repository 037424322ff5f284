import numpy as np
import pytest
from PIL import Image

from irkit.media.drawing import class_colour, draw
from irkit.media.framing import Framing
from irkit.media.readings import Picture, Ranking, Segmentation, interpret

RNG = np.random.default_rng(0)
SIZE = (64, 96)


def read(array, size=SIZE):
    return interpret({"y": np.asarray(array, np.float32)}, Framing.of(size, size), 0, 0.5, 0.45).get("y")


@pytest.mark.parametrize(
    ("array", "kind"),
    [
        (RNG.normal(size=(1, 1000, 1, 1)), Ranking),
        (RNG.normal(size=(4, 10)), Ranking),
        (RNG.integers(0, 5, (1, 64, 96)), Segmentation),
        (RNG.normal(size=(1, 21, 8, 12)), Segmentation),
        (RNG.normal(size=(1, 3, 64, 96)), Segmentation),
        (RNG.dirichlet([1, 1, 1], (1, 64, 96)), Segmentation),
        (RNG.random((1, 3, 128, 192)), Picture),
        (np.zeros((1, 64, 96)), Segmentation),
        (np.tile([3] * 4 + [1] * 2 + [3] * 90, (1, 64, 1)), Segmentation),
        (np.eye(6)[:1], Ranking),
        (RNG.random((16, 24, 1)), Picture),
        (RNG.random((1, 896, 18)), type(None)),
        (np.full((1, 10), np.nan), type(None)),
        (np.zeros((0, 10)), type(None)),
    ],
)
def test_shape_and_values_tell_the_kind(array, kind):
    assert isinstance(read(array), kind)


def test_scores_are_ranked_along_the_channels_in_either_layout():
    scores = RNG.normal(size=(1, 21, 16, 24)).astype(np.float32)
    for array in (scores, scores.transpose(0, 2, 3, 1)):
        np.testing.assert_array_equal(read(array).classes, scores[0].argmax(0))


def test_detections_end_at_the_marker_and_are_drawn_in_place():
    rows = [[0, 1, 0.4, 0, 0, 1, 1], [0, 2, 0.9, 0.25, 0.5, 0.75, 2], [-1, 0, 0, 0, 0, 0, 0], [0, 3, 1, 0, 0, 1, 1]]
    reading = read([[rows]])
    assert [(box.class_id, box.corners) for box in reading.boxes] == [(2, (0.25, 0.5, 0.75, 2))]
    picture = draw(reading, Image.new("RGB", (201, 101)), {}, 1, rgb=False)
    assert [picture.getpixel((x, 75)) for x in (50, 100, 150)] == [class_colour(2), (0, 0, 0), class_colour(2)]


@pytest.mark.parametrize("version", [5, 8])
def test_a_yolo_head_loses_overlapping_boxes_of_one_class(version):
    cells = 8 * 12 + 4 * 6 + 2 * 3
    rows = np.zeros((1, cells if version == 8 else 3 * cells, 6))
    rows[0, :3] = [[48, 32, 48, 32, 0.9, 0], [49, 32, 48, 32, 0.8, 0], [49, 32, 48, 32, 0, 0.7]]
    boxes = read(rows.transpose(0, 2, 1) if version == 8 else np.insert(rows, 4, 1, axis=2)).boxes
    assert [(box.class_id, round(box.score, 2)) for box in boxes] == [(0, 0.9), (1, 0.7)]
    assert boxes[0].corners == (0.25, 0.25, 0.75, 0.75)


def test_a_picture_follows_the_channel_order_of_the_input():
    reading = read(np.broadcast_to(np.reshape([1, 0.2, 0], (3, 1, 1)), (1, 3, *SIZE)))
    assert draw(reading, None, {}, 1, rgb=True).getpixel((0, 0)) == (255, 51, 0)
    assert draw(reading, None, {}, 1, rgb=False).getpixel((0, 0)) == (0, 51, 255)


def test_padding_is_no_part_of_a_segmentation():
    classes = np.zeros((1, 1, 8, 8), np.float32)
    classes[..., 2:6, :2], classes[..., 2:6, 2:] = 1, 2
    framing = Framing.of((20, 40), (32, 32), "fit_to_window_letterbox")
    reading = interpret({"y": classes}, framing, 0, 0.5, 0.45)["y"]
    assert reading.shares.tolist() == [0, 0.25, 0.75]
    drawn = np.asarray(draw(reading, Image.new("RGB", (40, 20)), {}, 1, rgb=False))
    assert (drawn[:, :10] == class_colour(1)).all() and (drawn[:, 10:] == class_colour(2)).all()


def test_a_segmentation_covers_only_what_the_crop_kept():
    reading = interpret({"y": np.ones((1, 1, 8, 8))}, Framing.of((20, 40), (32, 32), "crop"), 0, 0.5, 0.45)["y"]
    drawn = np.asarray(draw(reading, Image.new("RGB", (40, 20)), {}, 1, rgb=False))
    assert np.flatnonzero(drawn.any((0, 2))).tolist() == list(range(10, 30))
