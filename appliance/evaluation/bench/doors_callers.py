"""A planner, an MCP client and a page's feeds, each doing as little as its door allows."""

import asyncio
import contextlib
import itertools
import json
import ssl
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from websockets.asyncio.client import connect

from appliance.console.live.feed import PERIODS_S
from appliance.errors import NavdError
from appliance.evaluation.bench import viewers
from appliance.evaluation.bench.doors_features import TOOLS
from appliance.link.keys import PlannerKeys, Roster
from appliance.link.messages import Review
from appliance.planner.engagement import GivingUp, Thread
from appliance.planner.server import PlannerServer

TOPICS = ("state", "views", "map", "site", "approvals")


class TimingPlanner:
    name = "a planner that times its calls"

    def __init__(self, trials: int) -> None:
        self.trials = trials
        self.seconds: dict[str, list[float]] = {}  # Of the last mission.

    async def pursue(self, thread: Thread) -> None:
        self.seconds = {tool: [] for tool in TOOLS}
        for tool, _ in itertools.product(TOOLS, range(self.trials)):
            began = time.perf_counter()
            if not (result := await thread.insist(tool, TOOLS[tool])).ok:
                raise GivingUp(f"{tool} was refused: {result.status}")
            self.seconds[tool].append(time.perf_counter() - began)
        await thread.terminate(True, "Looked.")

    async def review(self, thread: Thread, review: Review) -> None:
        raise GivingUp("No route was begun.")

    async def close(self) -> None:
        """It holds nothing open."""


@contextlib.contextmanager
def hosting(planner: TimingPlanner, keys: PlannerKeys) -> Iterator[str]:
    """The endpoint of a planner host in this process."""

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
def mcp_client(config_file: Path) -> Iterator[Callable[[str], None]]:
    """Gives what calls a tool, in a mission that is open already."""
    command, ids = [sys.executable, "-P", "-m", "appliance", "mcp", f"--config={config_file}"], itertools.count()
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
        yield lambda tool: ask("tools/call", name=tool, arguments=TOOLS[tool])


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
