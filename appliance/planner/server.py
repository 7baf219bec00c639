"""The far end of the link: one socket, any number of paired robots, one planner.

The calling thread keeps the link alive. Planners think on a second thread, so that an SDK which is busy encoding
pictures, or importing itself, does not look to a robot like a lost link.
"""

import asyncio
import logging
import queue
import secrets
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from appliance.errors import NavdError
from appliance.link import wire
from appliance.link.messages import Briefing, Closing, Note, ToolCall
from appliance.link.planner_end import PlannerEnd
from appliance.planner.engagement import Engagement, Planner
from appliance.planner.offline import OfflinePlanner
from firmware_bridge.keyed_socket import Caller, EndpointError, KeyedServer, ServerKeys

STEP_S = 0.02
FORGET_NS = 600_000_000_000  # A robot that comes back later briefs us again, so nothing is lost but the cache.
MAX_BOOTS_PER_KEY = 4

log = logging.getLogger(__name__)


@dataclass
class _Robot:
    end: PlannerEnd
    engagement: Engagement
    said: "queue.SimpleQueue[ToolCall | Note]"
    caller: Caller
    heard_ns: int


class PlannerServer:
    def __init__(
        self,
        planner: Planner,
        endpoint: str,
        keys: ServerKeys | None,
        name_of: Callable[[bytes], str] = lambda public_key: "robot",
    ) -> None:
        try:
            self._socket = KeyedServer(endpoint, keys, wire.MAX_FRAME_BYTES)
        except EndpointError as error:
            raise NavdError(str(error), remedy="Choose another address, or stop what holds this one.") from error
        self.endpoint = self._socket.endpoint
        self._planner = planner
        self._name_of = name_of
        # By key and boot, so that a late frame from before a robot's restart cannot disturb its successor.
        self._robots: dict[tuple[bytes, str], _Robot] = {}
        self._loop = asyncio.new_event_loop()
        self._closing = asyncio.Event()
        self._thinker = threading.Thread(target=self._think, name="planner", daemon=True)
        self._thinker.start()

    def step(self) -> None:
        """Exchange what is due, waiting at most `STEP_S`."""
        if not self._thinker.is_alive():
            raise RuntimeError("The planner's thread has died.")
        frames = self._socket.receive(STEP_S)
        now_ns = time.monotonic_ns()
        for caller, data in frames:
            try:
                self._receive(caller, wire.decode(data, wire.ROBOT_FRAME), now_ns)
            except wire.ProtocolError as error:
                log.warning("%s: %s", self._name_of(caller.public_key), error)
                self._socket.send(caller, wire.VERSION_ONLY)
        for identity, robot in list(self._robots.items()):
            while not robot.said.empty():
                robot.end.send(robot.said.get())
            for frame in robot.end.frames(now_ns):
                self._socket.send(robot.caller, frame)
            if now_ns - robot.heard_ns > FORGET_NS:
                self._forget(identity)

    def close(self) -> None:
        self._socket.close()
        for identity in list(self._robots):
            self._forget(identity)
        self._loop.call_soon_threadsafe(self._closing.set)
        self._thinker.join(timeout=5)

    def _think(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._closing.wait())
            runner.run(self._planner.close())

    def _receive(self, caller: Caller, frame: wire.Frame, now_ns: int) -> None:
        identity = caller.public_key, frame.boot
        robot = self._robots.get(identity)
        if robot is None:
            log.info("%s: connected", self._name_of(caller.public_key))
        if robot is None or frame.opening > robot.end.opening:
            robot = self._take_up(caller, frame, now_ns)
        robot.caller, robot.heard_ns = caller, now_ns
        message = robot.end.receive(frame, now_ns)
        if isinstance(message, Briefing):
            log.info("%s: mission %r: %.200r", self._name_of(identity[0]), message.mission_id, message.instruction)
        elif isinstance(message, Closing):
            log.info("%s: mission ended: %.40r", self._name_of(identity[0]), message.outcome)
        if message is not None:
            self._loop.call_soon_threadsafe(robot.engagement.deliver, message)

    def _take_up(self, caller: Caller, frame: wire.Frame, now_ns: int) -> _Robot:
        identity = caller.public_key, frame.boot
        self._forget(identity)
        boots = [known for known in self._robots if known[0] == caller.public_key]
        if len(boots) >= MAX_BOOTS_PER_KEY:
            self._forget(min(boots, key=lambda known: self._robots[known].heard_ns))
        said: queue.SimpleQueue[ToolCall | Note] = queue.SimpleQueue()
        end = PlannerEnd(frame, self._planner.name, session=secrets.token_hex(8))
        self._robots[identity] = _Robot(end, Engagement(self._planner, said.put, self._loop), said, caller, now_ns)
        return self._robots[identity]

    def _forget(self, identity: tuple[bytes, str]) -> None:
        if robot := self._robots.pop(identity, None):
            self._loop.call_soon_threadsafe(robot.engagement.cancel)


def serve_offline(endpoint: str, beat: Callable[[], None]) -> None:
    """Run the offline planner on this machine for ever, calling `beat` at every step."""
    server = PlannerServer(OfflinePlanner(), endpoint, keys=None)
    try:
        while True:
            server.step()
            beat()
    finally:
        server.close()
