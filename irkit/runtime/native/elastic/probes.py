"""Guesses from one call how the sizes of the inputs go together. A wrong guess costs time, and never a result."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from irkit.ir.model import Ref, Shape
from irkit.ops.definitions.products import ScaledDotProductAttention
from irkit.runtime.graph import Graph
from irkit.runtime.native.elastic.caches import Cache

_MARKS = (11, 23, 43, 67, 103, 149, 211)
"""Primes, so that no product of sizes is one. No two pairs have the same sum."""
_MOST_SYMBOLS = 4
_MASK = 3


class Symbol(NamedTuple):
    """A size that changes from call to call."""

    mark: int
    """The size that stands for it in the probe."""
    input: int
    axis: int
    is_past: bool
    """The length of a cache, which may be 0."""


class Probe(NamedTuple):
    """Shapes for the inputs. In a graph that is bound to them, an axis with a symbol's mark has its size."""

    shapes: tuple[Shape, ...]
    symbols: tuple[Symbol, ...]

    @property
    def marks(self) -> Collection[int]:
        return self.sizes([symbol.mark for symbol in self.symbols]).keys()

    def sizes(self, of_symbols: Sequence[Any]) -> dict[int, Any]:
        """By mark: the size of each symbol, and of each cache with each other symbol appended."""
        pairs = list(zip(self.symbols, of_symbols, strict=True))
        found = {symbol.mark: size for symbol, size in pairs}
        for past, length in pairs:
            if past.is_past:
                found |= {past.mark + new.mark: length + size for new, size in pairs if not new.is_past}
        return found


class Guesser:
    def __init__(self, graph: Graph, declared: Sequence[Shape], caches: Collection[Cache]) -> None:
        self._declared = declared
        self._past = {(graph.inputs.index(cache.past), cache.axis) for cache in caches}
        self._beams = {graph.inputs.index(cache.reorder.inputs[1]) for cache in caches if cache.reorder}
        computed_on = _computed_on(graph)
        self._masks = {index for index, ref in enumerate(graph.inputs) if ref not in computed_on}
        ports = [port for node in graph.nodes for port in (*node.op.layer.inputs, *node.op.layer.outputs)]
        self._fixed = {size for port in ports for size in port.shape}

    def probes(self, shapes: Sequence[Shape]) -> Iterator[Probe]:
        """The likeliest first. At a first call, a mask as long as the prompt may or may not also span the cache."""
        if any(len(a) != len(b) for a, b in zip(shapes, self._declared, strict=True)):
            return
        for masks_span_cache in (True, False) if self._past else (False,):
            if probe := self._probe(shapes, masks_span_cache):
                yield probe

    def _probe(self, shapes: Sequence[Shape], masks_span_cache: bool) -> Probe | None:
        symbols: dict[tuple[bool, int], Symbol] = {}
        probed = [list(shape) for shape in shapes]
        open_axes = self._open_axes(shapes)
        batches = {shape[0] for index, shape in enumerate(shapes) if shape and (index, 0) not in open_axes}
        marks = _free_marks(self._fixed | batches)
        for index, axis in sorted(open_axes, key=lambda at: (at[0] in self._masks, at not in self._past)):
            key = is_past, size = (index, axis) in self._past, shapes[index][axis]
            spans = [
                past.mark + symbols[False, size - length].mark
                for (_, length), past in symbols.items()
                if past.is_past and (False, size - length) in symbols
            ]
            if spans and masks_span_cache and index in self._masks:
                probed[index][axis] = spans[0]
                continue
            if key not in symbols:
                if len(symbols) == min(len(marks), _MOST_SYMBOLS):
                    return None
                symbols[key] = Symbol(marks[len(symbols)], index, axis, is_past)
            probed[index][axis] = symbols[key].mark
        return Probe(tuple(map(tuple, probed)), tuple(symbols.values())) if symbols else None

    def _open_axes(self, shapes: Sequence[Shape]) -> list[tuple[int, int]]:
        """A batch counts as fixed, since exporters merge it with other axes. So does a vector that has its size."""
        found = [
            (index, axis)
            for index, declared in enumerate(self._declared)
            for axis, size in enumerate(declared)
            if size < 0 and axis > 0 and (shapes[index][axis] or (index, axis) in self._past)
        ]
        lengths = {shapes[index][axis] for index, axis in found}
        vectors = [index for index, declared in enumerate(self._declared) if declared == (-1,)]
        return found + [(index, 0) for index in vectors if index not in self._beams and shapes[index][0] in lengths]


def _free_marks(fixed: set[int]) -> list[int]:
    """Those that are not among the `fixed` sizes, and nor is the sum of any two."""
    marks: list[int] = []
    for mark in _MARKS:
        if fixed.isdisjoint([mark, *(mark + other for other in marks)]):
            marks.append(mark)
    return marks


def _computed_on(graph: Graph) -> set[Ref]:
    """The tensors whose values reach an output other than as a mask of attention."""
    found = set(graph.outputs)
    for node in reversed(graph.nodes):
        if not node.op.reads_only_shapes and not found.isdisjoint(node.outputs):
            is_attention = isinstance(node.op, ScaledDotProductAttention)
            found.update(node.inputs[:_MASK] if is_attention else node.inputs)
    return found
