"""A table from layer types to what serves them: ops, legacy layer classes, rewrites, ONNX forms, lowerings."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from importlib import import_module
from pkgutil import iter_modules
from typing import Generic, TypeVar

Entry = TypeVar("Entry")
Decorated = TypeVar("Decorated")


class Registry(Mapping[str, Entry], Generic[Entry]):
    """Maps a type, in any case, to its latest entry. The keys are in lower case.

    `home` is the module or package that holds the entries. It is imported at the first look-up, so a new file there
    needs no line elsewhere, and a command pays only for the tables that it uses.
    """

    def __init__(self, home: str) -> None:
        self._home = home
        self._entries: dict[str, list[Entry]] = {}

    def add(self, entry: Entry, *types: str) -> None:
        for name in types:
            self._entries.setdefault(name.lower(), []).append(entry)

    def register(self, *types: str) -> Callable[[Decorated], Decorated]:
        """`add`, as a decorator."""

        def enter(entry: Decorated) -> Decorated:
            self.add(entry, *types)  # type: ignore[arg-type]
            return entry

        return enter

    def remove(self, name: str) -> None:
        del self._entries[name.lower()]

    def all(self, name: str) -> list[Entry]:
        """Every entry of a type, in the order of their definition."""
        return list(self._loaded.get(name.lower(), ()))

    def __getitem__(self, name: str) -> Entry:
        return self._loaded[name.lower()][-1]

    def __iter__(self) -> Iterator[str]:
        return iter(self._loaded)

    def __len__(self) -> int:
        return len(self._loaded)

    @cached_property
    def _loaded(self) -> dict[str, list[Entry]]:
        home = import_module(self._home)
        for module in iter_modules(getattr(home, "__path__", [])):
            import_module(f"{self._home}.{module.name}")
        return self._entries
