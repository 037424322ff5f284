"""Findings in a terminal."""

from collections import defaultdict
from collections.abc import Sequence

import click

from irkit.linter.findings import SEVERITIES, Finding
from irkit.text import printable

_COLOURS = {"error": "red", "warning": "yellow", "note": "cyan"}
_SHOWN_PER_CAUSE = 20


def findings_text(findings: Sequence[Finding]) -> str:
    """Findings grouped by cause, the gravest first. Print it with `click.echo`, which drops the colours in a pipe.

    Nothing is wrapped, so a command or a vendor's message can be copied whole.
    """
    causes: defaultdict[tuple[str, str], list[Finding]] = defaultdict(list)
    for finding in sorted(findings, key=lambda each: SEVERITIES.index(each.severity)):
        causes[finding.severity, finding.rule].append(finding)
    return "\n\n".join(_cause_text(group) for group in causes.values())


def _cause_text(group: list[Finding]) -> str:
    first = group[0]
    # Every error is shown: each one must be mended. Long runs of lesser findings would only bury them.
    shown = group if first.severity == "error" else group[:_SHOWN_PER_CAUSE]
    lines = [f"{click.style(first.severity, fg=_COLOURS[first.severity], bold=True)} [{printable(first.rule)}]"]
    for finding in shown:
        subject = "" if finding.layer is None else click.style(_one_line(finding.layer), bold=True) + ": "
        lines.append(f"  {subject}{_one_line(finding.message)}")
    if len(shown) < len(group):
        lines.append(f"  ... and {len(group) - len(shown):,} more; --json lists them all.")
    if quoted := next((finding.vendor_message for finding in group if finding.vendor_message), None):
        lines.append(f"  The vendor's message: {_one_line(quoted)}")
    steps = dict.fromkeys(finding.next_step for finding in shown if finding.next_step)
    return "\n".join([*lines, *(f"  Next: {_one_line(step)}" for step in steps)])


def _one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n")
