"""What navd costs before it does anything: its quickest commands, a start of the daemon, and the daemon at rest.

The simulator is up throughout, and is not counted. Memory is given twice. Summed PSS counts a page that several
processes share once, so it is what the daemon takes from the machine. Summed RSS counts that page in each of them.
"""

import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from appliance.evaluation.bench.result import Benchmark, Options
from appliance.evaluation.testbed import Scene, Testbed

STARTS = 5
RUNS_PER_START = 4  # Of each command.
SETTLING_S = 35.0  # Until the rings have been written once round, and the recorder's backlog is full.
IDLE_S = 10.0


class Start(NamedTuple):
    ready_s: float
    armable_s: float
    cpu_s: float


def run(options: Options) -> list[Benchmark]:
    starts = options.trials or STARTS
    with Testbed(options.folder, Scene()) as testbed:
        options.progress(f"Starting the daemon {starts} times, and once more with nothing compiled.")
        figures = [*_starts([_start(testbed) for _ in range(starts)])]
        figures += _commands(testbed, RUNS_PER_START * starts)
        options.progress("Watching it at rest.")
        time.sleep(SETTLING_S)
        figures += _idle(testbed, "disarmed")
        testbed.rearm_when_able()
        figures += _idle(testbed, "armed")
        first = _start(testbed, NUMBA_CACHE_DIR=options.folder / "numba")
    method = f"with Numba's cache empty; {first.cpu_s:.0f} s of CPU"
    return [*figures, Benchmark("daemon_first_start", "s", first.ready_s, method=method)]


def cpu_s(pid: int) -> float:
    """Of the threads that it has now."""
    return sum(int(file.read_text().split()[0]) for file in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def memory_mb(pid: int, measure: str) -> float:
    """`measure` is Pss or Rss."""
    (kilobytes,) = re.findall(rf"^{measure}:\s+(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.MULTILINE)
    return int(kilobytes) * 1024 / 1e6


def _cpu_of_ended_children_s(pid: int) -> float:
    """Such as the interpreter that imports for the litter."""
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[13:15]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def _start(testbed: Testbed, **environment: object) -> Start:
    testbed.daemon.end()
    began = time.monotonic()
    testbed.spawn_daemon(**environment)
    status = testbed.wait_for_status(lambda status: status["processes"] and not status["waiting_for"], "a start", 300)
    ready_s, pids = time.monotonic() - began, status["processes"]
    spent_s = sum(map(cpu_s, pids.values())) + _cpu_of_ended_children_s(pids["watchdog"])
    testbed.wait_for_daemon()
    return Start(ready_s, time.monotonic() - began, spent_s)


def _starts(starts: list[Start]) -> Iterator[Benchmark]:
    ready_s, armable_s, spent_s = map(statistics.median, zip(*starts, strict=True))
    method = f"median of {len(starts)} on {len(os.sched_getaffinity(0))} cores, from the process's start"
    yield Benchmark("daemon_ready", "s", ready_s, method=f"{method} until every child is ready")
    yield Benchmark("daemon_ready_cpu", "s", spent_s, method="of all its processes, until then")
    yield Benchmark("daemon_armable", "s", armable_s, method="until it has also mapped a second of LiDAR sweeps")


def _commands(testbed: Testbed, runs: int) -> Iterator[Benchmark]:
    def once_ms(*arguments: str) -> float:
        began = time.monotonic()
        subprocess.run([sys.executable, "-P", "-m", "appliance", *arguments], check=True, stdout=subprocess.DEVNULL)
        return 1000 * (time.monotonic() - began)

    for name, arguments in {"help": ["--help"], "status": ["status", f"--config={testbed.config_file}"]}.items():
        median_ms = statistics.median(once_ms(*arguments) for _ in range(runs))
        yield Benchmark(f"cli_{name}", "ms", median_ms, method=f"median of {runs} processes, beside a running daemon")


def _idle(testbed: Testbed, state: str) -> Iterator[Benchmark]:
    pids: Mapping[str, int] = testbed.wait_for_status(lambda status: status["state"] == state, state)["processes"]
    before, began = {name: cpu_s(pid) for name, pid in pids.items()}, time.monotonic()
    time.sleep(IDLE_S)
    cores = {name: (cpu_s(pid) - before[name]) / (time.monotonic() - began) for name, pid in pids.items()}
    pss_mb, rss_mb = ({name: memory_mb(pid, measure) for name, pid in pids.items()} for measure in ("Pss", "Rss"))
    yield Benchmark(f"idle_{state}_cpu", "cores", sum(cores.values()), method=f"over {IDLE_S:g} s")
    yield Benchmark(f"idle_{state}_pss", "MB", sum(pss_mb.values()), method="summed; shared pages count once")
    yield Benchmark(f"idle_{state}_rss", "MB", sum(rss_mb.values()), method="summed; shared pages count in each")
    for name in pids:
        yield Benchmark(f"idle_{state}_{name}_cpu", "cores", cores[name])
        yield Benchmark(f"idle_{state}_{name}_pss", "MB", pss_mb[name], method=f"RSS {rss_mb[name]:.0f} MB")
