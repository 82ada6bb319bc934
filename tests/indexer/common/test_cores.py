import os

import pytest

from indexer.common.environment import usable_cores


@pytest.mark.parametrize(
    ("group", "files", "cores"),
    [
        ("0::/", {"cpu.max": "200000 100000\n"}, 2),
        ("0::/", {"cpu.max": "150000 100000\n"}, 2),
        ("0::/", {"cpu.max": "10000 100000\n"}, 1),
        ("0::/", {"cpu.max": "max 100000\n"}, 64),
        ("0::/pod/app", {"pod/cpu.max": "400000 100000", "pod/app/cpu.max": "max 100000"}, 4),
        (
            "3:cpu,cpuacct:/docker/1",
            {"cpu/cpu.cfs_quota_us": "200000\n", "cpu/cpu.cfs_period_us": "100000\n"},
            2,
        ),
        ("3:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 64),
        ("", {}, 64),
    ],
)
def test_a_container_on_a_large_host_gets_a_worker_for_each_processor_of_its_quota(
    folder, monkeypatch, group, files, cores
):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)), raising=False)
    if group:
        folder.write("proc/self/cgroup", f"{group}\n")
    for name, content in files.items():
        folder.write(f"sys/fs/cgroup/{name}", content)
    assert usable_cores(folder.root) == cores
