"""Fourier transforms. A complex tensor is a real one with a last axis of two."""

import math
from typing import ClassVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from irkit.ir.attributes import Attributes
from irkit.ops.base import Fact, Op
from irkit.ops.shape_checks import (
    Operand,
    integers,
    normal_axes,
    require,
    require_float,
    require_rank,
    require_room,
    require_shape,
    sizes,
)
from irkit.ops.table import op
from irkit.ops.traits import AFTER_THE_FIRST


def _pairs(x: np.ndarray) -> np.ndarray:
    return np.stack([x.real, x.imag], -1)


class Transform(Op):
    index_operands = AFTER_THE_FIRST
    takes_complex: ClassVar[bool] = True
    gives_complex: ClassVar[bool] = True
    function: ClassVar[str]
    """Its name in `np.fft`, which is imported only on use."""

    def sample_shape(self, x: Operand) -> list[int]:
        """The input's shape without the axis that pairs real and imaginary parts."""
        return list(x.shape[:-1] if self.takes_complex else x.shape)

    def signal(self, x: Operand, axes: Operand, lengths: Operand | None) -> tuple[list[int], tuple[int, ...]]:
        """The length of the signal on each transformed axis, and those axes."""
        named = normal_axes(integers(axes, "axes"), len(self.sample_shape(x)))
        require(named, "It names no axis.")
        own = [x.shape[axis] for axis in named]
        if not self.gives_complex and own[-1] > 0:
            own[-1] = 2 * (own[-1] - 1)
        asked = own if lengths is None else sizes(lengths, "signal size", len(named), lowest=-1)
        found = [size if length < 0 else length for size, length in zip(own, asked, strict=True)]
        require(0 not in found, f"Its signal, of the size {found}, is empty.")
        return found, named

    def infer(self, x: Fact, axes: Fact, lengths: Fact | None = None) -> Fact:
        require_float(x)
        require_rank(x, "input", 2 if self.takes_complex else 1, math.inf)
        shape = self.sample_shape(x)
        if self.takes_complex:
            require_shape(x, "input", [*shape, 2])
        found, named = self.signal(x, axes, lengths)
        for axis, length in zip(named, found, strict=True):
            halved = not self.takes_complex and axis == named[-1] and length > 0
            shape[axis] = length // 2 + 1 if halved else length
        return Fact([*shape, 2] if self.gives_complex else shape, x.dtype)

    def run(self, x: np.ndarray, axes: np.ndarray, lengths: np.ndarray | None = None) -> np.ndarray:
        values = x[..., 0] + 1j * x[..., 1] if self.takes_complex else x
        result = getattr(np.fft, self.function)(values, *self.signal(x, axes, lengths))
        return _pairs(result) if self.gives_complex else result


@op("DFT", 7)
class DFT(Transform):
    function = "fftn"


@op("IDFT", 7)
class IDFT(Transform):
    function = "ifftn"


@op("RDFT", 9)
class RDFT(Transform):
    function, takes_complex = "rfftn", False


@op("IRDFT", 9)
class IRDFT(Transform):
    function, gives_complex = "irfftn", False


def _framing(window: Operand, frame_size: Operand, frame_step: Operand) -> tuple[int, int]:
    require_rank(window, "window", 1)
    (size,), (step,) = sizes(frame_size, "frame size", 1, lowest=1), sizes(frame_step, "frame step", 1, lowest=1)
    require(window.shape[0] <= size, f"Its window, of {window.shape[0]}, is longer than its frame size, {size}.")
    return size, step


def _centred(window: np.ndarray, size: int) -> np.ndarray:
    spare = size - len(window)
    return np.pad(window, (spare // 2, spare - spare // 2))


@op("STFT", 15)
class STFT(Op):
    index_operands = (2, 3)

    def parse(self, attributes: Attributes) -> None:
        self.transpose_frames = attributes.flag("transpose_frames")

    def infer(self, signal: Fact, window: Fact, frame_size: Fact, frame_step: Fact) -> Fact:
        require_float(signal, "signal")
        require_rank(signal, "signal", 1, 2)
        (size, step), length = _framing(window, frame_size, frame_step), signal.shape[-1]
        require(length < 0 or size <= length, f"Its frame size, {size}, is above the length of its signal, {length}.")
        frames, bins = (length - size) // step + 1 if length > 0 else -1, size // 2 + 1
        return Fact(
            (*signal.shape[:-1], *((bins, frames) if self.transpose_frames else (frames, bins)), 2), signal.dtype
        )

    def run(self, signal: np.ndarray, window: np.ndarray, frame_size: np.ndarray, frame_step: np.ndarray) -> np.ndarray:
        size, step = _framing(window, frame_size, frame_step)
        frames = sliding_window_view(signal, size, -1)[..., ::step, :]
        spectra = np.fft.rfft(frames * _centred(window, size))
        return _pairs(spectra.swapaxes(-1, -2) if self.transpose_frames else spectra)


@op("ISTFT", 16)
class ISTFT(Op):
    """Takes spectra [batch?, bin, frame, 2], and adds the frames up where they overlap."""

    index_operands = (2, 3, 4)

    def parse(self, attributes: Attributes) -> None:
        self.center, self.normalized = attributes.flag("center"), attributes.flag("normalized")

    def infer(self, x: Fact, window: Fact, frame_size: Fact, frame_step: Fact, length: Fact | None = None) -> Fact:
        require_float(x)
        require_rank(x, "input", 3, 4)
        size, step = _framing(window, frame_size, frame_step)
        require_shape(x, "input", (*x.shape[:-3], size // 2 + 1, -1, 2))
        require(x.shape[-2], "It has no frames.")
        natural = (x.shape[-2] - 1) * step + (size % 2 if self.center else size) if x.shape[-2] > 0 else -1
        return Fact((*x.shape[:-3], sizes(length, "signal length", 1)[0] if length else natural), x.dtype)

    def run(self, x: np.ndarray, window: np.ndarray, *settings: np.ndarray) -> np.ndarray:
        size, step = _framing(window, *settings[:2])
        length = self.infer(*map(Fact.of, (x, window, *settings))).shape[-1]
        start, window = size // 2 if self.center else 0, _centred(window, size)
        frames = np.fft.irfft(x[..., 0] + 1j * x[..., 1], size, -2, "ortho" if self.normalized else "backward")
        shape = (*x.shape[:-3], max((x.shape[-2] - 1) * step + size, start + length))
        require_room(shape, x.dtype, "Its signal")
        signal, weight = np.zeros(shape), np.zeros(shape[-1])
        for frame in range(x.shape[-2]):
            signal[..., frame * step : frame * step + size] += frames[..., frame] * window
            weight[frame * step : frame * step + size] += window**2
        return (signal / np.where(weight > 0, weight, 1))[..., start : start + length]
