"""The stop that systemd sends once the daemon has gone, however it went.

It must reach a robot that navd may have left moving, and no other: that one belongs to the hand remote. The latch's
mark cannot tell these apart, since it outlasts a stop. So the watchdog keeps a note for exactly as long as it would
brake by itself. The note names the robot, which makes the stop independent of the configuration file.
"""

import contextlib
import time

from appliance.locations import Runtime
from appliance.storage import write_atomically
from firmware_bridge.bridges import open_bridge
from firmware_bridge.settings import RobotSettings

BRAKING_S = 2.0
_REPEAT_S = 0.02


class DrivingNote:
    """Only the service keeps one. Its runtime folder is in memory, so the watchdog waits for no disk."""

    def __init__(self, runtime: Runtime, robot: RobotSettings) -> None:
        self._file = runtime.driving_note if runtime.is_service else None
        self._content = robot.model_dump_json().encode()
        self._is_there = False

    def keep(self, may_be_moving: bool) -> None:
        if self._file and may_be_moving != self._is_there:
            write_atomically(self._file, self._content) if may_be_moving else self._file.unlink(missing_ok=True)
            self._is_there = may_be_moving


def brake_if_left_moving(runtime: Runtime) -> bool:
    if not runtime.driving_note.exists():
        return False
    robot = RobotSettings.model_validate_json(runtime.driving_note.read_bytes())
    with contextlib.closing(open_bridge(robot).brake()) as brake:
        until = time.monotonic() + BRAKING_S
        while time.monotonic() < until:
            brake.stop()
            time.sleep(_REPEAT_S)
    return True
