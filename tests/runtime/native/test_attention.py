"""The attention kernel against the NumPy definition, at sizes around its tile."""

import numpy as np
import pytest

from irkit.kernels.processor import processor
from tests.runtime.networks import Net, kernels

LANES = processor().lanes
LENGTHS = [1, 3, 4, 5, LANES - 1, LANES + 1, 2 * LANES, 2 * LANES + 1, 32, 33, 9 * LANES + 3]


def attend(net, *operands, causal=False):
    return net.add("ScaledDotProductAttention", *operands, causal=causal)


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("keys", LENGTHS)
def test_every_length_and_depth(keys, causal):
    for queries, depth, width in zip(LENGTHS, LENGTHS[::-1], LENGTHS[3:] + LENGTHS[:3], strict=True):
        net = Net(queries)
        q, k, v = net.input(2, 3, queries, depth), net.input(2, 1, keys, depth), net.input(1, 3, keys, width)
        assert "attention" in kernels(net.agrees(attend(net, q, k, v, causal=causal)), net.feed)


@pytest.mark.parametrize("kind", ["terms", "truths", "constant truths"])
@pytest.mark.parametrize("shape", [(2, 1, 6, 19), (2, 1, 1, 19), (6, 19), (2, 3, 6, 1)])
def test_masks(shape, kind, any_tiling):
    net = Net()
    q, k, v = net.input(2, 3, 6, 8), net.input(2, 3, 19, 8), net.input(2, 3, 19, 8)
    seen = net.values(shape) > 0
    seen[(0,) * (len(shape) - 1)] = False  # a query that sees no key
    terms = net.input(values=np.where(seen, net.values(shape), -np.inf))
    mask = {"terms": terms, "truths": net.add("Greater", terms, -1e9), "constant truths": net.const(seen)}[kind]
    net.agrees(attend(net, q, k, v, mask, net.const(0.7)))


def test_heads_that_share_their_keys_need_no_copy_of_them(any_tiling):
    net = Net()

    def repeated():
        spread = net.add("Broadcast", net.add("Tanh", net.input(2, 2, 1, 21, 8)), [2, 2, 3, 21, 8])
        return net.reshape(spread, (2, 6, 21, 8))

    y = attend(net, net.add("Tanh", net.input(2, 6, 5, 8)), repeated(), repeated(), net.weights(6, 5, 21))
    assert kernels(net.agrees(y), net.feed).count("copy") == 3  # the inputs themselves


def test_a_single_head_with_its_operands_transposed():
    net = Net()
    net.agrees(attend(net, *(net.transpose(net.input(7, length), [1, 0]) for length in (5, 11, 11))))
