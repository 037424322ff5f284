"""Trains the sample segmenter on generated scenes, and writes it as FP16 IR v4 with a picture that it has not seen.

    python samples/make_segmenter.py FOLDER

It needs only NumPy and Pillow, and about a minute. While training, tensors are channels-last.
"""

import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from PIL import Image
from scenes import CLASSES, Scene

HEIGHT, WIDTH = 128, 192
STEPS, BATCH, SCENES = 900, 2, 200
PICTURE_SEED = 1003


class Layer:
    """`backward` takes the gradient of the output, fills `gradients`, and gives that of the inputs."""

    def __init__(self, name: str, *sources: "Layer") -> None:
        self.name, self.sources = name, sources
        self.attributes: dict[str, object] = {}
        self.blobs: dict[str, np.ndarray] = {}
        self.gradients: dict[str, np.ndarray] = {}
        self.value = np.empty(0)

    def forward(self, *inputs: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def backward(self, gradient: np.ndarray) -> np.ndarray:
        return gradient


class Input(Layer):
    pass


class ScaleShift(Layer):
    """Maps 0..255 to -2..2. It is not trained."""

    def __init__(self, name: str, source: Layer) -> None:
        super().__init__(name, source)
        self.blobs = {"weights": np.full(3, 1 / 64, np.float32), "biases": np.full(3, -2, np.float32)}

    def forward(self, x: np.ndarray) -> np.ndarray:
        return x * self.blobs["weights"] + self.blobs["biases"]


class Convolution(Layer):
    def __init__(self, name: str, source: Layer, weights: np.ndarray, *, stride: int = 1, dilation: int = 1) -> None:
        super().__init__(name, source)
        outputs, _, self.kernel, _ = weights.shape
        self.stride, self.dilation, self.pad = stride, dilation, dilation * (self.kernel // 2)
        self.blobs = {"weights": weights, "biases": np.zeros(outputs, np.float32)}
        pairs = {"kernel": self.kernel, "strides": stride, "dilations": dilation}
        pairs |= {"pads_begin": self.pad, "pads_end": self.pad}
        self.attributes = {**{key: f"{value},{value}" for key, value in pairs.items()}, "group": 1, "output": outputs}

    def taps(self, padded: np.ndarray) -> list[np.ndarray]:
        """For each place in the kernel, a view of the pixels that it meets."""
        height, width = (size - 2 * self.pad for size in padded.shape[1:3])
        starts = range(0, self.kernel * self.dilation, self.dilation)
        return [padded[:, y : y + height : self.stride, x : x + width : self.stride] for y in starts for x in starts]

    def matrix(self) -> np.ndarray:
        return self.blobs["weights"].transpose(2, 3, 1, 0).reshape(-1, len(self.blobs["biases"]))

    def forward(self, x: np.ndarray) -> np.ndarray:
        self.padded = np.pad(x, [(0, 0), (self.pad, self.pad), (self.pad, self.pad), (0, 0)])
        self.patches = np.concatenate(self.taps(self.padded), axis=-1)
        return self.patches @ self.matrix() + self.blobs["biases"]

    def backward(self, gradient: np.ndarray) -> np.ndarray:
        of_matrix = np.tensordot(self.patches, gradient, ([0, 1, 2], [0, 1, 2]))
        of_weights = of_matrix.reshape(self.kernel, self.kernel, -1, gradient.shape[-1]).transpose(3, 2, 0, 1)
        self.gradients = {"weights": of_weights, "biases": gradient.sum((0, 1, 2))}
        of_padded = np.zeros_like(self.padded)
        of_taps = np.split(gradient @ self.matrix().T, self.kernel**2, axis=-1)
        for tap, share in zip(self.taps(of_padded), of_taps, strict=True):
            tap += share
        return of_padded[:, self.pad : -self.pad or None, self.pad : -self.pad or None]


class ReLU(Layer):
    def forward(self, x: np.ndarray) -> np.ndarray:
        return np.maximum(x, 0)

    def backward(self, gradient: np.ndarray) -> np.ndarray:
        return gradient * (self.value > 0)


class Pooling(Layer):
    def __init__(self, name: str, source: Layer) -> None:
        super().__init__(name, source)
        window = {"kernel": "2,2", "strides": "2,2", "pads_begin": "0,0", "pads_end": "0,0", "rounding_type": "ceil"}
        self.attributes = {**window, "pool-method": "max", "exclude-pad": "true"}

    def forward(self, x: np.ndarray) -> np.ndarray:
        rows = np.maximum(x[:, ::2], x[:, 1::2])
        return np.maximum(rows[:, :, ::2], rows[:, :, 1::2])

    def backward(self, gradient: np.ndarray) -> np.ndarray:
        won = self.sources[0].value == self.value.repeat(2, 1).repeat(2, 2)
        return gradient.repeat(2, 1).repeat(2, 2) * won


class Interp(Layer):
    """Doubles the size, bilinearly and with aligned corners."""

    def __init__(self, name: str, source: Layer) -> None:
        super().__init__(name, source)
        self.attributes = {"align_corners": 1, "factor": "2.0", "pad_beg": 0, "pad_end": 0}

    @staticmethod
    def matrix(size: int) -> np.ndarray:
        positions = np.linspace(0, size - 1, 2 * size, dtype=np.float32)
        return np.maximum(0, 1 - abs(positions[:, None] - np.arange(size, dtype=np.float32)))

    @staticmethod
    def resample(x: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return (rows @ x.transpose(0, 3, 1, 2).copy() @ columns.T).transpose(0, 2, 3, 1)

    def forward(self, x: np.ndarray) -> np.ndarray:
        self.rows, self.columns = self.matrix(x.shape[1]), self.matrix(x.shape[2])
        return self.resample(x, self.rows, self.columns)

    def backward(self, gradient: np.ndarray) -> np.ndarray:
        return self.resample(gradient, self.rows.T, self.columns.T)


class Eltwise(Layer):
    def __init__(self, name: str, *sources: Layer) -> None:
        super().__init__(name, *sources)
        self.attributes = {"coeff": "", "operation": "sum"}

    def forward(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return a + b


class ArgMax(Layer):
    def __init__(self, name: str, source: Layer) -> None:
        super().__init__(name, source)
        self.attributes = {"axis": 1, "out_max_val": 0, "top_k": 1}

    def forward(self, x: np.ndarray) -> np.ndarray:
        return x.argmax(-1, keepdims=True)


def build(rng: np.random.Generator) -> list[Layer]:
    """A fine branch for edges, and a coarse one with a wide view for meaning."""
    layers: list[Layer] = []

    def add(layer: Layer) -> Layer:
        layers.append(layer)
        return layer

    def convolve(name: str, source: Layer, inputs: int, outputs: int, kernel: int, **window: int) -> Layer:
        weights = rng.normal(0, (2 / inputs) ** 0.5 / kernel, (outputs, inputs, kernel, kernel)).astype(np.float32)
        return add(Convolution(name, source, weights, **window))

    x = add(ScaleShift("normalise", add(Input("data"))))
    fine = add(ReLU("relu1", convolve("conv1", x, 3, 16, 3, stride=2)))
    x = add(Pooling("pool1", fine))
    x = add(ReLU("relu2", convolve("conv2", x, 16, 24, 3)))
    x = add(ReLU("relu3", convolve("conv3", x, 24, 24, 3, dilation=3)))
    coarse = add(Interp("context", convolve("conv4", x, 24, 16, 1)))
    x = add(ReLU("relu4", add(Eltwise("merge", fine, coarse))))
    add(ArgMax("argmax", add(Interp("scores", convolve("classify", x, 16, len(CLASSES), 1)))))
    return layers


def run(layers: list[Layer], pictures: np.ndarray) -> np.ndarray:
    layers[0].value = pictures.astype(np.float32)
    for layer in layers[1:]:
        layer.value = layer.forward(*(source.value for source in layer.sources))
    return layers[-1].value


def examples(rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Pictures as BGR, 0 to 255, and their labels."""
    scenes = [Scene(rng) for _ in range(count)]
    pictures = np.stack([scene.picture.resize((WIDTH, HEIGHT), Image.Resampling.BILINEAR) for scene in scenes])
    labels = np.stack([scene.labels.resize((WIDTH, HEIGHT), Image.Resampling.NEAREST) for scene in scenes])
    return pictures[..., ::-1], labels


def find_gradients(layers: list[Layer], pictures: np.ndarray, labels: np.ndarray) -> None:
    """Of the mean cross-entropy between the last layer's softmax and the labels."""
    scores = run(layers, pictures)
    odds = np.exp(scores - scores.max(-1, keepdims=True))
    truth = np.eye(len(CLASSES), dtype=np.float32)[labels]
    flowing = {layers[-1]: (odds / odds.sum(-1, keepdims=True) - truth) / labels.size}
    for layer in reversed(layers):
        gradient = layer.backward(flowing.pop(layer))
        for source in layer.sources:
            flowing[source] = flowing.get(source, 0) + gradient


def train(layers: list[Layer], rng: np.random.Generator) -> None:
    """Adam, with a rate that falls to zero."""
    pictures, labels = examples(rng, SCENES)
    moments: dict[tuple[Layer, str], tuple] = {}
    for step in range(1, STEPS + 1):
        chosen = rng.integers(SCENES, size=BATCH)
        find_gradients(layers, pictures[chosen], labels[chosen])
        rate = 0.01 * (1 - step / STEPS) * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        for layer in layers:
            for name, gradient in layer.gradients.items():
                mean, square = moments.get((layer, name), (0, 0))
                mean, square = moments[layer, name] = 0.9 * mean + 0.1 * gradient, 0.99 * square + 0.01 * gradient**2
                layer.blobs[name] -= rate * mean / (np.sqrt(square) + 1e-8)


def write(layers: list[Layer], path: Path) -> None:
    def add(parent: ElementTree.Element, tag: str, /, **attributes: object) -> ElementTree.Element:
        return ElementTree.SubElement(parent, tag, {key: str(value) for key, value in attributes.items()})

    def add_port(parent: ElementTree.Element, port_id: int, maker: Layer) -> None:
        port, (_, height, width, channels) = add(parent, "port", id=port_id), maker.value.shape
        for size in (1, channels, height, width):
            add(port, "dim").text = str(size)

    net, weights = ElementTree.Element("net", batch="1", name=path.stem, version="4"), b""
    listed, edges = add(net, "layers"), add(net, "edges")
    for layer_id, layer in enumerate(layers):
        element = add(listed, "layer", id=layer_id, name=layer.name, precision="FP16", type=type(layer).__name__)
        if layer.attributes:
            add(element, "data", **layer.attributes)
        inputs = add(element, "input") if layer.sources else element
        for port_id, source in enumerate(layer.sources):
            add_port(inputs, port_id, source)
            start = {"from-layer": layers.index(source), "from-port": len(source.sources)}
            add(edges, "edge", **start, **{"to-layer": layer_id, "to-port": port_id})
        add_port(add(element, "output"), len(layer.sources), layer)
        blobs = add(element, "blobs") if layer.blobs else element
        for name, values in layer.blobs.items():
            add(blobs, name, offset=len(weights), size=2 * values.size)
            weights += values.astype("<f2").tobytes()
    ElementTree.indent(net, "\t")
    path.write_bytes(b'<?xml version="1.0" ?>\n' + ElementTree.tostring(net) + b"\n")
    path.with_suffix(".bin").write_bytes(weights)


def main(folder: Path) -> None:
    rng = np.random.default_rng(0)
    layers = build(rng)
    train(layers[:-1], rng)
    pictures, labels = examples(rng, 20)
    print(f"{np.mean(run(layers, pictures)[..., 0] == labels):.1%} of the pixels of 20 new scenes are right")
    folder.mkdir(parents=True, exist_ok=True)
    write(layers, folder / "segmenter.xml")
    Scene(np.random.default_rng(PICTURE_SEED)).picture.save(folder / "scene.png", optimize=True)
    (folder / "classes.txt").write_text("\n".join(CLASSES) + "\n")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
