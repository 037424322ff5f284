"""Edited files on the vendor's engines, against the same engine's run of the original."""

import json
import subprocess

import numpy as np
import pytest

import irkit
from tests.judge import case_inputs
from tests.support import CORPUS, ORACLES, needs_corpus, needs_oracles
from tests.surgery.models import (
    Net,
    assert_close,
    branching,
    detector,
    in_version,
    on_vendor_engine,
    pyramid,
    random_feed,
)

engines = pytest.mark.parametrize("version", [pytest.param(5, marks=needs_oracles), 11])


@engines
@pytest.mark.parametrize("ends", [["relu", "branch"], ["split:0"], ["split:0", "right", "left"]])
def test_halves(version, ends, tmp_path):
    model = in_version(branching("FP16"), version)
    feed = random_feed(model)
    head = irkit.cut(model, outputs=ends)
    tail = irkit.cut(model, ["prob"], [name if ":" in name else f"{name}:0" for name in ends[-1:]])
    found = on_vendor_engine(tail, feed | on_vendor_engine(head, feed, tmp_path), tmp_path)
    assert_close(found["prob"], on_vendor_engine(model, feed, tmp_path)["prob"])


@needs_oracles
def test_integer_indices_as_an_output_and_as_an_input(tmp_path):
    net = Net((4, 5))
    indices = net.add("Input", "indices", shapes=[(1, 3)])
    flat = net.add("Reshape", "flat", indices, dim=[3])
    net.add("Gather", "rows", net.data, flat, axis=0)
    for ref in (indices, flat):
        net.model.layer(ref.layer).precision = "I32"
    feed = {"data": np.arange(20, dtype=np.float32).reshape(4, 5), "indices": np.array([[3, 0, 2]], np.int32)}
    both = on_vendor_engine(irkit.cut(net.model, outputs=["flat", "rows"]), feed, tmp_path)
    assert both["flat"].tolist() == [3, 0, 2]
    tail = on_vendor_engine(irkit.cut(net.model, inputs=["flat:0"]), feed | both, tmp_path)
    np.testing.assert_array_equal(tail["rows"], feed["data"][[3, 0, 2]])


@engines
@pytest.mark.parametrize("old, new", [(pyramid(12, 24), pyramid(24, 36, 2)), (detector(16), detector(28))])
def test_reshaped(version, old, new, tmp_path):
    made, feed = irkit.reshape(in_version(old, version), new.inputs[0].shape), random_feed(new)
    found = on_vendor_engine(made, feed, tmp_path)
    for name, values in on_vendor_engine(in_version(new, version), feed, tmp_path).items():
        assert_close(found[name], values)


@engines
def test_preprocessed_dropped_and_renamed(version, tmp_path):
    model, raw = in_version(branching("FP16"), version), np.random.default_rng(0).uniform(0, 255, (1, 3, 8, 12))
    made = irkit.fold_preprocessing(model, mean_values=[90, 100, 110], scale_values=58.4, reverse_input_channels=True)
    made = irkit.rename_outputs(irkit.drop(made, ["prob"]), {"right": "mask"})
    prepared = (raw[:, ::-1] - np.reshape([90, 100, 110], (3, 1, 1))) / 58.4
    found = on_vendor_engine(made, {"data": raw.astype(np.float32)}, tmp_path)
    assert set(found) == {"left", "mask"}
    assert_close(found["mask"], on_vendor_engine(model, {"data": prepared.astype(np.float32)}, tmp_path)["right"])


@needs_corpus
@needs_oracles
def test_the_story(tmp_path):
    case = CORPUS / "models/deeplabv3-argmax-v3-fp16"
    made = irkit.cut(case / "model.xml", outputs=["ResizeBilinear_3"])
    feed = {name: values.astype(np.float32) for name, values in case_inputs(case).items()}
    labels = on_vendor_engine(made, feed, tmp_path)["ResizeBilinear_3"].argmax(1)
    with np.load(case / "expected.npz") as stored:
        assert np.mean(labels.take(stored["ArgMax/Squeeze::index"]) != stored["ArgMax/Squeeze"]) <= 1e-3


@needs_oracles
def test_the_myriad_compiler_takes_the_layers_that_edits_add(tmp_path):
    made = irkit.fold_preprocessing(
        in_version(branching("FP16"), 10), mean_values=[1, 2, 3], reverse_input_channels=True
    )
    irkit.cut(made, outputs=["relu", "prob", "right"]).save(tmp_path / "edited.xml")
    done = subprocess.run([ORACLES / "myriad", tmp_path / "edited.xml"], capture_output=True, check=True)
    assert json.loads(done.stdout)[0]["compiles"]
