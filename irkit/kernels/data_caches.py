"""The sizes of the processor's data caches."""

from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple


class CacheSizes(NamedTuple):
    first: int
    second: int


@cache
def cache_sizes() -> CacheSizes:
    """Per core. Where the system does not say, a cautious guess serves: the sizes affect only speed."""
    sizes = {1: 32 << 10, 2: 512 << 10}
    with suppress(OSError, ValueError):
        for folder in Path("/sys/devices/system/cpu/cpu0/cache").glob("index*"):
            if (folder / "type").read_text().strip() != "Instruction":
                sizes[int((folder / "level").read_text())] = (
                    int((folder / "size").read_text().strip().rstrip("K")) << 10
                )
    return CacheSizes(max(sizes[1], 16 << 10), min(max(sizes[2], 256 << 10), 2 << 20))
