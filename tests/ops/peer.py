"""Has today's OpenVINO write a model and run it, and compares irkit with that."""

from functools import cache

import numpy as np
import pytest

import irkit
from irkit.ops.inference import infer_model
from irkit.ops.shape_checks import agree
from tests.ops.drawing import Const

ov = pytest.importorskip("openvino")
BACKENDS = ("reference", "numba")
# FP32 sums of a few hundred terms, and OpenVINO's polynomial exponentials, stay ten times below this.
TOLERANCE = 1e-4
_IR_TO_CLASS = {"ReLU": "Relu", "PReLU": "PRelu", "SoftMax": "Softmax"}


@cache
def core():
    return ov.Core()


@cache
def _factory(version):
    from openvino.utils.node_factory import NodeFactory

    return NodeFactory(f"opset{version}")


def one_layer_model(name, version, case, dynamic=False):
    """The model, and the arrays to feed it. With `dynamic`, the first input's first axis has no fixed size."""
    nodes, parameters, feed = [], [], []
    for operand in case.operands:
        if isinstance(operand, Const):
            nodes.append(ov.op.Constant(operand.values))
            continue
        shape = list(operand.shape)
        shape[:1] = [-1] if dynamic and shape and not (nodes or case.static) else shape[:1]
        nodes.append(ov.opset13.parameter(shape, operand.dtype, name=f"input{len(feed)}"))
        parameters.append(nodes[-1])
        feed.append(operand)
    node = _factory(version).create(_IR_TO_CLASS.get(name, name), nodes, case.attributes)
    return ov.Model(node.outputs(), parameters), feed


def peer_outputs(path, feed, judge="CPU"):
    model = core().read_model(path)
    if judge == "reference":
        tensors = [ov.Tensor(each.get_element_type(), [0]) for each in model.outputs]
        assert model.evaluate(tensors, [ov.Tensor(each) for each in feed])
        return [np.array(each.data) for each in tensors]
    compiled = core().compile_model(
        model,
        "CPU",
        {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1, "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0},
    )
    return list(compiled(feed, share_inputs=False).to_tuple())


def assert_close(found, wanted, tolerance=TOLERANCE):
    assert found.shape == wanted.shape
    if wanted.dtype.kind == "f":
        assert found.dtype == np.float32
        scale = max(np.abs(wanted[np.isfinite(wanted)]).max(initial=0), 0.1)
        np.testing.assert_allclose(found, wanted, rtol=0, atol=tolerance * scale)
    else:
        assert found.dtype == wanted.dtype
        np.testing.assert_array_equal(found, wanted)


def assert_agrees(peer_model, feed, folder, judge="CPU", backends=BACKENDS, compress=False):
    """Both back ends give the peer's outputs, and shape inference gives the ports that the peer wrote."""
    path = folder / f"{len(list(folder.iterdir()))}.xml"  # a new name, since an older .bin may still be mapped
    ov.save_model(peer_model, path, compress_to_fp16=compress)
    wanted = peer_outputs(path, feed, judge)
    model = irkit.load(path)
    for backend in backends:
        found = irkit.run(model, {each.name: x for each, x in zip(model.inputs, feed, strict=True)}, backend=backend)
        for position, values in enumerate(wanted):
            assert_close(found[position], values)
    facts = infer_model(model)
    for output in model.outputs:
        fact = facts[output.ref]
        assert agree(fact.shape, output.shape) and fact.dtype == output.dtype, (fact, output)
