"""Awkward convolution sizes as legacy layers, on the kernels, against sums written out in float64."""

import csv

import numpy as np
import pytest

from tests.legacy.building import Fed, OneLayer
from tests.support import CORPUS, needs_corpus

pytestmark = needs_corpus
TOLERANCE = 1e-4  # as in the corpus. FP16 files have it too, since the arithmetic is float32


def odd_shapes():
    if CORPUS is None:
        return [None]
    with (CORPUS / "shapes/odd.csv").open() as file:
        return [{name: int(value) for name, value in row.items()} for row in csv.DictReader(file)]


def taps(row):
    """For each kernel position, the subscript of the padded input that it reads."""
    for y, x in np.ndindex(row["k_h"], row["k_w"]):
        rows = y * row["dil_h"] + row["stride_h"] * np.arange(row["out_h"])
        columns = x * row["dil_w"] + row["stride_w"] * np.arange(row["out_w"])
        yield (..., y, x), (..., rows[:, None], columns)


def pads(row):
    return (0, 0), (0, 0), (row["pad_top"], row["pad_bottom"]), (row["pad_left"], row["pad_right"])


def convolved(row, wide, weights):
    padded = np.pad(wide, pads(row))
    return sum(np.einsum("nchw,oc->nohw", padded[read], weights[tap], optimize=True) for tap, read in taps(row))


def deconvolved(row, narrow, weights):
    padded = np.pad(np.zeros((row["n"], row["in_c"], row["in_h"], row["in_w"])), pads(row))
    for tap, written in taps(row):
        padded[written] += np.einsum("nohw,oc->nchw", narrow, weights[tap], optimize=True)
    return padded[..., row["pad_top"] :, row["pad_left"] :][..., : row["in_h"], : row["in_w"]]


@pytest.mark.parametrize("precision", ["FP32", "FP16"])
@pytest.mark.parametrize("type", ["Convolution", "Deconvolution"])
@pytest.mark.parametrize("row", odd_shapes())
def test_odd_shape(row, type, precision, tmp_path):
    random = np.random.default_rng(0)

    def halves(*shape):  # FP16 holds these exactly, so one definition serves both precisions
        return random.normal(size=shape).astype(np.float16).astype(np.float64)

    wide, narrow = ((row["n"], *(row[f"{side}_{axis}"] for axis in "chw")) for side in ("in", "out"))
    given, made, definition = (wide, narrow, convolved) if type == "Convolution" else (narrow, wide, deconvolved)
    x, weights, biases = halves(*given), halves(row["out_c"], row["in_c"], row["k_h"], row["k_w"]), halves(made[1])
    attributes = {
        "output": made[1],
        "kernel": (row["k_h"], row["k_w"]),
        "strides": (row["stride_h"], row["stride_w"]),
        "dilations": (row["dil_h"], row["dil_w"]),
        "pads_begin": (row["pad_top"], row["pad_left"]),
        "pads_end": (row["pad_bottom"], row["pad_right"]),
    }
    layer = OneLayer(type, [Fed(x)], attributes, {"weights": weights, "biases": biases}, [made], precision=precision)
    wanted = definition(row, x, weights) + biases[:, None, None]
    scale = np.abs(wanted).max()
    found = layer.run(tmp_path, backend="numba")[0]
    np.testing.assert_allclose(found, wanted, rtol=0, atol=TOLERANCE * scale)
    if precision == "FP16":  # running in FP16 adds one rounding of the output
        found = layer.run(tmp_path, backend="numba", precision="fp16")[0]
        np.testing.assert_allclose(found, wanted, rtol=2**-11, atol=TOLERANCE * scale)
