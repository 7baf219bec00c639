"""`navd log` from the command line, on a recording of two hours and on one a tenth as long.

Both repeat one real mission, whose every copy is later on the wall clock, as after a reboot. So all messages are as
the daemon wrote them, and replay checks every tick. Replay is the slowest, so it gets the first half of each file.
"""

import itertools
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from appliance.errors import NavdError
from appliance.evaluation.bench.result import Benchmark, Options
from appliance.evaluation.testbed import Scene, Testbed
from appliance.recording.entries import SECOND_NS
from appliance.recording.names import mission_path
from appliance.recording.reader import Flaw, Stored, read_messages, read_records
from appliance.recording.recovery import rewrite

MINUTES = 120
WALK = "walk forward 1.5 m, turn around, walk 1.5 m, turn around"

# A child's peak memory starts at its parent's, so a bare interpreter stands between us and the command.
_METER = """
import os, sys
_, status, usage = os.wait4(os.spawnv(os.P_NOWAIT, sys.executable, [sys.executable, *sys.argv[1:]]), 0)
print(usage.ru_maxrss, usage.ru_utime + usage.ru_stime, file=sys.stderr)
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Run(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float
    document: dict[str, Any]


def run(options: Options) -> list[Benchmark]:
    """--trials counts the minutes of the longer recording."""
    options.progress("Recording a simulated walk with one stop.")
    mission, long_s = record(options.folder / "robot"), 60 * (options.trials or MINUTES)
    return [
        *_measure(options, mission, "small", long_s / 10),
        *_measure(options, mission, "large", long_s),
    ]


def record(folder: Path) -> Path:
    folder.mkdir()
    with Testbed(folder, Scene()) as testbed:
        client = testbed.client
        testbed.rearm()
        mission_id = client.start_mission(WALK)["id"]
        testbed.wait_for_status(lambda status: status["pose"]["x"] > 0.5, "half a metre of the walk")
        client.act("stop")
        testbed.wait_for(lambda: testbed.truth().speed < 0.01, "the robot to come to rest")
        for step in ("clear", "arm", "resume"):
            client.act(step)
        result = client.wait(mission_id, through_pauses=True)
    if result["outcome"] != "completed":
        raise NavdError(f"The walk was not completed, so there is no figure. {result['reason']}")
    return mission_path(folder / "recordings", mission_id)


def repeat(mission: Path, out: Path, seconds: float) -> float:
    """Write about that many seconds of it, in whole copies. Returns how many it is."""
    times_ns = [message.log_time_ns for message in read_messages(mission)]
    length_ns = max(times_ns) - min(times_ns)
    copies = max(round(seconds * SECOND_NS / length_ns), 1)
    with out.open("wb") as stream:
        rewrite(itertools.chain.from_iterable(_later(mission, copy * length_ns) for copy in range(copies)), stream)
    return copies * length_ns / SECOND_NS


def _later(mission: Path, by_ns: int) -> Iterator[Stored]:
    metadata = None
    for stored in read_records(mission):
        assert not isinstance(stored, Flaw)  # It has been read whole already.
        metadata = metadata or stored.metadata | {"wall_offset_ns": str(int(stored.metadata["wall_offset_ns"]) + by_ns)}
        _, schema, channel, log_time_ns, publish_time_ns, data = stored
        yield Stored(metadata, schema, channel, log_time_ns + by_ns, publish_time_ns + by_ns, data)


def _measure(options: Options, mission: Path, size: str, seconds: float) -> Iterator[Benchmark]:
    recording, page, copy = (options.folder / f"{size}{suffix}" for suffix in (".mcap", ".html", ".recovered.mcap"))
    options.progress(f"Repeating it for {seconds / 60:g} minutes.")
    seconds = repeat(mission, recording, seconds)

    def figures(tool: str, *more: str) -> Iterator[Benchmark]:
        options.progress(f"Running `navd log {tool}`.")
        done = _navd("log", tool, str(recording), *more)
        what = f"{seconds / 60:.1f} min, {recording.stat().st_size / 1e6:,.0f} MB, of one simulated mission repeated"
        method = f"{what}; {_found(done.document)}; {done.wall_s:.1f} s ({done.cpu_s:.1f} of CPU), start-up included"
        yield Benchmark(f"log_{tool}_{size}", "x real", seconds / done.wall_s, method=method)
        yield Benchmark(f"log_{tool}_{size}_peak", "MB", done.peak_mb)

    yield from figures("explain")
    yield from figures("report", f"--out={page}")
    yield from figures("recover", f"--out={copy}")
    copy.unlink()
    os.truncate(recording, recording.stat().st_size // 2)
    seconds /= 2
    yield from figures("replay")
    recording.unlink()


def _found(document: dict[str, Any]) -> str:
    if "stops" in document:
        return f"{len(document['stops']):,} stops"
    return f"{document['ticks']:,} ticks" if "ticks" in document else f"{document['messages']:,} messages"


def _navd(*arguments: str) -> Run:
    command = [sys.executable, "-S", "-c", _METER, "-P", "-m", "appliance", *arguments, "--json"]
    began_s = time.perf_counter()
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    wall_s = time.perf_counter() - began_s
    if done.returncode:
        raise NavdError(f"`navd {' '.join(arguments)}` failed, so there is no figure: {done.stdout[:300]}")
    peak_kb, cpu_s = map(float, done.stderr.split()[-2:])
    return Run(wall_s, cpu_s, peak_kb / 1e3, json.loads(done.stdout))
