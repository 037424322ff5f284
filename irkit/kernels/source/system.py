"""The few instructions that the scheduler needs, on plain addresses of 64-bit words."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from irkit.kernels.processor import processor
from irkit.kernels.source.llvm import I32, I64, Operand, intrinsic, primitive

_FLUSH_DENORMALS = 0x8040
_TIME_UTC = 1


def _word(builder: Any, address: Operand, index: Operand) -> Any:
    return builder.gep(builder.inttoptr(address.value, I64.as_pointer()), [index.value])


@primitive(types.int64)
def read(builder: Any, address: Operand, index: Operand) -> Any:
    return builder.load_atomic(_word(builder, address, index), "seq_cst", 8)


@primitive(types.none)
def write(builder: Any, address: Operand, index: Operand, value: Operand) -> None:
    builder.store(value.value, _word(builder, address, index))


@primitive(types.int64)
def fetch_and_add(builder: Any, address: Operand, index: Operand, amount: Operand) -> Any:
    return builder.atomic_rmw("add", _word(builder, address, index), amount.value, "seq_cst")


@primitive(types.int64)
def address_of(builder: Any, call: Operand) -> Any:
    return builder.ptrtoint(builder.extract_value(call.value, 0), I64)


@primitive(lambda call, _: call)
def record_at(builder: Any, call: Operand, address: Operand) -> Any:
    """Another record of the same class."""
    return builder.insert_value(call.value, builder.inttoptr(address.value, I64.as_pointer()), 0)


@primitive(types.none)
def call_kernel(builder: Any, kernel: Operand, record: Operand, bases: Operand) -> None:
    """Numba's convention puts a place for the result and one for an exception before the arguments."""
    unused = builder.ptrtoint(cgutils.alloca_once(builder, I64), I64)
    function = builder.inttoptr(kernel.value, ir.FunctionType(I32, [I64] * 4).as_pointer())
    builder.call(function, [unused, unused, record.value, bases.value])


@primitive(types.none)
def call_c(builder: Any, function: Operand) -> None:
    builder.call(builder.inttoptr(function.value, ir.FunctionType(I32, []).as_pointer()), [])


@primitive(types.int64)
def nanoseconds(builder: Any, timespec_get: Operand) -> Any:
    moment = cgutils.alloca_once(builder, ir.LiteralStructType([I64, I64]))
    function = builder.inttoptr(timespec_get.value, ir.FunctionType(I32, [I64, I32]).as_pointer())
    builder.call(function, [builder.ptrtoint(moment, I64), I32(_TIME_UTC)])
    seconds, rest = (builder.extract_value(builder.load(moment), field) for field in range(2))
    rest = builder.and_(rest, I64(0xFFFFFFFF))  # a C long, which has 32 bits on Windows
    return builder.add(builder.mul(seconds, I64(10**9)), rest)


@primitive(types.none)
def pause(builder: Any) -> None:
    if processor().is_x86:
        intrinsic(builder, "llvm.x86.sse2.pause", ir.VoidType())


def _float_mode(builder: Any, instruction: str, value: Any) -> Any:
    cell = cgutils.alloca_once_value(builder, value)
    if processor().is_x86:  # elsewhere denormals cost nothing
        intrinsic(builder, f"llvm.x86.sse.{instruction}", ir.VoidType(), builder.bitcast(cell, cgutils.voidptr_t))
    return builder.load(cell)


@primitive(types.int32)
def flush_denormals(builder: Any) -> Any:
    """Treats denormals as 0 on this thread, and returns the mode to restore."""
    mode = _float_mode(builder, "stmxcsr", I32(0))
    _float_mode(builder, "ldmxcsr", builder.or_(mode, I32(_FLUSH_DENORMALS)))
    return mode


@primitive(types.none)
def restore_float_mode(builder: Any, mode: Operand) -> None:
    _float_mode(builder, "ldmxcsr", mode.value)
