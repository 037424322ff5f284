"""Pictures of results, drawn over the image that they came from."""

import colorsys
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from irkit.media.boxes import Box, Detections
from irkit.media.framing import Framing
from irkit.media.labels import Labels
from irkit.media.readings import Picture, Ranking, Reading, Segmentation
from irkit.text import percent, printable

Colour = tuple[int, ...]
_FIRST_COLOURS = [
    (70, 130, 230), (150, 220, 60), (150, 60, 190), (0, 150, 130), (240, 50, 50), (255, 210, 0),
    (255, 130, 200), (0, 220, 240), (255, 140, 30), (140, 90, 40),
]  # fmt: skip
_GOLDEN_TURN = 0.618034
_LONGEST_CAPTION = 40
_LEGEND_ROWS = 8
_SEEN_KEYPOINT = 0.5
_BODY_KEYPOINTS = 17
# Chains of COCO's keypoints: the face, the arms, the legs and the sides of the trunk.
_BODY_LINES = ((3, 1, 0, 2, 4), (9, 7, 5, 6, 8, 10), (15, 13, 11, 12, 14, 16), (5, 11), (6, 12))


def class_colour(class_id: int) -> Colour:
    if 0 <= class_id < len(_FIRST_COLOURS):
        return _FIRST_COLOURS[class_id]
    shade = colorsys.hsv_to_rgb(class_id * _GOLDEN_TURN % 1, 0.85, 1 - 0.2 * (class_id % 3))
    return tuple(round(255 * part) for part in shade)


def draw(
    reading: Reading, image: Image.Image | None, labels: Labels, opacity: float, *, rgb: bool
) -> Image.Image | None:
    """None if the reading means nothing without an image. `rgb` says that the model works in RGB, not BGR."""
    if isinstance(reading, Segmentation):
        return _overlay(reading, image, labels, opacity)
    if isinstance(reading, Picture):
        return _picture(reading.pixels if rgb else reading.pixels[..., ::-1])
    if image is None:
        return None
    canvas = image.copy()
    if isinstance(reading, Detections):
        _draw_detections(canvas, reading, labels, opacity)
    else:
        _draw_ranking(canvas, reading, labels)
    return canvas


def _overlay(reading: Segmentation, image: Image.Image | None, labels: Labels, opacity: float) -> Image.Image:
    palette = np.array([class_colour(index) for index in range(reading.classes.max() + 1)], np.uint8)
    colours = Image.fromarray(palette[reading.classes])
    if image is None:
        return colours
    layer = _over_picture(colours.convert("RGBA"), reading.framing, image.size, (0, 0, *image.size))
    canvas = Image.composite(Image.blend(image, layer.convert("RGB"), opacity), image, layer)  # a crop leaves a rim
    shares = reading.shares
    commonest = [index for index in np.argsort(-shares)[:_LEGEND_ROWS].tolist() if shares[index]]
    _draw_legend(canvas, [(labels[index], class_colour(index)) for index in commonest if labels.get(index)])
    return canvas


def _over_picture(layer: Image.Image, framing: Framing, size: tuple[int, int], part: Sequence[int]) -> Image.Image:
    """What a map over the model's input shows at `part` of a picture of this size. Only floats are interpolated."""
    start, end = framing.in_map((layer.height, layer.width)).reshape(2, 2)
    source = start + np.reshape(part, (2, 2)) / size * (end - start)
    method = Image.Resampling.BILINEAR if layer.mode == "F" else Image.Resampling.NEAREST
    return layer.transform(
        (part[2] - part[0], part[3] - part[1]), Image.Transform.EXTENT, source.ravel().tolist(), method
    )


def _picture(pixels: np.ndarray) -> Image.Image:
    """One channel is stretched from black to white. Colours are taken as 0 to 1 or 0 to 255."""
    values = pixels.astype(np.float64)
    if values.shape[-1] == 1:
        values = (values[..., 0] - values.min()) / (np.ptp(values) or 1)
    return Image.fromarray(np.rint(values * (255 if values.max() <= 2 else 1)).clip(0, 255).astype(np.uint8))


