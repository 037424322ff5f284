"""Casts, masks, indices and camera frames on the kernels, against the NumPy definitions."""

import numpy as np
import pytest

import irkit
from irkit.kernels.processor import processor
from tests.runtime.networks import Net, kernels

LANES = processor().lanes
EDGES = {
    "bool": [0, 1],
    "uint8": [0, 1, 128, 255],
    "int32": [0, -1, 256, 2**24 + 1, 2**31 - 1, -(2**31)],
    "int64": [0, -1, 2**32, 2**53 + 1, 2**63 - 1, -(2**63)],
    "float32": [0, -0.0, 0.5, -3, np.inf, np.nan],
}


def given(net, dtype, *shape):
    name = f"x{len(net.feed)}"
    net.feed[name] = net.random.choice(np.array(EDGES[dtype], dtype), shape)
    return net.parameter(name, shape, dtype)


def exactly(net, *outputs):
    model = net.finished(*outputs)
    network = irkit.compile(model)
    found, expected = network(net.feed), irkit.run(model, net.feed, backend="reference")
    for position in range(len(outputs)):
        np.testing.assert_array_equal(found[position], expected[position], strict=True)
    assert not any(label.startswith("numpy") for label in kernels(network, net.feed))


@pytest.mark.parametrize(
    ("source", "target"),
    [("uint8", "float32"), ("int64", "float32"), ("int64", "int32"), ("int64", "bool"), ("float32", "bool")],
)
def test_casts(source, target, any_tiling):
    net = Net()
    rows = [given(net, source, 3, run) for run in (1, LANES - 1, 8 * LANES + 1)]
    exactly(net, *(net.cast(x, target) for x in rows), net.cast(net.transpose(rows[2], [1, 0]), target))


@pytest.mark.parametrize(
    ("kind", "dtype"),
    [
        *((kind, "float32") for kind in ("Equal", "NotEqual", "Less", "GreaterEqual")),
        *((kind, "int64") for kind in ("LessEqual", "Greater", "Subtract", "BitwiseOr")),
        *((kind, "int32") for kind in ("Add", "Multiply")),
        *((kind, "bool") for kind in ("LogicalAnd", "LogicalOr", "LogicalXor", "BitwiseAnd", "BitwiseXor")),
    ],
)
def test_functions_of_two(kind, dtype):
    net = Net()
    exactly(net, net.add(kind, given(net, dtype, 2, 1, 3, 2, 5, 9), given(net, dtype, 4, 1, 2, 1, 9)))


def test_select_and_concat():
    net = Net()
    mask, x = given(net, "bool", 5, 1), given(net, "int64", 5, 7)
    chosen = net.add("Select", mask, given(net, "float32", 2, 5, 7), net.const(-np.inf))
    exactly(net, chosen, net.add("Concat", x, net.transpose(given(net, "int64", 2, 5), [1, 0]), axis=1))


@pytest.mark.parametrize("width", [2, 2 * LANES + 6])
@pytest.mark.parametrize("planes", [False, True])
@pytest.mark.parametrize("kind", ["NV12toRGB", "NV12toBGR", "I420toRGB", "I420toBGR"])
def test_camera_frames(kind, planes, width):
    net = Net()
    chroma = [(2, 4, width // 2, 2)] if kind.startswith("NV12") else [(2, 4, width // 2, 1)] * 2
    shapes = [(2, 8, width, 1), *chroma] if planes else [(2, 12, width, 1)]
    frame = [net.input(values=net.random.integers(0, 256, shape)) for shape in shapes]
    assert not any(label.startswith("numpy") for label in kernels(net.agrees(net.add(kind, *frame)), net.feed))
