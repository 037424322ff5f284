"""Runs ops by their NumPy definitions."""

import inspect
from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np

from irkit.errors import ModelError
from irkit.ir.graph import running_order
from irkit.ir.model import Model, Ref
from irkit.ops.base import Fact, Op, computable, guarded
from irkit.ops.boxes import suppress
from irkit.ops.shape_checks import require_room
from irkit.ops.table import make_op

_HIGHEST_RANK = 32  # NumPy 1 holds no more


def infer_op(op: Op, inputs: Sequence[Fact]) -> list[Fact]:
    """The facts of an op's outputs. Raises Undetermined if they depend on data."""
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
        raise ModelError(f"It has {count} input{'' if count == 1 else 's'}, but takes: {', '.join(names)}.") from None


def run_op(op: Op, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Checks the operands, then computes. Floats go in and come out as float32."""
    arrays = [computable(each) for each in inputs]
    facts = infer_op(op, [Fact.of(each) for each in arrays])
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


class _Body:
    """A subgraph, parsed once for all the iterations of its loop."""

    def __init__(self, body: Model, engine: "ReferenceEngine") -> None:
        self.inputs = [each.ref for each in body.inputs]
        self.outputs = [each.ref for each in body.outputs]
        self.constants = {Ref(layer.id): body.constant(layer) for layer in body.layers if layer.is_constant}
        self.ops: list[Op] = []
        for layer in running_order(body):
            if not (layer.is_input or layer.is_result or layer.is_constant):
                self.ops.append(make_op(layer, engine))

    def run(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        values = {**self.constants, **dict(zip(self.inputs, inputs, strict=True))}
        for op in self.ops:
            results = run_op(op, [values[source] for source in op.layer.sources])
            values.update(zip(op.layer.refs, results, strict=False))
        return [computable(values[ref]) for ref in self.outputs]


class ReferenceEngine:
    suppress = staticmethod(suppress)

    def __init__(self) -> None:
        self._bodies: WeakKeyDictionary[Model, _Body] = WeakKeyDictionary()

    def matmul(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return np.matmul(left, right)

    def run_body(self, body: Model, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        if body not in self._bodies:
            self._bodies[body] = _Body(body, self)
        return self._bodies[body].run(inputs)

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return type(self), ()  # the parsed bodies are only a cache


REFERENCE_ENGINE = ReferenceEngine()
