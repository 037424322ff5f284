"""`irkit.check`: lint, the device's rules, and what to do about them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from irkit.analysis.open_sizes import open_axes, open_inputs
from irkit.checker.cuts import USEFUL_SHARE, Cut, CutFinder
from irkit.checker.device import release_title
from irkit.checker.memory import memory_findings
from irkit.checker.profiles import Device, Target, resolve_target
from irkit.checker.survey import Survey
from irkit.checker.verdicts import DeviceFinding, blockers, device_findings
from irkit.conversion.downgrading import downgrade_for
from irkit.diagnosis.cure import OPEN_INPUT, UNREAD, Cure, find_cure, reshape_command
from irkit.errors import IrkitError
from irkit.ir.graph import sortable_layers
from irkit.ir.model import FIRST_MODERN_VERSION, Model
from irkit.legacy.upgrade import upgrade
from irkit.linter.findings import Finding, Report
from irkit.linter.linting import lint
from irkit.loading import ModelSource, as_model
from irkit.ops.base import Undetermined
from irkit.text import percent


@dataclass(kw_only=True)
class DeviceReport(Report):
    """Findings about one model on one device and release."""

    model: Model = field(repr=False)
    target: Target = field(repr=False)
    cure: Cure | None = field(default=None, repr=False)
    """For a refused model: what conversion, rewrites and the host can do."""

    @property
    def verdict(self) -> str:
        gaps = any(isinstance(each, DeviceFinding) and each.unknown for each in self.findings)
        return "unknown" if self.ok and gaps else super().verdict

    @property
    def fit_command(self) -> str | None:
        """The `irkit fit` command, where it would help."""
        return self.cure.command if self.cure and self.cure.is_fit else None

    @property
    def best_cut(self) -> Cut | None:
        """The cut that beats the cure, if one does: it gives a single file, and loses nothing but blockers."""
        cut: Cut | None = next((each for each in self.cuts if each.is_cure), None)
        if cut is None or self.cure is None:
            return None
        refused = blockers(each for each in self.findings if isinstance(each, DeviceFinding))
        return cut if not self.cure.command or cut.host_layers <= refused else None

    @property
    def best_command(self) -> str | None:
        """The one command to type for a refused model, if there is one."""
        best = self.best_cut or self.cure
        return best.command if best else None

    def to_dict(self) -> dict[str, Any]:
        return {
            "model": None if self.model.path is None else str(self.model.path),
            "device": self.target.device,
            "release": self.target.release,
            **super().to_dict(),
            "fit_command": self.fit_command,
            "best_command": self.best_command,
        }

    def __str__(self) -> str:
        from irkit.reporting.check_view import plain_report_text

        return plain_report_text(self)


def check(model: ModelSource, device: Device = "myriad", release: str | None = None) -> DeviceReport:
    """Says what a device will refuse in a model, why, and where to cut it. The report includes lint.

    `device` is a name such as "myriad", "npu", "gpu" or "cpu", or the path of a profile of your own. Without `release`,
    the model is judged for the release that made it, or for the device's last one if the file is newer.
    """
    loaded = as_model(model)
    return advised(report_on(loaded, resolve_target(device, release, loaded), lint(loaded).findings))


def report_on(model: Model, target: Target, faults: list[Finding]) -> DeviceReport:
    """The findings alone. `faults` are lint's, which hold for every target."""
    survey = Survey(model)
    judged = list(_with_open_axes(model, device_findings(model, target, survey)))
    is_sound = _is_a_sound_graph(model)
    if is_sound and any(each.rule in UNREAD for each in judged):
        judged += _after_conversion(model, target, judged)
    if is_sound:
        judged += memory_findings(survey, target)
    return DeviceReport([*judged, *faults, *_release_notes(target)], model=model, target=target)


def advised(report: DeviceReport) -> DeviceReport:
    """The report with its cure and its cuts."""
    model, errors = report.model, [each for each in report.findings if each.severity == "error"]
    if errors:
        report = replace(report, cure=find_cure(model, report.target, errors))
    notes: list[Finding] = []
    if _is_a_sound_graph(model):
        finder = CutFinder(Survey(model), report.target, errors, _left_to_cuts(report))
        report, notes = replace(report, cuts=finder.suggestions()), list(_early_blocker(finder))
    return replace(report, findings=[*(_without_needless_cut(each, report) for each in report.findings), *notes])


