"""What a report says, apart from the medium that shows it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from irkit.checker.cuts import model_words
from irkit.ir.model import Model
from irkit.reporting.tables import Table
from irkit.text import shell_command

Tone = Literal["good", "warning", "error", "plain"]


@dataclass(frozen=True)
class Advice:
    text: str
    command: str | None = None
    """A line to paste into a shell."""
    facts: Sequence[str] = ()
    """Short lines after the command."""
    label: str = ""
    """For advice that a page draws as a line through the graph: the name of that line."""
    outputs: Sequence[str] = ()
    """The tensors that the line crosses."""


@dataclass(frozen=True)
class Sheet:
    """The one description of a result. A terminal, a notebook and a page only lay it out."""

    title: str
    verdict: str = ""
    tone: Tone = "plain"
    figures: Sequence[tuple[str, str]] = ()
    """Labels and their values."""
    tables: Sequence[Table] = ()
    advice: Sequence[Advice] = ()
    """What goes with the verdict, the most useful first."""
    notes: Sequence[Advice] = ()
    """What can wait until after the tables."""
    focus: str | None = None
    """The layer that the sheet names first. A page opens there."""

    @property
    def remarks(self) -> list[Advice]:
        return [*self.advice, *self.notes]

    @property
    def cuts(self) -> list[Advice]:
        return [each for each in self.remarks if each.label]


def said(lines: Iterable[str]) -> Sheet:
    return Sheet("", advice=[Advice(line) for line in lines])


def titled(subject: str, model: Model | None) -> str:
    return f"{model.path.name}: {subject}" if model and model.path else subject


def cut_command(model: Model | None, outputs: Sequence[str]) -> str:
    return editing_command("cut", model, [word for name in outputs for word in ("--output", name)], "cut.xml")


def editing_command(name: str, model: Model | None, options: Sequence[str], target: str) -> str:
    return shell_command(["irkit", name, *(model_words(model) if model else ["model.xml"]), *options, "-o", target])
