"""The integer kernels against the NumPy definitions.

Steps and scales are powers of two, so the definitions do not round either, and the results must be equal.
"""

import numpy as np
import pytest

import irkit
from irkit.kernels.processor import processor
from irkit.runtime.native import methods
from tests.runtime.native.test_kernels import AROUND_A_PANEL, AROUND_A_VECTOR, PANEL
from tests.runtime.networks import QuantisedNet, kernels, steps

UNSIGNED, SIGNED, LOPSIDED, BETWEEN = 0, -128, -37, -127.75
"""The number of the lowest level."""


@pytest.fixture
def chosen(monkeypatch):
    """Makes the planner take the first method on integers whose name has `chosen.label` in it, if there is one."""

    def choose(tile_ops):
        fitting = [each for each in tile_ops if each.precision == "INT8" and choose.label in each.label]
        choose.in_integers.append(bool(fitting))
        return (fitting or tile_ops)[0]

    choose.label, choose.in_integers = "convolution", []
    monkeypatch.setattr(methods, "by_cost", choose)
    return choose


@pytest.mark.parametrize("lowest", [UNSIGNED, SIGNED, LOPSIDED, BETWEEN])
def test_pointwise_convolution_for_every_count_of_channels_and_pixels(lowest, chosen):
    for seed, pixels in enumerate([*range(1, 15), 25, 257]):
        net, inputs = QuantisedNet(seed), AROUND_A_PANEL[seed * 3 % len(AROUND_A_PANEL)]
        x = net.quantise(net.channels_last(1, inputs, 1, pixels), lowest)
        net.equals(net.conv(x, AROUND_A_PANEL[seed % len(AROUND_A_PANEL)]))
    assert chosen.in_integers == [True] * 16


@pytest.mark.parametrize("lowest", [UNSIGNED, LOPSIDED, BETWEEN])
@pytest.mark.parametrize(
    ("shape", "outputs", "options"),
    [
        ((1, 3, 13, 21), 19, {"kernel": 7, "stride": 2}),
        ((2, 4, 5, 1), 9, {"kernel": 3, "pad": 1}),
        ((2, 12, 9, 7), 17, {"kernel": (2, 3), "stride": (3, 1), "pad": [[0, 2], [1, 0]]}),
        ((1, 8, 10, 10), 9, {"kernel": 3, "dilation": (2, 3), "stride": 2, "pad": 0}),
        ((1, 48, 6, 5), 15, {"kernel": 3, "groups": 3}),
        ((1, 32, 5, 6), 24, {"kernel": 3, "groups": 8}),
        ((2, 48, 4, 3), 32, {"kernel": 1, "groups": 16}),
        ((3, 5, 17), 20, {"kernel": 5, "stride": 3}),
        ((2, 5, 4, 5, 6), 10, {"kernel": 3, "stride": (1, 2, 1)}),
        ((1, 7, 1, 1), 5, {"kernel": 3}),
    ],
)
def test_direct_convolution(shape, outputs, options, lowest, chosen, any_tiling):
    net = QuantisedNet()
    net.equals(net.conv(net.quantise(net.input(*shape), lowest), outputs, **options))
    assert chosen.in_integers == [True]


@pytest.mark.parametrize("dilation", [1, 2])
@pytest.mark.parametrize("label", ["F(4x4,3x3)", "F(2x2,3x3)"])
def test_winograd_convolution(label, dilation, chosen):
    chosen.label = label
    for seed, size in enumerate([(1, 1), (3, 4), (4, 5), (8, 8), (9, 17)]):
        net = QuantisedNet(seed)
        x = net.quantise(net.input(1 + seed % 2, AROUND_A_VECTOR[seed] + 4, *size), [UNSIGNED, LOPSIDED][seed % 2])
        net.equals(net.conv(x, AROUND_A_PANEL[-1 - seed], 3, dilation=dilation))
    assert chosen.in_integers == [True] * 5


