"""Attention that is spelled out runs on the attention kernel, and whatever only looks like it keeps its meaning."""

import numpy as np
import pytest

import irkit
from irkit.runtime.native.tile_ops.base import HostOp
from tests.runtime.native.test_elastic import DEEP_TOLERANCE, HEADS, OPEN, WIDTH, Transformer
from tests.runtime.networks import assert_close

SCORES = {
    "plain": lambda net, s, mask: s,
    "scaled": lambda net, s, mask: net.add("Multiply", net.const([0.3]), s),
    "masked": lambda net, s, mask: net.add("Add", mask, net.add("Divide", s, net.const(2.0))),
    "biased and masked": lambda net, s, mask: net.add("Add", net.add("Add", s, net.weights(HEADS, 1, 1)), mask),
}
LOOK_ALIKES = {
    "scaled after the mask": lambda net, s, mask: net.add("Multiply", net.add("Add", s, mask), net.const(0.5)),
    "a scale for each head": lambda net, s, mask: net.add("Multiply", s, net.weights(HEADS, 1, 1)),
    "the inverse": lambda net, s, mask: net.add("Divide", net.const(1e-6), s),
    "twice": lambda net, s, mask: net.add("Add", s, s),
}


def spelled_out(change, axis=-1, is_turned=False, shows_shares=False):
    net = Transformer()
    x, mask = net.parameter("x", OPEN.shape), net.parameter("mask", (-1, 1, 1, -1))
    for _ in range(4):
        x = net.linear(x, WIDTH)
    query, key, value = (net.heads(x, HEADS) for _ in range(3))
    if is_turned:
        key, value = (net.transpose(each, [0, 1, 3, 2]) for each in (key, value))
    scores = change(net, net.add("MatMul", query, key, transpose_b=not is_turned), mask)
    shares = net.add("SoftMax", scores, axis=axis, opset=8)
    mixed = net.add("MatMul", shares, value, transpose_b=is_turned)
    return net.finished(mixed, *[shares] * shows_shares)


def host_steps(model):
    """Runs it at several lengths. At the last, one sentence hides all its keys, which a softmax answers with NaN."""
    network, random = irkit.compile(model), np.random.default_rng(0)
    for length in [9, 1, 64, 11, 70, 5]:
        feed = {"x": random.standard_normal((2, length, WIDTH)), "mask": random.standard_normal((2, 1, 1, length))}
        feed["mask"][1, ..., (0 if length == 5 else 3) :] = -np.inf
        found, expected = network(feed)[0], irkit.run(model, feed, backend="reference")[0]
        np.testing.assert_array_equal(np.isnan(found), np.isnan(expected))
        assert_close([np.nan_to_num(found)], [np.nan_to_num(expected)], DEEP_TOLERANCE)
    (runner,) = network._executor.elastic.runners
    return [step for step in runner.layout.program.assembly.steps if isinstance(step, HostOp)]


@pytest.mark.parametrize("is_turned", [False, True])
@pytest.mark.parametrize("form", SCORES)
def test_no_python_runs_in_it(form, is_turned):
    assert not host_steps(spelled_out(SCORES[form], is_turned=is_turned))


@pytest.mark.parametrize("form", LOOK_ALIKES)
def test_other_scores(form):
    assert host_steps(spelled_out(LOOK_ALIKES[form]))


@pytest.mark.parametrize("options", [{"axis": 2}, {"shows_shares": True}])
def test_other_shares(options):
    assert host_steps(spelled_out(SCORES["scaled"], **options))
