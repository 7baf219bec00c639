"""A simulator's ground truth, for people and for scoring. Nothing that drives a robot may read it."""

from contextlib import closing

from firmware_bridge.errors import BridgeError
from firmware_bridge.sim.client import Client
from firmware_bridge.sim.endpoint import DEFAULT_ENDPOINT
from firmware_bridge.sim.protocol import Status


def read_status(endpoint: str = DEFAULT_ENDPOINT, timeout_s: float = 2.0) -> Status:
    """A simulator answers only once its sensors work, so this also waits for one that is starting."""
    with closing(Client(endpoint)) as client:
        client.ask("status")
        for answer in client.answers(timeout_s):
            if isinstance(answer.body, Status):
                return answer.body
    raise BridgeError(f"No simulator answers at {endpoint}.")
