"""Weights that stay as the file stores them, until a kernel packs them."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Container, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from irkit.analysis.compression import Dequantisation
from irkit.ir.element_types import F16, F32, ElementType, decode, element_type, element_type_of
from irkit.ir.model import Model, Ref, Shape, blame
from irkit.ir.weights import Blob
from irkit.ops.base import Fact, Op
from irkit.ops.definitions.casting import FakeQuantize
from irkit.ops.reference import infer_op, run_op
from irkit.ops.table import make_op

_KEPT = ("f32", "f16", "bf16", "i8", "u8", "i4", "u4", "u2")
_BYTE_LEVELS = 256
_ROUNDING = 1e-4
"""A zero point that was worked out from two bounds may miss its whole number by so much."""


class Factors(NamedTuple):
    """The zero points and scales of a matrix, as [column, group]. A group is a run of its depth."""

    zero_point: np.ndarray
    scale: np.ndarray


class WholeWeights(NamedTuple):
    """A matrix whose columns are whole numbers, each column times a scale."""

    scale: np.ndarray
    positive: np.ndarray
    negative: np.ndarray
    """For each column, the sums of its whole numbers of either sign."""
    least: int
    most: int

    @property
    def sums(self) -> np.ndarray:
        return self.positive + self.negative

    def largest_sum(self, low: int, high: int) -> int:
        """The size that no column's dot product exceeds, if the other side is zero or lies between these."""
        low, high = min(low, 0), max(high, 0)
        ends = high * self.positive + low * self.negative, low * self.positive + high * self.negative
        return int(np.abs(ends).max())


@dataclass(frozen=True, eq=False)
class Compressed:
    """The floats `((codes - zero_point) * scale).reshape(shape)`. NumPy takes it for that array, and makes it anew."""

    blob: Blob
    stored: ElementType
    stored_shape: Shape
    shape: Shape
    zero_point: np.ndarray
    scale: np.ndarray
    """Both have the rank of `stored_shape`. Stored floats have neither, so 0 and 1."""
    _as_whole: dict[tuple[int, bool], WholeWeights | None] = field(default_factory=dict, init=False, repr=False)
    dtype = F32.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def is_quantised(self) -> bool:
        return self.stored.dtype.kind != "f"

    @cached_property
    def identity(self) -> Hashable:
        """Equal for tied weights, whether or not they share their layers."""
        factors = [(each.shape, hashlib.sha256(each.tobytes()).digest()) for each in (self.zero_point, self.scale)]
        return id(self.blob.source), self.blob.offset, self.stored, self.stored_shape, self.shape, *factors

    def codes(self) -> np.ndarray:
        return self.blob.decoded(self.stored, math.prod(self.stored_shape)).reshape(self.stored_shape)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        values = self._widened(self.codes(), self.zero_point, self.scale)
        self.blob.release()
        return np.asarray(values.reshape(self.shape), dtype)

    def _widened(self, codes: np.ndarray, zero_point: np.ndarray, scale: np.ndarray) -> np.ndarray:
        values = codes.astype(self.dtype)
        if self.is_quantised:
            with np.errstate(all="ignore"):
                values -= zero_point
                values *= scale
        return values

    def take(self, rows: np.ndarray) -> np.ndarray:
        """These places of the first axis. Only they are widened."""
        length = math.prod(self.shape[1:])
        if self.shape[0] != self.stored_shape[0] or length * self.stored.bits % 8:
            return np.asarray(self)[rows]
        raw = self.blob.raw().reshape(self.shape[0], -1)[rows].ravel()
        codes = decode(raw, self.stored, len(rows) * length).reshape(len(rows), *self.stored_shape[1:])
        factors = (each[rows] if len(each) > 1 else each for each in (self.zero_point, self.scale))
        return self._widened(codes, *factors).reshape(len(rows), *self.shape[1:])

    def part(self, first: int, end: int) -> Compressed:
        """These places of the second axis, along which no factor changes. The weights must have their stored shape."""
        codes = self.codes()[:, first:end].copy()
        self.blob.release()
        stored = element_type_of(codes.dtype)
        return replace(self, blob=Blob.of(codes), stored=stored, stored_shape=codes.shape, shape=codes.shape)

    def groups(self, columns: int, columns_first: bool) -> int | None:
        """For the values as a matrix [columns, depth], or else [depth, columns]. None if a stored axis mixes them."""
        sizes = self._factor_shape(columns, columns_first)
        return None if sizes is None else math.prod(sizes) // columns

    def factors(self, columns: int, columns_first: bool) -> Factors:
        """For a matrix that has `groups`."""
        sizes = self._factor_shape(columns, columns_first) or ()
        spread = (np.broadcast_to(each, sizes) for each in (self.zero_point, self.scale))
        return Factors(
            *(each.reshape(columns, -1) if columns_first else each.reshape(-1, columns).T for each in spread)
        )

    def whole_numbers(self) -> np.ndarray:
        """The values over their scales, for weights that `as_whole` accepts."""
        numbers = self.codes() - np.rint(self.zero_point).astype(np.int16)
        self.blob.release()
        return numbers.reshape(self.shape)

    def as_whole(self, columns: int, columns_first: bool) -> WholeWeights | None:
        """None unless each column has one scale, and a whole zero point. The weights are read only the first time."""
        if (columns, columns_first) not in self._as_whole:
            self._as_whole[columns, columns_first] = self._survey(columns, columns_first)
        return self._as_whole[columns, columns_first]

    def _survey(self, columns: int, columns_first: bool) -> WholeWeights | None:
        if not self.is_quantised or self.groups(columns, columns_first) != 1:
            return None
        zero_point, scale = self.factors(columns, columns_first)
        is_whole = np.abs(zero_point - np.rint(zero_point)) < _ROUNDING
        if not (is_whole & (np.abs(zero_point) < _BYTE_LEVELS) & np.isfinite(scale)).all():
            return None
        numbers = self.whole_numbers()
        numbers = numbers.reshape(columns, -1) if columns_first else numbers.reshape(-1, columns).T
        positive = np.maximum(numbers, 0).sum(1, np.int64)
        negative = numbers.sum(1, np.int64) - positive
        return WholeWeights(scale[:, 0], positive, negative, int(numbers.min()), int(numbers.max()))

    def _factor_shape(self, columns: int, columns_first: bool) -> list[int] | None:
        """The stored shape, with 1 for the innermost axes of the depth along which no factor changes."""
        shape = self.stored_shape
        leading = columns if columns_first else math.prod(shape) // columns
        split = next((axis for axis in range(len(shape) + 1) if math.prod(shape[:axis]) == leading), None)
        if split is None:
            return None
        sizes = list(shape)
        for axis in reversed(range(split, len(shape)) if columns_first else range(split)):
            if self.zero_point.shape[axis] > 1 or self.scale.shape[axis] > 1:
                break
            sizes[axis] = 1
        return sizes


