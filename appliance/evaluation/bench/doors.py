"""What each door adds to a feature, and what grows with the state folder.

One daemon on a simulated robot is asked through every door with a usual state folder, and again with ten times as much.
Each figure is a median, from the caller's side. The tools run at the start of a mission, where they cost least.
A look or a map waits for new views, so calls in a row take a period of the cameras each, whatever the door.
"""

import os
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from appliance.errors import NavdError
from appliance.evaluation.bench import doors_callers as callers
from appliance.evaluation.bench import doors_features as features
from appliance.evaluation.bench import doors_stock as stock
from appliance.evaluation.bench.result import Benchmark, Options
from appliance.evaluation.testbed import Scene, Testbed
from appliance.ipc.answers import Result
from appliance.ipc.client import Client, Verb
from appliance.link.keys import PlannerKeys, RobotKeys

TRIALS = 7
SIZES = {"1x": 1, "10x": 10}
WATCHED_S = 4.0
SHIFT: tuple[Verb, ...] = ("pause", "resume", "cancel", "disarm", "arm")
METHODS = {
    "unix": "the Python client, with a new connection each time",
    "tls": "the same on TCP, with a handshake each time",
    "cli": "the whole command",
    "live": "from dialling a feed over TLS to its first edition",
    "link": "from a planner's call to its result, over CURVE on loopback",
    "mcp": "from the request on `navd mcp`'s input to the answer on its output",
}


def run(options: Options) -> list[Benchmark]:
    (folder := options.folder / "robot").mkdir()
    host_keys, robot_keys = PlannerKeys(options.folder / "host"), RobotKeys(folder)
    host_keys.trust(robot_keys.own().public)
    robot_keys.trust(host_keys.own().public)
    planner = callers.TimingPlanner(options.trials or TRIALS)
    with callers.hosting(planner, host_keys) as endpoint:
        tables: dict[str, dict[str, object]] = {
            "api": {"listen": "127.0.0.1:0", "tls": True},
            "planner": {"endpoint": endpoint},
            "mission": {"turn_budget": 10_000, "bundle": "search"},
        }
        with Testbed(folder, Scene(tables=tables)) as testbed:
            testbed.wait_for_status(lambda status: (status["location"] or {}).get("sure"), "a position")
            testbed.client.add_place("home")
            result = _walk(testbed)
            columns = []
            for size, times in SIZES.items():
                options.progress(f"Asking through every door, with {stock.in_words(times)}.")
                stock.fill(testbed, result, times)
                _restart_console(testbed)
                columns.append(list(_figures(testbed, planner, size, result["id"])))
    return [figure for row in zip(*columns, strict=True) for figure in row]


def _figures(testbed: Testbed, planner: callers.TimingPlanner, size: str, mission_id: str) -> Iterator[Benchmark]:
    def figure(door: str, feature: str, seconds: list[float]) -> Benchmark:
        return Benchmark(f"{door}_{feature}_{size}", "ms", 1e3 * statistics.median(seconds), method=METHODS[door])

    def timed(door: str, feature: str, ask: Callable[[], object]) -> Benchmark:
        return figure(door, feature, [_seconds(ask) for _ in range(planner.trials)])

    login = testbed.client.add_token("bench", "operator", replace=True)
    for door, client in (("unix", testbed.client), ("tls", Client.from_link(login["link"]))):
        yield from (timed(door, feature, ask) for feature, ask in features.requests(client, mission_id).items())
        shifts = [_shift(testbed, client) for _ in range(planner.trials)]
        yield from (figure(door, step, [shift[step] for shift in shifts]) for step in shifts[0])
    for feature, words in features.commands(mission_id).items():
        command = [sys.executable, "-P", "-m", "appliance", *words, f"--config={testbed.config_file}"]
        yield timed("cli", feature, partial(subprocess.run, command, check=True, stdout=subprocess.DEVNULL))
    page = callers.Page(testbed.client.access()["url"] or "", login["token"])
    yield from (timed("live", topic, partial(page.glance, topic)) for topic in callers.TOPICS)
    _walk(testbed)
    yield from (figure("link", tool, seconds) for tool, seconds in planner.seconds.items())
    testbed.rearm_when_able()
    with callers.mcp_client(testbed.config_file) as call:
        yield from (timed("mcp", tool, partial(call, tool)) for tool in features.TOOLS)

    console = Path(f"/proc/{testbed.client.status()['processes']['console']}")
    before_s = _cpu_s(console)
    page.watch(WATCHED_S)
    share = (_cpu_s(console) - before_s) / WATCHED_S
    yield Benchmark(f"console_cpu_{size}", "cores", share, method="the console process, with one page's feeds open")
    peak_mb = int((console / "status").read_text().partition("VmHWM:")[2].split()[0]) / 1e3
    yield Benchmark(f"console_peak_{size}", "MB", peak_mb, method=f"resident, with {stock.in_words(SIZES[size])}")


def _shift(testbed: Testbed, client: Client) -> dict[str, float]:
    """The seconds of each step that an operator takes, in their order."""
    testbed.rearm_when_able()
    steps: dict[str, Callable[[], object]] = {
        "start": partial(client.start_mission, "Look."),
        "correct": partial(client.correct, "Look again."),
        **{verb: partial(client.act, verb) for verb in SHIFT},
    }
    return {step: _seconds(act) for step, act in steps.items()}


def _walk(testbed: Testbed) -> Result:
    """One mission of the timing planner."""
    testbed.wait_for_status(lambda status: not status["planner"]["trouble"], "the planner")
    testbed.rearm_when_able()
    mission_id = testbed.client.start_mission("Look.")["id"]
    if (result := testbed.client.wait(mission_id))["outcome"] != "completed":
        raise NavdError(f"The mission that times the link ended as {result['outcome']}. {result['report']}")
    return result


def _restart_console(testbed: Testbed) -> None:
    """It reads its ledger only at its start. Its peak of memory starts afresh too."""
    os.kill(pid := testbed.client.status()["processes"]["console"], signal.SIGTERM)
    testbed.wait_for_status(lambda now: now["processes"].get("console", pid) != pid, "the console")
    testbed.wait_for_status(lambda now: not now["waiting_for"], "every process")


def _seconds(act: Callable[[], object]) -> float:
    began = time.perf_counter()
    act()
    return time.perf_counter() - began


def _cpu_s(process: Path) -> float:
    fields = (process / "stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
