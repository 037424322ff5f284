import numpy as np
import pytest

import irkit
from irkit.surgery.sizes import SizeChanges, reshape_target
from tests.judge import assert_case, case_inputs
from tests.support import CORPUS, needs_corpus
from tests.surgery.models import (
    Net,
    assert_close,
    branching,
    detector,
    every_version,
    in_version,
    pyramid,
    random_feed,
    run,
)


def assert_same_network(made, written):
    feed = random_feed(written)
    assert not irkit.lint(made).findings
    for name, values in run(written, feed).items():
        assert_close(run(made, feed)[name], values)


@every_version
@pytest.mark.parametrize("batch, height, width", [(1, 24, 36), (3, 12, 24), (2, 36, 12)])
def test_a_reshaped_network_equals_one_written_for_that_shape(version, batch, height, width):
    made = irkit.reshape(in_version(pyramid(12, 24), version), {"data": (batch, 3, height, width)})
    assert_same_network(made, pyramid(height, width, batch))


@every_version
def test_prior_boxes_follow_the_image(version):
    assert_same_network(irkit.reshape(in_version(detector(16), version), (1, 3, 28, 28)), detector(28))


def test_each_repair_is_listed_and_the_old_model_is_untouched():
    model, repairs = pyramid(12, 24), []
    irkit.reshape(model, (1, 3, 24, 24), on_repair=repairs.append)
    expected = {"pool1", "pool2", "pool3", "up1", "up2", "up3", "mean", "tall", "full", "rows"}
    assert {each.layer for each in repairs} == expected
    assert "pool3 (Pooling): window 2x4 is now 4x4, to give 3x3 bins" in map(str, repairs)
    assert_same_network(model, pyramid(12, 24))


@every_version
def test_the_same_shape_needs_no_repair(version):
    irkit.reshape(in_version(pyramid(12, 24), version), (1, 3, 12, 24), on_repair=pytest.fail)


def u_net(size):
    net = Net((1, 3, size, size))
    small = net.conv("down", net.pool("pool", net.data, [2, 2]), 3)
    net.add("Eltwise", "sum", net.add("Interp", "up", small, height=size, width=size), net.data)
    return net.model


def test_ordinary_pooling_is_not_taken_for_a_pyramid():
    assert_same_network(irkit.reshape(u_net(8), (1, 3, 14, 14)), u_net(14))


@pytest.mark.parametrize(
    "old_in, old_out, new_in, wanted",
    [
        ((1, 8, 4, 6), (1, 192), (2, 8, 5, 5), (2, 200)),
        ((1, 4, 6, 12), (1, 72, 4), (1, 5, 5, 12), (1, 75, 4)),
        ((1, 8, 4, 6), (1, 2, 4, 4, 6), (2, 8, 5, 5), (2, 2, 4, 5, 5)),
        ((1, 8, 24), (1, 8, 4, 6), (1, 8, 25), (1, 8, 5, 5)),
        ((1, 2, 12, 6), (1, 6, 4, 6), (1, 2, 15, 5), (1, 6, 5, 5)),
        ((1, 10, 16), (10, 16), (2, 10, 16), (20, 16)),
        ((10, 16), (1, 10, 16), (20, 16), (2, 10, 16)),
        ((1, 1, 4, 6), (1, 4, 6), (2, 1, 5, 5), (2, 5, 5)),
        ((1, 8, 4, 6), (1, 8, 2, 2, 6), (1, 8, 5, 5), None),
    ],
)
def test_a_target_groups_the_axes_as_before(old_in, old_out, new_in, wanted):
    changes = SizeChanges(1, 2)
    changes.record((1, 8, 4, 6), (2, 8, 5, 5))
    assert reshape_target(old_in, old_out, new_in, changes, None) == wanted


def test_a_model_without_fixed_sizes_can_become_dynamic():
    model = in_version(branching(), 11)
    made, x = irkit.reshape(model, (-1, 3, 8, 12)), np.random.default_rng(0).normal(size=(2, 3, 8, 12))
    assert made.outputs[0].shape == (-1, 3, 8, 12)
    assert_close(run(made, x)["prob"][1:], run(model, x[1:])["prob"])
    with pytest.raises(irkit.IrkitError, match=r"'pool1'.*cannot be made dynamic"):
        irkit.reshape(in_version(pyramid(12, 24), 11), (1, 3, -1, -1))


def ending_in(type, **options):
    net = Net((1, 3, 4, 4))
    net.add(type, "end", net.data, **options)
    return net.model


@pytest.mark.parametrize(
    "model, shapes, message",
    [
        (branching(), {"date": (1, 3, 8, 8)}, "Nearest: 'data'"),
        (branching(), (3, 8, 8), "another rank"),
        (branching(), (1, 3, 0, 8), "positive sizes"),
        (branching(), (1, 3, -1, 8), "no dynamic sizes"),
        (branching(), (1, 4, 8, 8), "'stem'"),
        (pyramid(12, 24), (1, 3, 4, 4), "'pool3'.*3x3 bins"),
        (ending_in("Mystery", shapes=[(1, 3, 4, 4)]), (1, 3, 8, 8), "'end'.*register_layer"),
        (ending_in("FullyConnected", blobs={"weights": 96}, **{"out-size": 2}), (1, 3, 8, 8), "'end'.*weights fix"),
    ],
)
def test_what_cannot_be_reshaped_is_refused(model, shapes, message):
    with pytest.raises(irkit.IrkitError, match=message):
        irkit.reshape(model, shapes)


@needs_corpus
@pytest.mark.parametrize("size, repairs", [((256, 512), 8), ((1024, 2048), 0)])
def test_the_hand_edited_file_becomes_sound_without_its_weights(size, repairs, tmp_path):
    found = []
    irkit.reshape(CORPUS / "story/hand-edited.xml", (1, 3, *size), on_repair=found.append).save(tmp_path / "sound.xml")
    assert len(found) == repairs
    assert {each.severity for each in irkit.lint(tmp_path / "sound.xml").findings} == {"note"}
    assert irkit.load(tmp_path / "sound.xml").outputs[0].shape == (1, 20, *size)


@needs_corpus
@pytest.mark.parametrize(
    "name", ["palm-detection-v10-fp32", "mobilenetv2-one-class-v4-fp16", "face-reidentification-retail-0095-v5-fp16"]
)
def test_published_models_give_the_vendors_numbers_after_a_round_trip_through_another_shape(name):
    case = CORPUS / "models" / name
    model = irkit.load(case / "model.xml")
    _, channels, height, width = shape = model.inputs[0].shape
    back = irkit.reshape(irkit.reshape(model, (2, channels, height + 64, width + 32)), shape)
    assert_case(case, run(back, case_inputs(case)))


@pytest.mark.parametrize(("target", "wanted"), [([0, -1], (1, 96)), ([-1, 32], (3, 32))])
def test_a_merged_axis_of_size_1_grows_where_the_target_is_open(target, wanted):
    edit = irkit.edit()
    edit.set_outputs(edit.add("Reshape", edit.input("x", (1, 1, 2, 16)), target, special_zero=True))
    assert irkit.reshape(edit.finish(), (1, 3, 2, 16)).outputs[0].shape == wanted
