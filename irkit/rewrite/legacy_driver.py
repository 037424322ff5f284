"""Replaces layers of an IR v2 to v7 model by other legacy layers."""

from collections.abc import Callable

from irkit.ir.graph import consumers
from irkit.ir.model import Layer, Model, Ref, blame
from irkit.legacy.builder import LegacyBuilder
from irkit.legacy.table import make_legacy
from irkit.ops.base import Undetermined
from irkit.rewrite.driver import Rewritten
from irkit.rewrite.patch import Inapplicable

LegacyRewrite = Callable[..., Ref]
"""Takes a LegacyBuilder, the layer's LegacyLayer and its inputs. Its last new layer gives the only output."""


def rewrite_legacy(model: Model, choose: Callable[[Layer], LegacyRewrite | None]) -> Rewritten:
    """A copy in which each layer with a rewrite that applies is replaced. The last new layer takes its id and name."""
    rewritten = Rewritten(made := model.copy())
    builder = LegacyBuilder(made)
    for layer in made.layers:
        if len(layer.outputs) != 1 or (build := choose(layer)) is None:
            continue
        builder.start(layer)
        try:
            with blame(layer):
                build(builder, make_legacy(made, layer), *layer.sources)
        except (Inapplicable, Undetermined) as reason:
            rewritten.declined[layer.id] = str(reason)
            for each in builder.made.values():
                made.remove(each)
            continue
        *_, last = rewritten.replaced[layer.id] = list(builder.made.values())
        made.remove(last)
        last.id, last.name = layer.id, layer.name
        made.add(last)
    _remove_orphans(model, made)
    return rewritten


def _remove_orphans(before: Model, after: Model) -> None:
    """A Const that has lost its last reader would become an output."""
    was_read, is_read = consumers(before), consumers(after)
    for layer in after.layers:
        if layer.is_constant and was_read[Ref(layer.id)] and not is_read[Ref(layer.id)]:
            after.remove(layer)
