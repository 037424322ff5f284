"""`irkit.check`: lint, the device's rules, and what to do about them."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

from irkit.analysis.open_sizes import input_shape_argument, open_axes, open_inputs
from irkit.checker.cuts import USEFUL_SHARE, CutFinder, model_words
from irkit.checker.device import release_title
from irkit.checker.memory import MEMORY_RULE, memory_findings
from irkit.checker.profiles import Device, Target, planned_release, resolve_target
from irkit.checker.survey import Survey
from irkit.checker.verdicts import DeviceFinding, blockers, device_findings
from irkit.conversion.downgrading import downgrade_for
from irkit.errors import IrkitError
from irkit.ir.graph import sortable_layers
from irkit.ir.model import FIRST_MODERN_VERSION, Model
from irkit.legacy.upgrade import upgrade
from irkit.linter.findings import Finding, Report
from irkit.linter.linting import lint
from irkit.loading import ModelSource, as_model
from irkit.ops.base import Undetermined
from irkit.text import shell_command

# Findings that `irkit fit` cannot mend.
_OPEN_INPUT = "dynamic-input"
_BEYOND_FIT = ("release", _OPEN_INPUT, MEMORY_RULE)
# The reader stops at these, and `irkit convert` mends them.
_UNREAD = ("ir-version", "opset", "unread-type")


@dataclass(kw_only=True)
class DeviceReport(Report):
    """Findings about one model on one device and release."""

    model: Model = field(repr=False)
    target: Target = field(repr=False)
    fit_command: str | None = None
    """The `irkit fit` command, where it would help."""

    @property
    def verdict(self) -> str:
        gaps = any(isinstance(each, DeviceFinding) and each.unknown for each in self.findings)
        return "unknown" if self.ok and gaps else super().verdict

    def to_dict(self) -> dict[str, Any]:
        return {
            "model": None if self.model.path is None else str(self.model.path),
            "device": self.target.device,
            "release": self.target.release,
            **super().to_dict(),
            "fit_command": self.fit_command,
        }

    def __str__(self) -> str:
        from irkit.reporting.report_page import plain_report_text

        return plain_report_text(self)


def check(model: ModelSource, device: Device = "myriad", release: str | None = None) -> DeviceReport:
    """Says what a device will refuse in a model, why, and where to cut it. The report includes lint.

    `device` is a name such as "myriad", "npu", "gpu" or "cpu", or the path of a profile of your own. Without `release`,
    the model is judged for the release that made it, or for the device's last one if the file is newer.
    """
    loaded = as_model(model)
    return report_on(loaded, resolve_target(device, release, loaded), lint(loaded).findings)


def report_on(model: Model, target: Target, faults: list[Finding]) -> DeviceReport:
    """`faults` are lint's findings, which hold for every target."""
    survey = Survey(model)
    judged = [_with_open_axes(model, each) for each in device_findings(model, target, survey)]
    is_sound = _is_a_sound_graph(model)
    if is_sound and any(each.rule in _UNREAD for each in judged):
        judged += _after_conversion(model, target, judged)
    if is_sound:
        judged += memory_findings(survey, target)
    report = DeviceReport([*judged, *faults, *_release_notes(target)], model=model, target=target)
    if not is_sound:
        return report
    finder = CutFinder(survey, target, blockers(judged))
    report.cuts = finder.suggestions()
    errors = [each for each in judged if each.severity == "error"]
    if errors and _fit_would_help(model, target, errors) and all(each.severity != "error" for each in faults):
        release = target.chosen_because and planned_release(target.profile, target.argument)
        words = ["irkit", "fit", *model_words(model), "-d", target.argument, "--release", release or target.release]
        report.fit_command = shell_command([*words, "-o", "fitted"])
    share = finder.latest.flops_share if finder.latest else 0.0
    if finder.refused and share < USEFUL_SHARE and not any(each.rule.startswith(_OPEN_INPUT) for each in errors):
        message = (
            "A blocker sits so early that a cut is useless as a cure: "
            f"only {share:.0%} of the arithmetic would stay on the device."
        )
        report.findings.append(Finding("early-blocker", "note", None, message))
    return report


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
    unread = {each.layer_id for each in judged if each.rule in _UNREAD}
    hidden = {layer.name: layer.id for layer in model.layers if model.is_legacy or layer.id in unread}
    found = []
    for finding in device_findings(converted, target):
        if finding.severity == "error" and finding.rule not in _UNREAD and finding.layer_id is not None:
            name = converted.layer(finding.layer_id).name_in_file
            if name in hidden:
                message = f"After conversion: {finding.message}"
                found.append(replace(finding, layer=name, layer_id=hidden[name], message=message))
    return list({(each.rule, each.layer, each.message): each for each in found}.values())


def _with_open_axes(model: Model, finding: DeviceFinding) -> DeviceFinding:
    """A finding about a dynamic input gains its open axes, and one command that settles all such inputs."""
    dynamic = {each.ref.layer: each for each in open_inputs(model)} if finding.rule.startswith(_OPEN_INPUT) else {}
    if finding.layer_id not in dynamic:
        return finding
    command = shell_command(["irkit", "reshape", *model_words(model), *input_shape_argument(model), "-o", "static.xml"])
    message = f"{finding.message} {open_axes(model, dynamic[finding.layer_id])}"
    return replace(finding, message=message, next_step=f"Put the sizes that you need into this command: {command}")


def _is_a_sound_graph(model: Model) -> bool:
    complete = all(port.source for layer in model.layers for port in layer.inputs)
    return complete and not model.defects and len(sortable_layers(model)) == len(model.layers)


def _fit_would_help(model: Model, target: Target, errors: list[DeviceFinding]) -> bool:
    # Nothing turns IR v10 into a legacy file, or one legacy version into another.
    writable = model.ir_version in target.ir_versions or target.reads_modern_ir
    return writable and not any(each.rule.startswith(_BEYOND_FIT) for each in errors)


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
