"""drop, rename_outputs and fold_preprocessing."""

import numpy as np
import pytest

import irkit
from tests.surgery.models import (
    SAMPLE,
    Net,
    assert_close,
    branching,
    detector,
    every_version,
    in_version,
    names,
    random_feed,
    run,
)
from tests.surgery.test_cut import annotated


def chain(*middle):
    net = Net((1, 3, 6, 6))
    x = net.conv("first", net.data, 4)
    for type, name, attributes in middle:
        x = net.add(type, name, x, **attributes)
    net.conv("last", x, 2)
    return net.model


@every_version
@pytest.mark.parametrize("layers", [["act/1", "act/2"], ["act/?"], "act/1,act/2", ["sigmoid"]])
def test_drop_joins_the_neighbours(version, layers):
    model = in_version(chain(("Sigmoid", "act/1", {}), ("Sigmoid", "act/2", {})), version)
    feed = random_feed(model)
    assert_close(run(irkit.drop(model, layers), feed)["last"], run(chain(), feed)["last"])


def test_layers_that_undo_each_other_can_go_together():
    model = chain(("Permute", "there", {"order": [0, 2, 3, 1]}), ("Permute", "back", {"order": [0, 3, 1, 2]}))
    assert names(irkit.drop(model, types=["Permute"]).layers) == ["data", "first", "last"]
    with pytest.raises(irkit.IrkitError, match=r"'there'.*'back' reads float \[1,6,6,4\].*float \[1,4,6,6\]"):
        irkit.drop(model, ["there"])


@every_version
def test_a_dropped_tail_exposes_what_fed_it(version):
    assert names(irkit.drop(in_version(branching(), version), ["prob"]).outputs) == ["left", "right"]
    assert names(irkit.drop(in_version(detector(16), version), ["boxes"]).outputs) == ["offsets", "scores", "priors"]


def test_an_unknown_layer_can_be_dropped():
    model = chain(("Dropout", "noise", {"shapes": [(1, 4, 6, 6)]}))
    assert names(irkit.drop(model, ["noise"]).layers) == ["data", "first", "last"]


@pytest.mark.parametrize(
    "layers, message",
    [
        (["sum"], "Either could take its place"),
        (["data"], "is an input"),
        (["*"], "nothing would be left"),
        (["x*"], "no layer named"),
        ([], "Name the layers"),
    ],
)
def test_drop_says_why_it_refuses(layers, message):
    with pytest.raises(irkit.IrkitError, match=message):
        irkit.drop(branching(), layers)


@every_version
@pytest.mark.parametrize("new", [{"prob": "p"}, {"prob": "right", "right": "prob"}])
def test_renamed_outputs_keep_their_order_and_values(version, new, tmp_path):
    model = in_version(branching(), version)
    irkit.rename_outputs(model, new).save(tmp_path / "named.xml")
    old, made = run(model, random_feed(model)), run(tmp_path / "named.xml", random_feed(model))
    assert list(made) == [new.get(name, name) for name in old]
    for name in old:
        np.testing.assert_array_equal(made[new.get(name, name)], old[name])


@every_version
def test_one_port_of_a_split_can_be_renamed(version):
    model = irkit.cut(in_version(branching(), version), outputs=["split:0", "split:1"])
    assert names(irkit.rename_outputs(model, {"split:1": "upper"}).outputs) == ["split.0", "upper"]


@pytest.mark.parametrize(
    "new, message",
    [({"relu": "x"}, "no output named"), ({"prob": "relu"}, "has that name"), ({"prob": ""}, "Expected a mapping")],
)
def test_bad_names_are_refused(new, message):
    with pytest.raises(irkit.IrkitError, match=message):
        irkit.rename_outputs(branching(), new)


MEAN, SCALE = np.array([123.675, 116.28, 103.53]), np.array([58.395, 57.12, 57.375])


@every_version
@pytest.mark.parametrize("mean, scale", [(MEAN, SCALE), (127.5, 127.5), (None, 255), (MEAN, None)])
@pytest.mark.parametrize("reverse", [False, True])
def test_folded_preprocessing_is_reverse_then_mean_then_scale(version, mean, scale, reverse):
    model = in_version(branching("FP16"), version)
    raw = np.random.default_rng(0).uniform(0, 255, (1, 3, 8, 12))
    prepared = raw[:, ::-1] if reverse else raw
    prepared = prepared - np.reshape(0 if mean is None else mean, (-1, 1, 1))
    prepared = prepared / np.reshape(1 if scale is None else scale, (-1, 1, 1))
    made = irkit.fold_preprocessing(model, mean_values=mean, scale_values=scale, reverse_input_channels=reverse)
    assert made.inputs == model.inputs
    assert_close(run(made, raw)["prob"], run(model, prepared)["prob"])


def test_a_recorded_mean_is_still_subtracted_last():
    model, raw = annotated(), np.random.default_rng(0).uniform(0, 9, (1, 3, 8, 12))
    made = irkit.fold_preprocessing(model, scale_values=4, reverse_input_channels=True)
    assert_close(run(made, raw)["prob"], run(model, raw[:, ::-1] / 4)["prob"])


@pytest.mark.parametrize(
    "options, message",
    [
        ({}, "Nothing to fold"),
        ({"mean_values": [1, 2]}, "has 2 values"),
        ({"scale_values": 0}, "cannot be 0"),
        ({"mean_values": "dark"}, "must be a number"),
        ({"mean_values": {"conv1": 1}}, "no input named"),
    ],
)
def test_bad_preprocessing_is_refused(options, message):
    with pytest.raises(irkit.IrkitError, match=message):
        irkit.fold_preprocessing(SAMPLE, **options)
