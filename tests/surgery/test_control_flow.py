"""Shapes through If and Loop, and inputs that are fixed to a value. OpenVINO gives the expected numbers."""

import numpy as np
import pytest

import irkit
from irkit.ir.graph import all_layers
from irkit.ops.inference import infer_model
from tests.ops import peer
from tests.ops.building import floats
from tests.ops.test_control import branch_model, loop_model, parameters
from tests.surgery.models import Net

ov = peer.ov
ops = ov.opset13


def either_of(condition, x, then, otherwise, shape=(-1, -1)):
    inner = parameters(shape, shape)
    results = [ops.result(make(each)) for make, each in zip((then, otherwise), inner, strict=True)]
    layer = ops.if_op(condition.output(0))
    layer.set_then_body(ov.Model(results[:1], inner[:1]))
    layer.set_else_body(ov.Model(results[1:], inner[1:]))
    layer.set_input(x.output(0), *inner)
    return layer.set_output(*results)


def by_rate():
    """Each rate has its own width. At 16, a second If drops the batch axis if that is 1, so its rank is open."""
    x, rate = ops.parameter([-1, -1], np.float32, name="x"), ops.parameter([], np.int64, name="rate")

    def product(width):
        return lambda each: ops.matmul(each, floats(width, 4), False, False)

    def wide(each):
        is_single = ops.equal(ops.gather(ops.shape_of(each), 0, 0), np.int64(1))
        return either_of(is_single, product(16)(each), lambda y: ops.squeeze(y, [0]), ops.relu)

    y = ops.tanh(either_of(ops.equal(rate, np.int64(16)), x, wide, product(8)))
    y.output(0).set_names({"y"})
    return ov.Model([y], [x, rate])


def saved(model, folder):
    ov.save_model(model, folder / "model.xml", compress_to_fp16=False)
    return folder / "model.xml"


def theirs(model, *feed):
    return ov.Core().compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(list(feed)).to_tuple()


def kinds(model):
    return {layer.kind for _, layer in all_layers(model)}


@pytest.mark.parametrize(("rate", "shape", "made"), [(16, (1, 16), (4,)), (16, (3, 16), (3, 4)), (8, (2, 8), (2, 4))])
@pytest.mark.parametrize("command", [["reshape"], ["convert", "--release", "2021.4"]])
def test_a_fixed_input_folds_its_ifs(cli, command, rate, shape, made, tmp_path):
    path, x = saved(by_rate(), tmp_path), floats(*shape)
    done = cli(*command, path, "--input", f"rate->{rate}", "--input_shape", list(shape), "-o", "new.xml")
    assert done.status == 0 and "Folded" in done.out and "Verified" in done.out
    model = irkit.load("new.xml")
    assert [each.name for each in model.inputs] == ["x"] and "if" not in kinds(model)
    assert [(each.name, each.shape) for each in model.outputs] == [("y", made)]
    expected = np.tanh((np.maximum if made == (3, 4) else np.add)(x @ floats(shape[1], 4), 0)).reshape(made)
    np.testing.assert_allclose(theirs("new.xml", x)[0], expected, atol=1e-5)


def test_cut_and_python_fix_an_input_too(cli, tmp_path):
    path, x = saved(by_rate(), tmp_path), floats(5, 8)
    assert cli("cut", path, "--input", "rate->8", "-o", "new.xml", "--no-verify").status == 0
    for model in (irkit.load("new.xml"), irkit.freeze_inputs(path, {"rate": 8})):
        assert "if" not in kinds(model) and model.outputs[0].shape == (-1, 4)
        np.testing.assert_allclose(irkit.run(model, x, backend="reference")[0], np.tanh(x @ floats(8, 4)), atol=1e-5)


def test_an_input_of_a_legacy_file_is_fixed(cli):
    net = Net((1, 3))
    net.add("Eltwise", "sum", net.data, net.add("Input", "info", shapes=[(1, 3)]))
    net.model.save("old.xml")
    assert cli("reshape", "old.xml", "--input", "info->[600,800,1.5]", "-o", "new.xml").status == 0
    assert irkit.run("new.xml", np.ones((1, 3)), backend="reference")["sum"].tolist() == [[601, 801, 2.5]]