@pytest.mark.parametrize(
    ("label", "channels", "offered"),
    [("convolution", 1024, True), ("F(2x2", 1024, True), ("F(4x4", 112, True), ("F(4x4", 128, False)],
)
def test_the_largest_products_neither_saturate_nor_overflow(label, channels, offered, chosen):
    chosen.label, net = label, QuantisedNet()
    net.codes = lambda shape: np.broadcast_to(np.reshape([-128, 127], (2, 1, 1, 1)), shape)
    pixels = np.kron(net.random.integers(0, 2, (4, 4)), np.ones((3, 3))) * 99
    pixels[6:] = 99 * (np.indices((6, 12)) % 4 < 2).prod(0)
    x = net.quantise(net.input(values=np.broadcast_to(pixels, (1, channels, 12, 12))), UNSIGNED)
    net.agrees(net.conv(x, 2, 3))
    assert chosen.in_integers == [offered]


@pytest.mark.parametrize("label", ["convolution", "F(4x4", "no integers"])
@pytest.mark.parametrize("by_channel", [False, True])
def test_quantising_joins_the_tail(label, by_channel, chosen, any_tiling):
    chosen.label, net = label, QuantisedNet()
    x = net.quantise(net.channels_last(2, PANEL + 3, 7, 6), UNSIGNED)
    y = net.quantise(net.add("Add", net.conv(x, PANEL + 3, 3), 0.25), SIGNED, by_channel)
    network = net.equals(net.quantise(net.add("ReLU", net.add("Add", y, x)), UNSIGNED, by_channel))
    assert kernels(network, net.feed).count("fake_quantize") == (label == "no integers")


@pytest.mark.parametrize("label", ["convolution", "F(4x4", "F(2x2"])
def test_values_stay_integers_from_one_convolution_to_the_next(label, chosen, any_tiling):
    chosen.label = label
    for seed, channels in enumerate(each + 4 for each in AROUND_A_PANEL):
        net = QuantisedNet(seed)
        y = net.quantise(net.conv(net.quantise(net.channels_last(2, 9, 5, 7), UNSIGNED), channels, 3), LOPSIDED)
        y = net.quantise(
            net.conv(net.quantise(net.conv(y, channels, 3), SIGNED), channels, 3, groups=channels), UNSIGNED
        )
        network = net.equals(net.conv(y, 5, 3))
        assert kernels(network, net.feed).count("to integers") == 1


@pytest.mark.parametrize("lowest", [UNSIGNED, LOPSIDED, BETWEEN])
@pytest.mark.parametrize(
    ("size", "options"),
    [
        ((7, 6), {"kernel": 3}),
        ((9, 11), {"kernel": 5, "stride": 2}),
        ((8, 7), {"kernel": 3, "dilation": 2, "pad": 0}),
        ((1, 2), {"kernel": 5}),  # most taps only meet padding
        ((17,), {"kernel": 4, "pad": [[2], [1]]}),
    ],
)
def test_depthwise_convolution(size, options, lowest, chosen, any_tiling):
    chosen.label, counts = "depthwise", [each for each in (*AROUND_A_VECTOR, *AROUND_A_PANEL[-2:]) if each > 1]
    for seed, channels in enumerate(counts):
        net = QuantisedNet(seed)
        x = net.quantise(net.input(1 + seed % 2, channels, *size), lowest)
        net.equals(net.conv(x, channels, groups=channels, **options))
    assert chosen.in_integers == [True] * len(counts)


@pytest.mark.parametrize(
    ("lowest", "is_shared", "in_integers"),
    [(UNSIGNED, False, True), (LOPSIDED, False, True), (BETWEEN, False, False), (UNSIGNED, True, False)],
)
def test_a_depthwise_convolution_takes_a_step_for_each_channel(lowest, is_shared, in_integers, chosen):
    chosen.label, net = "depthwise", QuantisedNet()
    x = net.quantise(net.channels_last(2, PANEL + 3, 5, 6), lowest, by_channel=True)
    net.equals(*(net.conv(x, PANEL + 3, size, groups=PANEL + 3) for size in (3, 5)), *[net.add("Abs", x)] * is_shared)
    assert chosen.in_integers == [True, True] * in_integers


def _floats_between_layers(network, net):
    """The tile ops that make floats or read them, without the copies into and out of the network."""
    shares = {id(share): share for step in steps(network, net.feed) for share in step.shares}.values()
    found = [share.label for share in shares if share.precision != "INT8" or share.label == "to integers"]
    return [label for label in found if label not in ("copy", "transpose")]


