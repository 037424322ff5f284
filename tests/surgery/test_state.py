"""Edits, checks and plans keep a variable's reader and writer together."""

import numpy as np
import pytest

import irkit
from irkit.ir.state import variables
from irkit.ops.builder import Builder
from tests.cli.conftest import cli  # noqa: F401
from tests.legacy.building import run_on_old_engine
from tests.runtime.networks import TOLERANCE, assert_close
from tests.runtime.stateful import (
    WIDTH,
    decoder,
    delay,
    expected_steps,
    feeds,
    filtering,
    legacy_memory,
    ops,
    recurrent,
    remembered,
    saved,
    weights,
)
from tests.support import needs_oracles

ROWS = [{"x": weights(seed, 1, WIDTH)} for seed in range(4)]


def follows(session, steps, expected):
    for feed, outputs in zip(steps, expected, strict=True):
        assert_close(session(feed), outputs, TOLERANCE)


def holders(plan):
    """For each part with state: where it runs, and how many layers read and write."""
    counts = [(part.device, [each for each in part.model.layers if each.variable_id]) for part in plan.parts]
    return [(device, len(layers)) for device, layers in counts if layers]


@pytest.mark.parametrize("version", [None, 10, 11])
def test_memory_layers_run_and_convert(version, tmp_path):
    irkit.convert(legacy_memory(tmp_path), version).save(path := tmp_path / "converted.xml")
    assert not [each for each in irkit.lint(path).findings if each.severity != "note"]
    follows(irkit.compile(path).session(), ROWS, remembered(ROWS))
    if version:
        assert_close(expected_steps(path, [[feed["x"]] for feed in ROWS])[-1], remembered(ROWS)[-1], TOLERANCE)


@needs_oracles
def test_the_old_engine_starts_memory_from_zeros(tmp_path):
    (path := legacy_memory(tmp_path)).with_suffix(".bin").write_bytes(bytes(4))  # it cannot read an empty one
    ours = irkit.run(path, ROWS[0])["y"]
    # It leaves one word of its memory unset. Which one depends on the machine, and it spoils about every second run.
    runs = (run_on_old_engine(path, ROWS[0])["y"] for _ in range(30))
    assert any(np.abs(ours - theirs).max() <= TOLERANCE * np.abs(ours).max() for theirs in runs)


def test_old_releases_are_said_to_ignore_an_initial_value(tmp_path):
    for initial in (True, False):
        notes = irkit.fit(saved(recurrent(initial=initial), tmp_path), "cpu", "2022.3").notes
        assert any("'h' from zeros" in note for note in notes) == initial


def test_memory_layers_become_ports_in_legacy_ir(tmp_path):
    plain, h = irkit.convert(legacy_memory(tmp_path), stateless=True), np.zeros((1, WIDTH))
    assert plain.ir_version == 7
    for feed, [expected] in zip(ROWS, remembered(ROWS), strict=True):
        found = irkit.run(plain, {**feed, "h.in": h})
        h = found["h.out"]
        assert_close([found["y"]], [expected], TOLERANCE)


def test_a_cut_keeps_the_writer_of_what_it_reads(tmp_path):
    path = legacy_memory(tmp_path)
    session = irkit.compile(irkit.cut(path, "sum")).session()
    follows(lambda feed: [2 * np.tanh(session(feed)[0])], ROWS, remembered(ROWS))
    model = irkit.load(saved(filtering(), tmp_path))
    assert [len(each.layers) for each in variables(irkit.cut(model, "conv1"))] == [2]
    for stateless in (irkit.cut(model, "conv0"), irkit.cut(model, inputs="conv2"), irkit.cut(model, inputs="read:0")):
        assert not [layer for layer in stateless.layers if layer.variable_id]


@pytest.mark.parametrize("build", [recurrent, lambda: recurrent(3), lambda: recurrent(initial=False), legacy_memory])
def test_a_variable_follows_the_batch(build, tmp_path):
    path = build(tmp_path) if build is legacy_memory else saved(build(), tmp_path)
    texts = [ROWS, ROWS[::-1]]
    apart = [remembered(each) if build is legacy_memory else expected_steps(path, each) for each in texts]
    steps = [{"x": np.concatenate([each["x"] for each in pair])} for pair in zip(*texts, strict=True)]
    expected = [[np.concatenate([each[0] for each in pair])] for pair in zip(*apart, strict=True)]
    irkit.reshape(path, [2, WIDTH]).save(reshaped := tmp_path / "batch.xml")
    assert not [each for each in irkit.lint(reshaped).findings if each.severity != "note"]
    follows(irkit.compile(reshaped).session(), steps, expected)
    if build is not legacy_memory:
        assert_close(expected_steps(reshaped, steps)[-1], expected[-1], TOLERANCE)


