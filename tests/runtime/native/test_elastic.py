"""One program for every length: the same numbers as the definitions, and no planning after the first call."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import irkit
from irkit.ops.base import Fact
from irkit.runtime.native import executor
from irkit.runtime.native.elastic.caches import Growing
from irkit.runtime.native.elastic.executor import ElasticExecutor
from tests.runtime.networks import Net, assert_close

WIDTH, HEADS, GROUPS, DEPTH = 24, 6, 2, 4
DEEP_TOLERANCE = 1e-4
OPEN = Fact((-1, -1, WIDTH), np.float32)


class Transformer(Net):
    def size(self, x, axis):
        return self.add("Gather", self.add("ShapeOf", x, opset=3), [axis], self.const(0))

    def joined(self, *sizes):
        return self.add("Concat", *(self.const([each]) if isinstance(each, int) else each for each in sizes), axis=0)

    def declared(self, kind, *operands, shape, dtype=np.float32, **options):
        return self.add(kind, *operands, output=Fact(shape, dtype), **options)

    def counted(self, size):
        stop = self.add("Squeeze", size, [0])
        return self.declared("Range", self.const(0), stop, self.const(1), shape=(-1,), dtype=np.int64)

    def linear(self, x, width):
        depth = self.shape(x)[-1]
        return self.add(
            "Add", self.add("MatMul", x, self.weights(depth, width, scale=depth**-0.5)), self.weights(width)
        )

    def heads(self, x, count):
        split = self.add("Reshape", self.linear(x, count * DEPTH), [0, 0, count, DEPTH], special_zero=True)
        return self.transpose(split, [0, 2, 1, 3])

    def repeated(self, x):
        shape = (-1, GROUPS, HEADS // GROUPS, -1, DEPTH)
        target = self.joined(self.size(x, 0), *shape[1:3], self.size(x, 2), DEPTH)
        spread = self.declared("Broadcast", self.add("Unsqueeze", x, [2]), target, shape=shape)
        return self.declared("Reshape", spread, [0, HEADS, -1, DEPTH], special_zero=True, shape=(-1, HEADS, -1, DEPTH))

    def embedded(self, positions=200):
        ids = self.parameter("ids", (-1, -1), np.int64)
        tokens = self.add("Gather", self.weights(50, WIDTH), ids, self.const(0))
        table = self.weights(1, positions, WIDTH)
        return self.add(
            "Add", tokens, self.declared("Slice", table, [0], self.size(ids, 1), [1], [1], shape=OPEN.shape)
        )

    def block(self, x, mask, remember=lambda x: x):
        normal = self.add("MVN", x, [-1], opset=6, eps=1e-5, normalize_variance=True, eps_mode="inside_sqrt")
        key, value = (self.repeated(remember(self.heads(normal, GROUPS))) for _ in range(2))
        mixed = self.add("ScaledDotProductAttention", self.heads(normal, HEADS), key, value, mask, causal=False)
        merged = self.add("Reshape", self.transpose(mixed, [0, 2, 1, 3]), [0, 0, WIDTH], special_zero=True)
        x = self.add("Add", x, self.linear(merged, WIDTH))
        return self.add("Add", x, self.linear(self.add("Tanh", self.linear(x, 40)), WIDTH))

    def padding_mask(self):
        mask = self.parameter("mask", (-1, -1), np.int64)
        return self.add("Unsqueeze", self.cast(mask, np.bool_), [1, 2])


def encoder(head=lambda net, x: x):
    net = Transformer()
    mask = net.padding_mask()
    return net.finished(head(net, net.block(net.block(net.embedded(), mask), mask)))


def decoder(stateful):
    net, caches = Transformer(), []
    x, beams, cache_shape = net.embedded(), net.parameter("beams", (-1,), np.int32), (-1, GROUPS, -1, DEPTH)
    padding = net.padding_mask()
    length, total = net.size(x, 1), net.size(padding, 3)
    rows = net.add("Add", net.counted(length), net.add("Subtract", total, length))
    mask = net.add("LogicalAnd", padding, net.add("LessEqual", net.counted(total), net.add("Unsqueeze", rows, [1])))

    def remember(new):
        name = f"past{len(caches)}"
        if stateful:
            target = net.joined(net.size(x, 0), GROUPS, 0, DEPTH)
            empty = net.declared("Broadcast", net.const(0.0), target, shape=cache_shape)
            past = net.declared("ReadValue", empty, opset=6, variable_id=name, shape=cache_shape)
        else:
            past = net.parameter(name, cache_shape)
        caches.append(net.add("Concat", net.add("Gather", past, beams, net.const(0)), new, axis=-2))
        if stateful:
            net.declared("Assign", caches[-1], opset=6, variable_id=name, shape=cache_shape)
        return caches[-1]

    y = net.block(net.block(x, mask, remember), mask, remember)
    return net.finished(y, *([] if stateful else caches))


def sentence(length, batch=1, past=0):
    random = np.random.default_rng(length)
    mask = (random.random((batch, past + length)) < 0.8).astype(np.int64)
    return {"ids": random.integers(0, 50, (batch, length)), "mask": mask}


@pytest.fixture
def programs(monkeypatch):
    """The graphs that were planned, apart from the single products that NumPy definitions ask for."""
    planned, plan = [], executor.plan

    def counted(bound, *rest):
        planned.extend([bound] if len(bound.nodes) > 1 else [])
        return plan(bound, *rest)

    monkeypatch.setattr(executor, "plan", counted)
    return planned


def agrees(network, model, feed):
    assert_close(network(feed), irkit.run(model, feed, backend="reference"), DEEP_TOLERANCE)


HEAD_OF_A_NETWORK = {
    "tokens": lambda net, x: x,
    "mean": lambda net, x: net.linear(net.add("ReduceMean", x, [1]), 5),
    "last token": lambda net, x: net.linear(net.add("Gather", x, net.const(-1), net.const(1)), 5),
    "merged with the batch": lambda net, x: net.declared(
        "Reshape",
        net.linear(net.add("Reshape", x, [-1, WIDTH], special_zero=False), WIDTH),
        net.add("ShapeOf", x, opset=3),
        special_zero=True,
        shape=OPEN.shape,
    ),
    "over tokens": lambda net, x: net.add("SoftMax", x, axis=1),
}


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("batch", [1, 2])
@pytest.mark.parametrize("head", HEAD_OF_A_NETWORK)
def test_every_length_runs_on_one_program(head, batch, threads, programs):
    model = encoder(HEAD_OF_A_NETWORK[head])
    network = irkit.compile(model, threads=threads)
    for length in [9, 64, 1, 2, 11, 23, 33, 3]:
        agrees(network, model, sentence(length, batch))
    assert len(programs) == 1


def test_a_longer_sentence_doubles_the_room_and_changes_no_result(programs):
    network = irkit.compile(encoder())
    first = network(sentence(20))[0]
    for length in range(1, 201, 7):
        network(sentence(length))
    assert len(programs) == 3
    np.testing.assert_array_equal(network(sentence(20))[0], first)
    np.testing.assert_array_equal(irkit.run(encoder(), sentence(20), threads=3)[0], first)


def test_wrong_sizes_are_still_named():
    network = irkit.compile(encoder())
    network(sentence(5))
    for feed in [sentence(201), {**sentence(5), "mask": np.ones((1, 6), int)}]:
        with pytest.raises(irkit.IrkitError, match="broadcast"):
            network(feed)
    assert network(sentence(6))[0].shape == (1, 6, WIDTH)


@pytest.mark.parametrize("cut", [slice(0, 15), slice(1, 1000), slice(-1, 1000), slice(-15, 1000), slice(0, 1000, 2)])
def test_a_slice_that_is_whole_only_for_short_sentences(cut):
    model = encoder(lambda net, x: net.linear(net.add("Slice", x, [cut.start], [cut.stop], [cut.step or 1], [1]), 5))
    network = irkit.compile(model)
    for length in [11, 15, 16, 40, 2]:
        agrees(network, model, sentence(length))


def test_a_fixed_size_that_happens_to_equal_a_mark():
    net = Transformer()
    x = net.declared(
        "Reshape", net.parameter("x", (1, -1, 22)), [1, -1, 11, 2], shape=(1, -1, -1, 2), special_zero=False
    )
    model = net.finished(net.add("Tanh", net.add("MatMul", x, net.weights(2, 3), output=Fact((1, -1, -1, 3), "f"))))
    network = irkit.compile(model)
    for length in [11, 5, 30]:
        agrees(network, model, {"x": net.values((1, length, 22))})


def steps(batch):
    """A prompt, single tokens, a second prompt, and so many tokens that the cache outgrows its room."""
    past, random = 0, np.random.default_rng(0)
    for length in [7, 1, 1, 1, 12, 1, *[190] * 3, 1, 1]:
        beams = np.arange(batch) if past < 8 or past % 2 else random.integers(0, batch, batch)
        yield {**sentence(length, batch, past), "beams": beams}
        past += length


@pytest.mark.parametrize("batch", [1, 3])
def test_a_cache_that_the_caller_carries(batch, programs):
    model = decoder(stateful=False)
    network, caches = irkit.compile(model), {f"past{i}": np.zeros((batch, GROUPS, 0, DEPTH), "f") for i in range(4)}
    for feed in steps(batch):
        agrees(network, model, feed | caches)
        caches = dict(zip(caches, list(network(feed | caches).values())[1:], strict=True))
    assert len(programs) == 3  # the prompt and the cache each outgrow their room once


@pytest.mark.parametrize("batch", [1, 3])
def test_a_cache_in_a_session(batch, programs):
    model = decoder(stateful=True)
    session, reference = irkit.compile(model).session(), irkit.compile(model, backend="reference").session()
    for feed in steps(batch):
        assert_close(session(feed), reference(feed), DEEP_TOLERANCE)
    assert_close([session.state["past3"]], [reference.state["past3"]], DEEP_TOLERANCE)
    assert sum(bound.is_elastic for bound in programs) == 3


def test_a_cache_grows_in_place_but_for_only_one_of_its_holders(monkeypatch):
    calls, run = [], ElasticExecutor.__call__
    monkeypatch.setattr(ElasticExecutor, "__call__", lambda *given: calls.append((given, run(*given))) or calls[-1][1])
    session, feeds = irkit.compile(decoder(stateful=True)).session(), steps(1)
    session(next(feeds)), session(next(feeds))
    (_, first), ((elastic, arrays), second) = calls
    before, after = ([each for each in results if isinstance(each, Growing)] for results in (first, second))
    assert len(before) == 4 and all(map(np.shares_memory, before, after))
    again = [each for each in run(elastic, arrays) if isinstance(each, Growing)]
    assert not any(map(np.shares_memory, again, after))
    np.testing.assert_array_equal(again, after)


def test_sessions_that_take_turns_each_read_their_own_unchanging_variable():
    net = Transformer()
    x = net.parameter("x", OPEN.shape)
    first = net.declared("ReadValue", net.linear(x, WIDTH), opset=6, variable_id="first", shape=OPEN.shape)
    net.declared("Assign", first, opset=6, variable_id="first", shape=OPEN.shape)
    model = net.finished(net.add("ScaledDotProductAttention", net.linear(x, WIDTH), first, first, causal=False))
    networks = irkit.compile(model), irkit.compile(model, backend="reference")
    pairs = [[network.session() for network in networks] for _ in range(2)]
    for turn, length in zip([0, 1, 0, 0, 1, 1, 0], [5, 5, 1, 2, 1, 3, 1], strict=True):
        feed = net.values((1, length, WIDTH))
        assert_close(*(session(feed) for session in pairs[turn]), DEEP_TOLERANCE)


def test_threads_with_different_lengths_share_a_network():
    network = irkit.compile(encoder(), threads=2)
    lengths = [3, 50, 17, 90, 1, 130] * 5
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda length: network(sentence(length))[0], lengths))
    for length, result in zip(lengths, found, strict=True):
        np.testing.assert_array_equal(result, network(sentence(length))[0])


def random_moves(net, pick):
    """Each takes and gives [batch, length, WIDTH]. Some stretch, and some only look as if they did."""

    def same(kind, *operands, **options):
        return net.add(kind, *operands, output=OPEN, **options)

    def along(axis):
        return net.const([axis])

    def refolded(x, *shape):
        inner = net.declared("Reshape", x, list(shape), special_zero=True, shape=(-1,) * len(shape))
        return same("Reshape", net.add("Abs", inner), net.add("ShapeOf", x, opset=3), special_zero=False)

    def swapped(x):
        return net.transpose(x, [0, 2, 1])

    def halves(x, axis, at):
        ends = [(at, 10**9), (0, at)]
        return same("Concat", *(net.add("Slice", x, [a], [b], [1], [axis]) for a, b in ends), axis=axis)

    def by_length(x):
        return net.add("Divide", x, net.cast(net.size(x, 1)))

    return [
        lambda x, y: net.linear(x, WIDTH),
        lambda x, y: net.add(pick("Add", "Multiply", "Maximum", "Subtract"), net.add("Tanh", x), y),
        lambda x, y: net.add(pick("ReLU", "Sigmoid", "Atan"), x),
        lambda x, y: net.add("SoftMax", x, axis=pick(1, 2)),
        lambda x, y: net.add("Subtract", x, net.reduce(pick("ReduceMean", "ReduceMax"), y, [pick(0, 1, 2)])),
        lambda x, y: same("NormalizeL2", x, along(pick(1, 2)), eps=1e-2, eps_mode="add"),
        lambda x, y: halves(x, pick(1, 2), pick(1, 5)),
        lambda x, y: same("Concat", *net.add_many("Split", x, net.const(2), num_splits=3)[::-1], axis=2),
        lambda x, y: refolded(x, *pick((0, 0, 4, 6), (-1, WIDTH), (0, -1), (0, -1, 8), (0, WIDTH, -1))),
        lambda x, y: swapped(net.add("Multiply", swapped(x), net.weights(WIDTH, 1))),
        lambda x, y: same("Gather", x, net.const(net.random.permutation(WIDTH)), net.const(2)),
        lambda x, y: same("Slice", x, [-1], [-(10**9)], [-1], [pick(1, 2)]),
        lambda x, y: same("CumSum", net.add("Tanh", x), net.const(pick(1, 2))),
        lambda x, y: same("ScaledDotProductAttention", x, y, x, causal=pick(False, True)),
        lambda x, y: same("MatMul", net.add("SoftMax", net.add("MatMul", x, y, transpose_b=True), axis=2), y),
        lambda x, y: by_length(x),
    ]


@pytest.mark.parametrize("seed", range(*map(int, os.environ.get("IRKIT_SEEDS", "0:40").split(":"))))
def test_random_networks(seed):
    net = Transformer(seed)

    def pick(*choices):
        return choices[net.random.integers(len(choices))]

    tensors = [net.parameter("x", OPEN.shape)]
    for _ in range(6):  # enough work that stretches, so that what does not may run in NumPy
        tensors.append(net.linear(net.add("Tanh", tensors[-1]), WIDTH))
    for _ in range(net.random.integers(2, 7)):
        tensors.append(pick(*random_moves(net, pick))(tensors[-1], pick(*tensors)))
    model = net.finished(tensors[-1], pick(*tensors[1:-1]))
    network, batch = irkit.compile(model, threads=pick(1, 2, 3)), pick(1, 1, 2)
    for length in [pick(6, 11, 24), 1, 70, *net.random.integers(2, 65, 3)]:
        agrees(network, model, {"x": net.values((batch, length, WIDTH))})
