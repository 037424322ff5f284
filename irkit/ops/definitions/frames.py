"""From colour images to the NV12 frames that video encoders take. All tensors are [batch, y, x, channel]."""

import numpy as np

from irkit.ir.attributes import Attributes
from irkit.ops.base import Fact, Op
from irkit.ops.definitions.colour import ZEROS
from irkit.ops.definitions.unary import round_half_away
from irkit.ops.shape_checks import divided, require_shape, size_of
from irkit.ops.table import op

# ITU-R BT.601, to video range. The rows are Y, U and V.
_TO_YUV = np.array([[0.257, 0.504, 0.098], [-0.148, -0.291, 0.439], [0.439, -0.368, -0.071]], np.float32)


class ToNV12(Op):
    """Gives one tensor with the chroma rows below the luma, or the two planes. Chroma is the mean of 2x2 pixels."""

    def parse(self, attributes: Attributes) -> None:
        self.single_plane = attributes.flag("single_plane", True)

    def infer(self, image: Fact) -> list[Fact]:
        require_shape(image, "input", (-1, -1, -1, 3))
        batch, height, width, _ = image.shape
        half_height, half_width = divided(height, 2, "y axis"), divided(width, 2, "x axis")
        if self.single_plane:
            return [Fact((batch, size_of((half_height, 3)), width, 1), image.dtype)]
        return [Fact((batch, height, width, 1), image.dtype), Fact((batch, half_height, half_width, 2), image.dtype)]

    def run(self, image: np.ndarray) -> list[np.ndarray]:
        batch, height, width, _ = image.shape
        yuv = (image if self.type.startswith("RGB") else image[..., ::-1]) @ _TO_YUV.T + ZEROS
        planes = [yuv[..., :1], yuv[..., 1:].reshape(batch, height // 2, 2, width // 2, 2, 2).mean((2, 4))]
        if self.single_plane:
            planes = [np.concatenate([planes[0], planes[1].reshape(batch, height // 2, width, 1)], 1)]
        return [np.clip(each if image.dtype.kind == "f" else round_half_away(each), 0, 255) for each in planes]


@op("RGBtoNV12", 17)
class RGBtoNV12(ToNV12):
    pass


@op("BGRtoNV12", 17)
class BGRtoNV12(ToNV12):
    pass
