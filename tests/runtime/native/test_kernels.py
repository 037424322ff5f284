"""Every fast path against the NumPy definition, at sizes below, at and above its tile."""

import math

import numpy as np
import pytest

import irkit
from irkit.kernels.processor import processor
from irkit.ops.boxes import best_first, bin_means, suppress
from irkit.runtime.native import methods
from irkit.runtime.native.execute import direct
from tests.runtime.networks import Net, kernels, steps

LANES = processor().lanes
PANEL = processor().panel * LANES
AROUND_A_VECTOR = [1, LANES - 1, LANES, LANES + 1, 2 * LANES + 3]
AROUND_A_PANEL = sorted({*AROUND_A_VECTOR, PANEL - LANES, PANEL - 1, PANEL, PANEL + 1, 3 * PANEL + LANES})
PRECISIONS = pytest.mark.parametrize("precision", ["fp32", "fp16"])


def force(monkeypatch, label):
    """Makes the planner take the last method whose name has `label` in it."""
    monkeypatch.setattr(
        methods, "by_cost", lambda tile_ops: [tile_op for tile_op in tile_ops if label in tile_op.label][-1]
    )


@pytest.mark.parametrize("channels", AROUND_A_PANEL)
def test_pointwise_convolution_for_every_count_of_pixels(channels, monkeypatch):
    monkeypatch.setattr(methods, "by_cost", lambda tile_ops: tile_ops[0])
    for pixels in [*range(1, 15), 23, 24, 25, 257]:
        net = Net(pixels)
        net.agrees(net.conv(net.channels_last(1, pixels % 9 + 1, 1, pixels), channels))


@PRECISIONS
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(
    ("shape", "outputs", "options"),
    [
        ((1, 3, 13, 11), 19, {"kernel": 7, "stride": 2}),
        ((2, 12, 9, 7), 17, {"kernel": (2, 3), "stride": (3, 1), "pad": [[0, 2], [1, 0]]}),
        ((1, 8, 10, 10), 9, {"kernel": 3, "dilation": (2, 3), "stride": 2}),
        ((1, 12, 6, 5), 15, {"kernel": 3, "groups": 3}),
        ((1, 6, 6, 5), 12, {"kernel": 3, "groups": 6, "stride": 2}),
        ((3, 5, 17), 20, {"kernel": 5, "stride": 3}),
        ((2, 5, 4, 5, 6), 10, {"kernel": 3, "stride": (1, 2, 1)}),
        ((1, 7, 1, 1), 5, {"kernel": 3}),
        ((1, 7, 4, 4), 5, {"kernel": 1, "stride": 3, "pad": 2}),
    ],
)
def test_direct_convolution(shape, outputs, options, transposed, precision):
    net = Net()
    net.agrees(net.conv(net.input(*shape), outputs, transposed=transposed, **options), precision=precision)


@pytest.mark.parametrize("channels", AROUND_A_VECTOR[1:])
@pytest.mark.parametrize("options", [{}, {"stride": 2}, {"dilation": 3}, {"stride": 2, "transposed": True}])
def test_depthwise_convolution(channels, options):
    for size in [(1, 7), (2, 4), (3, 3), (17, 16)]:
        net = Net()
        network = net.agrees(net.conv(net.input(2, channels, *size), channels, 3, groups=channels, **options))
        assert "depthwise 3x3" in kernels(network, net.feed)


@pytest.mark.parametrize("channels", AROUND_A_VECTOR[1:])
@pytest.mark.parametrize("options", [{}, {"stride": (1, 2), "pad": 0}, {"dilation": (2, 3)}, {"transposed": True}])
def test_nine_taps_with_a_clamp_stay_in_registers(channels, options):
    for width in (7, 32, 33, 71):
        net = Net()
        y = net.conv(net.channels_last(2, channels, 5, width), channels, 3, groups=channels, **options)
        scaled = net.add("Add", net.add("Multiply", y, net.per_channel(y)), net.per_channel(y))
        network = net.agrees(net.add("Clamp", scaled, min=-0.5, max=1))
        assert any("NineTaps" in step.kernels for step in steps(network, net.feed))


@pytest.mark.parametrize("dilation", [1, 2])
@pytest.mark.parametrize(("label", "kernel"), [("F(4x4,3x3)", 3), ("F(2x2,3x3)", 3), ("F(2x2,5x5)", 5)])
def test_winograd_convolution(label, kernel, dilation, monkeypatch):
    force(monkeypatch, label)
    for index, size in enumerate([(1, 1), (3, 4), (4, 5), (8, 8), (9, 17)]):
        net = Net(index)
        x = net.input(1 + index % 2, AROUND_A_VECTOR[index] + 4, *size)
        network = net.agrees(net.conv(x, AROUND_A_PANEL[-1 - index], kernel, dilation=dilation))
        assert f"winograd {label}" in kernels(network, net.feed)


