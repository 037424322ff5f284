"""What a repair sees of one layer while `reshape` walks the model, and how it changes the layer."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from numpy.typing import ArrayLike, DTypeLike

from irkit.analysis.traits import traits_of
from irkit.ir.attributes import attribute_text
from irkit.ir.model import Layer, Model, Ref, Shape
from irkit.legacy.shapes import infer_layer
from irkit.ops.base import Fact
from irkit.ops.builder import Builder
from irkit.ops.reference import infer_op
from irkit.ops.table import make_op
from irkit.surgery.sizes import SizeChanges

_LOOK_AHEAD = 12


@dataclass
class Progress:
    """The state of the walk. `old` stays as it was: its ports say what its author meant."""

    old: Model
    builder: Builder
    changes: SizeChanges
    readers: defaultdict[Ref, list[tuple[Layer, int]]]
    """In `old`."""
    computed: set[int]
    """The layers that depend on an input, if only on its shape."""
    facts: dict[Ref, Fact]


class Site:
    """A layer whose operands have their new shapes, while its own ports still have the old ones."""

    def __init__(self, progress: Progress, layer: Layer) -> None:
        self.progress, self.layer = progress, layer
        self.model, self.changes = progress.builder.model, progress.changes
        self.old_in, self.old_out = progress.old.port(layer.sources[0]).shape, layer.outputs[0].shape
        self.new_in = self.operands[0].shape

    @property
    def operands(self) -> list[Fact]:
        return [self.progress.facts[ref] for ref in self.layer.sources]

    @property
    def is_static(self) -> bool:
        return len(self.old_in) == len(self.new_in) and min((*self.old_in, *self.old_out, *self.new_in), default=1) > 0

    def inferred(self) -> Shape:
        """The first output as the layer now stands."""
        if self.model.is_legacy:
            return infer_layer(self.model, self.layer, [each.shape for each in self.operands])[0]
        return infer_op(make_op(self.layer), self.operands)[0].shape

    def is_computed(self, position: int) -> bool:
        """Whether an operand follows the input by itself."""
        return position < len(self.layer.inputs) and self.layer.sources[position].layer in self.progress.computed

    def followers(self) -> Iterator[Layer]:
        """The next few layers in the old model, as long as each is the only reader of the last."""
        ref, old = Ref(self.layer.id), self.progress.old
        for _ in range(_LOOK_AHEAD):
            readers = {each for each, _ in self.progress.readers[ref] if not traits_of(old, each).reads_only_shapes}
            if len(readers) != 1:
                return
            yield (reader := readers.pop())
            ref = Ref(reader.id)

    def write(self, **attributes: object) -> None:
        """None removes an attribute."""
        for name, value in attributes.items():
            if value is None:
                self.layer.attributes.pop(name, None)
            else:
                self.layer.attributes[name] = attribute_text(value)

    def set_operand(self, position: int, values: ArrayLike, dtype: DTypeLike) -> None:
        """Makes a new constant, because other layers may read the old one."""
        builder = self.progress.builder
        builder.origin = self.layer.name
        ref = builder.const(values, dtype)
        self.progress.facts[ref] = builder.fact(ref)
        self.layer.inputs[position].source = ref

    def keep_one_operand(self) -> None:
        """A legacy layer can hold its sizes as attributes instead, which needs no .bin."""
        del self.layer.inputs[1:]