def _layer(net, x, channels, lowest=UNSIGNED, kernel=3, **options):
    return net.quantise(net.conv(x, channels, kernel, **options), lowest)


def _readers(net, x, lowest):
    return net.add("Concat", _layer(net, x, PANEL, lowest), _layer(net, x, 5, lowest, kernel=1), axis=1)


def _pooled(net, x, lowest):
    return net.add("Concat", _layer(net, x, PANEL, lowest), net.pool("MaxPool", x, 3, 1, 1), axis=1)


def _resized(net, x, lowest):
    return net.resize(net.pool("MaxPool", x, 2, 2), [7, 9], "nearest")


def _residual(net, x, lowest):
    return net.quantise(net.add("Add", _layer(net, x, net.shape(x)[1], SIGNED), x), lowest)


def _shortcut(net, x, lowest):
    shortcut = _layer(net, x, net.shape(x)[1] + 1, lowest, kernel=1)
    return net.quantise(net.add("Add", net.conv(x, net.shape(x)[1] + 1, 3), shortcut), lowest)


def _grouped(net, x, lowest):
    x = _layer(net, x, 48, lowest, kernel=1)
    return net.quantise(net.add("Add", net.conv(x, 48, 3, groups=12), x), lowest)


def _depthwise(net, x, lowest):
    channels = net.shape(x)[1]
    return net.quantise(net.add("Add", net.conv(x, channels, 3, groups=channels), x), lowest)


@pytest.mark.parametrize("lowest", [UNSIGNED, LOPSIDED, BETWEEN])
@pytest.mark.parametrize("block", [_readers, _pooled, _resized, _residual, _shortcut, _grouped, _depthwise])
def test_values_stay_integers_through(block, lowest, chosen, any_tiling):
    chosen.label = ""
    for seed, channels in enumerate(each + 4 for each in AROUND_A_PANEL[::2]):
        net = QuantisedNet(seed)
        x = _layer(net, net.quantise(net.channels_last(1 + seed % 2, 9, 5, 7), UNSIGNED), channels, lowest)
        network = net.equals(net.conv(block(net, x, lowest), 5), threads=1 + seed % 3)
        assert _floats_between_layers(network, net) == ["to integers"]


@pytest.mark.parametrize("label", ["F(4x4", "F(2x2"])
@pytest.mark.parametrize("block", [_residual, _shortcut])
def test_winograd_reads_a_residual_of_integers(block, label, chosen, any_tiling):
    chosen.label, net = label, QuantisedNet()
    x = net.quantise(net.channels_last(2, PANEL + 3, 5, 7), LOPSIDED)
    net.equals(net.conv(block(net, _layer(net, x, PANEL + 3, LOPSIDED), LOPSIDED), 5, 3))


@pytest.mark.parametrize(
    "other",
    [
        lambda net, x: x,
        lambda net, x: net.pool("AvgPool", x, 2, 2),
        lambda net, x: net.conv(net.add("Concat", x, x, axis=1), 5),
        lambda net, x: net.conv(net.add("Concat", x, x, axis=2), 5),
        lambda net, x: net.conv(net.add("Gather", x, net.const([2, 0, 1, 5, 4]), net.const(1)), 5),
    ],
)
def test_floats_are_kept_for_a_reader_that_needs_them(other, chosen):
    net = QuantisedNet()
    x = _layer(net, net.quantise(net.channels_last(1, 9, 4, 6), UNSIGNED), PANEL + 3, LOPSIDED)
    net.equals(net.conv(x, 7), other(net, x))


