"""Findings in a terminal."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

import click

from irkit.linter.findings import AnyFinding, Finding, gravest_first
from irkit.text import one_line, printable

_COLOURS = {"error": "red", "warning": "yellow", "note": "cyan"}
_SHOWN_PER_CAUSE = 20


def findings_text(findings: Sequence[Finding]) -> str:
    """Findings grouped by cause, the gravest first. Print it with `click.echo`, which drops the colours in a pipe.

    Nothing is wrapped, so a command or a vendor's message can be copied whole.
    """
    return "\n\n".join(map(_cause_text, by_cause(findings, lambda each: (each.severity, each.rule))))


def by_cause(findings: Iterable[AnyFinding], cause: Callable[[AnyFinding], object]) -> list[list[AnyFinding]]:
    groups = defaultdict(list)
    for finding in gravest_first(findings):
        groups[cause(finding)].append(finding)
    return list(groups.values())


def _cause_text(group: list[Finding]) -> str:
    first = group[0]
    # Every error is shown: each one must be mended. Long runs of lesser findings would only bury them.
    shown = group if first.severity == "error" else group[:_SHOWN_PER_CAUSE]
    lines = [f"{click.style(first.severity, fg=_COLOURS[first.severity], bold=True)} [{printable(first.rule)}]"]
    for finding in shown:
        subject = "" if finding.layer is None else click.style(one_line(finding.layer), bold=True) + ": "
        lines.append(f"  {subject}{one_line(finding.message)}")
    if len(shown) < len(group):
        lines.append(f"  ... and {len(group) - len(shown):,} more; --json lists them all.")
    if quoted := next((finding.vendor_message for finding in group if finding.vendor_message), None):
        lines.append(f"  The vendor's message: {one_line(quoted)}")
    steps = dict.fromkeys(finding.next_step for finding in shown if finding.next_step)
    return "\n".join([*lines, *(f"  Next: {one_line(step)}" for step in steps)])
