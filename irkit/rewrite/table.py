"""The rules for each op. Those of one op are tried in the order of their definition."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from typing import TypeVar

from irkit.ir.model import Layer
from irkit.rewrite.driver import Rule
from irkit.rewrite.folding import as_constant

AnyRule = TypeVar("AnyRule", bound=Rule)
_OLDER: defaultdict[str, list[Rule]] = defaultdict(list)
_EQUIVALENT: defaultdict[str, list[Rule]] = defaultdict(list)


def older(*types: str) -> Callable[[AnyRule], AnyRule]:
    """Enters a rule that says an op in an earlier version of itself."""
    return _entry(_OLDER, types)


def equivalent(*types: str) -> Callable[[AnyRule], AnyRule]:
    """Enters a rule that says an op in other ops, or in a form that more devices take."""
    return _entry(_EQUIVALENT, types)


def _entry(table: defaultdict[str, list[Rule]], types: tuple[str, ...]) -> Callable[[AnyRule], AnyRule]:
    def enter(rule: AnyRule) -> AnyRule:
        for each in types:
            table[each.lower()].append(rule)
        return rule

    return enter


@cache
def _load() -> None:
    package = import_module("irkit.rewrite.modern")
    for module in iter_modules(package.__path__):
        import_module(f"{package.__name__}.{module.name}")


def lowering_rules(layer: Layer) -> list[Rule]:
    """For a layer that a release cannot read."""
    _load()
    return [as_constant, *_OLDER.get(layer.kind, ()), *_EQUIVALENT.get(layer.kind, ())]


def device_rules(layer: Layer) -> list[Rule]:
    """For a layer that a device refuses."""
    _load()
    return [as_constant, *_EQUIVALENT.get(layer.kind, ())]
