"""Runs an export on ONNX Runtime."""

import numpy as np
import pytest

onnx = pytest.importorskip("onnx")
ort = pytest.importorskip("onnxruntime")


def on_onnx_runtime(proto, feed):
    onnx.checker.check_model(proto, full_check=True)
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = ort.InferenceSession(proto.SerializeToString(), options)
    types = {
        each.name: onnx.helper.tensor_dtype_to_np_dtype(each.type.tensor_type.elem_type) for each in proto.graph.input
    }
    found = session.run(None, {name: np.asarray(feed[name], dtype) for name, dtype in types.items()})
    return {each.name: values for each, values in zip(proto.graph.output, found, strict=True)}
