"""Listens on the DDS wire as a bystander, in a process that is neither the daemon nor the robot."""

import threading
import time
from collections.abc import Callable
from itertools import takewhile
from typing import NamedTuple

from firmware_bridge.bodies import BodyName
from firmware_bridge.unitree import topics
from firmware_bridge.unitree.bridge import ROBOTS
from firmware_bridge.unitree.rivals import asks_to_move
from firmware_bridge.unitree.session import Heard, Reader, Session

_LOOK_S = 0.05


class Velocity(NamedTuple):
    heard_ns: int
    moves: bool


class Wiretap:
    """Its threads have the priority of the thread that makes it."""

    def __init__(self, interface: str, model: BodyName) -> None:
        self.velocities: list[Velocity] = []
        self._robot = ROBOTS[model]
        self._session = Session(interface)
        self._closed = False
        self._threads: list[threading.Thread] = []
        self._follow(self._session.reader(topics.requests(self._robot.service), 64), self._hear_request)

    def follow_clouds(self, hear: Callable[[Heard], None]) -> None:
        self._follow(self._session.reader(self._robot.cloud, 4), hear)

    def is_moving(self) -> bool:
        return bool(self.velocities) and self.velocities[-1].moves

    def halted_ns(self) -> int | None:
        """When the first zero after the latest move was heard."""
        zeros = list(takewhile(lambda sent: not sent.moves, reversed(self.velocities)))
        return zeros[-1].heard_ns if zeros else None

    def first_zero_ns(self, since_ns: int) -> int | None:
        return next((sent.heard_ns for sent in self.velocities if sent.heard_ns >= since_ns and not sent.moves), None)

    def moves_since(self, since_ns: int) -> int:
        return sum(sent.moves and sent.heard_ns >= since_ns for sent in self.velocities)

    def close(self) -> None:
        self._closed = True
        for thread in self._threads:
            thread.join()
        self._session.close()

    def _follow(self, reader: Reader, hear: Callable[[Heard], None]) -> None:
        def listen() -> None:
            while not self._closed:
                reader.wait(_LOOK_S)
                for heard in reader.take():
                    hear(heard)

        self._threads.append(threading.Thread(target=listen, daemon=True))
        self._threads[-1].start()

    def _hear_request(self, heard: Heard) -> None:
        call = self._robot.velocity_calls[0]
        if heard.message.header.identity.api_id == call.api_id:
            self.velocities.append(Velocity(time.monotonic_ns(), asks_to_move(heard.message, call)))
