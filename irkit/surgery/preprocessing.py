"""Moves an application's mean, scale, channel order, layout and element type into the model."""

import warnings
from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from irkit.analysis.model_info import ModelInfo, read_model_info
from irkit.errors import InputError, UnsupportedError
from irkit.ir.element_types import compute_dtype, element_type_of, named_element_type
from irkit.ir.graph import consumers, running_order
from irkit.ir.model import Model, Ref, Tensor
from irkit.legacy.builder import LegacyBuilder
from irkit.legacy.preprocess import channel_means, preprocessed_input
from irkit.loading import ModelSource, as_model
from irkit.media.layout import image_layout
from irkit.media.preprocessing import PerInput, Preprocessing, Recorded, plan_preprocessing
from irkit.ops.builder import Builder
from irkit.surgery.annotations import attach_preprocessing
from irkit.surgery.boundaries import move_to_end
from irkit.surgery.folding_record import folded, record, repeats
from irkit.surgery.intake import Intake, add_intake, plan_intake, start_at_input
from irkit.verify.proof import Arrays, Verification, inputs_for, run_model, verify
from irkit.verify.tolerances import EXACT


def fold_preprocessing(
    model: ModelSource,
    *,
    mean_values: PerInput = None,
    scale_values: PerInput = None,
    reverse_input_channels: bool = False,
    layout: str | None = None,
    dtype: DTypeLike | None = None,
) -> Model:
    """A model that reverses the channels, subtracts the mean and divides by the scale itself, in that order.

    Each value is one number, one for each channel, or a mapping of those by input name.
    Without a name it applies to the inputs that can hold an image, or to all if none can.
    With `layout="NHWC"` and `dtype="u8"`, the model takes its images as a camera gives them.
    With no argument, it folds what the file's `model_info` asks for.
    """
    model = as_model(model)
    intakes = plan_intake(model, layout, dtype)
    is_bare = not reverse_input_channels and all(each is None for each in (mean_values, scale_values, layout, dtype))
    recorded = recorded_to_fold(model, read_model_info(model), intakes, is_bare=is_bare)
    steps = plan_preprocessing(model, mean_values, scale_values, reverse_input_channels, as_floats(model), recorded)
    for text in folding_notes(model, steps, intakes, layout, dtype):
        warnings.warn(text, stacklevel=2)
    return fold(model, steps, intakes)


def recorded_to_fold(model: Model, info: ModelInfo, intakes: Sequence[Intake], *, is_bare: bool) -> Recorded:
    """All that the file asks for, if nothing else is asked. Else its mean and scale, for inputs that become bytes."""
    if is_bare:
        return {tensor.name: info.steps() for tensor in model.inputs if image_layout(tensor.shape)}
    names = [each.input.name for each in intakes if each.takes_bytes]
    return {name: {key: values for key, values in info.steps().items() if values} for name in names}


def as_floats(model: Model) -> list[Tensor]:
    """The inputs. For bytes that only a Convert to floats reads, that Convert's result stands under their name."""
    readers, found = consumers(model), []
    for tensor in model.inputs:
        [first, *others] = [layer for layer, _ in readers[tensor.ref]] or [model.layer(tensor.ref.layer)]
        is_widened = tensor.dtype.kind != "f" and first.kind == "convert" and not others
        widened = model.describe(tensor.name, Ref(first.id)) if is_widened else tensor
        found.append(widened if widened.dtype.kind == "f" else tensor)
    return found


def folding_notes(
    model: Model, steps: Sequence[Preprocessing], intakes: Sequence[Intake], layout: str | None, dtype: object
) -> list[str]:
    """What the user should know before a step is folded in for the second time. Asking for nothing is an error."""
    if not steps and layout is None and dtype is None:
        raise InputError("Nothing to fold: give mean_values, scale_values, reverse_input_channels, a layout or a type.")
    notes = list(repeats(model, list(folded(steps, []))))
    taken, asked = {entry.step for entry in folded(steps, [])}, read_model_info(model).readable_steps()
    if "mean_values" in taken and "scale_values" in asked.keys() - taken:
        notes.append("The scale in the file's model_info now comes before this mean. Fold both to have it after.")
    if layout is not None and not any(each.layout for each in intakes):
        notes.append(f"The model already takes {layout.upper()}.")
    if dtype is not None and not any(each.kind for each in intakes):
        notes.append(f"The model already takes {named_element_type(dtype).name}.")
    return notes


def fold(model: Model, steps: Sequence[Preprocessing], intakes: Sequence[Intake]) -> Model:
    made = model.copy()
    builder, readers = LegacyBuilder(made) if made.is_legacy else Builder(made), consumers(made)
    for step in [*steps, *_steps_for_old_mean(model, steps, intakes)]:
        start_at_input(builder, step.input.ref)
        ref = _add_legacy(builder, step) if isinstance(builder, LegacyBuilder) else _add_modern(builder, step)
        for reader, position in readers[step.input.ref]:
            reader.inputs[position].source = ref
    for intake in intakes:
        add_intake(builder, intake)
    new = [layer for layer in running_order(made) if layer.id not in model]
    move_to_end(made, [*new, *(layer for layer in made.layers if layer.id in model and not layer.is_input)])
    record(model, made, steps, intakes)
    return made


