"""`fit`: converts, rewrites, and shares the layers between the device and the host."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from irkit.checker.memory import memory_findings
from irkit.checker.profiles import Device, Target, planning_target
from irkit.checker.survey import Survey
from irkit.checker.verdicts import DeviceFinding, blockers, device_findings
from irkit.conversion.converting import choose_version, modernised, written_for
from irkit.conversion.downgrading import downgrade_for, is_unreadable
from irkit.conversion.precision import with_precision
from irkit.conversion.stateless import ignored_initial_values
from irkit.conversion.stripping import STRIPPED, is_quantized
from irkit.conversion.stripping import strip_quantization as stripped
from irkit.conversion.versions import as_v11, require_static_inputs
from irkit.errors import InputError, ModelError, UnsupportedError
from irkit.fitting.blob_names import with_blob_names
from irkit.fitting.changes import moves, rewrites
from irkit.fitting.curing import cure
from irkit.fitting.partition import Stage, Workload, device_flops, partition
from irkit.fitting.parts import HOST, Part, describe_edges
from irkit.fitting.placement import (
    awkward_crossings,
    data_dependent_layers,
    precise_layers,
    rounded_indices,
    unknown_layers,
)
from irkit.fitting.plan import Plan
from irkit.ir.building import BaseBuilder
from irkit.ir.element_types import F16, F32
from irkit.ir.graph import ancestors, graphs, has_weights, remove_unused
from irkit.ir.model import FIRST_MODERN_VERSION, Model, Ref
from irkit.ir.state import needed_layers
from irkit.linter.linting import lint
from irkit.linter.weights import OVERFLOW_RULE, value_findings
from irkit.loading import ModelSource, as_model
from irkit.ops.shape_checks import size_of
from irkit.rewrite.branches import fold_branches
from irkit.rewrite.folding import fold_shapes
from irkit.rewrite.widening import widened
from irkit.surgery.boundaries import with_separate_outputs
from irkit.surgery.cutting import Extractor
from irkit.surgery.folding_record import forget_steps_in_graph
from irkit.text import shell_command

_MOST_CAUSES = 3


def fit(
    model: ModelSource,
    device: Device,
    release: str | None = None,
    *,
    strip_quantization: bool = False,
    samples: Sequence[Any] | None = None,
    rtol: float | None = None,
) -> Plan:
    """Parts that together compute the model, with as much as possible on the device and the rest on the host.

    device: "myriad", "npu", "gpu", "cpu", an alias, or the path of a profile.
    release: by default, the one that made the file, or the device's last. For an OAK it is 2021.4.
    strip_quantization: first makes a float model of a quantised one. That is not exact.
    samples: typical inputs. For a device with no FP32, the plan is run on them in FP16, and mended if it is wrong.
    rtol: what FP16 may then differ by, as in `compare`.
    """
    source = as_model(model)
    target = planning_target(device, release, source)
    notes = _first_checks(source, target)
    version = _version(source, target)
    readable = _readable(_without_idle_state(source), target, version, strip_quantization, notes)
    cured = cure(readable, target)
    flow = Workload(cured.model)
    stages, parts, reasons = _split(flow, target, version)
    if samples is not None and target.profile.computes_in_fp16:
        from irkit.mending.mending import mend_device_share  # a plan that is not run should not pay for the runtime

        host = [layer for stage in stages if not stage.on_device for layer in stage.layers]
        mended = mend_device_share(flow.model, host, samples, rtol)
        notes += mended.notes_for_plan()
        if mended.is_changed:
            flow = Workload(mended.model)
            stages, parts, reasons = _split(
                flow, target, version, {layer.id for layer in host if layer.id not in reasons}
            )
    _require_a_share(flow, stages, reasons, target)
    if rounds := _rounds_weights(flow.model, stages, target):
        notes.append("The weights of the device's parts were rounded to FP16, which this release needs.")
    notes += [
        *_overflows(parts, target),
        *_warnings(parts, target),
        *_memory_notes(parts, target),
        *_switches(flow, reasons),
    ]
    notes += [note for part in parts for note in ignored_initial_values(part.model, target.facts)]
    total = sum(flow.flops.values())
    plan = Plan(
        target.device,
        target.release,
        tuple(parts),
        *describe_edges(source),
        changes=(*rewrites(source, readable, cured, target), *moves(source, flow, stages, reasons)),
        notes=tuple(notes),
        exact=not rounds and STRIPPED not in notes,
        device_share=device_flops(flow, stages) / total if total else float(any(each.on_device for each in stages)),
    )
    return with_blob_names(plan)


def _first_checks(model: Model, target: Target) -> list[str]:
    """Refuses what no plan can mend, and gives the first notes."""
    for finding in lint(model).findings:
        if finding.severity == "error":
            where = f"Layer {finding.layer!r}: " if finding.layer else ""
            message = f"The model is broken. {where}{finding.message} `irkit lint` lists every fault."
            raise ModelError(message).at(finding.layer)
    if not model.outputs:
        raise ModelError("The model has no outputs.")
    for tensor in (*model.inputs, *model.outputs):
        if tensor.dtype == object:
            raise UnsupportedError(
                f"{tensor.name!r} has the type {model.precision_of(tensor.ref)}, and a plan passes only numbers. "
                "Cut the model where they begin or end, with `irkit cut`."
            )
    if target.release not in target.hardware_releases:
        raise InputError(f"{target.title} works with {target.profile.span_text(target.hardware_releases)} only.")
    notes = [f"The plan is for {target}, because {target.chosen_because}."] if target.chosen_because else []
    return [*notes, *filter(None, [target.stand_in_note, target.facts.note and f"{target}: {target.facts.note}"])]


def _version(model: Model, target: Target) -> int:
    """As `convert` chooses, but IR v10 becomes v11 if the device refuses less of that."""
    version = choose_version(model, None, target.facts)
    if version == model.ir_version == 10 and 11 in target.ir_versions:
        refused = blockers(device_findings(model, target))
        return 11 if refused and len(blockers(device_findings(as_v11(model), target))) < len(refused) else 10
    return version


def _without_idle_state(model: Model) -> Model:
    """A variable that no output ever depends on would be a part with no outputs."""
    if not (state := [layer for layer in model.layers if layer.reads_state or layer.writes_state]):
        return model
    needed = needed_layers(model, [tensor.ref for tensor in model.outputs])
    if needed.issuperset(layer.id for layer in state):
        return model
    return model.copy(layer for layer in model.layers if layer.id in needed or layer.is_input or layer.is_result)


def _readable(model: Model, target: Target, version: int, strips: bool, notes: list[str]) -> Model:
    """The model in the family of IR that the release reads, with as many ops downgraded as can be."""
    if version != model.ir_version:
        notes.append(f"Converted from IR v{model.ir_version} to v{version}.")
    if model.is_legacy and version >= FIRST_MODERN_VERSION:
        model, left_out = modernised(model)
        notes += left_out
    if strips and is_quantized(model):
        model = stripped(model)
        notes.append(STRIPPED)
    if model.is_legacy:
        return written_for(model, version, target.facts)
    model = as_v11(model) if version > model.ir_version else model
    inputs = {tensor.ref.layer for tensor in model.inputs}
    if version == 10 or any(
        each.layer_id in inputs and each.severity == "error" for each in device_findings(model, target)
    ):
        require_static_inputs(model, str(target))
    model = with_separate_outputs(model)
    forget_steps_in_graph(model)  # their layers may be rewritten, or go to another part than the input
    remove_unused(model)
    model = fold_shapes(fold_branches(model)) if has_weights(model) else model
    return downgrade_for(model, target.facts, target.opset).model if target.opset else model


def _split(
    flow: Workload, target: Target, version: int, light: Collection[int] = ()
) -> tuple[list[Stage], list[Part], dict[int, str]]:
    """What a device takes can depend on where a part ends, so each part is judged again until all pass.

    `light` holds layers that stay on the host without being refused.
    """
    reasons = {each: reason for each, reason in precise_layers(flow, target) if each not in light}
    reasons.update(rounded_indices(flow, target))
    reasons.update(data_dependent_layers(flow, target))
    findings = device_findings(flow.model, target)
    reasons.update(unknown_layers(flow, findings))
    reasons.update(_refusals(findings))
    while True:
        host = flow.with_dependants({*reasons, *light})
        stages = partition(flow, host)
        if not (found := dict(awkward_crossings(flow, stages))):
            _name_crossings(flow.model, stages)
            extractor = Extractor(flow.model)
            parts = [_part(extractor, stage, target, version) for stage in stages]
            for part, stage in zip(parts, stages, strict=True):
                found.update(_refusals_of_part(part, stage, target))
        if not found:
            return stages, parts, reasons
        reasons.update(found)


def _require_a_share(flow: Workload, stages: list[Stage], reasons: dict[int, str], target: Target) -> None:
    """A plan in which the device computes nothing is slower than the model on the host alone."""
    if device_flops(flow, stages) or (any(each.on_device for each in stages) and not any(flow.flops.values())):
        return
    refused = [layer for layer in flow.layers if layer.id in reasons]
    refused.sort(key=lambda layer: -flow.flops.get(layer.id, 0))
    layers: dict[str, list[str]] = {}
    for layer in refused:
        layers.setdefault(reasons[layer.id], []).append(layer.name_in_file)
    causes = [reason + _naming(list(dict.fromkeys(names))) for reason, names in layers.items()][:_MOST_CAUSES]
    advice = list(_switches(flow, reasons)) or ["Run the model on the host, with `irkit run`."]
    sentences = [f"Nothing is left for {target} to compute.", *(causes or ["No layer works on an input."]), *advice]
    raise UnsupportedError(" ".join(sentences)).at(refused[0].name_in_file if refused else None)


def _refusals(findings: list[DeviceFinding]) -> Iterator[tuple[int, str]]:
    for finding in reversed(findings):
        if finding.severity == "error" and finding.layer_id is not None:
            yield finding.layer_id, finding.message


def _refusals_of_part(part: Part, stage: Stage, target: Target) -> dict[int, str]:
    """By the ids of the whole model. A layer that only the part has passes its refusal to its neighbours."""
    if part.device == HOST:
        return {}
    findings, members = device_findings(part.model, target), {layer.id for layer in stage.layers}
    for finding in findings:
        if finding.severity == "error" and finding.layer_id is None:
            raise UnsupportedError(f"The model cannot be fitted to {target}. {finding.message}")
    found = {}
    for layer_id, message in _refusals(findings):
        neighbours = {ref.layer for ref in part.model.layer(layer_id).sources}
        neighbours.update(each.id for each in part.model.layers if any(ref.layer == layer_id for ref in each.sources))
        found.update(dict.fromkeys({layer_id} & members or neighbours & members or members, message))
    return found


def _name_crossings(model: Model, stages: list[Stage]) -> None:
    """Parts connect by name, and a file may give two layers the same one."""
    edges = {tensor.ref for tensor in (*model.inputs, *model.outputs)}
    inner = [ref for stage in stages for ref in stage.outputs if ref not in edges]
    counts, builder = Counter(map(model.tensor_name, (*edges, *inner))), BaseBuilder(model)
    for ref in inner:
        if counts[name := model.tensor_name(ref)] > 1 or not name:
            model.layer(ref.layer).name = builder.unused_name(name or "tensor")
            model.port(ref).names = ()


def _part(extractor: Extractor, stage: Stage, target: Target, version: int) -> Part:
    part = extractor.extract(stage.layers, stage.inputs, stage.outputs)
    if not stage.on_device:
        return Part(_for_host(part, target, version), HOST)
    if part.is_legacy and len(target.precisions) == 1:
        part = with_precision(part, F16 if target.precisions == ("f16",) else F32)
    return Part(
        written_for(part, version, target.facts), target.device, target.profile.plugin, target.profile.compiles_to_blob
    )


def _for_host(part: Model, target: Target, version: int) -> Model:
    """In FP32, which keeps indices whole. The release's own CPU plugin can read it, unless its ops are too new."""
    if has_weights(part):
        part = with_precision(part, F32) if part.is_legacy else widened(part)
    is_newer = any(is_unreadable(layer, target.opset or 0) for layer in part.layers if not part.is_legacy)
    is_dynamic = any(-1 in port.shape for layer in part.layers for port in layer.outputs)
    return part if is_newer or is_dynamic else written_for(part, version, target.facts)


