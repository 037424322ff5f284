"""The calls of a stateful model that belong together, such as the tokens of one text."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, Protocol

import numpy as np

from irkit.errors import unknown_name
from irkit.ir.model import Tensor
from irkit.runtime.inputs import cast_input
from irkit.runtime.result import Result
from irkit.text import counted

Values = Mapping[str, np.ndarray]
"""By variable id."""


class Stepping(Protocol):
    """What a session needs of a network or a plan."""

    _variables: dict[str, Tensor]

    def _step(self, x: Any, state: dict[str, np.ndarray]) -> Result:
        """One call. `state` holds the variables that have a value, and changes only if the call succeeds."""

    def _initial_value(self, name: str, state: Values) -> np.ndarray:
        """Of a variable that `state` lacks, if that needs no input."""


def state_notes(variables: int) -> list[str]:
    """For a run that is no part of a session."""
    note = f"The model has {counted(variables, 'variable')}, and each run starts from fresh state."
    return [f"{note} In Python, `irkit.compile(model).session()` keeps it."] if variables else []


class Session:
    """Calls a network, and keeps its variables from one call to the next. One thread at a time may use it.

    `copy.copy` gives a session that goes on from the same state by itself.
    """

    def __init__(self, network: Stepping, values: Mapping[str, Any] | None = None) -> None:
        self._network = network
        self._values: dict[str, np.ndarray] = {}
        self.state = State(network, self._values)
        for name, value in (values or {}).items():
            self.state[name] = value

    def __call__(self, x: Any = None) -> Result:
        """As a call of the network. If it fails, the state stays as it was."""
        return self._network._step(x, self._values)

    def reset(self) -> None:
        """The next call starts from the initial values."""
        self._values.clear()

    def __reduce__(self) -> tuple[Any, ...]:
        return Session, (self._network, self._values)

    def __repr__(self) -> str:
        return f"<Session of {self._network!r}>"


class State(Mapping[str, np.ndarray]):
    """A session's variables, by id. Values are copied in and out, since a back end may append to those it holds."""

    def __init__(self, network: Stepping, values: dict[str, np.ndarray]) -> None:
        self._network, self._values, self._ports = network, values, network._variables

    def __getitem__(self, name: str) -> np.ndarray:
        self._require(name)
        value = self._values[name] if name in self._values else self._network._initial_value(name, self._values)
        return np.array(value, order="C")

    def __setitem__(self, name: str, value: Any) -> None:
        self._require(name)
        self._values[name] = np.array(cast_input(self._ports[name], value, role="Variable"), order="C")

    def __contains__(self, name: object) -> bool:
        return name in self._ports

    def __iter__(self) -> Iterator[str]:
        return iter(self._ports)

    def __len__(self) -> int:
        return len(self._ports)

    def __repr__(self) -> str:
        return f"<State {list(self)}>"

    def _require(self, name: str) -> None:
        if name not in self._ports:
            raise unknown_name("variable", name, self._ports)
