"""What the planner's passes may and may not do, and that the verifier sees it when one goes wrong."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import irkit
from irkit.kernels import records
from irkit.runtime.native import methods, planner
from irkit.runtime.native.lower.context import Lowering
from irkit.runtime.native.schedule import assembly, ordering
from irkit.runtime.native.schedule.encoding import record_words
from irkit.runtime.native.schedule.verifier import UnsoundPlan
from irkit.runtime.native.tile_ops.loops import Address
from irkit.runtime.native.views import Buffer, View
from tests.runtime.networks import Net, kernels

VIEWS = {
    "slice": lambda net, x: net.slice(x, 3, 1, 5, 2),
    "backwards": lambda net, x: net.slices(x, [slice(None), slice(None), slice(None, None, -1)]),
    "split": lambda net, x: net.add_many("Split", x, net.const(1), num_splits=2)[1],
    "transpose": lambda net, x: net.transpose(x, [0, 2, 3, 1]),
    "merged axes": lambda net, x: net.reshape(x, (1, 8, 36)),
    "split axis": lambda net, x: net.reshape(x, (1, 2, 4, 6, 6)),
    "flat": lambda net, x: net.reshape(net.transpose(x, [0, 2, 3, 1]), (1, 288)),
}


def nested_concats(view, axis=1):
    net = Net()
    x = net.conv(net.input(1, 3, 6, 6), 8)
    member = net.conv(x, 8)
    inner = net.add("Concat", net.conv(x, 8), member, axis=axis)
    outer = net.add("Concat", net.conv(x, 8), inner, axis=axis)
    return net, [net.conv(outer, 8), net.add("Tanh", VIEWS[view](net, member))]


@pytest.mark.parametrize("axis", [1, 2, 3])
@pytest.mark.parametrize("view", VIEWS)
def test_a_view_follows_its_tensor_into_nested_concats(view, axis):
    net, outputs = nested_concats(view, axis)
    net.agrees(*outputs)


def test_a_member_is_copied_only_if_a_view_cannot_follow_it():
    def copies(view):
        net, outputs = nested_concats(view)
        return kernels(net.agrees(*(net.add("ReduceSum", y, list(range(net.rank(y)))) for y in outputs)), net.feed)

    assert copies("flat").count("copy") == copies("split").count("copy") + 1


def test_a_tensor_with_two_readers_is_not_fused_away():
    net = Net()
    y = net.conv(net.channels_last(1, 8, 6, 6), 8)
    scaled = net.add("Multiply", y, net.per_channel(y))
    net.agrees(net.add("Add", net.add("ReLU", scaled), net.add("Add", scaled, y)), net.add("Add", y, y))


@pytest.mark.parametrize("weight", [1, -3, 0.1])
@pytest.mark.parametrize("kernel", [3, 5])
def test_the_count_of_a_mask_is_exact(weight, kernel):
    mask = np.ones((1, 32, 40, 40), np.float32)
    mask[..., 9:30, 11:26] = 0
    net = Net()
    window = {"strides": [1, 1], "dilations": [1, 1], "pads_begin": [0, 0], "pads_end": [0, 0]}
    counts = net.add("Convolution", net.input(values=mask), np.full((32, 32, kernel, kernel), weight), **window)
    found = irkit.run(net.finished(net.add("Multiply", counts, 1 / 49)), net.feed)[0][0, 0]
    ones = 32 * sliding_window_view(mask[0, 0], (kernel, kernel)).sum((-1, -2))
    assert (found[ones == 0] == 0).all()
    if isinstance(weight, int):
        np.testing.assert_array_equal(found, weight * ones * np.float32(1 / 49))


@pytest.mark.parametrize("channels", [1, 32])
def test_a_small_shift_is_not_lost_in_a_count_that_cancels(channels):
    net = Net()
    window = {"strides": [1, 1], "dilations": [1, 1], "pads_begin": [0, 0], "pads_end": [0, 0]}
    edges = np.broadcast_to([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]], (8, channels, 3, 3))
    gradient = net.add("Convolution", net.input(values=np.ones((1, channels, 12, 12))), edges, **window)
    found = irkit.run(net.finished(net.add("Add", gradient, 1e-8)), net.feed)[0]
    np.testing.assert_array_equal(found, np.float32(1e-8))


def test_a_small_shift_is_not_lost_in_a_product_of_signs():
    net = Net()
    agreement = net.add("MatMul", net.input(values=np.ones((3, 4))), net.input(values=[[1], [-1], [1], [-1]]))
    found = irkit.run(net.finished(net.add("Add", agreement, 1e-8)), net.feed)[0]
    np.testing.assert_array_equal(found, np.float32(1e-8))


def test_trained_weights_still_take_winograds_method():
    net = Net()
    assert any(
        "winograd" in label for label in kernels(net.agrees(net.conv(net.input(1, 32, 40, 40), 32, 3)), net.feed)
    )


def leave_views_behind(monkeypatch):
    moved = ordering._moved
    monkeypatch.setattr(ordering, "_moved", lambda views, source, target: moved({source}, source, target))


def run_backwards(monkeypatch):
    monkeypatch.setattr(planner, "without_copies", lambda operations: operations[::-1])


def overlap_all_buffers(monkeypatch):
    monkeypatch.setattr(assembly, "share_memory", lambda lifetimes: sum(each.size for each in lifetimes))


def forget_the_last_step(monkeypatch):
    monkeypatch.setattr(planner, "without_copies", lambda operations: operations[:-1])


def misplace_members(monkeypatch):
    followed = ordering._followed
    monkeypatch.setattr(
        ordering, "_followed", lambda view, runs, target: followed(view, runs, replace(target, offset=0))
    )


@pytest.mark.parametrize(
    "fault", [leave_views_behind, run_backwards, overlap_all_buffers, forget_the_last_step, misplace_members]
)
def test_the_verifier_sees(fault, monkeypatch):
    net, outputs = nested_concats("split")
    fault(monkeypatch)
    with pytest.raises(UnsoundPlan):
        irkit.compile(net.finished(*outputs))


def test_the_verifier_sees_a_view_that_leaves_the_input(monkeypatch):
    sliced = View.sliced
    monkeypatch.setattr(View, "sliced", lambda view, slices: replace(sliced(view, slices), offset=view.size - 1))
    net = Net()
    with pytest.raises(UnsoundPlan, match="beyond"):
        irkit.compile(net.finished(net.slice(net.input(4, 8), 0, 1, 3)))


def test_the_verifier_sees_a_kernel_that_would_read_past_the_input(monkeypatch):
    monkeypatch.setattr(Lowering, "readable", lambda self, view: view)
    net = Net()
    with pytest.raises(UnsoundPlan, match="slack"):
        irkit.compile(net.finished(net.add("Tanh", net.input(3, 5))))


def test_a_kernel_is_never_given_a_buffer_of_another_type():
    with pytest.raises(AssertionError, match=r"Saturate\.y takes float32, not int8"):
        record_words(records.Saturate(rounds=1, y=Address(Buffer(8, np.dtype(np.int8)))))


def test_the_stages_are_printed_on_request(monkeypatch, capsys):
    monkeypatch.setenv("IRKIT_DEBUG", "plan")
    monkeypatch.setattr(methods, "by_cost", lambda choices: choices[0])
    net = Net()
    y = net.add("ReLU", net.conv(net.input(1, 3, 8, 8), 16, 3), name="relu")
    irkit.compile(net.finished(net.add("Sin", y)))
    bound, fused, rest = capsys.readouterr().err.replace("Tile ops:", "Fused graph:").split("Fused graph:")
    assert "ReLU [1,16,8,8]  <- relu" in bound
    assert "ReLU" not in fused and ", relu" in fused
    assert "1 Convolve" in rest and "numpy Sin: in Python" in rest
