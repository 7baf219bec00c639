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
from firmware_bridge.interfaces import Drive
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
    bridge = open_bridge(robot)
    with contextlib.ExitStack() as stack:
        brake = stack.enter_context(contextlib.closing(bridge.brake()))
        brake.stop()
        # Only listened to. Under SONIC it would take the brake's port, and there the sticks drive nothing.
        drive = None if robot.entry.has_one_sender else stack.enter_context(contextlib.closing(bridge.drive()))
        began_ns = time.monotonic_ns()
        while time.monotonic_ns() - began_ns < BRAKING_S * 1e9 and not (drive and _is_taken_over(drive, began_ns)):
            brake.stop()
            time.sleep(_REPEAT_S)
    return True


def _is_taken_over(drive: Drive, since_ns: int) -> bool:
    drive.state()
    return (condition := drive.condition()) is not None and condition.stick_ns > since_ns
