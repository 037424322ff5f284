"""Runs ops by their NumPy definitions."""

import inspect
from collections.abc import Callable, Sequence
from weakref import WeakKeyDictionary

import numpy as np

from irkit.errors import ModelError
from irkit.ir.graph import running_order
from irkit.ir.model import Layer, Model, Ref
from irkit.ops.base import Engine, Fact, Op, Undetermined, computable, guarded
from irkit.ops.boxes import bin_means, suppress
from irkit.ops.interpreter import Interpreter
from irkit.ops.shape_checks import require_room
from irkit.text import counted

Executor = Callable[[Sequence[np.ndarray]], list[np.ndarray]]
"""Arrays in the order of a graph's inputs, to arrays in the order of its outputs."""
_HIGHEST_RANK = 32  # NumPy 1 holds no more


def infer_op(op: Op, inputs: Sequence[Fact]) -> list[Fact]:
    """The facts of an op's outputs. Raises Undetermined if they depend on data."""
    facts = _facts_of_one_call(op, inputs)
    if op.layer.bodies and not op.is_pure and any(fact.has_value for fact in facts):  # it ran, and drew numbers
        raise Undetermined
    return facts


def _facts_of_one_call(op: Op, inputs: Sequence[Fact]) -> list[Fact]:
    with guarded(op.layer):
        try:
            found = op.infer(*inputs)
        except TypeError:
            _require_operand_count(op, len(inputs))
            raise
        facts = [found] if isinstance(found, Fact) else list(found)
        if len(facts) < len(op.layer.outputs):
            raise ModelError(f"It has {len(op.layer.outputs)} output ports, but makes {len(facts)}.")
        if (rank := max((fact.rank for fact in facts), default=0)) > _HIGHEST_RANK:
            raise ModelError(f"Its output has the rank {rank}. A tensor may have {_HIGHEST_RANK} axes at most.")
        return facts


def _require_operand_count(op: Op, count: int) -> None:
    signature = inspect.signature(getattr(op, "output_types", op.infer))
    try:
        signature.bind(*range(count))
    except TypeError:
        names = [f"{each.name}?" if each.default is None else each.name for each in signature.parameters.values()]
        raise ModelError(f"It has {counted(count, 'input')}, but takes: {', '.join(names)}.") from None


def run_op(op: Op, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Checks the operands, then computes. Floats go in and come out as float32."""
    arrays = [computable(each) for each in inputs]
    facts = _facts_of_one_call(op, [Fact.of(each) for each in arrays])
    with guarded(op.layer), np.errstate(all="ignore"):
        if all(fact.has_value for fact in facts):
            return [computable(fact.value, fact.dtype) for fact in facts]
        for fact in facts:
            require_room(fact.shape, fact.dtype, "Its output")
        found = op.run(*arrays)
        results = found if isinstance(found, (list, tuple)) else [found]
        outputs = [computable(each, fact.dtype) for each, fact in zip(results, facts, strict=True)]
        for output, fact in zip(outputs, facts, strict=True):
            if output.shape != fact.shape:  # later kernels trust the shape rule
                raise ModelError(
                    f"It made the shape {list(output.shape)}, but its shape rule gives {list(fact.shape)}."
                )
        return outputs


class ReferenceEngine:
    """Computes with NumPy alone. A back end replaces what it can do faster."""

    suppress, bin_means = staticmethod(suppress), staticmethod(bin_means)

    def __init__(self, make_op: Callable[[Layer, Engine], Op]) -> None:
        self._make_op = make_op
        self._bodies: WeakKeyDictionary[Model, Executor] = WeakKeyDictionary()

    def matmul(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return np.matmul(left, right)

    def run_body(self, body: Model, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        if body not in self._bodies:
            self._bodies[body] = self.body_executor(body)
        return self._bodies[body]([computable(np.asarray(each)) for each in inputs])

    def body_executor(self, body: Model) -> Executor:
        """Made once for all the iterations of a loop."""
        inputs, outputs = [each.ref for each in body.inputs], [each.ref for each in body.outputs]
        constants = {Ref(layer.id): body.constant(layer) for layer in body.layers if layer.is_constant}
        layers = [each for each in running_order(body) if not (each.is_input or each.is_result or each.is_constant)]
        interpreter = Interpreter({self._make_op(each, self): (each.sources, each.refs) for each in layers}, outputs)

        def execute(arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
            values = interpreter.run(constants | dict(zip(inputs, arrays, strict=True)), run_op)
            return [computable(values[ref]) for ref in outputs]

        return execute
