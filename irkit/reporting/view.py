"""What a report says, apart from the medium that shows it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from irkit.ir.model import Model
from irkit.reporting.tables import Table
from irkit.text import shell_command

Tone = Literal["good", "warning", "error", "plain"]


@dataclass(frozen=True)
class Advice:
    text: str
    command: str | None = None
    """A line to paste into a shell."""


@dataclass(frozen=True)
class View:
    title: str
    verdict: str = ""
    tone: Tone = "plain"
    figures: Sequence[tuple[str, str]] = ()
    """Labels and their values."""
    tables: Sequence[Table] = ()
    advice: Sequence[Advice] = ()


def titled(subject: str, model: Model | None) -> str:
    return f"{model.path.name}: {subject}" if model and model.path else subject


def cut_command(model: Model | None, outputs: Sequence[str]) -> str:
    path = model and model.path
    words: list[object] = ["irkit", "cut", path or "model.xml"]
    if model and path and model.weights and model.weights.path.with_suffix("") != path.absolute().with_suffix(""):
        words += ["-w", model.weights.path]
    return shell_command([*words, *(word for name in outputs for word in ("--output", name)), "-o", "cut.xml"])
