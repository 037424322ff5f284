"""What lint and the device checker report."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, TypeVar

from irkit.text import counted

Severity = Literal["error", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")


@dataclass(frozen=True)
class Finding:
    rule: str
    severity: Severity
    layer: str | None
    """The name of the layer at fault; None for the file as a whole."""
    message: str
    next_step: str | None = None
    vendor_message: str | None = None
    """The error text that the vendor's software prints for this fault."""

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


AnyFinding = TypeVar("AnyFinding", bound=Finding)


@dataclass
class Report:
    """Findings about one model."""

    findings: list[Finding]
    cuts: Sequence[Any] = field(default_factory=list)
    """Suggested cuts, best first. Only a device check has any."""

    @property
    def ok(self) -> bool:
        """Whether no finding is an error."""
        return all(finding.severity != "error" for finding in self.findings)

    @property
    def verdict(self) -> str:
        """`supported`, `refused`, or `unknown` where a device's evidence has a gap."""
        return "supported" if self.ok else "refused"

    def to_dict(self) -> dict[str, Any]:
        """The report as `--json` prints it."""
        return {
            "ok": self.ok,
            "verdict": self.verdict,
            "findings": [finding.to_dict() for finding in self.findings],
            "cuts": [cut.to_dict() for cut in self.cuts],
        }

    def _repr_html_(self) -> str:
        from irkit.reporting.report_page import report_cell

        return report_cell(self)

    def __str__(self) -> str:
        lines = [
            f"{each.severity} [{each.rule}] {'' if each.layer is None else f'{each.layer!r}: '}{each.message}"
            for each in self.findings
        ]
        return "\n".join([*lines, tally(self.findings)])


def gravest_first(findings: Iterable[AnyFinding]) -> list[AnyFinding]:
    return sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity))


def tally(findings: Sequence[Finding]) -> str:
    """`2 errors, 1 note`."""
    counts = {severity: sum(finding.severity == severity for finding in findings) for severity in SEVERITIES}
    parts = [counted(count, severity) for severity, count in counts.items() if count]
    return ", ".join(parts) or "no findings"
