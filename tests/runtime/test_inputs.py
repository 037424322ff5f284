"""No input changes in silence."""

import json
import warnings

import numpy as np
import pytest

import irkit
from irkit.ir.model import Model
from irkit.ops.builder import Builder
from tests.runtime.networks import Net


def fed(data, dtype):
    builder = Builder(Model(11))
    builder.result(builder.parameter("x", (len(data),), dtype))
    return irkit.run(builder.model, np.asarray(data), backend="reference")[0].tolist()


@pytest.mark.parametrize(
    ("data", "dtype"),
    [
        ([1, 256], np.uint8),
        ([-1, 3], np.uint8),
        (np.uint8([200]), np.int8),
        ([2**31], np.int32),
        (np.float32([2**31]), np.int32),
        (np.uint64([2**63]), np.int64),
        ([1, np.nan], np.int32),
        ([np.inf], np.int64),
        ([np.nan], np.bool_),
        ([1e300], np.float32),
    ],
)
def test_a_cast_that_would_wrap_or_meets_nan_is_refused(data, dtype):
    with pytest.raises(irkit.IrkitError, match=r"'x' has the type .* cannot hold"):
        fed(data, dtype)


@pytest.mark.parametrize(
    ("data", "dtype", "result"),
    [([1, 255.5], np.uint8, [1, 255]), ([0, 2], np.bool_, [False, True]), ([2**24 + 1], np.float32, [2**24])],
)
def test_a_cast_that_loses_digits_warns(data, dtype, result):
    with pytest.warns(UserWarning, match=f"'x' .* {data[-1]} becomes"):
        assert fed(data, dtype) == result


@pytest.mark.parametrize(
    ("data", "dtype"),
    [
        ([0.0, 255.0], np.uint8),
        ([-(2**31), 2**31 - 1], np.int32),
        ([0, 1], np.bool_),
        ([True, False], np.int8),
        ([0.1, np.nan, -np.inf], np.float32),
        ([], np.int32),
    ],
)
def test_other_casts_pass_without_a_word(data, dtype):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        np.testing.assert_allclose(fed(data, dtype), data, rtol=1e-7)


def exported(*names, ir_version=11):
    """Subtracts its inputs, which have these layer and tensor names."""
    net = Net()
    net.model.ir_version = ir_version
    refs = [net.parameter(layer, (1,)) for layer, _ in names]
    for ref, (_, tensors) in zip(refs, names, strict=True):
        net.model.port(ref).names = tensors
    return net.finished(net.add("Subtract", refs[0], refs[-1]))


@pytest.mark.parametrize(
    ("ir_version", "layer", "tensors", "name"),
    [
        (11, "Parameter_3", ("past.0.key",), "past.0.key"),
        (11, "mask", ("12", "mask"), "mask"),
        (11, "x", (), "x"),
        (11, "input", ("input:0",), "input:0"),
        (10, "input", ("input:0",), "input"),
        (10, "x.1", ("images",), "images"),
    ],
)
def test_an_input_has_the_exporters_name_and_answers_to_all(ir_version, layer, tensors, name):
    model = exported((layer, tensors), ("other", ()), ir_version=ir_version)
    network = irkit.compile(model, backend="reference")
    assert network.inputs[0].name == irkit.to_onnx(model).graph.input[0].name == name
    for key in (layer, *tensors, network.inputs[0]):
        assert network({key: [3], "other": [1]})[network.outputs[0]] == 2
    assert irkit.reshape(model, {layer: [5]}).inputs[0].shape == (5,)


def test_a_tensors_name_outranks_another_inputs_layer():
    model = exported(("mask", ("encoder_mask",)), ("Parameter_1", ("mask",)))
    for runnable in (irkit.compile(model), irkit.fit(model, "cpu")):
        assert runnable({"encoder_mask": [3], "mask": [1]})[0] == 2


def test_inputs_whose_tensors_share_a_name_go_by_their_layers():
    assert [port.name for port in exported(("a", ("x",)), ("b", ("x",))).inputs] == ["a", "b"]


@pytest.mark.parametrize("release", ["2021.4", "2022.3"])
def test_a_stored_plan_links_by_layer_and_shows_the_exporters_names(release, tmp_path):
    irkit.fit(exported(("x.1", ("images",)), ("b", ())), "cpu", release).save(tmp_path)
    stored, plan = json.loads((tmp_path / "plan.json").read_text()), irkit.load_plan(tmp_path)
    assert [each["name"] for each in stored["inputs"]] == stored["parts"][0]["inputs"] == ["x.1", "b"]
    assert [port.name for port in plan.inputs] == ["images", "b"]
    assert plan({"x.1": [3], "b": [1]})[0] == plan({"images": [3], "b": [1]})[plan.outputs[0]] == 2
