"""Leaves resizing, colours and means to the engine. The model doubles its input, `data` [1,3,6,8]."""

import sys

import numpy as np
from openvino.inference_engine import (
    Blob,
    ColorFormat,
    IECore,
    MeanVariant,
    PreProcessInfo,
    ResizeAlgorithm,
    TensorDesc,
)

core, random = IECore(), np.random.RandomState(0)


def show(request):
    print("~", *request.output_blobs["twice"].buffer.ravel())


def attempt(call, *arguments):
    try:
        call(*arguments)
    except (RuntimeError, ValueError):
        print("refused")


def frame(height, width, channels=3, precision="FP32"):
    pixels = random.randint(0, 256, (1, height, width, channels)).astype("u1" if precision == "U8" else "f4")
    return Blob(TensorDesc(precision, [1, channels, height, width], "NHWC"), pixels)


for algorithm in (ResizeAlgorithm.RESIZE_BILINEAR, ResizeAlgorithm.RESIZE_AREA):
    net = core.read_network(sys.argv[1])
    net.input_info["data"].layout = "NHWC"
    net.input_info["data"].preprocess_info.resize_algorithm = algorithm
    loaded = core.load_network(net, "CPU")
    for size in ((13, 21), (3, 5), (6, 8), (4, 20), (12, 16)):
        loaded.requests[0].set_blob("data", frame(*size))
        loaded.requests[0].infer()
        show(loaded.requests[0])

for colours, channels in ((ColorFormat.RGB, 3), (ColorFormat.RGBX, 4), (ColorFormat.BGRX, 4)):
    net, info = core.read_network(sys.argv[1]), PreProcessInfo()
    net.input_info["data"].precision, info.color_format = "U8", colours
    loaded = core.load_network(net, "CPU")
    attempt(loaded.requests[0].set_blob, "data", frame(7, 9, precision="U8"))
    loaded.requests[0].set_blob("data", frame(6, 8, channels, "U8"), info)
    loaded.requests[0].infer()
    show(loaded.requests[0])

net = core.read_network(sys.argv[1])
info = net.input_info["data"].preprocess_info
info.init(3)
for channel in range(info.get_number_of_channels()):
    info[channel].mean_value, info[channel].std_scale = 100 + 10 * channel, 2 + channel
info.mean_variant = MeanVariant.MEAN_VALUE
loaded = core.load_network(net, "CPU")
loaded.infer({"data": random.rand(3, 6, 8) * 255})
show(loaded.requests[0])
attempt(loaded.requests[0].set_batch, 1)

net = core.read_network(sys.argv[1])
net.batch_size = 3
loaded = core.load_network(net, "CPU", {"DYN_BATCH_ENABLED": "YES"})
for batch in (3, 2, 0, 4):
    attempt(loaded.requests[0].set_batch, batch)
    loaded.infer({"data": random.rand(3, 3, 6, 8)})
    show(loaded.requests[0])
