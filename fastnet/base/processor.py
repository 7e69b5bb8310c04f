"""Ask the operating system about the processor: its cores, our share of them, and its caches."""

import math
import os
import re
import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

ROOT = Path("/")  # where system files are read from
CPUS = "sys/devices/system/cpu"
USUAL_CACHES = {1: 32 * 1024, 2: 512 * 1024}  # bytes by level, if the system does not say
# Some CPUs mix fast *performance* cores with slow efficiency cores. A core counts as slow if Linux
# rates its capacity below this share of the fastest core's.
SLOW_CORE = 0.8


def _text(path: str) -> str:
    """Return the text of a system file, or "" if it cannot be read."""
    try:
        return os.fsdecode((ROOT / path).read_bytes())
    except OSError:
        return ""


def _words(path: str) -> list[str]:
    return _text(path).split()


@cache
def _sysctl(name: str) -> int:
    """Return a macOS system value, or 0 on other systems and for unknown names."""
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
    """Count the cores that this process may run on and has the CPU quota to keep busy.

    The quota matters because threads use it up even while they wait for one another.
    """
    return int(max(min(len(_allowed_cpus()), _quota()), 1))


def _listed_cpus(path: str) -> set[int]:
    """Read CPU numbers from a file that lists them in the form 0-3,8."""
    runs = (run.split("-") for word in _words(path) for run in word.split(","))
    return {cpu for run in runs for cpu in range(int(run[0]), int(run[-1]) + 1)}


@cache
def _fast_cores(cpus: frozenset[int]) -> int:
    """Count the physical performance cores among these logical CPUs."""
    if sys.platform == "win32":
        import psutil

        return int(psutil.cpu_count(logical=False) or len(cpus))
    # Intel lists its performance cores, and Arm rates each core.
    cpus = cpus & _listed_cpus("sys/devices/cpu_core/cpus") or cpus
    ratings = {cpu: int("".join(_words(f"{CPUS}/cpu{cpu}/cpu_capacity")) or 1) for cpu in cpus}
    fast = [cpu for cpu in cpus if ratings[cpu] >= SLOW_CORE * max(ratings.values())]
    # Hyperthreads of one physical core have the same list of siblings, so they count once.
    cores = {(*_words(f"{CPUS}/cpu{cpu}/topology/thread_siblings_list"),) or cpu for cpu in fast}
    return _sysctl("hw.perflevel0.physicalcpu") or _sysctl("hw.physicalcpu") or len(cores)


def thread_limit(requested: int | None) -> int:
    """Return the most threads to start.

    If the caller requests no number, OMP_NUM_THREADS decides, which is how joblib and Dask limit
    their workers. Otherwise there is one thread for each physical performance core, because threads
    wait for the slowest of them, and two on one core share its vector units.
    """
    if requested is None:
        limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]
        requested = int(limit) if limit.isdecimal() else 0
    return min(requested or _fast_cores(_allowed_cpus()), usable_cores())


def cache_bytes(level: int) -> int:
    """Return the size of the level 1 or level 2 data cache.

    It is always the first core's, whichever core we run on, so that every process agrees.
    """
    for index in range(4):
        folder = f"{CPUS}/cpu0/cache/index{index}"
        holds_data = _words(f"{folder}/type") != ["Instruction"]
        if holds_data and _words(f"{folder}/level") == [str(level)]:
            with suppress(ValueError):
                return 1024 * int("".join(_words(f"{folder}/size")).removesuffix("K"))
    name = "l1dcachesize" if level == 1 else "l2cachesize"
    return _sysctl(f"hw.perflevel0.{name}") or _sysctl(f"hw.{name}") or USUAL_CACHES[level]
