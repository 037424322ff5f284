"""Builds small networks, and compares the kernels with the NumPy definitions."""

import numpy as np

import irkit
from irkit.ir.model import Model
from irkit.ops.builder import Builder

# FP32 sums of up to a few thousand terms, in another order. Winograd's transforms add a few units more.
TOLERANCE = 2e-5
HALF_STEP = 2.0**-10


class Net(Builder):
    def __init__(self, seed=0):
        super().__init__(Model(11, "test"))
        self.random = np.random.default_rng(seed)
        self.feed = {}

    def values(self, shape, scale=1.0):
        return (self.random.standard_normal(shape) * scale).astype(np.float32)

    def input(self, *shape, values=None):
        name = f"x{len(self.feed)}"
        self.feed[name] = self.values(shape) if values is None else np.asarray(values, np.float32)
        return self.parameter(name, shape or self.feed[name].shape)

    def weights(self, *shape, scale=1.0):
        return self.const(self.values(shape, scale))

    def per_channel(self, x, scale=1.0):
        shape = self.shape(x)
        return self.weights(1, shape[1], *[1] * (len(shape) - 2), scale=scale)

    def channels_last(self, *shape):
        """An input that lies in memory as the output of a convolution does."""
        x = self.input(shape[0], *shape[2:], shape[1])
        return self.add("Transpose", x, self.const([0, len(shape) - 1, *range(1, len(shape) - 1)]))

    def conv(self, x, outputs, kernel=1, stride=1, dilation=1, pad=None, groups=1, transposed=False):
        channels, rank = self.shape(x)[1], len(self.shape(x)) - 2
        kernel, stride, dilation = (np.broadcast_to(each, rank).tolist() for each in (kernel, stride, dilation))
        same = [(size - 1) * gap // 2 for size, gap in zip(kernel, dilation, strict=True)]
        begin, end = np.broadcast_to(same if pad is None else pad, (2, rank)).tolist()
        sides = (channels // groups, outputs // groups) if transposed else (outputs // groups, channels // groups)
        shape = (*[groups] * (groups > 1), *sides, *kernel)
        weights = self.weights(*shape, scale=(channels // groups * np.prod(kernel)) ** -0.5)
        kind = "Group" * (groups > 1) + "Convolution" + "BackpropData" * transposed
        return self.add(kind, x, weights, strides=stride, dilations=dilation, pads_begin=begin, pads_end=end)

    def pool(self, kind, x, kernel, stride, pad=0, **attributes):
        kernel, stride, pad = (np.broadcast_to(each, len(self.shape(x)) - 2).tolist() for each in (kernel, stride, pad))
        return self.add(kind, x, kernel=kernel, strides=stride, pads_begin=pad, pads_end=pad, **attributes)

    def resize(self, x, sizes, mode="linear_onnx"):
        axes = self.const(list(range(2, len(self.shape(x)))))
        return self.add("Interpolate", x, self.const(sizes), axes, opset=11, mode=mode, shape_calculation_mode="sizes")

    def finished(self, *outputs):
        for ref in outputs:
            self.result(ref)
        return self.model

    def agrees(self, *outputs, precision="fp32", roundings=1, **options):
        """In FP16, a sum that lies on the edge of a step may round either way, once for each layer in a row."""
        model = self.finished(*outputs)
        expected = irkit.run(model, self.feed, precision=precision, backend="reference")
        network = irkit.compile(model, precision=precision, **options)
        assert_close(network(self.feed), expected, TOLERANCE if precision == "fp32" else roundings * HALF_STEP)
        return network


class QuantisedNet(Net):
    """Its weights are INT8. Steps and scales are powers of two, so that sums of a few hundred terms never round."""

    def codes(self, shape):
        return self.random.integers(-128, 128, shape)

    def weights(self, *shape, scale=1.0, axis=0):
        """With a scale for each place of `axis`."""
        sizes = [size if each == axis else 1 for each, size in enumerate(shape)]
        scales = 2.0 ** (np.round(np.log2(scale)) - self.random.integers(6, 9, sizes))
        codes = self.add("Convert", self.const(self.codes(shape), np.int8), destination_type="f32")
        return self.add("Multiply", codes, self.const(scales))

    def quantise(self, x, lowest, by_channel=False, gain=1):
        """To 256 levels, of which the first is `lowest` steps from zero. They are then multiplied by `gain`."""
        shape = self.shape(x)
        step = 2.0 ** -self.random.integers(4, 7, (1, shape[1], *[1] * (len(shape) - 2))) if by_channel else 2.0**-6
        bounds = [self.const(level * step * factor) for factor in (1, gain) for level in (lowest, lowest + 255)]
        return self.add("FakeQuantize", x, *bounds, levels=256)

    def equals(self, *outputs, **options):
        model = self.finished(*outputs)
        network = irkit.compile(model, **options)
        assert_close(network(self.feed), irkit.run(model, self.feed, backend="reference"), 0)
        return network


def assert_close(found, expected, tolerance):
    assert len(found) == len(expected)
    for position in range(len(expected)):
        assert found[position].shape == expected[position].shape
        assert found[position].dtype == expected[position].dtype
        scale = np.abs(expected[position]).max(initial=0, where=np.isfinite(expected[position])) or 1
        np.testing.assert_allclose(found[position], expected[position], rtol=0, atol=tolerance * scale)


def steps(network, feed):
    return network._executor.plan(list(feed.values())).program.assembly.steps


def kernels(network, feed):
    """The label of each tile op and host op, in running order."""
    labels = []
    for step in steps(network, feed):
        shares = {id(share): share for share in getattr(step, "shares", [step])}
        labels += [share.label for share in shares.values()]
    return labels
