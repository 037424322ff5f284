"""Patterns of published models that the vendor's old compiler and engines stumble over."""

import numpy as np
import pytest

import irkit
from tests.checker.legacy_probes import LegacyGraph
from tests.conversion.models import Graph, data, run, types
from tests.conversion.old_engines import assert_compiles_for_myriad, run_on
from tests.fitting.test_fit import fitted
from tests.support import needs_corpus, needs_oracles


def decoded_yolo_heads():
    g = Graph((1, 6, 4))
    heads = [g.add("Concat", g.add(kind, g.x), g.add("Exp", g.x), axis=-1) for kind in ("Sigmoid", "Tanh")]
    return g.ending(g.add("Concat", *heads, axis=1))


def convolutions_side_by_side():
    g = Graph((1, 4, 9, 20))
    return g.ending(g.add("Concat", *(g.add("ReLU", g.conv(g.x, name)) for name in "ab"), axis=3))


def uneven_pyramid_pooling():
    g = Graph((1, 8, 20, 20))
    return g.ending(g.conv(g.add("AdaptiveAvgPool", g.conv(g.x, "first"), g.const([6, 6])), "second"))


def gru_from_a_constant_state():
    g = Graph((1, 3, 8))
    weights = (g.const(g.rng.normal(0, 0.3, shape)) for shape in ((1, 18, 8), (1, 18, 6), (1, 24)))
    attributes = {"hidden_size": 6, "direction": "forward", "linear_before_reset": True}
    return g.ending(g.add("GRUSequence", g.x, g.const(np.zeros((1, 1, 6))), g.const([3]), *weights, **attributes))


def class_token():
    g = Graph((1, 6, 4))
    return g.ending(g.add("Concat", g.const([[[1.0, 2, 3, 4]]]), g.add("Tanh", g.x), axis=1))


def detections_without_a_threshold():
    g = Graph((1, 8))
    priors = g.const([[[0, 0, 0.4, 0.4, 0.5, 0.5, 0.9, 0.9], [0.1] * 8]])
    scores = g.add("Sigmoid", g.parameter("scores", (1, 4)))
    limits = {"keep_top_k": 2, "top_k": 2, "nms_threshold": 0.5, "confidence_threshold": -1}
    return g.ending(g.add("DetectionOutput", g.x, scores, priors, opset=1, num_classes=2, normalized=True, **limits))


def perceptron(tokens=2048):
    g = Graph((1, tokens, 8))
    first, second = (g.const(g.rng.normal(0, 0.3, (12, 8))) for _ in range(2))
    hidden = g.add("Tanh", g.add("MatMul", g.x, first, transpose_a=False, transpose_b=True))
    return g.ending(g.add("MatMul", hidden, second, transpose_a=False, transpose_b=False))


def warp(shape):
    g = Graph(shape)
    grid = g.add("Tanh", g.parameter("flow", (shape[0], 5, 6, 2)))
    return g.ending(g.conv(g.add("GridSample", g.x, grid), "conv"))


def warp_of_a_batch():
    return warp((3, 4, 6, 7))


def warp_of_more_pixels_than_fp16_counts():
    return warp((1, 4, 60, 70))


def best_queries():
    g = Graph((1, 9, 4))
    best = g.add_many("TopK", g.slice(g.x, 2, 0, 1), g.const(3), axis=1, mode="max", sort="value")[1]
    return g.ending(g.add("GatherElements", g.x, g.add("Tile", best, [1, 1, 4]), axis=1))


def cost_volume(width=12):
    """As PyTorch exports `volume[:, :, shift, :, shift:] = x[..., shift:]`."""
    g = Graph((1, 4, 6, width))
    places = np.arange(4 * 3 * 6 * width).reshape(1, 4, 3, 6, width)
    volume = g.const(np.zeros(places.shape))
    for shift in range(3):
        indices = g.const(places[:, :, shift, :, shift:].reshape(-1, 1))
        flat = (g.reshape(each, (np.prod(g.shape(each)),)) for each in (volume, g.slice(g.x, 3, shift, width)))
        volume = g.reshape(g.add("ScatterNDUpdate", next(flat), indices, next(flat)), places.shape)
    return g.ending(g.add("Tanh", volume))


WHOLE = [perceptron, warp_of_more_pixels_than_fp16_counts, warp_of_a_batch, best_queries, cost_volume]
REFUSED = {
    decoded_yolo_heads: "nested-concat",
    convolutions_side_by_side: "concat-row-alignment",
    detections_without_a_threshold: "detection-threshold",
}


def refusals(model, release):
    return [each.rule for each in irkit.check(model, "myriad", release=release).findings if each.severity == "error"]


@pytest.mark.parametrize(("make", "rule"), REFUSED.items())
def test_the_checker_refuses_what_fit_then_cures(make, rule):
    assert refusals(irkit.convert(make(), release="2021.4"), "2021.4") == [rule]
    assert [part.device for part in fitted(make()).parts] == ["myriad"]


@pytest.mark.parametrize("make", WHOLE)
def test_a_pattern_of_recent_models_needs_no_host(make):
    assert [part.device for part in fitted(make()).parts] == ["myriad"]


@pytest.mark.parametrize(("tokens", "warnings", "products"), [(64, [], 2), (65, ["matmul-rows"] * 2, 0)])
def test_the_rows_of_all_products_decide_whether_the_compiler_may_stall(tokens, warnings, products):
    model = irkit.convert(perceptron(tokens), release="2021.4")
    findings = irkit.check(model, "myriad", release="2021.4").findings
    assert [each.rule for each in findings if each.severity != "note"] == warnings
    assert types(fitted(model).parts[0].model).count("MatMul") == products


def test_a_slice_assignment_stores_nothing_for_each_element():
    def stored(width):
        (part,) = fitted(cost_volume(width)).parts
        return sum(blob.size for layer in part.model.layers for blob in layer.blobs.values())

    assert stored(500) == stored(12)


@needs_corpus
@needs_oracles
@pytest.mark.parametrize("make", [*REFUSED, *WHOLE, uneven_pyramid_pooling, gru_from_a_constant_state, class_token])
def test_the_real_compiler_and_engine_take_the_plan(make, tmp_path):
    model = make()
    (part,) = fitted(model).parts
    part.model.save(path := tmp_path / "part.xml")
    assert_compiles_for_myriad(path)
    feed = {each.name: data(each.shape) for each in model.inputs}
    found = run_on("2021.4", path, feed)
    for name, wanted in run(model, feed).items():
        np.testing.assert_allclose(found[name], wanted, atol=1e-5)


@pytest.mark.parametrize(("type", "release"), [("ReduceMin", "2019R3"), ("ReduceMax", "2020.2")])
def test_legacy_reductions_count_their_axes_from_the_start(type, release):
    g = LegacyGraph(ir_version=6)
    g.add(type, g.input((2, 3, 4, 5)), g.ints([-1]), shapes=[(2, 3, 4, 1)], keep_dims=True)
    assert refusals(g.model, release) == ["legacy-reduction-axes"]
    assert [part.device for part in fitted(g.model, release).parts] == ["myriad"]


def test_a_legacy_top_k_needs_both_outputs():
    g = LegacyGraph(ir_version=6)
    g.add("TopK", g.input((1, 3, 4, 5)), g.ints([1]), shapes=[(1, 1, 4, 5)], axis=1, mode="max", sort="value")
    assert refusals(g.model, "2020.2") == ["legacy-topk-outputs"]
