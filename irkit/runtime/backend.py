"""The two ways to run a graph. Each is also the engine that its ops use for matrix products and subgraphs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from irkit.errors import InputError
from irkit.ir.model import Model
from irkit.ops.base import Fact, computable
from irkit.ops.boxes import suppress
from irkit.runtime.graph import Graph, build_graph, evaluate, settle

Executor = Callable[[Sequence[np.ndarray]], list[np.ndarray]]
"""Arrays in the order of a graph's inputs, to new arrays in the order of its outputs."""

_PRECISIONS = {"fp32": "fp32", "f32": "fp32", "fp16": "fp16", "f16": "fp16"}
_MOST_THREADS = 1024


@dataclass(frozen=True)
class Options:
    precision: str = "fp32"
    threads: int | None = None
    backend: str = "numba"
    tune: bool = False

    def __post_init__(self) -> None:
        if str(self.precision).lower() not in _PRECISIONS:
            raise InputError(f"The precision must be 'fp32' or 'fp16', not {self.precision!r}.")
        object.__setattr__(self, "precision", _PRECISIONS[self.precision.lower()])
        if self.backend not in ("numba", "reference"):
            raise InputError(f"The back end must be 'numba' or 'reference', not {self.backend!r}.")
        threads = self.threads
        if threads is not None and not (isinstance(threads, (int, np.integer)) and 1 <= threads <= _MOST_THREADS):
            raise InputError(f"The thread count must be a whole number from 1 to {_MOST_THREADS}, not {threads!r}.")


class Backend:
    """The reference back end: every op by its NumPy definition."""

    suppress = staticmethod(suppress)

    def __init__(self, options: Options) -> None:
        self.options = options
        self._body_graphs: dict[Model, Graph] = {}
        self._bodies: dict[Model, Executor] = {}

    def executor(self, graph: Graph, inputs: Sequence[Fact] | None = None) -> Executor:
        """With the facts of the inputs, whatever can be done before the first run is done now."""
        return Interpreter(graph)

    def matmul(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return np.matmul(left, right)

    def body_graph(self, body: Model) -> Graph:
        if body not in self._body_graphs:
            users_layers = [layer for layer in body.layers if layer.origin in (None, layer.name) or layer.is_constant]
            made = {ref for layer in users_layers if not layer.is_input for ref in layer.refs}  # inputs come settled
            visible = made if self.options.precision == "fp16" else ()
            self._body_graphs[body] = build_graph(body, [port.ref for port in body.outputs], self, visible)
        return self._body_graphs[body]

    def run_body(self, body: Model, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        if body not in self._bodies:
            self._bodies[body] = self.executor(self.body_graph(body))
        return self._bodies[body]([computable(np.asarray(each)) for each in inputs])


class Interpreter:
    """Walks the nodes in order, and holds only the tensors that are still needed."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._last_reader = {ref: node for node in graph.nodes for ref in (*node.outputs, *node.inputs)}
        for ref in graph.outputs:
            self._last_reader.pop(ref, None)

    def __call__(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        graph = self.graph
        values = dict(graph.constants)
        values.update((ref, settle(each, ref, graph.rounded)) for ref, each in zip(graph.inputs, arrays, strict=True))
        for node in graph.nodes:
            values.update(evaluate(node, [values[ref] for ref in node.inputs], graph.rounded))
            for ref in (*node.inputs, *node.outputs):
                if self._last_reader.get(ref) is node:
                    values.pop(ref, None)
        # A definition may return a view of an input or of the weights.
        return [np.array(values[ref], order="C") for ref in graph.outputs]


def open_backend(options: Options) -> Backend:

    if options.backend == "reference":
        return Backend(options)
    from irkit.runtime.native.backend import NativeBackend  # loads LLVM, which the reference does without

    return NativeBackend(options)
