"""Where a picture lies in a model's input, and the way back from the input to the picture."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

Size = tuple[int, int]
"""Height and width."""
RESIZE_TYPES = ("standard", "fit_to_window", "fit_to_window_letterbox", "crop")
"""Stretch; pad below or on the right; pad on both sides; keep the middle. The names are OpenVINO Model API's."""


def size_text(size: Size) -> str:
    return f"{size[1]}x{size[0]}"


@dataclass(frozen=True)
class Framing:
    size: Size
    """That of the input."""
    corners: tuple[int, int, int, int]
    """Left, top, right and bottom of the whole picture, in the input's pixels. A cropped one reaches beyond it."""

    @classmethod
    def of(cls, picture: Size, size: Size, resize_type: str = "standard") -> Framing:
        if resize_type == "standard":
            return cls(size, (0, 0, size[1], size[0]))
        zoom = (max if resize_type == "crop" else min)(size[0] / picture[0], size[1] / picture[1])
        height, width = (max(1, round(side * zoom)) for side in picture)
        top, left = (
            (0, 0) if resize_type == "fit_to_window" else (int((size[0] - height) / 2), int((size[1] - width) / 2))
        )
        return cls(size, (left, top, left + width, top + height))

    @property
    def filled(self) -> tuple[int, int, int, int]:
        """The corners of the part of the input that is not padding."""
        left, top, right, bottom = self.corners
        return max(left, 0), max(top, 0), min(right, self.size[1]), min(bottom, self.size[0])

    @property
    def is_padded(self) -> bool:
        return self.filled != (0, 0, self.size[1], self.size[0])

    @property
    def seen(self) -> np.ndarray:
        """The corners of the part of the picture that the model sees, as fractions of the picture."""
        return self.to_picture(np.array(self.filled))

    def steps(self, picture: Size, pad_value: float) -> Iterator[str]:
        """In words, what happens to a picture of this size."""
        left, top, right, bottom = self.corners
        if (resized := (bottom - top, right - left)) != picture:
            yield f"resized to {size_text(resized)}"
        if resized != self.size:
            verb = f"padded with {pad_value:g}" if self.is_padded else "cropped"
            yield f"{verb} to {size_text(self.size)}"

    def to_picture(self, points: np.ndarray) -> np.ndarray:
        """From the input's pixels to fractions of the picture. The last axis holds x, y, x, y and so on."""
        start, end = (np.resize(corner, points.shape[-1]) for corner in (self.corners[:2], self.corners[2:]))
        return np.asarray((points - start) / (end - start))

    def in_map(self, size: Size) -> np.ndarray:
        """The corners of the picture in a map of this size that covers the input."""
        return np.asarray(self.corners * np.tile(np.divide(size, self.size)[::-1], 2))

    def without_padding(self, pixels: np.ndarray) -> np.ndarray:
        """The part of such a map that shows the picture."""
        left, top, right, bottom = self.in_map((pixels.shape[0], pixels.shape[1])).clip(0).round().astype(int).tolist()
        part = pixels[top:bottom, left:right]
        return part if part.size else pixels
