"""How many cores this process may use.

Python's own count ignores a container's quota. loky's follows it, but importing loky adds a twentieth to a warm start,
and it misses a quota that is set below the root of the control groups.
"""

import math
import os
from contextlib import suppress
from pathlib import Path


def usable_cores() -> int:
    """By the process's affinity, its container's quota and NUMBA_NUM_THREADS."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(ValueError):
        cores = min(cores, int(os.environ.get("NUMBA_NUM_THREADS", cores)))
    return max(1, min([cores, *container_quotas(Path("/sys/fs/cgroup"), Path("/proc/self/cgroup"))]))


def container_quotas(root: Path, membership: Path) -> list[int]:
    """The CPU limits, in cores, of this process's control group and of those above it."""
    folders = [root, root / "cpu"]
    with suppress(OSError, IndexError):
        for line in membership.read_text().splitlines():
            group = Path(line.split(":", 2)[2].lstrip("/"))
            folders += [base / each for base in (root, root / "cpu") for each in (group, *group.parents)]
    quotas = []
    for folder in dict.fromkeys(folders):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError, ZeroDivisionError):
                quota, period = map(int, " ".join((folder / name).read_text() for name in names).split())
                if quota > 0:
                    quotas.append(math.ceil(quota / period))
    return quotas
