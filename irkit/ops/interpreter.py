"""The one walk that computes a graph: of layers, of parsed ops, or of groups of them."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Generic, TypeVar

import numpy as np

from irkit.ir.model import Ref

Node = TypeVar("Node", bound=Hashable)
Values = dict[Ref, np.ndarray]
Hook = Callable[[Node, list[np.ndarray]], Iterable[np.ndarray]]
"""Computes a node's results from its operands. It may also time them, round them or record them."""


class Interpreter(Generic[Node]):
    """Takes the nodes in order, and holds only the tensors that are still needed. Threads may share one."""

    def __init__(self, wiring: Mapping[Node, tuple[Sequence[Ref], Sequence[Ref]]], kept: Iterable[Ref] = ()) -> None:
        """`wiring` gives what each node reads and makes, in running order. The tensors in `kept` outlive the walk."""
        self._wiring = wiring
        last_user = {ref: node for node, (inputs, outputs) in wiring.items() for ref in (*inputs, *outputs)}
        for ref in kept:
            last_user.pop(ref, None)
        self._spent: dict[Node, list[Ref]] = {node: [] for node in wiring}
        for ref, node in last_user.items():
            self._spent[node].append(ref)

    def run(self, values: Values, compute: Hook[Node]) -> Values:
        """`values` holds what no node makes. It is changed in place, and returned."""
        for node, (inputs, _) in self._wiring.items():
            self.advance(node, values, compute(node, [values[ref] for ref in inputs]))
        return values

    def advance(self, node: Node, values: Values, results: Iterable[np.ndarray]) -> None:
        """One step of `run`, for a caller that keeps several runs abreast."""
        values.update(zip(self._wiring[node][1], results, strict=False))  # a file may omit the last outputs
        for ref in self._spent[node]:
            del values[ref]
