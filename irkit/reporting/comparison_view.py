"""A comparison in a terminal, in a notebook and as a page."""

import math
from collections.abc import Sequence
from dataclasses import asdict, replace

from irkit.diagnosis.compare.comparison import Comparison, LayerDifference
from irkit.diagnosis.compare.remedies import Remedy
from irkit.ir.model import Model
from irkit.reporting.charts import Axis, Chart, Point, Series
from irkit.reporting.diagram import Diagram, Mark
from irkit.reporting.html import notebook_html, page_html
from irkit.reporting.sheet import Advice, Sheet, cut_command, editing_command, titled
from irkit.reporting.tables import Column, Table, count, figure, scientific
from irkit.reporting.terminal import sheet_text

_WORST_SHOWN = 8
_COOLEST_ERROR = 1e-4  # below the rounding of one FP16 value
_LAYER_COLUMNS = (
    Column("depth", "Depth", count),
    Column("name", "Layer"),
    Column("type", "Type"),
    Column("own_error", "Own error", scientific),
    Column("inherited_error", "Inherited", scientific),
    Column("error", "Error", scientific),
    Column("size", "Largest value", figure),
    Column("remark", "Remark"),
)
_OUTPUT_COLUMNS = (
    Column("name", "Output"),
    Column("kind", "Compared as"),
    Column("error", "Error", scientific),
    Column("result", "Result"),
)


def comparison_sheet(found: Comparison, model: Model | None = None, data: Sequence[str] = ()) -> Sheet:
    """`data` holds the options that gave the input, for a command that needs the same."""
    figures = [
        ("Layers compared", count(len(found.layers))),
        ("Tolerance", f"{found.rtol:g}" + (f" + {found.atol:g} absolute" if found.atol else "")),
        ("First overflow", found.first_overflow or "none"),
        ("First underflow", found.first_underflow or "none"),
    ]
    worst = _worst_table(found)
    return Sheet(
        titled(found.subject, model),
        found.verdict,
        "good" if found.ok else "error",
        figures,
        [worst, _output_table(found)],
        [_remedy(each, model, data) for each in found.remedies],
        [Advice(f"Note: {note}") for note in found.notes],
        focus=found.named_layer or next((row["name"] for row in worst.rows), None),
    )


def comparison_text(found: Comparison, sheet: Sheet, *, every_layer: bool = False) -> str:
    return sheet_text(replace(sheet, tables=[layer_table(found), *sheet.tables[1:]]) if every_layer else sheet)


def comparison_cell(found: Comparison) -> str:
    return notebook_html(comparison_sheet(found))


def comparison_page(model: Model, found: Comparison, sheet: Sheet) -> str:
    marks = {layer.name: _mark(layer, found.rtol) for layer in found.layers}
    legend = {"heat": "Error", "error": "Overflow or rounded index", "warning": "Underflow"}
    diagram = Diagram(model, marks, legend, sheet.cuts, focus=sheet.focus)
    return page_html(replace(sheet, tables=[*sheet.tables, layer_table(found)]), diagram, [_error_chart(found)])


def layer_table(found: Comparison) -> Table:
    rows = [{"depth": depth, **asdict(layer), "remark": _remark(layer)} for depth, layer in enumerate(found.layers)]
    return Table("Layers", _LAYER_COLUMNS, rows, layer_key="name")


def _worst_table(found: Comparison) -> Table:
    """Those at which the error starts or grows, whether they make it or magnify it."""
    rows = [row for row in layer_table(found).rows if _added(found.layers[row["depth"]]) > 0]
    rows.sort(key=lambda row: _added(found.layers[row["depth"]]), reverse=True)
    return Table("Layers that add the most error", _LAYER_COLUMNS, rows[:_WORST_SHOWN], layer_key="name")


def _added(layer: LayerDifference) -> float:
    growth = layer.error - layer.inherited_error if layer.error > layer.inherited_error else 0
    return max(layer.own_error, growth)


def _output_table(found: Comparison) -> Table:
    rows = [{**asdict(output), "result": "agrees" if output.ok else "differs"} for output in found.outputs]
    return Table("Outputs", _OUTPUT_COLUMNS, rows)


def _remedy(remedy: Remedy, model: Model | None, data: Sequence[str]) -> Advice:
    text = f"Remedy: {remedy.message}"
    if remedy.outputs:
        return Advice(text, cut_command(model, remedy.outputs), label="Cut", outputs=remedy.outputs)
    return Advice(text, editing_command("mend", model, data, "mended.xml") if remedy.kind == "mend" else None)


def _remark(layer: LayerDifference) -> str:
    remarks = {"overflow": layer.overflow, "underflow": layer.underflow, "rounded index": layer.rounds_index}
    remarks[layer.kind] = layer.kind != "tensor"
    return ", ".join(remark for remark, applies in remarks.items() if applies)


def _mark(layer: LayerDifference, rtol: float) -> Mark:
    findings = []
    if layer.overflow:
        findings.append(("error", "This layer overflows: it makes infinities or NaNs."))
    if layer.underflow:
        findings.append(("warning", "This layer underflows: its values or weights are too small for FP16."))
    if layer.rounds_index:
        findings.append(("error", "This layer holds an index in a float, and FP16 rounds it to another."))
    hottest = max(rtol, 10 * _COOLEST_ERROR)
    heat = math.log(min(max(layer.error, _COOLEST_ERROR), hottest) / _COOLEST_ERROR, hottest / _COOLEST_ERROR)
    return Mark(findings, heat=0 if findings else heat**3, badge=scientific(layer.error))


def _error_chart(found: Comparison) -> Chart:
    layers = list(enumerate(found.layers))
    finite = [value for layer in found.layers for value in (layer.error, layer.own_error) if value < math.inf]
    top = max([1.0, *finite])
    series = [
        Series("Tolerance", "guide", [Point(0, found.rtol), Point(len(layers) - 1, found.rtol)]),
        Series("Error", "line", [Point(depth, layer.error, layer.name) for depth, layer in layers]),
        Series("Own error", "warm-dots", [Point(depth, layer.own_error, layer.name) for depth, layer in layers]),
        Series(
            f"Infinite, drawn at {top:.3g}",
            "error-dots",
            [Point(depth, top, layer.name) for depth, layer in layers if layer.error == math.inf],
        ),
    ]
    caption = (
        "Own error is what a layer makes from exact inputs. Errors of zero are not drawn. Click a dot to see its layer."
    )
    return Chart("Error against depth", caption, Axis("Layer, in running order", False), Axis("Relative error"), series)
