"""Prior boxes for maps of dynamic size. Those of a static model are constants."""

import numpy as np

from irkit.onnx.graph import Operand, Value
from irkit.onnx.translation import form
from irkit.ops.base import Undetermined
from irkit.ops.definitions import priors
from irkit.ops.definitions.detectron import ExperimentalDetectronPriorGridGenerator


@form("PriorBox", "PriorBoxClustered")
def prior_boxes(op: priors.PriorBox | priors.PriorBoxClustered, cells: Operand, image: Operand) -> Value:
    if isinstance(op, priors.PriorBoxClustered):
        sizes, steps, offset = op.boxes, op.steps, op.offset
    elif op.sizes.scale_all_sizes and not op.sizes.fixed_size:
        sizes, steps, offset = (
            op.sizes.centred_boxes(1, op.squares_first),
            (op.step,) * 2,
            op.offset if op.step else 0.5,
        )
    else:
        raise Undetermined
    graph, grid, extent = cells.graph, cells.cast(np.float32).take([1, 0]), image.cast(np.float32).take([1, 0])
    columns, rows = graph.arange(cells.take(1)), graph.arange(cells.take(0)).unsqueeze(1)
    places = graph.stack([each.expand(cells) for each in (columns, rows)], 2).cast(np.float32).reshape(-1, 1, 2)
    centres, half = (places + offset) * (steps if any(steps) else extent / grid), np.divide(sizes, 2)
    boxes = graph.concat([(centres - half) / extent, (centres + half) / extent], 2)
    boxes = boxes.clip(0, 1) if op.clip else boxes
    return graph.stack([boxes, boxes.like(op.variance).expand(boxes.sizes())], 0).reshape(2, -1)


@form("ExperimentalDetectronPriorGridGenerator")
def prior_grid(op: ExperimentalDetectronPriorGridGenerator, boxes: Operand, features: Operand, image: Operand) -> Value:
    grid = boxes + op.centres(features, image)
    return grid.reshape(-1, 4) if op.flatten else grid
