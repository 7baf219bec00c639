"""The footprint, swept along an arc over the grid. The stop zone and the paths both ask this one question.

A cell blocks when it is not ground, comes within the margin of the footprint, and is closer than it was at the start.
That last clause lets a robot leave a wall that it stands too close to, and never lets it get closer still.
"""

import math

import numpy as np
from numpy.typing import NDArray

from appliance.terrain.grid import Cell, Grid
from firmware_bridge.bodies import Body
from firmware_bridge.compiling import kernel
from firmware_bridge.geometry import Pose, Twist

_GROUND = int(Cell.GROUND)
_UNKNOWN = int(Cell.UNKNOWN)
_STEP_M = 0.005  # The finest step of a cell past the body.
_ROUNDING_M = 1e-7
_UNDERFOOT_M = 0.05  # Nothing real can be deeper than this inside the footprint: the robot is there.
_LONGEST_M = 20.0  # Beyond any grid. It bounds the work, whatever the twist and the age.


def free_time(grid: Grid, body: Body, pose: Pose, twist: Twist, limit_s: float, margin_m: float) -> tuple[float, Cell]:
    """How long a twist can be held before a cell blocks it, and that cell; or `limit_s` and GROUND."""
    x, y = pose.x - grid.origin[0], pose.y - grid.origin[1]
    on_grid = 0 <= x < grid.cells.shape[0] * grid.resolution_m and 0 <= y < grid.cells.shape[1] * grid.resolution_m
    if not any(twist):
        return limit_s, Cell.GROUND
    if not (on_grid and math.isfinite(pose.yaw + sum(twist) + limit_s)):
        return 0.0, Cell.UNKNOWN
    free_s, cell = _sweep(
        grid.cells,
        float(grid.resolution_m),
        (float(x), float(y), float(pose.yaw)),
        (float(twist.vx), float(twist.vy), float(twist.yaw_rate)),
        (body.length_m / 2, body.width_m / 2),
        float(margin_m),
        float(limit_s),
    )
    return free_s, Cell(cell)


@kernel
def gap_m(x: float, y: float, half: tuple[float, float]) -> float:
    """From the footprint's edge to a point in the body frame; negative inside."""
    along, across = abs(x) - half[0], abs(y) - half[1]
    return math.sqrt(along * along + across * across) if along > 0 and across > 0 else max(along, across)


@kernel
def _sweep(
    cells: NDArray[np.uint8],
    resolution_m: float,
    pose: tuple[float, float, float],
    twist: tuple[float, float, float],
    half: tuple[float, float],
    margin_m: float,
    limit_s: float,
) -> tuple[float, int]:
    speed = math.hypot(twist[0], twist[1])
    horizon_s = min(limit_s, 1 / max(speed / _LONGEST_M, abs(twist[2]) / math.tau, 1e-6))
    radius_m = math.hypot(half[0], half[1]) + margin_m
    beside = _blockers(cells, resolution_m, pose, half, radius_m)
    margins = _margins(beside, half, margin_m)
    # Cells beyond the first unknown ones around the grid cannot be reached.
    reach_m = min(speed * horizon_s, math.hypot(cells.shape[0], cells.shape[1]) * resolution_m) + radius_m
    free_s, cause = horizon_s, _GROUND
    for x, y, kind in _blockers(cells, resolution_m, pose, half, reach_m):
        blocked_s = _blocked_after(x, y, twist, half, margins, margin_m, free_s)
        # Of two cells met at once, one that has been seen tells the operator more.
        if blocked_s < free_s or (blocked_s == free_s and cause == _UNKNOWN):
            free_s, cause = blocked_s, int(kind)
    return (limit_s if cause == _GROUND else free_s), cause


@kernel
def _kind(cells: NDArray[np.uint8], ix: int, iy: int) -> int:
    return int(cells[ix, iy]) if 0 <= ix < cells.shape[0] and 0 <= iy < cells.shape[1] else _UNKNOWN


