"""Renders a sheet as plain lines. Nothing is wrapped or cut, so a name or a command can be copied whole."""

import math
from collections.abc import Iterable, Iterator

import click
from rich.cells import cell_len

from irkit.reporting.sheet import Advice, Sheet
from irkit.reporting.tables import Table
from irkit.text import one_line

_WIDEST_PADDING = 48  # one long name should not push every row off the screen
_COLOURS = {"good": "green", "warning": "yellow", "error": "red"}


def sheet_text(sheet: Sheet) -> str:
    """For a long report: the verdict and the advice come last, where the eye lands."""
    width = max((len(label) for label, _ in sheet.figures), default=0)
    heading = [sheet.title, *(f"  {label:<{width}}  {value}" for label, value in sheet.figures)]
    return _blocks([_lines(heading), *map(table_text, sheet.tables), conclusion_text(sheet)])


def conclusion_text(sheet: Sheet) -> str:
    """The verdict and all advice, with no table."""
    said = (line for advice in sheet.remarks for line in _advice_lines(advice))
    return _lines(filter(None, [sheet.verdict, *said]))


def verdict_first_text(sheet: Sheet) -> str:
    """For a report that is read from the top. Print it with `click.echo`, which drops the colours in a pipe."""
    verdict = click.style(one_line(sheet.verdict), fg=_COLOURS.get(sheet.tone), bold=True)
    return _blocks(
        [
            f"{one_line(sheet.title)}: {verdict}",
            *(_lines(_advice_lines(each)) for each in sheet.advice),
            *map(table_text, sheet.tables),
            *(_lines(_advice_lines(each)) for each in sheet.notes if each.command),
            _lines(line for each in sheet.notes if not each.command for line in _advice_lines(each)),
        ]
    )


def screen_lines(text: str, columns: int) -> int:
    """How many lines a terminal of that width needs for the text."""
    return sum(math.ceil(cell_len(line) / columns) or 1 for line in click.unstyle(text).split("\n"))


def table_text(table: Table) -> str:
    if not table.rows:
        return ""
    columns = [column for column in table.columns if not column.is_long]
    grid = [[column.label for column in columns], *([column.text(row) for column in columns] for row in table.rows)]
    widths = [min(max(map(cell_len, texts)), _WIDEST_PADDING) for texts in zip(*grid, strict=True)]

    def aligned(texts: list[str]) -> str:
        cells = []
        for text, width, column in zip(texts, widths, columns, strict=True):
            padding = " " * (width - cell_len(text))
            cells.append(padding + text if column.number else text + padding)
        return ("  " + "  ".join(cells)).rstrip()

    lines = [table.title, aligned(grid[0])]
    for row, texts in zip(table.rows, grid[1:], strict=True):
        lines.append(aligned(texts))
        lines += [f"    {each.label}: {each.text(row)}" for each in table.columns if each.is_long and row[each.key]]
    return "\n".join(lines)


def _advice_lines(advice: Advice) -> Iterator[str]:
    yield advice.text
    yield from (f"  {line}" for line in filter(None, [advice.command, *advice.facts]))


def _lines(lines: Iterable[str]) -> str:
    return "\n".join(map(one_line, lines))


def _blocks(blocks: Iterable[str]) -> str:
    return "\n\n".join(filter(None, blocks))
