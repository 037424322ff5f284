"""Small models for the checker's tests."""

import numpy as np

import irkit
from tests.checker.modern_probes import Graph

IMAGE = (1, 8, 16, 16)


def convolution(g, x, channels=8, kernel=3, stride=1, name=None):
    weights = g.filled((channels, g.shape(x)[1], kernel, kernel), np.float16)
    pads = [kernel // 2] * 2
    y = g.add("Convolution", x, weights, strides=[stride] * 2, dilations=[1, 1], pads_begin=pads, pads_end=pads)
    return g.add("Add", y, g.filled((1, channels, 1, 1), np.float16), name=name)


def built(make, ir_version=10):
    """The model whose outputs `make(graph)` returns."""
    g = Graph(ir_version=ir_version)
    outputs = make(g)
    return g.finished(*(outputs if isinstance(outputs, list) else [outputs]))


def errors(model, device="myriad", release="2021.4"):
    report = irkit.check(model, device, release=release)
    return [(each.rule, each.layer) for each in report.findings if each.severity == "error"]