@pytest.mark.parametrize("outputs", [1, 2, 3])
@pytest.mark.parametrize("options", [{}, {"stride": 2}, {"stride": 2, "transposed": True, "pad": [[1, 1], [0, 0]]}])
def test_convolution_with_pixels_folded_into_channels(outputs, options, monkeypatch):
    force(monkeypatch, "pixels")
    net = Net()
    network = net.agrees(net.conv(net.input(2, 5, 6, 24), outputs, 3, **options))
    assert any("pixels" in label for label in kernels(network, net.feed))


@PRECISIONS
@pytest.mark.parametrize("method", ["convolution", "F(4x4", "pixels", "depthwise"])
def test_the_whole_tail_is_fused(method, precision, monkeypatch):
    monkeypatch.setattr(
        methods, "by_cost", lambda tile_ops: next(tile_op for tile_op in tile_ops if method in tile_op.label)
    )
    net, channels = Net(), 3 if method == "pixels" else PANEL + 3
    x = net.channels_last(2, PANEL + 3, 7, 6)
    y = net.conv(x, channels, 3, groups=channels if method == "depthwise" else 1)
    if precision == "fp32":
        y = net.add("Multiply", y, net.per_channel(y))
    y = net.add("Add", net.add("Add", y, net.per_channel(y)), net.channels_last(*net.shape(y)))
    y = net.add("Clamp", net.add("PReLU", y, net.per_channel(y)), min=-0.7, max=1.3)
    network = net.agrees(y, precision=precision, roundings=8)
    assert set(kernels(network, net.feed)) <= {
        "copy",
        "transpose",
        "identity",
        *[k for k in kernels(network, net.feed) if method in k],
    }


@pytest.mark.parametrize("constant", [False, True])
@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((1, 33), (33, PANEL + 1)),
        ((7, 4), (4, LANES - 1)),
        ((2, 3, 5, 8), (2, 3, 8, 2 * PANEL + 5)),
        ((2, 1, 3, 9, 5), (4, 1, 5, PANEL)),
        ((2, 3, 2, 2, 5, 6), (6, 3)),
        ((9,), (2, 9, 4)),
        ((3, 9), (9,)),
    ],
)
def test_matrix_product(left, right, constant):
    for swapped in (False, True):
        net = Net()
        a, b = ((*shape[:-2], *shape[:-3:-1]) if swapped else shape for shape in (left, right))
        y = net.add(
            "MatMul",
            net.input(*a),
            (net.weights if constant else net.input)(*b),
            transpose_a=swapped,
            transpose_b=swapped,
        )
        assert "matrix product" in kernels(net.agrees(y), net.feed)


def exactly(function):
    return np.vectorize(function, otypes=[float])


def logistic(x):
    return 1 / (1 + np.exp(-x))


@pytest.mark.parametrize(
    ("kind", "attributes", "definition"),
    [
        ("Exp", {}, np.exp),
        ("Log", {}, np.log),
        ("SoftPlus", {}, lambda x: np.logaddexp(x, 0)),
        ("Sigmoid", {}, logistic),
        ("Tanh", {}, np.tanh),
        ("Erf", {}, exactly(math.erf)),
        ("Elu", {"alpha": 0.5}, lambda x: np.where(x > 0, x, 0.5 * np.expm1(x))),
        ("Swish", {}, lambda x: x * logistic(x)),
        ("Mish", {}, lambda x: x * np.tanh(np.logaddexp(x, 0))),
        ("HSwish", {}, lambda x: x * np.clip(x + 3, 0, 6) / 6),
        ("Gelu", {"opset": 7}, lambda x: x * exactly(math.erfc)(-x / math.sqrt(2)) / 2),
    ],
)
def test_functions_are_accurate_over_their_range(kind, attributes, definition):
    sizes = np.concatenate([np.geomspace(1e-20, 80, 2001), [0]]).astype(np.float32)
    net = Net()
    x = np.concatenate([sizes, -sizes, [np.nan]]).astype(np.float32)
    model = net.finished(net.add(kind, net.input(values=x), **attributes))
    with np.errstate(all="ignore"):
        expected = definition(x.astype(np.float64))
    # The polynomial for erfc is right to 1.5e-7 of 1, not of its own small value.
    np.testing.assert_allclose(
        irkit.run(model, net.feed)[0], expected, rtol=1e-6, atol=4e-7 if kind in ("Gelu", "HSwish") else 1e-37
    )


