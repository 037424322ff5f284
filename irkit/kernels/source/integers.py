"""Exact arithmetic on quantised values. A *word* has the room of a float, and holds two or four channels."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types

from irkit.kernels.processor import processor
from irkit.kernels.records import Narrow
from irkit.kernels.source.functions import quantize
from irkit.kernels.source.llvm import (
    BITS,
    I64,
    LANES,
    VECTOR,
    Operand,
    Vector,
    accumulated,
    intrinsic,
    lanewise,
    load,
    opaque,
    panel_rows,
    place,
    primitive,
    step,
    store,
    unpack,
    write_lanes,
    zeros,
)

_BITS = 32 * LANES
_PAIR_PRODUCTS = {
    128: ("sse2", "llvm.x86.sse2.pmadd.wd"),
    256: ("avx2", "llvm.x86.avx2.pmadd.wd"),
    512: ("avx512bw", "llvm.x86.avx512.pmaddw.d.512"),
}


def _items(bits: int) -> ir.VectorType:
    return ir.VectorType(ir.IntType(bits), _BITS // bits)


class Wrapping(Vector):
    """The bits of a vector as integers, which wrap around. Factors must be whole numbers."""

    def __init__(self, vector: Vector, bits: int) -> None:
        super().__init__(vector.builder, vector.value)
        self._bits = bits

    def _with(self, operation: Callable[[Any, Any], Any], other: Vector | float) -> Wrapping:
        kind, cast = _items(self._bits), self.builder.bitcast
        operand = cast(other.value, kind) if isinstance(other, Vector) else kind([int(other)] * kind.count)
        return Wrapping(self._made(cast(operation(cast(self.value, kind), operand), VECTOR)), self._bits)

    def __add__(self, other: Vector | float) -> Wrapping:
        return self._with(self.builder.add, other)

    def __sub__(self, other: Vector | float) -> Wrapping:
        return self._with(self.builder.sub, other)

    def __mul__(self, other: Vector | float) -> Wrapping:
        return self._with(self.builder.mul, other)

    def fma(self, factor: Vector | float, term: Vector | float) -> Wrapping:
        return self * factor + term


@lanewise
def as_real(sums: Vector, factor: Vector, term: Vector) -> Vector:
    return sums.from_integer().fma(factor, term)


def _by_instruction(builder: Any, per_word: int, x: Any, w: Any, total: Any) -> Any:
    """None where the processor has none. vpmaddubsw would be quicker on AVX2, but it saturates."""
    cpu, (feature, pair_products) = processor(), _PAIR_PRODUCTS[_BITS]
    if cpu.has_vnni:
        name = f"llvm.x86.avx512.vpdp{'wssd' if per_word == 2 else 'busd'}.{_BITS}"
        return intrinsic(builder, name, BITS, total, x, w)
    x, w = (builder.bitcast(each, _items(32 // per_word)) for each in (x, w))
    if per_word == 2 and cpu.is_x86 and (cpu.has(feature) or feature == "sse2"):
        total = builder.add(total, intrinsic(builder, pair_products, BITS, x, w))
        # LLVM would regroup a tile's additions, and run out of registers.
        return builder.asm(ir.FunctionType(BITS, [BITS]), "", "=v,0" if _BITS == 512 else "=x,0", [total], False)
    if per_word == 4 and cpu.has("dotprod") and _BITS == 128:
        return intrinsic(builder, "llvm.aarch64.neon.sdot.v4i32.v16i8", BITS, total, x, w)
    return None


def _item_by_item(builder: Any, per_word: int, x: Any, w: Any, total: Any) -> Any:
    bits = 32 // per_word
    widen_x = builder.lshr if per_word == 4 and not processor().bytes_have_sign else builder.ashr
    for item in range(per_word):
        up, down = BITS([item * bits] * LANES), BITS([32 - bits] * LANES)
        total = builder.add(
            total, builder.mul(widen_x(builder.shl(x, up), down), builder.ashr(builder.shl(w, up), down))
        )
    return total


def dot_products(per_word: int) -> Any:
    """As `accumulate`, on words: each lane of the sums gains the dot product of two words."""

    def dot(*operands: Vector) -> Vector:
        builder = operands[0].builder
        arguments = builder, per_word, *(builder.bitcast(each.value, BITS) for each in operands)
        return Vector(builder, builder.bitcast(_by_instruction(*arguments) or _item_by_item(*arguments), VECTOR))

    @primitive(lambda sums, *_: sums)
    def accumulate(builder: Any, sums: Operand, x: Operand, places: Operand, w: Operand, depth: Operand) -> Any:
        return accumulated(builder, sums, x, places, depth, panel_rows(builder, w, sums.kind.vectors), dot)

    return accumulate


def _as_integer(whole: Vector) -> Vector:
    return Vector(whole.builder, whole.builder.bitcast(whole.builder.fptosi(whole.value, BITS), VECTOR))


def word_store(per_word: int) -> Any:
    """As `store`, for a tile of whole numbers that go into words."""

    @primitive(types.none)
    def store_words(builder: Any, buffer: Operand, places: Operand, tile: Operand) -> None:
        values, width = unpack(builder, tile), tile.kind.vectors
        for row, at in list(enumerate(unpack(builder, places)))[::-1]:
            for i, value in enumerate(values[row * width : (row + 1) * width]):
                index = builder.add(at, I64(i * LANES // per_word))
                write_lanes(builder, buffer, index, _as_integer(Vector(builder, value)), 32 // per_word)

    return store_words


def narrow(variant: tuple[int, bool]) -> Callable[[Narrow], None]:
    per_word, is_planar = variant
    bits, store_words = 32 // per_word, word_store(per_word)

    @lanewise
    def shifted_in(words: Vector, items: Vector) -> Vector:
        return Wrapping(words.bits_right(bits), 32) + _as_integer(items).bits_left(32 - bits)

    def interleaved(call: Narrow) -> None:
        scale, shift, top, first, channels = call.scale, call.shift, call.top, call.first, call.channels
        for a in range(call.outer):
            for b in range(call.middle):
                for c in range(call.inner):
                    x, y, at = call.x + place(call.x, a, b, c), call.y + place(call.y, a, b, c), 0
                    while at < channels:
                        store_words(y, at // per_word, quantize(load(x, at), scale, shift, top) + first)
                        at = opaque(at + LANES)

    def planar(call: Narrow) -> None:
        for a in range(call.outer):
            for b in range(call.middle):
                for word in range((call.channels + per_word - 1) // per_word):
                    x, y = call.x + place(call.x, a, b), call.y + place(call.y, a, b, 0, word)
                    for at in range(0, call.inner, LANES):
                        words = zeros(1, 1)
                        for channel in range(word * per_word, (word + 1) * per_word):
                            values = load(x, min(channel, call.channels - 1) * step(call.x, 3) + at)
                            words = shifted_in(words, quantize(values, call.scale, call.shift, call.top) + call.first)
                        store(y, at, words, call.inner - at)

    return planar if is_planar else interleaved
