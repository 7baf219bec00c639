"""The two sockets to SONIC. No call waits.

The sender binds the command port, so only one link on this machine can command at a time; another keeps trying.
"""

import math

import zmq

from firmware_bridge.keyed_socket import has_message
from firmware_bridge.sonic import protocol
from firmware_bridge.sonic.settings import SonicSettings

BIND_PERIOD_NS = 20_000_000
HEADING_LIFETIME_NS = 1_000_000_000  # SONIC may have restarted since, with a new frame, in which it would be a turn.
WAITING_LIFETIME_NS = 5_000_000_000
_LINGER_MS = 200
_MAX_FRAME_BYTES = 1 << 20
_SUBSCRIBE = 1


class Link:
    def __init__(self, settings: SonicSettings) -> None:
        self.heading_ns = -HEADING_LIFETIME_NS
        self.is_heard = False  # Whether SONIC has dialled us and subscribed.
        self._settings = settings
        self._heading = 0.0
        self._waiting_ns = self._tried_ns = -math.inf
        self._unbound = "it has not been tried"
        self._context = zmq.Context()  # Its own, so that its thread inherits the priority of the part's owner.

        self._commands = self._context.socket(zmq.XPUB)  # A publisher that is told who listens.
        self._commands.linger = _LINGER_MS
        self._commands.hwm = 16
        self._commands.maxmsgsize = _MAX_FRAME_BYTES

        self._feedback = self._context.socket(zmq.SUB)
        self._feedback.linger = 0
        self._feedback.conflate = True
        self._feedback.maxmsgsize = _MAX_FRAME_BYTES
        self._feedback.heartbeat_ivl = 2000  # A subscriber never writes, so it would miss a reboot of the far end.
        self._feedback.subscribe(b"")  # Not each topic, as conflating drops all subscriptions but the last.
        self._feedback.connect(settings.feedback)

    def attend(self, now_ns: int) -> None:
        """Call this every few milliseconds."""
        if self._unbound and now_ns - self._tried_ns >= BIND_PERIOD_NS:
            self._tried_ns = now_ns
            try:
                self._commands.bind(self._settings.commands)
                self._unbound = ""
            except zmq.ZMQError as error:
                self._unbound = zmq.strerror(error.errno or 0)
        if has_message(self._commands) and (news := self._commands.recv())[1:] == protocol.PLANNER_TOPIC:
            self.is_heard = news[0] == _SUBSCRIBE
        if has_message(self._feedback):
            self._hear(self._feedback.recv(), now_ns)

    def heading(self, now_ns: int) -> float | None:
        return self._heading if now_ns - self.heading_ns < HEADING_LIFETIME_NS else None

    def is_waiting(self, now_ns: int) -> bool:
        """Whether SONIC is running but has not been started, and so holds the robot in a stiff stand."""
        return self._waiting_ns > self.heading_ns and now_ns - self._waiting_ns < WAITING_LIFETIME_NS

    def trouble(self, now_ns: int) -> str:
        if self._unbound:
            return f"navd cannot bind {self._settings.commands} for SONIC: {self._unbound}"
        if not self.is_heard:
            return f"SONIC has not dialled {self._settings.commands}"
        if self.heading(now_ns) is None and not self.is_waiting(now_ns):
            return f"SONIC gives no heading at {self._settings.feedback}"
        return ""

    def send(self, frame: bytes) -> None:
        self._commands.send(frame)  # A publisher drops what it cannot queue.

    def close(self) -> None:
        self._commands.close()
        self._feedback.close()
        self._context.term()

    def _hear(self, frame: bytes, now_ns: int) -> None:
        if frame.startswith(protocol.CONFIG_TOPIC):
            if self.heading(now_ns) is None:
                self._waiting_ns = now_ns
        elif frame.startswith(protocol.STATE_TOPIC) and (heading := protocol.heading_in(frame)) is not None:
            self._heading, self.heading_ns = heading, now_ns
