"""Replaces layers of an IR v2 to v7 model by other legacy layers."""

from collections.abc import Callable, Sequence

from irkit.ir.graph import consumers
from irkit.ir.model import Layer, Model, Ref, blame
from irkit.legacy.builder import LegacyBuilder
from irkit.legacy.table import make_legacy
from irkit.ops.base import Undetermined
from irkit.rewrite.driver import Rewritten
from irkit.rewrite.patch import Inapplicable

LegacyRewrite = Callable[..., Ref]
"""Takes a LegacyBuilder, the layer's LegacyLayer and its inputs. Its last new layer gives the only output."""


def rewrite_legacy(model: Model, choose: Callable[[Layer], Sequence[LegacyRewrite]]) -> Rewritten:
    """A copy in which each layer has given way to the first of its rewrites that applies."""
    rewritten = Rewritten(made := model.copy())
    builder = LegacyBuilder(made)
    for layer in made.layers:
        for build in choose(layer) if len(layer.outputs) == 1 else ():
            if new := _replacement(builder, layer, build):
                rewritten.replaced[layer.id], rewritten.used[layer.id] = new, build
                break
    _remove_orphans(model, made)
    return rewritten


def _replacement(builder: LegacyBuilder, old: Layer, build: LegacyRewrite) -> list[Layer]:
    """The new layers, of which the last takes the old one's id and name. There are none if the rewrite declines."""
    model = builder.model
    builder.start(old)
    try:
        with blame(old):
            build(builder, make_legacy(model, old), *old.sources)
    except (Inapplicable, Undetermined):
        for each in builder.made.values():
            model.remove(each)
        return []
    *_, last = new = list(builder.made.values())
    model.remove(last)
    last.id, last.name = old.id, old.name
    model.add(last)
    return new


def _remove_orphans(before: Model, after: Model) -> None:
    """A Const that has lost its last reader would become an output."""
    was_read, is_read = consumers(before), consumers(after)
    for layer in after.layers:
        if layer.is_constant and was_read[Ref(layer.id)] and not is_read[Ref(layer.id)]:
            after.remove(layer)
