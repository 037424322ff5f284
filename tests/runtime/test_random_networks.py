"""Seeded random graphs, which mix layouts, views, fusion, chains and tiles as no single op does."""

import os

import numpy as np
import pytest

import irkit
from irkit.runtime.native.chains import Chain, links_of
from irkit.runtime.native.views import new_view
from irkit.runtime.native.works.copies import CopyWork
from tests.runtime.networks import Net, assert_close

SEEDS = range(int(os.environ.get("IRKIT_EXAMPLES", 60)))
# Errors of single layers, carried through up to thirty more.
DEEP_TOLERANCE = 1e-4


class Grower:
    """Each method adds layers that read `x`, and returns what they make."""

    def __init__(self, seed):
        self.net = Net(seed)
        self.random = self.net.random
        start = self.pick(self.net.input, self.net.channels_last)
        self.tensors = [start(self.pick(1, 1, 2), self.pick(1, 3, 8, 20), *self.random.integers(4, 30, 2))]

    def pick(self, *options):
        return options[self.random.integers(len(options))]

    def alike(self, x, axes):
        shape = self.net.shape(x)
        return self.pick(*(each for each in self.tensors if all(self.net.shape(each)[a] == shape[a] for a in axes)))

    def convolve(self, x):
        outputs = self.pick(1, 3, 8, 24, 40, 72, self.net.shape(x)[1])
        y = self.net.conv(x, outputs, self.pick(1, 1, 3, 3, 5), self.pick(1, 1, 1, 2), self.pick(1, 1, 2))
        return self.net.add("Add", y, self.net.per_channel(y))

    def depthwise(self, x):
        channels = self.net.shape(x)[1]
        return self.net.conv(x, channels, 3, self.pick(1, 2), self.pick(1, 2), groups=channels)

    def enlarge(self, x):
        if max(self.net.shape(x)[2:]) > 20:
            return x
        if self.pick(True, False):
            return self.net.conv(x, self.pick(2, 16), self.pick(2, 3, 4), 2, pad=0, transposed=True)
        return self.net.resize(x, self.random.integers(1, 40, 2), self.pick("nearest", "linear_onnx"))

    def activate(self, x):
        return self.net.add(self.pick("ReLU", "ReLU", "Tanh", "Swish", "Sin", "Negative"), x)

    def scale(self, x):
        return self.net.add(self.pick("Multiply", "Add", "Subtract", "PReLU"), x, self.net.per_channel(x))

    def combine(self, x):
        operands = [x, self.alike(x, range(4))][:: self.pick(1, -1)]
        return self.net.add(self.pick("Add", "Add", "Maximum"), *operands)

    def residual(self, x):
        y = self.activate(self.net.conv(x, self.pick(8, 40)))
        y = self.net.conv(y, self.net.shape(y)[1], 3, groups=self.pick(1, self.net.shape(y)[1]))
        return self.net.add("Add", self.net.conv(y, self.net.shape(x)[1]), x)

    def excite(self, x):
        mean = self.net.add("ReduceMean", x, self.net.const([2, 3]), keep_dims=True)
        return self.net.add("Multiply", x, self.net.add("Sigmoid", self.net.conv(mean, self.net.shape(x)[1])))

    def pool(self, x):
        return self.net.pool(self.pick("MaxPool", "AvgPool"), x, 3, self.pick(1, 2), 1)

    def join(self, x):
        axis = self.pick(1, 1, 1, 2, 3) if np.prod(self.net.shape(x)) < 20000 else None
        others = [each for each in range(4) if each != axis]
        return self.net.add("Concat", self.alike(x, others), x, self.alike(x, others), axis=axis) if axis else x

    def cut(self, x):
        axis = self.pick(1, 1, 2, 3)
        size, step = self.net.shape(x)[axis], self.pick(1, 1, 2, -1)
        bounds = [size // 3, size, step, axis] if step > 0 else [size, -size - 1, step, axis]
        return self.net.add("Slice", x, *(self.net.const([each]) for each in bounds))

    def rearrange(self, x):
        if self.net.shape(x)[1] % 2 == 0 and self.pick(True, False):
            return self.net.add("ShuffleChannels", x, group=2)
        return self.net.add("Transpose", x, self.net.const(self.pick([0, 1, 3, 2], [0, 2, 3, 1], [0, 3, 1, 2])))

    def pad(self, x):
        begin, end = (self.net.const([0, *self.random.integers(0, 3, 3)]) for _ in range(2))
        return self.net.add("Pad", x, begin, end, pad_mode="constant")

    def normalise(self, x):
        return self.net.add("SoftMax", x, axis=self.pick(1, 1, 3))

    def multiply(self, x):
        depth = self.net.shape(x)[3]
        return self.net.add("MatMul", x, self.net.weights(depth, self.pick(5, 16), scale=depth**-0.5))

    def grown(self):
        moves = [self.convolve] * 3 + [self.activate] * 2 + [self.depthwise, self.enlarge, self.scale, self.combine]
        moves += [self.residual, self.excite, self.pool, self.join, self.cut, self.rearrange, self.pad]
        moves += [self.normalise, self.multiply]
        for _ in range(self.random.integers(3, 14)):
            self.tensors.append(self.pick(*moves)(self.pick(*[self.tensors[-1]] * 3, self.pick(*self.tensors))))
        return self.net.finished(self.tensors[-1], self.pick(*self.tensors)), self.net.feed


def check(seed):
    model, feed = Grower(seed).grown()
    alone = irkit.run(model, feed, threads=1)
    assert_close(alone, irkit.run(model, feed, backend="reference"), DEEP_TOLERANCE)
    assert_close(irkit.run(model, feed, threads=2 + seed % 4), alone, 0)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_planners_own_tiling(seed):
    check(seed)


@pytest.mark.parametrize("seed", SEEDS)
def test_any_tiling(seed, any_tiling):
    check(100_000 + seed)


def test_an_expanded_map_that_outgrows_the_cache_is_never_held_whole():
    net = Net()
    y = net.conv(net.conv(net.conv(net.input(1, 8, 320, 320), 96), 96, 3, groups=96), 8)
    network = net.agrees(y, threads=1)
    assert network._executor.plan(list(net.feed.values())).program.memory_bytes < 4 * 96 * 320 * 320 / 3


def test_tiles_do_not_split_the_short_runs_of_an_inner_work():
    planar, pixels = new_view((1, 20, 64, 64)), new_view((1, 20, 64, 64), (0, 2, 3, 1))
    works = [CopyWork(inputs=[planar], output=pixels), CopyWork(inputs=[pixels], output=new_view(planar.shape))]
    assert Chain.of([link for work in works for link in links_of(work)]).grains[1] >= 20


@pytest.mark.parametrize("threads", [1, 3, 8])
def test_a_tile_that_lies_wholly_in_padding(threads, any_tiling):
    net = Net()
    y = net.add("SoftMax", net.conv(net.input(1, 4, 24, 24), 1, 3), axis=2)
    net.agrees(
        net.add("Pad", y, net.const([0, 2, 30, 0]), net.const([0, 3, 30, 0]), pad_mode="constant"), threads=threads
    )