def _steps_for_old_mean(model: Model, steps: Sequence[Preprocessing], intakes: Sequence[Intake]) -> list[Preprocessing]:
    """A step that does nothing itself still turns <pre-process> into layers, which a new layout needs."""
    moved = [each.input for each in intakes if each.layout and each.input.name == preprocessed_input(model)]
    handled = [step.input for step in steps]
    return [Preprocessing(each, 1, False, np.zeros(1), np.ones(1)) for each in moved if each not in handled]


def _add_modern(builder: Builder, step: Preprocessing) -> Ref:
    ref, dtype = step.input.ref, step.input.dtype
    if step.reverse:
        ref = builder.add("Gather", ref, builder.const([2, 1, 0], np.int32), builder.const(step.axis, np.int32))
    for type, values, neutral in (("Subtract", step.mean, 0), ("Divide", step.scale, 1)):
        if (values != neutral).any():
            ref = builder.add(type, ref, builder.const(step.spread(values), dtype), auto_broadcast="numpy")
    return ref


def _add_legacy(builder: LegacyBuilder, step: Preprocessing) -> Ref:
    """Power keeps its numbers in the XML, so nothing is rounded to FP16 and the .bin is not needed."""
    source, shape = step.input.ref, step.input.shape
    gains, shifts = np.broadcast_arrays(1 / step.scale, -step.mean / step.scale - _take_old_mean(builder.model, step))

    def scaled(ref: Ref, gain: float, shift: float) -> Ref:
        return ref if gain == 1 and shift == 0 else builder.power(ref, scale=gain, shift=shift)

    if not step.reverse and np.ptp(gains) == np.ptp(shifts) == 0:
        return scaled(source, gains[0], shifts[0])
    count, plane = shape[step.axis], (*shape[: step.axis], 1, *shape[step.axis + 1 :])
    planes = builder.add_many("Split", source, shapes=[plane] * count, axis=step.axis)
    ordered = planes[::-1] if step.reverse else planes
    planes = list(map(scaled, ordered, np.resize(gains, count), np.resize(shifts, count)))
    return builder.add("Concat", *planes, shape=shape, axis=step.axis)


def _take_old_mean(model: Model, step: Preprocessing) -> np.ndarray:
    """The engine subtracts the mean of <pre-process> before any layer, but it must now come after the new ones."""
    if preprocessed_input(model) != step.input.name:
        return np.zeros(1)
    means = channel_means(model)
    is_plain = not any(means) or all(mean and not mean.blob for mean in means)
    if step.axis != 1 or len(means) not in (0, step.input.shape[1]) or not is_plain:
        raise UnsupportedError(
            f"The <pre-process> of {step.input.name!r} is not one mean for each channel, and no layer can come "
            "before it. Run `irkit convert` first, which turns it into layers."
        )
    attach_preprocessing(model, None)
    return np.array([mean.attributes.number("value", 0) if mean else 0 for mean in means] or [0.0])


def verify_folding(
    before: Model,
    after: Model,
    steps: Sequence[Preprocessing],
    intakes: Sequence[Intake],
    inputs: Arrays | None,
    *,
    tolerance: float = EXACT,
) -> Verification:
    """The new model on raw data, against the old one on the same data preprocessed by NumPy."""
    raw = inputs_for(after, inputs)
    prepared = dict(raw)
    for intake in intakes:
        name = intake.input.name
        if intake.kind and (inputs is not None or intake.kind.dtype.kind == "f"):
            raw[name] = raw[name].astype(intake.kind.dtype)
        elif intake.kind:
            raw[name] = np.random.default_rng(0).integers(0, 256, raw[name].shape, np.uint8)
        prepared[name] = raw[name].transpose(intake.axes_back).astype(compute_dtype(intake.input.dtype))
    for step in (step for step in steps if not before.layer(step.input.ref.layer).is_input):
        before = _taking_floats(before, step.input)
    changed = {each.input.name for each in intakes}
    for step in steps:
        name = step.input.name
        if inputs is None and name not in changed:  # around the mean and as wide as the scale, as real data would be
            spread = raw[name] * step.spread(step.scale) + step.spread(step.mean)
            prepared[name] = raw[name] = spread.astype(raw[name].dtype)
        prepared[name] = step(prepared[name])
    return verify(before, lambda _: run_model(after, raw), prepared, tolerance=tolerance)


def _taking_floats(model: Model, widened: Tensor) -> Model:
    """A copy whose input has the type of the Convert behind it, and so can be fed what NumPy has scaled."""
    made = model.copy()
    [source] = made.producers(made.layer(widened.ref.layer))
    kind = element_type_of(widened.dtype)
    source.attributes["element_type"], source.outputs[0].precision = kind.name, kind.precision
    return made
