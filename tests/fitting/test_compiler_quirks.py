"""Patterns of published models that the vendor's old compiler and engines stumble over."""

import numpy as np
import pytest

import irkit
from tests.checker.legacy_probes import LegacyGraph
from tests.conversion.models import Graph, data, run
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


@needs_corpus
@needs_oracles
@pytest.mark.parametrize("make", [*REFUSED, uneven_pyramid_pooling, gru_from_a_constant_state, class_token])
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
