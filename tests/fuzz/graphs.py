"""Seeded random graphs, which mix layouts, views, fusion and shared memory as no single op does.

Every tensor that a move may read has four axes. The same seed always gives the same graph.
"""

import math
import os

import numpy as np

from irkit.analysis.dataflow import Dataflow
from tests.runtime.networks import Net, QuantisedNet

MOST_VALUES = 60_000
# Errors of single layers, carried through a few dozen more.
DEEP_TOLERANCE = 1e-4


def seeds(count):
    """The first `count` seeds. IRKIT_SEEDS=500:2000 names others."""
    return range(*map(int, os.environ.get("IRKIT_SEEDS", str(count)).split(":")))


def random_graph(seed):
    """A model, and a feed for it."""
    return Grower(seed).grown()


def with_open_sizes(model):
    """A copy in which only the channels of the inputs are fixed."""
    made = model.copy()
    computed = Dataflow(made).from_inputs
    for layer in made.layers:
        for port in layer.outputs if layer.id in computed else ():
            channels = port.shape[1:2]
            port.shape = (-1, *channels, -1, -1) if layer.is_input else (-1,) * len(port.shape)
            if layer.is_input:
                layer.attributes["shape"] = f"?,{channels[0]},?,?"
    for port in (port for layer in made.layers for port in layer.inputs):
        port.shape = made.port(port.source).shape
    return made


def other_feeds(feed, seed):
    """Feeds of other sizes. A graph that joins a map with its own transpose, say, takes only some of them."""
    random = np.random.default_rng(seed)
    for batch, rows, columns in (0, 4, 4), (1, 0, 0), (0, 0, 7), (0, 5, 0):
        growth = np.array([batch, 0, rows, columns])
        yield {name: random.standard_normal(growth + each.shape, np.float32) for name, each in feed.items()}


