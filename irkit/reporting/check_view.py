"""What a device report says: in full, in short for a first look, and as one cell of a matrix."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import click

from irkit.analysis.cost import share_of_flops
from irkit.checker.cuts import Cut
from irkit.checker.verdicts import DeviceFinding
from irkit.diagnosis.check import DeviceReport
from irkit.linter.findings import Finding, Severity, tally
from irkit.reporting.findings_view import by_cause
from irkit.reporting.sheet import Advice, Sheet, Tone
from irkit.reporting.tables import Column, Row, Table, count
from irkit.reporting.terminal import screen_lines, verdict_first_text
from irkit.text import counted, listed, one_line, quantity, shape_text

PASS_CAVEAT = "A pass says that the compiler should take the model. It cannot rule out a fault on the hardware."
_SCREEN_LINES, _SCREEN_COLUMNS = 30, 80
_HOST_TYPES_SHOWN = 8
_BESIDE_THE_CURE = ("evidence", "early-blocker")
_TONES: dict[str, Tone] = {"supported": "good", "unknown": "warning", "refused": "error"}
# A blocker that costs the user something comes first.
_MILDNESS = {"rewrite": 1, "convert": 2}
_CAUSE_COLUMNS = (
    Column("type", "Type"),
    Column("count", "Layers", count),
    Column("cure", "Cure"),
    Column("layer", "First layer"),
    Column("message", "Why", is_long=True),
    Column("vendor_message", "The vendor's message", is_long=True),
    Column("others", "The other layers", is_long=True),
    Column("rule", "Rule", is_long=True),
    Column("evidence", "Evidence", is_long=True),
    Column("next_step", "Next", is_long=True),
)


def report_sheet(report: DeviceReport) -> Sheet:
    """Everything, for `-v`, a notebook and a page."""
    best, *others = _cures(report)
    tables = [_causes(report, "error", "Blockers"), _causes(report, "warning", "Warnings")]
    return Sheet(
        f"{report.model.path or report.model.name} (IR v{report.model.ir_version}) for {report.target}",
        f"{report.verdict} ({tally(report.findings)})",
        _TONES[report.verdict],
        tables=tables,
        advice=[best],
        notes=[*others, *(_note(each) for each in report.findings if each.severity == "note")],
        focus=next((row["layer"] for table in tables for row in table.rows if row["layer"] is not None), None),
    )


def report_text(report: DeviceReport, *, in_full: bool) -> str:
    """In short, it is the most that fits one screen."""
    sheet = report_sheet(report)
    if in_full:
        return verdict_first_text(sheet)
    for shorter in _abridgements(report, sheet):
        if screen_lines(text := verdict_first_text(shorter), _SCREEN_COLUMNS) <= _SCREEN_LINES:
            break
    return text


def plain_report_text(report: DeviceReport) -> str:
    return click.unstyle(report_text(report, in_full=True))


def _abridgements(report: DeviceReport, sheet: Sheet) -> Iterator[Sheet]:
    """Ever shorter. Each keeps the verdict, the best command and the first of the gravest causes."""
    table = sheet.tables[1 if report.ok else 0]
    general = (each for each in report.findings if each.severity == "note" and each.layer is None)
    notes = [_note(each) for each in general if report.ok or each.rule not in _BESIDE_THE_CURE]
    second_best = [replace(each, facts=()) for each in sheet.notes if each.command and not report.ok][:1]
    reasons = ["message", "next_step" if report.ok else "vendor_message"]

    def abridged(causes: int, long_columns: Sequence[str], extras: Sequence[Advice] = ()) -> Sheet:
        columns = [each for each in table.columns if not each.is_long or each.key in long_columns]
        shown = replace(table, columns=columns, rows=table.rows[:causes])
        pointer = _pointer(report, table.rows[causes:], [*sheet.advice, *extras])
        return replace(sheet, tables=[shown], notes=[*extras, *notes, *pointer])

    if len(table.rows) <= 1:
        yield abridged(1, reasons, second_best)
        yield abridged(1, reasons)
    for causes in range(min(len(table.rows), _SCREEN_LINES), 1, -1):
        yield abridged(causes, ["message"])
    yield abridged(1, ["message"])
    bare = [replace(each, facts=()) for each in sheet.advice]
    yield replace(abridged(1, ["message"]), advice=bare, notes=list(_pointer(report, table.rows[1:], bare)))


def _pointer(report: DeviceReport, left_out: Sequence[Row], shown: Sequence[Advice]) -> Iterator[Advice]:
    severities, commands = {each.severity for each in report.findings}, {each.command for each in shown}
    kinds = [cut.kind for cut in _offered(report) if cut.command not in commands]
    noun = "more cut" if any(each.label for each in shown) else "cut"
    rest = {
        counted(len(left_out), "more cause"): bool(left_out),
        "the warnings": severities >= {"error", "warning"},
        "the details": bool(severities - {"note"}),
        "a cut at the YOLO's heads" if kinds == ["yolo-heads"] else counted(len(kinds), noun): bool(kinds),
    }
    if named := [what for what, exists in rest.items() if exists]:
        yield Advice(f"Add -v to see {listed(named)}.")


def _offered(report: DeviceReport) -> list[Cut]:
    """A cut at a YOLO's heads may leave errors. It is then no advice, though scripts still find it in the report."""
    return [cut for cut in report.cuts if cut.is_cure]


