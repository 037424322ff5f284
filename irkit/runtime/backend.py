"""The options of a run, and the reference back end. A back end is also the engine that its ops use."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from irkit.errors import InputError
from irkit.ir.model import Model
from irkit.ops import reference
from irkit.ops.base import Fact
from irkit.ops.interpreter import Hook, Interpreter
from irkit.ops.table import make_op
from irkit.runtime.graph import Graph, Node, build_graph, evaluate, settle

Executor = reference.Executor
"""Those of a back end give new arrays."""

_PRECISIONS = {"fp32": "fp32", "f32": "fp32", "fp16": "fp16", "f16": "fp16"}
_MOST_THREADS = 1024


@dataclass(frozen=True)
class Options:
    precision: str = "fp32"
    threads: int | None = None
    backend: str | None = None
    """None is "numba" where that can run, and else "reference"."""
    tune: bool = False

    def __post_init__(self) -> None:
        if str(self.precision).lower() not in _PRECISIONS:
            raise InputError(f"The precision must be 'fp32' or 'fp16', not {self.precision!r}.")
        object.__setattr__(self, "precision", _PRECISIONS[self.precision.lower()])
        if self.backend not in (None, "numba", "reference"):
            raise InputError(f"The back end must be 'numba' or 'reference', not {self.backend!r}.")
        threads = self.threads
        if threads is not None and not (isinstance(threads, (int, np.integer)) and 1 <= threads <= _MOST_THREADS):
            raise InputError(f"The thread count must be a whole number from 1 to {_MOST_THREADS}, not {threads!r}.")


class Backend(reference.ReferenceEngine):
    """The reference back end: every op by its NumPy definition."""

    def __init__(self, options: Options) -> None:
        super().__init__(make_op)
        self.options = options
        self._body_graphs: dict[Model, Graph] = {}

    def executor(self, graph: Graph, inputs: Sequence[Fact] | None = None) -> Executor:
        """With the facts of the inputs, whatever can be done before the first run is done now."""
        return ReferenceExecutor(graph)

    def body_graph(self, body: Model) -> Graph:
        if body not in self._body_graphs:
            users_layers = [layer for layer in body.layers if layer.origin in (None, layer.name) or layer.is_constant]
            made = {ref for layer in users_layers if not layer.is_input for ref in layer.refs}  # inputs come settled
            visible = made if self.options.precision == "fp16" else ()
            self._body_graphs[body] = build_graph(body, [port.ref for port in body.outputs], self, visible)
        return self._body_graphs[body]

    def body_executor(self, body: Model) -> Executor:
        return self.executor(self.body_graph(body))


class ReferenceExecutor:
    """Runs a graph by the NumPy definitions. A call may bring a hook of its own, in place of `compute`."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._interpreter = Interpreter({node: (node.inputs, node.outputs) for node in graph.nodes}, graph.outputs)

    def compute(self, node: Node, operands: list[np.ndarray]) -> list[np.ndarray]:
        return list(evaluate(node, operands, self.graph.rounded).values())

    def __call__(self, arrays: Sequence[np.ndarray], compute: Hook[Node] | None = None) -> list[np.ndarray]:
        graph = self.graph
        fed = {ref: settle(each, ref, graph.rounded) for ref, each in zip(graph.inputs, arrays, strict=True)}
        values = self._interpreter.run({**graph.constants, **fed}, compute or self.compute)
        # A definition may return a view of an input or of the weights.
        return [np.array(values[ref], order="C") for ref in graph.outputs]
