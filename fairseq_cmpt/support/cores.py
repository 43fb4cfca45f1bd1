"""How many cores this process may use, which in a container or a Slurm job is far fewer than the machine has."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def usable_cores(root: Path = Path("/")) -> int:
    """Returns OMP_NUM_THREADS if set, or else the least of the affinity mask, Slurm's share and the cgroup quotas.

    `root` is the folder that holds `proc` and `sys`.
    """
    if asked := _count_in("OMP_NUM_THREADS"):
        return asked
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(allowed, _count_in("SLURM_CPUS_PER_TASK") or allowed, *_cgroup_quotas(root))


def _count_in(variable: str) -> int:
    """Returns the count in an environment variable, or 0. Of an OpenMP list, it takes the first entry."""
    first = os.environ.get(variable, "").split(",")[0].strip()
    return int(first) if first.isdecimal() else 0


def _cgroup_quotas(root: Path) -> Iterator[int]:
    """Yields each CPU quota in cores. They are rounded down, as one throttled thread keeps all the others waiting."""
    for folder in _cgroup_folders(root):
        for files in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):  # cgroups v2, then v1
            with suppress(OSError, ValueError):  # without a quota, the file has "max" or -1
                quota, period = map(int, " ".join((folder / name).read_text() for name in files).split())
                if quota > 0:
                    yield max(quota // period, 1)


def _cgroup_folders(root: Path) -> Iterator[Path]:
    """The folders of this process's cgroups and of their parents, since each may set a quota."""
    try:
        lines = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return
    for _, controllers, group in (line.split(":", 2) for line in lines):
        if not controllers or "cpu" in controllers.split(","):
            own = Path(group.lstrip("/"))
            yield from (root / "sys/fs/cgroup" / controllers / part for part in (own, *own.parents))
