"""How far apart two values of an output are: tensors by size, labels as labels, detections as boxes."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from irkit.ir.model import Model, Ref

Kind = Literal["tensor", "labels", "detections"]
_MOVES_DATA = ("convert", "reshape", "squeeze", "unsqueeze", "transpose", "permute", "flatten")
_CONFIDENT = 0.1


@dataclass(frozen=True)
class Difference:
    output: str
    kind: Kind
    error: float
    """For labels, the share that differ. Otherwise the largest difference, over the largest expected value."""
    tolerance: float

    @property
    def ok(self) -> bool:
        return self.error <= self.tolerance

    def __str__(self) -> str:
        if self.error == float("inf"):
            return f"unbounded in {self.output!r} (another shape, other boxes, or values that are not finite)"
        if self.kind == "labels":
            return f"{self.error:.3%} of the labels in {self.output!r}"
        return f"{self.error:.2g} of the largest value in {self.output!r}"


def computed_tensor(model: Model, ref: Ref) -> Ref:
    """The tensor of which this one is only a rearranged or converted copy."""
    seen = set()
    while (layer := model.layer(ref.layer)).kind in _MOVES_DATA and layer.inputs and ref not in seen:
        seen.add(ref)
        ref = layer.sources[0]
    return ref


def output_kind(model: Model, ref: Ref) -> Kind:
    """What a tensor holds, judged by the layer that computes it."""
    ref = computed_tensor(model, ref)
    layer = model.layer(ref.layer)
    if layer.kind == "detectionoutput":
        return "detections"
    if layer.kind == "argmax" and not layer.attributes.flag("out_max_val", False):
        return "labels"
    return "labels" if (layer.kind, ref.port) in (("topk", 1), ("ctcgreedydecoder", 0)) else "tensor"


def difference(name: str, kind: Kind, expected: np.ndarray, actual: np.ndarray, tolerance: float) -> Difference:
    if expected.dtype.kind != "f" and kind == "tensor":
        kind = "labels"
    if expected.shape != actual.shape:
        error = float("inf")
    elif kind == "labels":
        error = float(np.mean(expected != actual)) if expected.size else 0.0
    elif kind == "detections" and not np.array_equal(expected, actual, equal_nan=True):
        error = _box_error(expected, actual)
    else:
        error = _tensor_error(expected, actual)
    return Difference(name, kind, error, tolerance)


def _tensor_error(expected: np.ndarray, actual: np.ndarray) -> float:
    finite = np.isfinite(expected)
    if not (np.isfinite(actual[finite]).all() and np.array_equal(expected[~finite], actual[~finite], equal_nan=True)):
        return float("inf")
    wanted = expected[finite].astype(np.float64)
    return float(np.abs(wanted - actual[finite]).max(initial=0) / (np.abs(wanted).max(initial=0) or 1))


def _box_error(expected: np.ndarray, actual: np.ndarray) -> float:
    """Each confident box needs a partner on the other side. Rounding reorders the faint ones, so they are spared."""
    if not np.isfinite(actual).all():
        return float("inf")
    sides = detected_boxes(expected), detected_boxes(actual)
    best = max(float(side[:, 2].max(initial=0)) for side in sides)
    worst = 0.0
    for mine, theirs in (sides, sides[::-1]):
        for box in mine[mine[:, 2] >= min(_CONFIDENT, best)]:
            alike = theirs[(theirs[:, :2] == box[:2]).all(axis=1)]
            worst = max(worst, float(np.abs(alike[:, 2:] - box[2:]).max(axis=1).min(initial=np.inf)))
    return worst / max(1.0, float(np.abs(sides[0][:, 2:]).max(initial=0)))


def detected_boxes(output: np.ndarray) -> np.ndarray:
    """Rows of image, label, score and four corners, up to the row that marks the end."""
    rows = output.reshape(-1, 7)
    ends = np.flatnonzero(rows[:, 0] < 0)
    return rows[: ends[0]] if len(ends) else rows
