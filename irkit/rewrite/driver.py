"""Replaces layers by what rewrites build, and hands each one's names to its replacement."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from irkit.ir.element_types import element_type_of
from irkit.ir.graph import redirect, remove_unused, running_order
from irkit.ir.model import Layer, Model, Ref
from irkit.ops.base import Undetermined, guarded
from irkit.ops.table import find_op, make_op
from irkit.rewrite.patch import Inapplicable, Patch
from irkit.rewrite.widening import widened

Rewrite = Callable[..., Ref | Sequence[Ref]]
"""Takes a Patch, the layer's Op and its inputs. Gives a tensor for each output, up to the last one that is read."""
Choice = Callable[[Patch, Layer], Sequence[Rewrite]]


@dataclass
class Rewritten:
    model: Model
    replaced: dict[int, list[Layer]] = field(default_factory=dict)
    """For each layer that went, by its id: those that came."""
    used: dict[int, Rewrite] = field(default_factory=dict)
    """For each of those: the rewrite that replaced it."""
    declined: dict[int, str] = field(default_factory=dict)
    """For each layer that had rewrites and stays: why, if a rewrite gave a reason."""


def rewrite(model: Model, choose: Choice, highest_opset: int) -> Rewritten:
    """A copy in which each layer has given way to the first of its rewrites that applies. Bodies are left alone."""
    rewritten, rounded = _rewrite(model.copy(), choose, highest_opset)
    if rounded:  # FP16 tensors cannot meet the constants that the rewrites need
        rewritten, _ = _rewrite(widened(model), choose, highest_opset)
    return rewritten


def _rewrite(model: Model, choose: Choice, highest_opset: int) -> tuple[Rewritten, bool]:
    patch, rewritten = Patch(model, highest_opset), Rewritten(model)
    moved: dict[Ref, Ref] = {}
    for layer in running_order(model):
        for port in layer.inputs:
            port.source = port.source and moved.get(port.source, port.source)
        if not (rewrites := choose(patch, layer)):
            continue
        patch.start(layer)
        try:
            rewritten.used[layer.id], outputs = _replacement(patch, layer, rewrites)
        except Inapplicable as reason:
            rewritten.declined[layer.id] = str(reason)
            continue
        moved.update(_hand_over(patch, layer, outputs))
        rewritten.replaced[layer.id] = list(patch.made.values())
    redirect(model, moved)
    if rewritten.replaced or rewritten.declined:
        remove_unused(model)
    for made in rewritten.replaced.values():
        made[:] = [each for each in made if each.id in model]
    return rewritten, patch.rounded


def _replacement(patch: Patch, layer: Layer, rewrites: Sequence[Rewrite]) -> tuple[Rewrite, list[Ref]]:
    if find_op(layer) is None:
        raise Inapplicable("irkit has no definition of it")
    op, reasons = make_op(layer), []
    for build in rewrites:
        try:
            with guarded(layer):
                made = build(patch, op, *layer.sources)
        except Inapplicable as reason:
            reasons.append(str(reason))
        except Undetermined:
            reasons.append("it depends on values that are known only at run time, or that lie in a missing .bin")
        else:
            outputs = [made] if isinstance(made, Ref) else list(made)
            unmade = [port for port in range(len(outputs), len(layer.outputs)) if patch.is_read(op, port)]
            if not unmade:
                return build, outputs
            reasons.append(f"its output {unmade[0]} is used")
    raise Inapplicable(next(filter(None, reasons), ""))


def _hand_over(patch: Patch, old: Layer, outputs: list[Ref]) -> Mapping[Ref, Ref]:
    """Removes the old layer. Old engines find an output by its layer's name and new ones by its tensor's: both stay."""
    model = patch.model
    names = {ref: model.port(ref).names or (model.tensor_name(ref),) for ref in old.refs}
    moved: dict[Ref, Ref] = {}
    for ref, new in zip(old.refs, outputs, strict=False):
        is_own = patch.is_new(new) and new not in moved.values()
        if not is_own and any(reader.is_result for reader, _ in patch.readers[ref]):
            new = patch.add("Convert", new, destination_type=element_type_of(patch.dtype(new)).name)
        if patch.readers[ref]:
            moved[ref] = new
    model.remove(old)
    heir = next((model.layer(new.layer) for new in moved.values() if patch.is_new(new)), None)
    if heir:
        heir.name = old.name
    for ref, new in moved.items():
        port = model.port(new)
        if not patch.is_new(new):
            port.names = tuple(dict.fromkeys((model.tensor_name(new), *port.names, *names[ref])))
        elif old.outputs[ref.port].names or model.tensor_name(new) != names[ref][0]:
            port.names = names[ref]
    return moved