@pytest.mark.parametrize(
    "before", [lambda net, x: net.pool("MaxPool", x, 3, 1, 1), lambda net, x: net.add("Concat", x, x, axis=1)]
)
@pytest.mark.parametrize(
    "readers",
    [
        lambda net, x: [net.conv(net.quantise(x, UNSIGNED, gain=2), 5)],
        lambda net, x: [net.conv(net.quantise(net.add("Negative", x), UNSIGNED), 5)],
        lambda net, x: [net.add("Add", net.conv(net.quantise(x, UNSIGNED), net.shape(x)[1]), x)],
        lambda net, x: [net.conv(net.quantise(each, UNSIGNED), 5) for each in (x, net.add("Negative", x))],
    ],
)
def test_a_second_quantiser_is_not_taken_for_the_first(before, readers, chosen):
    net = QuantisedNet()
    x = _layer(net, net.quantise(net.channels_last(1, 9, 4, 6), UNSIGNED), 2 * PANEL, SIGNED)
    net.equals(*readers(net, before(net, x)))


@pytest.mark.parametrize("order", [1, -1])
def test_twin_quantisers_serve_all_their_readers(order, chosen):
    net = QuantisedNet()
    x = _layer(net, net.quantise(net.channels_last(1, 9, 4, 6), UNSIGNED), PANEL)
    first, second = net.quantise(x, UNSIGNED), net.quantise(x, UNSIGNED)
    network = net.equals(*[net.add("Add", net.conv(first, PANEL), first), net.conv(second, 5)][::order])
    assert _floats_between_layers(network, net) == ["to integers"]


def test_joined_vectors_are_multiplied_as_one_row():
    net = QuantisedNet()
    x = net.add("Concat", *(net.quantise(net.input(16), UNSIGNED) for _ in range(2)), axis=0)
    net.equals(net.add("MatMul", net.add("Reshape", x, [1, 32], special_zero=False), net.weights(32, 5, axis=1)))


@pytest.mark.parametrize("bounds", [(0, 6), (0.5, 6), (-1, 2), (0.01, 3.97)])
def test_a_clamp_is_dropped_only_where_the_levels_imply_it(bounds, chosen):
    net = QuantisedNet()
    y = net.conv(net.quantise(net.channels_last(1, 9, 8, 8), SIGNED), PANEL, 3)
    y = net.add("Clamp", net.add("Multiply", y, 4.0), min=bounds[0], max=bounds[1])
    net.equals(net.conv(net.quantise(y, UNSIGNED), 5))


@pytest.mark.parametrize("lowest", [UNSIGNED, SIGNED, BETWEEN])
@pytest.mark.parametrize("transposed", [False, True])
def test_matrix_product(lowest, transposed):
    for seed, rows in enumerate([(1,), (5,), (2, 7), (2, 1, 3, 2, 2)]):
        net, depth, columns = QuantisedNet(seed), AROUND_A_PANEL[seed + 2], AROUND_A_PANEL[-1 - seed]
        weights = net.weights(columns, depth) if transposed else net.weights(depth, columns, axis=1)
        x = net.quantise(net.input(*rows, depth), lowest)
        network = net.equals(net.add("MatMul", x, weights, transpose_b=transposed))
        assert ("to integers" in kernels(network, net.feed)) == (processor().is_x86 or processor().multiplies_bytes)


def test_one_program_multiplies_any_number_of_rows():
    net = QuantisedNet()
    x = net.quantise(net.parameter("x", (1, -1, 20)), LOPSIDED)
    model = net.finished(net.add("MatMul", x, net.weights(PANEL + 1, 20), transpose_b=True))
    network = irkit.compile(model)
    for rows in (5, 1, 30, 7):
        x = net.values((1, rows, 20))
        np.testing.assert_array_equal(network(x)[0], irkit.run(model, x, backend="reference")[0])


def _pair(net, x, stored="u8", first=0.0, zero_point=32.0, scale=2.0**-5):
    codes = net.add("FakeQuantize", x, -1.0, 6.96875, first, first + 255, levels=256)
    floats = net.add("Convert", net.add("Convert", codes, destination_type=stored), destination_type="f32")
    return net.add("Multiply", net.add("Subtract", floats, zero_point), scale)


@pytest.mark.parametrize(("stored", "first"), [("u8", 0.0), ("i8", -128.0)])
def test_a_quantise_and_dequantise_pair_joins_the_tail(stored, first, chosen):
    net = QuantisedNet()
    x = _pair(net, net.channels_last(1, 9, 5, 6), stored, first, first + 32)
    network = net.equals(net.conv(_pair(net, net.conv(x, PANEL + 1, 3), stored, first, first + 32), 5, 3))
    assert _floats_between_layers(network, net) == ["to integers"]


