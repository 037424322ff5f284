"""Batches, added outputs, blobs, asynchronous requests and errors, on a model with one input and one output."""

import sys
import threading

import numpy as np
import openvino.inference_engine as engine
from openvino.inference_engine import Blob, StatusCode, TensorDesc, WaitMode


def show(values):
    print(values.shape, values.dtype)
    print("~", *values.ravel()[:6])


def show_error(call, *kinds):
    try:
        call()
    except kinds as error:
        print(str(error)[:24])


ie = engine.IECore()
with open(sys.argv[1], "rb") as xml, open(sys.argv[1][:-4] + ".bin", "rb") as weights:
    net = ie.read_network(xml.read(), weights.read(), init_from_buffer=True)
source, target = next(iter(net.inputs)), next(iter(net.outputs))
frames = np.random.RandomState(0).randint(0, 3, [4, *net.inputs[source].shape[1:]]).astype(np.uint8)

exec_net = ie.load_network(net, "CPU", {"ENFORCE_BF16": "NO"}, num_requests=2)
first, second = exec_net.requests
print(first.wait(WaitMode.STATUS_ONLY) == StatusCode.INFER_NOT_STARTED, first.latency, exec_net.get_idle_request_id())
for index, frame in enumerate(frames):
    handle = exec_net.start_async(request_id=index % 2, inputs={source: frame})
    print(handle.wait(-1), exec_net.get_idle_request_id(), handle.latency > 0)
    show(handle.output_blobs[target].buffer)
first.inputs[source][:] = frames[0]
first.infer()
show(first.outputs[target])
print(sorted(next(iter(first.get_perf_counts().values()))), first.query_state())

finished = threading.Condition()
seen = []


def completed(status, label):
    seen.append((status, label, second.output_blobs[target].buffer))
    if len(seen) < len(frames):
        second.async_infer({source: frames[len(seen)]})
    else:
        with finished:
            finished.notify()


second.set_completion_callback(py_callback=completed, py_data="second")
with finished:
    second.async_infer({source: frames[0]})
    finished.wait()
print(exec_net.wait())
for status, label, values in seen:
    print(status, label)
    show(values)

show_error(lambda: exec_net.infer({"nothing": frames[0]}), AssertionError)
show_error(lambda: exec_net.infer({source: frames}), ValueError)
show_error(lambda: exec_net.start_async(2), ValueError)
show_error(lambda: net.add_outputs("nothing"), RuntimeError)
show_error(lambda: net.reshape({"nothing": [1]}), AttributeError)
show_error(lambda: ie.load_network(net, "NOTHING"), RuntimeError)
show_error(lambda: ie.get_metric("CPU", "NOTHING"), RuntimeError)
show_error(lambda: setattr(net.input_info[source], "precision", "FP8"), ValueError)

net.batch_size = 4
net.add_outputs(["stem", ("split", 1)])
net.input_info[source].precision = "U8"
net.input_info[source].layout = "NHWC"
print(net.batch_size, [(name, data.shape, data.precision) for name, data in net.outputs.items()])
batched = ie.load_network(net, "CPU", {"ENFORCE_BF16": "NO"})
request = batched.requests[0]
request.set_blob(source, Blob(TensorDesc("U8", frames.shape, "NHWC"), frames.transpose(0, 2, 3, 1).copy()))
request.infer()
for name, blob in request.output_blobs.items():
    print(name, blob.tensor_desc.dims, blob.tensor_desc.layout)
    show(blob.buffer)

net.reshape({source: (1, 3, 4, 6)})
print(net.batch_size, net.input_info[source].input_data.shape, net.outputs[target].shape)
