"""Every error that a user's input can cause."""

import difflib
from collections.abc import Iterable


class IrkitError(Exception):
    """The base of every error that the user's input can cause."""

    layer: str | None = None
    """The name of the layer at fault, where there is one."""

    def at(self, layer: str | None) -> "IrkitError":
        """The same error, as the fault of this layer."""
        self.layer = layer
        return self


class FileError(IrkitError):
    """A file cannot be read or written, or is not what it should be."""


class WeightsError(FileError):
    """The .bin is missing, short or not the model's."""


class ModelError(IrkitError):
    """The model contradicts itself or the definition of one of its layers."""


class UnsupportedError(IrkitError):
    """The request is valid, but irkit cannot do it exactly."""


class InputError(IrkitError):
    """An argument or the input data does not fit the model."""


class InputWarning(UserWarning):
    """Input data had to change to fit the model."""


class LimitError(IrkitError):
    """The input is larger than a limit that the user can raise."""


class UnknownNameError(InputError, KeyError):
    """No layer or tensor has this name."""

    def __str__(self) -> str:
        return str(self.args[0])  # KeyError would quote the whole message


def unknown_name(kind: str, name: object, known: Iterable[str]) -> UnknownNameError:
    """An error that offers the nearest known names."""
    names = list(dict.fromkeys(known))
    wanted = str(name).lower()
    near = [each for each in names if wanted and wanted in each.lower()][:3]
    near = list(dict.fromkeys(difflib.get_close_matches(str(name), names, 3, 0.5) + near))[:4]
    if near:
        hint = "Nearest: " + ", ".join(map(repr, near))
    else:
        hint = "Known: " + (", ".join(map(repr, names[:8])) or "none") + (" and more" if len(names) > 8 else "")
    return UnknownNameError(f"There is no {kind} named {name!r}. {hint}.")
