"""The report of a check or of lint, in a notebook and as a page."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from irkit.diagnosis.check import DeviceReport
from irkit.linter.findings import Finding, Report, gravest_first, tally
from irkit.reporting.check_view import report_sheet
from irkit.reporting.diagram import Diagram, Mark
from irkit.reporting.html import notebook_html, page_html
from irkit.reporting.model_view import with_model
from irkit.reporting.sheet import Sheet, Tone
from irkit.reporting.tables import Column, Table

_FINDING_COLUMNS = (
    Column("severity", "Severity"),
    Column("layer", "Layer"),
    Column("rule", "Rule"),
    Column("message", "Message"),
    Column("vendor_message", "The vendor's message"),
    Column("next_step", "Next step"),
)


def report_cell(report: Report) -> str:
    if isinstance(report, DeviceReport):
        return notebook_html(report_sheet(report))
    tone: Tone = "good" if report.ok else "error"
    return notebook_html(Sheet("Lint", tally(report.findings), tone, tables=[_finding_table(report.findings)]))


def report_page(report: DeviceReport) -> str:
    marks: defaultdict[str, Mark] = defaultdict(Mark)
    for finding in gravest_first(report.findings):
        if finding.layer is not None:
            marks[finding.layer].findings.append((finding.severity, _full_text(finding)))
    sheet = report_sheet(report)
    legend = {"error": "Blocker", "warning": "Warning"} | ({"device": "Device", "host": "Host"} if sheet.cuts else {})
    sheet = with_model(replace(sheet, tables=[*sheet.tables, _finding_table(report.findings)]), report.model)
    return page_html(sheet, Diagram(report.model, marks, legend, sheet.cuts, cuts_divide=True, focus=sheet.focus))


def _full_text(finding: Finding) -> str:
    vendor = finding.vendor_message and f"The vendor's message: {finding.vendor_message}"
    return "\n".join(filter(None, [finding.message, vendor, finding.next_step and f"Next: {finding.next_step}"]))


def _finding_table(findings: Sequence[Finding]) -> Table:
    rows = [finding.to_dict() for finding in gravest_first(findings)]
    return Table("Findings", _FINDING_COLUMNS, rows, layer_key="layer")