def test_fit_says_which_input_to_fix(cli, tmp_path):
    x, rate = ops.parameter([1, 8], np.float32, name="x"), ops.parameter([], np.int64, name="rate")
    model = ov.Model([either_of(ops.equal(rate, np.int64(16)), x, ops.tanh, ops.sigmoid)], [x, rate])
    options = saved(model, tmp_path), "-d", "OAK", "--release", "2021.4"
    assert "--input 'rate->VALUE'" in cli("fit", *options, "-o", "whole").err.replace('"', "'")
    assert "100.0% of the FLOPs" in cli("fit", *options, "--input", "rate->16", "-o", "fixed").out


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rat->16", "Nearest: 'rate'"),
        ("rate->fast", "is no value"),
        ("rate->", "is no value"),
        ("rate->1e30", "cannot hold"),
        ("rate->1.5", "cannot hold"),
        ("rate->[1,2]", "has the shape"),
        ("rate", "needs --input_shape"),
    ],
)
@pytest.mark.filterwarnings("ignore:Input 'rate'")
def test_bad_values(cli, text, message, tmp_path):
    done = cli("reshape", saved(by_rate(), tmp_path), "--input", text, "-o", "new.xml")
    assert done.status == 2 and message in done.err


def test_an_if_gives_what_its_branches_agree_on(tmp_path):
    model = irkit.load(saved(branch_model(True)[0], tmp_path))
    wider = irkit.reshape(model, {each.name: (2, 5) for each in model.inputs[1:]})
    assert [each.shape for each in wider.outputs] == [(-1, 5), (2, 5)]


def known_loop(trips, stop_at, grows, folder):
    model = irkit.load(saved(loop_model(stop_at, grows), folder))
    return irkit.freeze_inputs(model, {model.inputs[0].name: trips, model.inputs[1].name: True})


@pytest.mark.parametrize("grows", [False, True])
@pytest.mark.parametrize(("trips", "stop_at"), [(4, 99), (9, 2), (-1, 5)])
def test_shapes_through_a_loop_that_a_counter_ends(trips, stop_at, grows, tmp_path):
    expected = theirs(loop_model(stop_at, grows), np.int64([trips]), np.array([True]), floats(3))
    model = known_loop(trips, stop_at, grows, tmp_path)
    assert [each.shape for each in model.outputs] == [each.shape for each in expected]
    plan = irkit.fit(model, "myriad", "2021.4")
    for ours in (irkit.run(model, floats(3)), plan.compile(backend="reference")(floats(3))):
        for position, each in enumerate(expected):
            np.testing.assert_allclose(ours[position], each, atol=1e-6)


def test_a_loop_whose_length_is_data_leaves_only_that_open(tmp_path):
    model = irkit.load(saved(loop_model(99), tmp_path))
    facts = infer_model(model, {model.inputs[2].name: (7,)})
    assert [facts[each.ref].shape for each in model.outputs] == [(7,), (-1,)]


def test_a_growing_loop_is_unrolled_for_ir_v10(tmp_path):
    model = irkit.convert(known_loop(-1, 2, True, tmp_path), release="2021.4")
    assert "loop" not in kinds(model) and [each.shape for each in model.outputs] == [(6,), (3,)]


def test_reshape_settles_a_carried_value_that_does_not_grow(tmp_path):
    x, carried = parameters([-1, 4], [-1, 4])
    results = [ops.result(ops.constant(np.array([True]))), ops.result(ops.tanh(carried))]
    layer = ops.loop(ops.constant(np.int64([3])), ops.constant(np.array([True])))
    layer.set_function(ov.Model(results, [carried]))
    layer.set_special_body_ports([-1, 0])
    layer.set_merged_input(carried, x.output(0), results[1].output(0))
    model = irkit.reshape(saved(ov.Model([layer.get_iter_value(results[1].output(0), -1)], [x]), tmp_path), (2, 4))
    assert not any(-1 in port.shape for _, each in all_layers(model) for port in each.outputs)