def _cures(report: DeviceReport) -> Iterator[Advice]:
    """The best first. For a model that passes, that is what a pass means."""
    cuts = [_cut_advice(report, number, cut) for number, cut in enumerate(_offered(report), 1)]
    if report.cure is None:
        yield Advice(PASS_CAVEAT if report.verdict == "supported" else f"No blocker is known. {PASS_CAVEAT}")
    elif report.best_cut:
        yield cuts.pop(0)
    if report.cure and (report.cure.command or not report.best_cut):
        yield Advice(report.cure.message, report.cure.command)
    yield from cuts


def _cut_advice(report: DeviceReport, number: int, cut: Cut) -> Advice:
    outputs = zip(cut.outputs, cut.shapes, strict=True)
    is_open = any(-1 in shape for shape in cut.shapes)
    transfer = "a size that depends on the input" if is_open else quantity(cut.transfer_bytes, "B")
    left = [f"{layers:,} {kind}" for kind, layers in cut.host_types.items()]
    if len(left) > _HOST_TYPES_SHOWN:
        left[_HOST_TYPES_SHOWN:] = [f"{sum(list(cut.host_types.values())[_HOST_TYPES_SHOWN:]):,} others"]
    facts = [
        f"Outputs: {', '.join(f'{name} {shape_text(shape)}' for name, shape in outputs)}",
        f"On the device: {share_of_flops(cut.flops_share, report.model)}. To transfer: {transfer}.",
        f"Left for the host: {', '.join(left) or 'nothing'}.",
    ]
    worth = "It is optional." if report.ok else "The device takes the result."
    label = f"Cut {number}"
    return Advice(f"{label} {cut.purpose}. {worth}", cut.command, facts, label, cut.outputs)


def _note(finding: Finding) -> Advice:
    subject = "" if finding.layer is None else f"Layer {finding.layer!r}: "
    return Advice(f"Note: {subject}{finding.message} {finding.next_step or ''}".rstrip())


def _causes(report: DeviceReport, severity: Severity, title: str) -> Table:
    """One row for all the layers of which the same is said."""
    types = {layer.name: layer.type for layer in report.model.layers}

    def treatment(finding: Finding) -> str | None:
        return report.cure.treatment(finding) if report.cure and severity == "error" else None

    def row(first: Finding, *others: Finding) -> Row:
        is_cut = report.best_cut is not None and severity == "error"
        return {
            **first.to_dict(),
            "type": "The file" if first.layer is None else types.get(first.layer),
            "message": first.message.removeprefix(f"{types.get(first.layer or '')}: "),
            "count": None if first.layer is None else 1 + len(others),
            "cure": "cut" if is_cut else treatment(first),
            "others": [each.layer for each in others if each.layer is not None],
            "evidence": "; ".join(first.evidence) if isinstance(first, DeviceFinding) else None,
        }

    found = (each for each in report.findings if each.severity == severity)
    rows = [row(*group) for group in by_cause(found, lambda each: (each.rule, each.message, treatment(each)))]
    # Four open inputs must not crowd another kind of blocker off the screen.
    firsts = {(each["rule"], each["type"]): each for each in reversed(rows)}
    rows.sort(key=lambda each: (firsts[each["rule"], each["type"]] is not each, _MILDNESS.get(each["cure"], 0)))
    columns = {each.key: each for each in _CAUSE_COLUMNS if any(row[each.key] for row in rows)}
    return Table(title, list(columns.values()), rows, layer_key="layer" if "layer" in columns else None)


def table_text(rows: Sequence[Sequence[str]]) -> str:
    """Columns under a heading row."""
    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
    return "\n".join([click.style(lines[0], bold=True), *lines[1:]])


def matrix_cell(report: DeviceReport) -> str:
    errors = sum(each.severity == "error" for each in report.findings)
    count = f", {counted(errors, 'error')}" if errors else ""
    return f"{report.verdict} ({report.target.release}{count})"


def blocker_lines(report: DeviceReport) -> list[str]:
    """One line for each cause of a refusal, to go under a matrix."""
    lines = []
    errors = (each for each in report.findings if each.severity == "error")
    for first, *others in by_cause(errors, lambda each: each.message):
        more = f" and {len(others):,} more" if others else ""
        lines.append(
            one_line(f"  {first.message}" if first.layer is None else f"  {first.layer}{more}: {first.message}")
        )
    return lines
