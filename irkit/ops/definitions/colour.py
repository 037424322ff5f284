"""From the YUV frames of cameras and video decoders to colour images. All tensors are [batch, y, x, channel]."""

import numpy as np

from irkit.ops.base import Fact, Op
from irkit.ops.definitions.unary import round_half_away
from irkit.ops.shape_checks import divided, require, require_shape, size_of
from irkit.ops.table import op

# ITU-R BT.601, from video range. The rows are Y, U and V.
TO_RGB = np.array([[1.164, 1.164, 1.164], [0, -0.391, 2.018], [1.596, -0.813, 0]], np.float32)
ZEROS = np.array([16, 128, 128], np.float32)


class FromYUV(Op):
    """Takes one tensor with the chroma rows below the luma, or one for each plane. NV12 interleaves U and V."""

    @property
    def chroma_planes(self) -> int:
        return 1 if self.type.startswith("NV12") else 2

    def infer(self, luma: Fact, *chroma: Fact) -> Fact:
        planes = self.chroma_planes
        require(len(chroma) in (0, planes), f"It has {len(chroma) + 1} inputs, but takes 1 or {planes + 1}.")
        require_shape(luma, "first input", (-1, -1, -1, 1))
        batch, rows, width, _ = luma.shape
        half_height, half_width = divided(rows, 2 if chroma else 3, "y axis"), divided(width, 2, "x axis")
        for plane in chroma:
            require_shape(plane, "chroma", (batch, half_height, half_width, 2 // planes))
        return Fact((batch, size_of((half_height, 2)), width, 3), luma.dtype)

    def run(self, luma: np.ndarray, *chroma: np.ndarray) -> np.ndarray:
        if not chroma:
            batch, rows, width, _ = luma.shape
            luma, below = np.split(luma, [rows // 3 * 2], 1)
            planes = self.chroma_planes
            chroma = tuple(below.reshape(batch, planes, rows // 3, width // 2, 2 // planes).swapaxes(0, 1))
        yuv = np.concatenate([luma, np.concatenate(chroma, 3).repeat(2, 1).repeat(2, 2)], 3)
        rgb = np.clip((yuv - ZEROS) @ TO_RGB, 0, 255)
        image = rgb if self.type.endswith("RGB") else rgb[..., ::-1]
        return image if luma.dtype.kind == "f" else round_half_away(image)


@op("NV12toRGB", 8)
class NV12toRGB(FromYUV):
    pass


@op("NV12toBGR", 8)
class NV12toBGR(FromYUV):
    pass


@op("I420toRGB", 8)
class I420toRGB(FromYUV):
    pass


@op("I420toBGR", 8)
class I420toBGR(FromYUV):
    pass
