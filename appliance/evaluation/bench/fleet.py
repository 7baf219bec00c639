"""One planner host and a hundred robots.

The host is `navd planner serve` as it is deployed: keys, Anthropic's SDK, caps, the ledger and metrics. Each robot is
the link's own end on a keyed socket, and answers every call with four pictures. What the host adds is the time from a
robot's result to its next call, less the time for which the model held the request. So it includes the pictures'
upload on loopback, and whatever this process and the stand-in take from the host's cores.
"""

import contextlib
import heapq
import os
import random
import selectors
import socket
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from appliance.errors import NavdError
from appliance.evaluation.bench import stand_in
from appliance.evaluation.bench.result import Benchmark, Options
from appliance.evaluation.testbed import Service
from appliance.field.drills.evidence import percentile
from appliance.link import wire
from appliance.link.keys import PlannerKeys
from appliance.link.messages import Briefing, Note, Picture, Text, ToolCall, ToolResult
from appliance.link.robot_end import HEARTBEAT_NS, RobotEnd
from appliance.mission.settings import MissionSettings
from appliance.mission.tools import tool_specs
from appliance.planner.spending import settings
from firmware_bridge.keyed_socket import ClientKeys, KeyedClient, KeyPair

ROBOTS = 100
CALLS = 24  # By each robot. The last two are made after the conversation has filled up and begun again.
WALK_S = 3.0
PICTURE_BYTES = 20_000
PATIENCE_S = 120.0

_CONFIG = "[prices.stand-in]\ninput = 5\noutput = 25\n[caps]\nmission_usd = 1e6\nday_usd = 1e6\n"
_VIEWS = (Text(text="The view ahead:"), Picture(jpeg=random.Random(0).randbytes(PICTURE_BYTES))) * 4


class _Robot:
    def __init__(self, endpoint: str, keys: ClientKeys) -> None:
        self.socket = KeyedClient(endpoint, keys, wire.MAX_FRAME_BYTES)
        self.end = RobotEnd(boot=os.urandom(8).hex())
        self.added_ms: list[float] = []
        self.freezes = False  # In the middle of sending its first pictures, and for good.
        self.is_frozen = False
        self._walk: tuple[float, ToolCall] | None = None
        self._sent_s: float | None = None
        self._held_s = 0.0

    def brief(self, instruction: str) -> None:
        mission = MissionSettings()
        budgets = mission.model_dump(include={"profile", "step_budget", "turn_budget", "time_budget_s"})
        tools = tool_specs(mission, has_policy=True)
        self.end.open_mission(
            Briefing(mission_id=os.urandom(8).hex(), instruction=instruction, robot="go2", tools=tools, **budgets)
        )

    def step(self) -> None:
        if self._walk and time.monotonic() >= self._walk[0]:
            (_, call), self._walk, self._sent_s = self._walk, None, time.monotonic()
            self.end.send(ToolResult(call_id=call.call_id, ok=True, status={"outcome": "arrived"}, evidence=_VIEWS))
        while not self.is_frozen:  # The descriptor signals only an edge, so the last act must be a look.
            for frame in self.socket.receive():
                self._hear(self.end.receive(frame, time.monotonic_ns()))
            if not (frames := self.end.frames(time.monotonic_ns())):
                return
            for frame in frames:
                self.socket.send(frame)
            self.is_frozen = self.freezes and self._sent_s is not None

    def _hear(self, message: object) -> None:
        if isinstance(message, Note) and message.usage.input_tokens:
            self._held_s = float(message.text)
        elif isinstance(message, ToolCall):
            if message.name != "navigate_relative":
                raise NavdError(f"The planner host gave a mission up: {message.arguments}")
            if self._sent_s is not None:
                self.added_ms.append(1e3 * (time.monotonic() - self._sent_s - self._held_s))
            self._walk = time.monotonic() + WALK_S * random.uniform(0.5, 1.5), message


