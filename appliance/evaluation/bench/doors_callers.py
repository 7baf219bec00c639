"""A command, a planner, an MCP client and a page's feeds, each doing as little as its door allows."""

import asyncio
import contextlib
import itertools
import json
import ssl
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from websockets.asyncio.client import connect

from appliance.console.live.feed import PERIODS_S
from appliance.errors import NavdError
from appliance.evaluation.bench import viewers
from appliance.evaluation.bench.doors_features import STAND
from appliance.evaluation.testbed import Testbed
from appliance.ipc.answers import Result
from appliance.link.keys import PlannerKeys, RobotKeys, Roster
from appliance.link.messages import Review
from appliance.mission.monitor import ODOMETRY_RESET
from appliance.planner.engagement import GivingUp, Thread
from appliance.planner.server import PlannerServer

TOPICS = ("state", "views", "map", "site", "approvals")
_NAVD = (sys.executable, "-P", "-m", "appliance")

Calls = Mapping[str, Mapping[str, Any]]  # The arguments of each tool.


def seconds(act: Callable[[], object]) -> float:
    began = time.perf_counter()
    act()
    return time.perf_counter() - began


def navd(*words: object) -> None:
    done = subprocess.run([*_NAVD, *map(str, words)], stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise NavdError(f"`navd {words[0]}` failed, so there is no figure: {done.stdout}{done.stderr}")


class TimingPlanner:
    name = "a planner that times its calls"

    def __init__(self, tools: Calls, trials: int) -> None:
        self.tools, self.trials = tools, trials
        self.seconds: dict[str, list[float]] = {}  # Of the last mission.

    async def pursue(self, thread: Thread) -> None:
        if "give_answer" in thread.tools:
            view = (await _call(thread, "observe_forward", {}))["view"]
            await _call(thread, "give_answer", {"text": "A wall.", "pictures": [f"{view} front"]})
            return
        self.seconds = {tool: [] for tool in self.tools if thread.briefing.instruction != STAND}
        if self.seconds:
            await _call(thread, "observe_forward", {})  # A mission that was taken up answers only once it is resumed.
        for tool, _ in itertools.product(self.seconds, range(self.trials)):
            began = time.perf_counter()
            await _call(thread, tool, self.tools[tool])
            self.seconds[tool].append(time.perf_counter() - began)
        await thread.terminate(True, "Looked.")

    async def review(self, thread: Thread, review: Review) -> None:
        raise GivingUp("No route was begun.")

    async def close(self) -> None:
        """It holds nothing open."""


def walk(testbed: Testbed) -> Result:
    """One mission of the timing planner."""
    testbed.wait_for_status(lambda status: not status["planner"]["trouble"], "the planner")
    testbed.rearm_when_able()
    return completed(testbed.client.wait(testbed.client.start_mission("Look.")["id"]))


def completed(result: Result) -> Result:
    if result["outcome"] != "completed":
        raise NavdError(f"The mission that times the link ended as {result['outcome']}. {result['report']}")
    return result


def _went_well(status: Mapping[str, Any]) -> bool:
    """A failure ends early, and would pass for speed. So would a long mission that a reset has wiped."""
    is_done = status.get("outcome", "finished") in ("finished", "arrived")
    is_sound = status.get("ok", True) and status.get("spoken", True)
    return is_done and is_sound and ODOMETRY_RESET not in status.get("notices", ())


async def _call(thread: Thread, tool: str, arguments: Mapping[str, Any]) -> Mapping[str, Any]:
    result = await thread.insist(tool, arguments)
    if not (result.ok and _went_well(result.status)):
        raise GivingUp(f"{tool} cannot be timed: {result.status}")
    return result.status


@contextlib.contextmanager
def hosting(planner: TimingPlanner, state_dir: Path) -> Iterator[str]:
    """The endpoint of a planner host in this process, paired with the robot that will have `state_dir`."""
    keys, robot_keys = PlannerKeys(state_dir.with_name("host")), RobotKeys(state_dir)
    keys.trust(robot_keys.own().public)
    robot_keys.trust(keys.own().public)

    def serve() -> None:
        while not is_over.is_set():
            server.step()

    server, is_over = PlannerServer(planner, "tcp://127.0.0.1:*", Roster(keys)), threading.Event()
    (serving := threading.Thread(target=serve)).start()
    try:
        yield server.endpoint
    finally:
        is_over.set()
        serving.join()
        server.close()


@contextlib.contextmanager
def mcp_client(config_file: Path, tools: Calls) -> Iterator[Callable[[str], None]]:
    """Gives what calls a tool, in a mission that is open already."""
    command, ids = [*_NAVD, "mcp", f"--config={config_file}"], itertools.count()
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:

        def send(**message: object) -> None:
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)

        def ask(method: str, **parameters: object) -> None:
            send(id=next(ids), method=method, params=parameters)
            answer: dict[str, Any]
            for answer in map(json.loads, server.stdout or ()):
                if answer.get("method") == "ping":
                    send(id=answer["id"], result={})
                elif "error" in answer or answer.get("result", {}).get("isError"):
                    raise NavdError(f"`navd mcp` refused a call: {answer}")
                elif "result" in answer:
                    return
            raise NavdError("`navd mcp` ended without an answer.")

        ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": "bench", "version": "1"})
        send(method="notifications/initialized")
        ask("tools/call", name="observe_forward")
        yield lambda tool: ask("tools/call", name=tool, arguments=tools[tool])


class Page:
    def __init__(self, url: str, token: str) -> None:
        self._url = url
        self._token = token
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._tls.check_hostname, self._tls.verify_mode = False, ssl.CERT_NONE  # It is our own daemon, on loopback.

    def glance(self, topic: str) -> None:
        asyncio.run(self._follow(topic, editions=1))

    def watch(self, seconds: float) -> None:
        async def follow_all() -> None:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(seconds), asyncio.TaskGroup() as tasks:
                    for topic in PERIODS_S:
                        tasks.create_task(self._follow(topic, editions=sys.maxsize))

        asyncio.run(follow_all())

    async def _follow(self, topic: str, editions: int) -> None:
        address, offered = viewers.socket_address(self._url, f"/v1/live/{topic}"), viewers.subprotocols(self._token)
        async with connect(address, ssl=self._tls, subprotocols=offered, proxy=None, max_size=None) as feed:
            for _ in range(editions):
                await feed.send("")
                await feed.recv()
