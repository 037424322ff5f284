"""irkit's errors, as the types that old scripts catch."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from irkit.errors import IrkitError


class EngineError(IrkitError, RuntimeError):
    """What the engine's native code raised."""


class ArgumentError(IrkitError, ValueError, AttributeError, AssertionError):
    """The engine's Python code raised any of these three for a wrong argument."""


class NotOfferedError(EngineError, AttributeError):
    """Scripts probe with `hasattr` for what only some releases had."""


@contextmanager
def as_engine_errors() -> Iterator[None]:
    try:
        yield
    except (EngineError, ArgumentError):
        raise
    except IrkitError as error:
        raise EngineError(str(error)).at(error.layer) from None


def not_offered(what: str) -> NotOfferedError:
    return NotOfferedError(f"irkit.inference_engine does not offer {what}. docs/old-scripts.md says what to use.")


class Partial:
    """A class that stands in for part of the vendor's, and says so when it is asked for the rest."""

    def __getattr__(self, name: str) -> NoReturn:
        raise not_offered(f"{type(self).__name__}.{name}")
