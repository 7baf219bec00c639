"""Listens to SONIC's command port as a bystander, with the socket that SONIC itself has."""

import threading
import time
from typing import NamedTuple

import zmq

from sim_shim.unitree import sonic

_LOOK_MS = 50


class Sent(NamedTuple):
    heard_ns: int
    plan: sonic.Plan


class SonicTap:
    """Its threads have the priority of the thread that makes it."""

    def __init__(self) -> None:
        self.sent: list[Sent] = []
        self._context = zmq.Context()
        self._socket = sonic.subscriber(self._context, "planner")
        self._closed = False
        self._thread = threading.Thread(target=self._listen, daemon=True)
        self._thread.start()

    def is_walking(self) -> bool:
        return bool(self.sent and self.sent[-1].plan.velocity)

    def first_halt_ns(self, since_ns: int) -> int | None:
        return next((at_ns for at_ns, plan in self.sent if at_ns >= since_ns and not plan.velocity), None)

    def close(self) -> None:
        self._closed = True
        self._thread.join()
        self._context.destroy()

    def _listen(self) -> None:
        while not self._closed:
            if self._socket.poll(_LOOK_MS):
                self.sent.append(Sent(time.monotonic_ns(), sonic.plan_in(self._socket.recv())))
