"""What the operating system says of the processor: its cores, our share of them, and its caches."""

import math
import os
import re
import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

ROOT = Path("/")
CPUS = "sys/devices/system/cpu"
USUAL_CACHES = {1: 32 * 1024, 2: 512 * 1024}  # where the system does not say
SLOW_CORE = 0.8  # of the fastest core's capacity


def _text(path: str) -> str:
    try:
        return os.fsdecode((ROOT / path).read_bytes())
    except OSError:
        return ""


def _words(path: str) -> list[str]:
    return _text(path).split()


@cache
def _sysctl(name: str) -> int:
    """0 unless this is a Mac that knows the name."""
    with suppress(OSError, ValueError):
        if sys.platform == "darwin":
            return int(subprocess.run(["/usr/sbin/sysctl", "-n", name], capture_output=True).stdout)
    return 0


def _allowed_cpus() -> frozenset[int]:
    if hasattr(os, "sched_getaffinity"):
        return frozenset(os.sched_getaffinity(0))
    return frozenset(range(os.cpu_count() or 1))


def _cpu_groups() -> set[PurePosixPath]:
    """Return the control groups that can limit our CPU time: our own, and those above it."""
    paths: dict[str, str] = {}
    for controllers, path in re.findall(r"(?m)^\d+:([^:]*):(.*)$", _text("proc/self/cgroup")):
        paths |= dict.fromkeys(controllers.split(","), path)
    # Version 1 has a line for each controller. Version 2 has one line, which names none.
    own = PurePosixPath(paths.get("cpu") or paths.get("") or "/")
    return {own, *own.parents}


@cache
def _quota() -> float:
    """Return the number of cores' worth of time that the strictest control group allows."""
    quotas = [math.inf]
    for group in _cpu_groups():
        version_1 = f"sys/fs/cgroup/cpu/{group}/cpu.cfs"
        times = _words(f"sys/fs/cgroup/{group}/cpu.max")
        times = times or _words(f"{version_1}_quota_us") + _words(f"{version_1}_period_us")
        if len(times) == 2 and all(map(str.isdecimal, times)):
            quotas.append(int(times[0]) / int(times[1]))
    return min(quotas)


def usable_cores() -> int:
    """Those that this process may run on, and may keep busy. Waiting threads use up a quota too."""
    return int(max(min(len(_allowed_cpus()), _quota()), 1))


def _listed_cpus(path: str) -> set[int]:
    """From text such as 0-3,8."""
    runs = (run.split("-") for word in _words(path) for run in word.split(","))
    return {cpu for run in runs for cpu in range(int(run[0]), int(run[-1]) + 1)}


@cache
def _fast_cores(cpus: frozenset[int]) -> int:
    if sys.platform == "win32":
        import psutil

        return int(psutil.cpu_count(logical=False) or len(cpus))
    # Intel lists its performance cores, and Arm rates each core.
    cpus = cpus & _listed_cpus("sys/devices/cpu_core/cpus") or cpus
    ratings = {cpu: int("".join(_words(f"{CPUS}/cpu{cpu}/cpu_capacity")) or 1) for cpu in cpus}
    fast = [cpu for cpu in cpus if ratings[cpu] >= SLOW_CORE * max(ratings.values())]
    cores = {(*_words(f"{CPUS}/cpu{cpu}/topology/thread_siblings_list"),) or cpu for cpu in fast}
    return _sysctl("hw.perflevel0.physicalcpu") or _sysctl("hw.physicalcpu") or len(cores)


def thread_limit(requested: int | None) -> int:
    """The most threads to start. joblib and Dask cap their workers through OMP_NUM_THREADS.

    Unasked, it is one for each physical performance core. Threads wait for the slowest of them,
    and two on one core share its vector units.
    """
    if requested is None:
        limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]
        requested = int(limit) if limit.isdecimal() else 0
    return min(requested or _fast_cores(_allowed_cpus()), usable_cores())


def cache_bytes(level: int) -> int:
    """The data cache of the first core, whichever we run on, so that every process agrees."""
    for index in range(4):
        folder = f"{CPUS}/cpu0/cache/index{index}"
        if _words(f"{folder}/level") == [str(level)] and _words(f"{folder}/type") != [
            "Instruction"
        ]:
            with suppress(ValueError):
                return 1024 * int("".join(_words(f"{folder}/size")).removesuffix("K"))
    name = "l1dcachesize" if level == 1 else "l2cachesize"
    return _sysctl(f"hw.perflevel0.{name}") or _sysctl(f"hw.{name}") or USUAL_CACHES[level]
