"""Writes small legacy models, and runs them on the original Inference Engine."""

import subprocess
from dataclasses import dataclass, field

import numpy as np

import irkit
from irkit.ir.attributes import Attributes
from irkit.ir.model import Layer, Model, Port, Ref
from irkit.ir.weights import Blob
from irkit.legacy.shapes import infer_layer
from tests.support import ORACLES


@dataclass
class Fed:
    """An input with given values. A bare array stands for a Const, and a shape for an input with random values."""

    values: np.ndarray


@dataclass
class OneLayer:
    """A model of one layer, named "layer". Without `outputs`, its ports come from irkit's shape rule."""

    type: str
    inputs: list
    attributes: dict = field(default_factory=dict)
    blobs: dict = field(default_factory=dict)
    """Each an array, or the number of random values."""
    outputs: list | None = None
    output_precisions: tuple = (None,)
    precision: str = "FP32"

    def write(self, folder):
        """Returns the path of the .xml, and the values of its inputs."""
        random, model, feed = np.random.default_rng(0), Model(7, "probe"), {}
        stored = np.float16 if self.precision == "FP16" else np.float32
        ports = []
        for position, operand in enumerate(self.inputs):
            is_constant = isinstance(operand, np.ndarray)
            values = random.normal(size=operand) if isinstance(operand, tuple) else getattr(operand, "values", operand)
            precision = "I32" if values.dtype.kind == "i" else self.precision
            source = Layer(position, f"in{position}", "Const" if is_constant else "Input", precision=precision)
            source.outputs = [Port(0, values.shape)]
            if is_constant:
                source.blobs["custom"] = Blob.of(values.astype(np.int32 if precision == "I32" else stored))
            else:
                feed[source.name] = values.astype(np.int32 if precision == "I32" else np.float32)
            ports.append(Port(position, values.shape, source=Ref(model.add(source).id)))
        layer = model.add(Layer(len(ports), "layer", self.type, None, Attributes.of(**self.attributes), ports))
        layer.precision = self.precision
        for name, values in self.blobs.items():
            values = random.normal(size=values) if isinstance(values, int) else values
            layer.blobs[name] = Blob.of(values.astype(stored if values.dtype.kind == "f" else values.dtype))
        self._add_outputs(model, layer)
        model.save(folder / "model.xml")
        return folder / "model.xml", feed

    def _add_outputs(self, model, layer):
        precisions = [*self.output_precisions, *[None] * (len(self.outputs or ()) - len(self.output_precisions))]
        layer.outputs = [Port(len(layer.inputs) + i, (1,), precision) for i, precision in enumerate(precisions)]
        shapes = self.outputs or infer_layer(model, layer, [port.shape for port in layer.inputs])
        for port, shape in zip(layer.outputs, shapes, strict=True):
            port.shape = tuple(shape)

    def run(self, folder, **options):
        path, feed = self.write(folder)
        return irkit.run(path, feed, **{"backend": "reference", **options})

    def __str__(self):
        attributes = ",".join(f"{name}={value}" for name, value in self.attributes.items())
        return f"{self.type}({attributes[-70:]})".replace(" ", "")


def run_on_old_engine(path, feed):
    given, made = path.with_name("given.npz"), path.with_name("made.npz")
    np.savez(given, **feed)
    done = subprocess.run([ORACLES / "legacy", path, path.with_suffix(".bin"), given, made], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    with np.load(made) as results:
        return dict(results)
