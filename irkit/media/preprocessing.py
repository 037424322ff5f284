"""An application's mean, scale and channel order: to apply to data, or to fold into a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from irkit.errors import InputError, unknown_name
from irkit.ir.model import Model, Tensor
from irkit.ir.names import inputs_by_name
from irkit.media.layout import image_layout
from irkit.text import shape_text

Numbers = float | Sequence[float]
PerInput = Numbers | Mapping[str, Numbers] | None
Recorded = Mapping[str, Mapping[str, Sequence[float]]]
"""By input name: the steps that a file asks for, with their values."""
STEP_WORDS = {"reverse_input_channels": "channel order", "mean_values": "mean", "scale_values": "scale"}


@dataclass(frozen=True)
class Preprocessing:
    """For one input, in Model Optimizer's order: reverse the channels, subtract the mean, divide by the scale."""

    input: Tensor
    axis: int
    reverse: bool
    mean: np.ndarray
    scale: np.ndarray
    recorded: tuple[str, ...] = ()
    """The steps that come from the file, not from the user."""

    def __post_init__(self) -> None:
        name, shape, dtype = self.input.name, self.input.shape, self.input.dtype
        for label, values in (("mean_values", self.mean), ("scale_values", self.scale)):
            if len(values) != 1 and (not shape or len(values) != shape[self.axis]):
                owner = "The file's " if label in self.recorded else ""
                raise InputError(
                    f"{owner}{label} has {len(values)} values, but input {name!r} is {shape_text(shape)}. "
                    "Give one value, or one for each channel."
                )
        if not self.scale.all():
            raise InputError("scale_values divides the input, so it cannot be 0.")
        if dtype.kind != "f" and self._normalises:
            raise InputError(f"A mean or scale needs an input that holds fractions, and {name!r} is {dtype}.")

    @property
    def _normalises(self) -> bool:
        return bool(self.mean.any() or (self.scale != 1).any())

    def spread(self, values: np.ndarray) -> np.ndarray:
        """One value, or one for each channel, in the input's rank."""
        return values.reshape([-1 if axis == self.axis else 1 for axis in range(len(self.input.shape))])

    def __call__(self, x: np.ndarray) -> np.ndarray:
        x = np.flip(x, self.axis) if self.reverse else x
        if not self._normalises:
            return x
        return np.asarray((x - self.spread(self.mean).astype(np.float32)) / self.spread(self.scale).astype(np.float32))


def plan_preprocessing(
    model: Model, means: PerInput, scales: PerInput, reverse: bool, inputs: Sequence[Tensor], recorded: Recorded
) -> list[Preprocessing]:
    """For each input that changes. `inputs` are the model's, with their dynamic sizes filled in.

    A recorded step counts unless the same step is given for that input.
    """
    by_step = {
        key: _by_input(model, inputs, each, key) for key, each in (("mean_values", means), ("scale_values", scales))
    }
    steps = []
    for tensor in inputs:
        layout, rank = image_layout(tensor.shape), len(tensor.shape)
        axis = rank + layout.channels if layout else min(1, rank - 1)
        given = {key: of[tensor.name] for key, of in by_step.items() if tensor.name in of}
        given |= {"reverse_input_channels": np.zeros(0)} if reverse else {}
        values = {key: np.array(each) for key, each in recorded.get(tensor.name, {}).items()} | given
        if layout is None or tensor.shape[axis] != 3:
            values.pop("reverse_input_channels", None)
        if values:
            mean, scale = values.get("mean_values", np.zeros(1)), values.get("scale_values", np.ones(1))
            from_file = tuple(key for key in values if key not in given)
            steps.append(Preprocessing(tensor, axis, "reverse_input_channels" in values, mean, scale, from_file))
    if reverse and not any(step.reverse for step in steps):
        raise InputError("reverse_input_channels needs an input with three channels, and this model has none.")
    return steps


def unnamed_inputs(inputs: Sequence[Tensor]) -> Sequence[Tensor]:
    """Those that values without a name apply to."""
    return [tensor for tensor in inputs if image_layout(tensor.shape)] or inputs


def _by_input(model: Model, inputs: Sequence[Tensor], given: PerInput, label: str) -> dict[str, np.ndarray]:
    if given is None:
        return {}
    known, found = inputs_by_name(model), {}
    named = given if isinstance(given, Mapping) else {tensor.name: given for tensor in unnamed_inputs(inputs)}
    for name, numbers in named.items():
        if name not in known:
            raise unknown_name("input", name, [tensor.name for tensor in inputs])
        try:
            found[known[name].name] = values = np.array(numbers, np.float64).reshape(-1)
        except (TypeError, ValueError):
            values = np.array([])
        if not values.size or not np.isfinite(values).all():
            raise InputError(f"{label} must be a number or a list of numbers, not {numbers!r}.")
    return found
