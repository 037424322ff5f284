"""Reads each model, describes it, and runs it once. It is written for release 2021.4, and so for Python 3.6."""

import sys

import ngraph as ng
import numpy as np
from openvino.inference_engine import IECore

ie = IECore()
for path in sys.argv[1:]:
    net = ie.read_network(model=path, weights=path[:-4] + ".bin")
    supported = ie.query_network(net, "CPU")
    ops = ng.function_from_cnn(net).get_ordered_ops()
    print(net.name, net.batch_size, {supported[name] for name in net.outputs})
    print(sorted({op.get_type_name() for op in ops} & {"DetectionOutput", "Relu", "Constant", "Softmax"}))
    feed = {}
    for name, info in net.input_info.items():
        shape = info.input_data.shape
        print(name, shape, info.precision, info.layout, info.tensor_desc.dims)
        if len(shape) == 4:
            info.precision = "U8"
            blocks = np.random.RandomState(0).uniform(0, 255, (shape[1], 8, 8))
            feed[name] = blocks[:, np.arange(shape[2]) * 8 // shape[2]][:, :, np.arange(shape[3]) * 8 // shape[3]]
        else:
            feed[name] = np.ones(shape)
    exec_net = ie.load_network(network=net, device_name="CPU", config={"ENFORCE_BF16": "NO"})
    for name, values in exec_net.infer(inputs=feed).items():
        data = net.outputs[name]
        print(name, data.shape, data.precision, data.layout, values.shape, values.dtype)
        if values.shape[-1] == 7:
            values = values[0, 0, :1]
        print("~", *values.ravel()[:: max(values.size // 16, 1)])
