import os

import pytest

from fairseq_cmpt.support.cores import usable_cores
from helpers import write

V1 = {"cpu,cpuacct/cpu.cfs_period_us": "100000"}


@pytest.mark.parametrize(
    ("variables", "group", "files", "expected"),
    [
        ({}, None, {}, 16),
        ({"SLURM_CPUS_PER_TASK": "4"}, None, {}, 4),
        ({"SLURM_CPUS_PER_TASK": "64", "OMP_NUM_THREADS": ""}, None, {}, 16),
        ({"SLURM_CPUS_PER_TASK": "4", "OMP_NUM_THREADS": "24,2"}, "0::/", {"cpu.max": "200000 100000"}, 24),
        ({}, "0::/", {"cpu.max": "max 100000"}, 16),
        ({}, "0::/", {"cpu.max": "50000 100000"}, 1),
        ({}, "0::/job/step", {"job/cpu.max": "350000 100000", "job/step/cpu.max": "800000 100000"}, 3),
        ({}, "3:memory:/\n2:cpu,cpuacct:/docker/a", V1 | {"cpu,cpuacct/cpu.cfs_quota_us": "200000"}, 2),
        ({}, "2:cpu,cpuacct:/", V1 | {"cpu,cpuacct/cpu.cfs_quota_us": "-1"}, 16),
    ],
)
def test_the_tightest_limit_counts(tmp_path, monkeypatch, variables, group, files, expected):
    monkeypatch.setattr(os, "environ", variables)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    if group:
        write(tmp_path / "proc/self/cgroup", [group])
    for name, text in files.items():
        write(tmp_path / "sys/fs/cgroup" / name, [text])
    assert usable_cores(tmp_path) == expected
