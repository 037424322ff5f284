"""Each op as OpenVINO writes and runs it, against its export on ONNX Runtime."""

import numpy as np
import pytest

import irkit
from irkit.onnx.checking import verify_onnx
from irkit.onnx.translation import FORMS
from irkit.ops.table import OPS
from tests.onnx.peer import on_onnx_runtime
from tests.ops.cases import MAKERS
from tests.ops.drawing import Draw
from tests.ops.peer import assert_close, one_layer_model, ov, peer_outputs
from tests.ops.test_control import loop_model

ops = ov.opset13


def assert_export_agrees(peer_model, feed, path, judge="CPU"):
    ov.save_model(peer_model, path, compress_to_fp16=False)
    model = irkit.load(path)
    proto, named = irkit.to_onnx(model), {each.name: x for each, x in zip(model.inputs, feed, strict=True)}
    for found, wanted in zip(on_onnx_runtime(proto, named).values(), peer_outputs(path, feed, judge), strict=False):
        assert_close(found, wanted)
    assert verify_onnx(model, proto, named).ok


@pytest.mark.parametrize("name, version", sorted(key for key in MAKERS if key[0] in FORMS and OPS[key[0]].is_pure))
def test_random_layers(name, version, tmp_path):
    agreed = 0
    for seed in range(12):
        case = MAKERS[name, version](Draw(name, version, seed))
        peer_model, feed = one_layer_model(name, version, case, dynamic=seed % 2)
        if name == "AdaptiveMaxPool":
            peer_model.remove_result(peer_model.results[1])
        try:
            assert_export_agrees(peer_model, feed, tmp_path / f"{seed}.xml", case.judge)
        except irkit.IrkitError as error:
            assert error.layer and "ONNX form" in str(error)
        else:
            agreed += 1
        if agreed == 2:
            break
    assert agreed == 2


@pytest.mark.parametrize("auto_pad", ["same_upper", "same_lower", "explicit"])
@pytest.mark.parametrize("size", [(9, 10), (12, 7)])
def test_windows_and_resizes_over_dynamic_maps(auto_pad, size, tmp_path):
    random, x = np.random.default_rng(0), ops.parameter([1, 2, -1, -1], np.float32)
    weights, window = random.normal(size=(3, 2, 3, 2)).astype(np.float32), ([2, 2], [1, 0], [1, 1])
    outputs = [
        ops.convolution(x, weights, *window, [1, 1], auto_pad),
        ov.opset1.max_pool(x, *window, [3, 3], "ceil" if auto_pad == "explicit" else "floor", auto_pad),
        *(ops.avg_pool(x, *window, [3, 3], exclude, "floor", auto_pad) for exclude in (False, True)),
        *(ops.interpolate(x, np.float32([1.5, 2]), mode, "scales", axes=[2, 3]) for mode in ("nearest", "linear_onnx")),
    ]
    feed = [random.normal(size=(1, 2, *size)).astype(np.float32)]
    assert_export_agrees(ov.Model(outputs, [x]), feed, tmp_path / "m.xml")


@pytest.mark.parametrize("grows", [False, True])
@pytest.mark.parametrize("trips, stop_at", [(4, 99), (9, 2), (-1, 5)])
def test_a_loop_with_a_counter_and_a_condition(trips, stop_at, grows, tmp_path):
    feed = [np.int64([trips]), np.array([True]), np.float32([1, -2, 3])]
    assert_export_agrees(loop_model(stop_at, grows), feed, tmp_path / "m.xml")


@pytest.mark.parametrize("condition", [False, True])
def test_both_branches_of_an_if(condition, tmp_path):
    flag, x = ops.parameter([], bool), ops.parameter([2], np.float32)
    inner = [ops.parameter([2], np.float32) for _ in range(2)]
    results = [ops.result(ops.exp(inner[0])), ops.result(inner[1])]
    choice = ops.if_op(flag)
    choice.set_then_body(ov.Model(results[:1], inner[:1]))
    choice.set_else_body(ov.Model(results[1:], inner[1:]))
    choice.set_input(x.output(0), *inner)
    peer_model = ov.Model([choice.set_output(*results)], [flag, x])
    assert_export_agrees(peer_model, [np.array(condition), np.float32([1, -2])], tmp_path / "m.xml")


@pytest.mark.parametrize("rounding", ["ceil", "ceil_torch"])
def test_an_average_counts_the_overhang_of_rounding_up_beside_pads(rounding, tmp_path):
    x = ops.parameter([1, 2, 16, 16], np.float32)
    pooled = ov.opset14.avg_pool(x, [2, 2], [1, 1], [1, 1], [3, 3], exclude_pad=False, rounding_type=rounding)
    assert_export_agrees(ov.Model([pooled], [x]), [np.ones((1, 2, 16, 16), np.float32)], tmp_path / "pool.xml")
