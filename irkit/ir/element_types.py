"""The element types of IR, under both spellings (`f16`, `FP16`), and how their bytes decode."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from irkit.errors import InputError, UnsupportedError


@dataclass(frozen=True)
class ElementType:
    name: str
    """As in `element_type` attributes."""
    precision: str
    """As in `precision` attributes."""
    bits: int
    dtype: np.dtype
    """The NumPy type that holds the decoded values."""

    @property
    def common_name(self) -> str:
        """As people speak of weights: INT8 with a sign or without."""
        return f"INT{self.bits}" if self.dtype.kind in "iu" else self.precision

    def bytes_for(self, count: int) -> int:
        return (count * self.bits + 7) // 8


_TYPES = [
    ElementType(name, precision, bits, np.dtype(dtype))
    for name, precision, bits, dtype in [
        ("f32", "FP32", 32, "f4"), ("f16", "FP16", 16, "f2"), ("f64", "FP64", 64, "f8"),
        ("i8", "I8", 8, "i1"), ("i16", "I16", 16, "i2"), ("i32", "I32", 32, "i4"), ("i64", "I64", 64, "i8"),
        ("u8", "U8", 8, "u1"), ("u16", "U16", 16, "u2"), ("u32", "U32", 32, "u4"), ("u64", "U64", 64, "u8"),
        ("boolean", "BOOL", 8, "?"), ("bf16", "BF16", 16, "f4"),
        ("u1", "BIN", 1, "u1"), ("u2", "U2", 2, "u1"), ("u4", "U4", 4, "u1"), ("i4", "I4", 4, "i1"),
        ("u3", "U3", 3, "u1"), ("u6", "U6", 6, "u1"),
        ("nf4", "NF4", 4, "f4"), ("f8e4m3", "F8E4M3", 8, "f4"), ("f8e5m2", "F8E5M2", 8, "f4"),
        ("f4e2m1", "F4E2M1", 4, "f4"), ("f8e8m0", "F8E8M0", 8, "f4"),
    ]
]  # fmt: skip
_BY_SPELLING = {spelling.lower(): each for each in _TYPES for spelling in (each.name, each.precision)}
_BY_DTYPE = {each.dtype: each for each in reversed(_TYPES)}

# The sixteen quantiles of the NormalFloat4 format.
_NF4 = [
    -1.0, -0.6961928009986877, -0.5250730514526367, -0.39491748809814453, -0.28444138169288635,
    -0.18477343022823334, -0.09105003625154495, 0.0, 0.07958029955625534, 0.16093020141124725,
    0.24611230194568634, 0.33791524171829224, 0.44070982933044434, 0.5626170039176941, 0.7229568362236023, 1.0,
]  # fmt: skip


def find_element_type(spelling: str | None) -> ElementType | None:
    return _BY_SPELLING.get((spelling or "").strip().lower())


def element_type(spelling: str) -> ElementType:
    found = find_element_type(spelling)
    if found is None:
        raise UnsupportedError(f"The element type {spelling!r} is not one that irkit computes with.")
    return found


F16, F32 = element_type("f16"), element_type("f32")
SMALLEST_NORMAL_HALF = 2.0**-14
LARGEST_HALF = float(np.finfo(np.float16).max)
EXACT_HALF_INTEGERS = 2048
"""FP16 holds every whole number up to this one."""


def named_element_type(name: Any) -> ElementType:
    """A user's word for a type. IR's spellings come first: to NumPy, "u8" has eight bytes."""
    try:
        return (find_element_type(name) if isinstance(name, str) else None) or element_type_of(name)
    except TypeError:
        raise InputError(f"{name!r} is not an element type.") from None


def element_type_of(dtype: DTypeLike) -> ElementType:
    return _BY_DTYPE[np.dtype(dtype)]


def compute_dtype(dtype: DTypeLike) -> np.dtype:
    """The type that a tensor has while a model runs: every float is FP32."""
    declared = np.dtype(dtype)
    return np.dtype(np.float32) if declared.kind == "f" else declared


def decode(raw: np.ndarray, kind: ElementType, count: int) -> np.ndarray:
    """`count` values from their bytes. Types that NumPy has are viewed, not copied."""
    if kind.name == "boolean":
        return raw[:count] != 0
    if kind.name == "bf16":
        return (raw[: 2 * count].view("<u2").astype(np.uint32) << 16).view(np.float32)
    if kind.bits == 8 * kind.dtype.itemsize:
        return raw[: kind.bytes_for(count)].view(kind.dtype.newbyteorder("<"))
    if kind.name == "u1":
        return np.unpackbits(raw)[:count]
    if 8 % kind.bits:  # codes run on across bytes, from the lowest bit
        bits = np.unpackbits(raw, count=count * kind.bits, bitorder="little")
        return np.packbits(bits.reshape(count, kind.bits), axis=1, bitorder="little").ravel()
    shifts = np.arange(0, 8, kind.bits, dtype=np.uint8)
    codes = ((raw[:, None] >> shifts) & (2**kind.bits - 1)).ravel()[:count]
    return codes if kind.name in ("u2", "u4") else code_values(kind)[codes]


def code_values(kind: ElementType) -> np.ndarray:
    """What each code stands for, in `i4` and the floats of at most 8 bits."""
    codes = np.arange(2**kind.bits)
    if kind.name == "i4":
        return ((codes ^ 8) - 8).astype(np.int8)
    if kind.name == "nf4":
        return np.array(_NF4, np.float32)
    if kind.name == "f8e5m2":
        return (codes << 8).astype(np.uint16).view(np.float16).astype(np.float32)
    if kind.name == "f8e8m0":
        return np.append(2.0 ** (codes[:-1] - 127), np.nan).astype(np.float32)
    fraction_bits, bias = {"f8e4m3": (3, 7), "f4e2m1": (1, 1)}[kind.name]
    exponent, fraction = np.divmod(codes[: len(codes) // 2], 2**fraction_bits)
    sizes = ((exponent > 0) + fraction / 2**fraction_bits) * 2.0 ** (np.maximum(exponent, 1) - bias)
    if kind.name == "f8e4m3":
        sizes[-1] = np.nan
    return np.concatenate([sizes, -sizes]).astype(np.float32)
