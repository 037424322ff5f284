"""From the YUV frames of cameras to colour images."""

from irkit.ops.definitions.colour import TO_RGB, ZEROS, FromYUV
from irkit.runtime.graph import Node
from irkit.runtime.native.lower.context import Lowering
from irkit.runtime.native.lower.kernel_sets import maps
from irkit.runtime.native.lower.table import lowers
from irkit.runtime.native.views import View

_BRIGHTEST = 255.0


@lowers("NV12toRGB", "NV12toBGR", "I420toRGB", "I420toBGR", uses=maps("affine", "affine_clamp"))
def from_yuv(lowering: Lowering, node: Node, op: FromYUV) -> View:
    """The chroma's share of each colour is worked out once for its four pixels. The colours come out as planes."""
    batch, height, width, _ = lowering.graph.shape(node)
    luma, *chroma = (lowering.view(ref) for ref in node.inputs)
    rows, columns, planes = height // 2, width // 2, op.chroma_planes
    if not chroma:
        below = lowering.reshaped(luma.part(1, height, rows), (batch, planes, rows, columns, 2 // planes))
        luma, chroma = luma.part(1, 0, height), [below.part(1, plane, 1) for plane in range(planes)]
    u, v = (
        lowering.contiguous(lowering.reshaped(each.part(each.rank - 1, at, 1), (batch, 1, rows, 1, columns)), 4)
        for each in chroma
        for at in range(2 // planes)
    )
    weights = TO_RGB if op.type.endswith("RGB") else TO_RGB[:, ::-1]
    of_y, of_u, of_v, offset = (each.reshape(1, 3, 1, 1, 1) for each in (*weights, -ZEROS @ weights))
    shares = lowering.map("affine", u, of_u, lowering.map("affine", v, of_v, offset))
    doubled = lowering.reshaped(shares, (*shares.shape, 1)).broadcast((*shares.shape, 2))
    shares = lowering.reshaped(lowering.copied(doubled), (batch, 3, rows, 1, width))
    luma = lowering.contiguous(lowering.reshaped(luma, (batch, 1, rows, 2, width)), 4)
    image = lowering.map("affine_clamp", luma, of_y, shares, 0.0, _BRIGHTEST)
    return lowering.reshaped(image, (batch, 3, height, width)).transposed([0, 2, 3, 1])
