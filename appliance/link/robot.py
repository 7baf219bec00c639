"""The robot's side of the link: the protocol on a socket. Nothing here blocks."""

import secrets
from abc import ABC, abstractmethod
from pathlib import Path

from appliance.errors import NavdError
from appliance.link.keys import RobotKeys
from appliance.link.messages import Briefing, Review, ToolResult
from appliance.link.robot_end import Heard, RobotEnd
from appliance.link.settings import PlannerSettings
from appliance.link.wire import MAX_FRAME_BYTES
from firmware_bridge.keyed_socket import ClientKeys, EndpointError, KeyedClient

REDIAL_NS = 5_000_000_000


class Link(ABC):
    def __init__(self) -> None:
        self._end = RobotEnd(boot=secrets.token_hex(8))
        self._polled_ns = 0

    @property
    def planner(self) -> str:
        """The far end's name for itself; empty before it has answered."""
        return self._end.planner

    @property
    def round_trip_s(self) -> float | None:
        """Of the newest heartbeat, with the time until it was polled for."""
        return self._end.round_trip_s

    def is_up(self, now_ns: int) -> bool:
        return self._end.is_up(now_ns)

    def unheard_s(self, now_ns: int) -> float:
        """The age of the newest stamp that the planner has echoed."""
        return self._end.unheard_s(now_ns)

    def open_mission(self, briefing: Briefing) -> None:
        self._end.open_mission(briefing)

    def send(self, message: ToolResult | Review) -> None:
        """It sets out at once, and does not wait for the next poll."""
        self._end.send(message)
        self._speak()

    def close_mission(self, outcome: str, reason: str = "") -> None:
        self._end.close_mission(outcome, reason)

    @property
    @abstractmethod
    def descriptors(self) -> list[int]:
        """To wait on between polls. It is a hint only, so the wait needs a timeout."""

    def has_unsignalled_news(self) -> bool:
        """Whether something has arrived that `descriptors` may not show."""
        return False

    @abstractmethod
    def poll(self, now_ns: int) -> list[Heard]:
        """What the planner has sent. Call it often: it also sends, heartbeats included."""

    @abstractmethod
    def _transmit(self, frame: bytes) -> None: ...

    def _hear(self, frames: list[bytes], now_ns: int) -> list[Heard]:
        self._polled_ns = now_ns
        return [message for frame in frames if (message := self._end.receive(frame, now_ns)) is not None]

    def _speak(self) -> None:
        for frame in self._end.frames(self._polled_ns):
            self._transmit(frame)


class RobotLink(Link):
    """To a planner host, which it dials again whenever the link stays down."""

    def __init__(self, endpoint: str, keys: ClientKeys | None) -> None:
        super().__init__()
        try:
            self._socket = KeyedClient(endpoint, keys, MAX_FRAME_BYTES)
        except EndpointError as error:
            raise NavdError(str(error), remedy="Check the planner's endpoint.") from error
        self._endpoint = endpoint
        self._redial_due_ns: int | None = None

    @property
    def trouble(self) -> str:
        """What to tell the operator while the link is down."""
        why = self._socket.trouble or self._end.trouble or "it does not answer"
        return f"No link to the planner at {self._endpoint}: {why}."

    @property
    def descriptors(self) -> list[int]:
        return [self._socket.fileno()]

    def has_unsignalled_news(self) -> bool:
        return self._socket.has_frame()

    def poll(self, now_ns: int) -> list[Heard]:
        heard = self._hear(self._socket.receive(), now_ns)
        if self._redial_due_ns is None or self._end.is_up(now_ns):
            self._redial_due_ns = now_ns + REDIAL_NS
        elif now_ns >= self._redial_due_ns:
            self._socket.redial()
            self._redial_due_ns = now_ns + REDIAL_NS
        self._speak()
        return heard

    def close(self) -> None:
        self._socket.close()

    def _transmit(self, frame: bytes) -> None:
        self._socket.send(frame)


def dial(settings: PlannerSettings, state_dir: Path) -> RobotLink:
    """The link to a paired planner host."""
    return RobotLink(settings.endpoint, RobotKeys(state_dir).for_dialling())


def dial_local(endpoint: str) -> RobotLink:
    """The link to a planner on this machine, at an ipc:// endpoint in a folder of mode 0700."""
    return RobotLink(endpoint, None)
