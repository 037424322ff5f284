"""Renders a sheet as plain lines. Nothing is wrapped or cut, so a name or a command can be copied whole."""

from rich.cells import cell_len

from irkit.reporting.sheet import Sheet
from irkit.reporting.tables import Table
from irkit.text import one_line

_WIDEST_PADDING = 48  # one long name should not push every row off the screen


def sheet_text(sheet: Sheet) -> str:
    """The verdict and the advice come last, where the eye lands."""
    width = max((len(label) for label, _ in sheet.figures), default=0)
    heading = [sheet.title, *(f"  {label:<{width}}  {value}" for label, value in sheet.figures)]
    blocks = [_lines(heading), *(table_text(table) for table in sheet.tables if table.rows)]
    ending = [sheet.verdict] if sheet.verdict else []
    for advice in sheet.advice:
        ending += [advice.text, f"  {advice.command}"] if advice.command else [advice.text]
    return "\n\n".join([*blocks, _lines(ending)] if ending else blocks)


def table_text(table: Table) -> str:
    grid = [[column.label for column in table.columns]]
    grid += [[column.text(row) for column in table.columns] for row in table.rows]
    widths = [min(max(map(cell_len, texts)), _WIDEST_PADDING) for texts in zip(*grid, strict=True)]
    lines = [table.title]
    for texts in grid:
        cells = []
        for text, width, column in zip(texts, widths, table.columns, strict=True):
            padding = " " * (width - cell_len(text))
            cells.append(padding + text if column.number else text + padding)
        lines.append(("  " + "  ".join(cells)).rstrip())
    return "\n".join(lines)


def _lines(lines: list[str]) -> str:
    return "\n".join(map(one_line, lines))
