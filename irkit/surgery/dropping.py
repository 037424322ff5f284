"""Removes layers from the middle or the end of a model."""

from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from irkit.analysis.dataflow import Dataflow, is_float
from irkit.errors import InputError, unknown_name
from irkit.ir.graph import descendants, redirect, running_order
from irkit.ir.model import Layer, Model, Ref, blame
from irkit.loading import ModelSource, as_model
from irkit.surgery.boundaries import by_output_name, needed_layers, set_outputs
from irkit.surgery.cutting import CutNames, NameList, side_effects
from irkit.surgery.folding_record import forget_decoding, forget_dropped_steps
from irkit.text import shape_text
from irkit.verify.proof import Arrays, Verification, verify_cut
from irkit.verify.tolerances import EXACT


@dataclass(frozen=True)
class Dropped:
    model: Model
    layers: list[str]
    notes: list[str]
    changed_outputs: set[str]
    """The outputs after a join. Nothing says that they keep their values."""


def drop(model: ModelSource, layers: NameList = (), *, types: NameList = ()) -> Model:
    """The model without some layers. Each of `layers` is tried as a name, then as a glob, then as a type.

    The neighbours of a dropped layer are joined, if their shapes and types agree. A dropped tail exposes what fed it.
    """
    return drop_layers(as_model(model), layers, types).model


def drop_layers(model: Model, patterns: NameList, types: NameList) -> Dropped:
    chosen = _chosen(model, patterns, types)
    feeders = _feeders(model, chosen)
    ends = [(tensor.name, ref) for tensor in model.outputs for ref in feeders.get(tensor.ref, [tensor.ref])]
    outputs = by_output_name(model, ends)
    if all(model.layer(ref.layer).is_input for ref in outputs.values()):
        raise InputError("Without these layers, nothing would be left between the inputs and the outputs.")
    readers = [model.layer(each) for each in sorted(needed_layers(model, outputs.values()) - chosen.keys())]
    broken = {ref: reader for reader in readers for ref in reader.sources if ref in feeders}
    joins = {ref: _joined(model, ref, feeders[ref], reader) for ref, reader in broken.items()}

    made = model.copy()
    redirect(made, joins)
    set_outputs(made, outputs)
    forget_decoding(model, made)
    forget_dropped_steps(model, made)
    changed = descendants(model, (reader.id for reader in readers if not joins.keys().isdisjoint(reader.sources)))
    notes = [f"{model.tensor_name(new)!r} now stands in for {model.tensor_name(old)!r}." for old, new in joins.items()]
    return Dropped(
        made,
        [layer.name for layer in chosen.values()],
        notes + side_effects(model, made, outputs),
        {name for name, ref in outputs.items() if ref.layer in changed},
    )


def _chosen(model: Model, patterns: NameList, types: NameList) -> dict[int, Layer]:
    names = CutNames(model)
    computing = [layer for layer in model.layers if not (layer.is_terminal)]
    chosen: list[Layer] = []
    for pattern in names.listed(patterns):
        found = _named(model, names, pattern) or [layer for layer in computing if fnmatchcase(layer.name, pattern)]
        found = found or [layer for layer in computing if layer.kind == pattern.lower()]
        if not found:
            raise unknown_name("layer", pattern, [layer.name for layer in computing])
        chosen += found
    for kind in names.listed(types):
        if not (found := [layer for layer in computing if layer.kind == kind.lower()]):
            raise unknown_name("type of layer", kind, [layer.type for layer in computing])
        chosen += found
    if not chosen:
        raise InputError("Name the layers to drop, by name, glob or type.")
    return {layer.id: layer for layer in chosen}


def _named(model: Model, names: CutNames, name: str) -> list[Layer]:
    found = [layer for layer in model.layers if layer.name == name and not layer.is_result]
    if not found and (ref := names.find(name)):
        found = [model.layer(ref.layer)]
    if any(layer.is_input for layer in found):
        raise InputError(f"{name!r} is an input, which cannot be dropped. `irkit cut --input` makes other inputs.")
    return found


def _feeders(model: Model, chosen: dict[int, Layer]) -> dict[Ref, list[Ref]]:
    """For each tensor of a dropped layer, the data that reaches it from layers that stay."""
    flow = Dataflow(model)

    def is_data(ref: Ref) -> bool:  # prior boxes are data; a computed target shape is not
        return ref.layer in flow.from_inputs and (flow.is_data(ref) or is_float(model, ref))

    feeders: dict[Ref, list[Ref]] = {}
    for layer in running_order(model):
        if layer.id in chosen:
            operands = [ref for ref in layer.connected if is_data(ref)] or layer.connected[:1]
            found = list(dict.fromkeys(each for ref in operands for each in feeders.get(ref, [ref])))
            feeders.update(dict.fromkeys(layer.refs, found))
    return feeders


def _joined(model: Model, ref: Ref, feeders: list[Ref], reader: Layer) -> Ref:
    """The one feeder that can stand in for a dropped tensor."""

    def form(tensor: Ref) -> str:
        kind = model.type_of(tensor)
        stored_only = model.is_legacy and is_float(model, tensor)  # the old engine computes in one float type
        return f"{'float' if stored_only else kind.name if kind else '?'} {shape_text(model.port(tensor).shape)}"

    fitting = [each for each in feeders if form(each) == form(ref)]
    if len(fitting) == 1:
        return fitting[0]
    offered = " and ".join(f"{model.tensor_name(each)!r} ({form(each)})" for each in feeders) or "nothing"
    why = "Either could take its place" if fitting else "The shapes or types differ"
    with blame(model.layer(ref.layer)):
        raise InputError(
            f"It cannot be dropped: {reader.name!r} reads {form(ref)} from it, and it is fed by {offered}. {why}. "
            "Drop the layers after it too, or use `irkit cut`."
        )


def verify_drop(
    before: Model, after: Model, changed: set[str], inputs: Arrays | None = None, *, tolerance: float = EXACT
) -> Verification:
    """Outputs that no join feeds must keep their values. For the others, the change is only reported."""
    found = verify_cut(before, after, inputs, tolerance=tolerance)
    if found.method == "structure" and changed:
        return Verification.skipped(f"The result is not verified. {found.remark}")
    moved = [each for each in found.differences if each.output in changed and not each.ok]
    if not moved:
        return found
    remark = f"The dropped layers did real work: the result changes by {max(moved, key=lambda each: each.error)}."
    kept = tuple(each for each in found.differences if each not in moved)
    return replace(found, differences=kept, remark=remark) if kept else Verification.skipped(remark)
