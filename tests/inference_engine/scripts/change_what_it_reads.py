"""Changes the lists and dictionaries that the engine gives it, which are copies. The input is named `data`."""

import os
import sys
import tempfile

import ngraph
from openvino import inference_engine

net = inference_engine.read_network(sys.argv[1], sys.argv[1][:-3] + "bin")
print(inference_engine.__version__.startswith("2021.4"), len(set(net.outputs.values())))
function = ngraph.function_from_cnn(net)
print([[list(op.shape) for op in ops] for ops in (function.get_parameters(), function.get_results())])

shape = net.input_info["data"].input_data.shape
shape[0] = 2
print(net.batch_size)
net.batch_size = 2
print([data.shape for data in net.outputs.values()])

core = inference_engine.IECore()
core.set_config({"CPU_THROUGHPUT_STREAMS": "CPU_THROUGHPUT_AUTO"}, "CPU")
print(int(core.get_config("CPU", "CPU_THROUGHPUT_STREAMS")) > 0, core.get_config("CPU", "EXCLUSIVE_ASYNC_REQUESTS"))
loaded = core.load_network(net, "CPU")
loaded.input_info.popitem()
described = loaded.requests[0].input_blobs["data"].tensor_desc
described.dims = [1, 3, 1, 1]
print(loaded.requests[0].input_blobs["data"].tensor_desc.dims, [each.shape for each in loaded.infer({}).values()])

with tempfile.TemporaryDirectory() as folder:
    paths = [os.path.join(folder, name) for name in ("graph.xml", "weights.bin")]
    net.serialize(*paths)
    print(sorted(os.listdir(folder)), core.read_network(*paths).batch_size)
