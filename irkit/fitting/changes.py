"""What became of the layers of the user's file in a plan, and why."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from irkit.checker.profiles import Target
from irkit.checker.verdicts import device_findings
from irkit.fitting.curing import Cured
from irkit.fitting.partition import Stage, Workload
from irkit.fitting.parts import Change
from irkit.ir.model import Layer, Model

_IS_LIGHT = "It does little work, and running it on the device would need another part."
_SHARES_STATE = "It shares a variable's part with a refused layer. `irkit convert --stateless` would free it."


def rewrites(source: Model, readable: Model, cured: Cured, target: Target) -> Iterator[Change]:
    """For the layers that the release cannot read, and for those that the device refuses."""
    unread = [each.layer for each in device_findings(source, target) if each.rule == "opset"]
    made: defaultdict[str | None, list[Layer]] = defaultdict(list)
    for layer in cured.model.layers:
        made[layer.name_in_file].append(layer)
    replaced = {name: made[name] for name in unread}
    replaced |= {readable.layer(root).name_in_file: layers for root, layers in cured.replacements().items()}
    for old in {layer.name: layer for layer in source.layers if layer.name in replaced}.values():
        new = [layer for layer in replaced[old.name] if not layer.is_constant]
        is_stuck = old.name in unread and any((each.type, each.version) == (old.type, old.version) for each in new)
        if not is_stuck:
            yield Change(old.name, old.type, "rewritten", _new_form(old, new))


def _new_form(old: Layer, new: Sequence[Layer]) -> str:
    types = list(dict.fromkeys(layer.type for layer in new))
    if not types:
        return "Removed, since the result is a constant or the input itself."
    if types != [old.type]:
        return f"Replaced by {', '.join(types)}."
    if len(new) > 1:
        return f"Replaced by {len(new)} layers of the same type."
    if old.version and new[0].version != old.version:
        return f"Now the same op in {new[0].version}."
    return "Now with other settings, which give the same result."


def moves(source: Model, flow: Workload, stages: list[Stage], reasons: dict[int, str]) -> Iterator[Change]:
    """For the layers on the host. `reasons` are by id, for those that are refused."""
    types = {layer.name: layer.type for layer in source.layers}
    found: dict[str, Change] = {}
    layers = [layer for stage in stages if not stage.on_device for layer in stage.layers]
    on_device = {layer.name_in_file for stage in stages if stage.on_device for layer in stage.layers}
    reasons = _passed_on(flow, reasons) | reasons
    bound = {layer.id for unit in flow.units if any(each.id in reasons for each in unit) for layer in unit}
    for layer in sorted(layers, key=lambda each: each.id not in reasons):
        name = layer.name_in_file
        reason = reasons.get(layer.id, _SHARES_STATE if layer.id in bound else _IS_LIGHT)
        if name in on_device:
            reason = f"The rest of it runs on the device. {reason}"
        found.setdefault(name, Change(name, types.get(name, layer.type), "host", reason, layer.id in reasons))
    yield from found.values()


def _passed_on(flow: Workload, reasons: dict[int, str]) -> dict[int, str]:
    """The reasons of the layers that read a refused constant, shape or input, which belongs to no one part."""
    passed: dict[int, str] = {}
    for layer in flow.layers:
        for shared in (ref.layer for ref in layer.sources if ref.layer not in flow.flops):
            if shared in reasons:
                name = flow.model.layer(shared).name_in_file
                passed.setdefault(layer.id, f"It needs {name!r}, which is refused. {reasons[shared]}")
            elif shared in passed:
                passed.setdefault(layer.id, passed[shared])
    return passed
