"""The Numba back end, as the rest of the runtime sees it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial

import numpy as np

from irkit.ir.model import Layer, Ref
from irkit.kernels.cores import usable_cores
from irkit.ops.base import Fact
from irkit.ops.table import make_op
from irkit.runtime.backend import Backend, Executor, Options
from irkit.runtime.graph import Graph, Node
from irkit.runtime.native import methods
from irkit.runtime.native.execute import direct
from irkit.runtime.native.executor import NativeExecutor
from irkit.runtime.native.lower.context import Settings
from irkit.runtime.native.tile_ops.linear import WeightStore

_LEFT, _RIGHT, _PRODUCT = Ref(0), Ref(1), Ref(2)
_MOST_WEIGHTS = 64


class NativeBackend(Backend):
    suppress, bin_means = staticmethod(direct.suppress), staticmethod(direct.bin_means)

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self.threads = int(options.threads or usable_cores())
        self._settings = Settings(WeightStore(), methods.by_timing if options.tune else methods.by_cost)
        self._constants: dict[int, np.ndarray] = {}
        node = Node(make_op(Layer(_PRODUCT.layer, "product", "MatMul", "opset1")), (_LEFT, _RIGHT), (_PRODUCT,))
        self._product = self.executor(Graph((node,), {}, (_LEFT, _RIGHT), (_PRODUCT,)))
        self._product_by = lru_cache(_MOST_WEIGHTS)(partial(_product_by, node, self._settings, self.threads))

    def executor(self, graph: Graph, inputs: Sequence[Fact] | None = None) -> NativeExecutor:
        self._constants.update((id(each), each) for value in graph.constants.values() for each in _with_bases(value))
        made = NativeExecutor(graph, self._settings, self.threads)
        if inputs is not None:
            made.get_ready(inputs)
        return made

    def matmul(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """A right side that is a view of the model's constants is packed only once."""
        left, right = np.asarray(left, np.float32), np.asarray(right, np.float32)
        if not any(id(each) in self._constants for each in _with_bases(right)):
            return self._product([left, right])[0]
        return self._product_by(_Weights((right.ctypes.data, right.shape, right.strides), right))([left])[0]


@dataclass(frozen=True)
class _Weights:
    place: tuple[object, ...]
    values: np.ndarray = field(compare=False)


def _product_by(node: Node, settings: Settings, threads: int, weights: _Weights) -> Executor:
    return NativeExecutor(Graph((node,), {_RIGHT: weights.values}, (_LEFT,), (_PRODUCT,)), settings, threads)


def _with_bases(array: object) -> Iterator[np.ndarray]:
    while isinstance(array, np.ndarray):
        yield array
        array = array.base
