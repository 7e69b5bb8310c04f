"""How many threads a machine gets, and how the tuner settles among them."""

import sys

import pytest

from fastnet.base import processor
from fastnet.engine.tuner import ThreadTuner, team_sizes

linux = pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such files")
CPU = processor.CPUS + "/cpu"


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Describe one with these files and logical cores."""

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


@linux
def test_affinity_and_joblibs_limit(machine, monkeypatch):
    assert machine({}, {0, 2, 5}) == [3, 2, 3]
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert machine({}) == [1, 2, 8]


@linux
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


@linux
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


@linux
def test_physical_performance_cores_come_first(machine):
    siblings = {f"{CPU}{n}/topology/thread_siblings_list": f"{n & 6}-{n | 1}" for n in range(6)}
    assert machine(siblings) == [5, 2, 8]
    assert machine({"sys/devices/cpu_core/cpus": "0-3,5"}) == [3, 2, 8]
    assert machine({}, {6, 7}) == [2, 2, 2]
    assert machine({f"{CPU}6/cpu_capacity": 1024, f"{CPU}7/cpu_capacity": 400}, {6, 7}) == [1, 2, 2]


@linux
def test_cache_sizes(machine):
    caches = [(1, "Instruction", "64K"), (1, "Data", "48K")]
    names = ("level", "type", "size")
    for index, values in enumerate(caches):
        machine({f"{CPU}0/cache/index{index}/{n}": v for n, v in zip(names, values, strict=True)})
    assert [processor.cache_bytes(level) for level in (1, 2)] == [48 * 1024, 512 * 1024]


@pytest.mark.parametrize(
    "seconds",
    [
        {2: 0.5, 1: 1},
        {2: 3, 1: 1},
        {8: 2, 4: 0.7, 2: 0.8, 1: 1},
        {8: 4, 4: 2, 2: 0.6, 1: 1},
        {6: 0.2, 3: 0.4, 1: 1},
    ],
    ids=str,
)
def test_the_tuner_settles_on_the_fastest_team(seconds):
    assert team_sizes(max(seconds)) == list(seconds)
    tuner, total = ThreadTuner(max(seconds), batch_rows=1), 0
    for _ in range(3000):
        total += seconds[tuner.threads]
        tuner.record(seconds[tuner.threads], 10**6)
    assert total < 1.02 * 3000 * min(seconds.values())
