"""The prior boxes of SSD detectors."""

from dataclasses import asdict
from typing import Any

import numpy as np

from irkit.ir.attributes import Attributes
from irkit.ir.model import Ref, Shape
from irkit.legacy.base import MovesData, require_rank
from irkit.legacy.emitter import Emitter
from irkit.legacy.table import legacy_layer
from irkit.ops.base import Fact
from irkit.ops.definitions.priors import PriorSizes
from irkit.ops.shape_checks import require
from irkit.ops.traits import Family


class _Priors(MovesData):
    """Reads only the shapes of a feature map and of the image."""

    family = Family.PRIOR_BOXES
    selects_values = moves_values = False
    index_operands = ()
    reads_only_shapes = True
    operands = (2, 2)
    per_cell: int

    def parse(self, attributes: Attributes) -> None:
        self.common: dict[str, Any] = {
            "clip": attributes.flag("clip", False),
            "offset": attributes.number("offset"),
            "variance": attributes.numbers("variance", (), counts=(1, 4)) or [0.1],
        }
        self.step = attributes.number("step", 0)

    def infer(self, features: Shape, image: Shape) -> Shape:
        require_rank(features, 4, what="Its feature map")
        require_rank(image, 4, what="Its image")
        return (1, 2, 4 * features[2] * features[3] * self.per_cell)

    def size_of(self, out: Emitter, ref: Ref) -> Ref:
        """Height and width, in the form that plugins recognise before a PriorBox."""
        bounds = out.sizes([2]), out.sizes([4]), out.sizes([1])
        return out.add("StridedSlice", out.add("ShapeOf", ref), *bounds, begin_mask=[0], end_mask=[0])

    def boxes(self, out: Emitter, type: str, features: Ref, image_size: Ref, **options: Any) -> Ref:
        output = Fact((2, self.infer(*self.inputs)[2]), np.float32)
        found = out.add(type, self.size_of(out, features), image_size, output=output, **self.common, **options)
        return out.add("Unsqueeze", found, out.sizes([0]))


@legacy_layer("PriorBox")
class PriorBox(_Priors):
    """Boxes of the given sizes and aspect ratios around each cell, and their variances."""

    def parse(self, attributes: Attributes) -> None:
        super().parse(attributes)
        self.sizes = PriorSizes.read(attributes)
        self.per_cell = self.sizes.per_cell

    def upgrade(self, out: Emitter, features: Ref, image: Ref) -> Ref:
        # Without scale_all_sizes, IR v11 counts sizes and steps in image heights; legacy IR always counts pixels.
        unit = 1 if self.sizes.scale_all_sizes else self.inputs[1][2]
        options = asdict(self.sizes) | {"min_size": [size / unit for size in self.sizes.min_size]}
        return self.boxes(out, "PriorBox", features, self.size_of(out, image), step=self.step / unit, **options)


@legacy_layer("PriorBoxClustered")
class PriorBoxClustered(_Priors):
    """One box for each pair of `width` and `height` around each cell, and their variances."""

    def parse(self, attributes: Attributes) -> None:
        super().parse(attributes)
        self.widths, self.heights = attributes.numbers("width"), attributes.numbers("height")
        require(len(self.widths) == len(self.heights) > 0, "Its lists 'width' and 'height' must be equally long.")
        self.per_cell = len(self.widths)
        self.steps = {name: attributes.number(name, 0) or self.step for name in ("step_h", "step_w")}
        self.image_size = attributes.integer("img_h", 0), attributes.integer("img_w", 0)

    def upgrade(self, out: Emitter, features: Ref, image: Ref) -> Ref:
        stated = [own or size for own, size in zip(self.image_size, self.inputs[1][2:], strict=True)]
        size = out.sizes(stated) if any(self.image_size) else self.size_of(out, image)
        options = {"width": self.widths, "height": self.heights, "step": 0, **self.steps}
        return self.boxes(out, "PriorBoxClustered", features, size, **options)
