"""The `race` fixture, and the tables that follow a run."""

import statistics
import time

import pytest
from peak import fma_peak

RACES, FIGURES = [], []
SETTLE_SECONDS = 0.15  # for a peer's idle threads to stop spinning


def repeat(call, repeats):
    for _ in range(repeats):
        result = call()
    return result


def timed(call, repeats=1):
    time.sleep(SETTLE_SECONDS)
    began = time.perf_counter()
    result = repeat(call, repeats)
    return (time.perf_counter() - began) / repeats, result


@pytest.fixture
def race(benchmark, request):
    """Run fastnet and its rivals in turn. The median ratio to the fastest rival counts."""

    def run(
        ours, rivals, target=None, flops=None, rounds=5, repeats=1, estimates=None, peak_target=None
    ):
        times, results = {name: [] for name in rivals}, {}

        def run_rivals():
            for name, rival in rivals.items():
                seconds, results[name] = timed(rival, repeats)
                times[name].append(seconds)
            time.sleep(SETTLE_SECONDS)

        ours()
        result = benchmark.pedantic(lambda: repeat(ours, repeats), setup=run_rivals, rounds=rounds)
        if benchmark.stats:
            own = [seconds / repeats for seconds in benchmark.stats.stats.data]
            medians = {name: statistics.median(each) for name, each in times.items()}
            best = min(medians, key=medians.get)
            benchmark.extra_info.update(
                case=request.node.name.removeprefix("test_"),
                seconds=statistics.median(own),
                ratio=statistics.median(b / a for a, b in zip(own, times[best], strict=False)),
                rivals=medians,
                estimates=estimates or {},
                target=target,
                peak_target=peak_target,
                peak_share=flops and flops / statistics.median(own) / fma_peak(),
            )
            RACES.append(benchmark.extra_info)
        return result, results

    return run


@pytest.fixture
def figure(benchmark, request):
    """Record a figure that is worked out from the benchmark's median seconds."""

    def record(unit, from_seconds):
        if benchmark.stats:
            benchmark.extra_info[unit] = value = from_seconds(benchmark.stats.stats.median)
            FIGURES.append((request.node.name.removeprefix("test_"), value, unit))

    return record


def _duration(seconds):
    size, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "us")
    return f"{seconds * size:.3g} {unit}"


def pytest_terminal_summary(terminalreporter):
    write = terminalreporter.write_line
    if FIGURES:
        terminalreporter.section("figures")
    for case, value, unit in FIGURES:
        write(f"{case:<52}{value:>14,.{2 if value < 100 else 0}f} {unit}")
    if RACES:
        terminalreporter.section(
            f"against the fastest peer (FMA peak {fma_peak() / 1e9:.0f} GFLOP/s)"
        )
        write(
            f"{'case':<44}{'fastnet':>9}{'ratio':>8}{'target':>8}{'of peak':>9}"
            "          peers (~: from a short run)"
        )
    for row in RACES:
        target = f"{row['target']:g}x" if row["target"] else ""
        share = f"{row['peak_share']:.0%}" if row["peak_share"] else ""
        peers = [f"{name} {_duration(each)}" for name, each in row["rivals"].items()]
        peers += [f"{name} ~{_duration(each)}" for name, each in row["estimates"].items()]
        missed = row["ratio"] < (row["target"] or 0)
        if row["peak_target"]:
            target, missed = f"{row['peak_target']:.0%}", row["peak_share"] < row["peak_target"]
        write(
            f"{row['case']:<44}{_duration(row['seconds']):>9}{row['ratio']:>7.2f}x{target:>8}"
            f"{share:>9}{'MISSED' if missed else '':>8}  {', '.join(peers)}"
        )
