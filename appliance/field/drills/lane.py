"""The strip of floor that a drill walks on, and the way back to its start."""

import math

import numpy as np

from appliance.terrain.grid import Cell, Grid
from firmware_bridge.bodies import Body
from firmware_bridge.geometry import Pose, wrap

SPARE_AHEAD_M = 1.0  # For a robot that runs on after its cable is pulled.
SPARE_ASIDE_M = 0.4
NEAR_M = 1.5  # This much must have been seen as floor. Farther on, a LiDAR's returns are too sparse to insist.
SEEN_SHARE = 0.6
ON_MARK_M = 0.2
ON_MARK_DEG = 5.0


def trouble(encoded_grid: bytes | None, body: Body, pose: Pose, walk_m: float) -> str:
    """What makes the lane ahead unfit, if anything."""
    if encoded_grid is None:
        return "The LiDAR has shown no floor."
    grid, length_m, half_m = Grid.from_bytes(encoded_grid), walk_m + SPARE_AHEAD_M, body.width_m / 2 + SPARE_ASIDE_M
    cells = [
        (ahead_m, grid.at(pose.compose(Pose(body.length_m / 2 + ahead_m, left_m)).xy))
        for ahead_m in np.arange(0, length_m, grid.resolution_m / 2).tolist()
        for left_m in np.arange(-half_m, half_m, grid.resolution_m / 2).tolist()
    ]
    needed = f"A drill needs {length_m:g} m of free floor ahead, {2 * half_m:.1f} m wide."
    for ahead_m, cell in cells:
        if cell not in (Cell.GROUND, Cell.UNKNOWN):
            return f"The lane ends {ahead_m:.1f} m ahead ({cell.name.lower()}). {needed}"
    near = [cell is Cell.GROUND for ahead_m, cell in cells if ahead_m < NEAR_M]
    return f"The LiDAR has not seen enough of the floor ahead. {needed}" if np.mean(near) < SEEN_SHARE else ""


def way_back(pose: Pose, mark: Pose) -> str:
    """An instruction that backs onto the mark, over the floor just walked. Empty if the robot is on it."""
    legs, yaw = [], pose.yaw
    if (distance_m := pose.distance_to(mark)) > ON_MARK_M:
        yaw = math.atan2(pose.y - mark.y, pose.x - mark.x)
        legs += [*_turn(yaw - pose.yaw), f"walk back {distance_m:.2f} m"]
    return ", then ".join([*legs, *_turn(mark.yaw - yaw)])


def _turn(angle: float) -> list[str]:
    degrees = math.degrees(wrap(angle))
    return (
        [f"turn {'left' if degrees > 0 else 'right'} {abs(degrees):.0f} degrees"] if abs(degrees) > ON_MARK_DEG else []
    )
