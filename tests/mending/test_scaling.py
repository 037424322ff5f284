"""Whatever exponents are asked for, the rules and the rescaler change nothing in FP32."""

import numpy as np
import pytest

import irkit
from irkit.analysis.dataflow import Dataflow
from irkit.mending.exponents import choose_exponents
from irkit.mending.ranges import Window, measure
from irkit.mending.rescaling import rescaled
from irkit.mending.rules import Rules
from irkit.mending.streams import Streams
from irkit.ops.table import OPS
from irkit.ops.traits import Traits
from irkit.runtime.inputs import Inlet
from tests.fuzz.graphs import random_graph, seeds
from tests.legacy.building import Fed, OneLayer, run_on_old_engine
from tests.legacy.test_old_engine import MAP, PROBES
from tests.ops.cases import MAKERS
from tests.ops.drawing import Draw
from tests.support import needs_oracles


def scrambled(model, feed, seed):
    """The model with each tensor pressed to a random exponent, and the number of layers that this changed."""
    random = np.random.default_rng(seed)
    rules = Rules(Dataflow(model), measure(model, [Inlet(model).arrays(feed)]))
    streams = Streams(rules)
    for ref in sorted(streams.targets):
        exponent = streams.targets[ref] = int(random.choice([-4, -2, 2, 4]))
        streams.windows[ref] = Window(exponent, exponent)
    exponents = choose_exponents(rules, streams)
    return rescaled(rules, exponents), sum(map(bool, exponents.slots.values()))


def assert_same_in_fp32(model, made, feed):
    assert (made.inputs, made.outputs) == (model.inputs, model.outputs)
    wanted, found = (irkit.run(each, feed, backend="reference") for each in (model, made))
    for name in wanted:  # NumPy's power may round a last bit otherwise
        np.testing.assert_allclose(found[name], wanted[name], rtol=1e-6, atol=1e-30)


def has_rule(entry):
    return entry.scaling or entry.selects_values or entry.scaling_of.__func__ is not Traits.scaling_of.__func__


@pytest.mark.parametrize(("name", "version"), [key for key in MAKERS if has_rule(OPS[key[0]])])
def test_the_rule_of_each_op_holds(name, version, tmp_path):
    from tests.ops import peer

    for seed in range(6):
        graph, feed = peer.one_layer_model(name, version, MAKERS[name, version](Draw(name, version, seed)))
        peer.ov.save_model(graph, tmp_path / f"{seed}.xml", compress_to_fp16=False)
        model = irkit.load(tmp_path / f"{seed}.xml")
        assert_same_in_fp32(model, scrambled(model, feed, seed)[0], feed)


POSITIVE = Fed(np.linspace(1, 9, np.prod(MAP)).reshape(MAP))
SCALABLE = [
    OneLayer("Convolution", [MAP], {"kernel": (1, 1), "output": 2}, {"weights": 8, "biases": 2}),
    OneLayer("FullyConnected", [(2, 5)], {"out-size": 3}, {"weights": 15, "biases": 3}),
    OneLayer("Gemm", [(2, 5), (5, 3), (2, 3)], {"alpha": 3, "beta": 0.5}),
    OneLayer("ScaleShift", [MAP], {}, {"weights": 4, "biases": 4}),
    OneLayer("BatchNormalization", [MAP], {"epsilon": 0.1}, {"weights": np.arange(1.0, 5), "biases": 4}),
    OneLayer("Power", [POSITIVE], {"power": 0.5, "scale": 3, "shift": 1}),
    OneLayer("Clamp", [MAP], {"min": -0.5, "max": 1}),
    OneLayer("PReLU", [MAP], {"channel_shared": 0}, {"weights": 4}),
    OneLayer(
        "Pad", [MAP], {"pads_begin": (0, 0, 1, 1), "pads_end": (0, 0, 1, 1), "pad_mode": "constant", "pad_value": 3}
    ),
    OneLayer("MVN", [MAP], {"eps": 0.5, "across_channels": 0, "normalize_variance": 1}),
    OneLayer("GRN", [MAP], {"bias": 0.5}),
    OneLayer("Normalize", [MAP], {"eps": 0.5, "across_spatial": 0, "channel_shared": 0}, {"weights": 4}),
    OneLayer("Norm", [MAP], {"local-size": 3, "alpha": 0.5, "beta": 0.75, "region": "across"}),
    *(OneLayer("Eltwise", [MAP, POSITIVE], {"operation": each}) for each in ("sum", "mul", "div", "squared_diff")),
    *(OneLayer(each, [MAP, np.array([2])], {"keep_dims": 1}) for each in ("ReduceMean", "ReduceL2", "ReduceSumSquare")),
]


@pytest.mark.parametrize("probe", [*SCALABLE, *PROBES], ids=str)
def test_the_rule_of_each_legacy_layer_holds(probe, tmp_path):
    path, feed = probe.write(tmp_path)
    model = irkit.load(path)
    made, count = scrambled(model, feed, 0)
    assert count or not any(probe is each for each in SCALABLE)
    assert_same_in_fp32(model, made, feed)


@needs_oracles
@pytest.mark.parametrize("probe", SCALABLE[:4], ids=str)
def test_the_old_engine_gives_what_it_gave(probe, tmp_path):
    path, feed = probe.write(tmp_path)
    scrambled(irkit.load(path), feed, 0)[0].save(tmp_path / "scaled.xml")
    wanted, found = (run_on_old_engine(each, feed) for each in (path, tmp_path / "scaled.xml"))
    np.testing.assert_allclose(found["layer"], wanted["layer"], rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("seed", seeds(20))
def test_any_exponents_leave_a_random_graph_as_it_was(seed):
    model, feed = random_graph(seed)
    made, _ = scrambled(model, feed, seed)
    assert irkit.lint(made).ok
    assert_same_in_fp32(model, made, feed)


@pytest.mark.parametrize("seed", seeds(10))
def test_mending_a_random_graph_changes_nothing_in_fp32(seed):
    model, feed = random_graph(seed)
    feed = {name: each * np.float32([3e3, 3e-4][seed % 2]) for name, each in feed.items()}
    made = irkit.mend(model, [feed])
    assert_same_in_fp32(model, made, feed)
    assert irkit.compare(made, feed, "fp16", against=model, backend="reference").ok
