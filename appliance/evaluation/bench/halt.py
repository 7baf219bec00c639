"""How long a stop takes in software, and how punctual the control loop is, with inference running.

A simulated robot turns on the spot. At a random moment this process sends the stop that `navd stop` sends. The body
process notes when the bridge has taken the zero, and the control loop notes each tick's lateness; both are read from
the recordings afterwards. No sensor, vendor SDK or braking is in these figures.
"""

import contextlib
import os
import random
import time
from bisect import bisect_left
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from appliance.errors import NavdError
from appliance.evaluation.bench.load import inference
from appliance.evaluation.bench.result import Benchmark, Options
from appliance.evaluation.testbed import Scene, Testbed
from appliance.field.drills.evidence import percentile
from appliance.ipc import stopping
from appliance.recording import entries
from appliance.recording.reader import read_messages

TRIALS = 60
SENDER_PRIORITY = 50  # Below control, body and the watchdog.

Company = Callable[[Testbed], contextlib.AbstractContextManager[object]]  # What else goes on meanwhile.


class Series(NamedTuple):
    realtime: bool
    halts_ms: list[float]
    lateness_ms: list[float]


def run(options: Options) -> list[Benchmark]:
    with inference(options):
        series = [measure(options, "realtime", Scene())]
        if series[0].realtime:
            series.append(measure(options, "normal", Scene(realtime=False)))
    return [*figures(series[0], ""), *(figure for one in series[1:] for figure in figures(one, "_normal"))]


def figures(series: Series, suffix: str) -> list[Benchmark]:
    how = "under SCHED_FIFO" if series.realtime else "at normal priority"
    stops, ticks = f"{len(series.halts_ms)} stops {how}", f"{len(series.lateness_ms):,} ticks {how}"
    return [
        Benchmark(f"halt_p95{suffix}", "ms", percentile(series.halts_ms, 95), method=stops),
        Benchmark(f"halt_max{suffix}", "ms", max(series.halts_ms), method=stops),
        Benchmark(f"tick_late_p99{suffix}", "ms", percentile(series.lateness_ms, 99), method=ticks),
    ]


def measure(options: Options, name: str, scene: Scene, company: Company = contextlib.nullcontext) -> Series:
    folder, trials = options.folder / name, options.trials or TRIALS
    folder.mkdir()
    with Testbed(folder, scene) as testbed, company(testbed):
        realtime = testbed.client.status()["realtime"]
        options.progress(f"Stopping a simulated robot {trials} times, {'with' if realtime else 'without'} SCHED_FIFO.")
        stops_ns = [_stop_once(testbed) for _ in range(trials)]
    zeros_ns, lateness_ns = read_zeros_and_lateness(folder / "recordings")
    if zeros_ns[-1:] < stops_ns[-1:] or len(zeros_ns) < trials:
        raise NavdError("The recordings do not show a zero for every stop, so there is no figure.")
    halts_ms = [(zeros_ns[bisect_left(zeros_ns, stop_ns)] - stop_ns) / 1e6 for stop_ns in stops_ns]
    return Series(realtime, halts_ms, [late_ns / 1e6 for late_ns in lateness_ns])


def _stop_once(testbed: Testbed) -> int:
    client = testbed.client
    testbed.rearm()
    client.start_mission("turn around")
    testbed.wait_for_motion()
    time.sleep(random.uniform(0.1, 0.3))
    testbed.wait_for_motion()
    with _undisturbed():
        sent_ns = time.monotonic_ns()
        if not all(stopping.stop([testbed.runtime])):
            raise NavdError("A stop was not acknowledged.")
    return sent_ns


@contextlib.contextmanager
def _undisturbed() -> Iterator[None]:
    """Otherwise the load can hold up this process between reading the clock and sending the stop."""
    with contextlib.suppress(PermissionError):
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(SENDER_PRIORITY))
    try:
        yield
    finally:
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))


def read_zeros_and_lateness(recordings: Path) -> tuple[list[int], list[int]]:
    """Files overlap a little, so messages are told apart by their stamps."""
    zeros_ns, lateness_ns = set(), {}
    for file in recordings.glob("*.mcap"):
        for message in read_messages(file, ("/halt", entries.TICK)):
            if message.topic == "/halt":
                zeros_ns.add(message.content["zero_sent_ns"])
            elif message.content["late_ns"] is not None:
                lateness_ns[message.stamp_ns] = message.content["late_ns"]
    return sorted(zeros_ns), list(lateness_ns.values())
