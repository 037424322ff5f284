"""A plan in a notebook and as a page."""

from dataclasses import asdict, replace

from irkit.checker.device import release_title
from irkit.fitting.plan import Plan
from irkit.ir.model import Model, Tensor
from irkit.reporting.diagram import Diagram, Mark
from irkit.reporting.html import notebook_html, page_html
from irkit.reporting.model_view import layer_table, model_figures
from irkit.reporting.sheet import Advice, Sheet, titled
from irkit.reporting.tables import Column, Table, count

_PART_COLUMNS = (
    Column("number", "Part", count),
    Column("device", "Runs on"),
    Column("layers", "Layers", count),
    Column("inputs", "Inputs"),
    Column("outputs", "Outputs"),
)
_CHANGE_COLUMNS = (
    Column("layer", "Layer"),
    Column("type", "Type"),
    Column("action", "Change"),
    Column("detail", "Detail"),
)
_LEGEND = {"device": "Device", "host": "Host", "error": "Blocker", "warning": "Rewritten"}


def plan_cell(plan: Plan) -> str:
    return notebook_html(_sheet(plan, None))


def plan_page(model: Model, plan: Plan) -> str:
    """Draws the plan on the model that it was made from, whose layers the user knows."""
    marks = {layer.name: Mark(place="device") for layer in model.layers}
    for change in plan.changes:
        mark = marks.setdefault(change.layer, Mark())
        if change.action == "host":
            mark.place = "host"
            mark.findings.append(("error" if change.refused else "note", change.detail))
        else:
            mark.findings.append(("warning", f"Rewritten. {change.detail}"))
    ends = [
        Advice(
            f"ends here, on {part.place}.", label=f"Part {number}", outputs=[port.name for port in part.model.outputs]
        )
        for number, part in enumerate(plan.parts[:-1], 1)
    ]
    changes = sorted(plan.changes, key=lambda change: not change.refused)
    diagram = Diagram(model, marks, _LEGEND, ends, focus=changes[0].layer if changes else None)
    sheet = replace(_sheet(plan, model), notes=ends)
    return page_html(replace(sheet, figures=model_figures(model), tables=[*sheet.tables, layer_table(model)]), diagram)


def _sheet(plan: Plan, model: Model | None) -> Sheet:
    def listed(ports: list[Tensor]) -> list[str]:
        return [f"{port.name} {port.shape_text}" for port in ports]

    parts = [
        {
            "number": number,
            "device": part.place,
            "layers": len(part.model.layers),
            "inputs": listed(part.model.inputs),
            "outputs": listed(part.model.outputs),
        }
        for number, part in enumerate(plan.parts, 1)
    ]
    tables = [
        Table("Parts", _PART_COLUMNS, parts),
        Table("Changes", _CHANGE_COLUMNS, [asdict(change) for change in plan.changes], layer_key="layer"),
    ]
    title = titled(f"fitted to {plan.device.upper()} on {release_title(plan.release)}", model)
    return Sheet(title, str(plan).splitlines()[0], "good", tables=tables, advice=[Advice(note) for note in plan.notes])
