"""Turns the result of one run into a summary and a file."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL.Image import Image

from irkit.errors import InputError
from irkit.media.drawing import draw
from irkit.media.images import has_image_suffix, write_image
from irkit.media.labels import Labels
from irkit.media.readings import Detections, Picture, Ranking, Segmentation, Size, interpret
from irkit.media.summaries import label_count_note, summarise
from irkit.media.tensor_files import holds_tensors, write_npy, write_npz
from irkit.text import shape_text

_BEST_TO_DRAW = (Detections, Segmentation, Picture, Ranking)


@dataclass(frozen=True)
class Style:
    labels: Labels
    top: int
    threshold: float
    opacity: float
    rgb: bool
    """Whether the model works in RGB, so that a picture that it makes is RGB too."""


def check_result_path(path: Path, output_names: list[str]) -> None:
    """Refuses before the run what `Presenter.write` could not do after it."""
    if not (holds_tensors(path) or has_image_suffix(path)):
        raise InputError(f"-o {path} should end in .npy, .npz, .png or .jpg. To choose a layer, use --output.")
    if path.suffix.lower() == ".npy" and len(output_names) > 1:
        listed = ", ".join(map(repr, output_names))
        raise InputError(
            f"A .npy holds one array, and the outputs are {listed}. Write a .npz, or choose with --output."
        )


class Presenter:
    def __init__(
        self, outputs: Mapping[str, np.ndarray], image: Image | None, input_size: Size | None, style: Style
    ) -> None:
        self._outputs, self._image, self._style = outputs, image, style
        self._readings = {
            name: interpret(array, input_size, style.threshold, labelled=bool(style.labels))
            for name, array in outputs.items()
        }

    @property
    def is_pictorial(self) -> bool:
        """Whether a picture says more than the numbers would."""
        return any(isinstance(each, (Detections, Segmentation, Picture)) for each in self._readings.values())

    def notes(self) -> list[str]:
        notes = [label_count_note(name, reading, self._style.labels) for name, reading in self._readings.items()]
        return [note for note in notes if note]

    def summaries(self) -> list[dict[str, Any]]:
        labels, top = self._style.labels, self._style.top
        return [summarise(name, array, self._readings[name], labels, top) for name, array in self._outputs.items()]

    def write(self, path: Path) -> None:
        if has_image_suffix(path):
            write_image(path, self._picture())
        elif path.suffix.lower() == ".npy":
            write_npy(path, *self._outputs.values())
        else:
            write_npz(path, self._outputs)

    def _picture(self) -> Image:
        style = self._style
        for reading in (each for kind in _BEST_TO_DRAW for each in self._readings.values() if isinstance(each, kind)):
            if picture := draw(reading, self._image, style.labels, style.opacity, rgb=style.rgb):
                return picture
            raise InputError("Boxes and classes are drawn on an image. Give one with -i, or write a .npz.")
        listed = ", ".join(f"{name!r} {shape_text(array.shape)}" for name, array in self._outputs.items())
        raise InputError(
            f"There is nothing to draw: irkit sees no classes, boxes or map of finite values in {listed}. Write a .npz."
        )