class Grower:
    """Each move adds layers that read `x`, and returns what they make."""

    new_net = Net

    def __init__(self, seed):
        self.net = self.new_net(seed)
        self.random = self.net.random
        shape = self.pick(1, 1, 2), self.pick(1, 3, 8, 20), *self.random.integers(4, 26, 2).tolist()
        self.tensors = [self.pick(self.net.input, self.net.channels_last)(*shape) for _ in range(self.pick(1, 1, 2))]

    def moves(self):
        sums = [self.convolve] * 3 + [self.depthwise, self.enlarge, self.residual, self.excite, self.pool]
        sums += [self.normalise, self.multiply, self.standardise]
        pointwise = [self.activate] * 2 + [self.scale, self.combine, self.choose]
        views = [self.join, self.nest, self.slice, self.split, self.rearrange, self.regroup]
        copies = [self.pad, self.gather, self.repeat]
        # Faults of shared memory need several views to meet, so half of the graphs are little else.
        return self.pick(sums + pointwise + views + copies, views * 2 + [self.nest, self.convolve, self.activate] * 3)

    def grown(self):
        moves = self.moves()
        given = len(self.tensors)
        for _ in range(self.random.integers(3, 16)):
            x = self.pick(self.tensors[-1], self.tensors[-1], self.pick(*self.tensors))
            self.keep(self.pick(*moves)(x if self.is_small(x) else self.tensors[0]))
        read = {ref for layer in self.net.model.layers for ref in layer.sources}
        made = [each for each in self.tensors[given:] if each not in read or self.random.random() < 0.1]
        outputs = made or [self.activate(self.tensors[-1])]
        return self.net.finished(*(outputs[each] for each in self.random.permutation(len(outputs)))), self.net.feed

    def pick(self, *options):
        return options[self.random.integers(len(options))]

    def keep(self, x):
        """Lets later moves read `x` too."""
        if x not in self.tensors:
            self.tensors.append(x)
        return x

    def is_small(self, x):
        return math.prod(self.net.shape(x)) <= MOST_VALUES and self.net.shape(x)[1] <= 150

    def alike(self, x, but=None):
        """A tensor of the same shape, except on one axis."""
        shape, axes = self.net.shape(x), [axis for axis in range(4) if axis != but]
        others = [each for each in self.tensors if all(self.net.shape(each)[axis] == shape[axis] for axis in axes)]
        return self.pick(x, *filter(self.is_small, others))

    def convolve(self, x):
        outputs = self.pick(1, 3, 8, 24, 40, 72, self.net.shape(x)[1])
        y = self.net.conv(x, outputs, self.pick(1, 1, 3, 3, 5), self.pick(1, 1, 1, 2), self.pick(1, 1, 2))
        for _ in range(self.pick(0, 1, 1, 2, 3)):  # what the kernel can fuse, unless another layer reads on the way
            y = self.pick(self.scale, self.activate, self.combine)(self.keep(y) if self.random.random() < 0.2 else y)
        return y

    def depthwise(self, x):
        channels = self.net.shape(x)[1]
        return self.net.conv(x, channels, 3, self.pick(1, 2), self.pick(1, 2), groups=channels)

    def enlarge(self, x):
        if max(self.net.shape(x)[2:]) > 20:
            return x
        if self.pick(True, False):
            return self.net.conv(x, self.pick(2, 16), self.pick(2, 3, 4), 2, pad=0, transposed=True)
        return self.net.resize(x, self.random.integers(1, 40, 2), self.pick("nearest", "linear_onnx"))

    def residual(self, x):
        y = self.activate(self.net.conv(x, self.pick(8, 40)))
        y = self.net.conv(y, self.net.shape(y)[1], 3, groups=self.pick(1, self.net.shape(y)[1]))
        return self.net.add("Add", self.net.conv(y, self.net.shape(x)[1]), x)

    def excite(self, x):
        mean = self.net.add(self.pick("ReduceMean", "ReduceMax"), x, self.net.const([2, 3]), keep_dims=True)
        return self.net.add("Multiply", x, self.net.add("Sigmoid", self.net.conv(mean, self.net.shape(x)[1])))

    def pool(self, x):
        return self.net.pool(self.pick("MaxPool", "AvgPool"), x, 3, self.pick(1, 2), 1, **{"exclude-pad": True})

    def normalise(self, x):
        return self.net.add("SoftMax", x, axis=self.pick(1, 1, 3))

    def standardise(self, x):
        axes = self.net.const(self.pick([3], [2, 3], [1, 2, 3]))
        return self.net.add("MVN", x, axes, opset=6, normalize_variance=True, eps=0.25, eps_mode="inside_sqrt")

    def multiply(self, x):
        depth = self.net.shape(x)[3]
        return self.net.add("MatMul", x, self.net.weights(depth, self.pick(5, 16), scale=depth**-0.5))

    def activate(self, x):
        return self.net.add(self.pick("ReLU", "ReLU", "Tanh", "Swish", "Sin", "Negative"), x)

    def scale(self, x):
        return self.net.add(self.pick("Multiply", "Add", "Add", "Subtract", "PReLU"), x, self.net.per_channel(x))

    def combine(self, x):
        operands = [x, self.alike(x)][:: self.pick(1, -1)]
        return self.net.add(self.pick("Add", "Add", "Maximum"), *operands)

    def choose(self, x):
        other = self.alike(x)
        return self.net.add("Select", self.net.add("Less", x, other), x, other)

    def join(self, x, axis=None):
        axis = axis or self.pick(1, 1, 1, 2, 3)
        parts = [self.alike(x, but=axis) for _ in range(self.pick(0, 1, 1, 2))]
        parts.insert(self.random.integers(len(parts) + 1), x)
        return self.net.add("Concat", *parts, axis=axis)

    def nest(self, x):
        """A Concat inside a Concat. A member of the inner one is viewed before, between or after the two."""
        member, axis = self.keep(self.pick(self.activate, self.convolve)(x)), self.pick(1, 1, 2, 3)
        whole, viewed_at = member, self.pick(0, 1, 1, 2)
        for depth in range(3):
            if depth == viewed_at:
                view = self.keep(self.pick(self.slice, self.split, self.rearrange, self.regroup)(member))
            if depth < 2:
                whole = self.keep(self.join(whole, self.pick(axis, None)))
        return self.pick(self.activate, self.scale, self.keep)(view)

    def slice(self, x):
        axis = self.pick(1, 1, 2, 3)
        size, step = self.net.shape(x)[axis], self.pick(1, 1, 2, -1)
        bounds = [size // 3, 2**31, step, axis] if step > 0 else [-1, -(2**31), step, axis]
        return self.net.add("Slice", x, *(self.net.const([each]) for each in bounds))

    def split(self, x):
        axis = self.pick(1, 1, 2, 3)
        size = self.net.shape(x)[axis]
        if size == 1:
            return x
        lengths = self.net.const([self.random.integers(1, size), -1])
        first, second = self.net.add_many("VariadicSplit", x, self.net.const(axis), lengths)[:: self.pick(1, -1)]
        self.keep(first)
        return second

    def rearrange(self, x):
        if self.net.shape(x)[1] % 2 == 0 and self.pick(True, False):
            return self.net.add("ShuffleChannels", x, group=2)
        return self.net.add("Transpose", x, self.net.const(self.pick([0, 1, 3, 2], [0, 2, 3, 1], [0, 3, 1, 2])))

    def regroup(self, x):
        if self.pick(True, False):
            target = self.pick([0, 0, 1, -1], [0, 0, -1, 1], [0, 1, -1, 0])
            return self.net.add("Reshape", x, self.net.const(target), special_zero=True)
        flat = self.net.add("Reshape", x, self.net.const(self.pick([0, -1], [0, 0, -1])), special_zero=True)
        shape = self.net.add("ShapeOf", x, opset=3, output_type="i64")
        return self.net.add("Reshape", self.activate(flat), shape, special_zero=False, output=self.net.fact(x))

    def pad(self, x):
        begin, end = (self.net.const([0, *self.random.integers(0, 3, 3)]) for _ in range(2))
        return self.net.add("Pad", x, begin, end, pad_mode=self.pick("constant", "constant", "edge"))

    def gather(self, x):
        axis = self.pick(1, 2, 3)
        size = self.net.shape(x)[axis]
        places = self.net.const(self.random.integers(-size, size, self.pick(1, 4)))
        return self.net.add("Gather", x, places, self.net.const(axis), opset=8)

    def repeat(self, x):
        return self.net.add("Tile", x, self.net.const(self.random.permutation([1, 1, 1, 2])))


class QuantisedGrower(Grower):
    """Its moves keep every value a short binary fraction, so the definitions do not round and results must be equal."""

    new_net = QuantisedNet

    def grown(self):
        # Values pass from layer to layer as integers only where levels agree, so each graph has a favourite.
        self.lowest, self.loyalty = self.pick(0, -128, -37), self.pick(0, 0.7, 1)
        self.tensors = [self.quantise(each) for each in self.tensors]
        return super().grown()

    def quantise(self, x):
        if self.random.random() < self.loyalty:
            return self.pair(x) if self.random.random() < 0.2 else self.net.quantise(x, self.lowest)
        if self.random.random() < 0.2:
            levels, lowest = self.pick(2, 16, 255, 257), self.pick(0, -1, 3)
            bounds = [lowest / 8, (lowest + levels - 1) / 8]
            given, made = (bounds[:: self.pick(1, 1, -1)] for _ in range(2))
            return self.net.add("FakeQuantize", x, *given, *made, levels=levels)
        lowest, gain = self.pick(0, 0, -128, -37, -127.75), self.pick(1, 1, 1, 0.5, -1)
        return self.net.quantise(x, lowest, by_channel=self.random.random() < 0.1, gain=gain)

    def pair(self, x):
        codes = self.net.add("FakeQuantize", x, self.lowest / 64, (self.lowest + 255) / 64, 0.0, 255.0, levels=256)
        floats = self.net.add("Convert", self.net.add("Convert", codes, destination_type="u8"), destination_type="f32")
        return self.net.add("Multiply", self.net.add("Subtract", floats, float(-self.lowest)), 1 / 64)

    def moves(self):
        sums = [self.convolve] * 4 + [self.branch, self.depthwise, self.multiply, self.combine, self.inception]
        sums += [self.bottleneck, self.residual, self.twins, self.grouped, self.other_rank]
        moved = [self.join, self.slice, self.split, self.rearrange, self.pad, self.gather, self.repeat, self.enlarge]
        return [*sums, *moved, self.pool, self.activate, self.quantise]

    def convolve(self, x):
        y = self.net.conv(x, self.pick(3, 8, 24, 40, 72), self.pick(1, 1, 3), self.pick(1, 1, 2), self.pick(1, 1, 2))
        for _ in range(self.pick(0, 1, 2, 3)):
            y = self.pick(self.quantise, self.activate, self.combine)(y)
        return self.quantise(y)

    def branch(self, x):
        parts = [self.quantise(self.net.conv(x, self.pick(40, 72))) for _ in range(self.pick(2, 3))]
        return self.convolve(self.net.add("Concat", *parts, axis=1))

    def layer(self, x, channels, lowest, *options, **named):
        return self.net.quantise(self.net.conv(x, channels, *options, **named), lowest)

    def inception(self, x):
        """Several readers, whose results share their levels with a pooling's."""
        lowest = self.pick(0, -128, -37, -36.75)
        x = self.layer(x, self.pick(16, 24, 40), lowest)
        parts = [self.layer(x, self.pick(8, 16, 21), lowest, self.pick(1, 3)) for _ in range(self.pick(1, 2))]
        parts.insert(self.pick(0, 1), self.net.pool("MaxPool", x, 3, 1, 1))
        return self.convolve(self.net.add("Concat", *parts, axis=1))

    def bottleneck(self, x):
        channels, wide = self.net.shape(x)[1], self.pick(12, 32, 72)
        groups = wide // self.pick(1, 1, 2, 4)
        y = self.layer(self.quantise(self.net.conv(x, wide)), wide, self.pick(0, -37), self.pick(3, 5), groups=groups)
        return self.quantise(self.net.add("Add", self.layer(y, channels, -128), x))

    def residual(self, x):
        channels = self.net.shape(x)[1]
        y = self.net.conv(x, channels, self.pick(1, 3), groups=self.pick(1, 1, channels))
        return self.quantise(self.net.add("Add", y, self.alike(x)))

    def twins(self, x):
        """Exporters often give each reader of a tensor a quantiser of its own."""
        x = self.convolve(x)
        self.keep(self.residual(self.keep(self.quantise(x))))
        return self.pick(self.residual, self.convolve, self.depthwise)(self.keep(self.quantise(x)))

    def grouped(self, x):
        channels = self.net.shape(x)[1]
        groups = self.pick(*(each for each in range(1, min(channels, 20) + 1) if channels % each == 0))
        return self.quantise(self.net.conv(x, groups * self.pick(1, 2, 3, 8), self.pick(1, 3), groups=groups))

    def other_rank(self, x):
        batch, channels, rows, columns = shape = self.net.shape(x)
        space = self.pick([rows * columns], [rows, 1, columns])
        y = self.net.add("Reshape", x, [batch, channels, *space], special_zero=False)
        y = self.quantise(self.net.conv(y, channels, self.pick(1, 3), groups=self.pick(1, channels)))
        return self.net.add("Reshape", y, list(shape), special_zero=False)

    def enlarge(self, x):
        if max(self.net.shape(x)[2:]) > 20 or self.pick(True, False):
            return self.net.resize(x, self.random.integers(1, 30, 2), "nearest")
        return self.quantise(self.net.conv(x, self.pick(2, 16), self.pick(2, 3), 2, pad=0, transposed=True))

    def depthwise(self, x):
        return self.quantise(super().depthwise(x))

    def multiply(self, x):
        depth = self.net.shape(x)[3]
        return self.quantise(self.net.add("MatMul", x, self.net.weights(depth, self.pick(5, 16), axis=1)))

    def combine(self, x):
        return self.quantise(super().combine(x))

    def pool(self, x):
        y = self.net.pool("MaxPool", x, 3, self.pick(1, 2), 1)
        return self.quantise(y) if self.random.random() < 0.3 else y

    def activate(self, x):
        return self.net.add(self.pick("ReLU", "Negative"), x)
