"""What each door adds to a feature, and what grows with the state folder.

One daemon on a simulated robot is asked through every door with a usual state folder, and again with ten times as much.
Each figure is a median, from the caller's side. The tools run at the start of a mission, and last at the end of 2 km.
A look or a map waits for new views, so calls in a row take a period of the cameras each, whatever the door.
"""

import os
import signal
import statistics
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from appliance.evaluation.bench import doors_arms as arms
from appliance.evaluation.bench import doors_callers as callers
from appliance.evaluation.bench import doors_features as features
from appliance.evaluation.bench import doors_stock as stock
from appliance.evaluation.bench.result import Benchmark, Options
from appliance.evaluation.testbed import Scene, Testbed
from appliance.ipc.client import Client, Verb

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
    planner = callers.TimingPlanner(features.TOOLS, options.trials or TRIALS)
    with callers.hosting(planner, folder) as endpoint:
        tables: dict[str, dict[str, object]] = {
            "api": {"listen": "127.0.0.1:0", "tls": True},
            "planner": {"endpoint": endpoint},
            "mission": {"step_budget": 100_000, "turn_budget": 10_000, "time_budget_s": 86_400, "bundle": "asena"},
        }
        with Testbed(folder, Scene(tables=tables)) as testbed:
            testbed.wait_for_status(lambda status: (status["location"] or {}).get("sure"), "a position")
            testbed.client.add_place("home")
            result = callers.walk(testbed)
            columns = []
            for size, times in SIZES.items():
                options.progress(f"Asking through every door, with {stock.in_words(times)}.")
                stock.fill(testbed, result, times)
                _restart_console(testbed)
                columns.append(list(_figures(testbed, planner, size, result["id"])))
            options.progress("Walking 2 km on a stand-in, for the daemon to take up.")
            late = list(_after_a_long_walk(testbed, planner, options.folder / "long"))
    options.progress("Checking a G1's gestures.")
    gestures = [_figure(*timing) for timing in arms.timings(options.folder / "g1", planner.trials)]
    return [*(figure for row in zip(*columns, strict=True) for figure in row), *late, *gestures]


def _figure(size: str, door: str, feature: str, seconds: list[float]) -> Benchmark:
    return Benchmark(f"{door}_{feature}_{size}", "ms", 1e3 * statistics.median(seconds), method=METHODS[door])


def _figures(testbed: Testbed, planner: callers.TimingPlanner, size: str, mission_id: str) -> Iterator[Benchmark]:
    figure = partial(_figure, size)

    def timed(door: str, feature: str, ask: Callable[[], object]) -> Benchmark:
        return figure(door, feature, [callers.seconds(ask) for _ in range(planner.trials)])

    login = testbed.client.add_token("bench", "operator", replace=True)
    for door, client in (("unix", testbed.client), ("tls", Client.from_link(login["link"]))):
        yield from (timed(door, feature, ask) for feature, ask in features.requests(client, mission_id).items())
        shifts = [_shift(testbed, client) for _ in range(planner.trials)]
        yield from (figure(door, step, [shift[step] for shift in shifts]) for step in shifts[0])
    for feature, words in (features.commands(mission_id) | features.missions(testbed.folder / "look.py")).items():
        yield timed("cli", feature, partial(callers.navd, *words, f"--config={testbed.config_file}"))
    page = callers.Page(testbed.client.access()["url"] or "", login["token"])
    yield from (timed("live", topic, partial(page.glance, topic)) for topic in callers.TOPICS)
    callers.walk(testbed)
    yield from (figure("link", tool, seconds) for tool, seconds in planner.seconds.items())
    testbed.rearm_when_able()
    with callers.mcp_client(testbed.config_file, features.TOOLS) as call:
        yield from (timed("mcp", tool, partial(call, tool)) for tool in features.TOOLS)

    console = Path(f"/proc/{testbed.client.status()['processes']['console']}")
    before_s = _cpu_s(console)
    page.watch(WATCHED_S)
    share = (_cpu_s(console) - before_s) / WATCHED_S
    yield Benchmark(f"console_cpu_{size}", "cores", share, method="the console process, with one page's feeds open")
    peak_mb = int((console / "status").read_text().partition("VmHWM:")[2].split()[0]) / 1e3
    yield Benchmark(f"console_peak_{size}", "MB", peak_mb, method=f"resident, with {stock.in_words(SIZES[size])}")


def _after_a_long_walk(testbed: Testbed, planner: callers.TimingPlanner, folder: Path) -> Iterator[Benchmark]:
    """An MCP client's mission cannot be taken up after a restart, so only the link is timed."""
    mission_id = stock.leave_a_long_mission_open(testbed, folder)
    testbed.wait_for_status(lambda now: not (now["waiting_for"] or now["planner"]["trouble"]), "the planner")
    page = callers.Page(testbed.client.access()["url"] or "", testbed.client.add_token("late", "viewer")["token"])
    for topic in callers.TOPICS:
        yield _figure(
            "2km", "live", topic, [callers.seconds(partial(page.glance, topic)) for _ in range(planner.trials)]
        )
    testbed.client.act("arm")
    testbed.client.act("resume")
    callers.completed(testbed.client.wait(mission_id, through_pauses=True))
    yield from (_figure("2km", "link", tool, seconds) for tool, seconds in planner.seconds.items())


def _shift(testbed: Testbed, client: Client) -> dict[str, float]:
    """The seconds of each step that an operator takes, in their order."""
    testbed.rearm_when_able()
    steps: dict[str, Callable[[], object]] = {
        "start": partial(client.start_mission, "Look."),
        "correct": partial(client.correct, "Look again."),
        **{verb: partial(client.act, verb) for verb in SHIFT},
    }
    return {step: callers.seconds(act) for step, act in steps.items()}


def _restart_console(testbed: Testbed) -> None:
    """It reads its ledger only at its start. Its peak of memory starts afresh too."""
    os.kill(pid := testbed.client.status()["processes"]["console"], signal.SIGTERM)
    testbed.wait_for_status(lambda now: now["processes"].get("console", pid) != pid, "the console")
    testbed.wait_for_status(lambda now: not now["waiting_for"], "every process")


def _cpu_s(process: Path) -> float:
    fields = (process / "stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
