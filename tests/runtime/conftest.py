import numpy as np
import pytest

from irkit.runtime.native import caches, fusion
from irkit.runtime.native.tiling import Tiling
from irkit.runtime.native.works import linear


@pytest.fixture
def any_tiling(monkeypatch):
    """Joins most chains and cuts them at random: whatever the cost model might choose must be right."""
    random = np.random.default_rng(0)

    def tiling(chain, threads):
        units = [-(-size // grain) for size, grain in zip(chain.output.shape, chain.grains, strict=True)]
        return Tiling(random.uniform(1, 2.5), tuple(int(random.integers(min(each, 5))) + 1 for each in units), 0)

    monkeypatch.setattr(fusion, "best_tiling", tiling)
    monkeypatch.setattr(linear, "cache_sizes", lambda: caches.CacheSizes(512, 4096))
