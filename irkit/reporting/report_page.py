"""The report of a check or of lint, in a notebook and as a page."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import click

from irkit.checker.cuts import Cut
from irkit.diagnosis.check import DeviceReport
from irkit.linter.findings import Finding, Report, gravest_first, tally
from irkit.reporting.check_view import PASS_CAVEAT, report_text
from irkit.reporting.diagram import Diagram, Mark
from irkit.reporting.html import notebook_html, page_html
from irkit.reporting.model_view import layer_table, model_figures
from irkit.reporting.sheet import Advice, Sheet, Tone, titled
from irkit.reporting.tables import Column, Table, count, percent
from irkit.text import quantity, shape_text

_TONES: dict[str, Tone] = {"supported": "good", "unknown": "warning", "refused": "error"}
_FINDING_COLUMNS = (
    Column("severity", "Severity"),
    Column("layer", "Layer"),
    Column("rule", "Rule"),
    Column("message", "Message"),
    Column("vendor_message", "The vendor's message"),
    Column("next_step", "Next step"),
)
_CUT_COLUMNS = (
    Column("number", "Cut", count),
    Column("outputs", "Outputs"),
    Column("flops_share", "FLOPs on the device", percent),
    Column("transfer_bytes", "To transfer", lambda size: quantity(size, "B")),
    Column("host_types", "Left for the host"),
    Column("remaining", "Still refused"),
)


def plain_report_text(report: DeviceReport) -> str:
    return click.unstyle(report_text(report))


def report_cell(report: Report) -> str:
    if not isinstance(report, DeviceReport):
        tone: Tone = "good" if report.ok else "error"
        return notebook_html(Sheet("Lint", tally(report.findings), tone, tables=[_finding_table(report.findings)]))
    return notebook_html(_sheet(report))


def report_page(report: DeviceReport) -> str:
    marks: defaultdict[str, Mark] = defaultdict(Mark)
    for finding in gravest_first(report.findings):
        if finding.layer is not None:
            marks[finding.layer].findings.append((finding.severity, _full_text(finding)))
    legend = {"error": "Blocker", "warning": "Warning"}
    if report.cuts:
        legend |= {"device": "Device", "host": "Host"}
    diagram = Diagram(report.model, marks, legend, _cut_lines(report.cuts), True, focus=next(iter(marks), None))
    sheet = _sheet(report)
    return page_html(replace(sheet, tables=[*sheet.tables, layer_table(report.model)]), diagram)


def _sheet(report: DeviceReport) -> Sheet:
    verdict = f"{report.verdict.capitalize()}: {tally(report.findings)}." + (f" {PASS_CAVEAT}" if report.ok else "")
    whole_file = [each for each in report.findings if each.layer is None and each.severity == "error"]
    advice = [Advice(_full_text(finding)) for finding in whole_file]
    if report.fit_command:
        advice.append(Advice("To keep every output, let irkit fit the model to the device:", report.fit_command))
    tables = [_finding_table(report.findings), _cut_table(report.cuts)]
    title = titled(f"check for {report.target}", report.model)
    return Sheet(
        title, verdict, _TONES[report.verdict], model_figures(report.model), tables, advice, _cut_lines(report.cuts)
    )


def _full_text(finding: Finding) -> str:
    vendor = finding.vendor_message and f"The vendor's message: {finding.vendor_message}"
    return "\n".join(filter(None, [finding.message, vendor, finding.next_step and f"Next: {finding.next_step}"]))


def _finding_table(findings: Sequence[Finding]) -> Table:
    rows = [finding.to_dict() for finding in gravest_first(findings)]
    return Table("Findings", _FINDING_COLUMNS, rows, layer_key="layer")


def _cut_table(cuts: Sequence[Cut]) -> Table:
    rows = [
        {
            **cut.to_dict(),
            "number": number,
            "outputs": [f"{name} {shape_text(shape)}" for name, shape in zip(cut.outputs, cut.shapes, strict=True)],
            "host_types": [f"{layers} {kind}" for kind, layers in cut.host_types.items()],
        }
        for number, cut in enumerate(cuts, 1)
    ]
    return Table("Suggested cuts", _CUT_COLUMNS, rows)


def _cut_lines(cuts: Sequence[Cut]) -> list[Advice]:
    return [
        Advice(
            f"{cut.title}: {quantity(cut.transfer_bytes, 'B')} to transfer."
            + (" It is not a cure: blockers remain above it." if cut.remaining else ""),
            cut.command,
            label=f"Cut {number}",
            outputs=cut.outputs,
        )
        for number, cut in enumerate(cuts, 1)
    ]
