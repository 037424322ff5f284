"""The benchmark networks. Each takes a Sketch and returns the name of its output."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.sketch import Map, Sketch


def _bottleneck(net: Sketch, x: Map, width: int, stride: int = 1, dilation: int = 1) -> Map:
    narrow = net.rectified(net.rectified(x, width), width, 3, stride, dilation)
    if x.channels != 4 * width:
        x = net.convolve(x, 4 * width, 1, stride)
    elif stride > 1:
        x = net.pool("MaxPool", x, (1, 1), (stride, stride))
    return net.apply("Relu", net.apply("Add", net.convolve(narrow, 4 * width), x))


def resnet50(net: Sketch) -> str:
    x = net.pool("MaxPool", net.rectified(net.input, 64, 7, 2), (3, 3), (2, 2), pad=1)
    for stage, blocks in enumerate((3, 4, 6, 3)):
        for block in range(blocks):
            x = _bottleneck(net, x, 64 << stage, stride=2 if stage and not block else 1)
    return net.classify(x, 1000)


def mobilenet_v1(net: Sketch) -> str:
    def clipped(x: Map) -> Map:
        return net.apply("Clip", x, np.array(0, np.float32), np.array(6, np.float32))

    x = clipped(net.convolve(net.input, 32, 3, 2))
    for channels in (64, 128, 128, 256, 256, *[512] * 6, 1024, 1024):
        stride = 2 if 64 < channels != x.channels else 1
        x = clipped(net.convolve(clipped(net.convolve(x, x.channels, 3, stride, groups=x.channels)), channels))
    return net.classify(x, 1001)


def shufflenet_v2(net: Sketch) -> str:
    def separable(x: Map, channels: int, stride: int) -> Map:
        return net.rectified(net.convolve(x, x.channels, 3, stride, groups=x.channels), channels)

    def shuffled(left: Map, right: Map) -> Map:
        (both,) = net.node("Concat", left, right, axis=1)
        (halves,) = net.node("Reshape", both, np.array([net.batch, 2, *right[1:]]))
        (mixed,) = net.node("Transpose", halves, perm=[0, 2, 1, 3, 4])
        (name,) = net.node("Reshape", mixed, np.array([net.batch, 2 * right.channels, *right[2:]]))
        return Map(name, 2 * right.channels, *right[2:])

    x = net.pool("MaxPool", net.rectified(net.input, 24, 3, 2), (3, 3), (2, 2), pad=1)
    for half, blocks in ((24, 4), (48, 8), (96, 4)):
        x = shuffled(separable(x, half, 2), separable(net.rectified(x, half), half, 2))
        for _ in range(blocks - 1):
            kept, changed = (Map(name, half, *x[2:]) for name in net.node("Split", x, outputs=2, axis=1))
            x = shuffled(kept, separable(net.rectified(changed, half), half, 1))
    return net.classify(net.rectified(x, 1024), 200)


def adas(net: Sketch) -> str:
    """The layers of semantic-segmentation-adas-0001, an ICNet, without its ArgMax."""

    def merged(coarse: Map, fine: Map) -> Map:
        enlarged = net.convolve(net.resize(coarse, *fine[2:]), 128, 3, dilation=2)
        return net.apply("Relu", net.apply("Add", enlarged, net.convolve(fine, 128)))

    image = net.scale_and_shift(net.input)
    x = net.rectified(net.pool("AveragePool", image, (2, 2), (2, 2)), 32, 3, 2)
    x = net.pool("MaxPool", net.rectified(net.rectified(x, 32, 3), 64, 3), (3, 3), (2, 2), overhang=True)
    for width, stride in ((32, 1), (32, 1), (32, 2), (64, 1)):
        x = _bottleneck(net, x, width, stride)
    middle, x = x, net.pool("AveragePool", x, (2, 2), (2, 2))
    for width, dilation in [(64, 1)] * 3 + [(128, 1)] + [(128, 2)] * 5 + [(256, 1), (256, 4), (256, 4)]:
        x = _bottleneck(net, x, width, dilation=dilation)
    context = x
    for bins in (1, 2, 3, 6):
        strides = -(-x.height // bins), -(-x.width // bins)
        context = net.apply(
            "Add", context, net.resize(net.pool("AveragePool", x, strides, strides, overhang=True), *x[2:])
        )
    detail = net.rectified(net.rectified(net.rectified(image, 32, 3, 2), 32, 3, 2), 64, 3, 2)
    x = merged(merged(net.rectified(context, 256), middle), detail)
    scores = net.apply("Softmax", net.convolve(net.resize(x, 2 * x.height, 2 * x.width), 20), axis=1)
    return net.scale_and_shift(net.resize(scores, *image[2:])).name


Shape = tuple[int, int, int, int]
NETWORKS: dict[str, tuple[Callable[[Sketch], str], Shape]] = {
    "resnet50": (resnet50, (1, 3, 224, 224)),
    "mobilenet_v1": (mobilenet_v1, (1, 3, 128, 128)),
    "shufflenet_v2": (shufflenet_v2, (1, 3, 112, 112)),
    "adas": (adas, (1, 3, 1024, 2048)),
}


def resnet50_convolutions() -> list[tuple[int, int, int, int, int]]:
    """The distinct ones, each as inputs, side of the map, outputs, kernel and stride."""
    found = [(3, 224, 64, 7, 2), (64, 56, 64, 1, 1)]
    for width, side in ((64, 56), (128, 28), (256, 14), (512, 7)):
        if width > 64:
            found += [
                (2 * width, 2 * side, width, 1, 1),
                (width, 2 * side, width, 3, 2),
                (2 * width, 2 * side, 4 * width, 1, 2),
            ]
        found += [(width, side, width, 3, 1), (width, side, 4 * width, 1, 1), (4 * width, side, width, 1, 1)]
    return found


def written(folder: Path, name: str, build: Callable[[Sketch], str], shape: Shape) -> Path:
    xml = folder / f"{name}-{'x'.join(map(str, shape))}.xml"
    if not xml.exists():
        net = Sketch(shape)
        net.write(build(net), xml)
    return xml
