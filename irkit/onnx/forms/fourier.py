"""Fourier transforms, as products with constant matrices. Every runtime has MatMul, and few have ONNX's DFT."""

import numpy as np

from irkit.onnx.graph import Operand, Value
from irkit.onnx.translation import form, refuse
from irkit.ops.base import Undetermined
from irkit.ops.definitions import fourier
from irkit.ops.shape_checks import integer, static_shape

_LONGEST_SIGNAL = 4096


def _matrix(function: str, size: int, length: int) -> np.ndarray:
    """A transform of `np.fft` as a real matrix: each row is what one part of one input value gives."""
    if min(size, length) < 0:
        raise Undetermined
    if max(size, length) > _LONGEST_SIGNAL:
        raise refuse(f"a transform of more than {_LONGEST_SIGNAL} values")
    units = np.eye(size) if function == "rfft" else np.kron(np.eye(size), [[1], [1j]])
    rows = getattr(np.fft, function)(units, length)
    return rows if function == "irfft" else np.stack([rows.real, rows.imag], -1).reshape(len(rows), -1)


@form("DFT", "IDFT", "RDFT", "IRDFT")
def transform(op: fourier.Transform, x: Operand, axes: Operand, lengths: Operand | None = None) -> Value:
    rank = x.rank - 1 if op.takes_complex else x.rank
    *steps, last = zip(*op.signal(x, axes, lengths), strict=True)
    own = op.function.removesuffix("n")
    passes = [(own.replace("r", ""), *step) for step in steps]
    passes.insert(len(passes) if op.takes_complex else 0, (own, *last))  # the real side is the first or the last pass
    found = x if op.takes_complex else x.unsqueeze(-1)
    for function, length, axis in passes:
        order = [*(each for each in range(rank) if each != axis), axis, rank]
        rows = (
            found.transpose(*order)
            .reshape([0] * (rank - 1), -1)
            .then("MatMul", _matrix(function, x.shape[axis], length))
        )
        found = rows.reshape([0] * (rank - 1), -1, 1 if function == "irfft" else 2).transpose(*np.argsort(order))
    return found if op.gives_complex else found.squeeze(-1)


@form("STFT")
def short_time(op: fourier.STFT, signal: Operand, window: Operand, frame_size: Operand, frame_step: Operand) -> Value:
    graph, size, step = signal.graph, integer(frame_size, "frame size"), integer(frame_step, "frame step")
    spare = size - static_shape(window)[0]
    starts = graph.arange((signal.size(-1) - size) / step + 1) * step
    frames = signal.take(starts.unsqueeze(1) + np.arange(size), -1) * window.pad(
        graph.vector(spare // 2, spare - spare // 2)
    )
    spectra = frames.then("MatMul", _matrix("rfft", size, size)).reshape([0] * signal.rank, -1, 2)
    time = signal.rank - 1
    return spectra.transpose(*range(time), time + 1, time, time + 2) if op.transpose_frames else spectra
