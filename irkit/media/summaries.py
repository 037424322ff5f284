"""An output in a few facts, as JSON and as lines of text."""

from typing import Any

import numpy as np

from irkit.media.boxes import Box, Detections
from irkit.media.labels import Labels
from irkit.media.readings import Ranking, Reading, Segmentation
from irkit.text import percent, shape_text

_FEW_VALUES = 12
_MOST_ITEMS_SHOWN = 8
_MOST_BOXES_SHOWN = 30


def summarise(name: str, array: np.ndarray, reading: Reading | None, labels: Labels, top: int) -> dict[str, Any]:
    summary: dict[str, Any] = {"name": name, "shape": list(array.shape), "dtype": str(array.dtype)}
    finite = array[np.isfinite(array)]
    summary["min"], summary["max"] = (finite.min().item(), finite.max().item()) if finite.size else (None, None)
    summary["not_finite"] = array.size - finite.size
    if array.size <= _FEW_VALUES:
        summary["values"] = array.ravel().tolist()

    def named(class_id: int) -> dict[str, Any]:
        return {"class": int(class_id), "label": labels.get(int(class_id))}

    if isinstance(reading, Ranking):
        summary["probabilities"] = reading.are_probabilities
        summary["top"] = [
            {"item": item, **named(index), "score": float(row[index])}
            for item, row in enumerate(reading.scores)
            for index in np.argsort(-row, kind="stable")[:top]
        ]
    elif isinstance(reading, Detections):
        summary["read_as"] = reading.read_as
        summary["boxes"] = [
            {"item": box.item, **named(box.class_id), "score": box.score, **_place(box)} for box in reading.boxes
        ]
    elif isinstance(reading, Segmentation):
        shares = reading.shares
        found = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
        summary["segments"] = [{**named(index), "share": float(shares[index])} for index in found]
    return summary


def _place(box: Box) -> dict[str, Any]:
    keypoints = {} if box.keypoints is None else {"keypoints": box.keypoints.tolist()}
    return {"corners": list(box.corners), **keypoints}


def summary_lines(summary: dict[str, Any], top: int) -> list[str]:
    head = f"{summary['name']}: {summary['dtype']} {shape_text(summary['shape'])}"
    if "values" in summary:
        head += " = " + ", ".join(f"{value:.5g}" for value in summary["values"])
    elif summary["min"] is not None:
        head += f", from {summary['min']:.4g} to {summary['max']:.4g}"
    if summary["not_finite"]:
        head += f"; {summary['not_finite']:,} values are NaN or infinite"
    details = []
    if "top" in summary:
        details = _ranking_lines(summary)
    elif "boxes" in summary:
        details = [f"Read as {summary['read_as']}:", *_box_lines(summary["boxes"])]
    elif "segments" in summary:
        shares = [f"{percent(each['share']):>6} of the pixels  {class_text(each)}" for each in summary["segments"]]
        details = _shortened(shares, top, "classes")
    return [head, *(f"  {line}" for line in details)]


def class_text(entry: dict[str, Any]) -> str:
    return f"{entry['label']} ({entry['class']})" if entry["label"] else f"class {entry['class']}"


def _ranking_lines(summary: dict[str, Any]) -> list[str]:
    lines: list[str] = []
    items = summary["top"][-1]["item"] + 1
    for each in summary["top"]:
        if each["item"] == _MOST_ITEMS_SHOWN:
            return [*lines, f"and {items - _MOST_ITEMS_SHOWN} more items"]
        if summary["probabilities"]:
            line = f"{percent(each['score']):>6}  {class_text(each)}"
        elif each["label"]:
            line = f"{each['score']:9.4g}  {class_text(each)}"
        elif "values" in summary:
            continue
        else:  # it may as well be an embedding
            line = f"{each['score']:9.4g}  at index {each['class']}"
        lines.append(f"item {each['item']}: {line}" if items > 1 else line)
    return lines


def _box_lines(boxes: list[dict[str, Any]]) -> list[str]:
    lines = []
    for box in boxes:
        left, top, right, bottom = box["corners"]
        place = f"x {left:.3f} to {right:.3f}, y {top:.3f} to {bottom:.3f}"
        line = f"{percent(box['score']):>6}  {class_text(box)} at {place}"
        lines.append(f"item {box['item']}: {line}" if boxes[-1]["item"] else line)
    return _shortened(lines, _MOST_BOXES_SHOWN, "boxes") or ["no box reaches the threshold; --threshold lowers it"]


def _shortened(lines: list[str], most: int, noun: str) -> list[str]:
    return lines if len(lines) <= most + 1 else [*lines[:most], f"and {len(lines) - most} more {noun}"]
