"""What a model is compared with: a run of a model, or tensors that were saved."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from irkit.errors import InputError, unknown_name
from irkit.ir.model import Model, Ref
from irkit.ir.names import Names, aliases, twin_inputs
from irkit.runtime.inputs import cast_input, fits
from irkit.runtime.stepper import Stepper
from irkit.text import shape_text


class OtherRun:
    """Runs a model just far enough for each request, so that two runs move side by side."""

    def __init__(self, stepper: Stepper, arrays: Sequence[np.ndarray], pairs: Mapping[Ref, Ref]) -> None:
        """`pairs` gives the stepper's model's tensor for each of the compared model's."""
        made = {ref for step in stepper.steps for ref in step.tensors}
        self._pairs = {mine: theirs for mine, theirs in pairs.items() if theirs in made}
        self._wanted = set(self._pairs.values())
        self._walk = stepper.walk(arrays)
        self._waiting: dict[Ref, np.ndarray] = {}

    def take(self, ref: Ref, own: np.ndarray) -> np.ndarray | None:
        """The other value of a tensor of the model, whose own is `own`. Each is asked for once."""
        if ref not in self._pairs:
            return None
        while self._pairs[ref] not in self._waiting:
            step, results = next(self._walk)
            self._waiting.update(pair for pair in zip(step.tensors, results, strict=True) if pair[0] in self._wanted)
        return _shaped_like(own, self._waiting.pop(self._pairs[ref]))


class SavedTensors:
    def __init__(self, model: Model, arrays: Mapping[str, Any]) -> None:
        names = Names(model)
        found = {name: names.find(name) if isinstance(name, str) else None for name in arrays}
        self.names = {ref: name for name, ref in found.items() if ref is not None}
        self.unmatched = [str(name) for name, ref in found.items() if ref is None]
        self._model, self._arrays = model, arrays
        if not found:
            raise InputError("There are no tensors to compare with.")
        if not self.names:
            raise unknown_name("layer or tensor", self.unmatched[0], [layer.name for layer in model.layers])

    def take(self, ref: Ref, own: np.ndarray) -> np.ndarray | None:
        if ref not in self.names:
            return None
        name = self.names[ref]
        try:
            saved = np.asarray(self._arrays[name])
        except (ValueError, TypeError) as error:
            raise InputError(f"The saved tensor {name!r} is not an array: {error}") from None
        if saved.dtype.kind not in "fiub":
            raise InputError(f"The saved tensor {name!r} has the type {saved.dtype}, and not real numbers.")
        saved = _shaped_like(own, saved)
        if saved.shape != own.shape and not fits(self._model.port(ref).shape, saved.shape):  # the data may set a size
            raise InputError(
                f"The saved tensor {name!r} has the shape {shape_text(saved.shape)}, but the model makes "
                f"{shape_text(own.shape)}. Save it in the model's own layout, or flat."
            )
        return saved


def _shaped_like(own: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Devices return flat buffers, and conversions add or drop axes of size 1. Neither moves a value."""
    is_flat = other.ndim == 1 and other.size == own.size
    return other.reshape(own.shape) if is_flat or other.squeeze().shape == own.squeeze().shape else other


def pair_tensors(model: Model, other: Model) -> dict[Ref, Ref]:
    """By name. Outputs that are left over pair by position, if both models have as many."""
    names = Names(other)
    pairs: dict[Ref, Ref] = {}
    taken: set[Ref] = set()
    computed = [ref for layer in model.layers if not layer.is_constant for ref in layer.refs]
    for ref in dict.fromkeys([*(port.ref for port in model.outputs), *computed]):
        found = (names.find(name) for name in aliases(model, ref))
        if (theirs := next((each for each in found if each is not None and each not in taken), None)) is not None:
            pairs[ref] = theirs
            taken.add(theirs)
    spare = list(dict.fromkeys(port.ref for port in model.outputs if port.ref not in pairs))
    other_spare = list(dict.fromkeys(port.ref for port in other.outputs if port.ref not in taken))
    if len(spare) == len(other_spare):
        pairs.update(zip(spare, other_spare, strict=True))
    return pairs


def inputs_of_other(model: Model, other: Model, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The same data for the other model: by name, or else by position."""
    twins = [place for place in twin_inputs(model, other) if place is not None]
    if len(twins) == len(other.inputs):
        return [cast_input(port, arrays[place]) for port, place in zip(other.inputs, twins, strict=True)]
    if len(other.inputs) != len(arrays):
        mine, theirs = ([port.name for port in each.inputs] for each in (model, other))
        raise InputError(f"The models take different inputs: {mine} and {theirs}.")
    return [cast_input(port, array) for port, array in zip(other.inputs, arrays, strict=True)]
