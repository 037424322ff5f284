"""From the Python values of an edit to attributes and constants."""

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from irkit.errors import InputError, unknown_name
from irkit.ir.attributes import Attributes, attribute_text
from irkit.ir.element_types import element_type_of

_IGNORED_UNDER_AUTO_PAD = ("pads_begin", "pads_end")
# These are valid and change no number, so no definition reads them. Applications read some, such as `anchors`.
_INERT = {
    "activations_alpha",
    "activations_beta",
    "anchors",
    "engine",
    "eta",
    "for_deformable",
    "input_height",
    "input_width",
    "num",
    "num_split",
    "quantization_level",
    "stable",
    "visualize",
}


class WatchedAttributes(Attributes):
    """Notes what a layer's definition asks for. That tells a misspelt attribute, which an engine would ignore.

    A keyword cannot hold a hyphen, so `pool_method` answers, and is renamed, when `pool-method` is asked for.
    """

    def __init__(self, present: Mapping[str, str], changes: Mapping[str, str | None]) -> None:
        super().__init__(present)
        self.given, self.asked = set[str](), set[str]()
        self.defaults: dict[str, object] = {}
        """What the definition took for the single values that were absent."""
        for keyword, text in changes.items():
            for name in {keyword, keyword.replace("_", "-")} & present.keys() or [keyword]:
                if text is None:
                    self.pop(name, None)
                else:
                    self[name] = text
                    self.given.add(name)

    def _note(self, name: str) -> None:
        keyword = name.replace("-", "_")
        if keyword != name and keyword in self.given - self.asked:
            self[name] = self.pop(keyword)
            self.given = self.given - {keyword} | {name}
        self.asked.add(name)

    def get(self, name: str, default: Any = None) -> Any:
        self._note(name)
        return super().get(name, default)

    def __contains__(self, name: object) -> bool:
        return self.get(str(name)) is not None

    def _read(self, name: str, default: Any, *how: Any, **options: Any) -> Any:
        if name not in self and isinstance(default, (Real, str)) and default != "":
            self.defaults[name] = default
        return super()._read(name, default, *how, **options)

    def require_known(self, also: Iterable[str]) -> None:
        known = self.asked | set(also) | set(_IGNORED_UNDER_AUTO_PAD if "auto_pad" in self.asked else ())
        if unknown := sorted(self.given - known - _INERT):
            raise unknown_name("attribute", unknown[0], sorted(known))


def attribute_texts(values: Mapping[str, object], *, is_legacy: bool) -> dict[str, str | None]:
    """None stays, and removes an attribute."""
    return {name: None if value is None else _text(name, value, is_legacy) for name, value in values.items()}


def _text(name: str, value: object, is_legacy: bool) -> str:
    if isinstance(value, (list, tuple, range)) or (isinstance(value, np.ndarray) and value.ndim):
        return ",".join(_text(name, each, is_legacy) for each in value)
    if isinstance(value, (bool, np.bool_)) and is_legacy:  # the old engine reads most flags as numbers
        return str(int(value))
    if isinstance(value, np.dtype) or (isinstance(value, type) and issubclass(value, np.generic)):
        kind = element_type_of(value)
        return kind.precision if is_legacy else kind.name
    if not isinstance(value, (str, Real, np.generic, np.ndarray)):
        raise InputError(f"The attribute {name!r} must be a number, a flag, text or a list of those, not {value!r}.")
    return attribute_text(value)


def numbers(value: object) -> np.ndarray:
    """As an array. Python's floats become float32."""
    try:
        array = np.asarray(value)
    except (ValueError, TypeError):
        array = np.asarray(None)
    if array.dtype.kind not in "fiub":
        raise InputError(f"Expected a tensor, a number or an array of numbers, not {repr(value)[:80]}.")
    return converted(array, np.float32) if array.dtype == np.float64 else array


def converted(values: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    """A copy in that type. Floats may be rounded, but nothing may overflow or lose its fraction."""
    with np.errstate(all="ignore"):
        result = values.astype(dtype)
    lost = np.isinf(result) & np.isfinite(values) if result.dtype.kind == "f" else result != values
    if lost.any():
        raise InputError(f"The value {values[lost].flat[0]} does not fit the type {result.dtype} that it needs here.")
    return result
