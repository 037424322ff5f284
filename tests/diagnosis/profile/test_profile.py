import json
import pickle
from itertools import pairwise

import numpy as np
import pytest

import irkit
from irkit.ops.base import Fact
from tests.diagnosis.models import chain, finish, ramp, start
from tests.reporting.support import csv_rows, invoke
from tests.support import SAMPLES

SAMPLE = SAMPLES / "segmenter.xml"


def convolution(shape):
    builder, x = start(shape)
    weights = builder.const(np.ones((32, 16, 1, 1), np.float32))
    window = {"strides": (1, 1), "dilations": (1, 1), "pads_begin": (0, 0), "pads_end": (0, 0)}
    return finish(
        builder, builder.add("Relu", builder.add("Convolution", x, weights, name="conv", **window), name="relu")
    )


def by_name(profile):
    return {layer.name: layer for layer in profile.layers}


def test_a_fused_convolution_has_the_figures_of_its_definition():
    profile = irkit.profile(convolution((1, 16, 20, 20)), repeats=2, threads=1)
    conv, relu = by_name(profile)["conv"], by_name(profile)["relu"]

    assert (conv.type, conv.flops, relu.flops) == ("Convolution", 2 * 16 * 32 * 400, 32 * 400)
    assert (conv.fused, relu.fused_into, relu.kernel, relu.seconds) == (("relu",), "conv", "fused", 0)
    assert "convolution" in conv.kernel
    assert conv.bytes_read >= 4 * (16 * 400 + 16 * 32)
    assert conv.bytes_written >= 4 * 32 * 400
    assert conv.intensity == pytest.approx((conv.flops + relu.flops) / conv.bytes)
    assert conv.gflops == pytest.approx((conv.flops + relu.flops) / conv.seconds / 1e9)
    assert conv.memory_bound == (conv.bytes / profile.bandwidth > (conv.flops + relu.flops) / profile.peak_gflops / 1e9)
    assert profile.layers_after_fusion == len(profile.layers) - 1
    assert profile.peak_memory >= 4 * (16 + 32) * 400
    assert pickle.loads(pickle.dumps(profile)) == profile


def test_a_dynamic_model_is_counted_at_the_size_of_the_run():
    profile = irkit.profile(convolution((-1, 16, -1, -1)), ramp((2, 16, 5, 7)), repeats=1)
    assert by_name(profile)["conv"].flops == 2 * 16 * 32 * 2 * 35


def test_shapes_that_depend_on_data_are_counted_too():
    builder, x = start((6,))
    found = builder.add("NonZero", x, opset=3, output=Fact((1, -1), np.int64), name="found")
    model = finish(builder, builder.add("Add", found, found, name="twice"))
    assert by_name(irkit.profile(model, [0, 1, 0, 2, 3, 0], repeats=2))["twice"].flops == 3


def test_every_layer_of_a_legacy_file_is_accounted_for():
    model, profile = irkit.load(SAMPLE), irkit.profile(SAMPLE, repeats=1, precision="fp16")
    assert {layer.name for layer in model.layers if not layer.is_input} <= set(by_name(profile))
    assert sum(layer.share for layer in profile.layers) == pytest.approx(1)
    assert sum(total.seconds for total in profile.types) == pytest.approx(profile.seconds)
    assert {total.type: total.layers for total in profile.types}["Convolution"] == 5


def test_layers_of_one_name_do_not_count_twice():
    model = chain({"a": 2, "b": 3})
    for layer in model.layers:
        layer.name = "same" if layer.type == "Multiply" else layer.name
    assert sum(layer.share for layer in irkit.profile(model, repeats=1).layers) == pytest.approx(1)


@pytest.mark.parametrize("repeats", [0, -1, 1.5])
def test_bad_repeats_are_refused(repeats):
    with pytest.raises(irkit.IrkitError, match="repeats"):
        irkit.profile(SAMPLE, repeats=repeats)


def test_json_csv_and_trace_tell_the_same(tmp_path):
    files = ["--csv", tmp_path / "layers.csv", "--trace", tmp_path / "trace.json"]
    layers = json.loads(invoke("profile", SAMPLE, "--repeats", 1, "--json", *files))["layers"]
    rows = csv_rows((tmp_path / "layers.csv").read_text())
    assert [(row["name"], int(row["flops"]), float(row["seconds"])) for row in rows] == [
        (layer["name"], layer["flops"], layer["seconds"]) for layer in layers
    ]
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert {event["name"]: event["dur"] for event in events} == pytest.approx(
        {layer["name"]: layer["seconds"] * 1e6 for layer in layers if layer["seconds"]}
    )
    assert all(after["ts"] == pytest.approx(before["ts"] + before["dur"]) for before, after in pairwise(events))


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--sort", "flops", "--top", 2], ["conv3", "conv2"]),
        (["--sort", "name", "--filter", "RELU?"], ["relu1", "relu2", "relu3", "relu4"]),
        (["--sort", "order", "--filter", "interp"], ["context", "scores"]),
    ],
)
def test_the_terminal_sorts_and_filters(flags, expected):
    table = invoke("profile", SAMPLE, "--repeats", 1, *flags).split("\n\n")[1]
    assert [line.split()[0] for line in table.splitlines()[2:]] == expected
