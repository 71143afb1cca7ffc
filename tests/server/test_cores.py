import os

import pytest

from openset.cores import usable_cores

V1 = "4:memory:/pod\n2:cpu,cpuacct:/pod/box\n0::/"


def v1_limit(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": f"{quota}\n", f"{folder}/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/", {"cpu.max": "max 100000\n"}, 16),
        ("0::/", {"cpu.max": "200000 100000\n"}, 2),
        ("0::/", {"cpu.max": "25000 100000\n"}, 1),
        ("0::/", {"cpu.max": "3200000 100000\n"}, 16),
        ("0::/pod/box", {"pod/box/cpu.max": "max 100000\n", "pod/cpu.max": "250000 100000\n"}, 3),
        (V1, v1_limit("cpu", -1), 16),
        (V1, v1_limit("cpu", 400000), 4),
        (V1, v1_limit("cpu", -1) | v1_limit("cpu/pod/box", 100000), 1),
    ],
)
def test_the_tightest_limit_holds(tmp_path, monkeypatch, membership, files, cores):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(16)), raising=False)
    for name, text in {"../../../proc/self/cgroup": membership, **files}.items():
        path = (tmp_path / "sys/fs/cgroup" / name).resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    assert usable_cores(tmp_path) == cores


def test_a_system_with_neither_affinity_nor_control_groups_has_all_its_cores(tmp_path, monkeypatch):
    monkeypatch.delattr(os, "sched_getaffinity", raising=False)
    assert usable_cores(tmp_path) == os.cpu_count()
