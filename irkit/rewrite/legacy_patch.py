"""Replaces layers of an IR v2 to v7 model by other legacy layers."""

from collections.abc import Callable, Mapping

import numpy as np

from irkit.ir.attributes import Attributes
from irkit.ir.element_types import element_type, element_type_of
from irkit.ir.graph import consumers
from irkit.ir.model import Layer, Model, Port, Ref, Shape, blame
from irkit.ir.weights import Blob
from irkit.legacy.table import make_legacy
from irkit.ops.base import Undetermined
from irkit.ops.builder import Builder
from irkit.rewrite.driver import Rewritten
from irkit.rewrite.patch import Inapplicable

LegacyRewrite = Callable[..., Ref]
"""Takes a LegacyPatch, the layer's LegacyLayer and its inputs. Its last new layer gives the only output."""


class LegacyPatch:
    """Builds the replacement of one layer. New layers have its precision."""

    def __init__(self, names: Builder, old: Layer) -> None:
        self.model, self.old, self._names = names.model, old, names
        self.precision = element_type(self.model.precision_of(Ref(old.id)))
        self.made: list[Layer] = []

    def shape(self, ref: Ref) -> Shape:
        return self.model.port(ref).shape

    def add(
        self,
        type: str,
        /,
        *inputs: Ref,
        shape: Shape | None = None,
        stored_as: str | None = None,
        blobs: Mapping[str, Blob] | None = None,
        **attributes: object,
    ) -> Ref:
        """By default, the output has the shape of the first input."""
        origin = self.old.origin or self.old.name
        layer = Layer(self.model.new_id(), self._names.unused_name(f"{origin}/{type}"), type, origin=origin)
        layer.attributes, layer.blobs = Attributes.of(**attributes), dict(blobs or {})
        layer.precision = stored_as or self.precision.precision
        layer.inputs = [Port(position, self.shape(ref), source=ref) for position, ref in enumerate(inputs)]
        states_precision = self.old.outputs[0].precision and layer.precision
        layer.outputs = [Port(len(inputs), self.shape(inputs[0]) if shape is None else shape, states_precision)]
        self.made.append(self.model.add(layer))
        return Ref(layer.id)

    def weights(self, values: np.ndarray) -> Blob:
        stored = Blob.of(values.astype(self.precision.dtype))
        return Blob(stored.source, 0, stored.size)

    def const(self, values: np.ndarray) -> Ref:
        precision = element_type_of(values.dtype).precision
        return self.add("Const", shape=values.shape, stored_as=precision, blobs={"custom": Blob.of(values)})

    def reshape(self, x: Ref, shape: Shape) -> Ref:
        # A copied first size lets a compiler change the batch, as Myriad's does.
        dim = (0, *shape[1:]) if shape[:1] == self.shape(x)[:1] != (1,) else shape
        return self.add("Reshape", x, shape=shape, stored_as=self.model.precision_of(x), axis=0, dim=dim, num_axes=-1)

    def power(self, x: Ref, *, scale: float = 1, shift: float = 0, power: float = 1) -> Ref:
        return self.add("Power", x, power=power, scale=scale, shift=shift)


def rewrite_legacy(model: Model, choose: Callable[[Layer], LegacyRewrite | None]) -> Rewritten:
    """A copy in which each layer with a rewrite that applies is replaced. The last new layer takes its id and name."""
    rewritten = Rewritten(made := model.copy())
    names = Builder(made)
    for layer in made.layers:
        if len(layer.outputs) != 1 or (build := choose(layer)) is None:
            continue
        patch = LegacyPatch(names, layer)
        try:
            with blame(layer):
                build(patch, make_legacy(made, layer), *layer.sources)
        except (Inapplicable, Undetermined) as reason:
            rewritten.declined[layer.id] = str(reason)
            for each in patch.made:
                made.remove(each)
            continue
        last = patch.made[-1]
        made.remove(last)
        last.id, last.name = layer.id, layer.name
        made.add(last)
        rewritten.replaced[layer.id] = patch.made
    _remove_orphans(model, made)
    return rewritten


def _remove_orphans(before: Model, after: Model) -> None:
    """A Const that has lost its last reader would become an output."""
    was_read, is_read = consumers(before), consumers(after)
    for layer in after.layers:
        if layer.is_constant and was_read[Ref(layer.id)] and not is_read[Ref(layer.id)]:
            after.remove(layer)
