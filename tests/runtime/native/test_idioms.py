"""Functions that exporters spell out become one, and near misses stay as they are."""

import numpy as np
import pytest

import irkit
from tests.runtime.networks import TOLERANCE, Net, assert_close, kernels

EDGES = [-np.inf, -3.5, -1e-3, 0, 0.25, 2, np.inf, np.nan]


def keras_prelu(net, x, factor, sign=-1.0, other=None):
    negative = net.add("ReLU", net.add("Multiply", other or x, sign))
    return net.add("Add", net.add("Multiply", negative, factor), net.add("ReLU", x))


def leaky_maximum(net, x, factor):
    return net.add("Maximum", net.add("Multiply", factor, x), x)


def signs(net, x):
    levels = net.add("Select", net.add("Greater", x, 0.25), net.per_channel(x), net.per_channel(x))
    above = net.add("Convert", net.add("Greater", levels, 0.0), destination_type="f32")
    return net.add("Subtract", 1.0, net.add("Multiply", above, 2.0))


def steps(net, x):
    return net.add("Convert", net.add("Greater", x, 0.25), destination_type="f32")


def quantised_by_channel(net, x):
    return net.add("FakeQuantize", x, -1.0, 2.0, net.per_channel(x), net.per_channel(x), levels=4)


def maps_of(make, precision="fp32"):
    net = Net()
    x = net.input(values=np.tile(EDGES, (1, 6, 1)))
    model = net.finished(*make(net, x))
    network = irkit.compile(model, precision)
    expected = irkit.run(model, net.feed, precision=precision, backend="reference")
    for position, found in enumerate(network(net.feed).values()):
        np.testing.assert_allclose(found, expected[position], rtol=1e-6)
    return [label for label in kernels(network, net.feed) if label != "copy"]


@pytest.mark.parametrize(
    ("make", "function"),
    [
        (lambda net, x: [keras_prelu(net, x, net.per_channel(x))], "leaky"),
        (lambda net, x: [leaky_maximum(net, x, net.const(0.1))], "leaky"),
        (lambda net, x: [signs(net, x)], "threshold"),
        (lambda net, x: [net.add("PReLU", net.add("Subtract", steps(net, x), 0.5), net.weights(6))], "threshold"),
        (lambda net, x: [quantised_by_channel(net, steps(net, x))], "threshold"),
    ],
)
def test_an_idiom_is_one_function(make, function):
    assert maps_of(make) == [function]
    maps_of(make, "fp16")


@pytest.mark.parametrize(
    "make",
    [
        lambda net, x: [keras_prelu(net, x, 0.5, sign=-2.0)],
        lambda net, x: [keras_prelu(net, x, 0.5, sign=net.const(-np.ones((2, 1, 1), np.float32)))],
        lambda net, x: [keras_prelu(net, x, np.inf)],
        lambda net, x: [keras_prelu(net, x, 0.5, other=net.add("Abs", x))],
        lambda net, x: [leaky_maximum(net, x, net.const(1.5))],
        lambda net, x: [leaky_maximum(net, x, net.const(0.0))],
        lambda net, x: [net.add("Select", net.add("Greater", net.const(0.25), x), net.const(1.0), net.const(2.0))],
        lambda net, x: [net.add("Select", net.add("Greater", x, 0.25), x, net.const(2.0))],
    ],
)
def test_a_near_miss_is_computed_as_it_stands(make):
    assert not {"leaky", "threshold"} & set(maps_of(make))


def test_a_part_of_an_idiom_that_is_read_elsewhere_is_kept():
    def make(net, x):
        scaled = net.add("Multiply", x, 0.1)
        return [net.add("Maximum", x, scaled), scaled]

    assert sorted(maps_of(make)) == ["leaky", "multiply"]


def test_a_cache_that_no_layer_reads_still_grows():
    net = Net()
    y = net.add("MatMul", net.parameter("x", (1, -1, 8)), net.weights(8, 8))
    present = net.add("Concat", net.parameter("past", (1, -1, 8)), y, axis=1)
    model = net.finished(leaky_maximum(net, y, net.const(0.1)), present)
    network, feed = irkit.compile(model), {"x": net.values((1, 3, 8)), "past": net.values((1, 2, 8))}
    assert_close(network(feed), irkit.run(model, feed, backend="reference"), TOLERANCE)
    assert network._executor.elastic.runners[0].layout


def test_a_spelled_out_slope_joins_the_convolution_before_it():
    net = Net()
    y = net.conv(net.channels_last(1, 8, 6, 6), 16)
    network = net.agrees(keras_prelu(net, y, net.per_channel(y)))
    assert set(kernels(network, net.feed)) <= {"convolution 1x1", "copy", "transpose"}
