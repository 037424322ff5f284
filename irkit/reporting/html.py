"""Renders a sheet as a notebook cell, or as one page that needs nothing else."""

import math
import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup

from irkit import __version__
from irkit.reporting.charts import Axis, Chart
from irkit.reporting.diagram import Diagram, diagram_data
from irkit.reporting.sheet import Sheet
from irkit.reporting.tables import Column, Row, Table
from irkit.text import printable

_SCRIPTS = (
    "dom.js",
    "wires.js",
    "graph.js",
    "overview.js",
    "camera.js",
    "picks.js",
    "details.js",
    "search.js",
    "keyboard.js",
    "tables.js",
    "charts.js",
    "main.js",
)
_NOTEBOOK_ROWS = 15


def notebook_html(sheet: Sheet) -> str:
    """Static markup, since a notebook that is not trusted runs no script."""
    return _templates().get_template("notebook.html.j2").render(sheet=sheet, most_rows=_NOTEBOOK_ROWS)


def page_html(sheet: Sheet, diagram: Diagram, charts: Sequence[Chart] = ()) -> str:
    types = {layer.name: layer.type for layer in diagram.model.layers}
    data = {
        "graph": diagram_data(diagram),
        "tables": [_table_data(table, types) for table in sheet.tables if table.rows],
        "charts": [_chart_data(chart) for chart in charts],
    }
    template = _templates().get_template("page.html.j2")
    return template.render(
        sheet=sheet,
        diagram=diagram,
        data=data,
        style=_asset("page.css"),
        script=Markup("\n").join(map(_asset, _SCRIPTS)),
        version=__version__,
    )


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["printable"] = printable
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return templates


def _asset(name: str) -> Markup:
    return Markup((files(__package__) / "assets" / name).read_text(encoding="utf-8"))


def _table_data(table: Table, types: Mapping[str, str]) -> dict[str, Any]:
    def type_of(row: Row) -> str:
        return printable(row.get("type") or (types.get(row[table.layer_key], "") if table.layer_key else ""))

    heading, *lines = table.csv_lines()
    keys = [column.key for column in table.columns]
    return {
        "title": table.title,
        "columns": [{"label": column.label, "numeric": column.number is not None} for column in table.columns],
        "layerColumn": keys.index(table.layer_key) if table.layer_key else None,
        "csv": heading,
        "rows": [
            {
                "texts": [column.text(row) for column in table.columns],
                "numbers": [_sort_number(column, row) for column in table.columns],
                "type": type_of(row),
                "csv": line,
            }
            for row, line in zip(table.rows, lines, strict=True)
        ],
    }


def _sort_number(column: Column, row: Row) -> float | None:
    value = row[column.key]
    if column.number is None or value is None:
        return None
    return value if math.isfinite(value) else sys.float_info.max  # JSON has no infinity


def _chart_data(chart: Chart) -> dict[str, Any]:
    def holds(axis: Axis, value: float) -> bool:
        return math.isfinite(value) and (value > 0 or not axis.logarithmic)

    data = asdict(chart)
    for series, given in zip(data["series"], chart.series, strict=True):
        points = [point for point in given.points if holds(chart.x, point.x) and holds(chart.y, point.y)]
        series["points"] = [{**point._asdict(), "layer": point.layer and printable(point.layer)} for point in points]
    return data
