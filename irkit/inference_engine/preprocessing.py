"""What the engine did to an input before the first layer: colours, size, and means, in that order."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum

import numpy as np

from irkit.inference_engine.errors import EngineError, Partial, not_offered

ResizeAlgorithm = Enum("ResizeAlgorithm", ["NO_RESIZE", "RESIZE_BILINEAR", "RESIZE_AREA"], start=0)
ColorFormat = Enum("ColorFormat", ["RAW", "RGB", "BGR", "RGBX", "BGRX", "NV12", "I420"], start=0)
MeanVariant = Enum("MeanVariant", ["MEAN_IMAGE", "MEAN_VALUE", "NONE"], start=0)

_TO_BGR = {ColorFormat.RGB: [2, 1, 0], ColorFormat.RGBX: [2, 1, 0], ColorFormat.BGRX: [0, 1, 2]}


@dataclass
class PreProcessChannel(Partial):
    mean_value: float = 0.0
    std_scale: float = 1.0

    def __setattr__(self, name: str, value: object) -> None:
        if name == "mean_data":
            raise not_offered("a mean image")
        super().__setattr__(name, value)


@dataclass
class PreProcessInfo(Partial):
    resize_algorithm: ResizeAlgorithm = ResizeAlgorithm.NO_RESIZE
    color_format: ColorFormat = ColorFormat.RAW
    mean_variant: MeanVariant = MeanVariant.NONE
    _channels: list[PreProcessChannel] = field(default_factory=list, init=False)

    def __setattr__(self, name: str, value: object) -> None:
        if value in (ColorFormat.NV12, ColorFormat.I420, MeanVariant.MEAN_IMAGE):
            raise not_offered(str(value))
        super().__setattr__(name, value)

    def init(self, number_of_channels: int) -> None:
        self._channels = [PreProcessChannel() for _ in range(number_of_channels)]

    def get_number_of_channels(self) -> int:
        return len(self._channels)

    def __getitem__(self, index: int) -> PreProcessChannel:
        return self._channels[index]


def accepted_shape(info: PreProcessInfo, own: Sequence[int], given: Sequence[int]) -> list[int]:
    """The shape nearest to `given` that can be made into the input's own."""
    resizes = info.resize_algorithm is not ResizeAlgorithm.NO_RESIZE
    if not resizes and info.color_format not in _TO_BGR:
        return list(own)
    if len(own) != 4 or (info.color_format in _TO_BGR and own[1] != 3):
        raise EngineError(f"Preprocessing is not applicable to an input of {list(own)}.")
    channels = 4 if info.color_format in (ColorFormat.RGBX, ColorFormat.BGRX) else own[1]
    return [own[0], channels, *(given if resizes and len(given) == 4 else own)[2:]]


def converted(info: PreProcessInfo, image: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """In BGR, and of that shape. Integers stay integers."""
    if info.color_format in _TO_BGR:
        image = image[:, _TO_BGR[info.color_format]]
    if list(image.shape) == list(shape):
        return image
    grows, resized = image.shape[2] < shape[2] or image.shape[3] < shape[3], image
    for axis in (2, 3):
        step, places = image.shape[axis] / shape[axis], np.arange(shape[axis])
        if info.resize_algorithm is ResizeAlgorithm.RESIZE_BILINEAR:
            resized = _sampled(resized, axis, (places + 0.5) * step - 0.5)
        elif grows:  # as in OpenCV, both axes then mix only the two pixels at the start of an area
            first = np.floor(places * step)
            resized = _sampled(resized, axis, first + (places + 1 - (first + 1) / step).clip(0) % 1)
        else:
            sums = np.insert(resized.cumsum(axis, np.float64), 0, 0, axis)
            resized = np.diff(_sampled(sums, axis, np.arange(shape[axis] + 1) * step), axis=axis) / step
    return (resized if image.dtype.kind == "f" else resized.round()).astype(image.dtype)


def _sampled(x: np.ndarray, axis: int, places: np.ndarray) -> np.ndarray:
    places = places.clip(0, x.shape[axis] - 1)
    share = (places % 1).reshape(-1, *[1] * (x.ndim - 1 - axis))
    below, above = (x.take(rounded(places).astype(int), axis) for rounded in (np.floor, np.ceil))
    return below * (1 - share) + above * share


def normalised(info: PreProcessInfo, x: np.ndarray) -> np.ndarray:
    if info.mean_variant is MeanVariant.NONE or not info._channels:
        return x
    if x.ndim < 2 or x.shape[1] != len(info._channels):
        raise EngineError(f"There are means for {len(info._channels)} channels, but the input is {list(x.shape)}.")
    table = np.array([(each.mean_value, each.std_scale) for each in info._channels], np.float32)
    mean, scale = table.T.reshape(2, -1, *[1] * (x.ndim - 2))
    if not scale.all():
        raise EngineError("Preprocessing error: std_scale cannot be equal to zero.")
    return (x - mean) / scale
