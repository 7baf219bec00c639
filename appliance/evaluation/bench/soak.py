"""An hour of back-to-back missions, to see whether anything grows; then a crash and a restart, to see what is left."""

import contextlib
import json
import os
import re
import statistics
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from appliance.errors import InputError
from appliance.evaluation.bench.result import Benchmark, Options
from appliance.evaluation.drills import hall
from appliance.evaluation.testbed import Scene, Testbed
from firmware_bridge.sim import faults
from firmware_bridge.sim.control import SimControl

MINUTES = 60
MEASURED = "walk forward 1 m, turn left 90 degrees, walk 0.5 m, then return to the start"
FREE_TEXT = "go down the hall and wait by the far wall"
FREE_TEXT_S = 20.0  # A VLA of random weights never arrives.
ASTRAY_M = 1.5
LEAVING_S = 10.0
MIDDLE = (hall.LENGTH_M / 2, hall.WIDTH_M / 2, 0.0)

_BRAND = "NAVD_SOAK"


class Usage(NamedTuple):
    memory_mb: float  # Resident and private.
    descriptors: int
    shared_mb: float  # Mapped. What is resident rises until each ring has been written once round.


class Sample(NamedTuple):
    at_s: float
    outcome: str
    pids: dict[str, int]
    usage: dict[str, Usage]


def run(options: Options) -> list[Benchmark]:
    """--trials is a number of missions, in place of the hour. With --engine, every fourth mission is the VLA's."""
    tables = {"recording": {"size_cap_gb": 0.5}}  # Small enough for retention to be at work too.
    policy = {"policy": {"engine": str(options.engine)}} if options.engine else {}
    scene = Scene(hall.write_hall(options.folder), MIDDLE, tables={**tables, **policy})
    if options.out:
        try:
            options.out.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot keep evidence in {options.out}: {error.strerror}.") from None
    with Testbed(options.folder, scene) as testbed:
        samples = list(_missions(testbed, options))
        if options.out:
            _store(samples, options.out / "soak.json")
        return [*_figures(samples), *_orphans(testbed)]


def growth(values: Sequence[float]) -> float | None:
    """From the second quarter's median to the last quarter's. The first quarter is for caches to fill."""
    if not (quarter := len(values) // 4):
        return None
    return statistics.median(values[-quarter:]) - statistics.median(values[quarter : 2 * quarter])


def usage(pid: int) -> Usage:
    process = Path("/proc", str(pid))
    (private_kb,) = re.findall(r"RssAnon:\s+(\d+)", (process / "status").read_text())
    spans = re.findall(r"^(\w+)-(\w+) ...s ", (process / "maps").read_text(), re.MULTILINE)
    shared = sum(int(end, 16) - int(start, 16) for start, end in spans)
    return Usage(int(private_kb) / 1024, len(list((process / "fd").iterdir())), shared / 2**20)


def branded(brand: str) -> set[int]:
    """The living processes that inherited this value in their environment, whoever their parent is now."""
    found = set()
    for environment in Path("/proc").glob("[0-9]*/environ"):
        with contextlib.suppress(OSError):
            if os.fsencode(f"{_BRAND}={brand}") in environment.read_bytes().split(b"\0"):
                found.add(int(environment.parent.name))
    return found


def _missions(testbed: Testbed, options: Options) -> Iterator[Sample]:
    simulator, began, count = SimControl(testbed.endpoint), time.monotonic(), 0
    while count < options.trials if options.trials else time.monotonic() - began < 60 * MINUTES:
        count += 1
        _make_ready(testbed, simulator)
        outcome = _walk(testbed, free_text=options.engine is not None and count % 4 == 0)
        pids = testbed.wait_for_status(lambda status: not status["waiting_for"], "every process")["processes"]
        yield Sample(time.monotonic() - began, outcome, pids, {name: usage(pid) for name, pid in pids.items()})
        options.progress(f"Mission {count}, at {(time.monotonic() - began) / 60:.1f} min: {outcome}.")


def _make_ready(testbed: Testbed, simulator: SimControl) -> None:
    client = testbed.client
    if client.status()["mission"]:
        client.act("cancel")
    simulator.inject(faults.Battery(charge=0.9))
    simulator.inject(faults.Heat(celsius=40))
    if abs(simulator.status().true_pose.y - MIDDLE[1]) > ASTRAY_M:
        client.act("disarm")
        time.sleep(2)  # While navd is still sending zeros, being carried is an odometry jump.
        simulator.inject(faults.PutBack())
        time.sleep(2)
    client.act("clear")
    client.act("arm")


def _walk(testbed: Testbed, free_text: bool) -> str:
    deadline = time.monotonic() + FREE_TEXT_S
    for update in testbed.client.run_mission(FREE_TEXT if free_text else MEASURED):
        if "outcome" in update:
            return "given to the VLA" if free_text and update["policy_steps"] else str(update["outcome"])
        if free_text and time.monotonic() > deadline and not update["ending"]:
            testbed.client.act("cancel")
    return "lost"


def _figures(samples: Sequence[Sample]) -> Iterator[Benchmark]:
    failed = sum(sample.outcome not in ("completed", "given to the VLA") for sample in samples)
    restarts = len({pid for sample in samples for pid in sample.pids.values()}) - len(samples[0].pids)
    yield Benchmark("soak_length", "min", samples[-1].at_s / 60, method=f"{len(samples)} missions")
    yield Benchmark("soak_failed_missions", "missions", failed)
    yield Benchmark("soak_restarts", "processes", restarts, method="a restart would hide growth")
    for name, last in samples[-1].usage.items():
        for index, (what, unit) in enumerate((("memory", "MB"), ("descriptors", "files"), ("shared", "MB"))):
            grown = growth([sample.usage[name][index] for sample in samples])
            method = "needs four missions" if grown is None else f"second quarter to last; ended at {last[index]:.0f}"
            yield Benchmark(f"soak_{name}_{what}_growth", unit, grown, method=method)


def _orphans(testbed: Testbed) -> Iterator[Benchmark]:
    def count(after: str, alive: bool) -> Benchmark:
        deadline = time.monotonic() + LEAVING_S
        expected = set(testbed.client.status()["processes"].values()) if alive else set()
        while (strays := branded(brand) - expected) and time.monotonic() < deadline:
            time.sleep(0.1)
        seen = expected <= branded(brand)  # Otherwise a count of none would mean nothing.
        method = f"given {LEAVING_S:g} s to leave" if seen else "the daemon's processes cannot be told from others"
        return Benchmark(f"soak_orphans_after_{after}", "processes", len(strays) if seen else None, method=method)

    os.environ[_BRAND] = brand = str(testbed.folder)
    try:
        testbed.restart_daemon()
        yield count("start", alive=True)
        testbed.daemon.process.kill()
        yield count("crash", alive=False)
        testbed.restart_daemon()
        yield count("restart", alive=True)
        testbed.daemon.end()
        yield count("exit", alive=False)
    finally:
        del os.environ[_BRAND]


def _store(samples: Sequence[Sample], file: Path) -> None:
    rows = [
        sample._asdict() | {"usage": {name: used._asdict() for name, used in sample.usage.items()}}
        for sample in samples
    ]
    file.write_text(json.dumps({"version": 1, "samples": rows}))
