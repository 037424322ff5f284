"""On random graphs, the kernels give what the NumPy definitions give."""

import numpy as np
import pytest

import irkit
from irkit.runtime.native import methods
from irkit.runtime.native.methods import by_cost
from irkit.runtime.native.schedule.fused_group import FusedGroup, members_of
from irkit.runtime.native.tile_ops.copies import CopyOp
from irkit.runtime.native.views import new_view
from tests.fuzz.graphs import DEEP_TOLERANCE, QuantisedGrower, other_feeds, random_graph, seeds, with_open_sizes
from tests.runtime.networks import HALF_STEP, Net, assert_close


def check(seed):
    model, feed = random_graph(seed)
    network = irkit.compile(model, threads=1)
    network({name: np.full_like(each, np.nan) for name, each in feed.items()})  # so that stale memory shows
    alone = network(feed)
    assert_close(alone, irkit.run(model, feed, backend="reference"), DEEP_TOLERANCE)
    assert_close(irkit.run(model, feed, threads=2 + seed % 4), alone, 0)


@pytest.mark.parametrize("seed", seeds(60))
def test_the_planners_own_tiling(seed):
    check(seed)


@pytest.mark.parametrize("seed", seeds(40))
def test_any_tiling(seed, any_tiling):
    check(100_000 + seed)


@pytest.mark.parametrize("seed", seeds(25))
def test_one_network_at_several_sizes(seed):
    model, feed = random_graph(200_000 + seed)
    expected, model = irkit.run(model, feed, backend="reference"), with_open_sizes(model)
    network, reference = irkit.compile(model, threads=1 + seed % 3), irkit.compile(model, backend="reference")
    for other in other_feeds(feed, seed):
        try:
            wanted = reference(other)
        except irkit.IrkitError:
            with pytest.raises(irkit.IrkitError):
                network(other)
        else:
            assert_close(network(other), wanted, DEEP_TOLERANCE)
    assert_close(network(feed), expected, DEEP_TOLERANCE)


@pytest.mark.parametrize("seed", seeds(25))
def test_half_precision(seed):
    model, feed = random_graph(300_000 + seed)
    found = irkit.run(model, feed, "fp16", threads=1 + seed % 3)
    # A sum on the edge of a step may round either way, once for each layer in a row.
    roundings = sum(not layer.is_constant for layer in model.layers)
    assert_close(found, irkit.run(model, feed, "fp16", backend="reference"), roundings * HALF_STEP)
    for each in found.values():
        np.testing.assert_array_equal(each, each.astype(np.float16))


@pytest.mark.parametrize("seed", seeds(40))
def test_quantised_graphs(seed, request):
    if seed % 2:
        request.getfixturevalue("any_tiling")
    model, feed = QuantisedGrower(400_000 + seed).grown()
    with pytest.MonkeyPatch.context() as patch:
        # Winograd's method rounds in floats, and would put a few values on the next level.
        choose = by_cost if seed % 4 < 2 else lambda exact: max(exact, key=lambda each: each.precision == "INT8")
        patch.setattr(methods, "by_cost", lambda offered: choose([each for each in offered if is_exact(each)]))
        found = irkit.run(model, feed, threads=1 + seed % 3)
    assert_close(found, irkit.run(model, feed, backend="reference"), 0)


def is_exact(tile_op):
    return tile_op.precision == "INT8" or "winograd" not in tile_op.label


def test_an_expanded_map_that_outgrows_the_cache_is_never_held_whole():
    net = Net()
    y = net.conv(net.conv(net.conv(net.input(1, 8, 320, 320), 96), 96, 3, groups=96), 8)
    network = net.agrees(y, threads=1)
    assert network._executor.plan(list(net.feed.values())).program.memory_bytes < 4 * 96 * 320 * 320 / 3


def test_tiles_do_not_split_the_short_runs_of_an_inner_work():
    planar, pixels = new_view((1, 20, 64, 64)), new_view((1, 20, 64, 64), (0, 2, 3, 1))
    tile_ops = [CopyOp(inputs=[planar], outputs=[pixels]), CopyOp(inputs=[pixels], outputs=[new_view(planar.shape)])]
    assert FusedGroup.of([member for tile_op in tile_ops for member in members_of(tile_op)]).grains[1] >= 20


@pytest.mark.parametrize("threads", [1, 3, 8])
def test_a_tile_that_lies_wholly_in_padding(threads, any_tiling):
    net = Net()
    y = net.add("SoftMax", net.conv(net.input(1, 4, 24, 24), 1, 3), axis=2)
    net.agrees(
        net.add("Pad", y, net.const([0, 2, 30, 0]), net.const([0, 3, 30, 0]), pad_mode="constant"), threads=threads
    )
