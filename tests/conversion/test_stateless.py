import numpy as np
import onnxruntime
import pytest

import irkit
from irkit.conversion.stateless import verify_stateless
from irkit.verify.proof import verify
from tests.cli.conftest import cli  # noqa: F401
from tests.runtime.networks import TOLERANCE, assert_close
from tests.runtime.stateful import (
    MODELS,
    WIDTH,
    decoder,
    delay,
    expected_steps,
    feeds,
    finished,
    masked,
    named,
    ops,
    ov,
    recurrent,
    saved,
    variable,
    weights,
)

ROW, START = np.zeros((1, WIDTH), np.float32), weights(0, 1, WIDTH)
FIRST_STATE = {
    "opset 3": {"h.in": START},
    "opset 6": {"h.in": START},
    "no initialiser": {"h.in": ROW},
    "delay": {"last.in": ROW, "before.in": ROW, "calls.in": np.zeros(1, np.int32)},
    "decoder": {"past.key": np.zeros((2, 0, WIDTH), np.float32)},
}


def on_openvino(model, folder):
    irkit.convert(model, stateless=True).save(folder / "plain.xml")
    compiled = ov.Core().compile_model(folder / "plain.xml", "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    assert not compiled.create_infer_request().query_state()
    return compiled


def on_onnx_runtime(model, folder):
    session = onnxruntime.InferenceSession(irkit.to_onnx(model).SerializeToString())
    names = [port.name for port in session.get_outputs()]
    return lambda feed: dict(zip(names, session.run(None, feed), strict=True))


@pytest.mark.parametrize("engine", [on_openvino, on_onnx_runtime])
@pytest.mark.parametrize("kind", MODELS)
def test_another_engine_carries_the_state_by_name(kind, engine, tmp_path):
    model = MODELS[kind]()
    path, steps, state = saved(model, tmp_path), feeds(model), FIRST_STATE[kind]
    run = engine(path, tmp_path)
    for feed, expected in zip(steps, expected_steps(path, steps), strict=True):
        found = run({**feed, "text": steps[0]["text"], **state} if "text" in feed else {**feed, **state})
        assert_close([found[port.any_name] for port in model.outputs], expected, TOLERANCE)
        state = {name: np.array(found[name.replace(".in", ".out").replace("past", "present")]) for name in state}


def test_values_that_are_stored_as_they_are_get_outputs_of_their_own(tmp_path):
    plain = irkit.convert(saved(delay(lambda node: node), tmp_path), stateless=True)
    found = irkit.run(plain, {"x": ROW + 1, "last.in": ROW + 2, "before.in": ROW + 3, "calls.in": [4]})
    values = {name: array.flat[0] for name, array in found.items()}
    assert values == {"y": -3, "count": 5, "last.out": 1, "before.out": 2, "calls.out": 5}
    inputs, outputs = ([port.name.split(".")[0] for port in side[-3:]] for side in (plain.inputs, plain.outputs))
    assert inputs == outputs and plain.inputs[0].name == "x"


def test_an_initial_value_that_depends_on_the_data_is_an_output(tmp_path):
    x, total = named(ops.parameter([1, WIDTH], np.float32), "x"), variable("total", [1, WIDTH])
    new = ops.add(ops.read_value(ops.negative(x), total), x)
    plain = irkit.convert(saved(finished({"y": new}, [ops.assign(new, total)], [x]), tmp_path), stateless=True)
    found = irkit.run(plain, {"x": ROW + 2, "total.in": ROW + 1})
    assert {name: array.flat[0] for name, array in found.items()} == {"y": 3, "total.out": 3, "total.initial": -2}


@pytest.mark.parametrize("flags", ["--stateless -o out.xml", "-o out.onnx"])
@pytest.mark.parametrize("build", [recurrent, decoder, masked])
def test_the_command_says_what_it_did_and_verifies_several_calls(build, flags, cli, tmp_path):  # noqa: F811
    done = cli("convert", saved(build(), tmp_path), *flags.split())
    assert done.status == 0 and "of one call to" in done.out and "carried through 3 calls" in done.out
    assert ("made of 'text'" in done.out) == (build is decoder)


def test_stateless_reaches_a_release_that_lacks_the_ops(cli, tmp_path):  # noqa: F811
    arguments = "convert", saved(recurrent(), tmp_path), "--release", "2020.2", "-o", "out.xml"
    assert "--stateless" in cli(*arguments).err
    assert cli(*arguments, "--stateless").status == 0


def test_verification_finds_a_fault_that_only_later_calls_show(tmp_path):
    before = irkit.load(saved(delay(), tmp_path))
    (tmp_path / "other").mkdir()
    other = irkit.load(saved(delay(ops.sin), tmp_path / "other"))
    assert not verify(before, other).ok
    assert not verify_stateless(before, irkit.convert(other, stateless=True), None, tolerance=1e-4).ok
