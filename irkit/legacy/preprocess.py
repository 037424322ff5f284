"""The means that a legacy file records in <pre-process>, which the old engine subtracts from an input."""

import math

import numpy as np

from irkit.errors import ModelError
from irkit.ir.model import Element, Model, Ref, Tensor, find_element
from irkit.ops.shape_checks import require
from irkit.text import shape_text


def recorded_means(model: Model) -> tuple[Ref, np.ndarray] | None:
    """The input and its means, shaped to broadcast against it."""
    recorded = find_element(model.extras, "pre-process")
    if recorded is None:
        return None
    channels = recorded.find_all("channel")
    means = {each.attributes.integer("id", place): each.find("mean") for place, each in enumerate(channels)}
    if not any(means.values()):
        return None
    target = preprocessed_input(model, recorded)
    stated = [means.get(channel) for channel in range(len(means))]
    require(
        len(target.shape) > 1 and len(stated) == target.shape[1] and all(stated),
        f"<pre-process> must give one mean for each channel of {target.name!r} {shape_text(target.shape)}.",
    )
    precision = recorded.attributes.get("mean-precision") or model.precision_of(target.ref)
    planes = [_plane(mean, target, precision) for mean in stated if mean]
    require(len({plane.shape for plane in planes}) == 1, "<pre-process> mixes mean values with a mean image.")
    return target.ref, np.stack(planes)[None]


def preprocessed_input(model: Model, recorded: Element) -> Tensor:
    """The input that <pre-process> names, or else the first image by name."""
    inputs = sorted(model.inputs, key=lambda tensor: (len(tensor.shape) != 4, tensor.name))
    name = recorded.attributes.get("reference-layer-name", "").strip()
    for tensor in inputs:
        if tensor.name == name or not name:
            return tensor
    raise ModelError(f"<pre-process> is for the input {name!r}, which the model does not have.")


def _plane(mean: Element, target: Tensor, precision: str) -> np.ndarray:
    spatial = target.shape[2:]
    if mean.blob is None:
        return np.full([1] * len(spatial), mean.attributes.number("value"), np.float32)
    try:
        return mean.blob.values(precision, math.prod(spatial)).reshape(spatial).astype(np.float32)
    except ModelError as error:
        raise ModelError(f"The mean image in <pre-process> does not fit {target.name!r}. {error}") from None
