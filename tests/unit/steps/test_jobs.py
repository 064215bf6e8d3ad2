"""The job budget of a compile."""

import os

import pytest

from imgbuild.engine.buildx import driver_limits
from support.repositories import write_files
from support.steps import load_step

jobs = load_step("jobs")
GIB = 2**30


@pytest.mark.parametrize(
    ("asked", "cores", "gib", "expected", "because"),
    [
        (8, 128, 512, 8, "as asked"),
        (64, 16, 512, 16, "16 cores"),
        (64, 128, 24, 6, "24.0 GiB of memory at 4 GiB a job"),
        (None, 128, 1024, 128, "128 cores"),
        (64, 128, 1, 1, "memory"),
    ],
)
def test_the_least_limit_decides(asked, cores, gib, expected, because):
    count, reason = jobs.budget(asked, cores, gib * GIB, 4)
    assert count == expected
    assert because in reason


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"proc/self/cgroup": "0::/\n", "cpu.max": "max 100000\n", "memory.max": "max\n"}, (64, 256)),
        (
            {
                "proc/self/cgroup": "0::/pod/step\n",
                "pod/cpu.max": "450000 100000\n",
                "pod/memory.max": f"{16 * GIB}\n",
                "pod/step/memory.max": "max\n",
            },
            (4, 16),
        ),
        (
            {
                "proc/self/cgroup": "4:memory:/docker/x\n1:cpu,cpuacct:/docker/x\n",
                "cpu,cpuacct/cpu.cfs_quota_us": "200000\n",
                "cpu,cpuacct/cpu.cfs_period_us": "100000\n",
                "memory/memory.stat": f"cache 0\nhierarchical_memory_limit {8 * GIB}\n",
            },
            (2, 8),
        ),
    ],
    ids=["unlimited", "cgroup v2, on an ancestor", "cgroup v1"],
)
def test_cgroup_limits_count(tmp_path, monkeypatch, files, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    placed = {name if name.startswith("proc") else f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    write_files(tmp_path, placed | {"proc/meminfo": f"MemTotal: {256 << 20} kB\n"})
    assert (jobs.cores(tmp_path), jobs.memory(tmp_path) / GIB) == expected


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ('cpu-period="50000" cpu-quota="400000" memory="32g"', (8, 32 * GIB)),
        ('limits.cpu="2500m" limits.memory="512Mi" namespace="ci"', (2, GIB // 2)),
        ("", (None, None)),
    ],
)
def test_a_drivers_limits_are_read(options, expected):
    assert driver_limits(f"Name: big\nDriver Options: {options}\nStatus: running\n") == expected
