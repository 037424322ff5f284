"""Pictures of results, drawn over the image that they came from."""

import colorsys

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from irkit.media.labels import Labels
from irkit.media.readings import Detections, Picture, Ranking, Reading, Segmentation
from irkit.text import printable

Colour = tuple[int, ...]
_FIRST_COLOURS = [
    (70, 130, 230), (150, 220, 60), (150, 60, 190), (0, 150, 130), (240, 50, 50), (255, 210, 0),
    (255, 130, 200), (0, 220, 240), (255, 140, 30), (140, 90, 40),
]  # fmt: skip
_GOLDEN_TURN = 0.618034
_LONGEST_CAPTION = 40
_LEGEND_ROWS = 8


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
        _draw_boxes(canvas, reading, labels)
    else:
        _draw_ranking(canvas, reading, labels)
    return canvas


def _overlay(reading: Segmentation, image: Image.Image | None, labels: Labels, opacity: float) -> Image.Image:
    counts = np.bincount(reading.classes.ravel())
    palette = np.array([class_colour(index) for index in range(len(counts))], np.uint8)
    canvas = Image.fromarray(palette[reading.classes])
    if image is None:
        return canvas
    canvas = Image.blend(image, canvas.resize(image.size, Image.Resampling.NEAREST), opacity)
    commonest = [index for index in np.argsort(-counts)[:_LEGEND_ROWS].tolist() if counts[index]]
    _draw_legend(canvas, [(labels[index], class_colour(index)) for index in commonest if labels.get(index)])
    return canvas


def _picture(pixels: np.ndarray) -> Image.Image:
    """One channel is stretched from black to white. Colours are taken as 0 to 1 or 0 to 255."""
    values = pixels.astype(np.float64)
    if values.shape[-1] == 1:
        values = (values[..., 0] - values.min()) / (np.ptp(values) or 1)
    return Image.fromarray(np.rint(values * (255 if values.max() <= 2 else 1)).clip(0, 255).astype(np.uint8))


def _draw_boxes(canvas: Image.Image, reading: Detections, labels: Labels) -> None:
    pen = ImageDraw.Draw(canvas)
    for box in reversed([each for each in reading.boxes if each.item == 0]):  # the best last, so on top
        corners = np.clip(box.corners, 0, 1).reshape(2, 2) * (np.array(canvas.size) - 1)
        left, top, right, bottom = np.sort(corners, axis=0).ravel().tolist()
        colour = class_colour(box.class_id)
        pen.rectangle((left, top, right, bottom), outline=colour, width=max(2, min(canvas.size) // 250))
        text = f"{labels.get(box.class_id) or f'class {box.class_id}'}: {box.score:.0%}"
        _draw_caption(canvas, left, top - _line_height(canvas), text, colour)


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
