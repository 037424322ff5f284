"""Small stateful models, built by OpenVINO."""

from itertools import accumulate

import numpy as np
import openvino as ov
import openvino.opset3 as ops3
import openvino.opset13 as ops
from openvino.op.util import Variable, VariableInfo

from irkit.ir.model import Layer, Model, Port, Ref
from irkit.legacy.builder import LegacyBuilder

WIDTH = 4


def weights(seed, *shape):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32) / 2


def named(node, name):
    node.output(0).get_tensor().set_names({name})
    node.set_friendly_name(name)
    return node


def variable(name, shape, dtype=np.float32):
    info = VariableInfo()
    info.variable_id, info.data_shape, info.data_type = name, ov.PartialShape(shape), ov.Type(dtype)
    return Variable(info)


def finished(outputs, sinks, inputs):
    return ov.Model([ops.result(named(node, name)) for name, node in outputs.items()], sinks, inputs)


def recurrent(opset=6, initial=True):
    """h = tanh(x + h W), from a value that is not zero or from none."""
    x, h = named(ops.parameter([1, WIDTH], np.float32), "x"), variable("h", [1, WIDTH])
    start = [ops.constant(weights(0, 1, WIDTH))] if initial else []
    read = ops3.read_value(*start, "h") if opset == 3 else ops.read_value(*start, h)
    new = named(ops.tanh(ops.add(x, ops.matmul(read, weights(1, WIDTH, WIDTH), False, False))), "hidden")
    write = ops3.assign(new, "h") if opset == 3 else ops.assign(new, h)
    return finished({"y": ops.matmul(new, weights(2, WIDTH, 2), False, False)}, [write], [x])


def delay(change=ops.tanh):
    """Gives what it made of the input of two calls ago, and counts the calls in integers."""
    x = named(ops.parameter([1, WIDTH], np.float32), "x")
    last, before, calls = variable("last", [1, WIDTH]), variable("before", [1, WIDTH]), variable("calls", [1], np.int32)
    reads = ops.read_value(last), ops.read_value(before)
    count = ops.add(ops.read_value(calls), np.int32([1]))
    writes = [ops.assign(change(x), last), ops.assign(change(reads[0]), before), ops.assign(count, calls)]
    return finished({"y": ops.negative(reads[1]), "count": count}, writes, [x])


def decoder():
    """As T5's: a cache that starts empty and grows, and two variables that keep what the first call makes of `text`."""
    x, text = (named(ops.parameter([-1, -1, WIDTH], np.float32), name) for name in ("x", "text"))
    ids = ("past.keypresent.key", "encoded", "projected")
    cache, encoded, projected = (variable(name, [-1, -1, WIDTH]) for name in ids)
    size = ops.concat([ops.gather(ops.shape_of(x), np.int64([0]), 0), ops.constant(np.int64([0, WIDTH]))], 0)
    past = named(ops.read_value(ops.broadcast(np.float32(0), size), cache), "past.key")
    keys = named(ops.concat([past, ops.matmul(x, weights(0, WIDTH, WIDTH), False, False)], 1), "present.key")
    kept = ops.read_value(text, encoded)
    across = ops.read_value(ops.matmul(kept, weights(1, WIDTH, WIDTH), False, False), projected)

    def attend(queries, to, values):
        return ops.matmul(ops.softmax(ops.matmul(queries, to, False, True), -1), values, False, False)

    writes = [ops.assign(keys, cache), ops.assign(kept, encoded), ops.assign(across, projected)]
    return finished({"y": attend(attend(x, keys, keys), across, kept)}, writes, [x, text])


MODELS = {
    "opset 3": lambda: recurrent(3),
    "opset 6": recurrent,
    "no initialiser": lambda: recurrent(initial=False),
    "delay": delay,
    "decoder": decoder,
}


def saved(model, folder):
    ov.save_model(model, folder / "model.xml", compress_to_fp16=False)
    return folder / "model.xml"


def feeds(model, seed=0, steps=4):
    """Open sizes are a batch of 2, and 3 positions at the first step and 1 after it."""
    random = np.random.default_rng(seed)

    def draw(port, step):
        shape = port.shape if port.partial_shape.is_static else (2, 1 if step else 3, WIDTH)
        return random.standard_normal(tuple(shape)).astype(np.float32)

    return [{port.any_name: draw(port, step) for port in model.inputs} for step in range(steps)]


def decoded(steps):
    """What `decoder` means. OpenVINO's CPU plugin cannot compile it."""

    def attend(queries, to, values):
        scores = np.exp(queries @ to.swapaxes(1, 2))
        return scores / scores.sum(-1, keepdims=True) @ values

    text, outputs = steps[0]["text"], []
    for step, feed in enumerate(steps):
        keys = np.concatenate([each["x"] for each in steps[: step + 1]], 1) @ weights(0, WIDTH, WIDTH)
        outputs.append([attend(attend(feed["x"], keys, keys), text @ weights(1, WIDTH, WIDTH), text)])
    return outputs


def expected_steps(path, steps):
    """Each step's outputs, from one request of OpenVINO's."""
    if isinstance(steps[0], dict) and "text" in steps[0]:
        return decoded(steps)
    request = ov.Core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"}).create_infer_request()
    return [[np.array(each) for each in request.infer(feed).values()] for feed in steps]


def masked():
    """Sums the positions so far that a mask, which must grow with the cache, lets through."""
    x, mask = (named(ops.parameter([1, -1], np.float32), name) for name in ("x", "mask"))
    cache = variable("cache", [1, -1])
    seen = ops.concat([ops.read_value(cache), x], 1)
    return finished({"y": ops.matmul(seen, mask, False, True)}, [ops.assign(seen, cache)], [x, mask])


def filtering(stride=1):
    """Convolutions before, inside and after a variable's loop."""

    def convolve(x, seed, step=1):
        kernel = weights(seed, 3, 3, 3, 3) / 3
        return named(ops.convolution(x, kernel, [step] * 2, [1, 1], [1, 1], [1, 1]), f"conv{seed}")

    x, shape = named(ops.parameter([1, 3, 8, 8], np.float32), "x"), [1, 3, 8 // stride, 8 // stride]
    read = named(ops.read_value(ops.constant(np.ones(shape, np.float32)), memory := variable("memory", shape)), "read")
    new = named(ops.atan(ops.add(convolve(x, 0, stride), convolve(read, 1))), "new")
    return finished({"y": ops.relu(convolve(new, 2))}, [ops.assign(new, memory)], [x])


def legacy_memory(folder):
    """IR v7: h = tanh(x + h), and y = 2h."""
    out = LegacyBuilder(Model(7, "memory"))
    shape = (1, WIDTH)
    out.like = x = Ref(out.model.add(Layer(0, "x", "Input", outputs=[Port(0, shape)], precision="FP32")).id)
    read = out.add("Memory", shape=shape, name="read", id="h", index=1, size=2)
    new = out.add("TanH", out.add("Eltwise", x, read, operation="sum", name="sum"), name="hidden")
    out.add_many("Memory", new, shapes=[], name="write", id="h", index=0, size=2)
    out.power(new, scale=2, name="y")
    out.model.save(folder / "model.xml")
    return folder / "model.xml"


def remembered(steps):
    """What `legacy_memory` means."""
    states = accumulate((feed["x"] for feed in steps), lambda h, x: np.tanh(x + h), initial=np.float32(0))
    return [[2 * h] for h in list(states)[1:]]
