"""Facing a new way where there is no room to just turn. A Go2 walks into places that are narrower than it is long."""

import math
from collections.abc import Iterator

from appliance.control.orders import Path
from appliance.terrain.grid import Grid
from appliance.terrain.paths import walkable_m
from appliance.terrain.sweep import free_time
from appliance.terrain.zone import MARGIN_M
from firmware_bridge.bodies import Body
from firmware_bridge.geometry import Pose, Twist, wrap

TURN_STEP = math.radians(15)
SPARE_TURN = 0.15  # The gate looks this far past the end of a turn.
SHIFT_STEP_M = 0.15
SPARE_M = 0.1


def way_to_face(grid: Grid, body: Body, pose: Pose, yaw: float, farthest_m: float) -> list[Path]:
    """The other way round or, failing that, the least of a three-point turn. Empty if there is neither."""
    if last := _turn_to(grid, body, pose, yaw):
        return [last]
    for turn, shift_m in sorted(_shifts(grid, body, pose, farthest_m), key=lambda way: abs(way[0]) / 2 + abs(way[1])):
        turned = pose.compose(Pose(yaw=turn))
        shifted = turned.compose(Pose(shift_m))
        if last := _turn_to(grid, body, shifted, yaw):
            first = [Path(final_yaw=turned.yaw, turn=turn)] if turn else []
            return [*first, Path((turned.xy, shifted.xy), backwards=shift_m < 0), last]
    return []


def _turn_to(grid: Grid, body: Body, pose: Pose, yaw: float) -> Path | None:
    short = wrap(yaw - pose.yaw)
    for turn in (short, short - math.copysign(math.tau, short)):
        if _room_to_turn(grid, body, pose, turn) >= min(abs(turn), math.tau - 2 * SPARE_TURN):
            return Path(final_yaw=yaw, turn=turn)
    return None


def _shifts(grid: Grid, body: Body, pose: Pose, farthest_m: float) -> Iterator[tuple[float, float]]:
    """Each turn that there is room for, with each straight step after it; negative steps are backwards."""
    right, left = (max(int(min(_room_to_turn(grid, body, pose, side), math.pi) / TURN_STEP), 0) for side in (-1, 1))
    for turn in (steps * TURN_STEP for steps in range(-right, left + 1)):
        turned = pose.compose(Pose(yaw=turn))
        ahead_m = walkable_m(grid, body, turned, 0.0, farthest_m)[0]
        behind_m = free_time(grid, body, turned, Twist(-1.0), farthest_m + SPARE_M, MARGIN_M)[0] - SPARE_M
        for steps in range(-int(max(behind_m, 0.0) / SHIFT_STEP_M), int(ahead_m / SHIFT_STEP_M) + 1):
            if steps:
                yield turn, steps * SHIFT_STEP_M


def _room_to_turn(grid: Grid, body: Body, pose: Pose, side: float) -> float:
    return free_time(grid, body, pose, Twist(yaw_rate=math.copysign(1.0, side)), math.tau, MARGIN_M)[0] - SPARE_TURN
