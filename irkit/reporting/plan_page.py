"""A plan in a notebook and as a page."""

from irkit.analysis.dataflow import Dataflow
from irkit.fitting.plan import Plan
from irkit.ir.model import Model
from irkit.reporting.diagram import Diagram, Mark
from irkit.reporting.html import notebook_html, page_html
from irkit.reporting.model_view import with_model
from irkit.reporting.plan_view import plan_sheet
from irkit.reporting.sheet import Sheet

_LEGEND = {"device": "Device", "warning": "Rewritten for the device", "host": "Host"}


def plan_cell(plan: Plan) -> str:
    return notebook_html(plan_sheet(plan))


def plan_page(model: Model, plan: Plan, sheet: Sheet) -> str:
    """Draws the plan on the model that it was made from, whose layers the user knows."""
    folded = Dataflow(model).fixed  # these follow from shapes and constants, and belong to neither side
    marks = {layer.name: Mark(place="device") for layer in model.layers if layer.id not in folded}
    hosted = {change.layer for change in plan.changes if change.action == "host"}
    for change in plan.changes:
        mark = marks.setdefault(change.layer, Mark())
        if change.action == "host":
            mark.place, mark.badge = "host", "refused" if change.refused else ""
            mark.findings.append(("note", change.detail))
        else:
            mark.badge = mark.badge or "rewritten"
            mark.findings.append(("note" if change.layer in hosted else "warning", f"Rewritten. {change.detail}"))
    return page_html(with_model(sheet, model), Diagram(model, marks, _LEGEND, sheet.cuts, focus=sheet.focus))
