"""How many processors this process can keep busy."""

import os
from contextlib import suppress
from math import ceil
from pathlib import Path


def usable_cores(system: Path = Path("/")) -> int:
    """A container sees all of its host's processors, and its quota says how many it may use."""
    seen = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([seen, *_quotas(system)])


def _quotas(system: Path) -> list[int]:
    """Those of this process's control group and of the groups above it, in cgroup v2 or v1."""
    mount = system / "sys/fs/cgroup"
    groups = [Path()]
    with suppress(OSError):
        for line in (system / "proc/self/cgroup").read_text().splitlines():
            group = Path(line.partition(":/")[2])
            groups += [group, *group.parents]
    places = [[mount / group / "cpu.max"] for group in set(groups)]
    places += [
        [mount / "cpu" / group / f"cpu.cfs_{part}_us" for part in ("quota", "period")] for group in groups
    ]
    quotas = []
    for files in places:
        with suppress(OSError, ValueError):  # With no limit, v2 says "max" and v1 says -1.
            quota, period = map(int, " ".join(file.read_text() for file in files).split())
            if quota > 0:
                quotas.append(ceil(quota / period))
    return quotas