@kernel
def _blockers(
    cells: NDArray[np.uint8],
    resolution_m: float,
    pose: tuple[float, float, float],
    half: tuple[float, float],
    reach_m: float,
) -> NDArray[np.float64]:
    """Rows of (x, y, kind), in the body frame, for the cells within reach that are not ground."""
    cos, sin = math.cos(pose[2]), math.sin(pose[2])
    low_x, low_y = (
        max(math.floor((pose[0] - reach_m) / resolution_m), -1),
        max(math.floor((pose[1] - reach_m) / resolution_m), -1),
    )
    high_x = min(int((pose[0] + reach_m) / resolution_m), cells.shape[0])
    high_y = min(int((pose[1] + reach_m) / resolution_m), cells.shape[1])
    found = np.empty(((high_x - low_x + 1) * (high_y - low_y + 1), 3))
    count = 0
    for ix in range(low_x, high_x + 1):
        for iy in range(low_y, high_y + 1):
            kind = _kind(cells, ix, iy)
            if kind == _GROUND:
                continue
            east, north = (ix + 0.5) * resolution_m - pose[0], (iy + 0.5) * resolution_m - pose[1]
            x, y = cos * east + sin * north, cos * north - sin * east
            gap = gap_m(x, y, half)
            if gap < -_UNDERFOOT_M or (gap < 0 and _is_speck(cells, ix, iy)):
                continue
            found[count, 0], found[count, 1], found[count, 2] = x, y, kind
            count += 1
    return found[:count]


@kernel
def _is_speck(cells: NDArray[np.uint8], ix: int, iy: int) -> bool:
    """Whether a cell has too few neighbours to be part of a wall."""
    blocked = 0
    for dx in range(-1, 2):
        for dy in range(-1, 2):
            blocked += _kind(cells, ix + dx, iy + dy) != _GROUND
    return blocked < 3


@kernel
def _margins(beside: NDArray[np.float64], half: tuple[float, float], margin_m: float) -> NDArray[np.float64]:
    """Ahead, behind, left and right. A side that is already closer to something may slide along it at that distance."""
    margins = np.full(4, margin_m)
    for x, y, _ in beside:
        along, across = abs(x) - half[0], abs(y) - half[1]
        if (along > 0) != (across > 0):
            side = (0 if x > 0 else 1) if along > 0 else (2 if y > 0 else 3)
            margins[side] = min(margins[side], max(max(along, across) - _ROUNDING_M, _ROUNDING_M))
    return margins


@kernel
def _blocked_after(
    x: float,
    y: float,
    twist: tuple[float, float, float],
    half: tuple[float, float],
    margins: NDArray[np.float64],
    margin_m: float,
    limit_s: float,
) -> float:
    """The last time at which a cell was seen not to block; infinity if it does not block within the limit."""
    # Seen from the body, a cell circles the centre of the turn at a constant speed. So it may be advanced by its whole
    # distance to the zone at once.
    vx, vy, yaw_rate = twist[2] * y - twist[0], -twist[2] * x - twist[1], twist[2]
    speed = math.hypot(vx, vy)
    first_gap = gap = gap_m(x, y, half)
    time_s = 0.0
    while time_s < limit_s and max(gap - margin_m, 0.0) < speed * (limit_s - time_s):
        clear_s = time_s + max(gap - margin_m, 0.0) / speed
        time_s = min(time_s + max(gap - margin_m, _STEP_M) / speed, limit_s)
        turn = yaw_rate * time_s / 2
        chord_s = time_s if abs(turn) < 1e-9 else 2 * math.sin(turn) / yaw_rate
        cos, sin = math.cos(turn) * chord_s, math.sin(turn) * chord_s
        now_x, now_y = x + cos * vx + sin * vy, y + cos * vy - sin * vx
        gap = gap_m(now_x, now_y, half)
        along = max(abs(now_x) - half[0], 0.0) / margins[0 if now_x > 0 else 1]
        across = max(abs(now_y) - half[1], 0.0) / margins[2 if now_y > 0 else 3]
        if along * along + across * across < 1 and gap < first_gap - _ROUNDING_M:
            return clear_s
    return math.inf
