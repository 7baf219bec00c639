"""From the VLA's waypoints to a path in the world, or to what is done instead when they lead into something."""

import math
from collections.abc import Sequence

from appliance.control.orders import Path
from appliance.control.polyline import Polyline
from appliance.mission.detours import first_barrier
from appliance.mission.history import STEP_TURN
from appliance.mission.memory import STEP_M
from appliance.terrain.grid import Grid
from appliance.terrain.paths import route
from firmware_bridge.bodies import Body
from firmware_bridge.geometry import Point, Pose, length_m, wrap

ARRIVAL_M = 0.25
ARRIVAL_TURN = math.radians(30)
SPACING_M = 0.08  # Waypoints closer than this are a turn on the spot with some noise, and show no direction.
FARTHEST_M = 5.0  # Eight waypoints span about a metre.
WANTS_TO_TURN = 0.1


def are_sound(waypoints: Sequence[Pose]) -> bool:
    return bool(waypoints) and all(math.hypot(x, y) <= FARTHEST_M and abs(yaw) <= math.tau for x, y, yaw in waypoints)


def suggest_arrival(waypoints: Sequence[Pose]) -> bool:
    return math.hypot(*waypoints[-1].xy) < ARRIVAL_M and abs(waypoints[-1].yaw) < ARRIVAL_TURN


def anchored(waypoints: Sequence[Pose], seen_from: Pose, now: Pose) -> Path:
    """Waypoints hold from where their views were taken, however far the robot has walked or turned since."""
    points: list[Point] = [seen_from.xy]
    for waypoint in waypoints:
        if math.dist(points[-1], point := seen_from.compose(waypoint).xy) >= SPACING_M:
            points.append(point)
    last = waypoints[-1]
    final_yaw = seen_from.compose(last).yaw
    if len(points) == 1:
        return Path(final_yaw=final_yaw, turn=last.yaw - wrap(now.yaw - seen_from.yaw))
    # A model that steps back and keeps its heading does not mean to turn round.
    return Path(tuple(points), final_yaw, backwards=last.x < -abs(last.y) and abs(last.yaw) < math.pi / 2)


def is_blocked(path: Path, grid: Grid, body: Body, now: Pose) -> bool:
    """Whether the next step along the path cannot be taken."""
    if (line := Polyline.through(path.points)) is None:
        return False
    along_m = line.nearest(now.xy, 0.0, line.length_m)
    return first_barrier(grid, body, line, along_m, along_m + STEP_M) is not None


def slide(path: Path, grid: Grid, body: Body, now: Pose) -> Path | None:
    """A short way past the edge of something, to the same end."""
    if path.backwards or not path.points:
        return None
    way = route(grid, body, now.xy, path.points[-1])
    if way is None or length_m(way) > 1.35 * math.dist(now.xy, path.points[-1]) + 0.3:
        return None
    return Path(way, path.final_yaw)


def turn_aside(wanted_turn: float, now: Pose) -> Path:
    turn = math.copysign(STEP_TURN, wanted_turn)
    return Path(final_yaw=wrap(now.yaw + turn), turn=turn)
