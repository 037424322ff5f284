import copy
import pickle
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest

import irkit
from irkit.runtime.backend import Backend
from tests.runtime.networks import TOLERANCE, assert_close
from tests.runtime.stateful import MODELS, WIDTH, decoder, delay, expected_steps, feeds, recurrent, saved, weights
from tests.support import SAMPLES

CACHE = "past.keypresent.key"


@pytest.fixture(scope="module")
def decoding(tmp_path_factory):
    """A network, the inputs of some steps, and their outputs."""
    model = decoder()
    path, steps = saved(model, tmp_path_factory.mktemp("decoder")), feeds(model)
    return irkit.compile(path), steps, expected_steps(path, steps)


def follows(session, steps, expected):
    for feed, outputs in zip(steps, expected, strict=True):
        assert_close(session(feed), outputs, TOLERANCE)


@pytest.mark.parametrize("backend", ["reference", "numba"])
@pytest.mark.parametrize("kind", MODELS)
def test_a_session_keeps_state_and_a_plain_call_starts_afresh(kind, backend, tmp_path):
    model = MODELS[kind]()
    path, steps = saved(model, tmp_path), feeds(model)
    network, expected = irkit.compile(path, backend=backend), expected_steps(path, steps)
    session = network.session()
    for _ in range(2):
        follows(session, steps, expected)
        assert_close(network(steps[0]), expected[0], TOLERANCE)
        session.reset()


@pytest.mark.parametrize("backend", ["reference", "numba"])
def test_an_input_or_a_variable_may_be_stored_as_it_is(backend, tmp_path):
    """OpenVINO is no judge here: its variable goes on sharing the input's memory."""
    session = irkit.compile(saved(delay(lambda node: node), tmp_path), backend=backend).session()
    x, found = np.zeros((1, WIDTH), np.float32), []
    for step in range(1, 5):
        x[...] = step
        found.append(session(x)["y"][0, 0])
    assert found == [0, 0, -1, -2]


def test_sessions_in_different_threads_are_independent(decoding, tmp_path):
    network, model = decoding[0], decoder()
    texts = [feeds(model, seed) for seed in range(4)]
    expected = [expected_steps(saved(model, tmp_path), steps) for steps in texts]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(follows, [network.session() for _ in texts], texts, expected))


@pytest.mark.parametrize("duplicate", [copy.copy, lambda session: pickle.loads(pickle.dumps(session))])
def test_a_copy_goes_on_by_itself(duplicate, decoding):
    network, steps, expected = decoding
    session = network.session()
    follows(session, steps[:2], expected[:2])
    other = duplicate(session)
    follows(other, steps[2:3], expected[2:3])
    session(steps[1])
    follows(other, steps[3:], expected[3:])


def test_state_is_copied_in_and_out(decoding):
    network, steps, expected = decoding
    first, second = network.session(), network.session()
    first(steps[0])
    assert sorted(first.state) == ["encoded", CACHE, "projected"] and first.state[CACHE].shape == (2, 3, WIDTH)
    for name, value in first.state.items():
        second.state[name] = value
        value[...] = np.nan
    follows(first, steps[1:], expected[1:])
    follows(second, steps[1:], expected[1:])


def test_an_initialiser_reads_a_variable_that_was_assigned(decoding):
    network, steps, expected = decoding
    session = network.session()
    session.state["encoded"] = steps[0]["text"]
    follows(session, [{"x": feed["x"]} for feed in steps], expected)


def test_a_failed_call_leaves_the_state(decoding):
    network, steps, expected = decoding
    session, odd = network.session(), np.ones((3, 1, WIDTH))
    for feed, outputs in zip(steps, expected, strict=True):
        with pytest.raises(irkit.IrkitError, match="Layer"):
            session({**feed, "x": odd})
        follows(session, [feed], [outputs])


def test_a_variable_before_the_first_call(decoding, tmp_path):
    state = irkit.compile(saved(recurrent(), tmp_path)).session().state
    np.testing.assert_array_equal(state["h"], weights(0, 1, WIDTH))
    with pytest.raises(irkit.IrkitError, match=r"'encoded' has no value yet.*'text'"):
        decoding[0].session().state["encoded"]
    with pytest.raises(KeyError, match="no variable named 'g'"):
        state["g"] = 0
    with pytest.raises(irkit.IrkitError, match=r"Variable 'h' has the shape \[1,4\]"):
        state["h"] = np.zeros((2, 2))


def test_a_chosen_output_keeps_the_variables_that_it_reads(tmp_path):
    model = recurrent()
    path, steps = saved(model, tmp_path), feeds(model)
    session = irkit.compile(path, outputs=["hidden"]).session()
    for feed, [y] in zip(steps, expected_steps(path, steps), strict=True):
        session_output = session(feed)["hidden"]
        assert_close([session_output @ weights(2, WIDTH, 2)], [y], TOLERANCE)
        session_output[...] = np.nan
    assert not irkit.compile(path, outputs=["x"]).session().state


def test_a_model_without_state_has_sessions_too():
    network = irkit.compile(SAMPLES / "segmenter.xml")
    x = np.ones(network.inputs[0].shape)
    np.testing.assert_array_equal(network.session()(x)[0], network(x)[0])


def test_a_back_end_gets_back_the_arrays_that_it_carries(decoding, tmp_path, monkeypatch):
    calls, make = [], Backend.executor

    def spy(backend, graph, inputs=None):
        def execute(arrays):
            results = make(backend, graph)(arrays)
            for source, target in graph.carried.items():
                if target != source:  # else it is only read
                    calls.append((arrays[graph.inputs.index(source)], results[graph.outputs.index(target)]))
            return results

        return execute

    monkeypatch.setattr(Backend, "executor", spy)
    follows(irkit.compile(saved(decoder(), tmp_path), backend="reference").session(), *decoding[1:])
    assert len(calls) == 4 and calls[0][0].shape == (2, 0, WIDTH)
    assert all(later[0] is earlier[1] for earlier, later in pairwise(calls))
