import numpy as np
import pytest

from irkit.kernels import data_caches
from irkit.runtime.native.schedule import grouping
from irkit.runtime.native.schedule.tiling import Tiling
from irkit.runtime.native.tile_ops import linear


@pytest.fixture
def any_tiling(monkeypatch):
    """Joins most fused groups and cuts them at random: whatever the cost model might choose must be right."""
    random = np.random.default_rng(0)

    def tiling(group, threads):
        units = [-(-size // grain) for size, grain in zip(group.output.shape, group.grains, strict=True)]
        return Tiling(random.uniform(1, 2.5), tuple(int(random.integers(min(each, 5))) + 1 for each in units), 0)

    monkeypatch.setattr(grouping, "best_tiling", tiling)
    monkeypatch.setattr(linear, "cache_sizes", lambda: data_caches.CacheSizes(512, 4096))
