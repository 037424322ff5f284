"""From YUV frames to colour images."""

import numpy as np

from irkit.onnx.forms.elementwise import round_half_away
from irkit.onnx.graph import LAST, Operand, Value
from irkit.onnx.translation import form
from irkit.ops.definitions import colour


@form("NV12toRGB", "NV12toBGR", "I420toRGB", "I420toBGR")
def from_yuv(op: colour.FromYUV, frame: Operand, *planes: Operand) -> Value:
    graph, width = frame.graph, frame.size(2)
    height = frame.size(1) if planes else frame.size(1) / 3 * 2
    if planes:
        chroma = graph.concat(planes, 3)
    elif op.type.startswith("NV12"):
        chroma = frame.slice(1, height, LAST).reshape(0, 0, -1, 2)
    else:
        chroma = frame.slice(1, height, LAST).reshape(0, 2, height / 2, -1).transpose(0, 2, 3, 1)
    spread = chroma.take(graph.arange(height) / 2, 1).take(graph.arange(width) / 2, 2)
    yuv = graph.concat([frame.slice(1, 0, height), spread], 3).cast(np.float32)
    matrix = colour.TO_RGB if op.type.endswith("RGB") else colour.TO_RGB[:, ::-1]
    image = (yuv - colour.ZEROS).then("MatMul", matrix).clip(0, 255)
    return image if frame.type.kind == "f" else round_half_away(image)
