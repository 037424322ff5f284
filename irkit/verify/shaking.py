"""Finds the other results that a model could as well have given, had rounding gone another way."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from irkit.ir.model import Model, Ref
from irkit.runtime.backend import Backend, Options
from irkit.runtime.graph import Node, evaluate
from irkit.runtime.inputs import Inlet
from irkit.runtime.preparation import prepare

_TRIALS = 48
_REACHES = ((1, 0), (0, 1), (0.5, 0), (1, 0), (0, 0.3), (0, 0.03))
"""How far each trial in turn shakes a score: in tolerances of the best score, and of its own.
Where many candidates crowd the cut-off, only a slight shake finds the closest."""
_BOX_ROUNDING = 2.0**-10
"""One step of FP16. Boxes are shaken no further, or a wrong overlap threshold would pass as a near-tie."""


def rounded_otherwise(model: Model, output: Ref, inputs: object) -> list[np.ndarray]:
    """The output as it is, and with each weight moved in its last bit, which is like summing in another order."""
    backend, generator = Backend(Options(backend="reference")), np.random.default_rng(0)
    graph = prepare(model, [output], backend).graph
    read = dict.fromkeys(ref for node in graph.nodes if node.op.is_heavy for ref in node.inputs)
    moved = {
        ref: weights + np.spacing(weights) * generator.integers(-1, 2, weights.shape, np.int8)
        for ref in read
        if (weights := graph.constants.get(ref)) is not None and weights.dtype.kind == "f"
    }
    arrays = Inlet(model).arrays(inputs)
    return [backend.executor(replace(graph, constants={**graph.constants, **each}))(arrays)[0] for each in ({}, moved)]


def ranked_otherwise(
    model: Model, outputs: Sequence[Ref], inputs: object, tolerance: float
) -> Iterator[list[np.ndarray]]:
    """Runs the model again and again from the layers that rank, with their scores shaken within the tolerance."""
    backend = Backend(Options(backend="reference"))
    graph = prepare(model, outputs, backend).graph
    tail, shaken = [], set[Ref]()
    for node in graph.nodes:
        if node.op.score_operand is not None or shaken.intersection(node.inputs):
            tail.append(node)
            shaken.update(node.outputs)
    steady = sorted({*graph.outputs, *(ref for node in tail for ref in node.inputs)} - shaken)
    head = backend.executor(graph.between(graph.inputs, steady))
    values = dict(zip(steady, head(Inlet(model).arrays(inputs)), strict=True))
    generator = np.random.default_rng(0)
    for of_best, of_own in itertools.islice(itertools.cycle(_REACHES), _TRIALS):
        shaker = _Shaker(generator, of_best * tolerance, of_own * tolerance, graph.constants)
        for node in tail:
            values.update(shaker.evaluate(node, [values[ref] for ref in node.inputs]))
        yield [values[ref] for ref in graph.outputs]


class _Shaker:
    def __init__(self, generator: np.random.Generator, of_best: float, of_own: float, fixed: Collection[Ref]) -> None:
        self._generator, self._of_best, self._of_own, self._fixed = generator, of_best, of_own, fixed

    def evaluate(self, node: Node, operands: list[np.ndarray]) -> dict[Ref, np.ndarray]:
        """A layer that ranks chooses by shaken values, but hands on the true scores."""
        if (place := node.op.score_operand) is None:
            return evaluate(node, operands, ())
        shaken = [
            operand if ref in self._fixed else self._shaken(operand, is_scores=position == place)
            for position, (ref, operand) in enumerate(zip(node.inputs, operands, strict=True))
        ]
        results = evaluate(node, shaken, ())
        return {ref: _restored(result, shaken[place], operands[place]) for ref, result in results.items()}

    def _shaken(self, operand: np.ndarray, *, is_scores: bool) -> np.ndarray:
        if operand.dtype.kind != "f" or not operand.size:
            return operand
        finite = np.where(np.isfinite(operand), operand, 0)
        if is_scores:
            reach = self._of_best * abs(finite.max()) + self._of_own * abs(finite)
        else:
            reach = min(self._of_best + self._of_own, _BOX_ROUNDING) * finite
        steps = np.cos(self._generator.uniform(0, np.pi, operand.shape))  # most lie near -1 or 1
        return np.asarray(operand + reach * steps, operand.dtype)


def _restored(result: np.ndarray, shaken: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """`result` with the true score in the place of each shaken one."""
    if result.dtype.kind != "f" or not scores.size:
        return result
    order = np.argsort(shaken, axis=None)
    sources = order[np.searchsorted(shaken.ravel(), result, sorter=order).clip(max=len(order) - 1)]
    return np.where(shaken.ravel()[sources] == result, scores.ravel()[sources], result)
