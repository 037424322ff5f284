"""Random numbers. ONNX fixes their distribution but no sequence, so only a layer without a seed has a form."""

import numpy as np

from irkit.onnx.graph import Operand, Value
from irkit.onnx.translation import form, refuse
from irkit.ops.definitions import random


@form("RandomUniform")
def random_uniform(op: random.RandomUniform, shape: Operand, low: Operand, high: Operand) -> Value:
    if op.is_seeded:
        raise refuse("the sequence that its seeds fix")
    if op.dtype.kind != "f":
        raise refuse("random integers")
    unit = shape.graph.value(0).expand(shape).then("RandomUniformLike")
    # Verification reads this, to draw the numbers that the layer draws.
    shape.graph.nodes[-1].attributes["doc_string"] = f"{op.alignment} {op.layer.origin or op.layer.name}"
    return unit * (high.cast(np.float32) - low).reshape() + low.reshape()
