"""Sizes and values that a probe could mistake for one another, and calls that could spoil the next."""

import copy

import numpy as np
import pytest

import irkit
from irkit.ops.base import Fact
from tests.runtime.native.test_elastic import (
    DEEP_TOLERANCE,
    DEPTH,
    GROUPS,
    OPEN,
    WIDTH,
    Transformer,
    agrees,
    decoder,
    encoder,
    programs,  # noqa: F401
    sentence,
)
from tests.runtime.networks import QuantisedNet, assert_close

LENGTHS = [5, 11, 12, 23, 24, 64, 1, 70]


def agrees_at_every_length(head):
    net = Transformer()
    x = net.parameter("x", (1, -1, WIDTH))
    model = net.finished(*head(net, net.linear(x, WIDTH)))
    network = irkit.compile(model)
    for length in LENGTHS:
        agrees(network, model, {"x": net.values((1, length, WIDTH))})


@pytest.mark.parametrize("width", [24, 64])
def test_slopes_that_are_as_many_as_the_length_or_its_capacity(width):
    agrees_at_every_length(lambda net, x: [net.add("PReLU", net.linear(x, width), net.weights(width))])


def test_slopes_between_reshapes_that_merge_the_batch():
    net = Transformer()
    x = net.linear(net.parameter("x", OPEN.shape), WIDTH)
    rows = net.add("PReLU", net.add("Reshape", x, [-1, WIDTH], special_zero=False), net.weights(WIDTH))
    back = net.declared("Reshape", rows, net.add("ShapeOf", x, opset=3), special_zero=True, shape=OPEN.shape)
    model = net.finished(back)
    agrees(irkit.compile(model), model, {"x": net.values((2, WIDTH, WIDTH))})


def test_a_constant_output_that_is_as_long_as_a_mark():
    agrees_at_every_length(lambda net, x: [x, net.weights(11), net.weights(23)])


def test_the_length_as_a_place_on_a_fixed_axis():
    def head(net, x):
        wide = net.transpose(net.linear(x, 200), [2, 0, 1])
        masks = {"begin_mask": [0], "end_mask": [1], "shrink_axis_mask": [1]}
        return [net.declared("StridedSlice", wide, net.size(x, 1), [0], [1], shape=(1, -1), **masks)]

    agrees_at_every_length(head)


@pytest.mark.parametrize("kind", ["TopK", "OneHot", "Tile"])
def test_a_count_that_depends_on_the_length_but_is_no_mark(kind):
    def head(net, x):
        count = net.add("Minimum", net.size(x, 1), net.const([3]))
        pooled, scalar = net.add("ReduceMax", x, [0, 1]), net.add("Squeeze", count, [0])
        if kind == "TopK":
            facts = [Fact((-1,), np.float32), Fact((-1,), np.int32)]
            return net.add_many(kind, pooled, scalar, outputs=facts, axis=0, mode="max", sort="value")
        if kind == "Tile":
            return [net.declared(kind, pooled, count, shape=(-1,))]
        places = net.cast(net.add("Greater", pooled, net.const(1.0)), np.int64)
        return [net.declared(kind, places, scalar, net.const(1.0), net.const(0.0), axis=1, shape=(WIDTH, -1))]

    agrees_at_every_length(head)


@pytest.mark.parametrize("batch", [11, 23])
def test_a_batch_that_equals_a_mark_still_has_one_program(batch, programs):  # noqa: F811
    model = encoder()
    network = irkit.compile(model)
    for length in [11, 5, 23, 30]:
        agrees(network, model, sentence(length, batch))
    assert len(programs) == 1


def test_what_a_call_leaves_behind_does_not_reach_the_next():
    net = Transformer()
    x = net.parameter("x", OPEN.shape)
    mixed = net.add("ScaledDotProductAttention", *(net.linear(x, WIDTH) for _ in range(3)), causal=False)
    scores = net.add("MatMul", mixed, x, transpose_b=True)
    model = net.finished(net.linear(mixed, 5), scores, net.add("ReduceMean", mixed, [1]))
    network = irkit.compile(model)
    for length in [1, 7, 17, 33, 63]:
        network(np.full((1, 64, WIDTH), np.nan, np.float32))
        agrees(network, model, {"x": net.values((1, length, WIDTH))})


@pytest.mark.parametrize("shape", [(1, 0), (0, 5), (0, 0)])
def test_an_empty_input_between_others(shape):
    net = Transformer()
    model = net.finished(net.linear(net.linear(net.parameter("x", OPEN.shape), WIDTH), 5))
    network = irkit.compile(model)
    for each in [shape, (1, 5), shape, (1, 6)]:
        agrees(network, model, {"x": net.values((*each, WIDTH))})


def test_a_session_whose_beams_come_and_go_and_whose_cache_is_cut_back():
    model = decoder(stateful=True)
    sessions = [irkit.compile(model, backend=backend).session() for backend in ("numba", "reference")]

    def step(pair, length, beams):
        past = pair[1].state["past0"].shape[2] if pair[1]._values else 0
        feed = {**sentence(length, len(beams), past), "beams": beams}
        assert_close(*(session(feed) for session in pair), DEEP_TOLERANCE)

    for length, beams in [(6, [0]), (1, [0, 0, 0]), (1, [2, 0, 1]), (2, [0, 1]), (1, [0, 1]), (1, [-1]), (1, [0])]:
        step(sessions, length, beams)
    forks = [copy.copy(session) for session in sessions]
    for session in sessions:
        with pytest.raises(irkit.IrkitError):
            session({**sentence(3), "beams": [0]})  # its mask does not span the cache
        for name in session.state:
            session.state[name] = session.state[name][:, :, :4]
    for pair in [sessions, forks, sessions, forks]:
        step(pair, 2, [0])


def test_an_output_that_extends_a_variable_is_an_array_of_its_own():
    net, shape = Transformer(), (1, GROUPS, -1, DEPTH)
    prefix = net.declared(
        "ReadValue",
        net.weights(1, GROUPS, 3, DEPTH),
        opset=6,
        variable_id="prefix",
        shape=shape,
        variable_shape="1,2,?,4",
    )
    model = net.finished(net.add("Concat", prefix, net.heads(net.parameter("x", (1, -1, WIDTH)), GROUPS), axis=2))
    found = irkit.compile(model).session()(net.values((1, 5, WIDTH)))[0]
    assert type(found) is np.ndarray and found.flags.c_contiguous


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("batch", [1, 2])
def test_quantised_data_and_weights_on_an_open_axis(batch, threads, programs):  # noqa: F811
    net = QuantisedNet()
    x = net.parameter("x", (-1, -1, 64))
    for lowest, width in [(-128, 40), (0, 64), (-100, 24)]:
        x = net.add("MatMul", net.quantise(x, lowest), net.weights(net.shape(x)[-1], width, scale=0.2, axis=1))
    model = net.finished(x)
    network = irkit.compile(model, threads=threads)
    for length in [9, 64, 1, 11, 40, 24, 33]:
        feed = net.values((batch, length, 64))
        assert_close(network(feed), irkit.run(model, feed, backend="reference"), 0)
    assert len(programs) == 1
