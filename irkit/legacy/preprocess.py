"""The means that a legacy file records in <pre-process>, which the old engine subtracts from an input."""

import math

import numpy as np

from irkit.errors import ModelError
from irkit.ir.model import Element, Model, Ref, Tensor, find_element
from irkit.ops.shape_checks import require
from irkit.text import shape_text

REFERENCE = "reference-layer-name"


def preprocessed_input(model: Model) -> str | None:
    """The input that <pre-process> names, or else the first image by name. None if the file has no such block."""
    recorded = find_element(model.extras, "pre-process")
    if recorded is None:
        return None
    first = min(model.inputs, key=lambda tensor: (len(tensor.shape) != 4, tensor.name), default=None)
    return recorded.attributes.get(REFERENCE, "").strip() or (first.name if first else None)


def channel_means(model: Model) -> list[Element | None]:
    """The <mean> of each channel, in the order of their ids."""
    recorded = find_element(model.extras, "pre-process")
    channels = recorded.find_all("channel") if recorded else []
    means = {each.attributes.integer("id", place): each.find("mean") for place, each in enumerate(channels)}
    return [means.get(channel) for channel in range(len(means))]


def recorded_means(model: Model) -> tuple[Ref, np.ndarray] | None:
    """The input and its means, shaped to broadcast against it."""
    recorded = find_element(model.extras, "pre-process")
    if recorded is None or not any(channel.find("mean") for channel in recorded.find_all("channel")):
        return None
    name, stated = preprocessed_input(model), channel_means(model)
    target = next((tensor for tensor in model.inputs if tensor.name == name), None)
    if target is None:
        raise ModelError(f"<pre-process> is for the input {name!r}, which the model does not have.")
    require(
        len(target.shape) > 1 and len(stated) == target.shape[1] and all(stated),
        f"<pre-process> must give one mean for each channel of {target.name!r} {shape_text(target.shape)}.",
    )
    precision = recorded.attributes.get("mean-precision") or model.precision_of(target.ref)
    planes = [_plane(mean, target, precision) for mean in stated if mean]
    require(len({plane.shape for plane in planes}) == 1, "<pre-process> mixes mean values with a mean image.")
    return target.ref, np.stack(planes)[None]


def _plane(mean: Element, target: Tensor, precision: str) -> np.ndarray:
    spatial = target.shape[2:]
    if mean.blob is None:
        return np.full([1] * len(spatial), mean.attributes.number("value"), np.float32)
    try:
        return mean.blob.decoded(precision, math.prod(spatial)).reshape(spatial).astype(np.float32)
    except ModelError as error:
        raise ModelError(f"The mean image in <pre-process> does not fit {target.name!r}. {error}") from None
