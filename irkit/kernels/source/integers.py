"""Exact arithmetic on quantised values. A *word* has the room of a float, and holds two or four channels."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import binding, ir
from numba import types

from irkit.kernels.processor import processor
from irkit.kernels.records import Narrow
from irkit.kernels.source.functions import CARRIER, clamp
from irkit.kernels.source.llvm import (
    BITS,
    I32,
    I64,
    LANES,
    VECTOR,
    Operand,
    Vector,
    accumulated,
    as_tile,
    intrinsic,
    lanewise,
    load,
    opaque,
    panel_rows,
    place,
    primitive,
    read_lanes,
    spread,
    step,
    store,
    unpack,
    write_items,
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


def _added_in_place(builder: Any, instruction: str, total: Any, term: Any) -> Any:
    """x86's addition, tied to the register of the total.

    A tile leaves no register to spare. Left to itself, LLVM regroups the additions, or moves the sums between
    registers, and then spills some.
    """
    binding.initialize_native_asmparser()
    text = f"v{instruction} $2, $0, $0" if _BITS > 128 else f"{instruction} $2, $0"
    constraints = "=v,0,v" if _BITS == 512 else "=x,0,x"
    return builder.asm(ir.FunctionType(total.type, [total.type] * 2), text, constraints, [total, term], False)


def _by_instruction(builder: Any, per_word: int, x: Any, w: Any, total: Any) -> Any:
    """None where the processor has none. vpmaddubsw would be quicker on AVX2, but it saturates."""
    cpu, (feature, pair_products) = processor(), _PAIR_PRODUCTS[_BITS]
    if cpu.has_vnni:
        name = f"llvm.x86.avx512.vpdp{'wssd' if per_word == 2 else 'busd'}.{_BITS}"
        return intrinsic(builder, name, BITS, total, x, w)
    x, w = (builder.bitcast(each, _items(32 // per_word)) for each in (x, w))
    if per_word == 2 and cpu.is_x86 and (cpu.has(feature) or feature == "sse2"):
        return _added_in_place(builder, "paddd", total, intrinsic(builder, pair_products, BITS, x, w))
    if per_word == 4 and cpu.has("dotprod") and _BITS == 128:
        # Numba makes machine code of its own first, and may not know that the processor has the instruction.
        set.add(builder.function.attributes, f'"target-features"="{cpu.features}"')
        return intrinsic(builder, "llvm.aarch64.neon.sdot.v4i32.v16i8", BITS, total, x, w)
    return None


def _item_by_item(builder: Any, per_word: int, x: Any, w: Any, total: Any) -> Any:
    bits = 32 // per_word
    widen_x = builder.ashr if processor().items_have_sign(per_word) else builder.lshr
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


def _signed(builder: Any, lanes: Any, bits: int) -> Any:
    """The low bits of each lane, as an integer with a sign."""
    return builder.ashr(builder.shl(lanes, BITS([32 - bits] * LANES)), BITS([32 - bits] * LANES))


def item_maximum(per_word: int) -> Any:
    """As `maximum`, for each item of two tiles of words."""
    kind = _items(32 // per_word)

    @lanewise
    def maximum(x: Vector, y: Vector) -> Vector:
        builder = x.builder
        a, b = (builder.bitcast(each.value, kind) for each in (x, y))
        compare = builder.icmp_signed if processor().items_have_sign(per_word) else builder.icmp_unsigned
        return Vector(builder, builder.bitcast(builder.select(compare(">", a, b), a, b), VECTOR))

    return maximum


@lanewise
def as_items(x: Vector, scale: Vector, shift: Vector, top: Vector, first: Vector) -> Vector:
    """`first` plus the number of the level that x falls on, as an integer of 32 bits."""
    return Wrapping(clamp(x.fma(scale, shift), 0, top) + CARRIER, 32) - (first.constant(CARRIER) - first)


def _read_items(builder: Any, buffer: Operand, index: Any, per_word: int) -> Vector:
    """One item for each lane, as an integer of 32 bits."""
    bits = 32 // per_word
    items = read_lanes(builder, buffer, index, bits)
    if not processor().items_have_sign(per_word):
        return items
    return Vector(builder, builder.bitcast(_signed(builder, builder.bitcast(items.value, BITS), bits), VECTOR))


def item_products(per_word: int) -> Any:
    """sums[row] += x[places[row]] * w, for a vector of items of x. Each weight is a pair whose second is 0."""

    @primitive(lambda sums, *_: sums)
    def accumulate(builder: Any, sums: Operand, x: Operand, places: Operand, w: Operand) -> Any:
        weights, totals = builder.bitcast(read_lanes(builder, w, I64(0)).value, BITS), []
        for row, at in zip(unpack(builder, sums), unpack(builder, places), strict=True):
            items, total = (builder.bitcast(each, BITS) for each in (_read_items(builder, x, at, per_word).value, row))
            made = _by_instruction(builder, 2, items, weights, total)
            made = made or builder.add(total, builder.mul(items, _signed(builder, weights, 16)))
            totals.append(Vector(builder, builder.bitcast(made, VECTOR)))
        return as_tile(builder, totals)

    return accumulate


def word_sum(per_word: int) -> Any:
    """Adds `item * step + base` to a tile, with a row of items from each place. Each is used as soon as it is read."""
    is_native_x86 = processor().is_x86 and not processor().is_simulated

    @primitive(lambda sums, *_: sums)
    def plus_words(builder: Any, sums: Operand, buffer: Operand, places: Operand, *line: Operand) -> Any:
        starts = [I64(i * LANES // per_word) for i in range(sums.kind.vectors)]
        indices = [builder.add(at, start) for at in unpack(builder, places) for start in starts]
        factors, totals = [Vector(builder, spread(builder, each.value)) for each in line], []
        for total, index in zip(unpack(builder, sums), indices, strict=True):
            term = as_real(_read_items(builder, buffer, index, per_word), *factors).value
            made = _added_in_place(builder, "addps", total, term) if is_native_x86 else builder.fadd(total, term)
            totals.append(Vector(builder, made))
        return as_tile(builder, totals)

    return plus_words


def _narrowed(builder: Any, vectors: Sequence[Any], per_word: int) -> Any:
    """The items of one vector or two, side by side. They fit, but it is the packs that saturate which are quick."""
    lanes, room = len(vectors) * LANES, processor().item_range(per_word)
    kind = ir.VectorType(I32, lanes)
    items = builder.bitcast(builder.shuffle_vector(vectors[0], vectors[-1], kind(list(range(lanes)))), kind)
    items = intrinsic(builder, f"llvm.smax.v{lanes}i32", kind, items, kind([room[0]] * lanes))
    items = intrinsic(builder, f"llvm.smin.v{lanes}i32", kind, items, kind([room[-1]] * lanes))
    return builder.trunc(items, ir.VectorType(ir.IntType(32 // per_word), lanes))


def word_store(per_word: int) -> Any:
    """As `store`, for a tile of `as_items`. Whole vectors are written."""

    @primitive(types.none)
    def store_words(builder: Any, buffer: Operand, places: Operand, tile: Operand) -> None:
        values, width = unpack(builder, tile), tile.kind.vectors
        for row, at in list(enumerate(unpack(builder, places)))[::-1]:
            own = values[row * width : (row + 1) * width]
            for i in range(0, width, 2):
                index = builder.add(at, I64(i * LANES // per_word))
                write_items(builder, buffer, index, _narrowed(builder, own[i : i + 2], per_word))

    return store_words


def narrow(variant: tuple[int, bool]) -> Callable[[Narrow], None]:
    per_word, is_planar = variant
    bits, store_words = 32 // per_word, word_store(per_word)

    @lanewise
    def shifted_in(words: Vector, items: Vector) -> Vector:
        return Wrapping(words.bits_right(bits), 32) + items.bits_left(32 - bits)

    def interleaved(call: Narrow) -> None:
        scale, shift, top, first, channels = call.scale, call.shift, call.top, call.first, call.channels
        for a in range(call.outer):
            for b in range(call.middle):
                for c in range(call.inner):
                    x, y, at = call.x + place(call.x, a, b, c), call.y + place(call.y, a, b, c), 0
                    while at < channels:
                        store_words(y, at // per_word, as_items(load(x, at), scale, shift, top, first))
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
                            words = shifted_in(words, as_items(values, call.scale, call.shift, call.top, call.first))
                        store(y, at, words, call.inner - at)

    return planar if is_planar else interleaved
