import copy
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import irkit
from irkit.inference_engine import ColorFormat, IECore, IENetwork, IEPlugin
from tests.support import CORPUS, ORACLES, ROOT, SAMPLES, needs_corpus, needs_oracles
from tests.surgery.models import branching, in_version

SCRIPTS = Path(__file__).with_name("scripts")
SAMPLE = SAMPLES / "segmenter.xml"


def printed(*command):
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, env=environment)
    assert done.returncode == 0, done.stderr[-2000:]
    return done.stdout.splitlines()


def assert_prints_as_on_the_real_engine(script, *arguments):
    """A line that starts with ~ holds floats, which may differ by rounding."""
    wanted = printed(ORACLES / "python-2021.4", SCRIPTS / script, *arguments)
    found = printed(sys.executable, "-m", "irkit.inference_engine", SCRIPTS / script, *arguments)
    assert len(found) == len(wanted) > 0
    for ours, theirs in zip(found, wanted, strict=True):
        if theirs.startswith("~"):
            ours, theirs = (np.array(line.split()[1:], float) for line in (ours, theirs))
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-4 * np.abs(theirs).max())
        else:
            assert ours == theirs


@needs_corpus
@needs_oracles
def test_every_published_float_model_of_ir_v10():
    assert_prints_as_on_the_real_engine("describe_and_infer.py", *sorted(CORPUS.glob("models/*-v10-fp*/model.xml")))


@needs_oracles
@pytest.mark.parametrize("script", ["many_habits.py", "change_what_it_reads.py"])
def test_the_habits_of_2021(script, tmp_path):
    in_version(branching(), 10).save(tmp_path / "model.xml")
    assert_prints_as_on_the_real_engine(script, tmp_path / "model.xml")


@needs_oracles
def test_the_engine_prepares_images_and_runs_part_of_a_batch(tmp_path):
    edit = irkit.edit()
    edit.set_outputs(edit.add("Multiply", edit.input("data", (1, 3, 6, 8)), 2, name="twice"))
    irkit.convert(edit.finish(), 10).save(tmp_path / "model.xml")
    assert_prints_as_on_the_real_engine("prepare_images.py", tmp_path / "model.xml")


def test_a_script_of_2018_meets_the_argmax_error_with_no_stick(monkeypatch):
    monkeypatch.setenv("IRKIT_RELEASE", "2018R5")
    net, plugin = IENetwork.from_ir(model=SAMPLE, weights=SAMPLE.with_suffix(".bin")), IEPlugin(device="MYRIAD")
    assert [name for name in net.layers if name not in plugin.get_supported_layers(net)] == ["argmax"]
    with pytest.raises(RuntimeError, match=r"(?s)^[^\n]*ArgMax.*irkit cut") as raised:
        plugin.load(network=net)
    assert isinstance(raised.value, irkit.IrkitError) and raised.value.layer == "argmax"
    both = IEPlugin("HETERO:MYRIAD,CPU")
    both.set_initial_affinity(net)
    assert (net.layers["scores"].affinity, net.layers["argmax"].affinity) == ("MYRIAD", "CPU")
    assert list(both.load(net).outputs) == ["argmax"]


def test_a_model_that_passes_runs_in_fp16_and_says_so_once(tmp_path, capsys):
    irkit.cut(SAMPLE, ["relu1"]).save(path := tmp_path / "head.xml")
    x = np.random.default_rng(0).uniform(0, 255, (3, 128, 192))
    half, _, single = (
        IECore().load_network(path, each).infer({"data": x})["relu1"] for each in ("MYRIAD", "MYRIAD.1", "CPU")
    )
    assert (half == half.astype(np.float16)).all() and (single != single.astype(np.float16)).any()
    np.testing.assert_allclose(half, single, atol=0.01 * single.max())
    assert capsys.readouterr().err.count("It runs on the CPU, in FP16") == 1


def test_layers_are_shown_as_in_2019():
    layer = IENetwork(SAMPLE).layers["conv1"]
    assert (layer.type, layer.parents, layer.children) == ("Convolution", ["normalise"], ["relu1"])
    assert (layer.shape, layer.params["output"], layer.weights["biases"].shape) == ([1, 16, 64, 96], "16", (16,))
    assert copy.copy(layer).name == "conv1"


def test_each_request_has_its_own_state(tmp_path):
    stateful = pytest.importorskip("tests.runtime.stateful")
    loaded = IECore().load_network(stateful.saved(stateful.delay(), tmp_path), "CPU", num_requests=2)

    def count():
        return next(values.item() for values in loaded.infer().values() if values.dtype == np.int32)

    assert [count(), count()] == [1, 2]
    used, unused = ({each.name: each for each in request.query_state()}["calls"] for request in loaded.requests)
    assert (used.state.buffer.item(), unused.state.buffer.item()) == (2, 0)
    used.reset()
    assert count() == 1


def test_what_is_not_offered_says_so():
    with pytest.raises(irkit.IrkitError, match=r"does not offer IECore\.import_network"):
        IECore().import_network("model.blob", "MYRIAD")
    with pytest.raises(irkit.IrkitError, match="NV12"):
        IENetwork(SAMPLE).input_info["data"].preprocess_info.color_format = ColorFormat.NV12
    with pytest.raises(RuntimeError, match="does not exist"):
        IECore().read_network("missing.xml")