def test_functions_keep_their_limits():
    net = Net()
    x = net.input(values=[-np.inf, -200, 200, np.inf])
    result = irkit.run(net.finished(*(net.add(kind, x) for kind in ("Exp", "Sigmoid", "Tanh", "Erf"))), net.feed)
    assert [result[i].tolist() for i in range(4)] == [[0, 0, np.inf, np.inf], [0, 0, 1, 1], *[[-1, -1, 1, 1]] * 2]


def test_rounding_to_half_is_numpys_for_every_half_and_every_tie():
    halves = np.arange(0x7C01, dtype=np.uint16).view(np.float16).astype(np.float32)
    ties = np.append((halves[:-2] + halves[1:-1]) / 2, np.float32(65520))
    x = np.concatenate(
        [halves, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), [1e30, np.nan]], dtype=np.float32
    )
    net = Net()
    model = net.finished(net.input(values=np.concatenate([x, -x])))
    with np.errstate(over="ignore"):
        expected = net.feed["x0"].astype(np.float16).astype(np.float32)
    np.testing.assert_array_equal(irkit.run(model, net.feed, precision="fp16")[0], expected)


@pytest.mark.parametrize("run", AROUND_A_VECTOR)
@pytest.mark.parametrize("kind", ["Add", "Subtract", "Multiply", "Maximum", "Minimum", "SquaredDifference", "PReLU"])
def test_broadcasting(kind, run):
    net = Net()
    x = net.input(2, 3, 2, 2, 3, run)
    others = [net.input(3, 1, 2, 1, run), net.input(2, 1, 2, 1, 3, 1), net.weights(run), net.weights(1)]
    net.agrees(*(net.add(kind, x, other) for other in others))


@pytest.mark.parametrize("pixels", [1, 31, 32, 33, 70])
def test_functions_of_few_channels_and_many_pixels(pixels, any_tiling):
    for channels in (*AROUND_A_VECTOR, *AROUND_A_PANEL):
        net = Net()
        x = net.add("Abs", net.channels_last(2, channels, 1, pixels))
        sloped = net.add("PReLU", net.add("Subtract", x, net.per_channel(x)), net.per_channel(x))
        net.agrees(net.add("Concat", net.add("Tanh", x), sloped, axis=1))


@pytest.mark.parametrize("rows", [2, 3, *AROUND_A_VECTOR])
def test_transposes_and_shuffles(rows):
    for columns in [2, *AROUND_A_VECTOR]:
        net = Net()
        moved = net.add("Transpose", net.input(3, rows, columns), net.const([0, 2, 1]))
        shuffled = net.add("ShuffleChannels", net.channels_last(1, rows * columns, 2, 3), group=rows)
        net.agrees(moved, net.conv(shuffled, 5))


@pytest.mark.parametrize("channels", AROUND_A_VECTOR)
@pytest.mark.parametrize("layout", ["input", "channels_last"])
def test_pooling_resizing_and_reductions(channels, layout):
    net = Net()
    x = getattr(net, layout)(2, channels, 7, 9)
    net.agrees(
        net.pool("MaxPool", x, 3, 2, 1),
        net.pool("MaxPool", x, (4, 2), 1),
        net.pool("AvgPool", x, 3, 2, 1, **{"exclude-pad": True}),
        net.pool("AvgPool", x, (2, 5), 3, (1, 2), rounding_type="ceil"),
        *(net.resize(x, [12, 37], mode) for mode in ("nearest", "linear_onnx", "cubic")),
        net.resize(x, [3, 4]),
        net.add("AdaptiveAvgPool", x, net.const([3, 4])),
        *(net.add("LRN", x, net.const(axes), alpha=2, beta=0.75, bias=1, size=5) for axes in ([1], [2, 3])),
        net.add("Pad", x, net.const([0, 0, 2, 1]), net.const([0, 0, 0, 3]), pad_mode="reflect"),
        *(net.add(kind, x, net.const(axes)) for kind in ("ReduceMean", "ReduceMax") for axes in ([2, 3], [1], [0, 3])),
    )


@pytest.mark.parametrize("length", [*AROUND_A_VECTOR, 4 * LANES, 4 * LANES + 1, 2100])
@pytest.mark.parametrize("beside", [1, 3, LANES + 1])
@pytest.mark.parametrize("axis", [0, 1])
def test_ops_along_a_line(length, beside, axis):
    net = Net()
    x = net.input(*((length, beside) if axis == 0 else (beside, length)))
    net.agrees(
        net.add("SoftMax", net.add("Multiply", x, net.const([30.0])), axis=axis),
        net.add("MVN", x, net.const([axis]), opset=6, eps=1e-3, normalize_variance=True, eps_mode="outside_sqrt"),
        net.add("NormalizeL2", x, net.const([axis]), eps=1e-3, eps_mode="add"),
        net.add("ReduceSum", net.add("Abs", x), net.const([axis])),
        *net.add_many("TopK", x, net.const(1), axis=axis, mode="max", sort="value"),
    )


