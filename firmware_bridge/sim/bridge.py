"""The `sim` bridge. The drive and the brake live in small real-time processes, so only the sensors load NumPy."""

import logging
import time
from dataclasses import dataclass

from pydantic import ValidationError

from firmware_bridge.bodies import BodyName, Mount
from firmware_bridge.geometry import Twist
from firmware_bridge.interfaces import BodyState, Brake, Cameras, Drive, Lidar
from firmware_bridge.sim.client import Client
from firmware_bridge.sim.protocol import Move, StateBody, Stop

log = logging.getLogger(__name__)

STATE_PERIOD_NS = 9_000_000  # A caller that looks every 5 ms then asks at 100 Hz.
LAST_STOP_MS = 300  # How long closing waits for a stop that has not left yet.


@dataclass(frozen=True)
class SimBridge:
    endpoint: str
    robot: BodyName

    def drive(self) -> Drive:
        return SimDrive(self.endpoint, self.robot)

    def brake(self) -> Brake:
        return SimBrake(self.endpoint)

    def lidar(self, mount: Mount) -> Lidar:
        from firmware_bridge.sim.sensors import SimLidar

        return SimLidar(Client(self.endpoint, self.robot), mount)

    def cameras(self) -> Cameras:
        from firmware_bridge.sim.sensors import SimCameras

        return SimCameras(Client(self.endpoint, self.robot))


class SimBrake:
    def __init__(self, endpoint: str) -> None:
        self._client = Client(endpoint, linger_ms=LAST_STOP_MS)

    def stop(self) -> None:
        self._client.send(Stop())

    def close(self) -> None:
        self._client.close()


class SimDrive:
    """A move is as old as the newest state read before it, so moves count only while `state` is being called."""

    def __init__(self, endpoint: str, robot: BodyName) -> None:
        self._client = Client(endpoint, robot)
        self._brake = SimBrake(endpoint)  # On its own connection, a stop never queues behind moves.

    def fileno(self) -> int:
        return self._client.fileno()

    def state(self) -> BodyState | None:
        self._client.ask("state", unless_asked_since_ns=time.monotonic_ns() - STATE_PERIOD_NS)
        newest = None
        for answer in self._client.answers():
            if isinstance(answer.body, StateBody):
                newest = answer.body.state._replace(stamp_ns=self._client.clock.local_ns(answer.body.state.stamp_ns))
        return newest

    def move(self, twist: Twist) -> None:
        clock = self._client.clock
        try:
            self._client.send(Move(twist=twist, boot=clock.boot, echo_ns=clock.latest_ns))
        except ValidationError:
            self.stop()
            log.error("Stopped the robot instead of sending it %s.", twist)

    def stop(self) -> None:
        self._brake.stop()

    def close(self) -> None:
        self._client.close()
        self._brake.close()
