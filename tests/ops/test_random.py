"""Random layers across calls, and in the commands that run a model twice."""

import numpy as np
import pytest

import irkit
from irkit.ops.reference import run_op
from irkit.verify.proof import verify
from tests.ops import peer
from tests.ops.building import floats, ints, parsed

ov = peer.ov
ops = ov.opset15
X = floats(2, 50)


def noisy(folder, rows=2, **options):
    """An input plus a draw in its own shape, and the input plus a draw that has only constant operands."""
    x = ops.parameter([rows, 50], np.float32, name="x")
    first, second = (
        ops.random_uniform(shape, np.float32(0), np.float32(1), "f32", **options)
        for shape in (ops.shape_of(x), ints(50))
    )
    ov.save_model(ov.Model([x + first, x + second], [x]), folder / "noisy.xml", False)
    return folder / "noisy.xml"


@pytest.mark.parametrize("backend", peer.BACKENDS)
@pytest.mark.parametrize("alignment", ["tensorflow", "pytorch"])
def test_later_calls_go_on_as_openvino_does(backend, alignment, tmp_path):
    path = noisy(tmp_path, -1, global_seed=150, op_seed=10, alignment=alignment)
    theirs = peer.core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    ours = irkit.compile(path, backend=backend)
    for rows in (2, 2, 1, 3, 2):
        found, wanted = ours(floats(rows, 50)), theirs(floats(rows, 50))
        for output in range(2):
            peer.assert_close(found[output], wanted[output])


@pytest.mark.parametrize("alignment", ["tensorflow", "pytorch"])
def test_wide_integers_take_two_words(alignment, tmp_path):
    low = ops.parameter([], np.int64)
    drawn = ops.random_uniform(ints(9), low, np.int64(2**50), "i64", 3, 4, alignment)
    peer.assert_agrees(ov.Model([drawn], [low]), [np.array(-5)], tmp_path, "reference")


@pytest.mark.parametrize("backend", peer.BACKENDS)
def test_without_a_seed_every_call_draws_anew(backend, tmp_path):
    network = irkit.compile(noisy(tmp_path), backend=backend)
    first, second = network(X), network(X)
    assert not any(np.allclose(first[output], second[output]) for output in range(2))


@pytest.mark.parametrize("backend", peer.BACKENDS)
def test_a_branch_that_draws_is_not_folded(backend, tmp_path):
    x, choice = ops.parameter([2, 50], np.float32), ops.if_op(ops.constant(True))
    results = [ops.result(ops.random_uniform(ints(50), np.float32(0), np.float32(1), "f32")) for _ in range(2)]
    choice.set_then_body(ov.Model(results[:1], []))
    choice.set_else_body(ov.Model(results[1:], []))
    ov.save_model(ov.Model([ops.add(x, choice.set_output(*results))], [x]), tmp_path / "if.xml", False)
    network = irkit.compile(tmp_path / "if.xml", backend=backend)
    assert not np.allclose(network(X)[0], network(X)[0])


def test_a_larger_batch_is_not_held_to_the_draws_of_one_item(tmp_path, cli):
    done = cli("reshape", noisy(tmp_path, 1), "--input_shape", "[3,50]", "-o", "three.xml")
    assert done.status == 0 and "draws random numbers" in done.out


@pytest.mark.parametrize("seeds", [{}, {"global_seed": 5, "op_seed": 6}])
def test_both_sides_of_a_comparison_draw_the_same_numbers(seeds, tmp_path, cli):
    path = noisy(tmp_path, **seeds)
    assert irkit.compare(path, X, against=path).ok and irkit.compare(path, X).ok
    done = cli("convert", path, "--release", "2022.3", "-o", "older.xml")
    assert done.status == 0 and "the largest difference is 0" in done.out
    older = irkit.load("older.xml")
    assert [layer.type for layer in older.layers].count("RandomUniform") == 2
    next(layer for layer in older.layers if layer.type == "RandomUniform").attributes["op_seed"] = "7"
    assert not verify(irkit.load(path), older).ok


def test_only_a_layer_without_a_seed_exports(tmp_path, cli):
    from tests.onnx.peer import on_onnx_runtime, onnx

    done = cli("convert", noisy(tmp_path), "-o", "noisy.onnx")
    assert done.status == 0 and "Verified by running" in done.out
    found, _ = on_onnx_runtime(onnx.load("noisy.onnx"), {"x": X}).values()
    assert np.abs(found - X).max() < 1 and (found - X).std() > 0.15
    with pytest.raises(irkit.IrkitError, match="sequence that its seeds fix"):
        irkit.to_onnx(noisy(tmp_path, global_seed=1))


@pytest.mark.parametrize("weights", [[0, 0, 1], [1, -1, 1], [1, np.nan, 1]])
def test_weights_that_leave_nothing_to_draw_are_refused(weights):
    op = parsed("Multinomial", 13, convert_type="i32", with_replacement=False, log_probs=False)
    with pytest.raises(irkit.IrkitError, match="leave a class to draw"):
        run_op(op, [np.float32([weights]), ints(2)])
