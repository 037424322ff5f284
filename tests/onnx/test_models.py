from pathlib import Path

import numpy as np
import pytest

import irkit
from irkit.onnx.checking import verify_onnx
from tests.judge import assert_case, case_inputs, cases
from tests.onnx.peer import on_onnx_runtime, onnx
from tests.project.segmenter import MODEL, PIXELS, assert_engine_labels
from tests.surgery.models import assert_close, branching, detector, in_version, random_feed, run


@pytest.mark.parametrize("path", cases("layers") + cases("models"))
def test_the_export_gives_the_vendors_numbers(path):
    model, by_layer = irkit.load(path.parent / "model.xml"), case_inputs(path.parent)
    proto, feed = irkit.to_onnx(model), {port.name: by_layer[model.layer(port.ref.layer).name] for port in model.inputs}
    assert [each.domain for each in proto.opset_import] == [""]
    assert_case(path.parent, on_onnx_runtime(proto, feed))


def test_the_command_verifies_and_writes_the_sample(cli):
    done = cli("convert", MODEL, "-o", "sample.onnx")
    assert done.status == 0 and "Verified by running" in done.out and "onnx.reference" in done.out
    assert_engine_labels(on_onnx_runtime(onnx.load("sample.onnx"), {"data": PIXELS})["argmax"])


def test_dynamic_sizes_stay_dynamic():
    model = irkit.reshape(in_version(branching(), 11), (-1, 3, -1, -1))
    proto = irkit.to_onnx(model)
    assert [bool(each.dim_param) for each in proto.graph.input[0].type.tensor_type.shape.dim] == [1, 0, 1, 1]
    for shape in [(2, 3, 5, 7), (1, 3, 9, 4)]:
        x = np.random.default_rng(0).normal(size=shape)
        assert_close(on_onnx_runtime(proto, {"data": x})["prob"], run(model, x)["prob"])


def test_an_input_or_a_constant_can_be_an_output():
    model = in_version(detector(16), 11)
    made, feed = irkit.cut(model, outputs=["data", "priors"]), random_feed(model)
    found = on_onnx_runtime(irkit.to_onnx(made), feed)
    np.testing.assert_array_equal(found["data"], feed["data"])
    assert_close(found["priors"], run(made, feed)["priors"])


def test_verification_sees_a_damaged_export():
    model = branching()
    proto = irkit.to_onnx(model)
    assert verify_onnx(model, proto).ok
    next(node for node in proto.graph.node if node.op_type == "Relu").op_type = "Abs"
    assert not verify_onnx(model, proto).ok


def test_an_unknown_layer_and_missing_weights_are_refused_by_name(sample):
    model = branching()
    model.layers[2].type = "Mystery"
    with pytest.raises(irkit.IrkitError, match=r"Mystery.*'relu'"):
        irkit.to_onnx(model)
    Path(sample).with_suffix(".bin").unlink()
    with pytest.raises(irkit.IrkitError, match=r"model\.bin is missing"):
        irkit.to_onnx(sample)
