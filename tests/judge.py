"""Judges results against a corpus case: a folder with model.xml, inputs.npz, expected.npz and case.json."""

import json

import numpy as np

from tests.support import corpus_files

CONFIDENT = 0.1


def cases(folder):
    """Parameters for each case.json in `layers` or `models`. The case is its parent."""
    return corpus_files(f"{folder}/*/case.json")


def case_inputs(case):
    with np.load(case / "inputs.npz") as stored:
        return dict(stored)


def assert_case(case, result):
    """`result` is any mapping from output names to arrays."""
    outputs = json.loads((case / "case.json").read_text())["outputs"]
    with np.load(case / "expected.npz") as file:
        stored = dict(file)
    for name, spec in outputs.items():
        found = np.asarray(result[name if name in result else spec.get("layer", name)], np.float64)
        wanted = stored[name].astype(np.float64)
        assert found.shape == tuple(stored.get(f"{name}::shape", wanted.shape)), f"{name} has the shape {found.shape}"
        if f"{name}::index" in stored:
            found = found.take(stored[f"{name}::index"])
        error = output_error(spec["kind"], wanted, found)
        assert error <= spec["tolerance"], f"{name} is off by {error:.3g}; {spec['tolerance']} is allowed"
        if "l2_tolerance" in spec:
            assert np.linalg.norm(found - wanted) <= spec["l2_tolerance"] * np.linalg.norm(wanted), name


def output_error(kind, wanted, found):
    """For `labels`, the share that differs. For `tensor` and `detections`, a distance over the largest wanted value."""
    if kind == "labels":
        return np.mean(wanted != found)
    scale = np.abs(wanted).max() or 1
    if kind == "tensor":
        return np.abs(wanted - found).max() / scale
    if not np.isfinite(found).all():
        return np.inf
    wanted, found = _detections(wanted), _detections(found)
    return max(_farthest_match(wanted, found), _farthest_match(found, wanted)) / scale


def _detections(output):
    rows = output.reshape(-1, 7)
    return rows[np.cumsum(rows[:, 0] < 0) == 0]


def _farthest_match(rows, others):
    rows = rows[rows[:, 2] >= CONFIDENT]
    distances = np.abs(rows[:, None, 2:] - others[None, :, 2:]).max(2)
    distances[rows[:, None, 1] != others[None, :, 1]] = np.inf
    return distances.min(1, initial=np.inf).max(initial=0)