def _early_blocker(finder: CutFinder) -> Iterator[Finding]:
    share = finder.latest.flops_share if finder.latest else 0.0
    if finder.refused and share < USEFUL_SHARE and not open_inputs(finder.model):
        message = (
            "A blocker sits so early that a cut is useless as a cure: "
            f"only {percent(share)} of the arithmetic would stay on the device."
        )
        yield Finding("early-blocker", "note", None, message)


def _without_needless_cut(finding: Finding, report: DeviceReport) -> Finding:
    """A profile's advice knows nothing of rewrites, or of the other errors that a cut would leave."""
    advises_a_cut = finding.severity == "error" and (finding.next_step or "").startswith("Cut ")
    if not (advises_a_cut and report.cure and report.cure.is_fit):
        return finding
    if report.cure.treatment(finding) in ("rewrite", "convert"):
        return replace(finding, next_step="`irkit fit` rewrites the layer, so that it stays on the device.")
    if any(each.is_cure for each in report.cuts):
        return finding
    return replace(finding, next_step="`irkit fit` leaves the layer to the host, unless it can rewrite it.")


def _left_to_cuts(report: DeviceReport) -> set[int]:
    """The blockers that no conversion or rewrite cures. A cut could mend an open input only by losing it."""
    if report.cure is None or report.cure.resized:
        return set()
    hosted = report.cure.hosted
    return blockers(
        each
        for each in report.findings
        if isinstance(each, DeviceFinding)
        and (hosted is None or each.layer in hosted)
        and (report.cure.is_proven or each.rule not in UNREAD)
    )


def _after_conversion(model: Model, target: Target, judged: list[DeviceFinding]) -> list[DeviceFinding]:
    """The blockers that the reader's errors hide: what the device will refuse once it can read the file."""
    if not target.reads_modern_ir or (model.is_legacy and min(target.ir_versions) < FIRST_MODERN_VERSION):
        return []
    try:
        modern = upgrade(model).model if model.is_legacy else model
        converted = downgrade_for(modern, target.facts, target.opset).model if target.opset else modern
    except (IrkitError, Undetermined):  # as without the .bin
        message = "The model could not be converted on trial, so the errors of the reader may hide further blockers."
        return [DeviceFinding("after-conversion", "note", None, message, "Convert it, and check the result.")]
    unread = {each.layer_id for each in judged if each.rule in UNREAD}
    hidden = {layer.name: layer.id for layer in model.layers if model.is_legacy or layer.id in unread}
    found = []
    for finding in device_findings(converted, target):
        if finding.severity == "error" and finding.rule not in UNREAD and finding.layer_id is not None:
            name = converted.layer(finding.layer_id).name_in_file
            if name in hidden:
                message = f"After conversion: {finding.message}"
                found.append(replace(finding, layer=name, layer_id=hidden[name], message=message))
    return list({(each.rule, each.layer, each.message): each for each in found}.values())


def _with_open_axes(model: Model, findings: Iterable[DeviceFinding]) -> Iterator[DeviceFinding]:
    """A finding about a dynamic input gains its open axes, and one command that settles all such inputs."""
    axes = {each.ref.layer: open_axes(model, each) for each in open_inputs(model)}
    step = f"Put the sizes that you need into this command: {reshape_command(model)}" if axes else None
    for finding in findings:
        if finding.rule.startswith(OPEN_INPUT) and finding.layer_id in axes:
            yield replace(finding, message=f"{finding.message} {axes[finding.layer_id]}", next_step=step)
        else:
            yield finding


def _is_a_sound_graph(model: Model) -> bool:
    complete = all(port.source for layer in model.layers for port in layer.inputs)
    return complete and not model.defects and len(sortable_layers(model)) == len(model.layers)


def _release_notes(target: Target) -> list[Finding]:
    notes, release = [], release_title(target.release)
    if target.chosen_because:
        message = f"No release was named, so the model is judged for {release}: {target.chosen_because}."
        notes.append(Finding("default-release", "note", None, message, "If you run another, name it with --release."))
    if target.stand_in_note:
        notes.append(Finding("newer-release", "note", None, target.stand_in_note, "A later irkit may know it."))
    if target.facts.note:
        notes.append(Finding("evidence", "note", None, f"{target}: {target.facts.note}"))
    return notes
