"""The prior boxes of SSD detectors."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from irkit.ir.attributes import Attributes
from irkit.ops.base import Fact, Op
from irkit.ops.shape_checks import require, require_room, sizes
from irkit.ops.table import op
from irkit.ops.traits import EVERY_OPERAND, Family

Size = tuple[float, float]
"""Width, height."""


@dataclass(frozen=True)
class PriorSizes:
    """The attributes of a PriorBox that say which boxes a cell has. The fields have the attributes' names."""

    min_size: tuple[float, ...]
    max_size: tuple[float, ...]
    aspect_ratio: tuple[float, ...]
    fixed_size: tuple[float, ...]
    fixed_ratio: tuple[float, ...]
    density: tuple[float, ...]
    flip: bool
    scale_all_sizes: bool

    @classmethod
    def read(cls, attributes: Attributes) -> PriorSizes:
        names = ("min_size", "max_size", "aspect_ratio", "fixed_size", "fixed_ratio", "density")
        lists = {name: attributes.numbers(name, ()) for name in names}
        for name, values in lists.items():
            require(all(0 < each < math.inf for each in values), f"The attribute {name!r} must be positive.")
        require(
            len(lists["density"]) == len(lists["fixed_size"]) and min(lists["density"], default=1) >= 1,
            "It needs a density of at least 1 for each fixed_size.",
        )
        require(bool(lists["min_size"]) != bool(lists["fixed_size"]), "It needs either a min_size or a fixed_size.")
        require(len(lists["max_size"]) <= len(lists["min_size"]), "It has a max_size without a min_size.")
        return cls(
            **lists, flip=attributes.flag("flip", False), scale_all_sizes=attributes.flag("scale_all_sizes", True)
        )

    @property
    def ratios(self) -> list[float]:
        """The aspect ratios other than 1, each once."""
        found = [1.0]
        for ratio in self.aspect_ratio:
            if all(abs(ratio - other) >= 1e-6 for other in found):
                found += [ratio, 1 / ratio] if self.flip else [ratio]
        return found[1:]

    @property
    def dense_ratios(self) -> list[float]:
        return list(self.fixed_ratio) or [1.0, *self.ratios]

    @property
    def per_cell(self) -> int:
        with_ratios = len(self.min_size) if self.scale_all_sizes else min(len(self.min_size), 1)
        dense = len(self.dense_ratios) * sum(int(density) ** 2 for density in self.density)
        return len(self.min_size) + len(self.max_size) + with_ratios * len(self.ratios) + dense

    def centred_boxes(self, unit: float, squares_first: bool) -> list[Size]:
        boxes: list[Size] = []
        smallest = [size * unit for size in self.min_size]
        for index, size in enumerate(smallest):
            between = [_stretched(math.sqrt(size * other), 1) for other in self.max_size[index : index + 1]]
            stretched = []
            if self.scale_all_sizes or index == len(smallest) - 1:
                stretched = [_stretched(size if self.scale_all_sizes else smallest[0], each) for each in self.ratios]
            boxes += [(size, size), *(between + stretched if squares_first else stretched + between)]
        return boxes

    def dense_boxes(self) -> np.ndarray:
        """Corners around a cell's centre: each fixed size is repeated on a grid of its density."""
        boxes = []
        for size, density in zip(self.fixed_size, map(int, self.density), strict=True):
            shifts = (np.arange(density) + 0.5) * int(size / density) - int(size) // 2
            centres = np.stack(np.meshgrid(shifts, shifts), -1).reshape(-1, 2)
            for ratio in self.dense_ratios:
                side = int(size) if ratio == 1 and not self.fixed_ratio else size
                boxes.append(np.tile(centres, 2) + _corners([_stretched(side, ratio)]))
        return np.concatenate(boxes)


def _stretched(side: float, ratio: float) -> Size:
    return side * math.sqrt(ratio), side / math.sqrt(ratio)


def _corners(boxes: list[Size]) -> np.ndarray:
    return np.concatenate([np.multiply(boxes, -0.5), np.multiply(boxes, 0.5)], 1)


