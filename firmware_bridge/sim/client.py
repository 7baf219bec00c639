"""One connection to a simulator. ZeroMQ dials in the background, and again whenever the simulator comes back."""

import logging
import math
import time
from collections.abc import Iterator
from typing import NamedTuple

import zmq

from firmware_bridge.bodies import BodyName
from firmware_bridge.keyed_socket import ClientKeys, has_message
from firmware_bridge.sim import protocol
from firmware_bridge.sim.protocol import AnswerBody, Ask, CameraPlace, Envelope, Message, Topic

log = logging.getLogger(__name__)

RECONNECT_MS = 50
HEARTBEAT_MS, SILENCE_MS = 1000, 5000
CLOCK_DRIFT = 1e-4


class SimulatorClock:
    """Turns the simulator's stamps into ours, never making one look newer than it is.

    The simulator reads its clock after our `Ask` left, so each answer bounds the difference between the clocks from
    below, and the quickest answer bounds it best. Stamping each state by its own `Ask` would be as safe, but a late
    answer would then look like a jump in odometry.
    """

    def __init__(self) -> None:
        self.boot = 0
        self.latest_ns = 0
        self._offset_ns = 0

    def observe(self, envelope: Envelope) -> None:
        bound_ns = envelope.echo_ns - envelope.now_ns
        if envelope.boot == self.boot:
            bound_ns = max(bound_ns, self._offset_ns - int(CLOCK_DRIFT * abs(envelope.now_ns - self.latest_ns)))
        self.boot, self.latest_ns, self._offset_ns = envelope.boot, envelope.now_ns, bound_ns

    def local_ns(self, stamp_ns: int) -> int:
        return max(min(stamp_ns, self.latest_ns) + self._offset_ns, 0)


class Answer(NamedTuple):
    echo_ns: int
    body: AnswerBody
    numbers: bytes


class Client:
    def __init__(
        self, endpoint: str, robot: BodyName | None = None, linger_ms: int = 0, keys: ClientKeys | None = None
    ) -> None:
        """Answers from a simulator of any other robot are dropped."""
        self.clock = SimulatorClock()
        self._endpoint = endpoint
        self._robot = robot
        self._asked_ns = -math.inf
        self._complaint = ""
        self._context = zmq.Context()  # Its own, so that its thread inherits the priority of the part's owner.
        self._socket = self._context.socket(zmq.DEALER)
        self._socket.linger = linger_ms
        self._socket.reconnect_ivl = RECONNECT_MS
        self._socket.maxmsgsize = protocol.MAX_ANSWER_BYTES
        self._socket.sndhwm = self._socket.rcvhwm = 32
        if keys:
            keys.fit(self._socket)
            # A network can lose a connection without a word, and TCP then takes minutes to give up or to try again.
            self._socket.heartbeat_ivl = self._socket.connect_timeout = HEARTBEAT_MS
            self._socket.heartbeat_timeout = self._socket.heartbeat_ttl = SILENCE_MS
        self._socket.connect(endpoint)

    def fileno(self) -> int:
        return self._socket.fileno()

    def send(self, request: Message) -> bool:
        """Never waits: with a full queue the request is dropped."""
        try:
            self._socket.send(protocol.encode(request), zmq.NOBLOCK)
        except zmq.Again:
            return False
        return True

    def ask(self, topic: Topic, unless_asked_since_ns: float = math.inf, camera: CameraPlace | None = None) -> None:
        now_ns = time.monotonic_ns()
        if self._asked_ns < unless_asked_since_ns and self.send(Ask(topic=topic, asked_ns=now_ns, camera=camera)):
            self._asked_ns = now_ns

    def answers(self, wait_s: float = 0.0) -> Iterator[Answer]:
        """All that has arrived, oldest first, after waiting a while for the first."""
        if wait_s > 0:
            self._socket.poll(math.ceil(wait_s * 1000))
        while has_message(self._socket):
            try:
                if answer := self._opened(self._socket.recv_multipart()):
                    yield answer
            except ValueError as error:
                self.complain(error)

    def complain(self, error: ValueError) -> None:
        """Log why an answer is of no use, once and not at every answer."""
        reason = str(error).partition("\n")[0]
        if reason != self._complaint:
            self._complaint = reason
            log.error("Ignoring the simulator at %s: %s.", self._endpoint, reason)

    def close(self) -> None:
        self._socket.close()
        self._context.term()

    def _opened(self, frames: list[bytes]) -> Answer | None:
        """None for an answer that a newer one has overtaken."""
        envelope = protocol.decode(frames[0], protocol.ENVELOPE)
        if self._robot not in (None, envelope.robot):
            raise ValueError(
                f"it simulates a {envelope.robot}, but the configured model is {self._robot}. "
                f"Start it with --robot {self._robot}, or change the configuration"
            )
        if len(frames) not in (2, 3) or envelope.echo_ns > time.monotonic_ns():
            raise ValueError("it sent something that answers no request")
        if envelope.boot == self.clock.boot and envelope.now_ns < self.clock.latest_ns:
            return None
        body = protocol.decode(frames[1], protocol.ANSWER_BODY)
        self.clock.observe(envelope)
        return Answer(envelope.echo_ns, body, frames[2] if frames[2:] else b"")
