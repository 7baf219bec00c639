"""A simulator's control channel, for drills, tests and people. A fault of the link does not touch it."""

import time
from contextlib import closing
from typing import Annotated, Literal

from pydantic import Field

from firmware_bridge.errors import BridgeError
from firmware_bridge.sim.client import Client
from firmware_bridge.sim.endpoint import DEFAULT_ENDPOINT
from firmware_bridge.sim.faults import Clear, Fault
from firmware_bridge.sim.protocol import Message, Receipt, Stamp, Status
from firmware_bridge.sim.status import read_status


class Inject(Message):
    kind: Literal["inject"] = "inject"
    fault: Annotated[Fault, Field(discriminator="kind")]
    expires_ns: Stamp  # A fault whose sender has given up must not strike later.


class FaultRefused(BridgeError):
    """The simulator runs, and cannot do what was asked."""


class SimControl:
    """Holds no connection between calls, so it needs no closing and outlives a restart of the simulator."""

    def __init__(self, endpoint: str = DEFAULT_ENDPOINT, timeout_s: float = 5.0) -> None:
        self._endpoint = endpoint
        self._timeout_s = timeout_s

    def inject(self, fault: Fault) -> int:
        """Returns when the fault began, on this machine's monotonic clock."""
        with closing(Client(self._endpoint)) as client:
            client.send(Inject(fault=fault, expires_ns=time.monotonic_ns() + round(self._timeout_s * 1e9)))
            for answer in client.answers(self._timeout_s):
                if isinstance(answer.body, Receipt):
                    if answer.body.refusal:
                        raise FaultRefused(answer.body.refusal)
                    return answer.body.began_ns
        raise BridgeError(f"No simulator answers at {self._endpoint}.")

    def clear(self, name: str | None = None) -> int:
        return self.inject(Clear(name=name))

    def status(self) -> Status:
        return read_status(self._endpoint, self._timeout_s)