@pytest.mark.parametrize(
    "options",
    [
        {"stored": "i8"},  # the levels do not fit, and saturate
        {"first": 0.5},  # nor are they whole
        {"scale": -0.25},
        {"scale": 0.0},
        {"scale": np.reshape([0.5, 2, -1], (3, 1, 1)), "zero_point": np.reshape([3.0, 0, 200], (1, 3, 1, 1))},
        {"scale": np.reshape([0.5, 2], (2, 1, 1, 1, 1))},
    ],
)
def test_any_pair_gives_what_its_layers_give(options):
    net = QuantisedNet()
    arrays = {name: net.const(each, np.float32) for name, each in options.items() if isinstance(each, np.ndarray)}
    net.equals(_pair(net, net.input(values=net.values((1, 3, 4, 9), 4)), **options | arrays))


def _padded(net, x):
    return net.add("Pad", x, [0, 0, 1, 1], [0, 0, 1, 1], pad_mode="constant")


@pytest.mark.parametrize(
    ("make", "in_integers"),
    [
        (_pair, True),
        (lambda net, x: net.pool("MaxPool", net.quantise(x, LOPSIDED), 3, 2, 1), True),
        (lambda net, x: net.resize(net.quantise(x, SIGNED), [9, 9], "nearest"), True),
        (lambda net, x: net.add("Concat", net.quantise(x, SIGNED), net.quantise(x, UNSIGNED), axis=1), True),
        (lambda net, x: _padded(net, net.quantise(x, LOPSIDED)), True),
        (lambda net, x: _padded(net, net.quantise(x, 1)), False),
        (lambda net, x: net.add("Concat", net.quantise(x, SIGNED), net.quantise(x, BETWEEN), axis=2), False),
        (lambda net, x: net.quantise(x, BETWEEN), True),
        (lambda net, x: _padded(net, net.quantise(x, BETWEEN)), False),
        (lambda net, x: net.quantise(x, SIGNED, by_channel=True), False),
    ],
)
def test_integers_are_used_only_where_they_are_exact(make, in_integers, chosen):
    net = QuantisedNet()
    net.equals(net.conv(make(net, net.input(1, 10, 6, 6)), 2 * PANEL, 3))
    assert chosen.in_integers == [in_integers]


def test_branches_with_steps_of_their_own_are_summed_apart(chosen):
    net = QuantisedNet()
    parts = [net.quantise(net.channels_last(1, 50, 4, 5), lowest) for lowest in (UNSIGNED, BETWEEN, SIGNED)]
    y = net.add("Add", net.conv(net.add("Concat", *parts, axis=1), PANEL + 1), 0.25)
    network = net.equals(net.quantise(y, SIGNED))
    assert chosen.in_integers == [True] * 3
    assert not {"add", "fake_quantize"} & set(kernels(network, net.feed))


def test_a_profile_names_the_precision_of_each_layer(chosen):
    net = QuantisedNet()
    y = net.add("Tanh", net.add("ReLU", net.conv(net.quantise(net.input(1, 32, 8, 8), UNSIGNED), 32)))
    found = {layer.type: layer.precision for layer in irkit.profile(net.finished(y), repeats=1).layers}
    assert (found["Convolution"], found["ReLU"], found["Tanh"]) == ("INT8", "INT8", "FP32")


@pytest.mark.parametrize("stored", [np.float32, np.uint8])
def test_weights_behind_a_fake_quantize(stored, chosen):
    net = QuantisedNet()
    codes = net.const(net.random.integers(0, 255, (PANEL, 9, 1, 1)), stored)
    high = 127 * 2.0 ** -net.random.integers(5, 9, (PANEL, 1, 1, 1))
    bounds = [net.const(each, np.float32) for each in (0, 254, -high, high)]
    net.weights = lambda *_, **__: net.add(
        "FakeQuantize", net.add("Convert", codes, destination_type="f32"), *bounds, levels=255
    )
    net.equals(net.conv(net.quantise(net.input(1, 9, 4, 4), UNSIGNED), PANEL))
    assert chosen.in_integers == [True]
