"""Runs ops by their NumPy definitions."""

from collections.abc import Sequence

import numpy as np

from irkit.ir.element_types import compute_dtype
from irkit.ir.graph import running_order
from irkit.ir.model import Model, Ref, blame
from irkit.ops.base import Fact, Op
from irkit.ops.table import make_op


def infer_op(op: Op, inputs: Sequence[Fact]) -> list[Fact]:
    """The facts of an op's outputs. Raises Undetermined if they depend on data."""
    with blame(op.layer):
        found = op.infer(*inputs)
    return [found] if isinstance(found, Fact) else list(found)


def run_op(op: Op, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Checks the operands, then computes. Floats go in and come out as float32."""
    arrays = [np.asarray(each, compute_dtype(each.dtype)) for each in inputs]
    facts = infer_op(op, [Fact.of(each) for each in arrays])
    with blame(op.layer), np.errstate(all="ignore"):
        found = op.run(*arrays)
        results = found if isinstance(found, (list, tuple)) else [found]
        return [np.asarray(each, compute_dtype(fact.dtype)) for each, fact in zip(results, facts, strict=True)]


class ReferenceEngine:
    def matmul(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return np.matmul(left, right)

    def run_body(self, body: Model, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        values: dict[Ref, np.ndarray] = {port.ref: each for port, each in zip(body.inputs, inputs, strict=True)}
        for layer in running_order(body):
            if layer.is_constant:
                values[Ref(layer.id)] = body.constant(layer)
            elif not (layer.is_input or layer.is_result):
                results = run_op(make_op(layer, self), [values[source] for source in layer.sources])
                values.update(zip(layer.refs, results, strict=False))
        return [values[port.ref] for port in body.outputs]


REFERENCE_ENGINE = ReferenceEngine()
