"""The terrain's keepsake on disk. The mission process writes it, since the lidar process must not wait for a disk."""

import contextlib
import logging
from pathlib import Path

from pydantic import ValidationError

from appliance.mission.ports import RobotPort
from appliance.safety.monitors.sensors import GRID_LIFETIME_NS
from appliance.storage import write_atomically
from appliance.terrain.keepsake import Keepsake

FILE_NAME = "surroundings.json"
PERIOD_NS = 500_000_000

log = logging.getLogger(__name__)


class KeepsakeWriter:
    """Things leave the LiDAR's view when the robot moves, so nothing is written while it rests."""

    def __init__(self, state_dir: Path, robot: RobotPort) -> None:
        self._file = state_dir / FILE_NAME
        self._robot = robot
        self._due_ns = 0
        self._has_moved = False

    def step(self) -> None:
        report, now_ns = self._robot.report(), self._robot.now_ns()
        self._has_moved |= report.commanding or not report.at_rest
        if not self._has_moved or report.pose is None or now_ns < self._due_ns:
            return
        self._due_ns, grid = now_ns + PERIOD_NS, self._robot.terrain()
        if grid and now_ns - grid.stamp_ns < GRID_LIFETIME_NS:
            self._has_moved = False
            with contextlib.suppress(OSError):  # A full disk must not end a mission.
                write_atomically(self._file, Keepsake.of(grid, report.pose).model_dump_json().encode())


def read_keepsake(state_dir: Path) -> Keepsake | None:
    try:
        return Keepsake.model_validate_json((state_dir / FILE_NAME).read_bytes())
    except FileNotFoundError:
        return None
    except (OSError, ValidationError):
        log.warning("Cannot read %s, so obstacles right by the robot may be unknown.", state_dir / FILE_NAME)
        return None