def can_stay(chain: Dequantisation, rounded: Container[Ref]) -> bool:
    """A chain whose steps an FP16 run must round is left to them."""
    rounds = any(Ref(layer.id) in rounded for layer in chain.layers)
    if rounds and (chain.stored is not F16 or chain.quantizer):
        return False
    if chain.quantizer:
        op = make_op(chain.quantizer)
        return isinstance(op, FakeQuantize) and op.levels <= _BYTE_LEVELS
    return chain.stored.name in _KEPT


def side_operands(chain: Dequantisation) -> list[Ref]:
    """The zero point, scale, bounds and shapes that the chain reads."""
    own = {layer.id for layer in chain.layers}
    return [ref for layer in chain.layers for ref in layer.sources if ref.layer not in own]


def compress(model: Model, chain: Dequantisation, operands: Mapping[Ref, np.ndarray]) -> Compressed | None:
    """`operands` has the values of the `side_operands`. None leaves the chain to its layers' definitions."""
    constant, shape = chain.constant, chain.constant.outputs[0].shape
    if len(constant.blobs) != 1 or min(shape, default=0) < 1:
        return None
    ((name, blob),) = constant.blobs.items()
    with blame(constant):
        stored = model.blob_type(constant, name)
        blob.require(stored, math.prod(shape))
    facts = list(_facts(chain, operands))
    if blob.is_packed_early or stored is not chain.stored or math.prod(facts[-1].shape) != math.prod(shape):
        return None

    def factor(values: np.ndarray | float) -> np.ndarray:
        values = np.asarray(values, Compressed.dtype)
        return values.reshape((1,) * (len(shape) - values.ndim) + values.shape)

    sides = [operands[ref] for ref in (chain.zero_point, chain.scale) if ref]
    if any(each.ndim > len(shape) for each in sides):
        return None
    zero_point = factor(operands[chain.zero_point] if chain.zero_point else 0)
    made = Compressed(
        blob, stored, shape, facts[-1].shape, zero_point, factor(operands[chain.scale] if chain.scale else 1)
    )
    if chain.quantizer is None:
        return made
    op = make_op(chain.quantizer)
    assert isinstance(op, FakeQuantize)
    return _quantised(made, op, *(factor(operands[ref]) for ref in chain.quantizer.sources[1:]))


def _facts(chain: Dequantisation, operands: Mapping[Ref, np.ndarray]) -> Iterator[Fact]:
    """The chain is never run, but it must pass its shape rules."""
    port = chain.constant.outputs[0]
    yield (fact := Fact(port.shape, Compressed.dtype if chain.stored.dtype.kind == "f" else chain.stored.dtype))
    for layer in chain.layers[1:]:
        found = infer_op(make_op(layer), [Fact.of(operands[ref]) if ref in operands else fact for ref in layer.sources])
        yield (fact := Fact(found[0].shape, Compressed.dtype))


def _quantised(weights: Compressed, op: FakeQuantize, *bounds: np.ndarray) -> Compressed | None:
    """The numbers of the levels become the codes."""
    steps, top = op.steps(*bounds), np.array(op.levels - 1, Compressed.dtype)
    with np.errstate(all="ignore"):
        zero_point = np.where(steps.output_shift == 0, 0, -steps.output_shift / steps.output_scale)
        codes = op.compute(weights.codes().astype(Compressed.dtype), bounds[0], bounds[1], 0 * top, top)
    weights.blob.release()
    if not (np.isfinite(zero_point).all() and np.isfinite(steps.output_scale).all() and np.isfinite(codes).all()):
        return None
    blob = Blob.of(codes.astype(np.uint8))
    return replace(weights, blob=blob, stored=element_type("u8"), zero_point=zero_point, scale=steps.output_scale)


def looked_up(op: Op, operands: Sequence[Any]) -> list[np.ndarray]:
    """A Gather by its definition, on only the rows that it takes."""
    infer_op(op, [Fact.of(each) for each in operands])
    table, indices, axis = operands
    wide, size = indices.astype(np.int64), table.shape[0]
    is_inside = (wide >= -size) & (wide < size)
    rows, places = np.unique(np.where(is_inside, wide, 0), return_inverse=True)
    return run_op(op, [table.take(rows), np.where(is_inside, places.reshape(wide.shape), len(rows)), axis])