def test_the_first_of_equal_values_wins_an_argmax():
    net = Net()
    x = net.input(values=[[1, 5, 5], [7, 7, 7], [-np.inf, -np.inf, -3]])
    model = net.finished(net.add_many("TopK", x, net.const(1), axis=1, mode="max", sort="value")[1])
    assert irkit.run(model, net.feed)[0].ravel().tolist() == [1, 0, 2]


def test_nan_survives_activations_and_pooling():
    net = Net()
    x = net.input(1, 5, 4, 4)
    net.feed["x0"][0, :, 0, 0] = np.nan
    y = net.pool("MaxPool", net.add("Clamp", net.add("ReLU", net.conv(x, PANEL)), min=0, max=6), 2, 2)
    assert np.isnan(irkit.run(net.finished(y), net.feed)[0]).all(1).ravel().tolist() == [True, False, False, False]


@pytest.mark.parametrize("padding_mode", ["zeros", "border"])
@pytest.mark.parametrize("align_corners", [False, True])
def test_bilinear_sampling(padding_mode, align_corners, any_tiling):
    for seed, channels in enumerate(AROUND_A_VECTOR):
        net, size = Net(seed), [(1, 1), (1, 6), (4, 8)][seed % 3]
        grid = net.values((2, 5, 7, 2))
        grid[0, :3] = net.random.integers(-12, 13, (3, 7, 2)) / 8  # on the pixels, between them and on the edges
        grid[1, 0, :3, seed % 2] = np.nan, 1e30, -1e30
        grid[1, 1, :3, seed % 2] = np.inf, -np.inf, 3.4e38
        x, places = net.add("Abs", net.input(2, channels, *size)), net.add("Negative", net.input(values=grid))
        y = net.add("GridSample", x, places, padding_mode=padding_mode, align_corners=align_corners)
        assert "bilinear sampling" in kernels(net.agrees(net.add("Tanh", y), threads=1 + seed % 3), net.feed)


@pytest.mark.parametrize(("shifts", "axes"), [([1], [0, 2]), ([-9, 4], [1, -1]), ([2, 3], [1, 1]), ([5, 0], [1, 2])])
def test_rolling_and_gathering_need_no_numpy(shifts, axes):
    net = Net()
    rolled = net.add("Roll", net.input(3, 5, 7), net.const(shifts), net.const(axes))
    network = net.agrees(rolled, net.add("Gather", rolled, net.const([[4, 0, -1], [1, 1, 2]]), net.const(axes[-1])))
    np.testing.assert_array_equal(network(net.feed)[0], np.roll(net.feed["x0"], shifts, axes))
    assert not any("numpy" in label for label in kernels(network, net.feed))


@pytest.mark.parametrize("count", [None, 0, 1, 7, 40, 99])
def test_the_best_scores_come_as_from_a_stable_sort(count):
    choices = np.array([np.nan, -np.nan, np.inf, -np.inf, 0, -0.0, 1e-45, -1e-45, 2.5, -2.5], np.float32)
    scores = np.random.default_rng(0).choice(choices, (3, 40))
    np.testing.assert_array_equal(best_first(scores, count), np.argsort(-scores, kind="stable")[:, :count])


@pytest.mark.parametrize("count", [0, *AROUND_A_VECTOR, 300])
@pytest.mark.parametrize("border", [0, 1])
def test_suppression(count, border):
    random = np.random.default_rng(count)
    corners = random.uniform(0, 20, (count, 2))
    boxes = np.hstack([corners, corners + random.uniform(1, 12, (count, 2))]).astype(np.float32)
    for limit in (3, 1000):
        arguments = boxes, random.integers(0, 3, count), 0.3, limit, border
        assert direct.suppress(*arguments).tolist() == suppress(*arguments).tolist()


@pytest.mark.parametrize(("count", "grid", "depth"), [(0, 2, 1), (1, 1, 1), (40, 3, 2)])
def test_means_of_bins(count, grid, depth):
    random = np.random.default_rng(count)
    features = random.normal(size=(2, depth * grid**2, 5, 7)).astype(np.float32)
    starts, ends = np.sort(random.integers(0, [8, 6], (2, count, grid, 2)), 0)  # some are empty, some reach the edge
    arguments = features, random.integers(0, 2, count), starts, ends
    np.testing.assert_allclose(direct.bin_means(*arguments), bin_means(*arguments), atol=1e-6)
