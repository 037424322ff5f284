"""A detector's head that is reshaped must equal the same head built at the new size."""

import numpy as np
import pytest

import irkit
from irkit.errors import InputError
from irkit.ir.model import Layer, Model, Port
from irkit.legacy.builder import LegacyBuilder
from tests.ops.building import floats, new_model
from tests.support import CORPUS, needs_corpus

STRIDES = (8, 16, 32)
BOX_SIZES = np.array([[10, 13], [16, 30], [33, 23]], np.float32)


def feature_maps(builder, size, channels):
    x = builder.parameter("x", (1, 3, *size))
    window = {"dilations": [1, 1], "pads_begin": [0, 0], "pads_end": [0, 0]}
    for stride in STRIDES:
        yield stride, builder.add("Convolution", x, floats(channels, 3, 1, 1), strides=[stride] * 2, **window)


def columns_and_rows(shape):
    return np.indices(shape)[::-1].astype(np.float32)


def anchor_free(size, decode, channels=2):
    """As in YOLOv8 and later: the maps are flattened and joined before they are decoded."""
    model, builder = new_model()
    maps = dict(feature_maps(builder, size, channels))
    cells = builder.add(
        "Concat",
        *(builder.add("Reshape", each, [0, channels, -1], special_zero=True) for each in maps.values()),
        axis=2,
    )
    grids = [columns_and_rows(builder.shape(each)[2:]).reshape(2, -1) + 0.5 for each in maps.values()]
    strides = np.concatenate([np.full(grid.shape[1], stride) for grid, stride in zip(grids, STRIDES, strict=True)])
    builder.result(decode(builder, cells, np.concatenate(grids, axis=1), strides[None]))
    return model


def detect(size):
    return anchor_free(size, lambda b, x, grid, strides: b.add("Multiply", b.add("Subtract", grid[None], x), strides))


def in_pixels(size):
    return anchor_free(size, lambda b, x, grid, strides: b.affine(x, strides, grid * strides))


def pose(size):
    def decode(builder, cells, grid, strides):
        points = builder.add("Reshape", cells, [1, 5, 2, -1], special_zero=False)
        return builder.add("Multiply", builder.add("Add", builder.add("Multiply", points, 2.0), grid - 0.5), strides)

    return anchor_free(size, decode, channels=10)


def anchored(size, flat=False):
    """As in YOLOv5: each map is decoded by itself, with three boxes in a cell."""
    model, builder = new_model()
    decoded = []
    for stride, features in feature_maps(builder, size, 12):
        shape = builder.shape(features)[2:]
        boxes = builder.transpose(builder.reshape(features, (1, 3, 4, *shape)), (0, 1, 3, 4, 2))
        grid = np.broadcast_to(np.moveaxis(columns_and_rows(shape), 0, -1) - 0.5, (1, 3, *shape, 2))
        sizes = np.broadcast_to(BOX_SIZES[:, None, None] * stride, grid.shape)
        if flat:
            boxes = builder.reshape(boxes, (1, grid.size // 2, 4))
            grid, sizes = grid.reshape(1, -1, 2), sizes.reshape(1, -1, 2)
        place, extent = builder.add_many("Split", boxes, builder.const(-1), num_splits=2)
        place = builder.add("Multiply", builder.add("Add", place, grid), float(stride))
        joined = builder.add("Concat", place, builder.add("Multiply", extent, sizes), axis=-1)
        decoded.append(builder.reshape(joined, (1, grid.size // 2, 4)))
    builder.result(builder.add("Concat", *decoded, axis=1))
    return model


def anchored_and_flat(size):
    return anchored(size, flat=True)


def legacy(size):
    builder = LegacyBuilder(Model(7))
    builder.model.add(Layer(0, "x", "Input", outputs=[Port(0, (1, 3, *size))]))
    x = builder.like = builder.model.inputs[0].ref
    grid = np.concatenate([columns_and_rows(size), np.ones((1, *size), np.float32)])[None]
    builder.add("Eltwise", x, builder.const(grid), operation="sum")
    return builder.model


@pytest.mark.parametrize("head", [detect, in_pixels, pose, anchored, anchored_and_flat, legacy])
@pytest.mark.parametrize(("old", "new"), [((64, 64), (96, 160)), ((128, 64), (64, 128)), ((64, 96), (64, 128))])
def test_a_reshaped_head_is_the_head_of_that_size(head, old, new):
    x, repairs = floats(1, 3, *new), []
    made = irkit.reshape(head(old), x.shape, on_repair=repairs.append)
    np.testing.assert_array_equal(*(irkit.run(each, x, backend="reference")[0] for each in (made, head(new))))
    assert any("anchors" in str(each) for each in repairs) and irkit.lint(made).ok


def test_a_map_of_one_cell_follows_the_others():
    x = floats(1, 3, 64, 96)
    made = irkit.reshape(detect((32, 32)), x.shape)
    np.testing.assert_array_equal(*(irkit.run(each, x, backend="reference")[0] for each in (made, detect((64, 96)))))


@pytest.mark.parametrize(
    "constant",
    [
        lambda grid, strides: floats(*grid.shape),
        lambda grid, strides: grid * strides / 64,
        lambda grid, strides: strides / 64,
        lambda grid, strides: grid * strides - 32,
        lambda grid, strides: 64 / strides,
        lambda grid, strides: np.full_like(grid, 1 / grid.shape[1]),
    ],
    ids=[
        "learnt",
        "grid in shares",
        "strides in shares",
        "grid from the middle",
        "sides of the maps",
        "mean's weights",
    ],
)
def test_other_constants_are_still_refused(constant):
    model = anchor_free((64, 64), lambda builder, x, *anchors: builder.add("Add", x, constant(*anchors), name="odd"))
    with pytest.raises(InputError, match="'odd'"):
        irkit.reshape(model, (1, 3, 128, 128))


@pytest.mark.parametrize("constant", [columns_and_rows((8, 8)) - 3.5, np.full((2, 8, 8), 1 / 64, np.float32)])
def test_a_constant_that_is_made_of_the_size_of_its_one_map_is_refused(constant):
    model, builder = new_model()
    builder.result(builder.add("Multiply", builder.parameter("x", (1, 2, 8, 8)), constant[None], name="odd"))
    with pytest.raises(InputError, match="'odd'"):
        irkit.reshape(model, (1, 2, 12, 12))


@needs_corpus
def test_yolov8n_gives_what_an_export_at_that_size_gives():
    truth = np.load(CORPUS / "vision/yolov8n/resized.npz")
    made = irkit.reshape(CORPUS / "vision/yolov8n/model.xml", truth["images"].shape)
    found = irkit.run(made, truth["images"], backend="reference")[0]
    for rows in (slice(4), slice(4, None)):
        wanted = truth["output0"][:, rows]
        np.testing.assert_allclose(found[:, rows], wanted, atol=1e-4 * wanted.max())
