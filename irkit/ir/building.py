"""What the builders of modern and of legacy layers share: names, origins, and a record of what is new."""

from collections.abc import Sequence

from irkit.ir.attributes import Attributes
from irkit.ir.model import Layer, Model, Port, Ref, Shape
from irkit.ir.precise import is_precise, mark_precise


class BaseBuilder:
    """Edits `model` in place. New layers remember `origin`, and take unused names that start with it."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.origin: str | None = None
        self._stays_precise = False
        self.made: dict[int, Layer] = {}
        """The layers added since `start`, by id and in order."""
        self.taken_names = {layer.name for layer in model.layers}
        self.taken_names.update(name for layer in model.layers for port in layer.outputs for name in port.names)

    def start(self, layer: Layer) -> None:
        """What is added from now on stands for this layer, and stays in FP32 if that is marked to."""
        self._stays_precise = is_precise(layer)
        self.origin, self.made = layer.name_in_file, {}

    def is_new(self, ref: Ref) -> bool:
        return ref.layer in self.made

    def shape(self, ref: Ref) -> Shape:
        return self.model.port(ref).shape

    def rank(self, ref: Ref) -> int:
        return len(self.shape(ref))

    def unused_name(self, stem: str) -> str:
        name, count = stem, 0
        while name in self.taken_names:
            count += 1
            name = f"{stem}_{count}"
        self.taken_names.add(name)
        return name

    def draft(self, type: str, inputs: Sequence[Ref], attributes: Attributes, name: str | None = None) -> Layer:
        """A layer with its inputs connected. It has no outputs yet, and is not in the model."""
        name = name or self.unused_name(f"{self.origin}/{type}" if self.origin else type)
        self.taken_names.add(name)
        ports = [Port(position, self.shape(ref), source=ref) for position, ref in enumerate(inputs)]
        return Layer(self.model.new_id(), name, type, None, attributes, ports, origin=self.origin)

    def append(self, layer: Layer) -> list[Ref]:
        if self._stays_precise:
            mark_precise(layer)
        self.made[layer.id] = self.model.add(layer)
        return layer.refs


def reshape_target(before: Shape, after: Shape) -> Shape:
    """A first size that stays is written as 0, which copies it. Myriad can then compile a batch item by item."""
    stays = after and before[:1] == after[:1] and after[0] > 0 and 0 not in after
    return (0, *after[1:]) if stays else after
