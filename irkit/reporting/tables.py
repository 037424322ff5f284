"""Tables as data, so that the terminal, the notebook, the page and the CSV file show the same thing."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from irkit.text import one_line

Row = Mapping[str, Any]
# Where the decimal mark is a comma, a spreadsheet also starts a new cell at a semicolon.
_FORMULA_START = re.compile(r"(^|;)(?=\s*[=+\-@])")


@dataclass(frozen=True)
class Column:
    key: str
    """The key in each row, and the heading in a CSV file."""
    label: str
    number: Callable[[Any], str] | None = None
    """How to write a number. None for a column of text."""
    is_long: bool = False
    """Whether it holds sentences, which a terminal puts on a line of their own under the row."""

    def text(self, row: Row) -> str:
        value = row[self.key]
        if value is None:
            return ""
        return self.number(value) if self.number else one_line(_joined(value))


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[Column]
    rows: Sequence[Row]
    layer_key: str | None = None
    """The column that names a layer. On a page, it leads to that layer in the graph."""

    def csv_lines(self) -> list[str]:
        """The heading, then each row. Numbers keep every digit, and no text can start a formula."""
        keys = [column.key for column in self.columns]
        return [_csv_line(keys), *(_csv_line(row[key] for key in keys) for row in self.rows)]


def _joined(value: object) -> str:
    return ", ".join(value) if isinstance(value, (list, tuple)) else str(value)


def _csv_line(values: Iterable[object]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(map(_csv_cell, values))
    return line.getvalue()


def _csv_cell(value: object) -> object:
    if value is None or isinstance(value, (int, float)):
        return value
    return _FORMULA_START.sub(r"\1'", one_line(_joined(value)))


def count(value: int) -> str:
    return f"{value:,}"


def duration(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= 0.9995 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e6:.3g} us" if seconds else "0"


def figure(value: float) -> str:
    """Three digits, without an exponent where the number is of an everyday size."""
    return f"{value:.0f}" if 100 <= abs(value) < 1e6 else f"{value:.3g}"


def scientific(value: float) -> str:
    return f"{value:.1e}" if value else "0"
