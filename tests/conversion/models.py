"""Small models for tests of conversion and fitting."""

import numpy as np

import irkit
from irkit.ir.attributes import Attributes
from irkit.ir.model import Element, Layer, Model, Port, Ref
from irkit.ir.weights import Blob
from irkit.ops.builder import Builder

SHAPE = (1, 4, 8, 8)


class Graph(Builder):
    """An IR v11 model under construction, with one input, `x`."""

    def __init__(self, shape=SHAPE):
        super().__init__(Model(11, "test"))
        self.rng = np.random.default_rng(0)
        self.x = self.parameter("x", shape)

    def conv(self, x, name, weights=None):
        channels = self.shape(x)[1]
        weights = self.rng.normal(0, 0.2, (channels, channels, 3, 3)) if weights is None else weights
        window = {"strides": (1, 1), "dilations": (1, 1), "pads_begin": (1, 1), "pads_end": (1, 1)}
        return self.add("Convolution", x, self.const(weights), name=name, **window)

    def ending(self, *outputs):
        for ref in outputs:
            self.result(ref)
        return self.model


def legacy_chain(*layers, shape=SHAPE, version=5, precision="FP32"):
    """Each layer is (type, attributes), or (type, attributes, output shape, blobs). They are named l1, l2 and so on."""
    model = Model(version, "test", [Layer(0, "x", "Input", outputs=[Port(0, shape)], precision=precision)])
    for number, (type, attributes, *rest) in enumerate(layers, 1):
        layer = Layer(number, f"l{number}", type, None, Attributes.of(**attributes), precision=precision)
        layer.inputs = [Port(0, shape, source=Ref(number - 1))]
        shape = rest[0] if rest else shape
        layer.outputs = [Port(1, shape)]
        for name, values in (rest[1] if len(rest) > 1 else {}).items():
            stored = Blob.of(np.asarray(values, "f2" if precision == "FP16" else "f4"))
            layer.blobs[name] = Blob(stored.source, 0, stored.size)
        model.add(layer)
    return model


def legacy_loop(*layers, shape):
    """A TensorIterator of one step, whose body is a `legacy_chain`."""
    body = legacy_chain(*layers, shape=shape)
    body.remove(body.layer(0))
    body.layer(1).inputs[0].source = None
    model = legacy_chain(("TensorIterator", {}, body.outputs[0].shape), shape=shape)
    lines = [
        Element(tag, Attributes.of(external_port_id=port, internal_layer_id=at, internal_port_id=port))
        for tag, port, at in (("input", 0, 1), ("output", 1, len(layers)))
    ]
    model.layer(1).bodies, model.layer(1).extras = {"body": body}, (Element("port_map", children=tuple(lines)),)
    return model


def legacy_conv(weights=None):
    weights = np.random.default_rng(0).normal(size=16) if weights is None else weights
    window = {"kernel": (1, 1), "strides": (1, 1), "pads_begin": (0, 0), "pads_end": (0, 0), "dilations": (1, 1)}
    return "Convolution", {**window, "output": 4, "group": 1}, SHAPE, {"weights": weights}


def data(shape=SHAPE):
    return np.random.default_rng(1).normal(size=shape).astype(np.float32)


def run(model, x):
    return irkit.run(model, x, backend="reference")


def types(model):
    return [layer.type for layer in model.layers if not (layer.is_input or layer.is_constant or layer.is_result)]