def test_a_variable_follows_the_size_of_an_image(tmp_path):
    irkit.reshape(saved(filtering(stride=2), tmp_path), [1, 3, 12, 16]).save(path := tmp_path / "wide.xml")
    steps, session = [{"x": weights(seed, 1, 3, 12, 16)} for seed in range(3)], irkit.compile(path).session()
    np.testing.assert_array_equal(session.state["memory"], np.ones((1, 3, 6, 8)))
    follows(session, steps, expected_steps(path, steps))


def test_a_cache_stays_open_when_the_inputs_are_fixed(tmp_path):
    model = decoder()
    path, steps = saved(model, tmp_path), feeds(model)[1:]
    fixed = irkit.reshape(path, {"x": [2, 1, WIDTH], "text": [2, 1, WIDTH]})
    follows(irkit.compile(fixed).session(), steps, expected_steps(path, steps))


@pytest.mark.parametrize(
    ("device", "release", "places"),
    [("cpu", "2021.4", ["cpu"]), ("myriad", "2021.4", ["myriad", "host", "myriad"])],
)
def test_a_plan_keeps_a_variable_in_one_part(device, release, places, tmp_path):
    model = filtering()
    path, steps = saved(model, tmp_path), feeds(model)
    irkit.fit(path, device, release).save(tmp_path / "plan")
    plan = irkit.load_plan(tmp_path / "plan")
    assert [part.device for part in plan.parts] == places
    assert holders(plan) == [("cpu" if device == "cpu" else "host", 2)]
    on_host = {layer.name for part in plan.parts if part.device == "host" for layer in part.model.layers}
    assert {each.layer for each in plan.changes if each.action == "host"} <= on_host
    session, expected = plan.session(), expected_steps(path, steps)
    follows(session, steps, expected)
    assert session.state["memory"].shape == (1, 3, 8, 8)
    assert_close(plan(steps[0]), expected[0], TOLERANCE)


def test_a_plan_of_variables_that_feed_each_other_and_of_memory_layers(tmp_path):
    model = delay()
    path, steps = saved(model, tmp_path), feeds(model)
    follows(irkit.fit(path, "myriad", "2021.4").session(), steps, expected_steps(path, steps))
    plan = irkit.fit(legacy_memory(tmp_path), "myriad", "2019R3")
    assert holders(plan) == [("host", 2)]
    session = plan.session()
    for feed, [expected] in zip(ROWS, remembered(ROWS), strict=True):
        np.testing.assert_allclose(session(feed)[0], expected, atol=1e-5)


def test_a_suggested_cut_ends_before_the_state(tmp_path):
    path = irkit.convert(saved(filtering(), tmp_path), release="2021.4")
    [cut, *_] = irkit.check(path, "myriad", "2021.4").cuts
    assert cut.outputs == ["conv0"] and not cut.remaining
    assert irkit.check(irkit.cut(path, cut.outputs), "myriad", "2021.4").ok


@pytest.mark.parametrize("command", ["run", "profile", "compare"])
@pytest.mark.parametrize("build", [filtering, decoder])
def test_commands_say_that_they_start_from_fresh_state(command, build, cli, tmp_path):  # noqa: F811
    done = cli(command, saved(build(), tmp_path))
    assert done.status == 0 and "fresh state" in " ".join(done.out.split())


def test_layers_that_read_only_state_are_profiled_and_compared(tmp_path):
    path = saved(filtering(), tmp_path)
    assert "conv1" in [layer.name for layer in irkit.compare(path).layers]
    assert "conv1" in [layer.name for layer in irkit.profile(path, repeats=1).layers]


def test_an_overflow_that_is_only_stored_is_found(tmp_path):
    path = saved(delay(lambda node: ops.multiply(ops.multiply(node, np.float32(6e4)), np.float32(100))), tmp_path)
    found = irkit.compare(path, np.ones((1, WIDTH)))
    assert not found.ok and found.first_overflow


def test_a_variable_needs_one_writer(tmp_path):
    model = irkit.load(saved(delay(), tmp_path))
    assert not irkit.lint(model).findings
    next(each for each in model.sinks if each.variable_id == "last").attributes["variable_id"] = "before"
    found = [each.severity for each in irkit.lint(model).findings if each.rule == "unpaired-state"]
    assert sorted(found) == ["error", "warning"]
    with pytest.raises(irkit.IrkitError, match="'before' is written by both"):
        irkit.compile(model)


def test_what_a_variable_cannot_follow_is_refused(tmp_path):
    with pytest.raises(irkit.IrkitError, match="Before opset 6"):
        irkit.reshape(saved(recurrent(3), tmp_path), [-1, WIDTH])
    pair = irkit.reshape(saved(recurrent(), tmp_path), [2, WIDTH])
    [start] = variables(pair)[0].readers[0].inputs
    start.source = Builder(pair).const(weights(0, 2, WIDTH))
    with pytest.raises(irkit.IrkitError, match="cannot tell its initial value"):
        irkit.reshape(pair, [3, WIDTH])
