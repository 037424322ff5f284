"""On random graphs over open lengths, one network gives what the definitions give, or fails where they do."""

import numpy as np
import pytest

import irkit
from tests.fuzz.graphs import DEEP_TOLERANCE, seeds
from tests.fuzz.sequences import WIDTH, SequenceGrower
from tests.runtime.networks import assert_close

# Among them are the probe's own primes, the graph's constants, and lengths beyond the first capacity and the table.
LENGTHS = [1, 1, 2, 3, 5, 8, 11, 13, 23, 29, 30, 31, 43, 64, 65, 70, 71]


def check(seed):
    """Gives the network."""
    grower = SequenceGrower(seed)
    model = grower.grown()
    network, reference = irkit.compile(model, threads=1 + seed % 2), irkit.compile(model, backend="reference")
    for first, second in grower.random.choice(LENGTHS, (8, 2)):
        for lengths in ((first, second), (first, first)):
            feed = [grower.values((1, length, WIDTH)) for length in lengths]
            try:
                expected = reference(feed)
            except irkit.IrkitError:
                with pytest.raises(irkit.IrkitError):
                    network(feed)
                continue
            if all(np.isfinite(each).all() for each in expected.values()):  # a mean of nothing is NaN
                assert_close(network(feed), expected, DEEP_TOLERANCE)
    return network


@pytest.mark.parametrize("seed", seeds(40))
def test_every_length_agrees_with_the_definitions(seed):
    check(seed)


def test_the_graphs_reach_the_program_for_every_length():
    runners = [runner for seed in range(6) for runner in check(seed)._executor.elastic.runners]
    assert sum(runner.layout is not None for runner in runners) >= 3
