"""The variables of a stateful model: values that one call stores and the next one reads."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from irkit.errors import ModelError
from irkit.ir.bounds import Bounds
from irkit.ir.graph import ancestors, descendants
from irkit.ir.model import Layer, Model, Ref


@dataclass
class Variable:
    id: str
    readers: list[Layer] = field(default_factory=list)
    """ReadValue layers, or legacy Memory layers with an output. A reader's operand is the initial value."""
    writers: list[Layer] = field(default_factory=list)
    """Assign layers, or legacy Memory layers with an input."""

    @property
    def layers(self) -> list[Layer]:
        return [*self.readers, *self.writers]

    @property
    def value(self) -> Ref:
        """The tensor that holds it at the start of a call."""
        return Ref(self.readers[0].id)

    @property
    def bounds(self) -> Bounds:
        return self.readers[0].stated_bounds

    @property
    def new_value(self) -> Ref | None:
        """The tensor that the next call reads, or None if the variable keeps its value."""
        if len(self.writers) > 1:
            first, second = (layer.name for layer in self.writers[:2])
            message = f"The variable {self.id!r} is written by both {first!r} and {second!r}. Remove one of them."
            raise ModelError(message).at(second)
        written = [ref for layer in self.writers for ref in layer.sources[:1]]
        return next((ref for ref in written if all(ref.layer != layer.id for layer in self.readers)), None)


def variables(model: Model) -> list[Variable]:
    """Those that something reads, in the order of their readers. A value that is only stored has no effect."""
    found: dict[str, Variable] = {}
    for layer in model.layers:
        if layer.reads_state:
            found.setdefault(layer.variable_id, Variable(layer.variable_id)).readers.append(layer)
    for layer in model.layers:
        if layer.writes_state and layer.variable_id in found:
            found[layer.variable_id].writers.append(layer)
    return list(found.values())


def needed_layers(model: Model, outputs: Iterable[Ref], given: Iterable[Ref] = ()) -> set[int]:
    """The ancestors of `outputs` over any number of calls: with a variable's reader come its other layers."""
    wanted, stops, pending = list(outputs), set(given), variables(model)
    while True:
        needed = ancestors(model, wanted, stops)
        read = [each for each in pending if any(layer.id in needed for layer in each.readers)]
        if not read:
            return needed
        pending = [each for each in pending if each not in read]
        wanted += [Ref(layer.id) for each in read for layer in each.layers]


def dependants(model: Model, starts: Iterable[int]) -> set[int]:
    """The descendants of `starts` over any number of calls: a variable's layers are all among them, or none is."""
    found, groups = descendants(model, starts), [{layer.id for layer in each.layers} for each in variables(model)]
    while missing := {each for group in groups if not found.isdisjoint(group) for each in group} - found:
        found = descendants(model, found | missing)
    return found