def _draw_detections(canvas: Image.Image, reading: Detections, labels: Labels, opacity: float) -> None:
    boxes = [each for each in reversed(reading.boxes) if each.item == 0]  # the best last, so on top
    width = max(2, min(canvas.size) // 250)
    for box in boxes:
        if box.mask is not None:
            _draw_mask(canvas, box, box.mask, reading.framing, opacity)
    for box in boxes:
        left, top, right, bottom = _corners(box, np.array(canvas.size) - 1).tolist()
        colour = class_colour(box.class_id)
        ImageDraw.Draw(canvas).rectangle((left, top, right, bottom), outline=colour, width=width)
        if box.keypoints is not None:
            _draw_pose(canvas, box.keypoints, colour, width)
        text = f"{labels.get(box.class_id) or f'class {box.class_id}'}: {percent(box.score)}"
        _draw_caption(canvas, left, top - _line_height(canvas), text, colour)


def _corners(box: Box, size: np.ndarray) -> np.ndarray:
    return np.sort(np.clip(box.corners, 0, 1).reshape(2, 2) * size, axis=0).ravel()


def _draw_mask(canvas: Image.Image, box: Box, mask: np.ndarray, framing: Framing, opacity: float) -> None:
    left, top, right, bottom = part = np.ceil(_corners(box, np.array(canvas.size))).astype(int).tolist()
    if left < right and top < bottom:
        values = np.asarray(_over_picture(Image.fromarray(mask.astype(np.float32)), framing, canvas.size, part))
        cover = Image.fromarray(np.where(values > 0, round(255 * opacity), 0).astype(np.uint8))
        canvas.paste(class_colour(box.class_id), (left, top, right, bottom), cover)


def _draw_pose(canvas: Image.Image, keypoints: np.ndarray, colour: Colour, width: int) -> None:
    pen, places = ImageDraw.Draw(canvas), (keypoints[:, :2].clip(-1, 2) * canvas.size).tolist()
    seen = {index: (x, y) for index, (x, y) in enumerate(places) if keypoints[index, 2] >= _SEEN_KEYPOINT}
    for line in _BODY_LINES if len(keypoints) == _BODY_KEYPOINTS else ():
        for start, end in pairwise(line):
            if start in seen and end in seen:
                pen.line([seen[start], seen[end]], colour, width)
    radius = 1.5 * width
    for x, y in seen.values():
        pen.ellipse((x - radius, y - radius, x + radius, y + radius), "white", colour)


def _draw_ranking(canvas: Image.Image, reading: Ranking, labels: Labels) -> None:
    scores, rows = reading.scores[0], list[tuple[str, Colour]]()
    for index in np.argsort(-scores, kind="stable")[:3].tolist():
        score = format(scores[index], ".0%" if reading.are_probabilities else ".3g")
        rows.append((f"{labels.get(index) or f'class {index}'}: {score}", (255, 255, 255)))
    _draw_legend(canvas, rows)


def _line_height(canvas: Image.Image) -> int:
    return max(15, min(canvas.size) // 28)


def _draw_legend(canvas: Image.Image, rows: list[tuple[str, Colour]]) -> None:
    for row, (text, colour) in enumerate(rows):
        _draw_caption(canvas, 0, row * _line_height(canvas), text, colour)


def _draw_caption(canvas: Image.Image, x: float, y: float, text: str, colour: Colour) -> None:
    pen, height = ImageDraw.Draw(canvas), _line_height(canvas)
    font = ImageFont.load_default(round(0.75 * height))
    text = printable(" ".join(text.split()))[:_LONGEST_CAPTION]
    width = pen.textlength(text, font) + height / 2
    x, y = max(0, min(x, canvas.width - width)), max(0, y)
    pen.rectangle((x, y, x + width, y + height), fill=colour)
    is_light = np.dot(colour, (0.3, 0.59, 0.11)) > 140
    pen.text((x + height / 4, y + height / 16), text, "black" if is_light else "white", font)
