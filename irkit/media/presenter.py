"""Turns the result of one run into a summary and a file."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL.Image import Image

from irkit.errors import InputError
from irkit.media.boxes import Detections
from irkit.media.drawing import draw
from irkit.media.framing import Framing
from irkit.media.images import has_image_suffix, write_image
from irkit.media.labels import Labels
from irkit.media.readings import Picture, Ranking, Segmentation, class_count, interpret
from irkit.media.summaries import summarise
from irkit.media.tensor_files import holds_tensors, write_npy, write_npz
from irkit.text import counted, shape_text

_BEST_TO_DRAW = (Detections, Segmentation, Picture, Ranking)


@dataclass(frozen=True)
class Style:
    labels: Labels
    labels_are_recorded: bool
    """The model's own labels name only the outputs that they fit. Those that the user gives name all."""
    top: int
    threshold: float
    iou_threshold: float
    opacity: float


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
        self,
        outputs: Mapping[str, np.ndarray],
        image: Image | None,
        framing: Framing | None,
        style: Style,
        *,
        rgb: bool,
    ) -> None:
        """`rgb` says that the model works in RGB, so that a picture that it makes is RGB too."""
        self._outputs, self._image, self._style, self._rgb = outputs, image, style, rgb
        self._readings = interpret(outputs, framing, len(style.labels), style.threshold, style.iou_threshold)
        counts = {name: class_count(reading) for name, reading in self._readings.items()}
        self._misfits = {name: count for name, count in counts.items() if count not in (None, len(style.labels))}

    @property
    def is_pictorial(self) -> bool:
        """Whether a picture says more than the numbers would."""
        return any(isinstance(each, (Detections, Segmentation, Picture)) for each in self._readings.values())

    @property
    def is_yolo(self) -> bool:
        return any(isinstance(each, Detections) and each.is_yolo for each in self._readings.values())

    def notes(self) -> list[str]:
        """A list with or without a background class shifts every name by one, and nothing else would show it."""
        count = len(self._style.labels)
        if not count or (self._style.labels_are_recorded and len(self._misfits) < len(self._readings)):
            return []
        if self._style.labels_are_recorded:
            ending = f"model_info has {counted(count, 'label')}, so they are not used. --labels gives names."
        else:
            ending = f"the labels file has {count}, so the names may be wrong."
        return [f"{name} has {classes} classes and {ending}" for name, classes in self._misfits.items()]

    def summaries(self) -> list[dict[str, Any]]:
        return [
            summarise(name, array, self._readings.get(name), self._labels(name), self._style.top)
            for name, array in self._outputs.items()
        ]

    def _labels(self, name: str) -> Labels:
        return {} if self._style.labels_are_recorded and name in self._misfits else self._style.labels

    def write(self, path: Path) -> None:
        if has_image_suffix(path):
            write_image(path, self._picture())
        elif path.suffix.lower() == ".npy":
            write_npy(path, *self._outputs.values())
        else:
            write_npz(path, self._outputs)

    def _picture(self) -> Image:
        for name in (name for kind in _BEST_TO_DRAW for name, each in self._readings.items() if isinstance(each, kind)):
            if picture := draw(
                self._readings[name], self._image, self._labels(name), self._style.opacity, rgb=self._rgb
            ):
                return picture
            raise InputError("Boxes and classes are drawn on an image. Give one with -i, or write a .npz.")
        listed = ", ".join(f"{name!r} {shape_text(array.shape)}" for name, array in self._outputs.items())
        raise InputError(
            f"There is nothing to draw: irkit sees no classes, boxes or map of finite values in {listed}. Write a .npz."
        )
