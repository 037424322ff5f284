"""Applies a profile's entries and limits to a model: no lint and no cuts, so it is cheap to repeat."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from irkit.checker.device import LEGACY, Evidence, LayerLimit, LayerType, release_title
from irkit.checker.profiles import Target
from irkit.checker.subjects import LayerFacts, TensorFacts
from irkit.checker.survey import Survey
from irkit.errors import InputError, IrkitError
from irkit.ir.model import FIRST_MODERN_VERSION, Layer, Model
from irkit.linter.findings import Finding
from irkit.ops.base import Undetermined
from irkit.ops.table import find_op

_MOVE_TO_HOST = "Cut the model above the layer and run the rest on the host."
_PRECISION_NAMES = {"f16": "FP16", "f32": "FP32"}


@dataclass(frozen=True)
class DeviceFinding(Finding):
    layer_id: int | None = None
    """The top-level layer at fault, or the one whose body holds it. None for the file as a whole."""
    unknown: bool = False
    """Whether this marks a gap in the evidence."""
    evidence: tuple[str, ...] = ()


def device_findings(model: Model, target: Target, survey: Survey | None = None) -> list[DeviceFinding]:
    """What the device refuses, and what is not known. Pass a survey to judge the model as cut to other outputs."""
    judge = _Judge(target, model)
    survey = survey or Survey(model)
    findings = list(judge.whole_file(survey))
    if judge.reads_family:
        findings.extend(judge.graph(survey))
    return findings


def blockers(findings: Iterable[DeviceFinding]) -> set[int]:
    """The ids of the layers that are refused."""
    return {each.layer_id for each in findings if each.severity == "error" and each.layer_id is not None}


class _Judge:
    def __init__(self, target: Target, model: Model) -> None:
        self.target, self.profile, self.release, self.model = target, target.profile, target.release, model
        self.reads_family = any((version < FIRST_MODERN_VERSION) == model.is_legacy for version in target.ir_versions)
        self.knows_family = self.release in self.releases_with_evidence()
        self.misread_types = target.facts.misreads(model)
        self._by_type: dict[tuple[str, str | None], tuple[DeviceFinding | None, list[LayerLimit]]] = {}

    def releases_with_evidence(self) -> set[str]:
        """Those that are known to take some layer of this model's kind of IR."""
        entries = (
            entries for key, entries in self.profile.layers.items() if (key.version == LEGACY) == self.model.is_legacy
        )
        return set().union(*(entry.accepted for each in entries for entry in each))

    def cite(self, evidence: Iterable[Evidence]) -> tuple[str, ...]:
        return tuple(f"{each.kind}: {each.source}" for each in evidence if self.release in each.releases)

    def whole_file(self, survey: Survey) -> Iterator[DeviceFinding]:
        target, release = self.target, release_title(self.release)
        if self.release not in target.hardware_releases:
            message = f"{target.title} works with {self.profile.span_text(target.hardware_releases)}, not {release}."
            yield DeviceFinding(
                "release", "error", None, message, "Name a release that drives the device, with --release."
            )
        if self.model.ir_version not in target.ir_versions:
            yield self.ir_version_finding()
        if self.reads_family and not self.knows_family:
            message = f"It is unknown which layers of IR v{self.model.ir_version} {target} takes: there is no evidence."
            known = self.profile.span_text(self.releases_with_evidence())
            step = f"Check for a release that has evidence: {known}." if known else None
            yield DeviceFinding("unknown-release", "warning", None, message, step, unknown=True)
        yield from self.precision_findings(survey)

    def precision_findings(self, survey: Survey) -> Iterator[DeviceFinding]:
        target = self.target
        doubted = [entry for entry in self.profile.precisions if self.release in entry.refused | entry.unknown]
        # The model's precision is that of its inputs and weights: an FP16 model may hold FP32 indices or boxes.
        sources = (layer for layer in survey.layers if doubted and (layer.is_input or "weights" in layer.blobs))
        used = {TensorFacts(survey, ref).type for layer in sources for ref in layer.refs}
        for entry in doubted:
            if entry.type in used:
                name, refused = _PRECISION_NAMES[entry.type], self.release in entry.refused
                other = next(each for each in _PRECISION_NAMES.values() if each != name)
                yield DeviceFinding(
                    "precision",
                    "error" if refused else "warning",
                    None,
                    f"{target} refuses {name} models." if refused else f"It is unknown whether {target} takes {name}.",
                    f"Convert the model: irkit convert --precision {other}.",
                    entry.vendor if refused else None,
                    unknown=not refused,
                    evidence=self.cite(entry.evidence),
                )

    def ir_version_finding(self) -> DeviceFinding:
        version, known = self.model.ir_version, self.target.ir_versions
        readers = [name for name, each in self.profile.releases.items() if version in each.ir_versions]
        message = f"The file is IR v{version}, and {release_title(self.release)} reads only "
        message += ", ".join(f"v{each}" for each in known) + "."
        if readers:
            message += f" It is read by {self.profile.span_text(readers)}."
        return DeviceFinding(
            "ir-version",
            "error",
            None,
            message,
            self.conversion_step() if self.target.reads_modern_ir else "Use a release that reads the file.",
            _unread_version_message(version, self.target),
            evidence=self.cite(self.target.facts.evidence),
        )

    def conversion_step(self) -> str:
        return f"Convert the model for this release: irkit convert --release {self.release}."

    def graph(self, survey: Survey) -> Iterator[DeviceFinding]:
        folds = self.release in self.profile.folds_constants
        for layer in survey.layers:
            yield from self.unread_element_types(survey, layer)
            if layer.is_constant or layer.is_result:
                continue
            folded = folds and layer.id not in survey.running
            verdict, limits = self.type_verdict(layer)
            # The reader needs every op of the file, even one that is folded afterwards.
            if verdict and (not folded or verdict.rule == "opset"):
                yield _about(layer, verdict)
                if verdict.severity == "error":
                    continue
            if not folded or layer.id in survey.constant:
                yield from self.broken_limits(survey, layer, [each for each in limits if each.on_constants == folded])
            for body in layer.bodies.values():
                yield from self.body(layer, body)

    def body(self, holder: Layer, body: Model) -> Iterator[DeviceFinding]:
        for finding in self.graph(Survey(body, is_body=True)):
            message = f"In its body, layer {finding.layer!r}: {finding.message}"
            yield replace(finding, layer=holder.name, layer_id=holder.id, message=message)

    def type_verdict(self, layer: Layer) -> tuple[DeviceFinding | None, list[LayerLimit]]:
        """What holds for every layer of this type, and the limits that depend on the layer."""
        name = layer.type
        if self.model.is_legacy and layer.kind == "activation":  # the reader renames it
            name = layer.attributes.get("type", "").strip() or name
        if (name, layer.version) not in self._by_type:
            layer_type = LayerType(name.lower(), LEGACY if self.model.is_legacy else self.op_version(layer))
            limits = [each for each in self.profile.limits_on(layer_type) if self.target.has(each)]
            verdict = self.opset_finding(layer, layer_type) or self.support_finding(name, layer_type)
            verdict = None if layer.is_input else verdict
            self._by_type[name, layer.version] = verdict, limits
        return self._by_type[name, layer.version]

    def op_version(self, layer: Layer) -> int:
        """The version of the op that the layer's opset holds."""
        entry = find_op(layer)
        versions = {each.version for each in self.profile.layers if each.kind == layer.kind and each.version > 0}
        versions.update(entry.versions if entry else ())
        return max((each for each in versions if each <= (layer.opset or 1)), default=min(versions, default=1))

    def opset_finding(self, layer: Layer, layer_type: LayerType) -> DeviceFinding | None:
        if self.model.is_legacy or self.target.opset is None:
            return None
        written = f"{layer.type} is written in {layer.version}, and {release_title(self.release)}"
        if (layer.opset or 0) > self.target.opset:
            vendor = f"Cannot create {layer.type} layer {{layer}} id:{{id}} from unsupported opset: {layer.version}"
            return self.unread("opset", f"{written} reads opsets up to {self.target.opset}.", vendor)
        if layer_type in self.target.facts.unread_ops:
            vendor = f"Opset {layer.version} doesn't contain the operation with type: {layer.type}"
            return self.unread("opset", f"{written} does not have it there yet.", vendor)
        return None

    def unread_element_types(self, survey: Survey, layer: Layer) -> Iterator[DeviceFinding]:
        for ref in layer.refs:
            if (kind := TensorFacts(survey, ref).type) in self.target.facts.unread_element_types:
                message = f"{release_title(self.release)} does not read the element type {kind}."
                yield _about(layer, self.unread("unread-type", message, f"Incorrect type: {kind.upper()}"))
            elif layer.is_constant and kind in self.misread_types:
                message = f"{release_title(self.release)} unpacks {kind} in another order, and so to wrong values."
                yield _about(layer, DeviceFinding("misread-type", "warning", None, message, self.conversion_step()))

    def unread(self, rule: str, message: str, vendor: str) -> DeviceFinding:
        evidence = self.cite(self.target.facts.evidence)
        return DeviceFinding(rule, "error", None, message, self.conversion_step(), vendor, evidence=evidence)

    def support_finding(self, name: str, layer_type: LayerType) -> DeviceFinding | None:
        entry = self.profile.entry(layer_type, self.release)
        if entry and self.release in entry.accepted:
            return None
        shown = name if layer_type.version <= 1 else f"{name}-{layer_type.version}"
        accepting = set(self.profile.releases_with(layer_type, "accepted", "extension")) & self.target.hardware_releases
        elsewhere = f"Accepted by {self.profile.span_text(accepting)}." if accepting else "No known release accepts it."
        if entry is None:
            if not self.knows_family:
                return None
            message = f"It is unknown whether {self.target} takes {shown}: there is no evidence."
            message += f" {elsewhere}" if accepting else ""
            return DeviceFinding("unknown-layer", "warning", None, message, "Try it on the device.", unknown=True)
        evidence = self.cite(entry.evidence)
        if self.release in entry.extension:
            message = f"{shown} runs on {self.target} only with the CPU extension library."
            step = entry.advice or "Load the cpu_extension library first: -l in the samples, add_extension in Python."
            return DeviceFinding("needs-extension", "warning", None, message, step, evidence=evidence)
        message = " ".join(filter(None, [f"{self.target} does not support {shown}.", entry.reason, elsewhere]))
        vendor = entry.vendor or self.profile.unsupported_messages.get(self.release)
        vendor = vendor and vendor.replace("{type}", entry.vendor_type or name)
        step = entry.advice or _MOVE_TO_HOST
        return DeviceFinding("unsupported-layer", "error", None, message, step, vendor, evidence=evidence)

    def broken_limits(self, survey: Survey, layer: Layer, limits: list[LayerLimit]) -> Iterator[DeviceFinding]:
        facts = LayerFacts(survey, layer)
        for limit in limits:
            applies = _applies(limit, facts)
            if applies:
                yield _about(layer, self.limit_finding(limit, layer))
            elif applies is None and limit.outcome == "refused":
                message = f"{layer.type}: a value or an operand is missing, so this limit is untested: {limit.reason}"
                step = "Check again with a sound .xml and its .bin."
                yield _about(layer, DeviceFinding(limit.id, "warning", None, message, step, unknown=True))

    def limit_finding(self, limit: LayerLimit, layer: Layer) -> DeviceFinding:
        refused = limit.outcome == "refused"
        return DeviceFinding(
            limit.id,
            "error" if refused else "warning",
            None,
            f"{layer.type}: {limit.reason}",
            limit.advice or (_MOVE_TO_HOST if refused else "Try it on the device, and compare with `irkit run`."),
            limit.vendor and limit.vendor.replace("{type}", layer.type),
            unknown=limit.outcome == "unknown",
            evidence=self.cite(limit.evidence),
        )


def _applies(limit: LayerLimit, facts: LayerFacts) -> bool | None:
    """None if the condition needs what the layer lacks: the .bin may be absent, and lint has not passed the layer."""
    try:
        return limit.applies(facts)
    except (Undetermined, IrkitError, LookupError, ValueError, ArithmeticError):
        return None
    except (TypeError, AttributeError) as error:
        raise InputError(f"The profile has a mistake in the condition of the limit {limit.id!r}: {error}.") from None


def _about(layer: Layer, finding: DeviceFinding) -> DeviceFinding:
    vendor = finding.vendor_message
    vendor = vendor and vendor.replace("{id}", str(layer.id)).replace("{layer}", layer.name)
    return replace(finding, layer=layer.name, layer_id=layer.id, vendor_message=vendor)


def _unread_version_message(version: int, target: Target) -> str | None:
    """The reader's text, which is the same for every device. That of the oldest readers is not known."""
    if min(target.ir_versions) < FIRST_MODERN_VERSION:
        return None
    if version < FIRST_MODERN_VERSION:
        return f"The support of IR v{version} has been removed from the product"
    return "Unknown model format! Cannot find reader for model format: xml"
