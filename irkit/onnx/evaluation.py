"""onnx.reference, made fit for whole networks.

Its window and sampling ops take minutes on one image, its recurrent ops ignore some attributes, its Loop joins
scan outputs along the wrong axis, and it has no MaxRoiPool. Each stand-in here reads a node as the ONNX specification
has it, for the attributes that the export writes, and leaves the arithmetic to an op of irkit's table.
"""

from typing import Any

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

from irkit.ir.attributes import Attributes
from irkit.ir.model import Layer
from irkit.onnx.writing import all_nodes
from irkit.ops.reference import run_op
from irkit.ops.table import make_op

Outputs = tuple[np.ndarray, ...]


def _by_table(type: str, opset: int, *operands: Any, **attributes: object) -> Outputs:
    layer = Layer(0, str(attributes.pop("name", type)), type, f"opset{opset}", Attributes.of(**attributes))
    return tuple(run_op(make_op(layer), [np.asarray(each) for each in operands]))


def _window(x: np.ndarray, node: dict[str, Any]) -> dict[str, Any]:
    count = x.ndim - 2
    pads = node["pads"] or [0] * 2 * count
    steps = {"strides": node["strides"] or [1] * count, "dilations": node.get("dilations")}
    return {**steps, "kernel": node["kernel_shape"], "pads_begin": pads[:count], "pads_end": pads[count:]}


class StandIn(OpRun):  # type: ignore[misc]
    """The evaluator finds it by the name of its class."""

    op_domain = ""


class Conv(StandIn):
    type = "GroupConvolution"

    def _run(self, x: np.ndarray, weights: np.ndarray, **node: Any) -> Outputs:
        return _by_table(self.type, 1, x, weights.reshape(node["group"], -1, *weights.shape[1:]), **_window(x, node))


class ConvTranspose(Conv):
    type = "GroupConvolutionBackpropData"


class MaxPool(StandIn):
    def _run(self, x: np.ndarray, **node: Any) -> Outputs:
        return _by_table("MaxPool", 8 if len(self.onnx_node.output) > 1 else 1, x, **_window(x, node))


class AveragePool(StandIn):
    def _run(self, x: np.ndarray, **node: Any) -> Outputs:
        return _by_table("AvgPool", 1, x, exclude_pad=not node["count_include_pad"], **_window(x, node))


class Resize(StandIn):
    def _run(
        self, x: np.ndarray, roi: None, scales: np.ndarray | None, sizes: np.ndarray | None = None, **node: Any
    ) -> Outputs:
        return _by_table(
            "Interpolate",
            11,
            x,
            scales if sizes is None else sizes,
            shape_calculation_mode="scales" if sizes is None else "sizes",
            mode=node["mode"].replace("linear", "linear_onnx"),
            coordinate_transformation_mode=node["coordinate_transformation_mode"],
            nearest_mode=node["nearest_mode"],
            cube_coeff=node["cubic_coeff_a"],
        )


class NonMaxSuppression(StandIn):
    def _run(self, *operands: np.ndarray, center_point_box: int) -> Outputs:
        boxes, scores, most, overlap, least = operands
        above = np.nextafter(overlap, np.float32(2))  # ONNX keeps a box whose overlap equals the threshold
        options = {"box_encoding": "center" if center_point_box else "corner", "sort_result_descending": False}
        return _by_table("NonMaxSuppression", 4, boxes, scores, most, above, least, **options)


class MaxRoiPool(StandIn):
    def _run(self, x: np.ndarray, regions: np.ndarray, pooled_shape: list[int], spatial_scale: float) -> Outputs:
        height, width = pooled_shape
        return _by_table("ROIPooling", 2, x, regions, pooled_h=height, pooled_w=width, spatial_scale=spatial_scale)


class GridSample(StandIn):
    def _run(self, x: np.ndarray, grid: np.ndarray, **node: Any) -> Outputs:
        node["mode"] = {"linear": "bilinear", "cubic": "bicubic"}.get(node["mode"], node["mode"])
        return _by_table("GridSample", 9, x, grid, **node)


class RandomUniformLike(StandIn):
    def _run(self, x: np.ndarray, low: float, high: float, **node: Any) -> Outputs:
        alignment, _, name = self.onnx_node.doc_string.partition(" ")
        return _by_table("RandomUniform", 8, x.shape, low, high, name=name, output_type="f32", alignment=alignment)


class RNN(StandIn):
    gates: tuple[int, ...] = (0,)
    """Where ONNX has each of IR's gates."""

    def _run(self, x: np.ndarray, *operands: Any, **node: Any) -> Outputs:
        weights, recurrent, biases, lengths, *states = operands
        size, resets_last = node["hidden_size"], node.get("linear_before_reset")
        rows = np.arange(len(self.gates) * size).reshape(-1, size)[list(self.gates)].ravel()
        first, second = (half[:, rows] for half in np.split(biases, 2, axis=1))
        summed = first + second
        if resets_last:
            summed = np.concatenate([summed[:, : 2 * size], first[:, 2 * size :], second[:, 2 * size :]], 1)
        steps, *last = _by_table(
            f"{type(self).__name__}Sequence",
            5,
            *(each.swapaxes(0, 1) for each in (x, *states)),
            np.full(x.shape[1], len(x)) if lengths is None else lengths,
            *(weights[:, rows], recurrent[:, rows], summed),
            **{
                name: node.get(name)
                for name in ("hidden_size", "direction", "activations", "clip", "linear_before_reset")
            },
        )
        return steps.transpose(2, 1, 0, 3), *(each.swapaxes(0, 1) for each in last)


class GRU(RNN):
    gates = (0, 1, 2)


class LSTM(RNN):
    gates = (2, 0, 3, 1)


class Loop(StandIn):
    def need_context(self) -> bool:
        return True

    def _run(self, most: np.ndarray, going: np.ndarray, *first: np.ndarray, context: Any, **node: Any) -> Outputs:
        body, carried, scanned = node["body"], list(first), list[list[np.ndarray]]()
        while going and len(scanned) < most:
            given = dict(zip(body.input_names, [np.array(len(scanned)), going, *carried], strict=True))
            going, *made = body.run(None, {**context, **given})
            carried = made[: len(first)]
            scanned.append(made[len(first) :])
        return *carried, *map(np.stack, zip(*scanned, strict=True))


_ARITHMETIC = [
    Conv,
    ConvTranspose,
    MaxPool,
    AveragePool,
    Resize,
    NonMaxSuppression,
    MaxRoiPool,
    GridSample,
    RandomUniformLike,
    RNN,
    GRU,
    LSTM,
]


def evaluator(proto: onnx.ModelProto) -> ReferenceEvaluator:
    opset = max(proto.opset_import[0].version, 19)  # it has no older DequantizeLinear, and 19 changes no meaning
    return ReferenceEvaluator(proto.graph, {"": opset}, new_ops=[*_ARITHMETIC, Loop])


def stand_ins_used(graph: onnx.GraphProto) -> list[str]:
    present = {node.op_type for node in all_nodes(graph)}
    return [each.__name__ for each in _ARITHMETIC if each.__name__ in present]
