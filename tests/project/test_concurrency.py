import multiprocessing
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import irkit
from tests.project.segmenter import MODEL, PIXELS, assert_engine_labels

INPUTS = [np.roll(PIXELS, 8 * shift, axis=3) for shift in range(6)]
PATIENCE = 300
pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")


@pytest.fixture(scope="module")
def network():
    return irkit.compile(MODEL, threads=2, outputs=["argmax", "scores"])


@pytest.fixture(scope="module")
def alone(network):
    """The scores of each input from a run with nothing beside it."""
    results = [network(x) for x in INPUTS]
    assert_engine_labels(results[0]["argmax"])
    return [result["scores"] for result in results]


def test_threads_share_one_network(network, alone):
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(network, INPUTS * 8))
    np.testing.assert_array_equal([result["scores"] for result in results], alone * 8)


def test_threads_load_and_compile_at_once():
    with ThreadPoolExecutor(4) as pool:
        for result in pool.map(irkit.run, [MODEL] * 4, [PIXELS] * 4):
            assert_engine_labels(result[0])


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_models_networks_results_and_errors_cross_a_process_pool(method, network, alone):
    if method not in multiprocessing.get_all_start_methods():
        pytest.skip(f"this system has no {method}")
    model = irkit.load(MODEL)
    with multiprocessing.get_context(method).Pool(2) as pool:
        results = pool.map_async(network, INPUTS).get(PATIENCE)
        cut = pool.apply_async(irkit.cut, [model], {"outputs": ["scores"]}).get(PATIENCE)
        report = pool.apply_async(irkit.check, [model, "myriad"]).get(PATIENCE)
        with pytest.raises(irkit.IrkitError, match="Nearest: 'scores'"):
            pool.apply_async(irkit.cut, [model], {"outputs": ["scoers"]}).get(PATIENCE)
    np.testing.assert_array_equal([result["scores"] for result in results], alone)
    np.testing.assert_allclose(irkit.run(cut, PIXELS)[0], alone[0], atol=1e-4)
    assert report.cuts[0].outputs[0] == "scores"


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="this system has no fork")
def test_a_child_can_use_a_network_that_was_running_at_the_fork(network, alone):
    def keep_running():
        while not finished.is_set():
            network(PIXELS)

    def run_in_child():
        np.testing.assert_array_equal(network(INPUTS[1])["scores"], alone[1])

    finished, busy = threading.Event(), threading.Thread(target=keep_running)
    children = [multiprocessing.get_context("fork").Process(target=run_in_child, daemon=True) for _ in range(4)]
    busy.start()
    try:
        for child in children:
            child.start()
    finally:
        finished.set()
        busy.join()
    for child in children:
        child.join(PATIENCE / len(children))
        child.kill()
    assert [child.exitcode for child in children] == [0] * len(children)


def test_plans_comparisons_and_profiles_pickle():
    def copied(value):
        return pickle.loads(pickle.dumps(value))

    assert_engine_labels(copied(irkit.fit(MODEL, "myriad"))(PIXELS)["argmax"])
    for found in (irkit.compare(MODEL, PIXELS, precision="fp16"), irkit.profile(MODEL)):
        assert copied(found).to_dict() == found.to_dict()
