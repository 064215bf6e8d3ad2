"""How many compile jobs fit: the least of what was asked, the cores, and the memory over a job's need."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import log

GIB = 2**30


def cgroup_files(name: str, root: Path) -> Iterator[str]:
    """The file's content in this process's cgroups and in each visible ancestor, under cgroup v1 or v2."""
    mount = root / "sys/fs/cgroup"
    for line in (root / "proc/self/cgroup").read_text().splitlines():
        _, controller, path = line.split(":", 2)
        own = Path(path.lstrip("/"))
        for folder in (own, *own.parents):
            if (file := mount / controller / folder / name).is_file():
                yield file.read_text()


def cores(root: Path = Path("/")) -> int:
    quotas = [text.split() for text in cgroup_files("cpu.max", root)]
    old = zip(cgroup_files("cpu.cfs_quota_us", root), cgroup_files("cpu.cfs_period_us", root), strict=True)
    quotas += [[quota.strip(), period] for quota, period in old]
    limits = [int(quota) // int(period) for quota, period in quotas if quota.isdigit()]
    return max(1, min([len(os.sched_getaffinity(0)), *limits]))


def memory(root: Path = Path("/")) -> int:
    [total] = re.findall(r"MemTotal:\s+(\d+)", (root / "proc/meminfo").read_text())
    limits = [text.strip() for text in cgroup_files("memory.max", root)]
    limits += re.findall(r"hierarchical_memory_limit (\d+)", "".join(cgroup_files("memory.stat", root)))
    return min([int(total) * 1024, *(int(limit) for limit in limits if limit.isdigit())])


def budget(asked: int | None, cores: int, memory: int, gib_per_job: float) -> tuple[int, str]:
    """The jobs, and what limits them."""
    limits = [
        *([(asked, "as asked")] if asked else []),
        (cores, f"the builder has {cores} cores"),
        (max(1, int(memory / GIB / gib_per_job)), f"{memory / GIB:.1f} GiB of memory at {gib_per_job:g} GiB a job"),
    ]
    return min(limits, key=lambda limit: limit[0])


def count(gib_per_job: float) -> int:
    """imgbuild passes what was asked for, and the builder's limits that a build step cannot see."""
    asked = int(os.environ.get("IMGBUILD_MAX_JOBS") or 0)
    jobs, reason = budget(
        asked, _limited("IMGBUILD_CORES", cores()), _limited("IMGBUILD_MEMORY", memory()), gib_per_job
    )
    log.report(jobs=jobs, reason=reason)
    return jobs


def _limited(variable: str, visible: int) -> int:
    return min(visible, int(os.environ.get(variable) or visible))