class _Priors(Op):
    """The inputs are the height and width of a feature map, and of the image."""

    family = Family.PRIOR_BOXES
    index_operands = EVERY_OPERAND
    numeric_flags_in_2020 = True

    per_cell: int

    def parse(self, attributes: Attributes) -> None:
        self.offset, self.step = attributes.number("offset"), attributes.number("step", 0)
        self.variance = attributes.numbers("variance", (), counts=(1, 4)) or (0.1,)
        require(len(self.variance) in (1, 4), "The attribute 'variance' must have one value or four.")

    def infer(self, cells: Fact, image: Fact) -> Fact:
        if image.has_value:
            sizes(image, "image size", 2, lowest=1)
        count = math.prod(sizes(cells, "feature map size", 2)) * self.per_cell * 4 if cells.has_value else -1
        return Fact((2, count), np.float32)

    def tiled(
        self, corners: np.ndarray, cells: np.ndarray, image: np.ndarray, steps: Size, offset: float
    ) -> np.ndarray:
        """The corners around the centre of every cell, as shares of the image."""
        rows, columns = map(int, cells.ravel())
        centres = np.stack(np.meshgrid(np.arange(columns), np.arange(rows)), -1).reshape(-1, 1, 2)
        return (np.tile((centres + offset) * steps, 2) + corners) / np.tile(image.ravel()[::-1], 2)

    def with_variances(self, boxes: np.ndarray, clip: bool) -> np.ndarray:
        boxes = boxes.clip(0, 1) if clip else boxes
        return np.stack([boxes, np.broadcast_to(self.variance, boxes.shape)]).reshape(2, -1)

    def require_room(self, cells: np.ndarray) -> None:
        require_room((2, max(math.prod(map(int, cells.ravel())), 1), self.per_cell, 4), np.dtype("f4"), "Its output")


@op("PriorBox", 1, 8)
class PriorBox(_Priors):
    def parse(self, attributes: Attributes) -> None:
        super().parse(attributes)
        self.sizes, self.clip = PriorSizes.read(attributes), attributes.flag("clip", False)
        self.per_cell = self.sizes.per_cell
        self.squares_first = attributes.flag("min_max_aspect_ratios_order", True)

    def run(self, cells: np.ndarray, image: np.ndarray) -> np.ndarray:
        self.require_room(cells)
        even_steps = (image.ravel() / cells.ravel())[::-1]
        unit = 1 if self.sizes.scale_all_sizes else float(image.flat[0])  # MXNet counts in image heights
        step = even_steps[1] if self.step == -1 and not self.sizes.scale_all_sizes else self.step * unit
        steps, offset = ((step, step), self.offset) if step else (even_steps, 0.5)
        if self.sizes.fixed_size:
            boxes = self.tiled(self.sizes.dense_boxes(), cells, image, steps, offset)
            boxes = boxes.clip([0, 0, -np.inf, -np.inf], [np.inf, np.inf, 1, 1])
        else:
            boxes = self.tiled(
                _corners(self.sizes.centred_boxes(unit, self.squares_first)), cells, image, steps, offset
            )
        return self.with_variances(boxes, self.clip)


@op("PriorBoxClustered")
class PriorBoxClustered(_Priors):
    def parse(self, attributes: Attributes) -> None:
        super().parse(attributes)
        widths, heights = attributes.numbers("width"), attributes.numbers("height")
        require(len(widths) == len(heights) > 0, "Its lists 'width' and 'height' must be equally long.")
        self.boxes, self.per_cell = list(zip(widths, heights, strict=True)), len(widths)
        self.steps = attributes.number("step_w", 0) or self.step, attributes.number("step_h", 0) or self.step
        self.clip = attributes.flag("clip", True)

    def run(self, cells: np.ndarray, image: np.ndarray) -> np.ndarray:
        self.require_room(cells)
        steps = self.steps if any(self.steps) else tuple((image.ravel() / cells.ravel())[::-1])
        return self.with_variances(self.tiled(_corners(self.boxes), cells, image, steps, self.offset), self.clip)