def _rounds_weights(model: Model, stages: list[Stage], target: Target) -> bool:
    """Whether the device's parts hold as FP16 what was FP32."""
    layers = (layer for stage in stages if stage.on_device for layer in stage.layers if layer.outputs)
    is_single = any(model.type_of(Ref(layer.id)) == F32 for layer in layers)
    return model.is_legacy and target.precisions == ("f16",) and is_single


def _overflows(parts: list[Part], target: Target) -> list[str]:
    """Only the device's parts are looked at, since the host computes in FP32."""
    models = [part.model for part in parts if part.device != HOST and target.profile.computes_in_fp16]
    findings = (each for model in models for graph in graphs(model) for each in value_findings(graph))
    return list(
        dict.fromkeys(f"Layer {each.layer!r}: {each.message}" for each in findings if each.rule == OVERFLOW_RULE)
    )


def _warnings(parts: list[Part], target: Target) -> list[str]:
    findings = [each for part in parts if part.device != HOST for each in device_findings(part.model, target)]
    layers: dict[str, list[str]] = {}
    for finding in findings:
        if finding.severity == "warning":
            layers.setdefault(finding.message, []).extend([finding.layer] if finding.layer else [])
    return [message + _naming(names) for message, names in layers.items()]


def _memory_notes(parts: list[Part], target: Target) -> Iterator[str]:
    """Refuses a part that cannot load."""
    for number, part in enumerate(parts, 1):
        for finding in memory_findings(Survey(part.model), target) if part.device != HOST else ():
            text = f"Part {number}: " * (len(parts) > 1) + f"{finding.message} {finding.next_step}"
            if finding.severity == "error":
                raise UnsupportedError(text)
            yield text


def _switches(flow: Workload, host: Collection[int]) -> Iterator[str]:
    """Advice for each If on the host that inputs of one value decide, such as a sample rate."""
    for layer in (each for each in flow.working if each.kind == "if" and each.id in host):
        above = ancestors(flow.model, layer.sources[:1])
        deciding = [each for each in flow.model.inputs if each.ref.layer in above]
        if deciding and all(size_of(each.shape) == 1 for each in deciding):
            flag = shell_command(["--input", ",".join(f"{each.name}->VALUE" for each in deciding)])
            yield f"To fold {layer.name_in_file!r} (If), fix what decides it: {flag} (in Python, irkit.freeze_inputs)."


def _naming(layers: list[str]) -> str:
    more = f" and {len(layers) - 1} more" if len(layers) > 1 else ""
    return f" Layer {layers[0]!r}{more}." if layers else ""
