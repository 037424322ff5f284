"""Writes a network with seeded weights as ONNX, and has OpenVINO's converter make the IR from it."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np


class Map(NamedTuple):
    name: str
    channels: int
    height: int
    width: int


class Sketch:
    def __init__(self, shape: tuple[int, int, int, int]) -> None:
        self.batch, self.input = shape[0], Map("input", *shape[1:])
        self._nodes: list[tuple[str, list[str], list[str], dict[str, Any]]] = []
        self._constants: dict[str, np.ndarray] = {}
        self._random = np.random.default_rng(1)

    def node(self, kind: str, *operands: Map | np.ndarray | str, outputs: int = 1, **attributes: Any) -> list[str]:
        names = []
        for operand in operands:
            if isinstance(operand, np.ndarray):
                self._constants[name := f"constant{len(self._constants)}"] = operand
                names.append(name)
            else:
                names.append(operand if isinstance(operand, str) else operand.name)
        made = [f"{kind.lower()}{len(self._nodes)}.{index}" for index in range(outputs)]
        self._nodes.append((kind, names, made, attributes))
        return made

    def apply(self, kind: str, x: Map, *others: Map | np.ndarray, **attributes: Any) -> Map:
        """An op that keeps the shape."""
        return x._replace(name=self.node(kind, x, *others, **attributes)[0])

    def normal(self, spread: float, *shape: int) -> np.ndarray:
        return self._random.standard_normal(shape, np.float32) * np.float32(spread)

    def convolve(
        self, x: Map, channels: int, size: int = 1, stride: int = 1, dilation: int = 1, groups: int = 1
    ) -> Map:
        weights = self.normal((x.channels // groups * size * size) ** -0.5, channels, x.channels // groups, size, size)
        window = {"strides": [stride] * 2, "dilations": [dilation] * 2, "pads": [size // 2 * dilation] * 4}
        (name,) = self.node("Conv", x, weights, self.normal(0.1, channels), group=groups, **window)
        return Map(name, channels, -(-x.height // stride), -(-x.width // stride))

    def rectified(self, x: Map, *sizes: int, **options: int) -> Map:
        return self.apply("Relu", self.convolve(x, *sizes, **options))

    def pool(
        self, kind: str, x: Map, window: tuple[int, int], strides: tuple[int, int], pad: int = 0, overhang: bool = False
    ) -> Map:
        sizes = zip(x[2:], window, strides, strict=True)
        space = [(size + 2 * pad - span + overhang * (step - 1)) // step + 1 for size, span, step in sizes]
        (name,) = self.node(kind, x, kernel_shape=window, strides=strides, pads=[pad] * 4, ceil_mode=int(overhang))
        return Map(name, x.channels, *space)

    def resize(self, x: Map, height: int, width: int) -> Map:
        shape = np.array([self.batch, x.channels, height, width])
        (name,) = self.node("Resize", x, "", "", shape, mode="linear", coordinate_transformation_mode="align_corners")
        return Map(name, x.channels, height, width)

    def scale_and_shift(self, x: Map) -> Map:
        scaled = self.apply("Mul", x, 0.75 + self.normal(0.1, 1, x.channels, 1, 1))
        return self.apply("Add", scaled, self.normal(0.1, 1, x.channels, 1, 1))

    def classify(self, x: Map, classes: int) -> str:
        (features,) = self.node("Flatten", *self.node("GlobalAveragePool", x))
        weights = self.normal(x.channels**-0.5, classes, x.channels)
        return self.node("Gemm", features, weights, self.normal(0.1, classes), transB=1)[0]

    def write(self, output: str, xml: Path) -> None:
        import onnx
        import openvino
        from onnx import helper, numpy_helper

        graph = helper.make_graph(
            [helper.make_node(kind, inputs, made, made[0], **rest) for kind, inputs, made, rest in self._nodes],
            xml.stem,
            [helper.make_tensor_value_info("input", onnx.TensorProto.FLOAT, [self.batch, *self.input[1:]])],
            [helper.make_tensor_value_info(output, onnx.TensorProto.FLOAT, None)],
            [numpy_helper.from_array(values, name) for name, values in self._constants.items()],
        )
        source = xml.with_suffix(".onnx")
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8), source)
        openvino.save_model(openvino.convert_model(source), xml, compress_to_fp16=False)
