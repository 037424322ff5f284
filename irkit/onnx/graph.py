"""An ONNX graph under construction, with values that take Python's arithmetic operators."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from irkit.ir.element_types import ElementType, compute_dtype
from irkit.onnx.folding import FOLDS
from irkit.ops.base import Fact, computable

LAST = np.iinfo(np.int64).max
"""As the end of a slice: to the end of the axis. Its negative does the same for a backward slice."""


class Value:
    """A tensor of the graph. A number or an array beside it in an operation becomes a constant of its type."""

    __array_ufunc__ = None  # so that `array * value` comes here

    def __init__(self, graph: OnnxGraph, dtype: DTypeLike, constant: Callable[[], np.ndarray] | None = None) -> None:
        self.graph, self.type, self.constant = graph, compute_dtype(dtype), constant
        self.hint = graph.scope
        """What the tensor is named after."""

    def then(
        self, type: str, *others: Value | ArrayLike | None, dtype: DTypeLike | None = None, **attributes: Any
    ) -> Value:
        """An op on this value and `others`. A Value among those is passed as it is, and None leaves an input out."""
        inputs = [each if each is None or isinstance(each, Value) else self.like(each) for each in others]
        inputs, dtype = [self, *inputs], self.type if dtype is None else dtype
        constants = [each.constant for each in inputs if each is not None and each.constant]
        if type in FOLDS and len(constants) == len(inputs):
            with np.errstate(all="ignore"):
                return self.graph.value(FOLDS[type](*(each() for each in constants), **attributes), dtype)
        return self.graph.node(type, inputs, [dtype], **attributes)[0]

    def like(self, other: Value | ArrayLike) -> Value:
        return self.graph.value(other, self.type)

    def cast(self, dtype: DTypeLike) -> Value:
        wanted, constant = compute_dtype(dtype), self.constant
        if wanted == self.type:
            return self
        if constant is not None:
            return Value(self.graph, wanted, lambda: constant().astype(wanted))
        return self.then("Cast", dtype=wanted, to=wanted)

    def __add__(self, other: Value | ArrayLike) -> Value:
        return self.then("Add", self.like(other))

    def __sub__(self, other: Value | ArrayLike) -> Value:
        return self.then("Sub", self.like(other))

    def __mul__(self, other: Value | ArrayLike) -> Value:
        return self.then("Mul", self.like(other))

    def __truediv__(self, other: Value | ArrayLike) -> Value:
        """On integers, ONNX truncates."""
        return self.then("Div", self.like(other))

    def __mod__(self, other: Value | ArrayLike) -> Value:
        """For integers, with the sign of the divisor."""
        return self.then("Mod", self.like(other))

    def __rsub__(self, other: ArrayLike) -> Value:
        return self.like(other) - self

    def __neg__(self) -> Value:
        return self.then("Neg")

    def __lt__(self, other: Value | ArrayLike) -> Value:
        return self.then("Less", self.like(other), dtype=bool)

    def __le__(self, other: Value | ArrayLike) -> Value:
        return self.then("LessOrEqual", self.like(other), dtype=bool)

    def __gt__(self, other: Value | ArrayLike) -> Value:
        return self.then("Greater", self.like(other), dtype=bool)

    def __ge__(self, other: Value | ArrayLike) -> Value:
        return self.then("GreaterOrEqual", self.like(other), dtype=bool)

    def __and__(self, other: Value) -> Value:
        return self.then("And", other)

    def __or__(self, other: Value) -> Value:
        return self.then("Or", other)

    def __invert__(self) -> Value:
        return self.then("Not")

    def equals(self, other: Value | ArrayLike) -> Value:
        return self.then("Equal", self.like(other), dtype=bool)

    def maximum(self, other: Value | ArrayLike) -> Value:
        return self.then("Max", self.like(other))

    def minimum(self, other: Value | ArrayLike) -> Value:
        return self.then("Min", self.like(other))

    def clip(self, low: Value | ArrayLike, high: Value | ArrayLike) -> Value:
        return self.maximum(low).minimum(high)

    def where(self, condition: Value | ArrayLike, otherwise: Value | ArrayLike) -> Value:
        """This value where the condition holds, and `otherwise` elsewhere."""
        if self.type.itemsize < 4:  # runtimes select only among the wide types
            return self.cast(np.int32).where(condition, otherwise).cast(self.type)
        return self.graph.value(condition, bool).then("Where", self, self.like(otherwise), dtype=self.type)

    def sizes(self, start: int = 0, end: int | None = None) -> Value:
        """The shape, or a run of it, as a vector."""
        return self.then("Shape", dtype=np.int64, start=start, end=end)

    def size(self, axis: int) -> Value:
        """The size of one axis, as a scalar."""
        return self.sizes().take(axis)

    def reshape(self, *parts: Value | ArrayLike) -> Value:
        """The target is the parts in a row. 0 copies a size, and -1 takes the rest."""
        return self.then("Reshape", self.graph.vector(*parts))

    def expand(self, *parts: Value | ArrayLike) -> Value:
        return self.then("Expand", self.graph.vector(*parts))

    def transpose(self, *order: int) -> Value:
        return self if list(order) == sorted(order) else self.then("Transpose", perm=order)

    def unsqueeze(self, *axes: int) -> Value:
        return self.then("Unsqueeze", self.graph.vector(axes)) if axes else self

    def squeeze(self, *axes: int) -> Value:
        return self.then("Squeeze", self.graph.vector(axes)) if axes else self

    def take(self, indices: Value | ArrayLike, axis: int = 0) -> Value:
        return self.then("Gather", self.graph.value(indices, np.int64), axis=axis)

    def take_along(self, indices: Value, axis: int) -> Value:
        return self.then("GatherElements", indices.cast(np.int64), axis=axis)

    def slice(
        self,
        axes: Value | ArrayLike,
        start: Value | ArrayLike,
        stop: Value | ArrayLike,
        step: Value | ArrayLike | None = None,
    ) -> Value:
        bounds = (start, stop, axes) if step is None else (start, stop, axes, step)
        return self.then("Slice", *map(self.graph.vector, bounds))

    def pad(self, pads: Value, fill: Value | ArrayLike = 0) -> Value:
        return self.then("Pad", pads, self.like(fill))

    def reduce(self, how: str, axes: Sequence[int], *, keep: bool = True) -> Value:
        return self.then(f"Reduce{how}", self.graph.vector(axes), keepdims=keep) if len(axes) else self

    def top(self, count: Value | int, axis: int = -1, *, largest: bool = True) -> list[Value]:
        """Values and indices, best first. Of equal values, the one with the lower index comes first."""
        inputs = [self, self.graph.vector(count)]
        return self.graph.node("TopK", inputs, [self.type, np.int64], axis=axis, largest=largest)

    def argmax(self, axis: int, *, keep: bool = False) -> Value:
        return self.then("ArgMax", dtype=np.int64, axis=axis, keepdims=keep)


class Stored(Value):
    """A constant that reaches the file in a narrow type. Only the node that widens it may read it."""

    def __init__(self, graph: OnnxGraph, items: np.ndarray, kind: ElementType) -> None:
        """`items` has one number for each value, of which the file keeps the lowest `kind.bits` bits."""
        super().__init__(graph, items.dtype, lambda: items)
        self.kind = kind


class Operand(Value, Fact):
    """A tensor of the IR model: also a Fact, so that the methods of a parsed op accept it."""

    def __init__(self, graph: OnnxGraph, fact: Fact, source: Value | None = None) -> None:
        """`source` computes it. Without one, it is a constant if the fact has a value, and else an input."""
        constant = (lambda: computable(fact.value, fact.dtype)) if fact.has_value else None
        Fact.__init__(self, fact.shape, fact.dtype, constant)
        # Compressed weights have a value for the forms that need one, but are not folded.
        Value.__init__(self, graph, fact.dtype, constant if source is None or source.constant else None)
        self.source = source

    def sizes(self, start: int = 0, end: int | None = None) -> Value:
        known = self.shape[start:end]
        return super().sizes(start, end) if -1 in known else self.graph.vector(known)

    def size(self, axis: int) -> Value:
        return super().size(axis) if self.shape[axis] < 0 else self.graph.value(self.shape[axis], np.int64)


@dataclass(eq=False)
class OnnxNode:
    type: str
    inputs: list[Value | None]
    outputs: list[Value]
    attributes: dict[str, Any]


@dataclass
class Body:
    """A subgraph, as the attribute of a Loop or an If. It may read any value of the graphs around it."""

    inputs: list[Value]
    outputs: list[Value]
    nodes: list[OnnxNode]


class OnnxGraph:
    def __init__(self) -> None:
        self.nodes: list[OnnxNode] = []
        self.scope = ""
        """The name of the layer that is being exported."""

    def node(
        self, type: str, inputs: Sequence[Value | None], dtypes: Sequence[DTypeLike], **attributes: Any
    ) -> list[Value]:
        outputs = [Value(self, dtype) for dtype in dtypes]
        present = {name: value for name, value in attributes.items() if value is not None}
        self.nodes.append(OnnxNode(type, list(inputs), outputs, present))
        return outputs

    def value(self, given: Value | ArrayLike, dtype: DTypeLike = np.float32) -> Value:
        if isinstance(given, Value):
            return given.cast(dtype)
        with np.errstate(over="ignore"):
            array = np.asarray(given, dtype)
        return Value(self, dtype, lambda: array)

    def vector(self, *parts: Value | ArrayLike) -> Value:
        """Integers, lists of them, and scalars or vectors of the graph, in a row as int64."""
        flat = self.value([-1], np.int64)
        return self.concat([self.value(part, np.int64).then("Reshape", flat) for part in parts or [()]], 0)

    def concat(self, parts: Sequence[Value], axis: int) -> Value:
        first, *others = parts
        return first.then("Concat", *map(first.like, others), axis=axis) if others else first

    def stack(self, parts: Sequence[Value], axis: int) -> Value:
        return self.concat([part.unsqueeze(axis) for part in parts], axis)

    def arange(self, stop: Value | int) -> Value:
        return self.value(0, np.int64).then("Range", self.value(stop, np.int64), 1)

    def body(self, inputs: Sequence[Value], build: Callable[[], Sequence[Value]]) -> Body:
        """Collects the nodes that `build` adds. A subgraph must compute its own outputs, so each is copied."""
        outer, self.nodes = self.nodes, []
        try:
            return Body(list(inputs), [each.then("Identity") for each in build()], self.nodes)
        finally:
            self.nodes = outer
