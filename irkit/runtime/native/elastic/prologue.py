"""What NumPy works out before each call: sizes, positions and the parts of masks that do not stretch."""

import math
from collections.abc import Container, Hashable, Iterable, Mapping
from dataclasses import replace

import numpy as np

from irkit.ir.model import Ref
from irkit.ops.base import Fact, computable
from irkit.ops.definitions.elementwise import Add
from irkit.runtime.compressed import Compressed
from irkit.runtime.graph import Graph, Node, evaluate
from irkit.runtime.native.elastic.probes import Probe

Sizes = Mapping[int, int]
"""The size that each mark stands for."""
SHORT_LIST, _SHORT_TABLE = 8, 4096


class Prologue:
    """Each layer of a transformer works out the same shapes again, so most of this is found to be known or repeated."""

    def __init__(self, graph: Graph, facts: Mapping[Ref, Fact], probe: Probe, shaped: Container[Ref]) -> None:
        """`facts` are the probe's. `shaped` are the tensors whose shapes each call is known to have."""
        self._constants, self._facts, self._marks, self._shaped = graph.constants, facts, probe.marks, shaped
        self._symbols = {symbol.mark for symbol in probe.symbols}
        self._first: dict[Hashable, Node] = {}
        self._aliases: dict[Ref, Ref] = {}
        self._filled_in: set[Ref] = set()
        self._operands: dict[Ref, np.ndarray] = {}
        self.nodes: list[Node] = []
        self.known: set[Ref] = set()
        """Lists of sizes that need no computing: they are the probe's, with each mark replaced by its size."""

    def add(self, node: Node) -> None:
        node = self.aliased(node)
        is_known = self._is_known(node)
        if is_known:
            key: Hashable = _value_key(self._facts[node.outputs[0]])
        else:
            key = kind_of(node), *map(self.operand_key, node.inputs)
        if self._first.setdefault(key, node) is not node:
            self._aliases.update(zip(node.outputs, self._first[key].outputs, strict=True))
        elif is_known:
            self.known.update(node.outputs)
        else:
            self.nodes.append(node)

    def alias(self, ref: Ref) -> Ref:
        """The first tensor that is equal to this one."""
        return self._aliases.get(ref, ref)

    def aliased(self, node: Node) -> Node:
        return replace(node, inputs=tuple(map(self.alias, node.inputs)))

    def operand_key(self, ref: Ref) -> Hashable:
        is_short = ref in self._constants and math.prod(self._facts[ref].shape) <= SHORT_LIST
        return _value_key(self._facts[ref]) if is_short else ref

    def _is_known(self, node: Node) -> bool:
        result = self._facts[node.outputs[0]]
        if len(node.outputs) > 1 or not result.has_value or math.prod(result.shape) > SHORT_LIST:
            return False
        if node.op.reads_only_shapes:
            return node.inputs[0] in self._shaped
        if not all(ref in self.known or ref in self._constants for ref in node.inputs):
            return False
        marked = [at for at, ref in enumerate(node.inputs) if ref in self.known and self._has_marks(ref)]
        if not marked:
            return not self._has_marks(node.outputs[0])
        data = [ref for at, ref in enumerate(node.inputs) if at not in node.op.index_operands]
        if any(at in node.op.index_operands for at in marked) or result.dtype not in (np.int32, np.int64):
            return False
        if any(ref in self._constants and self._has_marks(ref) for ref in data):
            return False  # a number that only looks like a mark
        if isinstance(node.op, Add):  # the length of a cache and of what is appended to it
            terms = {each for ref in node.inputs for each in self._facts[ref].value.ravel().tolist()}
            return result.value.size == 1 and terms <= self._symbols and self._has_marks(node.outputs[0])
        return node.op.moves_values

    def _has_marks(self, ref: Ref) -> bool:
        fact = self._facts[ref]
        return math.prod(fact.shape) > SHORT_LIST or any(each in self._marks for each in np.ravel(fact.value).tolist())

    def value(self, ref: Ref, sizes: Sizes) -> np.ndarray:
        """The probe's value, with each mark replaced by its size."""
        probed = self._facts[ref].value
        return np.array([sizes.get(each, each) for each in probed.ravel().tolist()], probed.dtype).reshape(probed.shape)

    def keep(self, wanted: Iterable[Ref]) -> None:
        """Drops what is not needed for `wanted`."""
        needed, kept = set(wanted), []
        for node in reversed(self.nodes):
            if not needed.isdisjoint(node.outputs):
                kept.append(node)
                needed.update(node.inputs)
        self.nodes, self._first = kept[::-1], {}
        self._filled_in = needed & self.known
        self._operands = {ref: _at_hand(self._constants[ref]) for ref in needed if ref in self._constants}

    def run(self, values: dict[Ref, np.ndarray], sizes: Sizes, checked: bool) -> None:
        """Adds to `values`. Shape rules take most of the time, and NumPy too refuses operands that do not fit.

        So a call is `checked` only when it is the longest yet, which is when a tensor might be too large.
        """
        values.update((ref, self.value(ref, sizes)) for ref in self._filled_in)
        with np.errstate(all="ignore"):
            for node in self.nodes:
                operands = [values[ref] if ref in values else self._operands[ref] for ref in node.inputs]
                if checked or node.op.is_custom or isinstance(operands[0], Compressed):
                    values.update(evaluate(node, operands, ()))
                    continue
                made = node.op.run(*operands)
                for ref, each in zip(node.outputs, made if isinstance(made, (list, tuple)) else [made], strict=False):
                    values[ref] = computable(each, self._facts[ref].dtype)


def _at_hand(constant: np.ndarray) -> np.ndarray:
    """A short table, such as T5's biases by position, is quicker to widen once than at each look-up."""
    return np.asarray(constant) if math.prod(constant.shape) <= _SHORT_TABLE else constant


def _value_key(fact: Fact) -> Hashable:
    return fact.shape, fact.dtype, np.asarray(fact.value).tobytes()


def kind_of(node: Node) -> Hashable:
    """Equal for nodes that compute the same function."""
    op = node.op
    if op.layer.bodies or op.is_custom:
        return node
    return type(op), op.version, len(node.outputs), *op.layer.attributes.items()
