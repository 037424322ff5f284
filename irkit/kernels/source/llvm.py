"""The LLVM plumbing: the types and primitives that let kernels read as arithmetic.

A Tile is a block of vector registers, rows by vectors. Arithmetic broadcasts over tiles and scalars.
A Buffer is a pointer; with bounds checks on, an access outside it is recorded and sent to a harmless place.
A Call is a kernel's record, whose fields read as attributes.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from llvmlite import binding, ir
from numba import from_dtype, types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_getattr, infer_global, signature
from numba.extending import lower_builtin, lower_getattr_generic, models, register_model

from irkit.kernels import records
from irkit.kernels.processor import processor

LANES = processor().lanes
I32, I64, FLOAT = ir.IntType(32), ir.IntType(64), ir.FloatType()
VECTOR, BITS = ir.VectorType(FLOAT, LANES), ir.VectorType(I32, LANES)


class Tile(types.Type):
    def __init__(self, rows: int, vectors: int) -> None:
        self.rows, self.vectors = rows, vectors
        super().__init__(f"Tile{rows}x{vectors}")


class Buffer(types.Type):
    def __init__(self, dtype: np.dtype | None) -> None:
        dtype = np.dtype(np.uint8) if dtype is None else dtype
        self.item = FLOAT if dtype == records.FLOAT else ir.IntType(8 * dtype.itemsize)
        self.scalar, self.line = from_dtype(dtype), records.CACHE_LINE // dtype.itemsize
        super().__init__(f"Buffer_{dtype}")


class Call(types.Type):
    def __init__(self, record: type[records.Record]) -> None:
        self.record: Any = record
        super().__init__(record.__name__)


_START, _OFFSET, _SIZE, _FAULT, _STEPS = range(5)
_WORDS = types.CPointer(types.int64)
register_model(Tile)(lambda manager, kind: models.PrimitiveModel(manager, kind, _tile_type(kind.rows * kind.vectors)))
register_model(Buffer)(lambda manager, kind: models.PrimitiveModel(manager, kind, _buffer_type(kind)))
register_model(Call)(lambda manager, kind: models.StructModel(manager, kind, [("words", _WORDS), ("bases", _WORDS)]))


def _tile_type(count: int) -> ir.Type:
    return ir.ArrayType(VECTOR, count)


def _buffer_type(kind: Buffer) -> ir.Type:
    return ir.LiteralStructType([kind.item.as_pointer(), I64, I64, I64.as_pointer(), I64.as_pointer()])


class Operand(NamedTuple):
    """An argument of a primitive: its Numba type and its LLVM value."""

    kind: Any
    value: Any


def primitive(result: Any, function: Any = None, *patterns: Any) -> Callable[[Callable[..., Any]], Any]:
    """Makes `emit(builder, *operands)` callable from kernels. `result` is a type, or gives one from the operands'."""

    def register(emit: Callable[..., Any]) -> Any:
        def generic(_: Any, kinds: Any, __: Any) -> Any:
            made = result if isinstance(result, types.Type) else result(*kinds)
            return None if made is None else signature(made, *kinds)

        def lower(context: Any, builder: Any, sig: Any, values: Any) -> Any:
            made = emit(builder, *map(Operand, sig.args, values))
            return context.get_dummy_value() if made is None else made

        key = function or emit
        template = type("Primitive", (AbstractTemplate,), {"key": key, "generic": generic, "prefer_literal": True})
        infer_global(key, types.Function(template))
        for pattern in patterns or [(types.VarArg(types.Any),)]:
            lower_builtin(key, *pattern)(lower)
        return key

    return register


