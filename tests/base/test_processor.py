"""The cores and cache sizes that are read from a machine's system files."""

import sys

import pytest

from fastnet.base import processor

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such files")
CPU = processor.CPUS + "/cpu"


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """A function that fakes a machine's system files and logical cores.

    It returns the thread limits when the caller asks for the default, for 2 and for 64.
    """

    def describe(files, cpus=range(8)):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n", "ascii")
        monkeypatch.setattr("os.sched_getaffinity", lambda _: set(cpus), raising=False)
        return [processor.thread_limit(count) for count in (None, 2, 64)]

    monkeypatch.setattr(processor, "ROOT", tmp_path)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    for name in ("_quota", "_fast_cores"):
        monkeypatch.setattr(processor, name, getattr(processor, name).__wrapped__)
    return describe


@linux_only
def test_affinity_and_joblibs_limit(machine, monkeypatch):
    assert machine({}, {0, 2, 5}) == [3, 2, 3]
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert machine({}) == [1, 2, 8]


@linux_only
@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "max 100000"}, 8),
        ({"cpu.max": "350000 100000"}, 3),
        ({"cpu.max": "20000 100000"}, 1),
        ({"pod/cpu.max": "400000 100000", "pod/job/cpu.max": "max 100000"}, 4),
        ({"other/cpu.max": "100000 100000"}, 8),
        ({"cpu/cpu.cfs_quota_us": 100000, "cpu/cpu.cfs_period_us": 50000}, 2),
        ({"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 50000}, 8),
    ],
)
def test_a_containers_quota(machine, files, cores):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    assert machine(files | {"proc/self/cgroup": "0::/pod/job"}) == [cores, min(cores, 2), cores]


@linux_only
@pytest.mark.parametrize(
    ("groups", "cores"),
    [
        ("5:memory:/tight\n4:cpu,cpuacct:/free\n3:cpuset:/tight\n0::/tight", 8),
        ("5:memory:/tight\n4:cpu,cpuacct:/my job", 3),
        ("0::/my pod", 4),
    ],
)
def test_only_the_cpu_controllers_group_sets_the_quota(machine, groups, cores):
    files = {"proc/self/cgroup": groups, "sys/fs/cgroup/my pod/cpu.max": "400 100"}
    for group, quota in {"tight": 100, "my job": 300}.items():
        files[f"sys/fs/cgroup/cpu/{group}/cpu.cfs_quota_us"] = quota
        files[f"sys/fs/cgroup/cpu/{group}/cpu.cfs_period_us"] = 100
    assert machine(files)[0] == cores


@linux_only
def test_physical_performance_cores_come_first(machine):
    siblings = {f"{CPU}{n}/topology/thread_siblings_list": f"{n & 6}-{n | 1}" for n in range(6)}
    assert machine(siblings) == [5, 2, 8]
    assert machine({"sys/devices/cpu_core/cpus": "0-3,5"}) == [3, 2, 8]
    assert machine({}, {6, 7}) == [2, 2, 2]
    assert machine({f"{CPU}6/cpu_capacity": 1024, f"{CPU}7/cpu_capacity": 400}, {6, 7}) == [1, 2, 2]


@linux_only
def test_cache_sizes(machine):
    caches = [(1, "Instruction", "64K"), (1, "Data", "48K")]
    names = ("level", "type", "size")
    for index, values in enumerate(caches):
        machine({f"{CPU}0/cache/index{index}/{n}": v for n, v in zip(names, values, strict=True)})
    assert [processor.cache_bytes(level) for level in (1, 2)] == [48 * 1024, 512 * 1024]
