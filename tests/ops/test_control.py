"""TensorIterator, Loop and If, as OpenVINO writes and runs them."""

import numpy as np
import pytest

import irkit
from tests.ops import peer
from tests.ops.building import floats

ov = peer.ov
ops = ov.opset13


def parameters(*shapes, dtype=np.float32):
    return [ops.parameter(list(shape), dtype) for shape in shapes]


def iterator_model(shape, axis, stride, **bounds):
    """Carries `state = tanh(state @ weights + part)`, and gives every state and the last."""
    part_shape = list(shape)
    part_shape[axis] = abs(stride)
    shapes = part_shape, [part_shape[2]] * 2
    (part, state, weights), outer = parameters(part_shape, *shapes), parameters(shape, *shapes)
    fresh = ops.tanh(ops.matmul(state, weights, False, False) + part)
    results = [ops.result(fresh)]
    layer = ops.tensor_iterator()
    layer.set_function(ov.Model(results, [part, state, weights]))
    start, end = (0, -1) if stride > 0 else (-1, 0)
    layer.set_sliced_input(part, outer[0].output(0), start, stride, abs(stride), bounds.get("end", end), axis)
    layer.set_merged_input(state, outer[1].output(0), results[0].output(0))
    layer.set_invariant_input(weights, outer[2].output(0))
    last = layer.get_iter_value(results[0].output(0), -1)
    every = layer.get_concatenated_slices(results[0].output(0), start, stride, abs(stride), end, axis)
    return ov.Model([every, last], outer), [floats(*each) for each in (shape, *shapes)]


@pytest.mark.parametrize("stride", [1, -1, 2, -2])
@pytest.mark.parametrize("axis", [0, 1])
def test_tensor_iterator(axis, stride, tmp_path):
    peer.assert_agrees(*iterator_model((4, 6, 5), axis, stride), tmp_path)


def test_part_of_an_axis_is_refused(tmp_path):
    model, feed = iterator_model((4, 6, 5), 1, 1, end=2)
    ov.save_model(model, tmp_path / "model.xml")
    with pytest.raises(irkit.IrkitError, match="end=2"):
        irkit.run(tmp_path / "model.xml", feed, backend="reference")


def loop_model(stop_at, grows=False):
    """Adds the number of the iteration to a vector, or appends it, while that number is below `stop_at`."""
    trips, counter = parameters([1], [1], dtype=np.int64)
    (start, carried), (enabled,) = parameters([3], [-1 if grows else 3]), parameters([1], dtype=bool)
    step = ops.convert(counter, "f32")
    fresh = ops.concat([carried, step], 0) if grows else carried + step
    results = [ops.result(each) for each in (ops.less(counter, np.int64([stop_at])), fresh, step + step)]
    layer = ops.loop(trips, enabled)
    layer.set_function(ov.Model(results, [counter, carried]))
    layer.set_special_body_ports([0, 0])
    layer.set_merged_input(carried, start.output(0), results[1].output(0))
    last = layer.get_iter_value(results[1].output(0), -1)
    every = layer.get_concatenated_slices(results[2].output(0), 0, 1, 1, -1, 0)
    return ov.Model([last, every], [trips, enabled, start])


@pytest.mark.parametrize("grows", [False, True])
@pytest.mark.parametrize(("trips", "stop_at"), [(4, 99), (1, 99), (9, 2), (-1, 5)])
def test_loop(trips, stop_at, grows, tmp_path):
    peer.assert_agrees(loop_model(stop_at, grows), [np.int64([trips]), np.array([True]), floats(3)], tmp_path)


@pytest.mark.parametrize(("trips", "enabled"), [(0, True), (5, False)])
def test_a_loop_with_no_iteration_keeps_its_values(trips, enabled, tmp_path):
    ov.save_model(loop_model(99), tmp_path / "model.xml")
    result = irkit.run(tmp_path / "model.xml", [[trips], [enabled], floats(3)])
    np.testing.assert_array_equal(result[0], floats(3))
    assert result[1].shape == (0,)


def test_an_endless_loop_stops_at_the_limit(tmp_path, monkeypatch):
    monkeypatch.setenv("IRKIT_MAX_ITERATIONS", "20")
    ov.save_model(loop_model(2**62), tmp_path / "model.xml")
    with pytest.raises(irkit.IrkitError, match=r"Loop.*IRKIT_MAX_ITERATIONS"):
        irkit.run(tmp_path / "model.xml", [[-1], [True], floats(3)], backend="reference")


def branch_model(condition):
    (chooser,), (x, y, then_x, then_y, else_y) = parameters([], dtype=bool), parameters(*[[2, 3]] * 5)
    then_results = [ops.result(then_x - then_y), ops.result(ops.relu(then_x))]
    else_results = [ops.result(ops.abs(else_y)), ops.result(ops.concat([else_y, else_y], 0))]
    layer = ops.if_op(chooser)
    layer.set_then_body(ov.Model(then_results, [then_y, then_x]))
    layer.set_else_body(ov.Model(else_results, [else_y]))
    layer.set_input(x.output(0), then_x, None)
    layer.set_input(y.output(0), then_y, else_y)
    outputs = [layer.set_output(*pair) for pair in zip(then_results, reversed(else_results), strict=True)]
    return ov.Model(outputs, [chooser, x, y]), [np.array(condition), floats(2, 3), floats(3, 2).T.copy()]


@pytest.mark.parametrize("condition", [False, True])
def test_if_with_branches_of_different_shapes(condition, tmp_path):
    peer.assert_agrees(*branch_model(condition), tmp_path)
