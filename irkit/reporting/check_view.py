"""Device reports in a terminal. Nothing is wrapped, so a command or a vendor's message can be copied whole."""

from collections.abc import Sequence

import click

from irkit.checker.cuts import Cut
from irkit.checker.verdicts import DeviceFinding
from irkit.diagnosis.check import DeviceReport
from irkit.linter.findings import Finding, tally
from irkit.reporting.findings_view import by_cause, findings_text
from irkit.text import counted, one_line, quantity, shape_text

_COLOURS = {"refused": "red", "unknown": "yellow", "supported": "green", "error": "red", "warning": "yellow"}
_NAMES_PER_LINE, _HOST_TYPES_SHOWN, _DOUBTED_LAYERS_SHOWN = 4, 8, 8
PASS_CAVEAT = "A pass says that the compiler should take the model. It cannot rule out a fault on the hardware."


def report_text(report: DeviceReport) -> str:
    """Print it with `click.echo`, which drops the colours in a pipe."""
    judged = [each for each in report.findings if isinstance(each, DeviceFinding)]
    others = [each for each in report.findings if not isinstance(each, DeviceFinding)]
    heading = f"{one_line(str(report.model.path or report.model.name))} (IR v{report.model.ir_version}) for "
    sections = [
        heading + f"{one_line(str(report.target))}: {_coloured(report.verdict)} ({tally(report.findings)})",
        *(_cause_text(group) for group in by_cause(judged, lambda each: (each.rule, each.message))),
        findings_text(others),
        *(_cut_text(number, cut) for number, cut in enumerate(report.cuts, 1)),
    ]
    if report.cuts and any(each.severity == "error" and each.layer is None for each in judged):
        sections.append("A cut removes layers. It does not cure an error of the file as a whole.")
    if report.fit_command:
        offer = "To keep every output, let irkit convert the model, rewrite layers and move the rest to the host:"
        sections.append(f"{offer}\n  {one_line(report.fit_command)}")
    if report.ok:
        sections.append(PASS_CAVEAT if report.verdict == "supported" else "No blocker is known. " + PASS_CAVEAT)
    return "\n\n".join(filter(None, sections))


def _coloured(word: str) -> str:
    return click.style(word, fg=_COLOURS.get(word), bold=True)


def _cause_text(group: list[DeviceFinding]) -> str:
    first = group[0]
    lines = [f"{_coloured(first.severity)} [{one_line(first.rule)}] {one_line(first.message)}", *_layer_lines(group)]
    if first.vendor_message:
        lines.append(f"  The vendor's message: {one_line(first.vendor_message)}")
    if first.evidence:
        lines.append(f"  Evidence: {one_line('; '.join(first.evidence))}")
    if first.next_step:
        lines.append(f"  Next: {one_line(first.next_step)}")
    return "\n".join(lines)


def _layer_lines(group: Sequence[Finding]) -> list[str]:
    """Every blocker is named, since each must be mended."""
    names = [click.style(one_line(each.layer), bold=True) for each in group if each.layer is not None]
    label = "  Layer: " if len(names) == 1 else f"  {len(names):,} layers: "
    if group[0].severity != "error" and len(names) > _DOUBTED_LAYERS_SHOWN:
        names[_DOUBTED_LAYERS_SHOWN - 1 :] = ["... (--json lists them all)"]
    rows = [", ".join(names[start : start + _NAMES_PER_LINE]) for start in range(0, len(names), _NAMES_PER_LINE)]
    return [(label if not number else " " * len(label)) + row for number, row in enumerate(rows)]


def _cut_text(number: int, cut: Cut) -> str:
    outputs = (f"{one_line(name)} {shape_text(shape)}" for name, shape in zip(cut.outputs, cut.shapes, strict=True))
    left = [f"{count:,} {one_line(name)}" for name, count in cut.host_types.items()]
    if len(left) > _HOST_TYPES_SHOWN:
        left[_HOST_TYPES_SHOWN:] = [f"{sum(list(cut.host_types.values())[_HOST_TYPES_SHOWN:]):,} others"]
    # Rounding must not make a cut that leaves work for the host look as if it left none.
    share = min(cut.flops_share, 0.999) if left else cut.flops_share
    dynamic = any(-1 in shape for shape in cut.shapes)
    transfer = "a size that follows the input" if dynamic else quantity(cut.transfer_bytes, "B")
    lines = [
        click.style(f"Cut {number}. {cut.title}", bold=True),
        *(f"  Output: {each}" for each in outputs),
        f"  On the device: {share:.1%} of the FLOPs. To transfer: {transfer}.",
        f"  Left for the host: {', '.join(left) or 'nothing'}.",
    ]
    if cut.remaining:
        lines.append(f"  Not a cure. Still refused above the cut: {one_line(', '.join(cut.remaining))}")
    return "\n".join([*lines, f"  {one_line(cut.command)}"])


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