def run(options: Options) -> list[Benchmark]:
    calls = options.trials or CALLS
    host_keys = PlannerKeys(options.folder)
    keys = [ClientKeys(KeyPair.generate(), host_keys.own().public) for _ in range(ROBOTS + 2)]
    for key in keys:
        host_keys.trust(key.own.public)
    (options.folder / settings.FILE_NAME).write_text(_CONFIG)

    load = f"{ROBOTS} robots, each with a call every {WALK_S + stand_in.THINK_S:g} s"
    benchmarks = []
    for name, stalled, beside in (
        ("fleet", 0, ""),
        ("fleet_stalled", 2, "; one more is frozen, and one's model hangs"),
    ):
        options.progress(f"{load}{beside}: {calls} calls each.")
        with stand_in.serving() as url, _host(options.folder, url) as (host, endpoint), contextlib.ExitStack() as stack:
            fleet = [_Robot(endpoint, key) for key in keys[: ROBOTS + stalled]]
            for robot in fleet:
                stack.callback(robot.socket.close)
            cpu_before_s = _cpu_s(host)
            _drive(host, fleet[:ROBOTS], fleet[ROBOTS:], calls)
            cpu_s = _cpu_s(host) - cpu_before_s
            memory_mb = _peak_memory_mb(host)
        added_ms = [ms for robot in fleet[:ROBOTS] for ms in robot.added_ms]
        method = f"{len(added_ms):,} calls from {load}{beside}"
        benchmarks += [
            Benchmark(f"{name}_added_p{percent}", "ms", percentile(added_ms, percent), method=method)
            for percent in (50, 95, 99)
        ]
    return [
        *benchmarks,
        Benchmark("fleet_host_cpu", "ms", 1e3 * cpu_s / len(added_ms), method="for each call, heartbeats included"),
        Benchmark("fleet_host_memory", "MB", memory_mb, method="the peak resident size"),
    ]


def _drive(host: Service, working: Sequence[_Robot], stalled: Sequence[_Robot], calls: int) -> None:
    """The robots join evenly over one cycle, the stalled ones first, and each then keeps a heartbeat of its own."""
    fleet, cycle_s = [*stalled, *working], WALK_S + stand_in.THINK_S
    for robot in fleet:
        robot.brief("Walk on.")
    if stalled:
        stalled[0].freezes = True
        stalled[1].brief(stand_in.NEVER_ANSWER)
    began_s = time.monotonic()
    beats = [(began_s + cycle_s * number / (len(fleet) + 0.5), number) for number in range(len(fleet))]
    with selectors.DefaultSelector() as selector:
        while any(len(robot.added_ms) < calls for robot in working):
            for key, _ in selector.select(beats[0][0] - time.monotonic()):
                selector.unregister(key.fileobj) if key.data.is_frozen else key.data.step()
            while beats[0][0] <= (now_s := time.monotonic()):
                robot = fleet[number := heapq.heappop(beats)[1]]
                robot.step()
                heapq.heappush(beats, (time.monotonic() + HEARTBEAT_NS / 1e9, number))
                if robot.socket not in selector.get_map():
                    selector.register(robot.socket, selectors.EVENT_READ, robot)
            if now_s - began_s > calls * cycle_s * 2 + PATIENCE_S:
                host.check_alive()
                raise NavdError("The planner host stopped serving some of the robots.")


@contextlib.contextmanager
def _host(folder: Path, url: str) -> Iterator[tuple[Service, str]]:
    endpoint, log = f"tcp://127.0.0.1:{_free_port()}", folder / "host.log"
    log.unlink(missing_ok=True)
    words = ["planner", "serve", "--provider=anthropic", "--model=stand-in", f"--base-url={url}"]
    words += [f"--listen={endpoint}", f"--state-dir={folder}", f"--metrics={_free_port()}"]
    host = Service(words, log, ("env", "ANTHROPIC_API_KEY=none", "no_proxy=127.0.0.1", "NO_PROXY=127.0.0.1"))
    try:
        while "Listening on" not in log.read_text():
            host.check_alive()
            time.sleep(0.1)
        yield host, endpoint
    finally:
        host.end()


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def _peak_memory_mb(host: Service) -> float:
    return int(Path(f"/proc/{host.process.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1e3


def _cpu_s(host: Service) -> float:
    fields = Path(f"/proc/{host.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
