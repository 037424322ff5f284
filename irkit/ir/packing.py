"""The orders in which earlier releases packed `u2`, `u3` and `u6`. Only a file's maker tells which it has."""

import numpy as np

from irkit.ir.element_types import ElementType

_REPACKED_BY = {"u2": (2025, 3), "u3": (2026, 5), "u6": (2026, 5)}
_GROUP_BYTES = 3


def early_packed_types(release: tuple[int, int] | None) -> frozenset[str]:
    """The types that this release packs in the earlier order. An unknown one counts as the latest."""
    return frozenset(name for name, first in _REPACKED_BY.items() if release and release < first)


def early_size(kind: ElementType, count: int) -> int:
    size = kind.bytes_for(count)
    return size if kind.name == "u2" else size + -size % _GROUP_BYTES


def decode_early(raw: np.ndarray, kind: ElementType, count: int) -> np.ndarray:
    """Highest bits first. In `u3` and `u6`, two bytes hold the low bits of a group of values, and a third the rest."""
    if kind.name == "u2":
        return _fields(raw, 2)[:count]
    groups, high_bits = raw.reshape(-1, _GROUP_BYTES), kind.bits // _GROUP_BYTES
    low_bits = kind.bits - high_bits
    return (_fields(groups[:, 2], high_bits) << low_bits | _fields(groups[:, :2], low_bits))[:count]


def _fields(raw: np.ndarray, bits: int) -> np.ndarray:
    shifts = np.arange(0, 8, bits, dtype=np.uint8)[::-1]
    return ((raw[..., None] >> shifts) & (2**bits - 1)).ravel()
