"""Small legacy networks with seeded weights, and ways to run them."""

import math

import numpy as np
import pytest

import irkit
from irkit.ir.attributes import Attributes
from irkit.ir.model import Layer, Model, Port, Ref
from irkit.ir.weights import Blob
from irkit.legacy.shapes import infer_layer
from tests.legacy.building import run_on_old_engine
from tests.support import SAMPLES

SAMPLE = SAMPLES / "segmenter.xml"
UNPADDED = {"pad_beg": 0, "pad_end": 0}


class Net:
    def __init__(self, shape, precision="FP32"):
        self.model, self.precision, self.random = Model(5, "net"), precision, np.random.default_rng(0)
        self.data = self.add("Input", "data", shapes=[shape])

    def add(self, type, name, *sources, shapes=None, blobs=(), **attributes):
        inputs = [Port(position, self.shape(ref), source=ref) for position, ref in enumerate(sources)]
        layer = Layer(self.model.new_id(), name, type, None, Attributes.of(**attributes), inputs)
        layer.precision = self.precision
        for blob, count in dict(blobs).items():
            values = self.random.normal(size=count) / math.sqrt(count / 8)
            layer.blobs[blob] = Blob.of(values.astype(np.float16 if self.precision == "FP16" else np.float32))
        layer.outputs = [Port(len(inputs), (1,))]
        shapes = shapes or infer_layer(self.model, layer, [port.shape for port in inputs])
        layer.outputs = [Port(len(inputs) + position, shape) for position, shape in enumerate(shapes)]
        return Ref(self.model.add(layer).id)

    def shape(self, ref):
        return self.model.port(ref).shape

    def conv(self, name, x, channels, kernel=1, stride=1):
        blobs = {"weights": channels * self.shape(x)[1] * kernel**2, "biases": channels}
        window = {"kernel": [kernel] * 2, "strides": [stride] * 2, "pads_begin": [kernel // 2] * 2}
        return self.add("Convolution", name, x, blobs=blobs, output=channels, **window)

    def pool(self, name, x, kernel):
        return self.add("Pooling", name, x, kernel=kernel, strides=kernel, **{"pool-method": "avg"})


def branching(precision="FP32"):
    """A residual join, a Split whose halves go different ways, and two outputs."""
    net = Net((1, 3, 8, 12), precision)
    relu = net.add("ReLU", "relu", net.conv("stem", net.data, 4, 3))
    joined = net.add("Eltwise", "sum", net.conv("branch", relu, 4, 3), relu)
    split = net.add("Split", "split", joined, shapes=[(1, 2, 8, 12)] * 2, axis=1)
    net.add("SoftMax", "prob", net.conv("left", split, 3))
    net.add("Sigmoid", "right", Ref(split.layer, 1))
    return net.model


def pyramid(height, width, batch=1):
    """Whole-map and pyramid pooling, fixed resizes, tiling and a fixed Reshape, written for one size."""
    net = Net((batch, 3, height, width))
    features, rows, columns = net.conv("stem", net.data, 4, 3, 2), height // 2, width // 2
    parts = [features]
    for bins in (1, 2, 3):
        pooled = net.conv(f"mix{bins}", net.pool(f"pool{bins}", features, [rows // bins, columns // bins]), 2)
        parts.append(net.add("Interp", f"up{bins}", pooled, height=rows, width=columns, **UNPADDED))
    joined = net.add("Concat", "concat", *parts)
    gate = net.add("Tile", "tall", net.pool("mean", joined, [rows, columns]), axis=2, tiles=rows)
    gated = net.add("Eltwise", "gated", joined, net.add("Tile", "wide", gate, axis=3, tiles=columns), operation="mul")
    full = net.add("Interp", "full", gated, height=height, width=width, **UNPADDED)
    net.add("Reshape", "rows", full, dim=[batch, 10, height * width])
    return net.model


def detector(size):
    net = Net((1, 3, size, size))
    features, count = net.conv("stem", net.data, 4, 3, 4), (size // 4) ** 2
    boxes = {
        "width": [6],
        "height": [9],
        "offset": 0.5,
        "flip": 0,
        "clip": 0,
        "variance": [0.1] * 4,
        "img_h": size,
        "img_w": size,
    }
    priors = net.add("PriorBoxClustered", "priors", features, net.data, **boxes)
    flat = []
    for name, channels in (("offsets", 4), ("scores", 2)):
        moved = net.add("Permute", f"{name}/moved", net.conv(f"{name}/conv", features, channels), order=[0, 2, 3, 1])
        flat.append(net.add("Reshape", name, moved, dim=[1, count * channels]))
    net.add("DetectionOutput", "boxes", *flat, priors, num_classes=2, keep_top_k=20, nms_threshold=0.4)
    return net.model


def in_version(model, version):
    return model if version < 10 else irkit.convert(model, ir_version=version)


every_version = pytest.mark.parametrize("version", [5, 10, 11])


def random_feed(model, seed=0):
    random = np.random.default_rng(seed)
    return {each.name: random.normal(size=each.shape).astype(np.float32) for each in model.inputs}


def run(model, feed, **options):
    return irkit.run(model, feed, backend="reference", **options)


def names(things):
    return [each.name for each in things]


def on_vendor_engine(model, feed, folder):
    """The outputs by name, from the original Inference Engine or from today's OpenVINO."""
    path = folder / f"vendor{len(list(folder.iterdir()))}.xml"
    model.save(path)
    feed = {each.name: feed[each.name] for each in model.inputs}
    if model.is_legacy:
        return run_on_old_engine(path, feed)
    compiled = pytest.importorskip("openvino").Core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    found = compiled(feed)
    return {each.name: found[each.name] for each in model.outputs}


def assert_close(found, wanted, tolerance=1e-4):
    assert found.shape == wanted.shape
    np.testing.assert_allclose(found, wanted, rtol=0, atol=tolerance * np.abs(wanted).max())