def intrinsic(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def _pack(builder: Any, values: Sequence[Any]) -> Any:
    return cgutils.pack_array(builder, values)


def unpack(builder: Any, operand: Operand) -> list[Any]:
    return (
        cgutils.unpack_tuple(builder, operand.value)
        if isinstance(operand.value.type, ir.ArrayType)
        else [operand.value]
    )


# Records


def _field_type(field: records.Field) -> Any:
    return from_dtype(field.dtype) if field.kind == "value" else Buffer(field.dtype)


@infer_getattr
class _Fields(AttributeTemplate):
    key = Call

    def generic_resolve(self, call: Call, name: str) -> Any:
        found = records.layout(call.record).get(name)
        return found and _field_type(found[0])


def _constant_word(builder: Any, words: Any, index: Any) -> Any:
    word = builder.load(builder.gep(words, [index]))
    word.set_metadata("invariant.load", builder.module.add_metadata([]))
    return word


@lower_getattr_generic(Call)
def _field(_: Any, builder: Any, call: Call, value: Any, name: str) -> Any:
    (kind, dtype), first = records.layout(call.record)[name]
    words, bases = builder.extract_value(value, 0), builder.extract_value(value, 1)
    word = _constant_word(builder, words, I64(first))
    if kind == "value":
        return builder.bitcast(builder.trunc(word, I32), FLOAT) if dtype == records.FLOAT else word
    base = _constant_word(builder, bases, builder.lshr(word, I64(records.SLOT_SHIFT)))
    start = builder.add(base, builder.and_(word, I64((1 << records.SLOT_SHIFT) - 1)))
    offset, size = [_constant_word(builder, words, I64(first + i)) if processor().checked else I64(0) for i in (1, 2)]
    steps = builder.gep(words, [I64(first + (3 if processor().checked else 1))])
    return _buffer(
        builder, Buffer(dtype), builder.inttoptr(start, Buffer(dtype).item.as_pointer()), offset, size, bases, steps
    )


def _buffer(builder: Any, kind: Buffer, start: Any, offset: Any, size: Any, bases: Any, steps: Any) -> Any:
    fault = builder.inttoptr(_constant_word(builder, bases, I64(records.FAULT_SLOT)), I64.as_pointer())
    return cgutils.make_anonymous_struct(builder, [start, offset, size, fault, steps], _buffer_type(kind))


def _local(kind: Buffer) -> Any:
    def local(builder: Any, call: Operand, count: Operand) -> Any:
        """A buffer on the stack, of a constant size. It is not cleared."""
        size, bases = count.kind.literal_value, builder.extract_value(call.value, 1)
        with builder.goto_entry_block():
            start = builder.alloca(kind.item, size)
        return _buffer(builder, kind, start, I64(0), I64(size), bases, bases)

    return primitive(kind)(local)


local_floats, local_integers = _local(Buffer(records.FLOAT)), _local(Buffer(records.WORD))


# Buffers


def _pointer(builder: Any, buffer: Operand, index: Any, count: Any = None) -> Any:
    start, offset, size, fault = (builder.extract_value(buffer.value, i) for i in (_START, _OFFSET, _SIZE, _FAULT))
    if not processor().checked:
        return builder.gep(start, [index], inbounds=True)
    first = builder.add(offset, index)
    end = builder.add(first, count or I64(1))
    outside = builder.or_(builder.icmp_signed("<", first, I64(0)), builder.icmp_signed(">", end, size))
    builder.store(I64(1), builder.gep(fault, [builder.select(outside, I64(0), I64(1))]))
    return builder.select(
        outside, builder.bitcast(builder.gep(fault, [I64(1)]), start.type), builder.gep(start, [index])
    )


def _of_buffer(result: Callable[[Buffer], Any]) -> Callable[..., Any]:
    return lambda first, *_: result(first) if isinstance(first, Buffer) else None


@primitive(_of_buffer(lambda kind: kind), operator.add, (Buffer, types.Integer))
def _advance(builder: Any, buffer: Operand, count: Operand) -> Any:
    start, offset = builder.extract_value(buffer.value, _START), builder.extract_value(buffer.value, _OFFSET)
    moved = builder.insert_value(buffer.value, builder.gep(start, [count.value]), _START)
    return builder.insert_value(moved, builder.add(offset, count.value), _OFFSET)


def typed(dtype: np.dtype) -> Any:
    """The primitive that gives a record's buffer of any type its type."""
    kind = Buffer(dtype)

    def retype(builder: Any, buffer: Operand) -> Any:
        start, *rest = cgutils.unpack_tuple(builder, buffer.value, _STEPS + 1)
        fields = [builder.bitcast(start, kind.item.as_pointer()), *rest]
        return cgutils.make_anonymous_struct(builder, fields, _buffer_type(kind))

    return primitive(kind)(retype)


@primitive(lambda kind: types.unliteral(kind))
def opaque(builder: Any, item: Operand) -> Any:
    """The same buffer or integer, hidden from the optimiser.

    LLVM would give each row of a tile its own pointer and unroll every loop. Setting that up costs more than a short
    loop itself.
    """
    is_buffer = isinstance(item.kind, Buffer)
    value = builder.extract_value(item.value, _START) if is_buffer else item.value
    hidden = builder.asm(ir.FunctionType(value.type, [value.type]), "", "=r,0", [value], side_effect=False)
    hidden.attributes.add("readnone"), hidden.attributes.add("nounwind")
    return builder.insert_value(item.value, hidden, _START) if is_buffer else hidden


@primitive(_of_buffer(lambda kind: kind.scalar), operator.getitem, (Buffer, types.Integer))
def _get(builder: Any, buffer: Operand, index: Operand) -> Any:
    return builder.load(_pointer(builder, buffer, index.value))


@primitive(_of_buffer(lambda _: types.none), operator.setitem, (Buffer, types.Integer, types.Any))
def _set(builder: Any, buffer: Operand, index: Operand, item: Operand) -> None:
    value = item.value if buffer.kind.item != FLOAT else _as_float(builder, item.value)
    builder.store(value, _pointer(builder, buffer, index.value))


@primitive(types.int64)
def step(builder: Any, grid: Operand, loop: Operand) -> Any:
    """How far a grid moves with each turn of a loop."""
    return _constant_word(builder, builder.extract_value(grid.value, _STEPS), loop.value)


@primitive(types.int64)
def place(builder: Any, grid: Operand, *turns: Operand) -> Any:
    """Where a grid is at the given turn of each loop."""
    total = I64(0)
    for loop, turn in enumerate(turns):
        total = builder.add(total, builder.mul(turn.value, step(builder, grid, Operand(None, I64(loop)))))
    return total


@primitive(lambda _, count: types.UniTuple(types.int64, count.literal_value))
def take(builder: Any, table: Operand, count: Operand) -> Any:
    """The first entries of a table, as the places of a tile's rows."""
    return _pack(builder, [builder.load(_pointer(builder, table, I64(i))) for i in range(count.kind.literal_value)])


@primitive(lambda count, *_: types.UniTuple(types.int64, count.literal_value))
def spaced(builder: Any, count: Operand, gap: Operand, limit: Operand | None = None) -> Any:
    """0, gap, 2 * gap and so on. Only `limit` of them differ: the rest repeat the last."""
    turns = [I64(i) for i in range(count.kind.literal_value)]
    if limit:
        last = builder.sub(limit.value, I64(1))
        turns = [builder.select(builder.icmp_signed("<", turn, last), turn, last) for turn in turns]
    return _pack(builder, [builder.mul(turn, gap.value) for turn in turns])


@primitive(types.none)
def count_up(builder: Any, table: Operand, first: Operand, gap: Operand, count: Operand) -> None:
    """Writes first, first + gap and so on, as one vector of `count` entries."""
    kind = ir.VectorType(I64, count.kind.literal_value)
    start, pace = (spread(builder, each.value, kind.count) for each in (first, gap))
    entries = builder.add(start, builder.mul(pace, kind(list(range(kind.count)))))
    builder.store(
        entries, builder.bitcast(_pointer(builder, table, I64(0), I64(kind.count)), kind.as_pointer()), align=8
    )


@primitive(types.none)
def prefetch(builder: Any, buffer: Operand, places: Operand, lines: Operand) -> None:
    """Asks for so many cache lines from each place on. They may lie anywhere: a prefetch cannot fault."""
    for at in unpack(builder, places):
        for line in range(lines.kind.literal_value):
            target = builder.gep(
                builder.extract_value(buffer.value, _START), [builder.add(at, I64(buffer.kind.line * line))]
            )
            hint = builder.bitcast(target, cgutils.voidptr_t), I32(0), I32(2), I32(1)
            intrinsic(builder, "llvm.prefetch.p0" + _pointee("i8"), ir.VoidType(), *hint)


def _pointee(name: str) -> str:
    return name if binding.llvm_version_info[0] < 15 else ""


# Tiles


def _row_count(places: Any) -> int:
    return len(places) if isinstance(places, types.BaseTuple) else 1


def _vector_pointer(builder: Any, buffer: Operand, row: Any, vector: int, lanes: Any = None) -> Any:
    pointer = _pointer(builder, buffer, builder.add(row, I64(vector * LANES)), lanes or I64(LANES))
    return builder.bitcast(pointer, VECTOR.as_pointer())


@primitive(lambda _, places, vectors=None: Tile(_row_count(places), vectors.literal_value if vectors else 1))
def load(builder: Any, buffer: Operand, places: Operand, vectors: Operand | None = None) -> Any:
    """A tile with one row from each place."""
    width = range(vectors.kind.literal_value if vectors else 1)
    pointers = [_vector_pointer(builder, buffer, row, i) for row in unpack(builder, places) for i in width]
    return _pack(builder, [builder.load(pointer, align=4) for pointer in pointers])


@primitive(types.none)
def store(builder: Any, buffer: Operand, places: Operand, tile: Operand, count: Operand | None = None) -> None:
    """Stores at most `count` floats of each row, cutting only the last vector. Of rows in one place, the first wins."""
    values, width = unpack(builder, tile), tile.kind.vectors
    rows = list(enumerate(unpack(builder, places)))[::-1]

    def store_rows(last_lanes: Any) -> None:
        for row, at in rows:
            for i, value in enumerate(values[row * width : (row + 1) * width]):
                if last_lanes is None or i < width - 1:
                    builder.store(value, _vector_pointer(builder, buffer, at, i), align=4)
                else:
                    name = f"llvm.masked.store.v{LANES}f32.p0" + _pointee(f"v{LANES}f32")
                    pointer = _vector_pointer(builder, buffer, at, i, last_lanes)
                    intrinsic(builder, name, ir.VoidType(), value, pointer, I32(4), _first_lanes(builder, last_lanes))

    if count is None:
        return store_rows(None)
    with builder.if_else(builder.icmp_signed(">=", count.value, I64(width * LANES)), likely=True) as (whole, cut):
        with whole:
            store_rows(None)
        with cut:
            store_rows(builder.sub(count.value, I64((width - 1) * LANES)))


def _first_lanes(builder: Any, count: Any) -> Any:
    return builder.icmp_signed("<", BITS(list(range(LANES))), spread(builder, builder.trunc(count, I32)))


def spread(builder: Any, scalar: Any, lanes: int = LANES) -> Any:
    one = builder.insert_element(ir.VectorType(scalar.type, lanes)(ir.Undefined), scalar, I32(0))
    return builder.shuffle_vector(one, one, ir.VectorType(I32, lanes)(None))


def _as_float(builder: Any, scalar: Any) -> Any:
    if isinstance(scalar.type, ir.IntType):
        return builder.sitofp(scalar, FLOAT)
    return scalar if scalar.type == FLOAT else builder.fptrunc(scalar, FLOAT)


@primitive(lambda row, count: Tile(count.literal_value, row.vectors if isinstance(row, Tile) else 1))
def repeat(builder: Any, row: Operand, count: Operand) -> Any:
    """A tile whose rows are all the same row, or the same number."""
    return _pack(builder, _vectors(builder, row) * count.kind.literal_value)


@primitive(types.float32)
def first_lane(builder: Any, tile: Operand) -> Any:
    return builder.extract_element(unpack(builder, tile)[0], I32(0))


@primitive(lambda sums, *_: sums)
def accumulate(builder: Any, sums: Operand, x: Operand, places: Operand, w: Operand, depth: Operand) -> Any:
    """sums[row] += x[places[row] + k] * w[k], for each k. Row by row, so that one register serves every scalar."""
    return accumulated(builder, sums, x, places, depth, panel_rows(builder, w, sums.kind.vectors))


def panel_rows(builder: Any, w: Operand, vectors: int) -> Callable[[int], list[Vector]]:
    return lambda k: [read_lanes(builder, w, I64((k * vectors + i) * LANES)) for i in range(vectors)]


def accumulated(
    builder: Any,
    sums: Operand,
    x: Operand,
    places: Operand,
    depth: Operand,
    weights: Callable[[int], Sequence[Vector]],
    multiply_add: Callable[[Vector, Vector, Vector], Vector] = lambda x, w, total: x.fma(w, total),
) -> Any:
    """The body of `accumulate`, for any way to read row k of the weights, and to multiply."""
    totals = [Vector(builder, each) for each in unpack(builder, sums)]
    for k in range(depth.kind.literal_value):
        factors = weights(k)
        for row, at in enumerate(unpack(builder, places)):
            scalar = Vector(builder, spread(builder, builder.load(_pointer(builder, x, builder.add(at, I64(k))))))
            for i, factor in enumerate(factors, row * sums.kind.vectors):
                totals[i] = multiply_add(scalar, factor, totals[i])
    return as_tile(builder, totals)


def as_tile(builder: Any, vectors: Sequence[Vector]) -> Any:
    return _pack(builder, [each.value for each in vectors])


def read_lanes(builder: Any, buffer: Operand, index: Any, bits: int = 32) -> Vector:
    """One item of so many bits for each lane, in the lane's low bits. `index` counts floats."""
    pointer = _pointer(builder, buffer, index, I64(LANES * bits // 32))
    if bits == 32:
        return Vector(builder, builder.load(builder.bitcast(pointer, VECTOR.as_pointer()), align=4))
    items = builder.load(builder.bitcast(pointer, ir.VectorType(ir.IntType(bits), LANES).as_pointer()), align=1)
    return Vector(builder, builder.bitcast(builder.zext(items, BITS), VECTOR))


def write_items(builder: Any, buffer: Operand, index: Any, items: Any) -> None:
    """Stores an LLVM vector of narrow integers. `index` counts floats."""
    pointer = _pointer(builder, buffer, index, I64(items.type.count * items.type.element.width // 32))
    builder.store(items, builder.bitcast(pointer, items.type.as_pointer()), align=1)


@primitive(lambda rows, vectors: Tile(rows.literal_value, vectors.literal_value))
def zeros(builder: Any, rows: Operand, vectors: Operand) -> Any:
    return _pack(builder, [VECTOR(None)] * (rows.kind.literal_value * vectors.kind.literal_value))


def _vectors(builder: Any, operand: Operand) -> list[Any]:
    if isinstance(operand.kind, Tile):
        return unpack(builder, operand)
    return [spread(builder, _as_float(builder, operand.value))]


class Vector:
    """One register while a `lanewise` or `tilewise` function is traced: arithmetic on it writes instructions."""

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder, self.value = builder, value

    def like(self, other: Vector | float | Sequence[float]) -> Any:
        if isinstance(other, Vector):
            return other.value
        return VECTOR([float(each) for each in other] if isinstance(other, Sequence) else [float(other)] * LANES)

    def _made(self, value: Any) -> Vector:
        return Vector(self.builder, value)

    def _call(self, name: str, *others: Vector | float) -> Vector:
        return self._made(
            intrinsic(self.builder, f"llvm.{name}.v{LANES}f32", VECTOR, self.value, *map(self.like, others))
        )

    def constant(self, values: float | Sequence[float]) -> Vector:
        return self._made(self.like(values))

    def __add__(self, other: Vector | float) -> Vector:
        return self._made(self.builder.fadd(self.value, self.like(other)))

    def __sub__(self, other: Vector | float) -> Vector:
        return self._made(self.builder.fsub(self.value, self.like(other)))

    def __mul__(self, other: Vector | float) -> Vector:
        return self._made(self.builder.fmul(self.value, self.like(other)))

    def __truediv__(self, other: Vector | float) -> Vector:
        return self._made(self.builder.fdiv(self.value, self.like(other)))

    def __neg__(self) -> Vector:
        return self._made(self.builder.fneg(self.value))

    def __abs__(self) -> Vector:
        return self._call("fabs")

    def sqrt(self) -> Vector:
        return self._call("sqrt")

    def with_sign_of(self, other: Vector) -> Vector:
        return self._call("copysign", other)

    def fma(self, factor: Vector | float, term: Vector | float) -> Vector:
        return self._call("fmuladd", factor, term)

    def __lt__(self, other: Vector | float) -> Vector:
        return self._made(self.builder.fcmp_ordered("<", self.value, self.like(other)))

    def __gt__(self, other: Vector | float) -> Vector:
        return self._made(self.builder.fcmp_ordered(">", self.value, self.like(other)))

    def is_nan(self) -> Vector:
        return self._made(self.builder.fcmp_unordered("uno", self.value, self.value))

    def choose(self, if_true: Vector | float, if_false: Vector | float) -> Vector:
        """On the result of a comparison."""
        return self._made(self.builder.select(self.value, self.like(if_true), self.like(if_false)))

    def _with_bits(self, operation: str, operand: int) -> Vector:
        bits = getattr(self.builder, operation)(self.builder.bitcast(self.value, BITS), BITS([operand] * LANES))
        return self._made(self.builder.bitcast(bits, VECTOR))

    def bits_and(self, mask: int) -> Vector:
        return self._with_bits("and_", mask)

    def bits_or(self, mask: int) -> Vector:
        return self._with_bits("or_", mask)

    def bits_right(self, count: int) -> Vector:
        return self._with_bits("lshr", count)

    def bits_left(self, count: int) -> Vector:
        return self._with_bits("shl", count)

    def shuffled(self, other: Vector, lanes: Sequence[int]) -> Vector:
        """Lanes of this vector followed by `other`."""
        return self._made(self.builder.shuffle_vector(self.value, other.value, BITS(list(lanes))))

    def from_integer(self) -> Vector:
        """The value of the integer whose bits each lane holds."""
        return self._made(self.builder.sitofp(self.builder.bitcast(self.value, BITS), VECTOR))

    def from_half(self) -> Vector:
        """The value of the binary16 in the low bits of each lane."""
        bits = self.builder.trunc(self.builder.bitcast(self.value, BITS), ir.VectorType(ir.IntType(16), LANES))
        return self._made(self.builder.fpext(self.builder.bitcast(bits, ir.VectorType(ir.HalfType(), LANES)), VECTOR))

    def through_half(self) -> Vector:
        narrow = self.builder.fptrunc(self.value, ir.VectorType(ir.HalfType(), LANES))
        return self._made(self.builder.fpext(narrow, VECTOR))


def _widest(*kinds: Any) -> Tile | None:
    tiles = [kind for kind in kinds if isinstance(kind, Tile)]
    return Tile(max(tile.rows for tile in tiles), max(tile.vectors for tile in tiles)) if tiles else None


def lanewise(function: Callable[..., Vector], *patterns: Any) -> Any:
    """Lets kernels apply a function of Vectors to tiles. A single row or a scalar is broadcast."""

    def emit(builder: Any, *operands: Operand) -> Any:
        columns = [[Vector(builder, value) for value in _vectors(builder, operand)] for operand in operands]
        count = max(map(len, columns))
        return _pack(builder, [function(*(column[i % len(column)] for column in columns)).value for i in range(count)])

    return primitive(_widest, function, *patterns)(emit)


def tilewise(rows: int, vectors: int = 1) -> Callable[[Callable[[list[Vector]], Sequence[Vector]]], Any]:
    """Lets kernels apply a function from all the Vectors of one tile to those of another."""

    def register(function: Callable[[list[Vector]], Sequence[Vector]]) -> Any:
        def emit(builder: Any, tile: Operand) -> Any:
            made = function([Vector(builder, value) for value in unpack(builder, tile)])
            return _pack(builder, [vector.value for vector in made])

        return primitive(Tile(rows, vectors), function)(emit)

    return register


for _operation in (operator.add, operator.sub, operator.mul, operator.truediv):
    lanewise(_operation, (Tile, Tile), (Tile, types.Number))
