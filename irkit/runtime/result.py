"""What a run returns."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from irkit.errors import UnknownNameError, unknown_name
from irkit.ir.model import Tensor
from irkit.text import shape_text


class Result(Mapping[Any, np.ndarray]):
    """A run's outputs: by tensor name, by the name of the layer that makes it, by position, or by `net.outputs[i]`.

    Iterating gives each output's main name once. The arrays are the caller's.
    """

    def __init__(self, names: Sequence[str], arrays: Sequence[np.ndarray], positions: Mapping[str, int]) -> None:
        self._names, self._arrays, self._positions = names, arrays, positions

    def __getitem__(self, key: str | int | Tensor) -> np.ndarray:
        if isinstance(key, Tensor):
            key = key.name
        if isinstance(key, (int, np.integer)):
            if not -len(self._arrays) <= key < len(self._arrays):
                raise UnknownNameError(f"There is no output at position {key}: the result has {len(self._arrays)}.")
            return self._arrays[key]
        if key not in self._positions:
            raise unknown_name("output", key, self._names)
        return self._arrays[self._positions[key]]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        listed = zip(self._names, self._arrays, strict=True)
        return f"<Result {', '.join(f'{name!r}: {each.dtype} {shape_text(each.shape)}' for name, each in listed)}>"
